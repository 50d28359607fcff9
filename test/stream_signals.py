"""The stream benchmarks' signals, and small ones for tests."""

import runpy
from pathlib import Path

import numpy as np

_signals = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/stream/signals.py"))
gait, mackey_glass, work_cell = (_signals[name] for name in ("gait", "mackey_glass", "work_cell"))


def waves(samples, channels=3, seed=0, noise=0.02):
    """Sines of different periods and sizes, around different levels."""
    random = np.random.default_rng(seed)
    phases = np.arange(samples)[:, None] * random.uniform(0.1, 0.3, channels)
    rows = np.sin(phases) + noise * random.normal(size=phases.shape)
    return rows * random.uniform(1, 5, channels) + random.uniform(-10, 10, channels)


def assert_same_readings(first, second):
    for name, a, b in zip(first._fields, first, second, strict=True):
        np.testing.assert_array_equal(a, b, err_msg=name)


def assert_finite(readings):
    for name, values in readings._asdict().items():
        assert np.isfinite(values).all(), name
