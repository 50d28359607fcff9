"""Stream models that release 0.1.0 saved, in format 1, open whole and go on watching."""

import gzip
import json

import numpy as np
import pytest
from format_1_models import CHANNELS, FOLDER, RATE, SPELL, UNITS, probe, work
from replay_helpers import hsom, replay
from stream_signals import assert_same_readings

from hsom_ros import InputError, Status, load
from hsom_ros.replay.example import FAULT_AT, crawl
from hsom_ros.storage.model_file import read_model, write_model

SMALL = ["seasoned", "alarmed", "young"]
frozen_or_not = pytest.mark.parametrize("learning", [False, True], ids=["frozen", "learning"])


@pytest.fixture
def released(tmp_path):
    def unpack(name):
        path = tmp_path / f"{name}.npz"
        path.write_bytes(gzip.decompress((FOLDER / f"{name}.npz.gz").read_bytes()))
        assert read_model(path).format == 1
        return path

    return unpack


def record_of(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def crawler(seconds, seed):
    """The example's healthy robot, in the order of its bag's channels."""
    return np.array([np.hstack(state) for state in crawl(None, seed, seconds)])[:, [1, 0, 3, 2]]


def on_a_new_day(path, learning):
    model = load(path)
    model.learning = learning
    model.begin_again()
    return model


@pytest.mark.parametrize("name", SMALL)
def test_its_maps_states_and_predictions_carry_on_as_they_did(released, name):
    model, record = load(released(name)), record_of(name)
    assert model.ticks == record["ticks"]
    model.reset()
    readings, old = model.run(probe()), np.array(model.roles) != "context"
    np.testing.assert_array_equal(readings.winners[:, old], record["winners"])
    np.testing.assert_array_equal(readings.state, record["state"])
    np.testing.assert_allclose(readings.prediction, record["prediction"], atol=1e-3)


def test_its_settings_names_and_notes_are_kept(released):
    model = load(released("seasoned"))
    assert (list(model.channels), list(model.units)) == (CHANNELS, UNITS)
    assert (model.rate, model.horizon, model.seed, model.config.alarms_kept) == (RATE, 3, 7, 3)
    assert model.roles == ["shape", "sequence", "state", "context", "phase"]
    assert model.notes == {"robot": {"name": "left leg", "serviced": [3, 9]}}
    assert (model.commands, model.training) == ((), None)
    states = model.run(work(0, 1)).state[SPELL - 1 :: SPELL]
    assert [model.state_names[state] for state in states] == ["stride", "shuffle"]
    assert model.learning and not load(released("alarmed")).learning


@pytest.mark.parametrize("name", ["seasoned", "alarmed"])
def test_its_alarms_read_as_they_did(released, name):
    alarms = json.loads(json.dumps(load(released(name)).alarms))
    assert alarms == record_of(name)["alarms"] != []


def test_a_new_alarm_replaces_the_oldest_of_a_full_log(released):
    model = load(released("seasoned"))
    before, rows = model.alarms, work(0)
    rows[200:, 1] = np.nan
    model.run(rows)
    assert model.alarms[:-1] == before[1:]
    assert (model.alarms[-1].channels, model.alarms[-1].cause) == (("knee",), "missing")


@frozen_or_not
def test_a_standing_alarm_lasts_as_long_as_its_fault(released, learning):
    model = load(released("alarmed"))
    model.learning, before, rows = learning, model.alarms, work(0, 0, 0, 0)[300:]
    rows[: 2 * SPELL, 1] += 6
    alarm = model.run(rows).alarm
    assert alarm[: 2 * SPELL].all() and not alarm[-SPELL:].any()
    assert [each.start for each in model.alarms] == [each.start for each in before]
    assert model.alarms[-1].channels[0] == "knee"


@frozen_or_not
@pytest.mark.parametrize("fault", ["offset", "missing"])
def test_it_judges_from_its_first_tick(released, fault, learning):
    model, rows = on_a_new_day(released("tutorial"), learning), crawler(60, 5)
    assert not model.warming_up
    rows[:, 0] += 4 * rows[:, 0].std() if fault == "offset" else np.nan
    readings = model.run(rows)
    assert not readings.warming_up.any()
    assert readings.alarm[100:].all()
    assert model.alarms[0].channels[0] == "/joint_states.elbow.position"


def test_a_young_one_has_only_the_rest_of_its_warm_up_to_go(released):
    assert load(released("young")).run(work(0, 0)).warming_up.sum() == SPELL


@frozen_or_not
@pytest.mark.parametrize("seed", range(3))
def test_healthy_days_raise_no_alarm(released, seed, learning):
    model = on_a_new_day(released("tutorial"), learning)
    for day in range(3):
        status = model.run(crawler(200, 10 + 3 * seed + day)).status
        assert (status[-1000:] == Status.NORMAL).mean() > 0.9
        model.begin_again()
    assert model.alarms == []


def test_a_frozen_one_whose_map_was_full_still_knows_all_its_work(released):
    model = on_a_new_day(released("seasoned"), learning=False)
    assert model.layers[0].nodes_used == model.config.shape_nodes
    for gait in 0, 1, 0, 1:
        model.reset()
        assert not model.run(work(gait)).alarm.any()


@frozen_or_not
@pytest.mark.parametrize(("seed", "joint"), [(0, "elbow"), (2, "elbow"), (3, "shoulder")])
def test_it_catches_the_tutorial_s_fault(released, tmp_path, seed, joint, learning):
    hsom("example", tmp_path / "bag", "--seed", seed, "--joint", joint)
    options = ["--model", released("tutorial"), *["--frozen"] * (not learning)]
    (alarm,) = replay(tmp_path / "bag", tmp_path / "out", *options)[1]["alarms"]
    assert FAULT_AT <= alarm["start"] < FAULT_AT + 5 and alarm["standing"]
    assert joint in alarm["channels"][0]


def test_learning_makes_it_see_what_its_seed_cannot(released):
    def catches(learned_seconds):
        model, rows = on_a_new_day(released("tutorial"), True), crawler(learned_seconds + 120, 7)
        rows[-600:, 2] += np.random.default_rng(0).normal(0, 0.15, 600)
        model.run(rows[:-1200])
        model.learning = False
        alarm = model.run(rows[-1200:]).alarm
        assert not alarm[:600].any()
        return alarm[-1]

    assert catches(600) and not catches(0)


@pytest.mark.parametrize("name", [*SMALL, "tutorial"])
def test_it_saves_as_format_2_and_opens_the_same(released, tmp_path, name):
    model, path = load(released(name)), tmp_path / "new.npz"
    model.save(path)
    assert read_model(path).format == 2
    again, rows = load(path), crawler(60, 5) if name == "tutorial" else work(0, 1)
    assert_same_readings(again.run(rows), model.run(rows))
    assert (again.describe(), again.alarms) == (model.describe(), model.alarms)


@pytest.mark.parametrize(
    "array",
    ["layer_4.", "monitor.baseline.levels", "monitor.alarms.blame", "monitor.onsets.values"],
)
def test_a_file_that_lacks_a_part_is_refused_by_name(released, array):
    path = released("seasoned")
    saved = read_model(path)
    arrays = {name: each for name, each in saved.arrays.items() if not name.startswith(array)}
    write_model(path, saved._replace(arrays=arrays))
    with pytest.raises(InputError, match=array):
        load(path)
