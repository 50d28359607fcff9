"""Many bags at once, in real processes and on a real Dask cluster."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
from replay_helpers import files_in, gait, hook_environment, hsom, replay, write_csv

from hsom_ros.fleet import trials
from hsom_ros.fleet.sweep import sweep_environment, sweep_recording
from hsom_ros.models.agent.config import TrainConfig
from hsom_ros.replay.config import ReplayConfig

# One bag kills every worker that opens it. Another's worker dies once, halfway through writing.
KILLER = """
def on_open(path):
    if path.endswith("poison.csv"):
        os.kill(os.getpid(), signal.SIGKILL)
    if path.endswith("/stuck/.hsom-draft/files/report.html") and not os.path.exists({mark!r}):
        os.mkdir({mark!r})
        os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    """The first by name is faulty from its start, so it must not be taken for normal."""
    folder = tmp_path_factory.mktemp("bags")
    write_csv(folder / "=a_limp.csv", gait(800, stuck_from=1))
    write_csv(folder / "healthy_1.csv", gait(1600)[:800])
    write_csv(folder / "healthy_2.csv", gait(1600)[800:])
    write_csv(folder / "stuck.csv", gait(800, stuck_from=600))
    (folder / "junk.mcap").write_text("not a bag")
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def ranked(bags, tmp_path_factory):
    out = tmp_path_factory.mktemp("ranked")
    result = hsom("replay", *bags, "--out", out, "--no-picture", "--jobs", 2)
    assert result.exit_code == 0, result.output
    return out, result.output


def ranking(out):
    return pd.read_csv(out / "ranking.csv", keep_default_na=False)


def test_with_no_model_a_healthy_bag_is_learned_and_the_faulty_rank_first(ranked):
    out, said = ranked
    table = ranking(out)
    assert list(table["results"][:2]) == ["bags/_a_limp", "bags/stuck"]
    assert list(table["alarms"]) == ["1", "1", "0", "0", ""] and "knee" in table["channels"][1]
    assert "healthy" in table["bag"][table["learned_from"]].item()
    assert "does not begin as" in table["problem"][4] and "1 bag could not be scored" in said


def test_a_bag_that_was_mostly_not_judged_does_not_pass_for_the_healthiest(tmp_path):
    rows = gait(2400).reshape(3, 800, 2)
    rows[0, 300:][np.arange(500) % 10 > 2] = np.nan
    bags = [write_csv(tmp_path / f"{name}.csv", own) for name, own in zip("abc", rows, strict=True)]
    said = hsom("replay", *bags, "--out", tmp_path / "out", "--no-picture", "--jobs", 1).output
    table = ranking(tmp_path / "out")
    assert "0 with alarms, 1 mostly not judged" in said
    assert table["results"][0] == "bags/a" and not table["learned_from"][0]
    assert list(table["unjudged_share"] > 0.5) == [True, False, False]


def test_a_worker_that_counted_its_progress_leaves_no_warning_behind_it():
    """As one does when a bag takes it more than a second."""
    script = """
from functools import partial
from hsom_ros.fleet.workers import open_workers
job = "from hsom_ros.common.progress import Progress; Progress(100, 'percent').close()"
with open_workers(None, 1) as workers:
    print(workers.outcomes([partial(exec, job, {})], "jobs"))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "problem=''" in run.stdout and run.stderr == ""


def test_each_bags_results_are_those_of_its_own_frozen_replay(bags, ranked, tmp_path):
    replay(bags[-1], tmp_path, "--model", ranked[0] / "model.npz", "--frozen")
    for name in ("results.csv", "summary.json", "report.html"):
        assert (tmp_path / name).read_bytes() == (ranked[0] / "bags/stuck" / name).read_bytes()


@pytest.mark.parametrize("where", ["cores", "cluster"])
def test_dying_workers_change_nothing_but_the_row_of_the_bag_that_kills_them(
    bags, ranked, tmp_path, monkeypatch, request, where
):
    killer = KILLER.format(mark=str(tmp_path / "killed"))
    monkeypatch.setenv(*hook_environment(tmp_path / "hook", killer).popitem())
    poison, out = write_csv(tmp_path / "poison.csv", gait(800)), tmp_path / "out"
    options = ["--model", ranked[0] / "model.npz", "--out", out, "--no-picture", "--json"]
    if where == "cluster":
        options += ["--cluster", request.getfixturevalue("cluster")]
    result = hsom("replay", poison, *bags[::-1], *options)
    assert result.exit_code == 0 and (tmp_path / "killed").exists(), result.output
    rows = json.loads(result.stdout)["bags"]
    assert [row["bag"] for row in rows if "worker died" in row["problem"]] == [str(poison)]
    found, expected = ranking(out).drop(columns="learned_from"), ranking(ranked[0])
    found = found[found["bag"] != str(poison)].reset_index(drop=True)
    assert found.equals(expected.drop(columns="learned_from"))
    found, expected = files_in(out / "bags"), files_in(ranked[0] / "bags")
    assert found.keys() == expected.keys()
    assert all(found[name] == expected[name] for name in found if not name.endswith(".npz"))
    if where == "cluster":
        assert_a_sweep_gives_the_same_scores(bags[1], tmp_path / "sweep", options[-1])


def assert_a_sweep_gives_the_same_scores(source, out, address):
    grid = {"memory": [2]}
    points = sweep_recording(source, grid, seeds=1, out=out, cluster=address).points
    ticks = trials.decode([source], (), ReplayConfig(), (), out / "ticks")
    assert [p.mean for p in points] == [trials.prediction_error(ticks, p.config) for p in points]
    options = {"seeds": 1, "out": out, "overwrite": True, "cluster": address}
    sweep = sweep_environment("CartPole-v1", {"discount": [0.5]}, TrainConfig(steps=500), **options)
    assert all(p.mean == trials.frozen_return("CartPole-v1", p.config) for p in sweep.points)


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    import dask

    # With no failure allowed, Dask gives up on the innocent job too, and we must run it again.
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs="CRITICAL",
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
    ):
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [each for process in family for each in process.net_connections("tcp")]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        yield cluster.scheduler_address


def test_namesakes_get_folders_of_their_own(ranked, tmp_path):
    sources = []
    for robot in ("left/one", "right/one", "two"):
        (tmp_path / robot).mkdir(parents=True)
        sources.append(write_csv(tmp_path / robot / "run.csv", gait(40)))
    options = ["--model", ranked[0], "--out", tmp_path / "out", "--no-picture", "--jobs", 1]
    hsom("replay", *sources, *options)
    folders = sorted(path.name for path in (tmp_path / "out/bags").iterdir())
    assert folders == ["one_run", "one_run_2", "two_run"]


def test_a_ranking_that_cannot_run_says_why_and_changes_nothing(
    bags, ranked, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "distributed", None)
    before = files_in(ranked[0])
    for arguments, words in [
        (("--out", ranked[0]), "--overwrite"),
        (("--out", ranked[0], "--overwrite", "--model", bags[1]), "not a model"),
        (("--out", tmp_path / "x", "--cluster", "tcp://127.0.0.1:1"), "install '.[dask]'"),
        (("--out", tmp_path / "x", "--jobs", 0), "at least 1"),
    ]:
        result = hsom("replay", *bags, *arguments)
        assert result.exit_code == 1 and words in result.output
    assert files_in(ranked[0]) == before and not (tmp_path / "x").exists()
