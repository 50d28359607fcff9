"""One stream model through 100 million samples, with an ordeal and a check-up in each tenth.

`python -m benchmarks.stress.stream_long_run [SAMPLES]` takes about ten minutes. Each line gives the
healthy part of a tenth, and then the check-up after its ordeal. It fails if any figure has decayed.
There is no drift among the ordeals, since a mature model takes that for wear.
"""

import resource
import sys
import time
from functools import partial

import numpy as np

from benchmarks.stress import stream_ordeals as ordeals

BLOCK = 50_000
PLAN = {
    "nothing": lambda walker: None,
    "an hour at rest": ordeals.rest,
    "one 1e6": partial(ordeals.garbage, size=1e6),
    "one 1e300": partial(ordeals.garbage, size=1e300),
    "an hour at zero": partial(ordeals.rest, at_zero=True),
    "5 s of 1e300": partial(ordeals.garbage, size=1e300, samples=500),
    "5 s of 1e-300": partial(ordeals.garbage, size=1e-300, samples=500),
    "20 s of both": ordeals.mixed_garbage,
    "tick 2^31": partial(ordeals.grow_old, ticks=2**31),
    "tick 2^32": partial(ordeals.grow_old, ticks=2**32),
}


def healthy_stretch(walker, samples):
    """Return the mean error, false alarms an hour, and the median microseconds a sample."""
    errors, times, alarms, standing = [], [], 0, False
    for _ in range(samples // BLOCK):
        rows, started = walker.rows(BLOCK), time.process_time()
        readings = walker.take(rows)
        times.append((time.process_time() - started) / BLOCK)
        errors.append(walker.error(rows, readings))
        alarms += np.sum(np.diff(readings.alarm.astype(int), prepend=standing) > 0)
        standing = readings.alarm[-1]
    return np.mean(errors), alarms * ordeals.HOUR / samples, 1e6 * np.median(times)


def main(samples):
    walker, figures, checks = ordeals.Walker(0), [], []
    for title, ordeal in PLAN.items():
        error, alarms, microseconds = healthy_stretch(walker, samples // len(PLAN))
        ordeal(walker)
        checks.append(walker.check_up())
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        figures.append((error, microseconds, megabytes, alarms))
        print(
            f"error {error:.4f}, {alarms:.2f} alarms an hour, {microseconds:.2f} µs, "
            f"{megabytes:.0f} MB; after {title}: {checks[-1]}",
            flush=True,
        )
    growth = np.max(figures, axis=0)[:3] / figures[0][:3]
    assert (growth < (1.1, 1.3, 1.2)).all(), "The error, the time or the memory has grown."
    assert np.mean(figures, axis=0)[3] <= walker.model.config.budget
    assert all(check[2:] == (len(ordeals.FAULTS), True, True, True) for check in checks)


if __name__ == "__main__":
    main(int(float(sys.argv[1])) if sys.argv[1:] else 10**8)
