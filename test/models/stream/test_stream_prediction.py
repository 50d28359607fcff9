import numpy as np
import pytest
from stream_signals import assert_finite, gait, mackey_glass, waves

from hsom_ros import StreamConfig, StreamModel


def error(rows, horizon=1, first=None, **arguments):
    """Return each channel's error over its deviation, from `first` or on the last fifth."""
    first = first or len(rows) * 4 // 5
    readings = StreamModel(rows.shape[1], horizon, **arguments).run(rows)
    assert_finite(readings)
    unit = np.nanmax(np.abs(rows[first:]), axis=0)
    errors = (readings.prediction[first - horizon : -horizon] - rows[first:]) / unit
    return np.sqrt(np.nanmean(errors**2, axis=0)) / np.nanstd(rows[first:] / unit, axis=0)


@pytest.mark.parametrize("seed", range(3))
def test_the_nodes_predict_chaos_that_one_model_cannot(seed):
    rows = mackey_glass(10_000, seed)
    assert error(rows, 1, seed=seed) < 0.001
    assert error(rows, 10, seed=seed) < 0.002
    assert error(rows, 10, seed=seed, config=StreamConfig(shape_nodes=2)) > 0.004


@pytest.mark.parametrize(("horizon", "limit"), [(1, 0.112), (10, 0.15), (100, 0.7)])
def test_gait_is_predicted_near_its_noise(horizon, limit):
    assert 0.09 < error(gait(15_000, 3), horizon).mean() < limit


@pytest.mark.parametrize("unit", [1e-300, 1e-9, 1e9, 1e300])
def test_units_do_not_matter(unit):
    rows = waves(3000)
    np.testing.assert_allclose(error(rows * [unit, 1, 1]), error(rows), rtol=0.1)


def test_many_channels_are_each_predicted():
    assert error(waves(2000, 100)).max() < 0.06


def test_noise_is_not_chased():
    assert error(np.random.default_rng(0).normal(size=(8000, 4)), 5).max() < 1.02


def test_drift_and_a_new_rhythm_are_followed_during_a_standing_alarm():
    rows = np.concatenate([waves(3000), waves(6000, seed=1) * 20 + np.arange(6000)[:, None] / 20])
    assert error(rows).max() < 0.06


def test_movement_after_a_long_rest_is_learned():
    rows = np.concatenate([waves(500), np.ones((100_000, 3)), waves(2500, seed=1)])
    assert error(rows, first=len(rows) - 500).max() < 0.06


@pytest.mark.parametrize("length", [1, 200])
def test_wild_values_are_recovered_from(length):
    rows = waves(20_000)
    rows[1000 : 1000 + length, 0] = 1e300 * np.cos(np.arange(length))
    assert error(rows).max() < 0.06


def test_absent_late_and_patchy_channels_do_no_harm():
    rows = waves(4000, 4)
    rows[:1500, 1] = np.nan
    rows[np.random.default_rng(0).random(4000) < 0.2, 2] = np.nan
    readings = StreamModel(5).run(np.column_stack([rows, np.full(4000, np.nan)]))
    assert_finite(readings)
    assert not readings.alarm.any()
    assert error(rows).max() < 0.06
