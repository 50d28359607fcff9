import json
import signal
import time

import numpy as np
import pytest

pytest.importorskip("rclpy")

from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, Float64MultiArray

from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.graphs.crawler.trial import run_trial
from hsom_ros.graphs.graph import build_graph
from hsom_ros.ros.runner import make_nodes

pytestmark = pytest.mark.ros

ARM = {
    "simulate": False,
    "joints": ["hip", "knee", "slide"],
    "lower": [-1.0, 0.0, 0.0],
    "upper": [1.0, 2.0, 0.1],
    "max_speed": [1.0, 2.0, 0.5],
    "rate": 50,
    "stale_after": 0.25,
    "state_topic": "arm/joint_states",
    "command_topic": "arm/commands",
    "reward_topic": "arm/reward",
    "out": "",
}
MAX_STEP = np.divide(ARM["max_speed"], ARM["rate"])
START = (0.9, 0.1, 0.03)


class Arm:
    """Another simulator. Its joints follow the commands, unless they are `blocked`."""

    def __init__(self, bench, start=START):
        self.positions = np.array(start)
        self.commands = []
        self.blocked = self.silent = self.clock_stopped = False
        self.error, self.reward = np.zeros(3), 0.1
        self._bench, self._stamp = bench, None
        self._states = bench.user.create_publisher(JointState, "arm/joint_states", 10)
        self._rewards = bench.user.create_publisher(Float64, "arm/reward", 10)
        bench.user.create_subscription(Float64MultiArray, "arm/commands", self._obey, 1000)
        bench.user.create_timer(0.02, self._report)

    def _obey(self, command):
        self.commands.append(np.array(command.data))
        if not self.blocked:
            self.positions = self.commands[-1].copy()

    def _report(self):
        if not self.clock_stopped:
            self._stamp = self._bench.user.get_clock().now().to_msg()
        if not self.silent:
            positions = (self.positions + self.error)[::-1].tolist()
            state = JointState(name=["wheel", *ARM["joints"][::-1]], position=[np.nan, *positions])
            state.header.stamp = self._stamp
            self._states.publish(state)
        self._rewards.publish(Float64(data=self.reward))

    def moves(self, commands=10):
        wanted = len(self.commands) + commands
        self._bench.until(lambda: len(self.commands) >= wanted)

    def comes_to_rest(self):
        deadline, count = time.monotonic() + 20, -1
        while count != len(self.commands):
            assert time.monotonic() < deadline, "The commands do not stop."
            count = len(self.commands)
            self._bench.spin(0.4)

    def check_limits(self, start=START):
        commands = np.array(self.commands)
        assert ((commands >= ARM["lower"]) & (commands <= ARM["upper"])).all()
        assert (np.abs(np.diff([start, *commands], axis=0)) <= MAX_STEP + 1e-12).all()


def start_nodes(bench, **settings):
    config = CrawlerConfig(namespace=bench.namespace, **settings)
    nodes = {node.get_name(): bench.add(node) for node in make_nodes(build_graph(config))}
    for node in nodes.values():
        node.start()
    return nodes


def test_nodes_write_the_same_trace_as_the_loop(start_hsom, tmp_path, capsys):
    settings = {"steps": 520, "seed": 2, "out": "", "json": True, "event": {"curiosity": 50}}
    run_trial(CrawlerConfig.from_mapping({**settings, "trace": str(tmp_path / "loop.csv")}))
    (tmp_path / "short.yaml").write_text(json.dumps(settings))
    run = start_hsom("crawler", "--ros", "--config=short.yaml", "--trace=nodes.csv")
    output, errors = run.communicate(timeout=300)
    assert run.returncode == 0, errors
    assert json.loads(output) == json.loads(capsys.readouterr().out)
    assert (tmp_path / "nodes.csv").read_bytes() == (tmp_path / "loop.csv").read_bytes()


