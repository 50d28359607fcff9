"""Watches a channel for runs of one value, and for runs of none."""

from typing import Any

from hsom_ros.core.arrays import Array
from hsom_ros.core.compiling import kernel
from hsom_ros.models.stream.parts import records
from hsom_ros.models.stream.scaling import NO_VALUE

_FOR_EVER = 2**40


def new_runs(channels: int) -> Array:
    """`step` is the size of the latest change, -1 at the first value."""
    return records(
        channels, latest=NO_VALUE, step=0.0, repeats=0, most_repeats=0, gap=0, longest_gap=0
    )


@kernel(inline=True)
def run_novelty(run: int, longest: int, memory: int) -> float:
    """Judge a run against the longest healthy one. The longer that was, the more may be added."""
    if run <= longest:
        return 0.0
    return (run - longest) / (memory / 4 + longest * (2 + longest / memory))


@kernel(inline=True)
def push_runs(runs: Any, value: float, learning: bool, age: int, warm_up: int) -> None:
    if value != value:
        runs["gap"] += age > 0  # A channel that has not appeared yet is not missed.
        return
    runs["step"] = -1.0 if runs["latest"] == NO_VALUE else abs(value - runs["latest"])
    runs["latest"] = value
    if learning:
        runs["longest_gap"] = max(runs["longest_gap"], runs["gap"])
        if runs["step"] != 0:
            runs["most_repeats"] = max(runs["most_repeats"], runs["repeats"])
        elif age < warm_up < 4 * runs["repeats"]:
            runs["most_repeats"] = _FOR_EVER  # It rests for much of the warm-up, so rest is normal.
    runs["gap"] = 0
    runs["repeats"] = runs["repeats"] + 1 if runs["step"] == 0 else 0
