"""Each source's period and jitter, estimated from its times, and which source sets the ticks."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hsom_ros.common.errors import InputError
from hsom_ros.streams.diagnostics import WarningLog
from hsom_ros.streams.fields import NO_STAMP, Schema
from hsom_ros.streams.layout import SAME_RATE, SECOND, Timing
from hsom_ros.streams.limits import LATEST, MOST_REPEATS
from hsom_ros.streams.statistics import InputStatistics

LEAST_LEADER_SHARE = 0.05  # Of the most messages, so that a brief burst cannot set the rate.
REAL_TIME = 0.8, 1.25  # Stamp seconds in a second of receive time. Outside it, this is a simulator.
OTHER_CLOCK = 2 * SECOND  # Stamps that differ by more than this are not merely delayed.
SAME_GAP = 0.25  # A gap within this share of a period of it counts as one period.
CATCH_UP = 64  # Samples within which a delayed source is back in step. A lossy one never is.
LEAST_SET, LEAST_ADVANCING = 0.5, 0.2  # Shares of a topic's stamps, for them to be used.
LEAST_PACE = 0.005  # Stamp seconds in a second. Slower stamps count in another unit.
PAUSE = 5  # Times the longest gap that recurs. A longer one is a pause, and not part of the beat.
STEADY_SHARE = 0.75  # Of the gaps, which are one period in a source that keeps a steady beat.
SLIGHT_JITTER = 0.02  # Periods. With less, the steady gaps' mean is the period.


class TimingStatistics(NamedTuple):
    """The period of a series of times, and how far samples lag it, in ns. All 0 if unknown."""

    period: float = 0.0
    usual_lag: float = 0.0  # The 99th percentile.
    worst_lag: float = 0.0  # The 99.9th.


def measure_timings(
    stats: InputStatistics, used: set[str], warning_log: WarningLog, pace: float = 1.0
) -> tuple[tuple[Timing, ...], float]:
    """Return the timing of each group of fields that come together, and `Layout.pace`.

    The leader comes first: the fastest group that has a fair share of the messages.
    """
    groups: dict[tuple[Schema, ...], list[str]] = {}
    for name, (_, _, schemas) in stats.fields().items():
        if name in used:
            groups.setdefault(schemas, []).append(name)
    messages = Counter({g: sum(stats.schemas[schema].messages for schema in g) for g in groups})
    timings, reference = [], None
    estimates = {
        g: _estimate_by_both_clocks(g[0].topic, stats.times(g), warning_log)
        for g, _ in messages.most_common()
    }
    for group, (stamps, arrivals, offset) in estimates.items():
        if stamps.period and reference is None:
            reference = group[0].topic, offset
            if (
                arrivals.period
                and not REAL_TIME[0] < stamps.period / arrivals.period < REAL_TIME[1]
            ):
                pace = min(stamps.period / arrivals.period, 1000)
        elif stamps.period and reference and pace == 1 and abs(offset - reference[1]) > OTHER_CLOCK:
            warning_log.warn(
                f"{group[0].topic} and {reference[0]} are stamped by different clocks, "
                f"{abs(offset - reference[1]) / SECOND:.4g} s apart. Receive time joins them."
            )
    for group, (stamps, arrivals, _) in estimates.items():
        own = stamps if stamps.period else TimingStatistics(*(span * pace for span in arrivals))
        spans = own.period, own.worst_lag, arrivals.usual_lag * pace
        period, jitter, delay = (min(round(span), LATEST) for span in spans)
        fields = tuple(groups[group])
        topic, kind = group[0].topic, group[0].type
        timings.append(
            Timing(topic, fields, messages[group], period, jitter, delay, own is stamps, kind)
        )
    able = [
        t for t in timings if t.period and t.messages >= LEAST_LEADER_SHARE * timings[0].messages
    ]
    shortest = min((timing.period for timing in able), default=0)
    leader = next((t for t in able if t.period <= shortest * (1 + SAME_RATE)), timings[0])
    return (leader, *(timing for timing in timings if timing is not leader)), pace


def check_rate(rate: float | None, leader: Timing) -> None:
    """Refuse a tick rate that would repeat each of the leader's samples too often."""
    if rate and rate * leader.period > MOST_REPEATS * SECOND:
        raise InputError(
            f"{leader.topic} comes at {SECOND / leader.period:.3g} Hz, too slowly for ticks at "
            f"{rate:g} Hz: the limit is {MOST_REPEATS} ticks a sample. Use a lower rate."
        )


