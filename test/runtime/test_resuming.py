"""A graph's run that is stopped and resumed equals one that was never stopped."""

import gzip
import os
import signal
from pathlib import Path

import numpy as np
import pytest

from hsom_ros import InputError, load
from hsom_ros.common.errors import RunFailed
from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.graphs.graph import build_graph
from hsom_ros.graphs.tiger.config import TigerConfig

EARLY = {"thesis": {"random_steps": 50}}
RUNS = {
    "feed_up": TigerConfig(steps=400, **EARLY),
    "temporal": TigerConfig(steps=400, agent="temporal", longest_stem=3, distractors=0.1, **EARLY),
    "event": TigerConfig(steps=400, agent="event", longest_stem=4, noise=0.1),
    "phase": TigerConfig(steps=400, agent="phase", stem=2),
    "crawler": CrawlerConfig(steps=520, change="slippery", reward="sparse", out=""),
    "thesis crawler": CrawlerConfig(steps=520, agent="feed_up", out=""),
}


class Crash(Exception):
    pass


def run(config, folder, stop_at=None, how=None):
    where = {"checkpoints": str(folder), "trace": f"{folder}.csv", "checkpoint_period": 0.01}
    graph = build_graph(config.overridden(where | {"json": True}))
    stages = graph.stages
    open_tick = stages[0].open_tick

    def open_or_stop(tick):
        if tick == stop_at:
            how()
        return open_tick(tick)

    stages[0].open_tick = open_or_stop
    graph.run_locally()


def crash():
    raise Crash


def interrupt():
    os.kill(os.getpid(), signal.SIGINT)


def learned(folder):
    return {name: array.tobytes() for name, array in load(folder).arrays().items()}


@pytest.mark.parametrize("name", RUNS)
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, capsys, name):
    config, rng = RUNS[name], np.random.default_rng(len(name))
    run(config, tmp_path / "whole")
    result = capsys.readouterr().out
    for how, ending in [(interrupt, KeyboardInterrupt), (crash, Crash)] * 2:
        with pytest.raises(ending):
            run(config, tmp_path / "broken", int(rng.integers(config.steps // 4)), how)
    run(config, tmp_path / "broken")
    assert capsys.readouterr().out == result
    assert (tmp_path / "broken.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
    assert learned(tmp_path / "broken") == learned(tmp_path / "whole")
    assert len(list((tmp_path / "broken").iterdir())) <= 4


@pytest.mark.parametrize("name", ["feed_up", "event"])
def test_a_finished_maze_run_can_be_made_longer(tmp_path, name):
    run(RUNS[name], tmp_path / "whole")
    for steps in (151, 400, 400):
        run(RUNS[name].overridden({"steps": steps}), tmp_path / "grown")
    assert (tmp_path / "grown.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
    assert learned(tmp_path / "grown") == learned(tmp_path / "whole")


@pytest.mark.parametrize("agent", ["feed_up", "phase"])
def test_a_maze_run_carries_on_from_a_checkpoint_of_format_1(tmp_path, capsys, agent):
    """The first release wrote each with these settings, after 151 steps."""
    config = TigerConfig(steps=400, agent=agent, **EARLY)
    packed = Path(__file__).parents[1] / f"saved_models/format_1/maze_{agent}.npz.gz"
    (tmp_path / "old").mkdir()
    (tmp_path / "old/model.npz").write_bytes(gzip.decompress(packed.read_bytes()))
    run(config, tmp_path / "old")
    resumed = capsys.readouterr().out
    run(config, tmp_path / "new")
    assert resumed == capsys.readouterr().out
    assert len((tmp_path / "old.csv").read_text().splitlines()) == 1 + 400 - 151


def test_a_run_whose_folder_has_moved_keeps_its_trace(tmp_path):
    run(RUNS["feed_up"], tmp_path / "whole")
    (tmp_path / "here").mkdir()
    run(RUNS["feed_up"].overridden({"steps": 100}), tmp_path / "here/run")
    run(RUNS["feed_up"], (tmp_path / "here").rename(tmp_path / "there") / "run")
    assert (tmp_path / "there/run.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_checkpoints_of_another_run_are_refused_and_kept(tmp_path):
    run(TigerConfig(steps=20), tmp_path / "maze")
    before = learned(tmp_path / "maze")
    with pytest.raises(InputError, match=r"made with thesis\.random_steps 2000, not 50"):
        run(RUNS["feed_up"], tmp_path / "maze")
    with pytest.raises(InputError, match="not a checkpoint of crawler"):
        run(RUNS["crawler"], tmp_path / "maze")
    assert learned(tmp_path / "maze") == before


def test_two_runs_cannot_share_a_folder(tmp_path):
    def start_another():
        run(TigerConfig(steps=20), tmp_path / "shared")

    with pytest.raises(InputError, match="Another run keeps its checkpoints"):
        run(TigerConfig(steps=20), tmp_path / "shared", 5, start_another)


def test_a_run_that_cannot_save_finishes_and_then_fails(tmp_path, capsys):
    (tmp_path / "file").write_text("in the way")
    config = TigerConfig(steps=50, checkpoints=str(tmp_path / "file/folder"))
    with pytest.raises(RunFailed, match="not saved"):
        build_graph(config).run_locally()
    assert "in 50 steps" in capsys.readouterr().out
