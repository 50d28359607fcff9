"""What a long run may put a stream model through, and a check-up to follow each.

`python -m benchmarks.stress.stream_ordeals` prints the mean check-up of five seeds after each.
"""

import copy
from functools import partial
from typing import NamedTuple

import numpy as np

from hsom_ros import StreamModel

RATE, JOINTS, STRIDE = 100, 3, 50
HOUR = 3600 * RATE
BLOCK = 10_000
LEARNED, RECOVERY, CHECKED = 8000, 8000, 2000
FAULTS = ("stuck", "lagging", "offset")
# The counts that rise with time.
AGES = ("ticks", "since_seam", "age", "moves", "updates", "matches", "last_won", "healthy_ticks")


class Health(NamedTuple):
    error: float  # Of prediction, over the deviation, on the worst channel.
    in_alarm: float  # The share of healthy samples.
    caught: int  # How many of FAULTS raise an alarm within three strides, that then stands.
    onset: bool  # Whether the offset is an onset.
    states: bool  # Whether the state is steady, and changes when a joint swings far harder.
    sound: bool  # Whether every number in the readings and the state is finite, and none denormal.


class Walker:
    """A model, and an endless noisy gait whose cadence drifts by 10%, in any `units`."""

    def __init__(self, seed, units=1.0):
        self.model = StreamModel(JOINTS, rate=RATE, seed=seed)
        self.units, self.level = np.ones(JOINTS) * units, np.zeros(JOINTS)
        self.random = np.random.default_rng(seed)
        self._sizes = self.random.uniform(0.5, 1, (3, JOINTS)) / [[1], [3], [5]]
        self._shifts = self.random.random((3, JOINTS))
        self._walked, self._finite = 0, True

    def rows(self, samples, fault=None):
        """Return the gait's next rows. A fault is in joint 0, and does not move the gait on."""
        ticks = self._walked + np.arange(samples)[:, None]
        phase = np.repeat((ticks + 50 * np.sin(ticks / 500)) / STRIDE % 1, JOINTS, axis=1)
        if fault == "lagging":
            phase[:, 0] -= 0.25
        elif fault == "stuck":
            phase[:, 0] = phase[0, 0]
        rows = self.random.normal(0, 0.05, phase.shape)
        for harmonic, (size, shift) in enumerate(zip(self._sizes, self._shifts, strict=True), 1):
            rows += size * np.sin(2 * np.pi * (harmonic * phase + shift), dtype=np.float32)
        rows[:, 0] = rows[:, 0] * (20 if fault == "harder" else 1) + 5 * (fault == "offset")
        self._walked += 0 if fault else samples
        return (rows + self.level) * self.units

    def take(self, rows):
        readings = self.model.run(rows)
        self._finite &= all(np.isfinite(field).all() for field in readings)
        return readings

    def walk(self, samples):
        self.take(self.rows(samples))
        return self

    def error(self, rows, readings):
        errors = (readings.prediction[:-1] - rows[1:]) / self.units
        return float((np.sqrt(np.mean(errors**2, axis=0)) / (rows / self.units).std(axis=0)).max())

    def check_up(self):
        rows = self.walk(RECOVERY).rows(CHECKED)
        healthy = self.take(rows)
        ill = {
            fault: copy.deepcopy(self.model).run(self.rows(12 * STRIDE, fault))
            for fault in (*FAULTS, "harder")
        }
        steady = len(set(healthy.state)) == 1
        return Health(
            error=self.error(rows, healthy),
            in_alarm=float(healthy.alarm.mean()),
            caught=sum(bool(ill[fault].alarm[3 * STRIDE :].all()) for fault in FAULTS),
            onset=bool(ill["offset"].onset[:STRIDE].max() > 1),
            states=bool(steady and ill["harder"].state[-1] != healthy.state[-1]),
            sound=self._finite and not unsound_arrays(self.model),
        )


def _columns(model):
    """Yield each array of the state, and each field of one, with its name."""
    for name, array in model.arrays().items():
        for field in array.dtype.names or [""]:
            yield f"{name}.{field}".rstrip("."), array[field] if field else array


def unsound_arrays(model):
    """Name those that hold an infinity, a NaN or a denormal number, which is slow."""
    sizes = {name: np.abs(values) for name, values in _columns(model) if values.dtype.kind == "f"}
    return [
        name
        for name, size in sizes.items()
        if not np.all((size == 0) | ((size >= np.finfo(size.dtype).tiny) & (size < np.inf)))
    ]


def rest(walker, samples=HOUR, at_zero=False):
    rows = np.tile(walker.rows(1) * (not at_zero), (BLOCK, 1))
    for _ in range(samples // BLOCK):
        walker.take(rows)


def drift(walker, samples=HOUR):
    """Each joint's level creeps by about two deviations an hour, and then stays."""
    creep = np.arange(BLOCK)[:, None] / HOUR * np.array([1.2, -1.2, 1.2])
    for _ in range(samples // BLOCK):
        walker.take(walker.rows(BLOCK) + creep * walker.units)
        walker.level += creep[-1]


def garbage(walker, size, samples=1):
    rows = walker.rows(samples)
    rows[:, 0] = size * np.cos(np.arange(samples))
    walker.take(rows)


def mixed_garbage(walker):
    sizes = walker.random.choice([1e300, -1e300, 1e-300, -1e-300], (20 * RATE, JOINTS))
    walker.take(walker.rows(20 * RATE) * sizes)


def grow_old(walker, ticks):
    """Move each count on at its own pace, so that the model's passes `ticks` in the check-up."""
    before = {name: values.copy() for name, values in _columns(walker.model)}
    times = (ticks - walker.walk(4000).model.ticks - 1) // 4000
    for name, values in _columns(walker.model):
        if name.rpartition(".")[2] in AGES:
            values += times * max(0, (values - before[name]).max()) * (values > 0)


def undergo(seed, ordeal=None, at=LEARNED, units=1.0):
    """Return the check-up of a new model that meets `ordeal` at tick `at`."""
    walker = Walker(seed, units).walk(at)
    if ordeal:
        ordeal(walker)
    return walker.walk(LEARNED - at).check_up()


ORDEALS = {
    "nothing": {},
    "an hour at rest": {"ordeal": rest},
    "an hour at zero": {"ordeal": partial(rest, at_zero=True)},
    "an hour at rest, first": {"ordeal": rest, "at": 0},
    "an hour of drift": {"ordeal": drift},
    "units of 1e300": {"units": 1e300},
    "units of 1e-300": {"units": 1e-300},
    "units of both": {"units": [1e300, 1e-300, 1]},
    **{
        f"{samples} of {size:g} at tick {at}": {
            "ordeal": partial(garbage, size=size, samples=samples),
            "at": at,
        }
        for size, samples, times in [
            (1e300, 1, (0, 1, 200, 2500, LEARNED)),
            (1e6, 1, (0, 2500, LEARNED)),
            (1e-300, 1, (LEARNED,)),
            (1e300, 500, (0, 2000, LEARNED)),
            (1e-300, 100, (0, LEARNED)),
        ]
        for at in times
    },
    "20 s of both, mixed": {"ordeal": mixed_garbage},
    **{f"tick 2^{power}": {"ordeal": partial(grow_old, ticks=2**power)} for power in (24, 31, 32)},
}

if __name__ == "__main__":
    for title, arguments in ORDEALS.items():
        means = np.mean([undergo(seed, **arguments) for seed in range(5)], axis=0)
        figures = (f"{name} {mean:<6.3g}" for name, mean in zip(Health._fields, means, strict=True))
        print(f"{title:28}", *figures, flush=True)
