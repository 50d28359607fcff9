"""What every simulated robot returns, and when its fault acts.

The seed alone fixes the jobs and the noise, so a faulty run equals the healthy run of the same
seed until its fault begins. `severity` scales a fault from the size that its robot's table gives.
"""

from dataclasses import dataclass

import numpy as np

Spans = list[tuple[float, float]]  # (start, end) in seconds.


@dataclass
class Run:
    robot: str
    data: np.ndarray  # (ticks, channels)
    names: list[str]
    faults: Spans  # Empty if healthy.
    culprits: tuple[str, ...]  # A rightly blamed channel's name holds one of these.
    activity: np.ndarray  # What the robot was doing at each tick, as text.
    rate: int

    def columns(self, *parts: str) -> np.ndarray:
        """The channels whose names hold all of these texts."""
        return self.data[:, [all(part in name for part in parts) for name in self.names]]


def streams(seed: int, count: int) -> list[np.random.Generator]:
    """A generator for each source of chance, so that one's draws never shift another's."""
    return [np.random.default_rng(child) for child in np.random.SeedSequence(seed).spawn(count)]


def fault_spans(fault: str | None, start: float, duration: float, brief: dict[str, float]) -> Spans:
    """Wear covers the run. A brief fault comes three times, 50 s apart. Others last to the end."""
    if fault is None:
        return []
    if fault == "wear":
        return [(0.0, duration)]
    if fault in brief:
        return [(t, t + brief[fault]) for t in (start, start + 50, start + 100) if t < duration]
    return [(start, duration)]


def postpone(spans: Spans, able: np.ndarray, duration: float, rate: int) -> Spans:
    """Moves each span to the next tick at which the fault can show, or drops it if none comes."""
    times = np.flatnonzero(able) / rate
    starts = [(times[times >= start][:1], end - start) for start, end in spans]
    return [
        (float(first[0]), min(float(first[0]) + length, duration))
        for first, length in starts
        if len(first)
    ]


def active(spans: Spans, ticks: int, rate: int) -> np.ndarray:
    time, on = np.arange(ticks) / rate, np.zeros(ticks, bool)
    for start, end in spans:
        on |= (time >= start) & (time < end)
    return on
