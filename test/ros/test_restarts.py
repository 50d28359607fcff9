"""The same command carries on after a restart, from a folder that nobody had to name."""

import json
import math
import os
import re
import signal
import time
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy")

from std_msgs.msg import Bool, Float64MultiArray
from std_srvs.srv import Trigger
from test_attach import RATE, Source, model_of, more_ticks
from test_crawler_nodes import ARM, Arm

from hsom_ros import InputError, StreamModel, load
from hsom_ros.graphs.attach.config import AttachConfig
from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.graphs.drive.config import DriveConfig
from hsom_ros.graphs.graph import build_graph
from hsom_ros.graphs.start import find_start
from hsom_ros.ros.runner import make_nodes

pytestmark = pytest.mark.ros

QUICK = {"sampler": {"look": 0.2}, "model": {"warm_up": 0}}


def swing(tick, offset=0.0):
    return math.sin(tick * 0.03) + offset, math.cos(tick * 0.06)


class Pair(Source):
    def __init__(self, bench, rate=RATE):
        self.offset, self.stuck, self.topic = 0.0, False, f"{bench.namespace}/pair"
        super().__init__(bench, "pair", Float64MultiArray, self.message, rate=rate)

    def message(self, tick):
        first, second = swing(tick, self.offset)
        return Float64MultiArray(data=[0.37 if self.stuck else first, second])

    def save_model(self, path, seed=0):
        names = [f"{self.topic}.data[{index}]" for index in range(2)]
        model = StreamModel(2, rate=RATE, seed=seed, channels=names)
        model.fit(list(map(swing, range(60 * RATE)))).save(path)


class Run:
    """A graph in this process, which ends as it would at Ctrl-C."""

    def __init__(self, bench, kind=AttachConfig, **settings):
        self.bench, config = bench, kind(namespace=bench.namespace, **settings)
        self.nodes = {node.stage.name: node for node in make_nodes(build_graph(config))}
        self.source = next(iter(self.nodes.values()))
        self.folder = self.source.graph.coordinator.store.folder
        self._seen = checkpoints(self.folder)
        bench.diagnostics.clear()
        for node in self.nodes.values():
            bench.add(node).start()

    def stop(self, *, save=True):
        if save:
            self.source.role.stop("", asked=True)
            self.bench.until(lambda: not self.source.role.winding_down())
        for node in self.nodes.values():
            node.finish()
            self.bench.executor.remove_node(node)
            self.bench.nodes.remove(node)
            node.destroy_node()

    def until_saved(self, condition):
        coordinator = self.source.graph.coordinator
        while True:
            self.bench.until(lambda: coordinator.busy or checkpoints(self.folder) != self._seen)
            self.bench.until(lambda: not coordinator.busy)
            self._seen = checkpoints(self.folder)
            if condition(load(self.folder)):
                return


def brief_run(bench, **settings):
    run = Run(bench, **settings)
    more_ticks(bench, run.nodes, 20)
    run.stop()
    return run.folder


