"""Live nodes never say "no alarm" of what they do not judge."""

import math

import numpy as np
import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import WrenchStamped
from rcl_interfaces.msg import Log
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Int32
from test_attach import Source, attach, force, model_of, more_ticks, ticks  # noqa: F401

from hsom_ros import Status, StreamModel
from hsom_ros.replay.example import FAULT_AT, crawl
from hsom_ros.ros.codec import set_stamp

pytestmark = pytest.mark.ros


def test_a_named_topic_that_is_not_watched_is_never_ok(bench, attach):  # noqa: F811
    alarms, statuses = bench.collect(Bool, "alarm"), bench.collect(Int32, "status")
    Source(bench, "wrench", WrenchStamped, force)
    nodes = attach("wrench", "late")
    bench.until(lambda: statuses and statuses[-1].data == Status.BLIND)
    bench.until(lambda: bench.says("sensor", "/late") and bench.says("monitor", "Blind"))
    alarms.clear()
    more_ticks(bench, nodes, 100)
    assert not any(not message.data for message in alarms)
    assert {bench.diagnostics[node].level for node in ("sensor", "monitor")} == {
        DiagnosticStatus.ERROR
    }


def test_a_second_fault_during_an_alarm_is_logged_and_shown(bench, attach):  # noqa: F811
    log = bench.collect(Log, "/rosout")
    sources = [Source(bench, name, WrenchStamped, force) for name in ("left", "right", "base")]
    nodes = attach("left", "right", "base")
    bench.until(lambda: bench.says("monitor", "Normal"))
    sources[0].stop()
    bench.until(lambda: bench.says("monitor", "/left"))
    more_ticks(bench, nodes, 500)
    sources[1].stop()
    bench.until(lambda: bench.says("monitor", "/right") and bench.says("monitor", "/left"))
    bench.until(lambda: any("Alarm (missing)" in m.msg and "/right" in m.msg for m in log))
    first, second = model_of(nodes).alarms[-2:]
    assert "/left" in first.channels[0] and "/right" in second.channels[0]


def test_renamed_joints_are_named_as_the_cause(bench, attach):  # noqa: F811
    def joints(name):
        return lambda tick: JointState(name=[name], position=[math.sin(tick * 0.3)])

    source = Source(bench, "joints", JointState, joints("knee"))
    nodes = attach("joints")
    more_ticks(bench, nodes, 50)
    source.make = joints("left_knee")
    bench.until(lambda: bench.says("sensor", "Were they renamed?"))
    assert model_of(nodes).n_inputs == 1


def test_with_six_of_fifty_samples_lost_the_examples_fault_is_caught(bench, attach, tmp_path):  # noqa: F811
    def table(weak, seed):
        return np.array([np.hstack(state) for state in crawl(weak, seed)])

    topic, joints = f"{bench.namespace}/joints", ["shoulder", "elbow"]
    names = [f"{topic}.{joint}.{field}" for field in ("position", "velocity") for joint in joints]
    model = StreamModel(4, rate=10, channels=names).fit([table(None, day) for day in (1, 2, 3)])
    model.save(tmp_path / "model.npz")
    publisher = bench.user.create_publisher(JointState, "joints", 1000)
    saved = {"model_file": str(tmp_path / "model.npz"), "frozen": True, "model": {}}
    # Only the stamps tell time here, so that the test can run as fast as the nodes do.
    nodes = attach("joints", **saved, sampler={"look": 0.01, "stale": 1000})
    bench.until(publisher.get_subscription_count)
    sampler, sent, healthy_alarms = nodes["sensor"].stage.sampler, 0, None
    for tick, row in enumerate(table("elbow", 0).tolist()):
        if tick == 30:
            bench.until(lambda: not nodes["sensor"].stage.paused)
        if tick == 10 * FAULT_AT:
            healthy_alarms = model_of(nodes).alarms
        if tick % 50 < 44:
            message = JointState(name=joints, position=row[:2], velocity=row[2:])
            set_stamp(message.header.stamp, 1000 + tick / 10)
            publisher.publish(message)
            sent += 1
            bench.until(lambda sent=sent: sampler.counts[topic].messages == sent)
    assert ticks(nodes["monitor"]) > 1500
    assert healthy_alarms == []
    assert "elbow" in model_of(nodes).alarms[0].channels[0]
