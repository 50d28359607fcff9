"""Alarms as events: when each began and ended, how high it went, and which channels did it."""

from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, ranged, records, registers
from hsom_ros.models.stream.detector.constants import SHARE_OF_BLAME
from hsom_ros.models.stream.detector.report import DEAD_EVIDENCE
from hsom_ros.models.stream.detector.statistics import CAUSES

_STANDING = -1


class Alarm(NamedTuple):
    """`start` is its first sample and `end` the first after it, or None while it stands.

    A fault that begins during another is an alarm of its own, and the two end together.
    """

    start: int
    end: int | None
    peak: float
    channels: tuple[str, ...]  # The worst first.
    cause: str


class AlarmLog(NamedTuple):
    events: Array  # A ring.
    blame: Array  # (events, channels): the sum of the evidence against each.
    counters: Array


def new_alarm_log(channels: int, kept: int) -> AlarmLog:
    events = records(kept, start=0, end=0, peak=0.0, cause=ranged(0, 0, len(CAUSES) - 1))
    counters = registers(count=ranged(0), standing=ranged(0))
    return AlarmLog(events, np.zeros((kept, channels), np.float32), counters)


def read_alarms(log: AlarmLog, channels: tuple[str, ...], latest: int) -> list[Alarm]:
    count, alarms = int(log.counters[0]["count"]), []
    for number in range(count - min(count, latest, len(log.events)), count):
        start, end, peak, cause = log.events[number % len(log.events)].tolist()
        blame = log.blame[number % len(log.events)]
        order = np.argsort(-blame, kind="stable")
        names = tuple(channels[i] for i in order if blame[i] > SHARE_OF_BLAME * blame[order[0]])
        alarms.append(Alarm(start, None if end == _STANDING else end, peak, names, CAUSES[cause]))
    return alarms


def end_alarms(log: AlarmLog, tick: int) -> None:
    log.counters[0]["standing"] = 0
    log.events["end"][log.events["end"] == _STANDING] = tick


@kernel(inline=True)
def log_tick(
    log: AlarmLog, tick: int, faults: float, novelty: float, cause: int, evidence: Array
) -> int:
    """Open, extend or close alarms, so that `faults` stand. Return a newly blamed channel or -1."""
    counters, worst, dead = log.counters[0], 0, -1
    if not faults:
        for older in range(min(counters["standing"], len(log.events))):
            log.events[(counters["count"] - 1 - older) % len(log.events)]["end"] = tick
        counters["standing"] = 0
        return -1
    begins = faults > counters["standing"]
    counters["count"] += begins
    counters["standing"] += begins
    slot = (counters["count"] - 1) % len(log.events)
    event, blame = log.events[slot], log.blame[slot]
    if begins:
        event["start"], event["end"], event["peak"] = tick, _STANDING, 0.0
    if novelty > event["peak"]:
        event["peak"], event["cause"] = novelty, cause
    for channel in range(blame.size):
        dead = channel if blame[channel] < DEAD_EVIDENCE <= evidence[channel] else dead
        blame[channel] = blame[channel] * (not begins) + evidence[channel]
        worst = channel if blame[channel] > blame[worst] else worst
    return worst if begins else dead
