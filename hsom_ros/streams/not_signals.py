"""Finds, by how they behave, the fields and topics that tell nothing of a robot's health."""

import math
from collections import Counter

import numpy as np

from hsom_ros.streams.fields import TABLE
from hsom_ros.streams.layout import SECOND
from hsom_ros.streams.statistics import FieldStatistics, InputStatistics
from hsom_ros.streams.timing import LEAST_LEADER_SHARE

# Why a field is left out.
COUNTS, CHECKSUM = "they only count up", "they behave like checksums"
IDENTIFIER, EVENTS = "they are constants like serial numbers", "they are rare events"
COPIED = "another topic gives the same"

ENOUGH = 20  # Samples, to judge by.
LEAST_IDENTIFIER = 2**20  # No sensor that works holds so large a whole number exactly.
ON_BEAT = 0.05  # Of its period. So slow a sensor is hardly ever further off.
SELDOM = 2 * SECOND  # Between events, on average.


def why_no_signal(field: FieldStatistics, whole: bool) -> str | None:
    """Judge a field of unknown meaning. `whole` says that all of a recording has been seen."""
    steps = field.samples - 1
    # A counter never falls, and either holds whole numbers or rises at nearly every step.
    always_rises = whole and field.rises >= max(ENOUGH, 0.99 * steps)
    if not field.falls and (always_rises or (field.rises > 10 and not field.fractions)):
        return COUNTS
    if field.fractions or steps < ENOUGH:
        return None
    if field.increments > 0.9 * steps:  # It starts again at a power of two.
        return COUNTS
    if whole and not field.span and abs(field.low) >= LEAST_IDENTIFIER:
        return IDENTIFIER
    # It fills its 8, 16 or 32 bits, and each value is as if drawn anew, a third of that away.
    fills = any(0.85 < field.span / 2**bits <= 1 for bits in (8, 16, 32))
    is_random = fills and abs(field.path / steps / field.span - 1 / 3) < 0.03 + 0.8 / math.sqrt(
        steps
    )
    turns = min(field.rises, field.falls) > 0.35 * steps
    return CHECKSUM if is_random and turns else None


def event_topics(stats: InputStatistics) -> set[str]:
    """Return the topics of a recording that send seldom, and keep no beat."""
    messages = Counter[str]()
    for schema, each in stats.schemas.items():
        messages[schema.topic] += each.messages
    if not stats.whole or len(messages) < 2:
        return set()
    times = {
        t: stats.times(tuple(s for s in stats.schemas if s.topic == t))[:, 1] for t in messages
    }
    busiest, most = messages.most_common(1)[0]
    duration = float(np.ptp(times[busiest])) * most / len(times[busiest])

    def is_event(topic: str) -> bool:
        count, gaps = messages[topic], np.diff(times[topic])
        if topic == TABLE or count > LEAST_LEADER_SHARE * most or count * SELDOM > duration:
            return False
        return count < 3 or np.mean(abs(gaps - np.median(gaps)) <= ON_BEAT * np.median(gaps)) < 0.6

    return set(filter(is_event, messages))


def copied_fields(stats: InputStatistics) -> set[str]:
    """Return the controllers' fields that /joint_states or another controller also gives.

    Each of two copies would explain the other, and so hide a fault in both.
    """
    copied, first_topic = set(), dict[str, str]()
    joint_schemas = [
        s for s in stats.schemas if s.type.startswith(("control_msgs/", "sensor_msgs/JointState"))
    ]
    for schema in sorted(
        joint_schemas, key=lambda s: (s.type.startswith("control"), s.type, s.topic)
    ):
        for field in schema.fields:
            name = field.name.removeprefix(schema.topic)
            is_copy = first_topic.setdefault(name, schema.topic) != schema.topic
            if (
                is_copy
                and schema.type.startswith("control")
                and name.count(".") > 1
                and not field.command
            ):
                copied.add(field.name)
    return copied
