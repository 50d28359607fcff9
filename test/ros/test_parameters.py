"""Parameters, names and remapping work as on any other node."""

import json
import logging
import os
import signal

import numpy as np
import pytest
import yaml

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import WrenchStamped
from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters, SetParameters
from rclpy.parameter import Parameter, parameter_value_to_python
from std_msgs.msg import Bool
from std_srvs.srv import Trigger
from test_attach import Source, attach, force, model_of, more_ticks  # noqa: F401

from hsom_ros import InputError, StreamModel, load
from hsom_ros.common.settings import dotted_definitions
from hsom_ros.graphs.attach.config import AttachConfig
from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.graphs.drive.config import DriveConfig
from hsom_ros.graphs.graph import build_graph
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.ros.arguments import with_ros_arguments
from hsom_ros.ros.runner import make_nodes

pytestmark = pytest.mark.ros

BUDGET = "model.false_alarms_per_hour"


@pytest.fixture
def read(tmp_path, caplog, monkeypatch):
    """Return the settings that some ROS arguments and a parameter file's sections give."""
    monkeypatch.setattr(logging.getLogger("hsom_ros"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("hsom_ros"), "propagate", False)

    def read(kind, *arguments, sections=None, flags=None):
        if sections:
            content = {name: {"ros__parameters": values} for name, values in sections.items()}
            (tmp_path / "params.yaml").write_text(yaml.safe_dump(content))
            arguments = (*arguments, "--params-file", str(tmp_path / "params.yaml"))
        return with_ros_arguments(kind(), flags or {}, ["--ros-args", *arguments])

    return read


@pytest.mark.parametrize("section", ["/**", "/hsom/robot", "hsom/policy", "/**/layer_1", "/hsom/*"])
def test_each_usual_section_of_a_parameter_file_counts(read, section):
    values = {"stem": 3, "thesis": {"random_steps": 7}}
    config = read(TigerConfig, sections={section: values, "/planner": {"arm": 2}})
    assert (config.stem, config.thesis.random_steps, config.arm) == (3, 7, 1)


def test_a_node_s_section_beats_the_wildcard_and_a_flag_beats_both(read):
    sections = {"/**": {"stem": 2, "arm": 2, "seed": 2}, "/r1/policy": {"stem": 3, "arm": 3}}
    config = read(TigerConfig, "-r", "__ns:=/r1", sections=sections, flags={"arm": 4})
    assert (config.namespace, config.seed, config.stem, config.arm) == ("/r1", 2, 3, 4)


def test_two_nodes_cannot_be_given_different_settings(read):
    with pytest.raises(InputError, match="stem is 3 for policy and 2 for another"):
        read(TigerConfig, sections={"/hsom/robot": {"stem": 2}, "/hsom/policy": {"stem": 3}})


def test_foreign_parameters_are_ignored_and_near_misses_are_named(read, caplog):
    foreign = {"robot_description": "<robot/>", "wheel_radius": 0.1, "use_sim_time": True}
    foreign |= {"plugins": [], "mute": []}
    foreign["qos_overrides"] = {"/tf": {"publisher": {"depth": 5}}}
    config = read(AttachConfig, "-p", "frozn:=true", "-p", "warm_up:=9", sections={"/**": foreign})
    assert config == AttachConfig(use_sim_time=True)
    assert sorted(caplog.messages) == [
        "Ignoring the parameter 'frozn'. Did you mean 'frozen'?",
        "Ignoring the parameter 'warm_up'. Did you mean 'model.warm_up'?",
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--params-file", "absent.yaml"], "absent.yaml"), (["-p", "stem:=wide"], "stem must be")],
)
def test_a_bad_argument_is_named_and_leaves_the_environment_alone(read, arguments, cause):
    before = dict(os.environ)
    with pytest.raises(InputError, match=cause):
        read(TigerConfig, *arguments)
    assert dict(os.environ) == before


def test_a_command_takes_ros_arguments_as_launch_gives_them(start_hsom, tmp_path):
    (tmp_path / "p.yaml").write_text("/r1/learner: {ros__parameters: {steps: 40, wheels: 4}}")
    names = ["-r", "__node:=learner", "-r", "__ns:=/r1"]
    arguments = ["--ros-args", *names, "--", "--json", "--ros-args", "--params-file", "p.yaml"]
    result, log = start_hsom("tiger", "--single-process", *arguments).communicate(timeout=200)
    assert json.loads(result)["steps"] == 40
    assert "in /r1, on this machine only" in log


def test_remaps_reach_nodes_in_processes_of_their_own(bench, start_hsom):
    alarms = bench.collect(Bool, "trouble")
    Source(bench, "wrist", WrenchStamped, force, rate=50)
    rules = [f"__ns:={bench.namespace}/hsom", "wrench:=wrist", f"alarm:={bench.namespace}/trouble"]
    settings = ["-p", "model.sequence_nodes:=0", "-p", "model.state_nodes:=0"]
    arguments = [*settings, *(word for rule in rules for word in ("-r", rule))]
    run = start_hsom("attach", "wrench", "--no-single-process", "--ros-args", *arguments)
    bench.until(lambda: alarms or run.poll() is not None, seconds=200)
    run.send_signal(signal.SIGINT)
    assert f"Reading {bench.namespace}/wrist as /wrench" in run.communicate(timeout=60)[1]
    assert alarms


def values_of(bench, node, names):
    values = bench.call(GetParameters, f"{node}/get_parameters", names=names).values
    return dict(zip(names, map(parameter_value_to_python, values), strict=True))


def set_on(bench, node, name, value):
    parameters = [Parameter(name, value=value).to_parameter_msg()]
    return bench.call(SetParameters, f"{node}/set_parameters", parameters=parameters).results[0]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (
            AttachConfig,
            {
                "topics": ["/a", "/b"],
                "model": {"phase": {}, "false_alarms_per_hour": 0.5},
                "mute": ["a.x"],
            },
        ),
        (TigerConfig, {"stem": 2, "thesis": {"random_steps": 7}}),
        (CrawlerConfig, {"lower": [-3.0, -2.5], "out": ""}),
        (DriveConfig, {"channels": 2, "actions": 3}),
    ],
)
def test_a_node_describes_its_settings_and_its_dump_loads_again(bench, read, kind, settings):
    config = kind.from_mapping({"namespace": bench.namespace, **settings})
    node = [bench.add(node) for node in make_nodes(build_graph(config))][-1].get_name()
    names = list(bench.call(ListParameters, f"{node}/list_parameters").result.names)
    ours = [name for name in names if name in dotted_definitions(kind) and name != "use_sim_time"]
    assert len(ours) > 20
    described = bench.call(DescribeParameters, f"{node}/describe_parameters", names=ours)
    assert all(each.description for each in described.descriptors)
    adjustable = {each.name for each in described.descriptors if not each.read_only}
    assert adjustable == ({BUDGET, "mute"} if kind is AttachConfig else set())
    assert not set_on(bench, node, "seed", 5).successful
    dump = {f"{bench.namespace}/{node}": values_of(bench, node, names)}
    assert read(kind, sections=dump, flags={"namespace": bench.namespace}) == config