def _estimate_by_both_clocks(
    topic: str, times: np.ndarray, warning_log: WarningLog
) -> tuple[TimingStatistics, TimingStatistics, float]:
    """Return the timing by stamp (empty if useless) and by arrival, and the clocks' offset."""
    stamps, received = times[(times[:, 0] > 0) & (times[:, 2] == 0), :2].T
    is_set = len(stamps) > 1 and np.mean(times[:, 0] > 0) > LEAST_SET
    if is_set and np.mean(np.diff(stamps) > 0) > LEAST_ADVANCING:
        by_stamp, by_arrival = estimate_timing(stamps), estimate_timing(received)
        if by_stamp.period > LEAST_PACE * by_arrival.period:
            return by_stamp, by_arrival, float(np.median(received - stamps))
    if len(times) > 2 and (times[:, 0] != NO_STAMP).any():
        fault = "are zero" if np.mean(times[:, 0] == 0) > 0.5 else "do not keep time"
        warning_log.warn(f"The stamps of {topic} {fault}, so its receive time is used.")
    return TimingStatistics(), estimate_timing(times[:, 1]), 0.0


def estimate_timing(times: np.ndarray) -> TimingStatistics:
    """Estimate the period as a trimmed mean of the gaps between `times`, and the lag behind it.

    It is robust to jitter, bursts, lost samples, pauses and loops.
    """
    gaps = np.diff(times).astype(float)
    ranked = np.sort(gaps[gaps > 0])
    if not len(ranked):
        return TimingStatistics()
    # Long gaps that keep coming lie between bursts, and count. A few that stand out are pauses.
    recurring = ranked[-1 - min(max(2, len(ranked) // 100), len(ranked) // 2)]
    gaps = gaps[(gaps <= PAUSE * recurring) & (gaps > -min(recurring, SECOND))]
    median = np.median(gaps)
    steady = gaps[np.abs(gaps - median) <= SAME_GAP * median]
    is_steady = len(steady) >= STEADY_SHARE * len(gaps) and steady.sum() >= 0.5 * gaps.sum()
    period = float(gaps.mean())
    # The plain mean counts lost samples' time. That of the steady gaps is skewed by heavy jitter.
    if is_steady and (steady.std() < SLIGHT_JITTER * median or period > 1.05 * steady.mean()):
        period = float(steady.mean())
    elif is_steady and (places := _periods_spanned(gaps, float(steady.mean()))):
        period = float(gaps.sum() / places)
    if period <= 0:
        return TimingStatistics()
    # A sample's lag is how far the drift falls back within the next `CATCH_UP` samples.
    drift = np.cumsum(np.append(0, gaps - period))
    ahead = sliding_window_view(np.append(drift, np.full(CATCH_UP - 1, np.inf)), CATCH_UP)
    usual, worst = np.quantile(drift - ahead.min(1), [0.99, 0.999])
    return TimingStatistics(period, usual, worst)


def has_period(times: np.ndarray, period: float) -> bool:
    """Say whether a fair share of `times` are one `period` apart, however many are lost between."""
    gaps = np.diff(times) / period
    single = gaps[np.abs(gaps - 1) <= SAME_GAP]
    return bool(len(single) > 0.1 * len(gaps) and abs(np.median(single) - 1) <= 0.05)


def _periods_spanned(gaps: np.ndarray, period: float) -> int:
    """Return how many periods the gaps span, lost samples included. 0 if jitter hides that."""
    if period <= 0:
        return 0
    places = np.rint(gaps / period)
    return int(places.sum()) if np.mean(np.abs(gaps / period - places) < SAME_GAP) > 0.98 else 0
