import copy

import numpy as np
import pytest
from dense_three_maps import DenseThreeMaps

import hsom_ros
from hsom_ros import InputError, PhaseConfig, PhaseMap
from hsom_ros.core.flags import FROZEN, RESET, SKIP
from hsom_ros.experiments.phase_tasks import circle, gait, harmonics, letters, phase_score
from hsom_ros.models.phase.layer import PhaseLayer
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.recording import open_recording

BUMP = {"method": "three_maps"}
FIELD = {**BUMP, "three_maps.competition": "field"}
every_method = pytest.mark.parametrize(
    "settings", [{}, BUMP, FIELD], ids=["merge", "bump", "field"]
)


def new_map(settings, n_inputs=1, seed=0):
    return PhaseMap(n_inputs, seed, config=PhaseConfig().overridden(settings))


def mean_score(settings, task, seeds=range(3), **options):
    scores = []
    for seed in seeds:
        readings, phases = task(seed, **options)
        scores.append(phase_score(new_map(settings, readings.shape[1], seed).run(readings), phases))
    return np.mean(scores)


def with_holes(readings, share=0.1):
    return np.where(np.random.default_rng(0).random(readings.shape) < share, np.nan, readings)


def snapshot(model):
    return {name: array.tobytes() for name, array in model.arrays().items()}


@pytest.mark.parametrize(("task", "least"), [(circle, 0.97), (letters, 0.95), (gait, 0.8)])
def test_the_default_finds_phases_that_a_plain_map_cannot(task, least):
    assert mean_score({}, task) >= least
    assert mean_score({"merge.depth": 0}, task) < 0.55


@pytest.mark.parametrize("settings", [BUMP, FIELD], ids=["bump", "field"])
def test_three_maps_find_the_phase(settings):
    assert mean_score(settings, circle, samples=2400) >= 0.8


def test_the_memory_of_three_maps_is_in_the_delay_map():
    assert mean_score({**BUMP, "three_maps.delay": False}, circle, [0], samples=2400) < 0.6


@pytest.mark.parametrize("merging", ["gated", "balanced"])
@pytest.mark.parametrize("competition", ["bump", "field"])
@pytest.mark.parametrize("age", [1, 400])
def test_three_maps_agree_with_their_dense_equations(competition, merging, age):
    settings = {"three_maps.competition": competition, "three_maps.merging": merging}
    model = new_map({**BUMP, **settings, "pace": 1}, 3)
    readings = harmonics(0, age + 3).readings
    readings[-1, 1] = np.nan
    model.run(readings[:age])
    dense, span = DenseThreeMaps(model), model.config.three_maps.span
    for reading in readings[age:]:
        position = model.step(reading)
        expected = dense.step(0.5 + model.layer.state.scaler.reading / span)
        np.testing.assert_allclose(position, expected, atol=0.02)
    compiled = DenseThreeMaps(model)
    for name in ("prototypes", "feedback", "from_input", "from_delay"):
        np.testing.assert_allclose(getattr(compiled, name), getattr(dense, name), atol=2e-3)


def test_a_new_period_is_learned_within_500_samples():
    model, (readings, phases) = PhaseMap(1), circle(0, 500, period=11)
    model.run(circle(0).readings)
    assert phase_score(model.run(readings), phases, 110) >= 0.95


@pytest.mark.parametrize(("unit", "offset"), [(1e-200, 0), (1e200, 0), (360, -5e4), (-1, 0)])
def test_units_do_not_matter(unit, offset):
    readings, phases = harmonics(0, 3000)
    model = PhaseMap(3)
    raw = readings * [unit, 1, 1e-3] + [offset, 0, 7]
    positions = model.run(raw)
    assert phase_score(positions, phases) >= 0.97
    x, y = positions[-100:].astype(int).T
    assert np.median(np.abs(model.prototypes[x, y] - raw[-100:]) / np.ptp(raw, axis=0)) < 0.05


def test_the_phase_runs_on_through_missing_samples():
    readings, phases = circle(0)
    assert phase_score(PhaseMap(1).run(with_holes(readings)), phases) >= 0.93


def test_dead_channels_and_a_wild_value_do_no_harm():
    readings, phases = circle(0)
    rows = np.column_stack([readings, np.full(6000, 3.0), np.full(6000, np.nan)])
    rows[3000, 0] = 1e30
    assert phase_score(PhaseMap(3).run(rows), phases) >= 0.97


@pytest.mark.parametrize("period", [100, 2000])
def test_a_slow_signal_sets_a_slow_pace(period):
    angles = 2 * np.pi * np.arange(30 * period) / period
    model = PhaseMap(1)
    rising = (np.sin(angles) < 0).astype(int)
    positions = model.run(np.cos(angles))
    assert period / 50 < model.pace < period / 15
    every = period // 100
    assert phase_score(positions[::every], rising[::every], 200) >= 0.95