@pytest.mark.parametrize("single_process", [True, False])
def test_the_budget_and_the_muted_channels_change_while_it_runs(bench, tmp_path, single_process):
    topics = [f"{bench.namespace}/{name}" for name in ("left", "right")]
    settings = {"topics": topics, "checkpoints": str(tmp_path), "model": {"warm_up": 0}}
    config = AttachConfig(namespace=bench.namespace, single_process=single_process, **settings)
    groups = [config.node_names()] if single_process else [[name] for name in config.node_names()]
    made = [node for names in groups for node in make_nodes(build_graph(config), names)]
    nodes = {node.stage.name: bench.add(node) for node in made}
    for node in made:
        node.start()
    left, right = (Source(bench, topic, WrenchStamped, force, rate=50) for topic in topics)
    alarms = bench.collect(Bool, "alarm")
    bench.until(lambda: bench.says("monitor", "Normal"))

    assert "at most 3600" in set_on(bench, "monitor", BUDGET, 1e9).reason
    assert "needs a value" in set_on(bench, "monitor", BUDGET, None).reason
    assert "No channel holds 'nose'" in set_on(bench, "monitor", "mute", ["nose"]).reason
    assert set_on(bench, "monitor", BUDGET, 2).successful
    # Asked by its service in a loop, it would get a thousand clients before the clock moved on.
    bench.until(lambda: nodes["layer_4"].get_parameter(BUDGET).value == 2)
    assert values_of(bench, "layer_4", [BUDGET]) == {BUDGET: 2.0}
    assert nodes["layer_4"].stage.model.config.false_alarms_per_hour == 2

    def stuck(tick):
        message = force(tick)
        message.wrench.force.x = 50.0
        return message

    left.make = stuck
    bench.until(lambda: bench.says("monitor", "/left"))
    assert set_on(bench, "sensor", "mute", "left.*force.x").successful
    bench.until(lambda: bench.says("monitor", "Normal") and bench.says("sensor", "Muted"))
    assert bench.diagnostics["sensor"].level == DiagnosticStatus.WARN
    alarms.clear()
    more_ticks(bench, nodes, 300)
    assert len(alarms) > 250 and not any(message.data for message in alarms)

    assert bench.call(Trigger, "save").success
    saved = load(tmp_path)
    assert saved.config.false_alarms_per_hour == 2
    assert not np.any(saved.detector.state.channels["command"])

    right.make = stuck
    bench.until(lambda: bench.says("monitor", "/right"))
    assert not bench.says("monitor", "/left")
    right.make = force
    assert set_on(bench, "layer_1", "mute", "").successful
    bench.until(lambda: bench.says("monitor", "/left"))


@pytest.mark.parametrize(
    ("learned", "published", "settings"),
    [
        ("/wrench", "{robot}/wrench", {}),
        ("/arm/wrench", "{robot}/arm/wrench", {}),
        ("/other_robot/wrench", "{robot}/wrench", {}),
        ("{robot}/wrench", "{robot}/wrench", {}),
        ("/left/wrench", "{robot}/right/wrench", {"remap": "/left:={robot}/right"}),
    ],
)
def test_a_model_follows_the_robot(bench, attach, tmp_path, learned, published, settings):  # noqa: F811
    robot = bench.namespace
    learned, published = learned.format(robot=robot), published.format(robot=robot)
    names = [f"{learned}.wrench.force.{axis}" for axis in "xy"]
    ticks = np.arange(1000)
    model = StreamModel(2, rate=50, channels=names)
    model.run(np.column_stack([np.sin(ticks * 0.3), np.cos(ticks * 0.6)]))
    model.save(tmp_path / "model.npz")
    Source(bench, published, WrenchStamped, force, rate=50)
    if learned != published:  # The robot that it learned from is there too, and is broken.
        Source(bench, learned, WrenchStamped, lambda tick: WrenchStamped(), rate=50)
    settings = {name: value.format(robot=robot) for name, value in settings.items()}
    nodes = attach(model_file="model.npz", model={}, robot_namespace=robot, **settings)
    more_ticks(bench, nodes, 100)
    assert bench.user.count_subscribers(published) == 1
    assert bench.user.count_subscribers(learned) == (learned == published)
    assert model_of(nodes).channels[:2] == tuple(names)
