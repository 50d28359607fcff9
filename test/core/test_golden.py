"""The core against traces from the thesis's appendix code. A trace's fields say what it checks."""

import json
import os
from pathlib import Path

import numba
import numpy as np
import pytest

from hsom_ros import Hierarchy, Layer, LayerConfig
from hsom_ros.core import gate, query, som

FOLDER = Path(os.environ.get("HSOM_GOLDEN", Path(__file__).parents[1] / "golden"))
TOLERANCE = {"float64": 1e-9, "float32": 1e-3}


def all_cases():
    paths = sorted(FOLDER.glob("*.json"))
    assert paths, f"{FOLDER} holds no trace"
    for path in paths:
        trace = json.loads(path.read_text())
        for number, case in enumerate(trace.get("cases", [trace])):
            yield pytest.param(case, id=f"{path.stem}-{number}")


def assert_close(found, expected, precision):
    expected = np.reshape(expected, np.shape(found))
    np.testing.assert_allclose(found, expected, rtol=0, atol=TOLERANCE[precision])


@numba.njit
def gate_tick(state, winner, distance):
    return gate.pass_gate(state, winner, distance)


@numba.njit
def map_tick(state, room, probe, target, width, rate):
    winner = som.match(state, room, query.list_present(room, probe))
    distance = state.distances[winner]
    som.learn(state, room, query.list_present(room, target), winner, width, rate)
    return winner, distance


def check_gate(case, precision):
    state = gate.new_gate(case["nodes"], case["period"], case["threshold"])
    for tick, (winner, distance) in enumerate(zip(case["winner"], case["distance"], strict=True)):
        assert gate_tick(state, winner, float(distance)) == case["spike"][tick]
        assert state.counters[0]["since"] == case["since"][tick]
        assert gate.ages(state).tolist() == np.ravel(case["age"][tick]).tolist()


def check_map(case, precision):
    initial = np.array(case["initial_weights"])
    state = som.new_map(case["rows"], case["cols"], initial.shape[1], precision)
    som.write_weights(state, initial)
    room = query.new_query(initial.shape[1], precision)
    probes, targets = np.array(case["query"], float), np.array(case["target"], float)
    for tick, rates in enumerate(np.array([case["sigma"], case["alpha"]], float).T):
        winner, distance = map_tick(state, room, probes[tick], targets[tick], *rates)
        assert winner == case["winner"][tick]
        assert_close(distance, case["distance"][tick], precision)
        assert_close(som.read_weights(state), case["weights"][tick], precision)


def check_tape(case, precision):
    config = LayerConfig(memory="tape", length=case["length"], precision=precision)
    of_spikes = Layer(case["channels"], config, spiking=True)
    of_vectors = Layer(case["channels"], config)
    for spike, history in zip(case["input"], case["history"], strict=True):
        of_spikes.step(spike)
        of_vectors.step(np.arange(case["channels"]) == spike)
        assert_close(of_spikes.memory, history, precision)
        assert_close(of_vectors.memory, history, precision)


def check_wave(case, precision):
    config = LayerConfig(
        memory="wave", length=case["length"], retention=case["retention"], precision=precision
    )
    layer = Layer(case["channels"], config, spiking=True)
    for tick, spike in enumerate(case["input"]):
        layer.step(spike)
        assert_close(layer.memory, case["position"][tick], precision)
        assert_close(layer.arrays()["wave.velocities"], case["velocity"][tick], precision)


def check_stack(case, precision):
    specs = case["layers"]
    shared = ("memory", "rows", "length", "retention", "threshold", "period")
    configs = [
        LayerConfig(
            **{name: spec[name] for name in shared if name in spec},
            columns=spec["cols"],
            schedule="manual",
            precision=precision,
        )
        for spec in specs
    ]
    net = Hierarchy(specs[0]["channels"], configs)
    for layer, spec in zip(net.layers, specs, strict=True):
        layer.weights = np.reshape(spec["initial_weights"], layer.weights.shape)
    for tick, spike in enumerate(case["input"]):
        for layer, spec in zip(net.layers, specs, strict=True):
            layer.set_rates(spec["sigma"][tick], spec["alpha"][tick])
        spikes = net.step(np.arange(net.n_inputs) == spike)
        assert spikes.tolist() == [spec["expected"]["spike"][tick] for spec in specs]
        for layer, spec in zip(net.layers, specs, strict=True):
            expected = spec["expected"]
            if precision == "float64":  # A near-tie that does not fire may differ in float32.
                assert layer.winner == expected["winner"][tick]
            assert_close(layer.distance, expected["distance"][tick], precision)
            if "forecast" in expected:
                assert_close(layer.forecast, expected["forecast"][tick], precision)
    for layer, spec in zip(net.layers, specs, strict=True):
        assert_close(layer.weights, spec["expected"]["final_weights"], precision)


CHECKS = {
    "age": check_gate,
    "query": check_map,
    "history": check_tape,
    "velocity": check_wave,
    "layers": check_stack,
}


@pytest.mark.parametrize("precision", TOLERANCE)
@pytest.mark.parametrize("case", list(all_cases()))
def test_core_follows_the_trace(case, precision):
    (check,) = (check for field, check in CHECKS.items() if field in case)
    check(case, precision)
