"""A bad day for a graph of real nodes: deaths, strangers and two robots."""

import json
import signal

import psutil
import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import Joy
from std_msgs.msg import String, UInt8MultiArray
from std_srvs.srv import Trigger

from hsom_ros import load
from hsom_ros.common.errors import RunFailed
from hsom_ros.graphs.graph import build_graph
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.ros import codec
from hsom_ros.ros.runner import make_nodes
from hsom_ros.runtime.packet import Packet

pytestmark = pytest.mark.ros

SHORT = {"steps": 300, "seed": 5, "thesis": {"random_steps": 100}}
MAZE = ["robot", "layer_1", "layer_2", "policy"]


def learned(model):
    return {name: array.tobytes() for name, array in model.arrays().items()}


def learned_in_one_loop(**settings):
    graph = build_graph(TigerConfig(**SHORT | settings))
    graph.run_locally()
    return learned(graph.stages[0].model)


def start(bench, names=MAZE, **settings):
    """Start some nodes as a process of their own would, with their own copy of the model."""
    config = TigerConfig(**{"namespace": bench.namespace} | SHORT | settings)
    nodes = [bench.add(node) for node in make_nodes(build_graph(config), names)]
    for node in nodes:
        node.start()
    return nodes[0]


def drop(bench, node):
    bench.nodes.remove(node)
    bench.executor.remove_node(node)
    node.destroy_node()


def ticks(node):
    return node.stage.counts()["ticks"]


def assert_unharmed(bench, robot, **settings):
    bench.until(lambda: robot.stage.finished)
    assert learned(robot.stage.model) == learned_in_one_loop(**settings)


def test_a_second_layer_of_one_name_is_turned_away(bench):
    robot = start(bench, rate=200)
    bench.until(lambda: ticks(robot) > 5)
    stranger = start(bench, ["layer_1"])
    with pytest.raises(RunFailed, match="has its layer_1 already"):
        bench.spin(30)
    assert ticks(stranger) == 0
    drop(bench, stranger)
    assert_unharmed(bench, robot)


def test_a_layer_of_another_size_is_not_admitted(bench):
    robot = start(bench, ["robot", "layer_1", "policy"])
    start(bench, ["layer_2"], thesis={"random_steps": 100, "sequences": {"rows": 3}})
    with pytest.raises(RunFailed, match=r"layer_2 has thesis\.sequences\.rows 3, but the run has"):
        bench.spin(30)
    assert ticks(robot) == 0


def test_spikes_from_a_second_publisher_are_refused_even_if_they_look_right(bench):
    robot = start(bench, rate=200)
    bench.until(lambda: ticks(robot) > 5)
    forger = bench.user.create_publisher(Joy, "layer_1/spikes", 10)

    def forge():
        head = Packet(robot.stage.run, robot.stage.next_tick, 0, 0.0)
        forger.publish(codec.encode("layer_1/spikes", head.with_spike(35, 36)))

    timer = bench.user.create_timer(0.002, forge)
    bench.until(lambda: bench.says("layer_2", "second publisher"))
    bench.user.destroy_timer(timer)
    bench.user.destroy_publisher(forger)
    assert_unharmed(bench, robot)


def test_a_recording_of_an_earlier_run_teaches_a_waiting_layer_nothing(bench):
    layer = start(bench, ["layer_2"])
    player = bench.user.create_publisher(Joy, "layer_1/spikes", 10)
    bench.until(player.get_subscription_count)
    for tick in range(20):
        player.publish(codec.encode("layer_1/spikes", Packet(9, tick, 0, 0.0).with_spike(1, 36)))
    bench.until(lambda: bench.says("layer_2", "Waiting for robot"))
    assert ticks(layer) == 0


@pytest.mark.parametrize(
    ("topic", "message"),
    [
        ("heartbeat", String(data="hello")),
        ("roster", String(data="[" * 100_000)),
        ("roster", String(data='{"run": "7"}')),
        ("checkpoint_part", UInt8MultiArray(data=b"junk")),
    ],
    ids=["text", "nested", "cut", "part"],
)
def test_foreign_news_is_refused(bench, topic, message):
    robot = start(bench, ["robot"])
    publisher = bench.user.create_publisher(type(message), topic, 10)
    bench.user.create_timer(0.05, lambda: publisher.publish(message))
    bench.until(lambda: "is not from" in robot.complaint())


