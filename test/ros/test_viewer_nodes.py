"""Markers, RViz and the live view, with real nodes."""

import math
import os
import time
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml

pytest.importorskip("rclpy")

from pty_bench import Terminal
from sensor_msgs.msg import JointState
from visualization_msgs.msg import Marker, MarkerArray

from hsom_ros import StreamConfig, StreamModel
from hsom_ros.common.errors import InputError
from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.graphs.graph import build_graph
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.ros.nodes.tiger import FRAME_RATE
from hsom_ros.ros.runner import make_nodes
from hsom_ros.ros.rviz import RVIZ_CONFIG, rviz_command

pytestmark = pytest.mark.ros

RVIZ = yaml.safe_load(RVIZ_CONFIG.read_text())["Visualization Manager"]
TOPIC = RVIZ["Displays"][0]["Topic"]["Value"]


def start(bench, kind, **settings):
    config = kind(namespace=bench.namespace, single_process=True, **settings)
    nodes = make_nodes(build_graph(config))
    for node in nodes:
        bench.add(node).start()
    return nodes[0].stage


def check_as_rviz_does(picture):
    assert len({(marker.ns, marker.id) for marker in picture.markers}) == len(picture.markers)
    for marker in picture.markers:
        assert marker.header.frame_id == RVIZ["Global Options"]["Fixed Frame"]
        if marker.action == Marker.DELETE:
            continue
        turn, scale = marker.pose.orientation, marker.scale
        assert math.hypot(turn.x, turn.y, turn.z, turn.w) == 1
        assert min(scale.x, scale.y, scale.z) > 0
        assert marker.text.strip() if marker.type == Marker.TEXT_VIEW_FACING else marker.points
        assert marker.type != Marker.LINE_LIST or len(marker.points) % 2 == 0
        assert len(marker.colors) in (0, len(marker.points))
        assert all(math.isfinite(point.x + point.y + point.z) for point in marker.points)
        for colour in (marker.color, *marker.colors):
            assert colour.a == 1
            assert all(0 <= share <= 1 for share in (colour.r, colour.g, colour.b))


def texts(picture):
    return " ".join(marker.text for marker in picture.markers)


@pytest.mark.parametrize(
    ("kind", "settings", "layers"),
    [
        (TigerConfig, {"layout": ["#S.C", "#.##", "W..E"]}, 2),
        (TigerConfig, {"agent": "event", "stem": 10_000}, 4),
        (CrawlerConfig, {"out": ""}, 4),
    ],
)
def test_markers_obey_rviz_s_rules_and_its_frame_rate(bench, kind, settings, layers):
    pictures, began = bench.collect(MarkerArray, TOPIC), time.monotonic()
    start(bench, kind, steps=10**6, **settings)
    bench.until(lambda: sum("layer_1: node" in texts(picture) for picture in pictures) >= 3)
    assert len(pictures) <= 1 + FRAME_RATE * (time.monotonic() - began)
    for picture in pictures:
        check_as_rviz_does(picture)
        groups = {marker.ns for marker in picture.markers}
        assert groups >= {"robot", *(f"layer_{number + 1}" for number in range(layers))}


def test_nothing_is_gathered_without_a_viewer_and_one_changes_no_trace(bench, tmp_path):
    settings = {"steps": 300, "thesis": {"random_steps": 100}}
    build_graph(TigerConfig(**settings, trace="plain.csv")).run_locally()
    robot = start(bench, TigerConfig, **settings, trace="watched.csv")
    bench.until(lambda: robot.steps_done >= 50)
    assert robot.activity.ticks == 0
    pictures = bench.collect(MarkerArray, TOPIC)
    bench.until(lambda: pictures)
    bench.until(lambda: "step 300 of 300" in texts(pictures[-1]))
    robot.close()
    assert (tmp_path / "watched.csv").read_bytes() == (tmp_path / "plain.csv").read_bytes()


def test_a_run_is_slow_for_rviz_and_hurries_on_once_it_is_closed(bench):
    pictures = bench.collect(MarkerArray, TOPIC)
    began, robot = time.monotonic(), start(bench, TigerConfig, rviz=True, steps=25)
    bench.until(lambda: pictures and robot.steps_done >= 3)
    assert time.monotonic() - began >= 2 / robot.scene_rate
    assert "fast-forward" not in texts(pictures[-1])
    bench.user.destroy_subscription(list(bench.user.subscriptions)[-1])
    bench.until(lambda: "fast-forward" in robot.summary()[0][1])


def test_a_missing_rviz_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert rviz_command(TigerConfig()) == []
    with pytest.raises(InputError, match=r"rviz2 is not installed.*apt install ros-\w+-rviz2"):
        rviz_command(TigerConfig(rviz=True))


def test_rviz_starts_in_the_graph_s_namespace_and_its_end_is_not_the_run_s(
    start_hsom, tmp_path, monkeypatch
):
    (tmp_path / "rviz2").write_text('#!/bin/sh\necho "rviz2 $*"\nexit 1\n')
    (tmp_path / "rviz2").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    namespace = f"/watched_{os.getpid()}"
    arguments = ("--single-process", "--steps", 50, "--rate", 0, "--namespace", namespace)
    run = start_hsom("tiger", "--rviz", *arguments)
    output, errors = run.communicate(timeout=300)
    assert run.returncode == 0, errors
    assert f"rviz2 -d {RVIZ_CONFIG} --ros-args -r __ns:={namespace}" in errors
    assert output.startswith("The feed_up agent")


def test_attach_shows_its_view_and_writes_a_layout(bench, wall_clock, tmp_path):
    topic, ticks, wild = f"{bench.namespace}/arm", [], []
    publisher = bench.user.create_publisher(JointState, topic, 1000)

    def send():
        ticks.append(len(ticks))
        message = JointState(name=["[b]\x1b[2J"], position=[math.sin(ticks[-1] / 2) + sum(wild)])
        message.header.stamp.sec, rest = divmod(200_000 + ticks[-1], 200)
        message.header.stamp.nanosec = 5_000_000 * rest
        publisher.publish(message)

    bench.user.create_timer(1 / 200, send)
    channels, config = [f"{topic}.[b]\x1b[2J.position"], StreamConfig(warm_up=61)
    model = StreamModel(1, rate=200, channels=channels, config=config)
    model.run(np.sin(np.arange(60 * 200) / 2))  # All but a second of its warm-up.
    model.save(tmp_path / "model.npz")
    arguments = ("--model=model.npz", "--plot-layout=plots.xml", f"--namespace={bench.namespace}")
    with Terminal(tmp_path, "-m", "hsom_ros", "attach", topic, *arguments, columns=160) as terminal:
        bench.user.create_timer(0.2, lambda: terminal.read(0))

        def until_shown(*wanted):
            shown = []
            timer = bench.user.create_timer(0.2, lambda: shown.append(terminal.text))
            bench.until(lambda: shown and all(text in shown[-1] for text in wanted), seconds=300)
            bench.user.destroy_timer(timer)

        until_shown(f"Hz {topic}", ", learning", "novelty", "state", "layer_4", "Alarms are on")
        wild.append(1000.0)
        until_shown("status   Alarm", "standing", f": {topic}.[b]\\x1b[2J.position")
        terminal.type("\x03")
        assert terminal.finish() == 130
        assert "[WARN]" in terminal.text
        assert "Saved the model" in terminal.text
    curves = [curve.get("name") for curve in ElementTree.parse("plots.xml").iter("curve")]
    assert curves[0] == f"{bench.namespace}/novelty/data"
    assert len(curves) == 4
