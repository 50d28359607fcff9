"""The docs are true: their examples run, and their links, commands and reference are current."""

import doctest
import re
import shlex
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

import click
import pytest
from messages import Sampled, make, steady
from replay_helpers import hsom
from rosbags.highlevel import AnyReader

from docs.generate import commands, settings
from hsom_ros.common.config_file import read_config
from hsom_ros.common.settings import Settings
from hsom_ros.replay.example import write_example
from hsom_ros.streams import meanings

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
STALE = "The page is out of date. Run: python -m docs.generate"


def text(page):
    return PAGES[page].read_text("utf-8")


def blocks(page, *languages):
    return [body for language, body in FENCE.findall(text(page)) if language in languages]


def shell_commands(script):
    for line in re.split(r"\n|&&|; do |; done", script):
        if words := shlex.split(line, comments=True):
            yield words


def run_python(source):
    exec(compile(source, "<the page's blocks>", "exec"), {"__name__": "__main__"})


@pytest.fixture
def sandbox(tmp_path, monkeypatch):
    """An empty folder, and tables that an example may add to."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(meanings, "SENSORS", dict(meanings.SENSORS))
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_python_blocks_of_a_page_run_in_order(page, sandbox):
    source = "\n".join(blocks(page, "python"))
    for bag, weak_joint in {"example_bag": "elbow", "healthy_bag": None}.items():
        if bag in source:
            write_example(bag, weak_joint)
    run_python(source)


def test_the_new_message_type_gives_the_channel_that_its_recipe_says(sandbox):
    run_python(blocks("extending", "python")[0])
    fixes = [make("sensor_msgs/NavSatFix", altitude=i % 7.0) for i in range(200)]
    fixes[-1].status.status = -1
    got = Sampled(steady("/fix", fixes))
    assert list(got.layout.names) == ["/fix.altitude"]
    assert got.rows[-2:, 0] == pytest.approx([198 % 7, float("nan")], nan_ok=True)


def modules_with_examples():
    paths = [path for path in sorted(ROOT.glob("hsom_ros/**/*.py")) if ">>> " in path.read_text()]
    return [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in paths]


@pytest.mark.parametrize("module", modules_with_examples())
def test_the_examples_in_docstrings_hold(module, sandbox):
    failed, tried = doctest.testmod(import_module(module))
    assert tried and not failed


def anchors(path):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", path.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    broken = []
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"\s]+)', FENCE.sub("", text(page))):
        name, _, anchor = link.partition("#")
        target = PAGES[page].parent / name if name else PAGES[page]
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def check_command(words):
    """Parse a command line as hsom or launch would, and run nothing."""
    if words[0] == "hsom" and not words[1].startswith("-"):
        numbers = [word.replace("$seed", "1") for word in words[2:]]
        commands.all_commands()[words[1]].make_context(words[1], numbers)
    elif words[:3] == ["ros2", "launch", "hsom_ros"]:
        kind = settings.graphs()[words[3].removesuffix(".launch.py")]
        given = dict(word.split(":=") for word in words[4:] if ":=" in word)
        given = {k: v for k, v in given.items() if k not in ("config", "params_file", "required")}
        read_config(kind, None, kind.spell_out(given))


@pytest.mark.parametrize("page", PAGES)
def test_every_command_on_a_page_exists_with_its_flags(page):
    for words in shell_commands("\n".join(blocks(page, "bash", "sh"))):
        check_command(words)


@pytest.mark.parametrize("name", commands.all_commands())
def test_every_help_has_an_example_of_its_command(name):
    example = hsom(name, "--help").output.partition("Example: ")[2]
    examples = [words for words in shell_commands(example) if words[:2] == ["hsom", name]]
    assert examples
    for words in examples:
        check_command(words)


def test_a_wrong_flag_or_argument_would_be_noticed():
    with pytest.raises(click.NoSuchOption):
        check_command(["hsom", "attach", "--outt", "x"])
    with pytest.raises(ValueError, match="stemm"):
        check_command(["ros2", "launch", "hsom_ros", "tiger.launch.py", "stemm:=2"])


def test_without_ros_each_command_that_needs_it_gives_the_install_command(tmp_path):
    lines = ["attach /imu", "tiger --ros", "crawler --ros", "drive", "node tiger robot"]
    script = f"""
