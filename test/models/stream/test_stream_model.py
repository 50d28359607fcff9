"""The stream model's contract: its ways of running agree, it resumes, and it checks its input."""

import copy

import numpy as np
import pytest
from stream_signals import assert_finite, assert_same_readings, gait, waves

from hsom_ros import InputError, StreamConfig, StreamModel, load
from hsom_ros.core.flags import FROZEN, RESET
from hsom_ros.models.stream.monitor import Reading

CONFIGS = [
    StreamConfig(),
    StreamConfig(sequence_nodes=0, gate=True),
    StreamConfig(state_nodes=0, sequence_kind="tape", map_learning=False, memory=12),
]


def stacked(readings):
    return Reading(*map(np.array, zip(*readings, strict=True)))


def eventful(samples=1500):
    rows = waves(samples)
    rows[np.random.default_rng(0).random(rows.shape) < 0.01] = np.nan
    rows[:100, 2] = np.nan
    rows[700:800, 0] = 40
    return rows


def step_parts(nodes, row, flags):
    """Step each part in a model of its own, as the ROS nodes do."""
    front, *layers, monitor = nodes
    vector, spikes, reports = front.front.step(row, flags), [], []
    for index, node in enumerate(layers):
        source = node.sources[index]
        below = (vector, -1) if source < 0 else (np.zeros(0), spikes[source])
        spike, report = node.step_layer(index, *below, flags)
        spikes.append(spike)
        reports.append(report)
    return monitor.monitor.step(vector, spikes, reports, flags)


@pytest.mark.parametrize("config", CONFIGS)
def test_parts_step_and_run_agree(config):
    rows = eventful()
    stepped, ran = (StreamModel(3, horizon=4, seed=2, config=config) for _ in range(2))
    prefixes = ["front", *(f"layer_{n + 1}" for n in range(len(ran.layers))), "monitor"]
    nodes = [StreamModel.from_description(ran.describe()) for _ in prefixes]
    for piece, flags in zip(np.split(rows, [500, 1000, 1200]), [0, RESET, FROZEN, 0], strict=True):
        for model in stepped, ran:
            model.learning = flags != FROZEN
            if flags == RESET:
                model.reset()
        expected = ran.run(piece)
        assert_same_readings(stacked(map(stepped.step, piece)), expected)
        each_flags = [flags] + [flags & FROZEN] * (len(piece) - 1)
        parts = [step_parts(nodes, *pair) for pair in zip(piece, each_flags, strict=True)]
        assert_same_readings(stacked(parts), expected)
    assert nodes[-1].alarms == ran.alarms != []
    owners = {prefix: node.arrays() for prefix, node in zip(prefixes, nodes, strict=True)}
    for name, array in ran.arrays().items():
        assert owners[name.partition(".")[0]][name].tobytes() == array.tobytes(), name


@pytest.mark.parametrize("cut", [0, 7, 750, 1000, 4500])
def test_a_resumed_run_equals_an_unbroken_one(cut, tmp_path):
    rows = eventful(5000)
    model = StreamModel(3, horizon=3, rate=10, channels=["a", "b", "c"], units=["m", "N", ""])
    model.notes["source"] = ["/imu"]
    model.run(rows[:cut])
    model.save(tmp_path / "model.npz")
    copies = load(tmp_path / "model.npz"), copy.deepcopy(model)
    expected = model.run(rows[cut:])
    for other in copies:
        assert_same_readings(other.run(rows[cut:]), expected)
        assert (other.describe(), other.alarms) == (model.describe(), model.alarms)


def test_freezing_stops_all_that_adapts():
    model, (learned, probe), answers = StreamModel(3), np.split(waves(2000), 2), []
    model.run(learned)
    model.learning = False
    untouched = copy.deepcopy(model)
    model.run(waves(3000, seed=1) * 30)
    for each in model, untouched:
        each.begin_again()  # The day's own levels follow the input even when frozen.
        answers.append(each.run(probe))
    np.testing.assert_allclose(answers[0].expected[50:], answers[1].expected[50:], atol=1e-3)
    np.testing.assert_allclose(answers[0].prediction[50:], answers[1].prediction[50:], atol=1e-3)
    np.testing.assert_allclose(answers[0].novelty[700:], answers[1].novelty[700:], atol=1e-3)
    for layer, other in zip(model.layers, untouched.layers, strict=True):
        np.testing.assert_array_equal(layer.weights, other.weights)


def test_a_seam_raises_no_alarm_but_the_same_jump_without_one_does():
    rows = gait(12_000, 1)
    pieces = [rows[:5000], *(rows[start : start + 600] for start in range(5013, 11_000, 613))]
    seamed, unseamed = StreamModel(6), StreamModel(6)
    for piece in pieces:
        seamed.reset()
        seamed.run(piece)
        unseamed.run(piece)
    assert unseamed.alarms
    assert not seamed.alarms