def test_the_cell_tells_which_way_a_real_arm_swings(data):
    bag, topic = data / "bags/ros1_wx200_joint_states.bag", "/wx200/joint_states"
    with open_recording(bag, [topic], SamplerConfig(rate=100)) as recording:
        rows, names = np.vstack([b.rows for b in recording.blocks()]), recording.layout.names
    position, velocity = (
        rows[:10_200:5, next(i for i, n in enumerate(names) if "waist" in n and field in n)]
        for field in ("position", "velocity")
    )
    ours, plain = (
        phase_score(new_map(settings).run(position), velocity > 0, 320)
        for settings in ({}, {"merge.depth": 0})
    )
    assert ours >= 0.95
    assert plain < 0.7


@every_method
def test_run_step_and_a_reloaded_model_agree(settings, tmp_path):
    readings = with_holes(harmonics(1, 160).readings, 0.4)
    whole, stepped = new_map(settings, 3), new_map(settings, 3)
    expected = np.vstack([whole.run(readings[:80]), whole.reset() or whole.run(readings[80:])])
    found = []
    for tick, reading in enumerate(readings):
        if tick == 80:
            stepped.reset()
        if tick in (0, 37, 80):
            stepped.save(tmp_path / "phase.npz")
            stepped = hsom_ros.load(tmp_path / "phase.npz")
        if tick == 120:
            stepped = copy.deepcopy(stepped)
        found.append(stepped.step(reading))
    np.testing.assert_array_equal(found, expected)
    assert snapshot(stepped) == snapshot(whole)
    assert stepped.cell == np.rint(expected[-1]) @ [stepped.config.side, 1]
    assert not np.array_equal(new_map(settings, 3, seed=1).run(readings[:80]), expected[:80])


@every_method
def test_a_frozen_map_learns_nothing_and_still_follows(settings, tmp_path):
    model = new_map(settings)
    model.run(circle(0, 1500).readings)
    model.learning = False
    model.save(tmp_path / "phase.npz")
    model = hsom_ros.load(tmp_path / "phase.npz")
    before, prototypes = snapshot(model), model.prototypes
    model.run(50 * circle(1, 30, period=400).readings)
    readings, phases = circle(1, 330)
    assert phase_score(model.run(readings), phases, 150) >= 0.7
    changed = {name for name, content in snapshot(model).items() if content != before[name]}
    assert not {name for name in changed if name.endswith(("weights", "norms", "gaps"))}
    np.testing.assert_array_equal(model.prototypes, prototypes)


@every_method
def test_a_layer_obeys_flags(settings):
    config, readings = PhaseConfig().overridden(settings), circle(0, 100).readings
    layer, twin = PhaseLayer(1, config), PhaseLayer(1, config)
    layer.prepare()
    skipping = layer.run(readings.repeat(2, axis=0), np.tile([0, SKIP], 100)).spikes
    assert (skipping[1::2] == -1).all()
    np.testing.assert_array_equal(skipping[::2], twin.run(readings).spikes)
    assert 0 <= skipping[::2].min() <= skipping.max() < config.nodes

    # After different pasts, a reset makes them agree again, even if its own tick is skipped.
    layer.run(readings[:20], FROZEN)
    twin.run(readings[7:27], FROZEN)
    layer.step(0, RESET | SKIP)
    twin.reset()
    runs = (each.run(readings[3:9], FROZEN).spikes for each in (layer, twin))
    np.testing.assert_array_equal(*runs)


@every_method
@pytest.mark.parametrize("value", [np.nan, 0.0, 1e300])
def test_positions_stay_on_the_map_whatever_comes(settings, value):
    model = new_map(settings, 2)
    rows = np.vstack([np.full((30, 2), value), circle(0, 60).readings.repeat(2, 1), [[-value, 1]]])
    positions = model.run(rows)
    assert ((positions >= 0) & (positions <= model.config.side - 1)).all()


def test_bad_input_is_named_and_changes_nothing():
    model = PhaseMap(2)
    model.run(np.ones((5, 2)))
    before = snapshot(model)
    for call, value, words in [
        (model.step, [1, np.inf], "Channel 1 is inf"),
        (model.run, [[1, 2], [-np.inf, 2]], "Channel 0 is -inf in row 1"),
        (model.step, [1, 2, 3], r"shape \(2,\)"),
        (model.run, [["a", "b"]], "real numbers"),
    ]:
        with pytest.raises(InputError, match=words):
            call(value)
    assert model.run([]).shape == (0, 2)
    assert snapshot(model) == before
    with pytest.raises(InputError, match="Did you mean 'three_maps'"):
        PhaseMap(1, method="threemaps")
    with pytest.raises(InputError, match="n_inputs"):
        PhaseMap(0)
    with pytest.raises(InputError, match="Lower side or depth"):
        new_map({"merge.side": 128, "merge.depth": 64}, 4096)
