"""Which channels are commands, from bags, tables and messages."""

import pytest
from messages import Sampled, steady, wrench, write_bag
from replay_helpers import gait, hsom, replay, write_csv

import hsom_ros
from hsom_ros.graphs.attach.config import AttachConfig


def layout_of(*topics, **settings):
    messages = [wrench(0, *row) for row in gait(200)]
    return Sampled([e for topic in topics for e in steady(topic, messages)], **settings).layout


@pytest.mark.parametrize(
    "topic", ["/cmd_vel", "/joint_commands", "/arm_controller/commands", "/lowcmd", "/armCommand"]
)
def test_a_topic_that_is_named_as_a_command_is_one_and_is_marked(topic):
    layout = layout_of("/force", topic)
    assert list(layout.commands) == [name for name in layout.names if name.startswith(topic)]
    assert f"  {topic} (commands): wrench.force.x" in "\n".join(layout.describe())


@pytest.mark.parametrize("topics", [("/force", "/commander/imu"), ("/cmd_vel", "/arm/command")])
def test_no_topic_is_if_its_name_only_looks_so_or_nothing_would_be_left(topics):
    assert not layout_of(*topics).commands


def test_a_pattern_replaces_the_default_and_none_marks_nothing():
    layout = layout_of("/force", "/cmd_vel", command=["/FORCE*force.x"])
    assert layout.commands == ("/force.wrench.force.x",)
    assert "wrench.force.x (command), wrench.force.y, " in layout.describe()[2]
    assert not layout_of("/force", "/cmd_vel", command=["none"]).commands


def test_a_command_is_never_blamed_and_stays_with_the_model(tmp_path):
    rows = gait(900, stuck_from=600)
    table = write_csv(tmp_path / "in.csv", rows, ("hip", "knee_cmd"))
    _, summary = replay(table, tmp_path / "a")
    assert summary["commands"] == ["knee_cmd"] == list(hsom_ros.load(tmp_path / "a").commands)
    assert all("knee_cmd" not in alarm["channels"] for alarm in summary["alarms"])
    assert "Commands: knee_cmd." in hsom("info", tmp_path / "a").output
    assert replay(table, tmp_path / "b", "--model", tmp_path / "a")[1]["commands"] == ["knee_cmd"]
    changed = hsom("replay", table, "--model", tmp_path / "a", "--command", "hip")
    assert changed.exit_code == 1 and "another command setting" in changed.output
    _, summary = replay(table, tmp_path / "c", "--command", "none")
    assert summary["alarms"][0]["channels"][0] == "knee_cmd"
    assert "holds 'hpi'" in replay(table, tmp_path / "d", "--command", "hpi")[1]["notices"][0]


def test_a_bag_in_which_no_command_was_given_is_still_the_same_robot(tmp_path):
    def events(*topics):
        messages = [wrench(0, *row) for row in gait(400)]
        return sorted((e for t in topics for e in steady(t, messages, 10)), key=lambda e: e[1])

    driven = write_bag(tmp_path / "driven", events("/force", "/cmd_a", "/cmd_b"))
    hsom("learn", driven, "--out", tmp_path / "model")
    idle = write_bag(tmp_path / "idle", events("/force"))
    _, summary = replay(idle, tmp_path / "out", "--model", tmp_path / "model", "--frozen")
    assert not summary["alarms"]


def test_a_launch_argument_lists_commands():
    assert AttachConfig.spell_out({"command": "/a,/b"}) == {"sampler.command": ["/a", "/b"]}
