"""`hsom sweep` judges on what was not learned, and `--config` takes its best."""

import json

import numpy as np
import pandas as pd
import pytest
from replay_helpers import gait, hsom, replay, write_csv

import hsom_ros
from hsom_ros.fleet import trials
from hsom_ros.replay.config import ReplayConfig


def sweep(*arguments):
    result = hsom("sweep", *arguments, "--json", "--jobs", 1)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["points"]


def test_the_score_is_the_frozen_error_on_the_end_and_replay_takes_the_best(tmp_path):
    rows = gait(2000)
    source = write_csv(tmp_path / "in.csv", rows)
    grid = ["--vary", "memory=1.2,unset, 20", "--vary", "model.shape-nodes=2,64", "--seeds", 2]
    points = sweep(source, *grid, "--horizon", 0.3, "--out", tmp_path)
    table = pd.read_csv(tmp_path / "sweep.csv")
    assert len(table) == 6 and table["mean"].is_monotonic_increasing and table["base"].sum() == 1

    config = hsom_ros.StreamConfig(**points[0]["values"])
    model = hsom_ros.StreamModel(2, horizon=3, rate=10, seed=1, config=config)
    model.run(rows[:1400])
    model.learning = False
    errors = np.abs(model.run(rows[1400:-3]).prediction - rows[1403:]) / rows.std(axis=0)
    assert table["seed_1"][0] == pytest.approx(errors.mean())

    replay(source, tmp_path / "out", "--config", tmp_path / "best.yaml")
    learned = hsom_ros.load(tmp_path / "out")
    assert (learned.config, learned.horizon) == (config, 3)


def test_alarms_score_well_only_if_faults_raise_them_and_health_does_not(tmp_path):
    def margin(judged):
        sources = write_csv(tmp_path / "a.csv", gait(2000)), write_csv(tmp_path / "b.csv", judged)
        ticks = trials.decode(sources, (), ReplayConfig(), (), tmp_path / "ticks")
        return trials.alarm_margin(ticks, ReplayConfig())

    assert margin(gait(3000)[2010:]) > 0.7 and abs(margin(gait(1000) * (1, 9))) < 0.2


def test_an_agent_that_remembers_wins_the_maze_and_train_takes_the_best(tmp_path):
    (tmp_path / "base.yaml").write_text("event: {remember: false}")
    maze = ["hsom_ros/TigerMaze-v0", "--config", tmp_path / "base.yaml", "--option", "stem=2"]
    best, base = sweep(
        *maze, "--vary", "remember=yes", "--steps", 8000, "--seeds", 2, "--out", tmp_path
    )
    assert base["is_base"] and all((score or 0) < min(best["scores"]) for score in base["scores"])
    trained = hsom(
        "train", maze[0], "--config", tmp_path / "best.yaml", "--out", tmp_path, "--json"
    )
    assert json.loads(trained.stdout)["test_return"] == best["scores"][0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["in.csv"], "--vary NAME=A,B"),
        (["in.csv", "--vary", "memroy=1"], "Did you mean 'memory'"),
        (["in.csv", "--vary", "shape_nodes=64,1"], "at least 2"),
        (["in.csv", "--vary", "memory=1,2", "--seeds", 9999], "19,998 runs"),
        (["in.csv", "--vary", "memory=1", "--steps", 5], "takes no --steps"),
        (["in.csv", "--vary", "memory=1", "--test", "in.csv"], "another recording"),
        (["in.csv", "--vary", "memory=1"], "Only 30 ticks"),
        (["absent.mcap", "--vary", "memory=1"], "no file or folder"),
    ],
)
def test_a_sweep_that_cannot_run_says_why(tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "in.csv", gait(100))
    result = hsom("sweep", *arguments)
    assert result.exit_code == 1 and words in result.output and len(list(tmp_path.iterdir())) == 1
