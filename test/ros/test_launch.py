"""The launch files and the nodes, under the real `ros2` command. They need hsom_ros installed."""

import math
import shutil
import signal

import numpy as np
import psutil
import pytest
import yaml

pytest.importorskip("rclpy")

from geometry_msgs.msg import WrenchStamped
from replay_helpers import gait, write_csv
from std_msgs.msg import Bool
from test_attach import Source, force

from hsom_ros import StreamModel

pytestmark = [
    pytest.mark.ros,
    pytest.mark.skipif(not shutil.which("ros2"), reason="There is no ros2 command"),
]

FLEET = """
from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument, ExecuteProcess, GroupAction, IncludeLaunchDescription, LogInfo,
)
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import PushRosNamespace, SetParameter, SetRemap
from launch_ros.substitutions import FindPackageShare


def ours(name, **arguments):
    path = PathJoinSubstitution([FindPackageShare("hsom_ros"), "launch", name])
    return IncludeLaunchDescription(path, launch_arguments=arguments.items())


def generate_launch_description():
    def monitor():
        return ours("attach.launch.py", model="model.npz", params_file="fleet.yaml")

    return LaunchDescription([
        DeclareLaunchArgument("namespace", default_value="elsewhere"),
        DeclareLaunchArgument("config", default_value="navigation.yaml"),
        DeclareLaunchArgument("autostart", default_value="false"),
        SetParameter("wheel_radius", 0.1),
        SetParameter("checkpoints_kept", 5),
        ExecuteProcess(cmd=["sleep", "1000"]),
        GroupAction([PushRosNamespace("r1"), monitor()]),
        GroupAction([PushRosNamespace("r2"), SetRemap("wrench", "wrist/wrench"), monitor()]),
        ours("drive.launch.py", actions="many"),
        DeclareLaunchArgument("rate", default_value="30"),
        LogInfo(msg=["The robot's rate is ", LaunchConfiguration("rate"), "."]),
    ])
"""
PARAMETERS = """
/**:
  ros__parameters:
    frozen: true
    robot_description: <robot/>
    qos_overrides: {/tf: {publisher: {depth: 5}}}
/r2/hsom/sensor:
  ros__parameters:
    model: {false_alarms_per_hour: 0.5}
/r1/controller_server:
  ros__parameters: {frozen: false, controller_frequency: 20.0}
"""


@pytest.fixture
def start(tmp_path, wall_clock, monkeypatch):
    """Start `ros2` with its output in a file, which `.log` reads."""
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    started = []

    def start(*words):
        path = tmp_path / f"ros2_{len(started)}.log"
        with path.open("w") as log:
            process = psutil.Popen(["ros2", *words], cwd=tmp_path, stdout=log, stderr=log)
        process.log = path.read_text
        started.append(process)
        return process

    yield start
    for process in started:
        if process.poll() is None:
            for member in [*process.children(recursive=True), process]:
                member.kill()
            process.wait()


def finished(bench, process):
    bench.until(lambda: process.poll() is not None, seconds=300)
    assert process.returncode == 0, process.log()
    return process.log()


@pytest.mark.parametrize(
    "words",
    [
        "tiger.launch.py maze:=2+1 steps:=300",
        "crawler.launch.py steps:=100 single_process:=true",
        "replay.launch.py bag:=gait.csv",
    ],
)
def test_a_launch_of_ours_alone_ends_with_its_graph(bench, start, tmp_path, words):
    write_csv(tmp_path / "gait.csv", gait(500))
    log = finished(bench, start("launch", "hsom_ros", *words.split(), "stemm:=2"))
    assert "Starting the ROS 2 nodes" in log and "Ignoring stemm:=" in log


def test_a_launch_of_ours_alone_fails_with_its_graph(start):
    launch = start("launch", "hsom_ros", "tiger.launch.py", "params_file:=absent.yaml")
    assert launch.wait(200) and "ROS cannot read" in launch.log()


@pytest.mark.parametrize(
    "words",
    [
        "drive.launch.py channels:=1 actions:=2",
        "attach.launch.py topics:=a,b single_process:=false",
    ],
)
def test_ctrl_c_ends_a_launch_well(bench, start, words):
    launch = start("launch", "hsom_ros", *words.split(), f"namespace:={bench.namespace}")
    bench.until(lambda: len(bench.diagnostics) >= 5 or launch.poll() is not None, seconds=300)
    processes = launch.children(recursive=True)
    launch.send_signal(signal.SIGINT)
    assert "Traceback" not in finished(bench, launch)
    assert not any(process.is_running() for process in processes)


