"""Alarms as events: when each began and ended, how high it went, and which channels did it."""

from typing import NamedTuple

import numpy as np

from hsom_ros.core.arrays import Array, registers
from hsom_ros.core.compiling import kernel
from hsom_ros.models.stream.baseline import CAUSES, SEQUENCE, SHIFT, STUCK, Baseline
from hsom_ros.models.stream.config import Spans
from hsom_ros.models.stream.parts import records

_STANDING = -1
# A fault in one channel also spoils the predictions of others, but less.
_SHARE_OF_BLAME = 0.3
# A wrong sequence belongs to all channels that move. Any real guilt outweighs this.
_SUSPICION = 0.01


class Alarm(NamedTuple):
    """`start` is its first sample and `end` the first after it, or None while it stands."""

    start: int
    end: int | None
    peak: float
    channels: tuple[str, ...]  # The worst first.
    cause: str


class AlarmLog(NamedTuple):
    events: Array  # A ring.
    blame: Array  # (events, channels): each channel's highest novelty, if that reached 1.
    proof: Array  # (events, channels): whether it was stuck, missing or out of its range.
    counters: Array
    hold: int  # An alarm stands this many ticks after its last cause has gone.
    brief: int
    false_alarm_period: float


def new_alarm_log(channels: int, kept: int, spans: Spans) -> AlarmLog:
    return AlarmLog(
        events=records(kept, start=0, end=0, peak=0.0, cause=0),
        blame=np.zeros((kept, channels), np.float32),
        proof=np.zeros((kept, channels), np.uint8),
        counters=registers(count=0, holding=0, paid_until=0.0),
        hold=spans.memory // 2,
        brief=6 * spans.memory,
        false_alarm_period=spans.false_alarm_period,
    )


def read_alarms(log: AlarmLog, channels: tuple[str, ...]) -> list[Alarm]:
    count, alarms = int(log.counters[0]["count"]), []
    for number in range(max(0, count - len(log.events)), count):
        slot = number % len(log.events)
        start, end, peak, cause = log.events[slot].tolist()
        blame = log.blame[slot]
        guilty = (blame > _SHARE_OF_BLAME * blame.max()) | (log.proof[slot] > 0)
        names = tuple(channels[i] for i in np.argsort(-blame, kind="stable") if guilty[i])
        alarms.append(Alarm(start, None if end == _STANDING else end, peak, names, CAUSES[cause]))
    return alarms


def end_alarm(log: AlarmLog, tick: int) -> None:
    if log.counters[0]["holding"]:
        log.counters[0]["holding"] = 0
        log.events[(log.counters[0]["count"] - 1) % len(log.events)]["end"] = tick


@kernel(inline=True)
def _assign_blame(log: AlarmLog, baseline: Baseline, novelty: float, sequence: float) -> None:
    slot = (log.counters[0]["count"] - 1) % len(log.events)
    event, blame = log.events[slot], log.blame[slot]
    worst, worst_cause = 0.0, SEQUENCE
    for channel in range(blame.size):
        watched = baseline.channels[channel]
        guilt = watched["displacement"]
        proven = guilt > 0
        if sequence >= 1 and watched["movement"] > watched["tolerance"]:
            guilt = max(guilt, _SUSPICION)
        for cause in range(SEQUENCE):
            if baseline.raised[channel, cause]:
                own = baseline.novelties[channel, cause]
                guilt, proven = max(guilt, own), proven or cause >= STUCK
                if own > worst:
                    worst, worst_cause = own, cause
        blame[channel] = max(blame[channel], guilt)
        log.proof[slot, channel] |= proven
    if novelty > event["peak"]:
        event["peak"] = novelty
        if max(worst, sequence) >= 1:
            event["cause"] = SEQUENCE if sequence > worst else worst_cause


@kernel(inline=True)
def log_tick(
    log: AlarmLog, baseline: Baseline, tick: int, novelty: float, sequence: float, caused: bool
) -> bool:
    """Open, extend or close the latest alarm. Return whether one stands."""
    counters = log.counters[0]
    if caused:
        if counters["holding"] == 0:
            slot = counters["count"] % len(log.events)
            event = log.events[slot]
            event["start"], event["end"], event["peak"] = tick, _STANDING, 0.0
            event["cause"] = SHIFT  # Stays if a channel is out of its range, and nothing else.
            for channel in range(log.blame.shape[1]):
                log.blame[slot, channel] = log.proof[slot, channel] = 0
            counters["count"] += 1
        counters["holding"] = log.hold
        _assign_blame(log, baseline, novelty, sequence)
    elif counters["holding"]:
        counters["holding"] -= 1
        if counters["holding"] == 0:
            log.events[(counters["count"] - 1) % len(log.events)]["end"] = tick
    return counters["holding"] > 0


@kernel(inline=True)
def is_excused(log: AlarmLog, tick: int) -> bool:
    """Say whether the alarm that ends now counts as false: it was brief, and over the budget."""
    counters = log.counters[0]
    if tick - log.events[(counters["count"] - 1) % len(log.events)]["start"] > log.brief:
        return False
    excused = tick < counters["paid_until"]
    counters["paid_until"] = tick + log.false_alarm_period
    return excused
