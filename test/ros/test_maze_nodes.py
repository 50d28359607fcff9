import json
from functools import partial

import numpy as np
import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Joy
from std_msgs.msg import Float64MultiArray

from hsom_ros.common.errors import RunFailed
from hsom_ros.graphs.graph import build_graph
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.ros import codec
from hsom_ros.ros.stage_node import StageNode
from hsom_ros.runtime.packet import Packet

pytestmark = pytest.mark.ros

# Choices start early, so that a short trace depends on all that is learned.
SHORT = {"steps": 300, "seed": 5, "thesis": {"random_steps": 100}}


@pytest.fixture(scope="module")
def loop_trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("loop") / "trace.csv"
    build_graph(TigerConfig(**SHORT, trace=str(path))).run_locally()
    assert len(path.read_text().splitlines()) == 1 + SHORT["steps"]
    return path.read_bytes()


def add_nodes(bench, remap=lambda stage: [], **settings):
    config = TigerConfig(namespace=bench.namespace, **settings)
    nodes = {}
    graph = build_graph(config)
    for stage in graph.stages:
        options = {"beside_source": True, "cli_args": remap(stage)}
        nodes[stage.name] = bench.add(StageNode(stage, graph, **options))
    return nodes


def start_nodes(bench, **settings):
    nodes = add_nodes(bench, **settings)
    for node in nodes.values():
        node.start()
    return nodes


def ticks(node):
    return node.stage.counts()["ticks"]


@pytest.mark.parametrize("spread", ["--single-process", "--no-single-process"])
def test_nodes_write_the_same_trace_as_the_loop(
    start_hsom, tmp_path, monkeypatch, loop_trace, spread
):
    (tmp_path / "short.yaml").write_text(json.dumps(SHORT))
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path / "short.yaml/cannot_be_made"))
    # Fast DDS prints that this is missing to stdout, where it must not spoil the result.
    monkeypatch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", str(tmp_path / "missing.xml"))
    run = start_hsom("tiger", "--ros", spread, "--config=short.yaml", "--trace=t.csv", "--json")
    output, errors = run.communicate(timeout=120)
    assert run.returncode == 0, errors
    assert 0 <= json.loads(output)["correct"] <= 1
    assert (tmp_path / "t.csv").read_bytes() == loop_trace


def test_dropped_and_repeated_messages_leave_the_trace_unchanged(bench, tmp_path, loop_trace):
    def read_through_relay(stage):
        return ["--ros-args", *(w for t in stage.inputs for w in ("-r", f"{t}:=lossy/{t}"))]

    rng, copies_sent = np.random.default_rng(0), []

    def relay(publisher, message):
        copies_sent.append(rng.choice([0, 1, 2], p=[0.1, 0.8, 0.1]))
        for _ in range(copies_sent[-1]):
            publisher.publish(message)

    trace = tmp_path / "trace.csv"
    nodes = start_nodes(bench, remap=read_through_relay, **SHORT, trace=str(trace), resend=0.02)
    for topic in (topic for node in nodes.values() for topic in node.stage.outputs):
        publisher = bench.user.create_publisher(codec.message_type(topic), f"lossy/{topic}", 100)
        bench.user.create_subscription(publisher.msg_type, topic, partial(relay, publisher), 100)
    bench.until(lambda: nodes["robot"].stage.finished, seconds=120)
    nodes["robot"].stage.close()
    assert min(copies_sent.count(0), copies_sent.count(2)) > 100
    assert trace.read_bytes() == loop_trace


def test_a_layer_publishes_one_hot_spikes_and_silence(bench):
    spikes = bench.collect(Joy, "layer_1/spikes")
    start_nodes(bench)
    bench.until(lambda: len(spikes) > 100)
    assert {message.buttons[0] == -1 for message in spikes} == {True, False}
    for message in spikes:
        assert list(message.axes) == [node == message.buttons[0] for node in range(36)]


def test_an_inactive_layer_does_nothing_and_is_named(bench, tmp_path, loop_trace):
    nodes = start_nodes(bench, **SHORT, trace=str(tmp_path / "trace.csv"), rate=100)
    bench.until(lambda: ticks(nodes["robot"]) > 10)
    assert bench.transition("layer_2", "deactivate")
    stopped_at = ticks(nodes["layer_2"])
    bench.until(lambda: bench.says("robot", "Not active: layer_2."))
    assert bench.says("layer_2", "inactive")
    assert bench.diagnostics["robot"].level == DiagnosticStatus.ERROR
    assert ticks(nodes["layer_2"]) == stopped_at

    for name in ("cleanup", "configure", "activate"):
        assert bench.transition("layer_2", name)
    bench.until(lambda: nodes["robot"].stage.finished)
    nodes["robot"].stage.close()
    assert (tmp_path / "trace.csv").read_bytes() == loop_trace


def test_an_illegal_transition_is_refused_and_the_node_lives(bench):
    layer = add_nodes(bench)["layer_1"]
    always = len(list(layer.subscriptions))
    assert not bench.transition("layer_1", "cleanup")
    for _ in range(2):
        assert bench.transition("layer_1", "configure")
        assert not bench.transition("layer_1", "configure")
        assert len(list(layer.subscriptions)) == always + len(layer.stage.inputs)
        for name in ("activate", "deactivate", "cleanup"):
            assert bench.transition("layer_1", name)
        assert len(list(layer.subscriptions)) == always


def test_a_node_that_never_starts_ends_the_run(bench):
    for name, node in add_nodes(bench, timeout=1).items():
        if name != "policy":
            node.start()
    with pytest.raises(RunFailed, match=r"Not active: policy\. Gave up after 60 s"):
        bench.until(lambda: False, seconds=90)


def test_a_foreign_message_is_refused_and_reported(bench):
    layer = add_nodes(bench)["layer_2"]
    layer.start()
    gamepad = bench.user.create_publisher(Joy, "layer_1/spikes", 10)
    bench.user.create_timer(0.1, lambda: gamepad.publish(Joy(axes=[0.3], buttons=[0, 1])))
    bench.until(lambda: bench.says("layer_2", "not in hsom_ros's format"))
    assert ticks(layer) == 0


@pytest.mark.parametrize("seed", range(10))
def test_packets_survive_the_wire(seed):
    rng = np.random.default_rng(seed)
    run, tick, flags = (int(rng.integers(1, 2**bits)) for bits in (31, 53, 8))
    head = Packet(run, tick, flags, rng.uniform(0, 2e9))
    values = np.append(rng.normal(size=seed) * 1e300, np.nan)
    for topic, packet in [
        ("input", head.with_values(values)),
        ("layer_1/spikes", head.with_spike(seed - 1, 9)),
    ]:
        wire = serialize_message(codec.encode(topic, packet))
        found = codec.decode(topic, deserialize_message(wire, codec.message_type(topic)))
        np.testing.assert_equal(tuple(found), tuple(packet))


@pytest.mark.parametrize("data", [[], [1, 2, 3], [1, 0.5, 0, 0], [1, 0, 0, np.nan], [0, 0, 0, 0]])
def test_an_array_without_our_prefix_is_refused(data):
    with pytest.raises(ValueError, match="input carries a message that is not in"):
        codec.decode("input", Float64MultiArray(data=[float(value) for value in data]))
