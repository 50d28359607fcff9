import copy

import numpy as np
import pytest
from naive import NaiveLayer

from hsom_ros import Hierarchy, Layer, LayerConfig
from hsom_ros.core.flags import FROZEN, QUIET, RESET, SKIP


def random_config(rng, **fixed):
    return LayerConfig(
        rows=rng.integers(1, 7),
        columns=rng.integers(1, 7),
        memory=str(rng.choice(["tape", "wave", "none"])),
        length=rng.integers(2, 7),
        retention=rng.uniform(0.5, 3),
        forecast=bool(rng.integers(2)),
        period=rng.choice([None, 1, 2.5]),
        width=rng.uniform(0.3, 3),
        rate=rng.uniform(0.1, 0.9),
        **fixed,
    )


def snapshot(model):
    return {name: array.tobytes() for name, array in model.arrays().items()}


@pytest.mark.parametrize("spiking", [False, True])
@pytest.mark.parametrize("seed", range(15))
def test_layer_agrees_with_a_plain_version(seed, spiking):
    rng = np.random.default_rng(seed)
    config = random_config(rng, schedule="thesis", decay=2, run_length=100, precision="float64")
    channels = rng.integers(2, 20)
    layer = Layer(channels, config, seed, spiking=spiking)
    naive = NaiveLayer(channels, config, layer.weights)
    for _ in range(150):
        spike = rng.integers(-1, channels)
        x = np.where(rng.random(channels) < 0.2, np.nan, rng.random(channels))
        expected, distance = naive.step(np.arange(channels) == spike if spiking else x)
        assert layer.step(spike if spiking else x) == expected
        assert layer.distance == pytest.approx(distance, abs=1e-9)
    np.testing.assert_allclose(layer.weights, naive.weights, atol=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_run_equals_step(seed):
    rng = np.random.default_rng(seed)
    configs = [random_config(rng, recruit_distance=rng.choice([None, 0.5])) for _ in range(3)]
    inputs = np.where(rng.random((300, 5)) < 0.1, np.nan, rng.random((300, 5)))
    stepped, ran = Hierarchy(5, configs, seed), Hierarchy(5, configs, seed)
    assert np.array_equal([stepped.step(x) for x in inputs], ran.run(inputs))
    assert snapshot(stepped) == snapshot(ran)


@pytest.mark.parametrize("memory", ["tape", "none"])
def test_run_equals_step_where_a_large_map_pairs_its_ticks(memory):
    rng = np.random.default_rng(0)
    config = LayerConfig(rows=30, columns=31, memory=memory, length=3, width=0.6)
    inputs = rng.random((301, 151))
    inputs[rng.integers(301, size=10), 7] = np.nan
    flags = rng.choice([0, FROZEN, QUIET, RESET, SKIP], 301, p=[0.8, 0.05, 0.05, 0.05, 0.05])
    stepped, ran = Layer(151, config), Layer(151, config)
    steps = [(stepped.step(*tick), stepped.distance) for tick in zip(inputs, flags, strict=True)]
    run = ran.run(inputs, flags)
    assert steps == list(zip(run.spikes, run.distances, strict=True))
    assert snapshot(stepped) == snapshot(ran)


@pytest.mark.parametrize(("side", "period"), [((5, 5), 1), ((1, 17), 1), ((4, 8), 3)])
def test_run_equals_step_where_a_small_map_matches_as_it_learns(side, period):
    rng = np.random.default_rng(0)
    rows = rng.random((300, 70))
    rows[rng.integers(300, size=30), 5] = np.nan
    flags = rng.choice([0, FROZEN, QUIET, RESET, SKIP], 300, p=[0.8, *[0.05] * 4])
    config = LayerConfig(*side, memory="none", width=0.4, period=period)
    together, stepped = Layer(70, config), Layer(70, config)
    run = together.run(rows, flags)
    for tick, row in enumerate(rows):
        assert stepped.step(row, flags[tick]) == run.spikes[tick]
        assert stepped.distance == run.distances[tick]
    assert np.array_equal(together.weights, stepped.weights)


def test_a_spike_is_the_same_as_its_one_hot_vector():
    spikes = np.random.default_rng(0).integers(-1, 2, 500)
    one_hot = spikes[:, None] == np.arange(2)
    assert np.array_equal(
        Hierarchy.preset("reference").run(spikes), Hierarchy.preset("reference").run(one_hot)
    )


def test_a_rate_of_one_copies_spikes_without_overflow():
    config = LayerConfig(memory="none", schedule="manual", rate=1, width=0.5)
    layer = Layer(4, config, spiking=True)
    winner = layer.run(np.arange(5000) % 4).spikes[-1]
    assert np.isfinite(layer.weights).all()
    np.testing.assert_allclose(layer.weights[winner], [0, 0, 0, 1], atol=1e-6)


def test_a_frozen_network_still_fires_but_keeps_its_weights():
    net = Hierarchy.preset("reference")
    net.run([0, 1, 1] * 100)
    before = [layer.weights for layer in net.layers]
    net.learning = False
    assert (net.run([1, 0, 0, 0] * 100) >= 0).any(axis=0).all()
    for layer, weights in zip(net.layers, before, strict=True):
        assert np.array_equal(layer.weights, weights)


def test_reset_forgets_the_recent_past_only():
    net = Hierarchy.preset("reference")
    net.run([0, 1, 1] * 100)
    net.learning = False
    other = copy.deepcopy(net)
    other.run([1] * 7)
    net.reset()
    other.reset()
    assert np.array_equal(net.run([0, 1, 1] * 20), other.run([0, 1, 1] * 20))


@pytest.mark.parametrize("seed", range(5))
def test_the_default_schedule_follows_a_change_that_the_thesis_schedule_cannot(seed):
    rng = np.random.default_rng(seed)
    errors = {}
    for schedule in ("lifelong", "thesis"):
        layer = Layer(2, LayerConfig(memory="none", schedule=schedule), seed)
        early = layer.run(rng.random((200_000, 2))).distances[400:600].mean()
        errors[schedule] = layer.run(rng.random((10_000, 2)) + 2).distances[-500:].mean()
        assert early < 0.03 or schedule == "thesis"
    assert errors["lifelong"] < 0.05 < 0.1 < errors["thesis"]


def recruiting(**settings):
    return Layer(1, LayerConfig(rows=1, memory="none", recruit_distance=0.25, **settings))


def test_a_map_recruits_until_it_is_full():
    layer = recruiting(rate=0)
    assert [layer.step(x) for x in (0, 0.4, 5, 9, 20)] == [0, 0, 1, 2, 2]
    assert layer.weights.ravel().tolist() == [0, 5, 9]


def test_a_full_map_reuses_its_longest_idle_node_once_it_is_idle_enough():
    layer = recruiting(rate=0, reuse_after=4)
    assert [layer.step(x) for x in (0, 5, 9, 0, 20, 20, 20)] == [0, 1, 2, 0, 2, 2, 1]
    assert layer.weights.ravel().tolist() == [0, 20, 9]


def test_the_mean_schedule_keeps_a_node_at_the_mean_of_its_inputs():
    layer = recruiting(schedule="mean", final_rate=0)
    layer.run([1.0, 1.2, 1.4, 7.0])
    np.testing.assert_allclose(layer.weights.ravel(), [1.2, 7, 0], atol=1e-6)


def test_an_empty_map_is_silent_while_frozen_or_blind():
    layer = recruiting()
    assert layer.step(np.nan) == layer.step(1.0, FROZEN) == -1
    assert layer.nodes_used == 0


@pytest.mark.parametrize(
    ("method", "value", "named"),
    [
        ("step", [1.0, 2.0, 3.0], r"shape \(2,\), not \(3,\)"),
        ("step", [[1.0, 2.0]], r"not \(1, 2\)"),
        ("step", [0.0, np.inf], "Channel 1 is inf"),
        ("step", [1e300, 0.0], r"Channel 0 is 1e\+300"),
        ("step", 2, "from 0 to 1, or -1 for none, not 2"),
        ("step", ["a", "b"], "real numbers"),
        ("step", None, "real numbers"),
        ("run", [[0.0, 1.0], [-np.inf, 0.0]], "Row 1, channel 0 is -inf"),
        ("run", np.zeros((4, 3)), r"\(ticks, 2\), not \(4, 3\)"),
        ("run", [[0.0, 1.0], [1.0]], "not all of one length"),
        ("run", [0, 1, -2], "not -2"),
        ("run", [[1j, 0]], "complex"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(method, value, named):
    net = Hierarchy.preset("reference")
    net.run([0, 1, 1] * 10)
    before = snapshot(net)
    with pytest.raises(ValueError, match=named):
        getattr(net, method)(value)
    assert snapshot(net) == before


def test_a_wave_refuses_a_value_that_it_would_clip():
    with pytest.raises(ValueError, match="Channel 0 is -1, but a wave memory takes 0 to"):
        Layer(2, LayerConfig(memory="wave")).step([-1.0, 0.0])


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"rows": 0}, "rows must be at least 1"),
        ({"rows": 2.5}, "rows must be a whole number"),
        ({"rate": np.nan}, "rate must be a finite number"),
        ({"memory": "tap"}, "Did you mean 'tape'"),
        ({"memory": "wave", "length": 1}, "at least 2 for a wave"),
        ({"retention": 0.1}, "retention must be at least 0.5"),
        ({"reuse_after": 5}, "needs recruit_distance"),
        ({"rows": 1000, "columns": 1000}, "limit is 65536 nodes"),
        ({"rows": 200, "columns": 200, "length": 60_000}, "weights; the limit is 536870912"),
    ],
)
def test_an_impossible_setting_is_named(settings, named):
    with pytest.raises(ValueError, match=named):
        Hierarchy(2, [LayerConfig(**settings)])