def test_a_layer_that_alone_is_reset_scores_no_novelty():
    model, novelty = StreamModel(1), []
    for tick, row in enumerate(waves(7000, 1)):
        vector, spikes, reports = model.front.step(row), [], []
        for index in range(len(model.layers)):
            flags = RESET if tick >= 5000 and tick % 700 == 50 * index else 0
            spike, report = model.step_layer(index, vector, spikes[0] if spikes else -1, flags)
            spikes.append(spike)
            reports.append(report)
        novelty.append(model.monitor.step(vector, spikes, reports).novelty)
    assert max(novelty) < 1


@pytest.mark.parametrize("seed", [*range(12), 98, 152])
def test_everything_stays_finite_on_hostile_input(seed):
    random = np.random.default_rng(seed)
    rows = waves(3000, 4, seed)
    for _ in range(25):
        start, channel = random.integers(3000), random.integers(4)
        span = slice(start, start + random.choice([1, 3, 50, 600]))
        with np.errstate(over="ignore", invalid="ignore"):
            rows[span, channel] *= random.choice([0, np.nan, 1e-300, 1e300, -1e308, 1e6])
    rows[np.isinf(rows)] = np.finfo(float).max
    model = StreamModel(4, horizon=int(random.integers(1, 20)))
    for piece in np.array_split(rows, 6):
        assert_finite(model.run(piece))
        random.choice([model.reset, model.accept, model.describe])()
        model.learning = random.random() < 0.8
    assert all(np.isfinite(layer.weights).all() for layer in model.layers)


def test_spans_in_seconds_follow_the_rate():
    model = StreamModel(1, rate=200, config=StreamConfig(warm_up=5, memory=0.25))
    assert model.spans.memory == 50
    assert model.run(waves(1500, 1)).warming_up.sum() == 1000


@pytest.mark.parametrize("bad", [[1, 2], [[1, 2, 3]], ["a", "b", "c"], [1, np.inf, 3], None])
def test_a_bad_sample_is_refused_and_changes_nothing(bad):
    model, other = StreamModel(3), StreamModel(3)
    with pytest.raises(ValueError, match=r"shape|numbers|channel_1"):
        model.step(bad)
    with pytest.raises(ValueError, match="row 1"):
        model.run([[0, 0, 0], [0, -np.inf, 0]])
    assert_same_readings(model.run(waves(50)), other.run(waves(50)))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"n_inputs": 0}, "n_inputs"),
        ({"n_inputs": 10**6}, "n_inputs"),
        ({"horizon": 0}, "horizon"),
        ({"n_inputs": 1000, "horizon": 50_000}, "horizon"),
        ({"rate": -1}, "rate"),
        ({"rate": np.nan}, "rate"),
        ({"channels": "ab"}, "channels"),
        ({"units": ["m"]}, "units"),
        ({"config": {"memory": 1}}, "StreamConfig"),
        ({"rate": 1000, "config": StreamConfig(memory=1e6)}, "memory"),
        ({"n_inputs": 4000, "config": StreamConfig(memory=90_000)}, "memory"),
    ],
)
def test_a_bad_argument_is_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        StreamModel(**{"n_inputs": 2} | arguments)


@pytest.mark.parametrize(
    "settings", [{}, {"sequence_nodes": 0}, {"sequence_nodes": 0, "state_nodes": 0}, {"phase": {}}]
)
def test_a_config_counts_its_layers(settings):
    config = StreamConfig.from_mapping(settings)
    assert config.layer_count == len(StreamModel(2, config=config).layers)


def test_a_model_says_whether_it_can_raise_alarms_yet():
    model, signal = StreamModel(1), np.sin(np.arange(300) * 0.3)
    model.run(signal[:-1])
    assert model.warming_up
    model.step(signal[-1])
    assert not model.warming_up
    model.accept()
    assert not model.warming_up


@pytest.mark.parametrize("foreign", [np.nan, np.inf, 1e300, -1e300])
def test_a_part_refuses_values_that_no_other_part_sends(foreign):
    model = StreamModel(3)
    model.run(waves(100))
    vector = model.front.step(np.zeros(3))
    reports = [model.step_layer(index, vector, 0)[1] for index in range(len(model.layers))]
    before = {name: array.tobytes() for name, array in model.arrays().items()}
    spoilt = np.where(np.arange(len(vector)) == 3, foreign, vector)
    with pytest.raises(InputError, match="no part"):
        model.step_layer(0, spoilt, -1)
    with pytest.raises(InputError, match="no part"):  # The context layer reads only the raw row.
        model.step_layer(3, np.r_[vector[:-1], np.inf], -1)
    first, last = [np.r_[foreign, reports[0][1:]], *reports[1:]], copy.deepcopy(reports)
    last[-1][-1] = foreign
    for bad in (spoilt, reports), (vector, first), (vector, last):
        with pytest.raises(InputError, match="no part"):
            model.monitor.step(bad[0], [0] * len(reports), bad[1])
    assert before == {name: array.tobytes() for name, array in model.arrays().items()}
