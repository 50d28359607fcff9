"""Topics and joints that come late join a live model."""

import math

import numpy as np
import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Twist, WrenchStamped
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger
from test_attach import Source, attach, force, model_of, more_ticks  # noqa: F401

from hsom_ros import load
from hsom_ros.graphs.attach.config import AttachConfig
from hsom_ros.graphs.graph import build_graph
from hsom_ros.ros.runner import make_nodes
from hsom_ros.streams.layout import Layout
from hsom_ros.streams.sampler import Sampler

pytestmark = pytest.mark.ros


def joints(*names):
    def make(tick):
        return JointState(name=names, position=[math.sin(tick * 0.3 + len(n)) for n in names])

    return make


def all_ok(bench):
    levels = [status.level for status in bench.diagnostics.values()]
    return bench.says("monitor", "Normal") and set(levels) == {DiagnosticStatus.OK}


def test_a_late_topic_warms_up_by_itself_and_is_then_watched(bench, attach):  # noqa: F811
    Source(bench, "wrench", WrenchStamped, force)
    nodes = attach("wrench", "joints", model={"warm_up": 3})
    bench.until(lambda: bench.says("monitor", "Blind"))
    late = Source(bench, "joints", JointState, joints("knee"))
    bench.until(lambda: bench.says("layer_4", f"not judged yet: {bench.namespace}/joints.knee"))
    assert bench.diagnostics["layer_4"].level == DiagnosticStatus.WARN
    assert not model_of(nodes).warming_up
    bench.until(lambda: all_ok(bench))
    late.stop()
    bench.until(lambda: bench.says("monitor", f"Alarm (missing): {bench.namespace}/joints.knee"))


def test_a_late_joint_joins_in_a_longer_message_or_its_own(bench, attach):  # noqa: F811
    arm = Source(bench, "joints", JointState, joints("knee"))
    nodes = attach("joints")
    more_ticks(bench, nodes, 50)
    arm.make = joints("ankle", "knee")
    bench.until(lambda: model_of(nodes).n_inputs == 2)
    Source(bench, "joints", JointState, joints("finger"), rate=50, origin=None)
    bench.until(lambda: model_of(nodes).n_inputs == 3)
    names = [channel.split(".")[1] for channel in model_of(nodes).channels]
    assert names == ["knee", "ankle", "finger"]
    bench.until(lambda: model_of(nodes).detector.state.filters["samples"].min() > 20)


def test_a_command_that_is_silent_at_the_start_blinds_nothing(bench, attach):  # noqa: F811
    Source(bench, "wrench", WrenchStamped, force)
    commands = bench.user.create_publisher(Twist, "cmd_vel", 1)
    nodes = attach("wrench", "cmd_vel")
    bench.until(lambda: bench.says("monitor", "Normal") and bench.says("sensor", "cmd_vel"))
    assert bench.diagnostics["sensor"].level == DiagnosticStatus.WARN
    commands.publish(Twist())
    bench.until(lambda: len(model_of(nodes).commands) == 6 and all_ok(bench))
    assert model_of(nodes).detector.state.filters["samples"][-1] > 0


def test_a_frozen_model_takes_no_channel_until_it_learns_again(bench, attach):  # noqa: F811
    source = Source(bench, "joints", JointState, joints("knee"))
    nodes = attach("joints")
    bench.until(lambda: bench.call(Trigger, "freeze").success)
    source.make = joints("ankle", "knee")
    bench.until(lambda: bench.says("sensor", "frozen without them"))
    assert model_of(nodes).n_inputs == 1
    bench.call(Trigger, "unfreeze")
    bench.until(lambda: model_of(nodes).n_inputs == 2 and not bench.says("sensor", "frozen"))


def test_a_joint_that_first_wraps_late_is_watched_by_its_sine_and_cosine(bench, attach):  # noqa: F811
    def swing(reach):
        def make(tick):
            angle = math.remainder(2.9 + reach * math.sin(tick * 0.3), math.tau)
            return JointState(name=["knee"], position=[angle])

        return make

    source = Source(bench, "joints", JointState, swing(0.2))
    nodes = attach("joints", model={"warm_up": 3})
    more_ticks(bench, nodes, 20)
    source.make = swing(0.3)
    bench.until(lambda: model_of(nodes).n_inputs == 3 and all_ok(bench))
    model = model_of(nodes)
    assert [name.split(".", 2)[2] for name in model.channels[1:]] == [
        "position.sin",
        "position.cos",
    ]
    assert model.commands == model.channels[:1] and not model.alarms

    restarted = Sampler(saved=Layout.of_model(model), growing=True)
    for tick in range(200):
        now = 10**9 + tick * 10**9 // int(model.rate)
        ticks = restarted.push(
            restarted.topics[0], "sensor_msgs/msg/JointState", source.make(tick), now
        )
    ticks += restarted.finish()
    assert np.isnan(ticks[-1].row).tolist() == [True, False, False]


@pytest.mark.parametrize("warm_up", [0, 1000])
def test_nodes_with_models_of_their_own_all_grow_and_save(bench, tmp_path, warm_up):
    topics = [f"{bench.namespace}/{name}" for name in ("wrench", "joints")]
    settings = {"topics": topics, "checkpoints": str(tmp_path), "model": {"warm_up": warm_up}}
    nodes = {}
    for name in AttachConfig(**settings).node_names():  # As if each had its own process.
        config = AttachConfig(namespace=bench.namespace, single_process=False, **settings)
        (nodes[name],) = make_nodes(build_graph(config), [name])
        bench.add(nodes[name]).start()
    Source(bench, "wrench", WrenchStamped, force, rate=100)
    more_ticks(bench, nodes, 250)
    Source(bench, "joints", JointState, joints("knee"), rate=100)
    bench.until(lambda: model_of(nodes).n_inputs == 7)
    more_ticks(bench, nodes, 100)
    assert bench.call(Trigger, "save").success
    saved = load(tmp_path)
    assert saved.layer_inputs == (7 if warm_up else 6)
    assert saved.detector.state.filters["samples"][-1] > 50 < saved.ticks - 250
    assert {bench.value(name, "refused messages") for name in nodes} == {"0"}