import sys
sys.modules["rclpy"] = None  # As if it were not installed.
from click.testing import CliRunner
from hsom_ros.cli.main import main
for line in {lines}:
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    print(result.exit_code, result.output.splitlines()[-1])
"""
    said = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert len(re.findall(r"^1 .*pip install '\.\[ros\]'$", said, re.MULTILINE)) == len(lines)


def test_the_pages_of_commands_and_settings_are_current():
    assert text("commands") == commands.page(), STALE
    assert text("settings") == settings.page(), STALE


def test_every_class_of_settings_is_on_their_page():
    kinds = Settings.__subclasses__()
    for kind in kinds:
        kinds += kind.__subclasses__()
        assert not kind.__module__.startswith("hsom_ros") or f"## {kind.__name__}\n" in text(
            "settings"
        )


@pytest.mark.ros
def test_the_page_of_topics_is_current():
    from docs.generate import topics

    assert text("topics") == topics.page(), STALE


def tutorial(*start):
    found = shell_commands("\n".join(blocks("tutorial", "bash")))
    return [words for words in found if words[: len(start)] == list(start)]


@pytest.fixture(scope="module")
def tutorial_folder(tmp_path_factory):
    """Run the steps that need no ROS. Return where, and what they printed."""
    folder = tmp_path_factory.mktemp("tutorial")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        results = [hsom(*words[1:]) for words in tutorial("hsom") if words[1] != "attach"]
    assert not any(result.exit_code for result in results)
    return folder, "".join(result.output for result in results)


def test_the_tutorial_prints_what_it_shows(tutorial_folder):
    folder, printed = tutorial_folder
    shown = re.compile(r" ticks over |^Learned |^That much ")
    verdicts = [line for line in printed.splitlines() if shown.search(line)]
    assert verdicts == "".join(blocks("tutorial", "text")).splitlines()
    assert re.search(r"^  150\.\d+ s to the end.*?: /joint_states.elbow", printed, re.MULTILINE)
    for report in re.findall(r"`(\S+/report.html)`", text("tutorial")):
        assert (folder / report).is_file()


def recorded_joint_states(bag):
    """Return each message, with its seconds from the bag's start."""
    from rclpy.serialization import deserialize_message
    from sensor_msgs.msg import JointState

    with AnyReader([bag]) as reader:
        return [
            ((recorded - reader.start_time) / 1e9, deserialize_message(bytes(raw), JointState))
            for connection, recorded, raw in reader.messages()
            if connection.topic == "/joint_states"
        ]


@pytest.mark.ros
def test_the_tutorials_player_publishes_the_bag(tutorial_folder, bench, wall_clock):
    ((_, player, bag, _),) = tutorial("python")
    recorded = [message for _, message in recorded_joint_states(tutorial_folder[0] / bag)]
    heard = bench.collect(type(recorded[0]), "/joint_states")
    command = [sys.executable, ROOT / player, bag, "40"]
    subprocess.run(command, cwd=tutorial_folder[0], check=True, timeout=180)
    bench.until(lambda: len(heard) >= 50)
    remaining = iter(recorded)
    assert all(message in remaining for message in heard)  # In order, though some may be lost.


@pytest.mark.ros
def test_the_tutorials_monitor_names_the_elbow_of_a_live_robot(tutorial_folder, bench, monkeypatch):
    from hsom_ros.graphs.graph import build_graph
    from hsom_ros.ros import processes
    from hsom_ros.ros.runner import make_nodes

    def run_on_the_bench(config, ros_arguments):
        for node in make_nodes(build_graph(config)):
            bench.add(node).start()

    monkeypatch.chdir(tutorial_folder[0])
    monkeypatch.setattr(processes, "run_nodes", run_on_the_bench)
    (attach,), ((_, _, bag, speed),) = tutorial("hsom", "attach"), tutorial("python")
    assert hsom(*attach[1:], "--namespace", bench.namespace).exit_code == 0
    recorded = recorded_joint_states(Path(bag))
    publisher = bench.user.create_publisher(type(recorded[0][1]), "/joint_states", 100)
    bench.until(publisher.get_subscription_count)
    started = time.monotonic()
    for seconds, message in recorded:
        bench.spin(started + seconds / float(speed) - time.monotonic())
        publisher.publish(message)
    assert re.match(
        r"Alarm \((?!missing)\w+\): /joint_states.elbow", bench.diagnostics["monitor"].message
    )
    bench.until(lambda: bench.says("sensor", "/joint_states is stale"))
