"""Channels that join a model which is under way."""

import numpy as np
import pytest
from stream_signals import assert_finite, assert_same_readings, waves

from hsom_ros import Status, StreamConfig, StreamModel, load
from hsom_ros.models.phase.config import PhaseLayerConfig
from hsom_ros.models.stream.growing import with_channels

RATE, JOIN, WARM_UP = 50, 6000, 1500


def grown(model, count, commands=(), new_layers=False):
    names = [f"channel_{index}" for index in range(count)]
    return with_channels(model, names, [""] * count, commands, new_layers=new_layers)


def under_way(rows, count, **settings):
    model = StreamModel(count, rate=RATE, config=StreamConfig(**settings))
    model.run(rows[:JOIN, :count])
    return model


def offset(rows, channel, start):
    faulty = rows.copy()
    faulty[start:, channel] += 4 * rows[:, channel].std()
    return faulty


@pytest.mark.parametrize(("before", "after"), [(1, 2), (2, 4), (3, 5), (4, 9), (60, 70)])
@pytest.mark.parametrize("delay", [250, WARM_UP + 100])
def test_the_first_channels_stay_watched(before, after, delay):
    # Like a robot's, the channels are mixtures of a few movements.
    random, fault = np.random.default_rng(after), JOIN + delay
    rows = waves(fault + 200, 2, noise=0) @ random.normal(size=(2, after))
    rows += random.normal(0, 0.02, rows.shape)
    model = grown(under_way(rows, before), after)
    readings = model.run(offset(rows, 0, fault)[JOIN:])
    assert_finite(readings)
    assert set(readings.status[:delay]) <= {Status.NORMAL, Status.UNFAMILIAR}
    assert readings.alarm[delay + 2 * RATE :].all()
    assert model.alarms[0].channels[0] == "channel_0"


@pytest.mark.parametrize("seed", range(4))
def test_a_late_channel_is_predicted_and_judged_after_its_own_warm_up(seed):
    rows = waves(2 * JOIN + 250, 5, seed)
    model = grown(under_way(rows, 3), 5)
    model.run(rows[JOIN : JOIN + WARM_UP - 50])
    assert model.detector.unready.tolist() == [False] * 3 + [True] * 2
    readings = model.run(rows[JOIN + WARM_UP - 50 : 2 * JOIN])
    assert not model.detector.unready.any() and model.alarms == []
    errors = readings.prediction[-501:-1] - rows[2 * JOIN - 500 : 2 * JOIN]
    assert (errors.std(axis=0) < 0.1 * rows.std(axis=0)).all()
    model.run(offset(rows, 4, 2 * JOIN)[2 * JOIN :])
    assert model.alarms[0].channels[0] == "channel_4"


def test_spikes_states_and_phase_go_on_as_if_nothing_had_joined():
    rows = waves(JOIN + 1000, 5)
    model = under_way(rows, 3, phase=PhaseLayerConfig())
    model.name_state(0, "walking")
    larger = grown(model, 5)
    after, alone = larger.run(rows[JOIN:]), model.run(rows[JOIN:, :3])
    others = np.array(model.roles) != "context"
    np.testing.assert_array_equal(after.winners[:, others], alone.winners[:, others])
    np.testing.assert_array_equal(after.state, alone.state)
    np.testing.assert_allclose(after.prediction[:, :3], alone.prediction, atol=0.1)
    assert (larger.state_names, larger.ticks) == ({0: "walking"}, model.ticks)


def test_new_layers_read_all_channels_and_the_warm_up_is_not_repeated():
    rows = waves(WARM_UP + 50, 5)
    model = StreamModel(3, rate=RATE)
    model.run(rows[:700, :3])
    larger = grown(model, 5, new_layers=True)
    larger.run(rows[700:])
    assert (larger.layer_inputs, larger.warming_up, larger.ticks) == (5, False, len(rows))


def test_a_standing_alarm_stands_on():
    rows = offset(waves(JOIN + 1000, 4), 1, JOIN - 200)
    model = grown(under_way(rows, 3), 4, commands=["channel_3"])
    assert model.run(rows[JOIN:]).alarm.all()
    assert [(alarm.channels[0], alarm.end) for alarm in model.alarms] == [("channel_1", None)]


def test_a_grown_model_resumes_bit_for_bit(tmp_path):
    rows = waves(JOIN + 1000, 6)
    model = grown(grown(under_way(rows, 3), 4), 6)
    model.run(rows[JOIN:-500])
    model.save(tmp_path / "model.npz")
    assert_same_readings(load(tmp_path / "model.npz").run(rows[-500:]), model.run(rows[-500:]))


@pytest.mark.parametrize("age", [4000, 7500, 12500])
@pytest.mark.parametrize("others", [1, 4])
def test_a_retired_channel_raises_no_alarm_and_the_others_stay_watched(age, others):
    times = np.arange(age + 3000) / RATE
    angle = 2 + np.sin(times)
    rest = [np.cos(times), np.sin(2 * times + 1), np.sin(times) ** 3, np.sin(0.71 * times)]
    rows = np.column_stack([angle, *rest[:others], np.sin(angle), np.cos(angle)])
    rows += np.random.default_rng(age).normal(0, 0.003, rows.shape)
    model = StreamModel(1 + others, rate=RATE)
    model.run(rows[:age, :-2])
    model, rows[age:, 0] = grown(model, 3 + others, ["channel_0"]), np.nan
    readings = model.run(offset(rows, 1, age + 2800)[age:])
    assert set(readings.status[:2800]) <= {Status.NORMAL, Status.UNFAMILIAR}
    assert [alarm.channels[0] for alarm in model.alarms] == ["channel_1"]