def test_the_demo_speaks_ros2_control_on_topics_of_its_own(bench):
    states = bench.collect(JointState, "crawler/joint_states")
    commands = bench.collect(Float64MultiArray, "crawler/commands")
    nodes = start_nodes(bench, out="", single_process=True)
    bench.until(lambda: min(len(states), len(commands)) > 20)
    assert states[-1].name == ["shoulder", "elbow"]
    assert {len(command.data) for command in commands} == {2}
    topics = {publisher.topic_name for node in nodes.values() for publisher in node.publishers}
    outside = {topic for topic in topics if not topic.startswith(f"{bench.namespace}/")}
    assert outside <= {"/diagnostics", "/parameter_events", "/rosout"}


def test_commands_start_from_the_measured_position_and_keep_to_the_limits(bench, tmp_path, capsys):
    arm = Arm(bench)
    encoder = start_nodes(bench, **{**ARM, "out": str(tmp_path)}, steps=60, json=True)["encoder"]
    bench.until(lambda: encoder.stage.finished)
    encoder.finish()
    arm.check_limits()
    assert (np.ptp(arm.commands, axis=0) >= 2 * MAX_STEP).all()
    assert json.loads(capsys.readouterr().out)["reward_rate"] > 0
    assert (tmp_path / "pulses.png").exists()


@pytest.mark.parametrize(
    ("part", "fault", "reason"),
    [
        ("silent", True, "is more than 0.25 s old"),
        ("clock_stopped", True, "is more than 0.25 s old"),
        ("error", np.array([0, np.nan, 0]), "The position of knee is nan"),
        ("reward", np.inf, "was not a finite number"),
    ],
)
def test_joints_hold_on_bad_input_and_then_carry_on(bench, part, fault, reason):
    arm = Arm(bench)
    start_nodes(bench, **ARM)
    arm.moves()
    sound = getattr(arm, part)
    setattr(arm, part, fault)
    bench.until(lambda: bench.says("encoder", reason))
    arm.comes_to_rest()
    setattr(arm, part, sound)
    arm.moves()
    arm.check_limits()


@pytest.mark.parametrize("node", ["encoder", "policy", "decoder"])
def test_on_deactivation_the_target_returns_to_the_measured_position(bench, node):
    arm = Arm(bench)
    arm.blocked = True
    start_nodes(bench, **ARM)
    bench.until(lambda: arm.commands and (np.abs(arm.commands[-1] - START) > 3 * MAX_STEP).any())
    assert bench.transition(node, "deactivate")
    arm.comes_to_rest()
    assert arm.commands[-1] == pytest.approx(START)
    arm.check_limits()

    arm.positions, arm.commands = np.array([-0.5, 1.5, 0.09]), []
    bench.spin(0.1)
    assert bench.transition(node, "activate")
    arm.moves()
    arm.check_limits(start=arm.positions)


@pytest.mark.parametrize(
    ("start", "joints", "reason"),
    [
        ((0.0, 2.5, 0.0), ARM["joints"], "knee is outside its limits of 0 to 2"),
        (START, ["hip", "knee", "ankle"], "gives no position of ankle"),
    ],
)
def test_no_command_is_sent_without_a_safe_start(bench, start, joints, reason):
    arm = Arm(bench, start)
    start_nodes(bench, **{**ARM, "joints": joints})
    bench.until(lambda: bench.says("decoder", reason))
    bench.spin(0.3)
    assert not arm.commands


def test_ctrl_z_leaves_the_joints_at_their_measured_position(bench, start_hsom, tmp_path):
    # No input goes stale in this test, so only the stop can stop the joints.
    settings = {**ARM, "stale_after": 30, "namespace": bench.namespace, "agent": "random"}
    (tmp_path / "arm.yaml").write_text(json.dumps(settings))
    arm = Arm(bench)
    arm.blocked = True
    run = start_hsom("crawler", "--config=arm.yaml")
    bench.until(lambda: len(arm.commands) > 30, seconds=200)
    assert arm.commands[-1] != pytest.approx(START)
    run.send_signal(signal.SIGTSTP)  # It ends the run, as Ctrl-C does.
    bench.until(lambda: run.poll() is not None)
    arm.comes_to_rest()
    assert arm.commands[-1] == pytest.approx(START)
    assert run.returncode == 130
    assert "Traceback" not in run.communicate()[1]
