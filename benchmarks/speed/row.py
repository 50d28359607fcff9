"""One row of the table in docs/performance.md, and the timing that fills it."""

import math
import time
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple


class Row(NamedTuple):
    job: str
    interface: str
    size: str
    measured: str
    beside: str = ""  # A peer or a limit, measured in the same run.
    ratio: str = ""


def measure(name: str) -> list[str]:
    """Run one benchmark, and give its rows as lines of the table."""
    lines = []
    for row in import_module(f"benchmarks.speed.{name}").rows():
        cells = [name, *(cell.replace("|", "\\|") for cell in row)]
        lines.append(f"| {' | '.join(cells)} |\n")
        print(lines[-1], end="", flush=True)
    return lines


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least processor time of several calls. Call `work` once before, if it compiles."""
    least = math.inf
    for _ in range(repeats):
        started = time.process_time()
        work()
        least = min(least, time.process_time() - started)
    return least


def duration(seconds: float) -> str:
    """Three digits, in the unit that suits."""
    seconds = float(f"{seconds:.3g}")
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"
