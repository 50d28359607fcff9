"""No command comes from stale input, and none on a topic that somebody else commands."""

import json
import time

import pytest

pytest.importorskip("rclpy")

from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, Int32
from test_agent_nodes import Robot
from test_crawler_nodes import ARM, START, Arm, start_nodes

from hsom_ros.common.errors import RunFailed
from hsom_ros.ros.codec import set_stamp

pytestmark = pytest.mark.ros


class StampedArm:
    """Stands still, and stamps its positions `delay` seconds before its clock."""

    def __init__(self, bench, clock="wall", delay=0.0):
        self.delay = delay
        self.commands = bench.collect(Float64MultiArray, "arm/commands")
        self._origin = 0.0 if clock == "wall" else time.time() - 100
        self._states = bench.user.create_publisher(JointState, "arm/joint_states", 10)
        self._clock = clock == "simulated" and bench.user.create_publisher(Clock, "/clock", 1)
        self.timer = bench.user.create_timer(0.02, self.report)

    def report(self):
        now, tick = time.time() - self._origin, Clock()
        if self._clock:
            set_stamp(tick.clock, now)
            self._clock.publish(tick)
        state = JointState(name=ARM["joints"], position=START)
        set_stamp(state.header.stamp, now - self.delay)
        self._states.publish(state)


def test_the_second_crawler_on_a_command_topic_refuses(bench, start_hsom, tmp_path):
    arm = Arm(bench)
    start_nodes(bench, **ARM)
    arm.moves()
    topics = {name: f"{bench.namespace}/{ARM[name]}" for name in ARM if name.endswith("_topic")}
    # Any target of its own would be outside the first one's limits.
    limits = {"lower": -1e3, "upper": 1e3, "max_speed": 1e3, "single_process": True}
    (tmp_path / "arm.yaml").write_text(json.dumps(ARM | topics | limits | {"agent": "random"}))
    second = start_hsom("crawler", "--config=arm.yaml", f"--namespace={bench.namespace}_second")
    bench.until(lambda: second.poll() is not None, seconds=200)
    errors = second.communicate()[1]
    assert second.returncode == 1
    assert f"{bench.namespace}/arm/commands has another publisher" in errors
    assert "Traceback" not in errors
    arm.moves()
    arm.check_limits()


def test_a_crawler_that_is_slow_to_discover_the_robot_and_its_rival_sends_nothing(bench):
    arm = StampedArm(bench)
    bench.user.destroy_subscription(list(bench.user.subscriptions)[-1])
    start_nodes(bench, **ARM)
    bench.spin(3)
    arm.commands = bench.collect(Float64MultiArray, "arm/commands")
    bench.spin(0.3)
    bench.user.create_publisher(Float64MultiArray, "arm/commands", 10)
    with pytest.raises(RunFailed, match="arm/commands has another publisher"):
        bench.spin(1)
    assert not arm.commands


def test_the_joints_get_nothing_while_a_later_publisher_is_there(bench):
    arm = Arm(bench)
    start_nodes(bench, **ARM)
    arm.moves()
    rival = bench.user.create_publisher(Float64MultiArray, "arm/commands", 10)
    bench.until(lambda: bench.says("decoder", f"another publisher: {bench.namespace}/user"))
    arm.comes_to_rest()
    bench.user.destroy_publisher(rival)
    arm.moves()
    arm.check_limits()


def test_a_command_that_is_withheld_at_the_last_moment_leaves_no_jump(bench):
    arm = Arm(bench)
    decoder = start_nodes(bench, **ARM)["decoder"].stage
    publish, rivals = decoder.command, []

    def publish_just_after_a_rival_appears(targets):
        rivals.append(bench.user.create_publisher(Float64MultiArray, "arm/commands", 10))
        decoder.command = publish
        return publish(targets)

    for _ in range(6):  # The jump shows only if the next step goes the same way.
        arm.moves()
        decoder.command = publish_just_after_a_rival_appears
        bench.until(lambda: rivals)
        arm.comes_to_rest()
        bench.user.destroy_publisher(rivals.pop())
    arm.moves()
    arm.check_limits()


@pytest.mark.parametrize(
    ("clock", "delay", "reason"),
    [("wall", 5, "s in the past"), ("simulated", 5, "s in the past"), ("wall", -5, "the future")],
)
def test_the_joints_hold_while_rising_stamps_are_old(bench, clock, delay, reason):
    arm = StampedArm(bench, clock, delay)
    start_nodes(bench, **ARM)
    bench.until(lambda: bench.says("decoder", reason) and bench.says("encoder", reason))
    bench.spin(0.3)
    assert not arm.commands

    arm.delay = 0
    bench.until(lambda: len(arm.commands) > 10 and not bench.says("decoder", reason))
    arm.delay = delay
    bench.until(lambda: bench.says("decoder", reason))
    sent = len(arm.commands)
    bench.spin(0.3)
    assert len(arm.commands) == sent


