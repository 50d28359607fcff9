"""After what a long run may bring, a stream model predicts and alarms as well as without it."""

from functools import cache, partial

import numpy as np
import pytest
from stream_signals import waves

from benchmarks.stress.stream_ordeals import (
    ORDEALS,
    drift,
    garbage,
    grow_old,
    mixed_garbage,
    rest,
    undergo,
)
from hsom_ros import StreamModel
from hsom_ros._jit.denormals import FLUSHES

QUICK = {
    name: ORDEALS[name]
    for name in (
        *("units of both", "20 s of both, mixed", "tick 2^24", "tick 2^31"),
        *("1 of 1e+06 at tick 0", "1 of 1e+300 at tick 1", "1 of 1e+300 at tick 200"),
        *("1 of 1e+300 at tick 8000", "500 of 1e+300 at tick 2000", "100 of 1e-300 at tick 0"),
    )
}
QUICK["rest"] = {"ordeal": partial(rest, samples=60_000, at_zero=True)}
QUICK["drift"] = {"ordeal": partial(drift, samples=30_000)}
QUICK["garbage in old age"] = {"ordeal": lambda w: (grow_old(w, 10**8), mixed_garbage(w))}
unharmed = cache(undergo)


@pytest.mark.parametrize("name", QUICK)
def test_an_ordeal_leaves_no_harm(name):
    seed = list(QUICK).index(name) % 3
    health = undergo(seed, **QUICK[name])
    assert health.error < 1.1 * unharmed(seed).error
    assert health.in_alarm < 0.05
    assert (health.caught, health.onset, health.states) == (3, True, True)
    assert health.sound or not FLUSHES


def test_after_a_burst_too_mild_to_be_garbage_predictions_are_still_of_use():
    health = undergo(0, partial(garbage, size=1e6, samples=500))
    assert health.error < 0.4
    assert health.caught == 3


def test_a_placeholder_before_the_first_reading_hides_no_fault():
    pressure = 101_325 + waves(1500, 1)
    pressure[0] = 0
    pressure[1200:] += 30
    alarm = StreamModel(1).run(pressure).alarm
    assert alarm[1210:].all()
    assert not alarm[:1200].any()


def test_the_callers_own_arithmetic_keeps_its_denormals():
    StreamModel(1).run(np.zeros(5))
    assert (np.array([1e-300]) * 1e-20).view(np.int64)[0] > 0