def checkpoints(folder):
    return set(folder.glob("checkpoint_*"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.npz")}


def folder_of(config):
    return build_graph(config).coordinator.store.folder


@pytest.fixture
def said(caplog):
    caplog.set_level("INFO", "hsom_ros")
    return caplog


@pytest.mark.parametrize("processes", ["--single-process", "--no-single-process"])
def test_the_same_command_carries_on_and_the_alarm_returns(
    bench, start_hsom, tmp_path, ros_home, processes
):
    # Slow enough for a busy machine. A monitor that cannot keep up is blind, and says nothing.
    pair, alarms, logs = Pair(bench, rate=40), bench.collect(Bool, "alarm"), []
    for _ in range(2):
        alarms.clear()
        # On the wall clock, the rate that the topic shows depends on how busy the machine is.
        options = ["--namespace", bench.namespace, "--warm-up=0", "--rate=40", processes]
        run = start_hsom("attach", pair.topic, *options)
        bench.until(lambda: len(alarms) > 500 or pair.stuck, seconds=200)
        pair.stuck = True
        bench.until(lambda: alarms and alarms[-1].data, seconds=200)
        run.send_signal(signal.SIGINT)
        bench.until(lambda run=run: run.poll() is not None)
        logs.append(run.communicate()[1])
        bench.spin(0.3)
    (folder,) = (ros_home / "hsom").iterdir()
    assert "Starting a new model" in logs[0]
    assert re.search(rf"Carrying on from {folder}/model.npz, saved \d+ \w+ ago", logs[1])
    assert re.search(r"Alarm \(\w+\): \S+data\[0\]", logs[1])
    assert not list(tmp_path.iterdir())


def test_a_freeze_outlasts_a_crash_and_is_said(bench, said):
    settings = {"topics": [Pair(bench).topic], **QUICK}
    run = Run(bench, **settings)
    bench.until(lambda: bench.call(Trigger, "freeze").success)
    run.until_saved(lambda model: not model.learning)
    weights = model_of(run.nodes).layers[0].weights
    run.stop(save=False)

    for _ in range(2):
        said.clear()
        run = Run(bench, **settings)
        more_ticks(bench, run.nodes, 100)
        assert "It is frozen" in said.text
        assert np.array_equal(model_of(run.nodes).layers[0].weights, weights)
        run.stop()

    run = Run(bench, **settings)
    more_ticks(bench, run.nodes, 5)
    assert bench.call(Trigger, "unfreeze").success
    run.stop()
    assert load(run.folder).learning
    assert not load(brief_run(bench, **settings, frozen=True)).learning  # Only while it is given.
    assert load(brief_run(bench, **settings)).learning


def test_a_frozen_monitor_keeps_its_alarm_and_then_its_accept(bench, tmp_path):
    pair, alarms = Pair(bench), bench.collect(Bool, "alarm")
    pair.save_model(tmp_path / "healthy.npz")
    healthy = (tmp_path / "healthy.npz").read_bytes()
    settings = {"model_file": "healthy.npz", "frozen": True, "sampler": {"look": 0.2}}
    run = Run(bench, **settings, checkpoint_period=1e6)
    more_ticks(bench, run.nodes, 2 * RATE)
    pair.offset = 4.0  # Had it been there from the start, it could pass for the day's zero.
    run.until_saved(lambda model: model.alarms)
    run.stop(save=False)

    run = Run(bench, **settings, checkpoint_period=1e6)
    bench.until(lambda: run.nodes["monitor"].stage.alarmed)
    assert bench.call(Trigger, "accept").success
    run.until_saved(lambda model: model.alarms[-1].end is not None)
    run.stop(save=False)

    bench.spin(0.2)
    alarms.clear()
    Run(bench, **settings)
    bench.until(lambda: len(alarms) > 5 * RATE)
    assert not any(alarm.data for alarm in alarms)
    assert (tmp_path / "healthy.npz").read_bytes() == healthy


def test_a_frozen_monitor_that_has_accepted_its_only_channel_starts_again(bench, tmp_path):
    pair, name = Pair(bench), f"{bench.namespace}/pair.data[0]"
    model = StreamModel(1, rate=RATE, channels=[name])
    model.fit([swing(tick)[:1] for tick in range(60 * RATE)]).save(tmp_path / "healthy.npz")
    pair.make = lambda tick: Float64MultiArray(data=swing(tick, pair.offset)[:1])
    run = Run(bench, model_file="healthy.npz", frozen=True)
    more_ticks(bench, run.nodes, 2 * RATE)
    pair.offset = 4.0
    bench.until(lambda: bench.says("monitor", "Alarm"))
    assert bench.call(Trigger, "accept").success
    more_ticks(bench, run.nodes, 2)
    run.stop()
    assert load(run.folder).warming_up
    brief_run(bench, model_file="healthy.npz", frozen=True)


def test_fresh_keeps_the_old_model_and_the_disk_use_is_bounded(bench, said):
    settings = {"topics": [Pair(bench).topic], "checkpoints_kept": 1, **QUICK}
    folder = brief_run(bench, **settings)
    for _ in range(2):
        brief_run(bench, **settings)
    old, ticks = contents(folder), load(folder).ticks
    assert len(old) == 2

    Run(bench, **settings, fresh=True).stop()  # It learned nothing, so nothing moves.
    assert contents(folder) == old
    brief_run(bench, **settings, fresh=True)
    assert f"move to {folder / 'earlier_1'}" in said.text
    assert contents(folder / "earlier_1") == old
    assert load(folder).ticks < ticks

    (folder / "earlier_1/notes.txt").write_text("Mine")
    StreamModel(1).save(folder / "earlier_1/checkpoint_000099.npz")
    for _ in range(4):
        brief_run(bench, **settings, fresh=True)
    assert sorted(path.name[-1] for path in folder.glob("earlier_*")) == list("1345")
    assert sorted(path.name for path in folder.glob("earlier_1/*")) == [
        "checkpoint_000099.npz",
        "notes.txt",
    ]
    assert list(folder.parent.iterdir()) == [folder]


def test_fresh_leaves_a_model_that_is_no_checkpoint_where_it_is(tmp_path):
    StreamModel(1).save(tmp_path / "model.npz")
    with pytest.raises(InputError, match="not a checkpoint of attach"):
        build_graph(AttachConfig(topics=["/a"], checkpoints=str(tmp_path), fresh=True))


def test_a_model_that_was_learned_again_replaces_what_came_of_the_old_one(bench, tmp_path, said):
    pair, path = Pair(bench), tmp_path / "healthy.npz"
    pair.save_model(path)
    folder = brief_run(bench, model_file="healthy.npz")
    ticks = load(folder).ticks
    assert load(brief_run(bench, model_file=str(path))).ticks > ticks
    assert "Carrying on" in said.text
    frozen = AttachConfig(namespace=bench.namespace, model_file=str(path), frozen=True)
    assert not find_start(frozen).resumed

    old = contents(folder)
    pair.save_model(path, seed=1)
    assert load(brief_run(bench, model_file="healthy.npz")).seed == 1
    assert "has changed since the last run" in said.text
    assert contents(folder / "earlier_1") == old
    path.unlink()
    assert load(brief_run(bench, model_file="healthy.npz")).seed == 1


def test_other_settings_and_damage_are_refused_and_lose_nothing(bench, said):
    settings = {"topics": [Pair(bench).topic], **QUICK}
    folder = brief_run(bench, **settings)
    old = contents(folder)
    for changed, named in ({"seed": 3}, "seed 0, not 3"), ({"sampler": {"rate": 9}}, "rate"):
        with pytest.raises(InputError, match=f"{named}.*--fresh"):
            Run(bench, **settings | changed)
    assert contents(folder) == old

    (folder / "model.npz").write_bytes(old["model.npz"][:100])
    os.utime(folder / "checkpoint_000001.npz", (time.time() - 3.5 * 86_400,) * 2)
    brief_run(bench, **settings)
    assert "checkpoint_000001.npz, saved 3 days ago" in said.text

    for name in contents(folder):
        (folder / name).write_bytes(old["model.npz"][:100])
    damaged = contents(folder)
    with pytest.raises(InputError, match=r"cut short.*--fresh"):
        Run(bench, **settings)
    assert load(brief_run(bench, **settings, fresh=True)).ticks
    assert contents(folder / "earlier_1") == damaged


@pytest.mark.parametrize("options", [[], ["--fresh"]])
def test_a_second_instance_is_refused_and_harms_nothing(bench, start_hsom, options):
    topic = Pair(bench).topic
    run = Run(bench, topics=[topic], sampler={"look": 0.2})
    more_ticks(bench, run.nodes, 5)
    assert bench.call(Trigger, "save").success
    second = start_hsom("attach", topic, "--namespace", bench.namespace, *options)
    bench.until(lambda: second.poll() is not None, seconds=200)
    assert f"Another run keeps its checkpoints in {run.folder}" in second.communicate()[1]
    assert bench.call(Trigger, "save").success
    assert not list(run.folder.glob("earlier_*"))


def test_each_robot_has_one_folder_wherever_it_is_started(ros_home, tmp_path, monkeypatch):
    configs = [
        AttachConfig(topics=["/a/b", "/c"]),
        AttachConfig(topics=["/a_b", "/c"]),
        AttachConfig(topics=["/a/b", "/c"], namespace="/r2"),
        DriveConfig(channels=1, actions=2),
        DriveConfig(channels=2, actions=2),
        CrawlerConfig(**ARM),
        CrawlerConfig(**ARM | {"command_topic": "/other"}),
    ]
    folders = list(map(folder_of, configs))
    assert len(set(folders)) == len(configs)
    assert {folder.parent for folder in folders} == {ros_home / "hsom"}
    monkeypatch.chdir(tmp_path)
    assert folder_of(AttachConfig(topics=["/c", "/a/b"], timeout=5)) == folders[0]
    monkeypatch.delenv("ROS_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert folder_of(AttachConfig(topics=["/a"])).parent == tmp_path / ".ros/hsom"


def test_robots_in_two_domains_have_a_model_each(monkeypatch):
    def folders(**settings):
        for domain in ("", "0", "5", "6"):
            monkeypatch.setenv("ROS_DOMAIN_ID", domain)
            yield folder_of(AttachConfig(topics=["/a"], **settings))

    unset, *named = folders()
    assert unset == named[0] and len(set(named)) == 3
    assert len(set(folders(isolate=True))) == 1


@pytest.mark.parametrize("graph", ["drive", "crawler"])
def test_an_agent_carries_on_until_it_is_started_fresh(bench, said, graph):
    kind, settings = CrawlerConfig, ARM | {"single_process": True}
    if graph == "crawler":
        Arm(bench)
    else:
        kind, settings = DriveConfig, {"channels": 1, "actions": 2, "rate": 50}
        publisher = bench.user.create_publisher(Float64MultiArray, "robot/observation", 10)
        bench.user.create_timer(0.01, lambda: publisher.publish(Float64MultiArray(data=[0.5])))
    begun, ended = [], []
    for fresh in (False, False, True):
        run = Run(bench, kind, **settings, fresh=fresh)
        agent = run.source.stage.model
        begun.append(agent.steps)
        bench.until(lambda agent=agent: agent.steps > begun[-1] + 20)
        run.stop()
        ended.append(load(run.folder).steps)
    assert begun == [0, ended[0], 0]
    assert load(run.folder / "earlier_1").steps == ended[1] > ended[0] > 0
    assert said.text.count("Carrying on") == 1


@pytest.mark.parametrize(("out", "kept"), [("hsom_crawler", [1, 2, 4, 5]), ("mine", range(1, 6))])
def test_restarts_keep_the_last_plots_and_the_user_s_own(bench, tmp_path, monkeypatch, out, kept):
    monkeypatch.setattr("hsom_ros.graphs.crawler.log.PLOTS_KEPT", 2)
    Arm(bench)
    plots = [tmp_path / out / f"pulses{ending}.png" for ending in ("", "_2", "_3", "_4", "_5")]
    plots[0].parent.mkdir()
    plots[0].write_text("Mine")
    for _ in plots[1:]:
        run = Run(bench, CrawlerConfig, **ARM | {"single_process": True, "out": out, "steps": 5})
        bench.until(lambda run=run: run.source.stage.finished)
        run.stop()
        with plots[1].open("ab") as file:
            file.write(b"Edited")
    assert set(plots[0].parent.glob("*.png")) == {plots[number - 1] for number in kept}


def test_nodes_started_as_launch_does_find_what_the_command_left(bench, start_hsom, tmp_path):
    topic, alarms = Pair(bench).topic, bench.collect(Bool, "alarm")
    settings = QUICK | {"sampler": {"look": 0.2, "rate": RATE}}
    folder = brief_run(bench, topics=[topic], **settings)
    (tmp_path / "run.yaml").write_text(json.dumps(settings))
    names = AttachConfig().node_names()
    arguments = ["--ros-args", "-r", f"__ns:={bench.namespace}", "-p", f"topics:=[{topic}]"]
    bench.spin(0.2)
    alarms.clear()
    run = start_hsom("node", "attach", *names, "--config=run.yaml", *arguments)
    bench.until(lambda: alarms or run.poll() is not None, seconds=200)
    run.send_signal(signal.SIGINT)
    assert f"Carrying on from {folder}" in run.communicate(timeout=60)[1]


def started(bench, start_hsom, name, *options):
    """Return `hsom drive` once its nodes are up. They wait, as there is no robot."""
    namespace = f"{bench.namespace}/{name}"
    run = start_hsom("drive", "--channels=1", "--actions=2", "--namespace", namespace, *options)
    bench.until(lambda: bench.user.count_publishers(f"{namespace}/roster"), seconds=200)
    return run


def test_old_logs_go_unless_they_are_in_use_or_not_ours(bench, start_hsom, ros_home):
    running, logs = started(bench, start_hsom, "first"), ros_home / "log"
    (in_use,) = logs.glob(f"hsom_{running.pid}_*.log")
    now = int(in_use.stem.rpartition("_")[2])
    later = [logs / f"hsom_7_{now + count}.log" for count in range(1, 121)]
    others = [logs / name for name in ("python3_7_1000.log", "hsom_notes.log", "hsom_7_1.log.bak")]
    for path in later + others:
        path.write_text("A line")
    last = started(bench, start_hsom, "second")
    assert [path.exists() for path in later] == [False] * 21 + [True] * 99
    assert all(path.exists() for path in [in_use, *others])
    last.send_signal(signal.SIGINT)
    last.communicate(timeout=60)
    assert [path.name[:4] for path in logs.glob(f"*_{last.pid}_*")] == ["hsom"]


def test_a_start_frees_the_shared_memory_of_a_killed_run_and_no_other(bench, start_hsom):
    def segments(run):
        locks = (re.fullmatch(r"(/dev/shm/\w+_[0-9a-f]{16})_el", f.path) for f in run.open_files())
        return [lock[1].removeprefix("/dev/shm/") for lock in locks if lock]

    def files_of(segment):
        return list(Path("/dev/shm").glob(f"*{segment}*"))

    killed, running = (started(bench, start_hsom, name) for name in ("killed", "running"))
    if not segments(killed):
        pytest.skip("This middleware has no segments of Fast DDS")
    (left,), (in_use,) = segments(killed), segments(running)
    before = files_of(in_use)
    killed.kill()
    killed.communicate()
    last = started(bench, start_hsom, "last")
    assert not files_of(left) and files_of(in_use) == before
    for run in running, last:
        run.send_signal(signal.SIGINT)
        run.communicate(timeout=60)
    assert not files_of(in_use)


def test_a_killed_command_leaves_no_temporary_file(bench, start_hsom, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    run = started(bench, start_hsom, "killed", "--no-single-process")
    nodes = run.children()
    run.kill()
    run.communicate(timeout=60)  # The nodes hold its pipes until they have ended too.
    assert len(nodes) == 6 and not list(tmp_path.iterdir())