def test_stamps_that_count_from_a_boot_are_not_taken_for_old_dates(bench):
    arm = StampedArm(bench, "boot")
    start_nodes(bench, **ARM)
    bench.until(lambda: len(arm.commands) > 10)


def test_pulses_that_were_held_up_do_not_start_the_joints(bench):
    arm = StampedArm(bench, delay=5)
    encoder = start_nodes(bench, **ARM)["encoder"]
    bench.until(lambda: bench.says("decoder", "in the past") and not encoder.stage.paused)
    assert bench.transition("policy", "deactivate")
    arm.delay = 0
    bench.until(lambda: encoder.stage.waiting_for() > ARM["stale_after"])
    assert bench.transition("encoder", "deactivate")  # So that no later tick starts them.
    opened, answers = encoder.stage.poll(), bench.collect(Float64MultiArray, "targets")
    assert bench.transition("policy", "activate")
    bench.user.create_timer(0.05, lambda: encoder.send(opened or encoder.stage.poll()))
    bench.until(lambda: answers)
    bench.spin(0.2)
    assert not arm.commands


def publish_freely(bench, robot):
    return bench.user.create_timer(0.01, lambda: robot.publish(observation=[0.5], reward=[0.0]))


def stop_publishing(bench, robot, timer):
    """Return once the node has read all that was published."""
    timer.cancel()
    assert all(publisher.wait_for_all_acked() for publisher in robot.topics.values())
    for _ in range(20):  # Each turn takes a message from every topic that has one.
        bench.executor.turn()


@pytest.mark.parametrize("safe_action", [None, 2])
@pytest.mark.parametrize("steps", [5, 150])
def test_at_rate_0_what_came_while_inactive_gets_no_action(bench, safe_action, steps):
    robot = Robot(bench, safe_action=safe_action, stale_after=100)
    timer, seen = publish_freely(bench, robot), bench.collect(Float64MultiArray, "robot/reward")
    bench.until(lambda: len(robot.actions) > 5)
    assert bench.transition("robot", "deactivate")
    goal = len(seen) + steps
    bench.until(lambda: len(seen) > goal)
    assert "set rate" in robot.node.complaint()
    stop_publishing(bench, robot, timer)
    sent = robot.all_actions()
    assert bench.transition("robot", "activate")
    bench.spin(0.3)
    assert robot.all_actions() == sent

    timer.reset()
    bench.until(lambda: len(robot.actions) > len(sent) + 5)


def test_at_rate_0_what_came_while_a_layer_was_inactive_gets_only_the_safe_action(bench):
    robot = Robot(bench, safe_action=2, stale_after=0.3)
    timer = publish_freely(bench, robot)
    bench.until(lambda: len(robot.actions) > 5)
    assert bench.transition("layer_2", "deactivate")
    bench.until(lambda: robot.node.stage.waiting_for() > 0.3)
    stop_publishing(bench, robot, timer)
    bench.until(lambda: robot.node.stage.stale)
    sent = robot.all_actions()
    assert bench.transition("layer_2", "activate")
    bench.until(lambda: not robot.node.stage.waiting_for())
    bench.spin(0.3)
    assert (robot.all_actions(), sent[-1]) == (sent, 2)


def test_observations_that_waited_out_a_stall_get_no_action(bench):
    robot = Robot(bench, rate=50, stale_after=0.3, safe_action=2)
    timer = publish_freely(bench, robot)
    bench.until(lambda: len(robot.actions) > 5 and robot.actions[-1].data != 2)
    timer.cancel()
    ticks = robot.node.stage.counts()["ticks"]
    for _ in range(4):
        robot.publish(observation=[0.5])
    time.sleep(1)  # The nodes stand still, as on a busy computer.
    bench.spin(0.3)
    assert robot.node.stage.counts()["ticks"] <= ticks + 1  # One may have been open.
    assert robot.all_actions()[-1] == 2


@pytest.mark.parametrize("rate", [0, 50])
def test_drive_refuses_an_action_topic_that_has_a_publisher(bench, rate):
    bench.user.create_publisher(Int32, "robot/action", 10)
    actions = bench.collect(Int32, "robot/action")
    with pytest.raises(RunFailed, match="robot/action has another publisher"):
        publish_freely(bench, Robot(bench, rate=rate, safe_action=2))
        bench.until(lambda: actions)
    assert not actions


def test_drive_stops_while_a_later_publisher_is_there(bench):
    robot = Robot(bench, rate=50, safe_action=2)
    publish_freely(bench, robot)
    bench.until(lambda: len(robot.actions) > 5)
    rival = bench.user.create_publisher(Int32, "robot/action", 10)
    bench.until(lambda: bench.says("robot", "has another publisher"))
    bench.spin(0.1)
    sent = robot.all_actions()
    bench.spin(0.3)
    assert (robot.all_actions(), sent[-1]) == (sent, 2)
    bench.user.destroy_publisher(rival)
    bench.until(lambda: len(robot.actions) > len(sent) + 5)
