"""A recording through real nodes gives what `hsom replay` gives."""

import json
import signal

import numpy as np
import pytest

pytest.importorskip("rclpy")

from rosgraph_msgs.msg import Clock
from std_msgs.msg import Float64
from std_srvs.srv import Trigger

from hsom_ros import load
from hsom_ros.graphs.graph import build_graph
from hsom_ros.graphs.replay.config import ReplayGraphConfig
from hsom_ros.replay.run import replay
from hsom_ros.ros.runner import make_nodes

pytestmark = pytest.mark.ros

NODES = ["sensor", "layer_1", "layer_2", "layer_3", "layer_4", "monitor"]


@pytest.fixture
def table(tmp_path):
    """A minute at 10 Hz, with a fault near its end."""
    time = np.arange(600) / 10
    knee = np.where(time < 50, np.sin(3 * time), 0.2)
    path = tmp_path / "walk.csv"
    np.savetxt(
        path, np.c_[time, knee, np.cos(time)], "%.6f", ",", header="time,knee,hip", comments=""
    )
    return path


def play(bench, **settings):
    config = ReplayGraphConfig(namespace=bench.namespace, **settings)
    nodes = [bench.add(node) for node in make_nodes(build_graph(config))]
    for node in nodes:
        node.start()
    bench.until(lambda: nodes[0].stage.finished, seconds=240)


def assert_same_results(found, expected):
    assert (found / "results.csv").read_bytes() == (expected / "results.csv").read_bytes()
    summaries = [json.loads((folder / "summary.json").read_text()) for folder in (found, expected)]
    assert summaries[0]["alarms"] == summaries[1]["alarms"]
    arrays = load(found / "model.npz").arrays()
    for name, array in load(expected / "model.npz").arrays().items():
        assert array.tobytes() == arrays[name].tobytes(), name


@pytest.mark.parametrize("single_process", [True, False])
def test_nodes_lose_nothing_and_keep_the_clock(bench, table, tmp_path, single_process):
    clocks, novelty = bench.collect(Clock, "/clock"), bench.collect(Float64, "novelty")
    expected, summary = replay(table, out=tmp_path / "direct", picture=False)
    play(bench, bag=str(table), out=str(tmp_path / "nodes"), single_process=single_process)
    assert summary["alarms"]
    assert_same_results(tmp_path / "nodes", expected)
    bench.until(lambda: len(novelty) == 600)
    seconds = [message.clock.sec for message in clocks]
    assert seconds == sorted(seconds)
    assert seconds[-1] - seconds[0] >= 50


def test_a_frozen_model_scores_the_same_through_nodes(bench, table, tmp_path):
    model = replay(table, out=tmp_path / "first", picture=False)[0] / "model.npz"
    expected, _ = replay(
        table, out=tmp_path / "direct", model_file=model, frozen=True, picture=False
    )
    play(bench, bag=str(table), out=str(tmp_path / "nodes"), model_file=str(model), frozen=True)
    assert_same_results(tmp_path / "nodes", expected)


def test_the_husky_gives_the_same_from_ros_1_and_from_mcap_through_nodes(bench, data, tmp_path):
    topics = ["/imu/data", "/husky_velocity_controller/odom"]
    ros1 = data / "bags/ros1_husky_imu_odom.bag"
    expected, _ = replay(ros1, topics, out=tmp_path / "direct", picture=False)
    play(bench, bag=str(data / "bags/converted_husky_mcap"), out=str(tmp_path / "nodes"))
    assert_same_results(tmp_path / "nodes", expected)


def test_a_replay_saves_on_request(bench, tmp_path):
    wide = np.sin(np.arange(20_000)[:, None] * np.linspace(0.1, 0.5, 8))
    np.savetxt(tmp_path / "long.csv", wide, "%.4f", ",", header=",".join("abcdefgh"), comments="")
    config = ReplayGraphConfig(namespace=bench.namespace, bag="long.csv", out="out")
    nodes = [bench.add(node) for node in make_nodes(build_graph(config))]
    for node in nodes:
        node.start()
    assert "too little" in bench.call(Trigger, "save").message
    bench.until(lambda: nodes[0].stage.next_tick > 8192)
    assert bench.call(Trigger, "save").success
    assert load(tmp_path / "out/unfinished").ticks == 8192
    nodes[0].finish()


def test_a_stopped_replay_leaves_no_half_written_results(bench, start_hsom, table, tmp_path):
    novelty = bench.collect(Float64, "novelty")
    parameters = ["-p", f"bag:={table}", "-p", "speed:=1", "-p", "out:=out"]
    run = start_hsom(
        "node", "replay", *NODES, "--ros-args", *parameters, "-r", f"__ns:={bench.namespace}"
    )
    bench.until(lambda: len(novelty) > 5, seconds=120)
    run.send_signal(signal.SIGINT)
    assert "Traceback" not in run.communicate(timeout=30)[1]
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("typed", ["/a /b.x[2]", "/a,/b.x[2]", "['/a', '/b.x[2]']"])
def test_a_launch_argument_lists_topics_as_people_type_them(typed):
    settings = ReplayGraphConfig.spell_out({"topics": typed, "rate": "5", "model": "m.npz"})
    assert settings == {"topics": ["/a", "/b.x[2]"], "sampler.rate": "5", "model_file": "m.npz"}
