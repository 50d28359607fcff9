"""The topics of a bag that are worth using, and their messages as samples."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError, suggest
from hsom_ros.common.text import listed
from hsom_ros.streams.bags.bag import Bag, Topic
from hsom_ros.streams.bags.decoding import Decoder
from hsom_ros.streams.bags.records import CONNECTION, START, TIME, Records
from hsom_ros.streams.bags.self_describing import ObjectDecoder
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.diagnostics import TopicCounts, WarningLog
from hsom_ros.streams.gathering.objects import Objects
from hsom_ros.streams.gathering.serialized import Serialized
from hsom_ros.streams.meanings import is_sensor_type, short_type
from hsom_ros.streams.samples import Batch, Samples, merged
from hsom_ros.streams.topic_specs import parse_specs
from hsom_ros.streams.topics import TopicReader

# Their numbers are line numbers, sizes and the like.
NOT_SIGNALS = (
    *("rcl_interfaces/", "rosgraph_msgs/", "rosbag2_interfaces/", "lifecycle_msgs/"),
    *("diagnostic_msgs/", "statistics_msgs/", "actionlib_msgs/", "action_msgs/", "bond/"),
    *("visualization_msgs/", "dynamic_reconfigure/", "roslib/", "theora_image_transport/"),
    *("map_msgs/", "nav_msgs/OccupancyGrid", "nav_msgs/Path"),
    *("sensor_msgs/CameraInfo", "nav_msgs/MapMetaData"),
    *("std_msgs/String", "std_msgs/Empty", "std_msgs/Header"),
)


def choose_topics(bag: Bag, specs: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Return the specs to use, and for each other topic why it is left out.

    With no `specs`, these are the sensor topics or, if there are none, any that may hold numbers.
    """
    if specs:
        named = parse_specs(specs)
        for name in named:
            if name not in bag.topics:
                hint = suggest(name, list(bag.topics)[:500])
                raise InputError(f"{bag.path} has no topic {name}. {hint}")
            if obstacle := find_obstacle(bag, bag.topics[name]):
                raise InputError(f"{name} ({bag.topics[name].type}) cannot be used: {obstacle}.")
        return list(specs), {name: "not asked for" for name in bag.topics if name not in named}
    reasons = {name: _reason_to_leave(bag, name, True) for name in bag.topics}
    if all(reasons.values()):
        reasons = {name: _reason_to_leave(bag, name, False) for name in bag.topics}
    left_out = {name: reason for name, reason in reasons.items() if reason}
    return [name for name in reasons if name not in left_out], left_out


def no_numbers(bag: Bag, left_out: dict[str, str]) -> InputError:
    """Return the error for a bag that gives nothing to learn."""
    topics = [
        f"{name} ({topic.type}, {topic.messages:,} messages: {left_out.get(name, 'no numbers')})"
        for name, topic in bag.topics.items()
        if topic.messages
    ]
    holds = f"It has {listed(topics, 5)}." if topics else "It has no messages."
    return InputError(f"{bag.path} holds no numeric topic to learn from. {holds}")


def find_obstacle(bag: Bag, topic: Topic) -> str | None:
    return bag.decoder(topic.connections[0]).obstacle() if topic.messages else "no messages"


def _reason_to_leave(bag: Bag, name: str, sensors_only: bool) -> str | None:
    topic = bag.topics[name]
    if not topic.messages:
        return "no messages"
    if name == "/":
        return "no name"
    if "/hsom/" in name:
        return "an output of hsom"
    is_service = "/srv/" in topic.type or "/action/" in topic.type
    if is_service or name == "/tf_static" or short_type(topic.type).startswith(NOT_SIGNALS):
        return "not a signal"
    if sensors_only and not is_sensor_type(topic.type):
        return "not a sensor type"
    return find_obstacle(bag, topic)


def read_samples(
    bag: Bag,
    specs: Sequence[str],
    config: SamplerConfig,
    warning_log: WarningLog,
    counts: defaultdict[str, TopicCounts],
    learned: Collection[str],
) -> Iterator[Batch]:
    """Yield the messages that `specs` name as samples."""
    readers = [
        TopicReader(topic, picks, config, warning_log, counts[topic], learned=learned)
        for topic, picks in parse_specs(specs).items()
    ]
    sources: dict[tuple[TopicReader, Decoder | ObjectDecoder], int] = {}
    numbers = {}
    for reader in readers:
        reader.counts.type = bag.topics[reader.topic].type
        for connection in bag.topics[reader.topic].connections:
            numbers[connection] = sources.setdefault(
                (reader, bag.decoder(connection)), len(sources)
            )
    listing = list(sources)
    for records in bag.batches(numbers):
        table = records.table
        columns = table[:, START:].copy(), table[:, TIME].copy(), np.arange(len(table))
        # A radix sort, for few sources.
        by_source = np.argsort(
            table[:, CONNECTION].astype(np.min_scalar_type(len(listing))), kind="stable"
        )
        ends = np.bincount(table[:, CONNECTION]).cumsum().tolist()
        batch: list[Samples] = []
        for (reader, decoder), (first, last) in zip(listing, pairwise([0, *ends]), strict=False):
            rows = by_source[first:last]
            if len(rows) and isinstance(decoder, Decoder):
                batch += reader.read(Serialized(decoder, records.buffer, *columns), rows)
            elif len(rows):
                batch += _read_objects(reader, decoder, records.take(rows), rows)
        yield merged(batch)
    for reader in readers:
        reader.report_unmet_picks()


def _read_objects(reader: TopicReader, decoder: Any, records: Records, order: Array) -> Batch:
    messages, rows = [], []
    for row in range(len(order)):
        try:
            messages.append(decoder(records.raw(row)))
            rows.append(row)
        except ValueError as error:
            reader.counts.messages += 1
            reader.skip(error)
    objects = Objects(decoder.type, messages, records.table[rows, TIME], order[rows])
    return reader.read(objects, np.arange(len(rows)))