def test_two_robots_in_two_namespaces_do_not_mix(bench):
    robots = [start(bench, namespace=f"{bench.namespace}/r{seed}", seed=seed) for seed in (1, 2)]
    for seed, robot in enumerate(robots, 1):
        assert_unharmed(bench, robot, seed=seed)


def test_a_second_graph_in_one_namespace_gives_way(bench):
    robot = start(bench, rate=100)
    bench.until(lambda: ticks(robot) > 50)
    first = list(bench.nodes)
    start(bench, seed=6)
    with pytest.raises(RunFailed, match="Give each its own namespace"):
        bench.spin(30)
    for node in [node for node in bench.nodes if node not in first]:
        drop(bench, node)
    assert_unharmed(bench, robot)


def test_nodes_name_a_source_that_has_gone_and_then_give_up(bench):
    robot = start(bench, ["robot"], rate=100, timeout=4)
    start(bench, MAZE[1:], timeout=4)
    bench.until(lambda: ticks(robot) > 5)
    drop(bench, robot)
    bench.until(lambda: bench.says("policy", "No word from robot."))
    assert bench.diagnostics["policy"].level == DiagnosticStatus.ERROR
    with pytest.raises(RunFailed, match="No word from robot"):
        bench.spin(30)


def test_a_request_gathers_one_tick_from_all_nodes_even_once_they_are_inactive(bench, tmp_path):
    robot = start(bench, ["robot"], rate=200, checkpoints="kept")
    start(bench, MAZE[1:], checkpoints="kept")
    bench.until(lambda: ticks(robot) > 120)
    assert bench.call(Trigger, "save").success
    saved = load(tmp_path / "kept")
    assert learned(saved) == learned_in_one_loop(steps=int(saved.policy.counters[0]["steps"]))

    bench.until(lambda: robot.stage.finished)
    for name in reversed(MAZE):
        assert bench.transition(name, "deactivate")
    bench.until(lambda: not robot.graph.coordinator.busy)
    assert learned(load(tmp_path / "kept")) == learned_in_one_loop()


def test_after_a_kill_a_pause_and_ctrl_c_a_run_still_ends_as_an_unbroken_one(start_hsom, tmp_path):
    settings = SHORT | {"steps": 800, "checkpoints": "kept", "checkpoint_period": 0.05}
    (tmp_path / "run.yaml").write_text(json.dumps(settings | {"trace": "nodes.csv"}))
    faults = [
        ("layer_2", signal.SIGKILL, 1, "layer_2 exited with status -9"),
        ("policy", signal.SIGSTOP, 1, "No word from policy. Gave up after 5 s"),
        (None, signal.SIGINT, 130, "Saved the model"),
    ]
    for victim, fault, status, words in faults:
        run = start_hsom("tiger", "--ros", "--config=run.yaml", "--rate=80", "--timeout=5")
        said = ""
        while "right turns" not in said:
            line = run.stderr.readline()
            assert line, said
            said += line
        nodes = run.children()
        next((node for node in nodes if victim in node.cmdline()), run).send_signal(fault)
        errors = run.communicate(timeout=60)[1]
        assert run.returncode == status, errors
        assert words in errors
        assert "Traceback" not in errors
        assert not psutil.wait_procs(nodes, timeout=5)[1]
    run = start_hsom("tiger", "--config=run.yaml")  # One loop takes up what nodes have saved.
    assert "Carrying on from" in run.communicate(timeout=120)[1]
    assert run.returncode == 0

    assert learned(load(tmp_path / "kept")) == learned_in_one_loop(
        steps=800, trace=str(tmp_path / "loop.csv")
    )
    assert (tmp_path / "nodes.csv").read_bytes() == (tmp_path / "loop.csv").read_bytes()


def test_nodes_that_cannot_save_their_last_checkpoint_fail(start_hsom, tmp_path):
    (tmp_path / "file").write_text("in the way")
    run = start_hsom("tiger", "--ros", "--single-process", "--steps=20", "--checkpoints=file/kept")
    assert "last checkpoint is not saved" in run.communicate(timeout=120)[1]
    assert run.returncode == 1


def test_a_loop_carries_on_past_tick_two_to_the_31(bench):
    robot = start(bench)
    for node in bench.nodes[1:]:
        for join in node.stage.synchronizers:
            join.next_tick = 2**31 - 100
    assert_unharmed(bench, robot)
    assert robot.stage.next_tick == 2**31 + 200
