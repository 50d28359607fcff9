import copy

import numpy as np
import pytest

from hsom_ros import Hierarchy, LayerConfig, load
from hsom_ros.experiments.signals import delta_sigma, repeated, spike_train

TAPES = [
    LayerConfig(length=length, schedule="thesis", width=0.8, decay=decay, run_length=2000)
    for length, decay in ((2, 12), (4, 6), (8, 3), (16, 1))
]


def trained(signal, seed, ticks=5000):
    net = Hierarchy.preset("reference", seed)
    net.run(signal[:ticks])
    net.learning = False
    return net


def next_bit_accuracy(net, bits, **how):
    right = 0
    for bit in bits:
        right += net.predict(**how)[0].argmax() == bit
        net.step(bit)
    return right / len(bits)


def same_state(one, other):
    return all(
        np.array_equal(array, other.arrays()[name], equal_nan=array.dtype.kind == "f")
        for name, array in one.arrays().items()
    )


@pytest.mark.parametrize("period", [30, 37, 50, 64, 100])
def test_the_reference_network_predicts_the_next_bit_of_a_cycle(period):
    bits = repeated(delta_sigma(period), 5200)
    scores = [next_bit_accuracy(trained(bits, seed), bits[5000:]) for seed in range(20)]
    assert np.mean(scores) >= 0.99


def test_random_bits_are_predicted_at_chance_even_while_learning():
    bits = np.random.default_rng(0).integers(2, size=8000)
    net = Hierarchy.preset("reference")
    net.run(bits[:5000])
    assert next_bit_accuracy(net, bits[5000:]) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("encode", [lambda bits: bits, lambda bits: np.eye(2)[bits]])
def test_a_prediction_runs_on_for_many_cycles(encode):
    bits = repeated(delta_sigma(50), 5400)
    expected = trained(encode(bits), seed=1).predict(steps=400)
    assert np.array_equal(expected.argmax(axis=1), bits[5000:])


@pytest.mark.parametrize("method", ["table", "top_down"])
def test_higher_tapes_see_a_spike_that_one_layer_cannot(method):
    bits = spike_train(30, 2090)
    net = Hierarchy(2, TAPES, seed=0)
    net.run(bits[:2000])
    assert np.array_equal(net.predict(90, method).argmax(axis=1), bits[2000:])
    assert not np.array_equal(net.predict(90, method, layers=1).argmax(axis=1), bits[2000:])


@pytest.mark.parametrize(("method", "steps"), [("table", 40), ("top_down", 4)])
def test_real_values_with_gaps_are_predicted_in_their_own_units(method, steps):
    signal = 2 + np.sin(np.arange(6040)[:, None] * 2 * np.pi / 40 + [0, 1])
    seen = np.where(np.random.default_rng(0).random(signal.shape) < 0.01, np.nan, signal)
    net = Hierarchy(2, [LayerConfig(rows=6, columns=6, threshold=0), LayerConfig(length=8)])
    net.run(seen[:6000])
    assert np.abs(net.predict(steps, method) - signal[6000:][:steps]).mean() < 0.15


def test_a_single_channel_of_zeros_and_ones_is_predicted():
    bits = spike_train(6, 3030).astype(float)
    net = Hierarchy(1, [LayerConfig(length=6)])
    net.run(bits[:3000])
    assert np.array_equal(net.predict(30)[:, 0].round(), bits[3000:])


@pytest.mark.parametrize("method", ["table", "top_down"])
def test_predicting_leaves_a_learning_network_as_it_was(method):
    net = Hierarchy.preset("reference")
    assert np.isfinite(net.predict(3, method)).all()
    net.run(repeated(delta_sigma(50), 777))
    untouched = copy.deepcopy(net)
    net.predict(60, method)
    assert same_state(net, untouched)


@pytest.mark.parametrize("seed", range(4))
def test_step_run_and_a_saved_copy_keep_the_same_table(seed, tmp_path):
    rng = np.random.default_rng(seed)
    inputs = rng.integers(-1, 2, 600) if seed % 2 else rng.random((600, 2))
    stepped, ran = Hierarchy.preset("reference", seed), Hierarchy.preset("reference", seed)
    stepped.layers[1].learning = ran.layers[1].learning = seed < 2
    assert np.array_equal([stepped.step(x) for x in inputs], ran.run(inputs))
    ran.save(tmp_path / "net.npz")
    assert same_state(stepped, ran)
    assert np.array_equal(load(tmp_path / "net.npz").predict(9), stepped.predict(9))


def test_a_frozen_network_does_not_learn_a_new_cycle():
    net = trained(repeated(delta_sigma(50), 5000), seed=0)
    before = net.arrays()["phase_table.moments"].copy()
    net.run(spike_train(7, 500))
    assert np.array_equal(net.arrays()["phase_table.moments"], before)


def test_a_learning_network_follows_a_change_of_cycle():
    net = Hierarchy(2, [LayerConfig(), LayerConfig(memory="wave", length=8)])
    net.run(spike_train(5, 50_000))
    later = spike_train(7, 2100)
    net.run(later[:2000])
    assert next_bit_accuracy(net, later[2000:]) == 1


@pytest.mark.parametrize(("layer", "least"), [(1, 0.99), (2, 0.96), (3, 0.9)])
def test_each_layer_reconstructs_the_input_and_shuffled_spikes_do_not(layer, least):
    bits = repeated(delta_sigma(50), 5500)
    scores = []
    for seed in range(20):
        net = trained(bits, seed)
        spikes = net.run(bits[5000:])
        both = spikes, np.random.default_rng(seed).permutation(spikes)
        guesses = [net.reconstruct(each, layer)[:450].argmax(axis=1) for each in both]
        scores.append(np.mean(np.array(guesses) == bits[5000:5450], axis=1))
    ours, control = np.mean(scores, axis=0)
    assert ours >= least
    assert control < 0.6


def test_real_values_are_reconstructed_and_ticks_after_the_last_spike_are_missing():
    signal = 5 + np.sin(np.arange(20_000) / 7)[:, None]
    net = Hierarchy(1, [LayerConfig(rows=32, columns=32, threshold=0)])
    net.run(signal)
    spikes = net.run(signal[:5003])[:, 0]
    rebuilt, last = net.reconstruct(spikes), np.flatnonzero(spikes >= 0)[-1]
    assert np.abs(rebuilt - signal[:5003])[4 : last + 1].max() < 0.1
    assert last < 5002
    assert np.isnan(rebuilt[last + 1 :]).all()


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda net: net.predict(0), "steps must be"),
        (lambda net: net.predict(method="topdown"), "Did you mean 'top_down'"),
        (lambda net: net.predict(method="top_down"), "needs a tape"),
        (lambda net: net.predict(layers=2), "layers must be"),
        (lambda net: net.reconstruct([0, 9]), "from 0 to 8"),
        (lambda net: net.reconstruct([0], layer=0), "layer must be"),
    ],
)
def test_a_bad_request_names_its_cause(call, named):
    with pytest.raises(ValueError, match=named):
        call(Hierarchy(2, [LayerConfig(memory="wave")]))
