"""The live view, through a real pseudo-terminal."""

import json
import subprocess
import termios

import pytest
from pty_bench import Terminal
from rich.cells import cell_len

from hsom_ros.graphs.graph import build_graph
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.views.panels import draw_view
from hsom_ros.views.screen import LINES_HELD

TIGER = ("-m", "hsom_ros", "tiger", "--watch")
PROGRAM = """
import os, pathlib, subprocess
from hsom_ros.views.terminal import live_view, show
with live_view():
    show("sensor", topics=[["/imu", 100, 0]], others=0, trouble="")
"""
HOSTILE = "[red]x[/] \x1b[2J\n機器人" * 9
ACTIVITY = {"ticks": 7, "rate": 10.0, "layers": [["layer_1", 256, 3.0, 255, [0, 255]]]}
FACTS = {
    "sensor": {"topics": [[HOSTILE, 0.0, 3]], "others": 2, "trouble": HOSTILE},
    "monitor": {
        "status": "Alarm",
        "learning": False,
        "novelty": [0.0, 0.5, 1e30],
        "state": HOSTILE,
        "activity": ACTIVITY,
        "alarms": [["12:00:00", None, 2.0, "stuck", HOSTILE], ["11:00:00", 1.5, 2.0, "jolt", "a"]],
    },
}


def program(folder, *lines):
    return Terminal(folder, "-c", PROGRAM + "".join(f"    {line}\n" for line in lines))


def drawn(shown, width=100, height=30):
    return "".join(piece.text for piece in draw_view(shown, width, height).segments)


def test_the_maze_shows_in_a_narrow_terminal_and_ctrl_c_clears_it(tmp_path):
    with Terminal(tmp_path, *TIGER, "--stem", 10_000, "--agent", "event", columns=34) as terminal:
        terminal.shows("of 20,000", "steps/s", "layer_1", "layer_4", "of 10,001", "         @")
        terminal.type("\x03")
        assert terminal.finish() == 130
        assert terminal.lines[-1] == "Stopped."
        assert "Traceback" not in terminal.text


def test_a_blocked_terminal_neither_stops_nor_changes_a_run(tmp_path):
    build_graph(TigerConfig(steps=3000, trace=str(tmp_path / "plain.csv"))).run_locally()
    result = tmp_path / "result.json"
    arguments = ("--steps", 3000, "--rate", 0, "--trace", "watched.csv", "--json")
    with result.open("w") as file, Terminal(tmp_path, *TIGER, *arguments, stdout=file) as terminal:
        termios.tcflow(terminal.device, termios.TCOOFF)
        terminal.until(result.read_text)
        assert "right turns" not in terminal.text
        termios.tcflow(terminal.device, termios.TCOON)
        assert terminal.finish() == 0
        assert "3,000 of 3,000 steps" in terminal.text
    assert json.loads(result.read_text())["steps"] == 3000
    assert (tmp_path / "watched.csv").read_bytes() == (tmp_path / "plain.csv").read_bytes()


def test_a_flood_of_lines_is_bounded_and_the_loss_is_named(tmp_path):
    flood = f"input(); os.write(2, b'a line of a flood\\n' * {4 * LINES_HELD} + b'last\\n')"
    with program(tmp_path, flood, "pathlib.Path('done').touch()") as terminal:
        terminal.shows("/imu")
        termios.tcflow(terminal.device, termios.TCOOFF)
        terminal.type("\n")
        terminal.until((tmp_path / "done").exists)
        termios.tcflow(terminal.device, termios.TCOON)
        seen = bytearray()
        with open(terminal.keys, "rb", buffering=0, closefd=False) as output:
            while b"last" not in seen:
                seen += output.read(2**16)
    assert b"lines were dropped while the terminal was blocked" in seen
    assert seen.count(b"\n") < 3 * LINES_HELD


def test_lines_from_anywhere_stay_whole_above_the_view_and_an_error_ends_it(tmp_path):
    lines = (
        "print('[bold]printed[/bold]')",
        "os.write(2, b'written \\x1b[2J\\xff\\n')",
        "subprocess.run(['sh', '-c', 'echo from a child >&2'])",
        "while not os.path.exists('go'): os.system('sleep 0.02')",
        "raise ValueError('the end')",
    )
    logged = ["[bold]printed[/bold]", "written \\x1b[2J\ufffd", "from a child"]
    with program(tmp_path, *lines) as terminal:
        terminal.until(lambda: terminal.lines[:4] == [*logged, "─" * 99])
        (tmp_path / "go").touch()
        assert terminal.finish() == 1
        assert terminal.lines[:3] == logged
        assert terminal.lines[-1] == "ValueError: the end"


def test_lines_go_on_plain_if_the_view_is_killed(tmp_path):
    with program(tmp_path, "input()", "show('sensor')", "print('still here')") as terminal:
        terminal.shows("/imu")
        (screen,) = terminal.process.children()
        screen.kill()
        terminal.until(lambda: not screen.is_running())
        terminal.type("\n")
        terminal.shows("still here")
        assert terminal.process.wait(60) == 0
        assert '"sensor"' not in terminal.text


def test_piped_output_stays_plain(tmp_path):
    with Terminal(tmp_path, *TIGER, "--steps", 100, stdout=subprocess.PIPE) as terminal:
        assert terminal.finish() == 0
        assert "no live view" in terminal.text
        output = terminal.process.communicate()[0].decode()
    assert output.startswith("The feed_up agent")
    assert output.replace("\n", "").isprintable()


@pytest.mark.parametrize(("width", "height"), [(2, 2), (12, 5), (40, 9), (80, 24), (300, 80)])
def test_the_view_fits_any_terminal_and_names_stay_text(width, height):
    view = drawn({name: (0, facts) for name, facts in FACTS.items()}, width, height)
    lines = view.split("\n")
    assert len(lines) < height
    assert all(cell_len(line) < width and line.isprintable() for line in lines)
    if width >= 80:
        assert view.count("[red]x[/] \\x1b[2J\\n") >= 4
        assert "Alarm, frozen" in view
        assert "stuck, standing" in view


@pytest.mark.parametrize(("width", "height"), [(8, 7), (30, 10), (100, 30)])
def test_the_robot_stays_in_sight_in_a_small_terminal(width, height):
    cells = ["." * 33] * 10 + ["." * 30 + "R.G"]
    facts = {"cells": cells, "place": "", "summary": [["step", "1"]], "activity": ACTIVITY}
    assert "@" in drawn({"maze": (0, facts)}, width, height).split("\n")[-1]


def test_old_facts_do_not_pass_for_the_present():
    view = drawn({"monitor": (12, FACTS["monitor"] | {"status": "Normal"})})
    assert "No news for 12 s" in view
    assert "Normal" not in view
