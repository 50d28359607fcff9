"""`hsom learn`, as users call it."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from messages import EPOCH, steady, wrench, write_bag
from replay_helpers import files_in, gait, hsom, replay, write_csv

import hsom_ros
from hsom_ros.replay.example import FAULT_AT, write_example
from hsom_ros.replay.learning import learn


@pytest.fixture
def days(tmp_path, monkeypatch):
    """Three healthy tables of 100 s, in the working folder."""
    monkeypatch.chdir(tmp_path)
    parts = np.split(gait(3000), 3)
    return [write_csv(tmp_path / f"day_{n}.csv", rows).name for n, rows in enumerate(parts, 1)]


def refusal(*arguments):
    result = hsom("learn", *arguments)
    assert result.exit_code == 1 and result.output.splitlines()[-1].startswith("Error: ")
    return result.output.splitlines()[-1]


def test_it_gives_the_model_that_fit_gives_and_says_once_what_it_learned(days, tmp_path):
    write_csv(tmp_path / days[1], gait(3000)[1000:2000, ::-1], ("knee", "hip"))
    said = hsom("learn", *days).output
    assert all(f"{day}  100 s" in said for day in days) and "hip, knee" in said
    assert said.count("Learned 5.0 minutes in 3 runs") == said.count("can vouch for 36 ") == 1
    written = [".written-by-hsom-learn", "model.npz", "summary.json"]
    assert sorted(files_in(tmp_path / "day_1_model")) == written
    model, twin = hsom_ros.load("day_1_model"), hsom_ros.StreamModel(2, rate=10)
    twin.fit(np.split(gait(3000), 3))
    rows = gait(600, stuck_from=300)
    assert not model.learning and np.allclose(model.run(rows).novelty, twin.run(rows).novelty)


def test_its_folder_is_a_model_that_needs_no_warm_up_and_names_a_fault(tmp_path):
    bags = [tmp_path / f"healthy_{seed}" for seed in range(4)]
    for seed, bag in enumerate(bags):
        write_example(bag, None, seed)
    write_example(tmp_path / "faulty")
    folder, _ = learn(bags[:3], out=tmp_path / "model")
    table, summary = replay(bags[3], tmp_path / "a", "--model", folder, "--frozen")
    assert not summary["alarms"] and not table["warming_up"].any()
    for name, options in {"frozen": ["--frozen"], "learning": []}.items():
        _, summary = replay(tmp_path / "faulty", tmp_path / name, "--model", folder, *options)
        (alarm,) = summary["alarms"]
        assert FAULT_AT <= alarm["start"] < FAULT_AT + 5 and "elbow" in alarm["channels"][0]
        assert summary["frozen"] == bool(options)


def test_a_recording_that_is_unlike_the_rest_is_named(days, tmp_path):
    rows = gait(4000)[3000:]
    rows[:, 1] += np.random.default_rng(1).normal(0, 0.2, 1000)
    write_csv(tmp_path / "rattling.csv", rows)
    said = hsom("learn", days[0], "rattling.csv", *days[1:], "--out", "out").output
    assert said.count("is unlike") == 1 and "rattling.csv is unlike the others" in said
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert [each["unlike_in"] for each in summary["recordings"]] == [None, "knee", None, None]


def test_flags_and_a_config_file_shape_the_model(days, tmp_path):
    (tmp_path / "config.yaml").write_text("model: {context_nodes: 4}")
    options = ["--ignore", "hip", "--false-alarms-per-hour", 0.1, "--config", "config.yaml"]
    result = hsom("learn", *days, *options, "--rate", 5, "--out", "out", "--json")
    summary, model = json.loads(result.stdout), hsom_ros.load("out")
    assert summary == json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["channels"] == ["knee", "knee.spread"] and model.rate == 5
    assert (model.config.context_nodes, model.config.false_alarms_per_hour) == (4, 0.1)


@pytest.mark.parametrize(("given", "in_force"), [(None, 0.1), (0.1, 0.1), (1, 1), (5, 5)])
def test_a_saved_model_takes_any_budget_that_is_given(days, given, in_force):
    hsom("learn", *days, "--false-alarms-per-hour", 0.1, "--out", "healthy")
    flag = ["--false-alarms-per-hour", given] if given else []
    hsom("replay", days[0], "--model", "healthy", "--frozen", *flag, "--out", "out")
    assert hsom_ros.load("out").config.false_alarms_per_hour == in_force


def test_a_seam_is_neither_learned_as_a_jump_nor_counted_as_a_day(tmp_path):
    def lap(count, skip_from=None):
        phase = np.arange(count) * 2 * np.pi / 200
        phase[skip_from or count :] += np.pi
        return np.sin(phase) + np.random.default_rng(count).normal(0, 0.005, count)

    # Each lap ends at the top of its swing, and the next begins at the middle.
    laps = [wrench(EPOCH + i / 10, x) for n in (1050, 1051, 1052) for i, x in enumerate(lap(n))]
    looping = write_bag(tmp_path / "looping", steady("/w", laps, 10))
    folder, summary = learn(looping, out=tmp_path / "model")
    (recording,) = summary["recordings"]
    assert recording["seams"] == 2 and hsom_ros.load(folder).training.seconds == [315.3]
    assert not replay(looping, tmp_path / "own", "--model", folder, "--frozen")[1]["alarms"]
    messages = [wrench(EPOCH + i / 10, x) for i, x in enumerate(lap(900, skip_from=610))]
    jumping = write_bag(tmp_path / "jumping", steady("/w", messages, 10))
    alarms = replay(jumping, tmp_path / "out", "--model", folder, "--frozen")[1]["alarms"]
    assert alarms and 61 <= alarms[0]["start"] < 62


def test_input_that_cannot_be_learned_is_refused_by_name_and_leaves_nothing(days, tmp_path):
    shutil.copy(days[0], "copy.csv")
    write_csv(tmp_path / "brief.csv", gait(4))
    write_csv(tmp_path / "short.csv", gait(40))
    write_csv(tmp_path / "boat.csv", gait(900), ("rudder", "sail"))
    for arguments, words in [
        ((days[0], days[0]), "day_1.csv is given twice"),
        ((days[0], tmp_path / days[0]), "is the same as day_1.csv"),
        ((*days, "copy.csv"), "copy.csv is the same as day_1.csv"),
        ((days[0], "brief.csv"), "brief.csv is too short: it has 4 samples"),
        (("short.csv",), "too short"),
        ((days[0], "boat.csv"), "boat.csv cannot be read like the first"),
        ((days[0], "absent.csv"), "no file or folder absent.csv"),
        ((days[0], "--command", "*"), "nothing to judge"),
        ([days[0]] * 1001, "the limit is 1,000"),
    ]:
        assert words in refusal(*arguments, "--out", "out")
    assert not (tmp_path / "out").exists()


def test_more_than_memory_could_hold_is_refused_before_it_is_made(tmp_path):
    rows = np.random.default_rng(0).integers(0, 9, (15_000, 100))
    write_csv(tmp_path / "wide.csv", rows, [f"c{n}" for n in range(100)])
    said = refusal(tmp_path / "wide.csv", "--rate", 1900, "--out", tmp_path / "out")
    assert "the limit is 250,000,000 values" in said


def test_it_replaces_only_its_own_files_and_only_when_asked(days, tmp_path):
    hsom("learn", days[0], "--out", "model")
    (tmp_path / "model/notes.txt").write_text("mine")
    replay(days[0], tmp_path / "results")
    before = files_in(tmp_path)
    assert "--overwrite" in refusal(*days, "--out", "model")
    assert "not from hsom learn" in refusal(*days, "--out", "results", "--overwrite")
    assert "no file" in refusal("absent.csv", "--out", "model", "--overwrite")
    assert files_in(tmp_path) == before
    assert hsom("learn", *days, "--out", "model", "--overwrite").exit_code == 0
    assert len(hsom_ros.load("model").training.seconds) == 3
    assert (tmp_path / "model/notes.txt").read_text() == "mine"


def test_a_table_with_no_time_is_learned_by_its_rows(tmp_path):
    pd.DataFrame(gait(500), columns=["hip", "knee"]).to_csv(tmp_path / "a.csv", index=False)
    assert "500 rows" in hsom("learn", tmp_path / "a.csv", "--out", tmp_path / "out").output


@pytest.mark.parametrize("loss", ["at random", "a slower driver"])
def test_a_bag_that_lost_most_samples_is_judged_at_the_learned_beat(tmp_path, loss):
    def bag(name, rows, kept):
        events = steady("/w", [wrench(EPOCH + i / 100, *row) for i, row in enumerate(rows)])
        return write_bag(tmp_path / name, [events[i] for i in np.flatnonzero(kept)])

    ticks, random = np.arange(4000), np.random.default_rng(0)
    rows = np.sin(0.03 * ticks[:, None] + [0, 1.5]) + random.normal(0, 0.005, (4000, 2))
    hsom("learn", bag("healthy", rows, ticks >= 0), "--out", tmp_path / "model")
    rows[3000:, 1] += 3
    kept = random.random(4000) < 0.4 if loss == "at random" else (ticks < 400) | (ticks % 5 == 0)
    options = ["--model", tmp_path / "model", "--frozen"]
    _, summary = replay(bag("lossy", rows, kept), tmp_path / "out", *options)
    assert [round(alarm["start"]) for alarm in summary["alarms"]] == [30]
    assert summary["topics"]["/w"]["missing"] > 2000
