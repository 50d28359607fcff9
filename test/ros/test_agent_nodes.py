import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("rclpy")

from sensor_msgs.msg import Joy
from std_msgs.msg import Float64MultiArray, Int32

from hsom_ros import Agent, load
from hsom_ros.envs.tiger_maze import TigerMaze
from hsom_ros.graphs.drive.config import DriveConfig
from hsom_ros.graphs.graph import build_graph
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.ros.runner import make_nodes

pytestmark = pytest.mark.ros

EXAMPLE = Path(__file__).parents[2] / "examples/own_simulator.py"


def test_nodes_write_the_same_trace_as_the_loop(start_hsom, tmp_path):
    settings = {"agent": "event", "stem": 2, "noise": 0.05, "steps": 400, "seed": 5}
    build_graph(TigerConfig(**settings, trace=str(tmp_path / "loop.csv"))).run_locally()
    flags = [f"--{name}={value}" for name, value in settings.items()]
    run = start_hsom("tiger", "--ros", *flags, "--trace=nodes.csv", "--timeout=90")
    _, errors = run.communicate(timeout=180)
    assert run.returncode == 0, errors
    assert len((tmp_path / "nodes.csv").read_text().splitlines()) == 401
    assert (tmp_path / "nodes.csv").read_bytes() == (tmp_path / "loop.csv").read_bytes()


def test_the_example_learns_as_the_library_does_and_the_agent_is_saved(start_hsom, tmp_path):
    drive = start_hsom("drive", "--channels", 6, "--actions", 4, "--checkpoints", "agent")
    output = subprocess.check_output([sys.executable, EXAMPLE, "600"], text=True, timeout=600)
    drive.send_signal(signal.SIGINT)
    assert "Traceback" not in drive.communicate(timeout=30)[1]

    saved = load(tmp_path / "agent")
    agent, maze, right = Agent(saved.observation_space, saved.action_space), TigerMaze(2), []
    for episode in range(600):
        action = agent.start(maze.reset(seed=episode)[0])
        while agent.in_episode:
            outcome = maze.step(action)
            action = agent.step(*outcome[:4])
        right.append(outcome[1])
    assert float(output.split()[-1]) == sum(right[-100:]) / 100 >= 0.75
    assert agent.steps - saved.steps in (0, 1)  # The last step may be on its way at the exit.


class Robot:
    def __init__(self, bench, **settings):
        config = DriveConfig(namespace=bench.namespace, channels=1, actions=3, **settings)
        self.bench = bench
        self.node, *_ = nodes = make_nodes(build_graph(config))
        for node in nodes:
            bench.add(node).start()
        self.actions = bench.collect(Int32, "robot/action")
        self.topics = {
            name: bench.user.create_publisher(Float64MultiArray, f"robot/{name}", 10)
            for name in ("observation", "reward")
        }
        bench.until(lambda: all(each.get_subscription_count() for each in self.topics.values()))

    def publish(self, **messages):
        for name, values in messages.items():
            self.topics[name].publish(Float64MultiArray(data=values))

    def all_actions(self):
        """Every action sent so far. A marker on the node's own publisher arrives after them."""
        (publisher,) = (each for each in self.node.publishers if each.msg_type is Int32)
        publisher.publish(Int32(data=-1))
        self.bench.until(lambda: any(action.data < 0 for action in self.actions))
        self.actions[:] = [action for action in self.actions if action.data >= 0]
        return [action.data for action in self.actions]


@pytest.mark.parametrize("cause", ["stale", "nan", "layer", "deactivate", "exit"])
def test_a_free_robot_gets_the_safe_action_and_then_nothing(bench, cause):
    robot, sensed = Robot(bench, rate=50, stale_after=0.3, safe_action=2), [0.5]
    timer = bench.user.create_timer(0.01, lambda: robot.publish(observation=sensed))
    spikes = bench.collect(Joy, "layer_1/spikes")
    bench.until(lambda: len(spikes) > 5 and len(robot.actions) > 5 and robot.actions[-1].data != 2)
    if cause == "stale":
        timer.cancel()
    elif cause == "nan":
        sensed[0] = float("nan")
    elif cause == "exit":
        robot.node.finish()
        bench.executor.remove_node(robot.node)
    else:
        assert bench.transition("robot" if cause == "deactivate" else "layer_2", "deactivate")
    bench.spin(0.35)  # Little more than stale_after, so a late stop fails too.
    sent = robot.all_actions()
    bench.spin(1)
    assert (robot.all_actions(), sent[-1]) == (sent, 2)


def test_a_simulator_s_bad_step_is_reported_and_answered(bench):
    robot = Robot(bench, safe_action=1)
    robot.publish(observation=[1.0, 2.0], reward=[0.0])
    bench.until(lambda: robot.actions and bench.says("robot", "has 2 numbers, not 1"))
    robot.publish(reward=[0.0], observation=[1.0])
    bench.until(lambda: len(robot.actions) == 2)
    assert (robot.actions[0].data, robot.node.stage.counts()["ticks"]) == (1, 1)


@pytest.mark.parametrize("safe_action", [None, 2])
def test_a_simulator_gets_one_action_a_step_across_a_deactivation(bench, safe_action):
    robot, steps = Robot(bench, safe_action=safe_action), []

    def step():
        if len(robot.actions) >= len(steps):
            steps.append(len(robot.actions))
            robot.publish(observation=[len(steps) % 3], reward=[0.0])

    def more_steps():
        goal = len(steps) + 10
        bench.until(lambda: len(steps) > goal)

    timer = bench.user.create_timer(0.005, step)
    more_steps()
    for _ in range(3):
        assert bench.transition("robot", "deactivate")
        assert bench.transition("robot", "activate")
        more_steps()  # The safe action may be the answer to a step that is yet to come.
    timer.cancel()
    bench.until(lambda: len(robot.actions) >= len(steps))
    bench.spin(0.3)
    assert len(robot.actions) == len(steps)