def test_two_robots_share_a_model_and_a_parameter_file(bench, start, tmp_path):
    ticks = np.arange(3000)
    model = StreamModel(
        2, rate=20, channels=["/r1/wrench.wrench.force.x", "/r1/wrench.wrench.force.y"]
    )
    model.fit(np.column_stack([np.sin(ticks * 0.3), np.cos(ticks * 0.6)]))
    model.save(tmp_path / "model.npz")
    (tmp_path / "fleet.launch.py").write_text(FLEET)
    (tmp_path / "fleet.yaml").write_text(PARAMETERS)
    Source(bench, "/r1/wrench", WrenchStamped, force, rate=20)
    wrist = Source(bench, "/r2/wrist/wrench", WrenchStamped, force, rate=20)
    first, second = (bench.collect(Bool, f"/{robot}/hsom/alarm") for robot in ("r1", "r2"))
    launch = start("launch", "./fleet.launch.py")
    bench.until(
        lambda: min(len(first), len(second)) > 200 or launch.poll() is not None, seconds=300
    )
    assert "The robot's rate is 30." in launch.log()
    assert "actions must be a whole number" in launch.log()
    assert "Ignoring" not in launch.log()
    assert not any(message.data for message in first + second)

    def shifted(tick):
        message = force(tick)
        message.wrench.force.x = math.sin(tick * 0.3) + 3
        return message

    wrist.make = shifted
    bench.until(lambda: second[-1].data)
    looking = "--no-daemon", "--spin-time=3"
    for robot, budget in ("r1", 1.0), ("r2", 0.5):
        dump = finished(bench, start("param", "dump", f"/{robot}/hsom/monitor", *looking))
        values = yaml.safe_load(dump)[f"/{robot}/hsom/monitor"]["ros__parameters"]
        assert values["model"]["false_alarms_per_hour"] == budget
        assert values["frozen"] and values["checkpoints_kept"] == 5

    children = launch.children()
    (victim,) = (child for child in children if "__ns:=/r2/hsom" in child.cmdline())
    victim.kill()
    count = len(first)
    bench.until(lambda: len(first) > count + 100)
    assert len(launch.children()) == len(children) - 1 == 2
    assert not any(message.data for message in first)


def test_the_ros2_commands_work_on_our_nodes(bench, start, tmp_path):
    robot, looking = bench.namespace, ("--no-daemon", "--spin-time=3")
    monitor, budget = f"{robot}/hsom/monitor", "model.false_alarms_per_hour"
    Source(bench, "wrench", WrenchStamped, force, rate=20)
    alarms = bench.collect(Bool, "hsom/alarm")

    def run(*arguments):
        alarms.clear()
        names = "--ros-args", "-r", f"__ns:={robot}/hsom"
        process = start("run", "hsom_ros", "hsom", "attach", *names, *arguments)
        bench.until(lambda: alarms or process.poll() is not None, seconds=300)
        assert alarms, process.log()
        return process

    def ros2(*words):
        return finished(bench, start(*words))

    first = run("-p", "topics:=[wrench]")
    assert "sampler.rate" in ros2("param", "list", monitor, *looking)
    assert "at most 3600" in ros2("param", "describe", monitor, budget, *looking)
    assert "successful" in ros2("param", "set", monitor, budget, "0.25", *looking)
    assert "0.25" in ros2("param", "get", f"{robot}/hsom/sensor", budget, *looking)
    (tmp_path / "dump.yaml").write_text(ros2("param", "dump", monitor, *looking))
    assert f"{budget} successful" in ros2("param", "load", monitor, "dump.yaml", *looking)
    echo = "topic", "echo", "--once", f"{robot}/hsom/alarm", "std_msgs/msg/Bool"
    assert "data: false" in ros2(*echo, *looking)
    assert "success=True" in ros2("service", "call", f"{robot}/hsom/save", "std_srvs/srv/Trigger")
    assert "successful" in ros2("lifecycle", "set", f"{robot}/hsom/sensor", "deactivate", *looking)
    assert "inactive" in ros2("lifecycle", "get", f"{robot}/hsom/sensor", *looking)
    first.children()[0].send_signal(signal.SIGINT)
    first.wait(60)
    bench.spin(0.5)
    again = run("--params-file", "dump.yaml").log()
    assert "Carrying on from" in again and "Ignoring" not in again
