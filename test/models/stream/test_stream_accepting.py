"""`accept` on a frozen model, in the ways that an operator really calls it."""

import numpy as np
import pytest
from stream_signals import work_cell
from test_stream_fit import MINUTE, RATE, days, motor, new_model

from hsom_ros import Status, StreamModel

CHANGE = np.array([0, 0, 2])


def changed(minutes, seed):
    return motor(minutes, seed) + CHANGE


@pytest.fixture
def accepted():
    model = new_model(commands=["goal"]).fit(days())
    model.run(np.vstack([motor(1, 8), changed(1, 9)]))
    assert (model.alarms[-1].channels, model.alarms[-1].end) == (("current",), None)
    model.accept()
    return model


def assert_watched_again(model):
    model.reset()
    model.run(changed(7, 20))
    assert (model.run(changed(3, 21)).status == Status.NORMAL).mean() > 0.95
    assert model.run(changed(1, 22) + CHANGE).alarm[-1]
    assert model.alarms[-1].channels[0] == "current"


def test_with_no_alarm_it_changes_nothing():
    model = new_model().fit(days())
    model.run(motor(1, 9))
    before = {name: array.tobytes() for name, array in model.detector.arrays().items()}
    model.accept()
    assert before == {name: array.tobytes() for name, array in model.detector.arrays().items()}


def test_a_second_call_does_no_harm(accepted):
    accepted.run(changed(1, 10)[:RATE])
    accepted.accept()
    assert_watched_again(accepted)


def test_a_rest_does_not_use_up_the_time_to_learn(accepted):
    accepted.reset()
    noise = np.random.default_rng(0).normal(0, [0, 0.04, 0.02], (10 * MINUTE, 3))
    accepted.run(np.add([0, 0, 5], noise))
    assert_watched_again(accepted)


def test_nor_does_another_channels_alarm(accepted):
    rows = changed(8, 10)
    rows[10 * RATE : 7 * MINUTE, 1] = np.nan
    assert accepted.run(rows).alarm[MINUTE : 7 * MINUTE].all()
    assert_watched_again(accepted)


def test_a_dead_sensor_is_learned_when_it_comes_back_and_nothing_is_until_then():
    model, rows = new_model(commands=["goal"]).fit(days()), motor(10, 9)
    rows[MINUTE:, 2] = np.nan
    model.run(rows[: 2 * MINUTE])
    model.accept()
    weights = model.detector.layer.weights
    assert (model.run(rows[2 * MINUTE :]).status[RATE:] == Status.NORMAL).all()
    np.testing.assert_array_equal(model.detector.layer.weights, weights)
    assert_watched_again(model)


def test_a_wrong_order_is_forgiven_and_the_check_stays_on():
    rows, starts = work_cell(1, [(0, 1, 2)] * 40 + [(0, 1, 1, 2)] * 20)
    model = StreamModel(rows.shape[1])
    model.run(rows[: starts[40]])
    model.learning = False
    model.run(rows[starts[40] : starts[46]])
    assert model.alarms[-1].cause == "sequence"
    model.accept()
    assert model.run(rows[starts[46] :]).alarm.mean() < 0.01
    assert not model.monitor.state.order.counters["unarmed"]
