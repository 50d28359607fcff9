import json
import signal

import gymnasium
import numpy as np
import pytest
from click.testing import CliRunner
from gymnasium.utils.env_checker import check_env

from hsom_ros import Agent, InputError, load
from hsom_ros.cli.main import main
from hsom_ros.envs.tiger_maze import TigerMaze

NORTH, EAST, SOUTH, WEST = range(4)
MAZE = "hsom_ros/TigerMaze-v0"
DRAWING = """
    #S.C
    #.##
    W..E
"""


def hsom(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.filterwarnings("ignore:.*(infinity|render modes)")
@pytest.mark.parametrize(
    "options", [{"noise": 0.1}, {"longest_stem": 9}, {"distractors": 0.5}, {"layout": DRAWING}]
)
def test_each_variant_of_the_maze_passes_the_checker(options):
    check_env(TigerMaze(**options))


def test_noise_and_false_cues_come_as_often_as_asked():
    env = TigerMaze(5000, noise=0.1, distractors=0.2)
    env.reset(seed=0)
    seen = np.array([env.step(SOUTH)[0] for _ in range(4000)])
    assert seen[:, :4].std(axis=0) == pytest.approx(0.1, abs=0.01)
    assert seen.mean(axis=0) == pytest.approx([1, 0, 1, 0, 0.1, 0.1], abs=0.02)


def test_the_stem_takes_every_length_in_its_range():
    env, lengths = TigerMaze(2, longest_stem=4), set()
    for seed in range(30):
        env.reset(seed=seed)
        lengths.add(next(moves for moves in range(1, 9) if env.step(SOUTH)[0][EAST]))
    assert lengths == {2, 3, 4}


@pytest.mark.parametrize(
    "drawing", [DRAWING, DRAWING.replace("\n", "\r\n"), DRAWING.lower().split()]
)
def test_a_drawn_maze_shows_its_cue_at_c_and_pays_at_the_named_end(drawing):
    env = TigerMaze(layout=drawing)
    assert env.reset(seed=0)[0].tolist() == [0, 1, 1, 0, 0, 0]
    west = [env.step(EAST)[0] for _ in range(2)][-1][4]
    moves = [WEST, WEST, SOUTH, SOUTH, *([WEST] if west else [EAST, EAST])]
    assert [env.step(move) for move in moves][-1][1:] == (1, True, False, {"correct": True})
    assert env.layout.shortest == 8


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"layout": "W.E"}, "one S, not 0"),
        ({"layout": "WS#E"}, "no way from S to E"),
        ({"layout": "WSxE"}, "Row 1, column 3"),
        ({"layout": "WSE", "stem": 3}, "either a layout"),
        ({"stem": 5, "longest_stem": 4}, "longest_stem must be"),
        ({"render_mode": "human"}, "render_mode must be 'ansi' or None"),
        ({"noise": float("nan")}, "noise must be"),
    ],
)
def test_a_bad_maze_is_refused(options, named):
    with pytest.raises(InputError, match=named):
        TigerMaze(**options)


def test_tiger_gives_the_result_of_the_library_s_agent():
    arguments = ["--agent=event", "--stem=6", "--noise=0.05", "--steps=8000", "--seed=3", "--json"]
    result = json.loads(hsom("tiger", *arguments).stdout)
    env = TigerMaze(6, noise=0.05)
    returns = Agent(env.observation_space, env.action_space, 3).learn(env, 8000)
    assert (result["episodes"], result["correct"]) == (len(returns), np.mean(returns[-100:]))
    assert result["correct"] > 0.8


def test_train_saves_an_agent_and_its_curve_and_keeps_earlier_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = hsom("train", MAZE, "--option", "stem=5", "--steps", 10_000, "--json")
    folder = tmp_path / json.loads(run.stdout)["out"]
    assert json.loads(run.stdout)["test_return"] == 1
    assert "5,000 of 10,000 steps: mean return" in run.stderr
    assert (folder / "learning_curve.png").read_bytes().startswith(b"\x89PNG")
    curve = np.genfromtxt(folder / "learning_curve.csv", delimiter=",", names=True)
    assert np.nanmean(curve["mean_return"][:10]) < 0.8 < np.nanmean(curve["mean_return"][-10:])
    assert load(folder / "agent.npz").learning

    more = ["--option", "stem=5", "--steps", 10, "--model", folder / "agent.npz"]
    assert "already holds agent.npz" in hsom("train", MAZE, *more, "--out", folder).stderr
    assert "no exploring: 1." in hsom("train", MAZE, *more).stdout
    assert len(list(tmp_path.iterdir())) == 2
    assert "This agent acts in" in hsom("train", "CartPole-v1", *more[2:]).stderr


class SignalledMaze(TigerMaze):
    """Sends this process a signal, or fails, after a set number of steps."""

    steps_left, trouble = -1, None

    def step(self, action):
        SignalledMaze.steps_left -= 1
        if self.steps_left == 0:
            if self.trouble is None:
                return *super().step(action)[:1], float("nan"), False, False, {}
            signal.raise_signal(self.trouble)
        return super().step(action)


gymnasium.register("SignalledMaze-v0", SignalledMaze)


def train_with_trouble(trouble, folder):
    SignalledMaze.steps_left, SignalledMaze.trouble = 2500, trouble
    options = ["--option", "stem=3", "--option", "noise=0.1", "--steps", 6000]
    return hsom("train", "SignalledMaze-v0", *options, "--out", folder), options


def test_a_run_that_is_stopped_and_resumed_equals_an_unbroken_one(tmp_path):
    stopped, options = train_with_trouble(signal.SIGINT, tmp_path / "a")
    assert stopped.exit_code == 130
    assert f"every 60 s in {tmp_path / 'a' / 'checkpoints'}" in stopped.stderr
    assert 2500 < load(tmp_path / "a" / "checkpoints").steps < 4500
    again = stopped.stderr.split("To finish: hsom ")[1].splitlines()[0].split()
    assert "keeps its steps" in hsom(*again, "--steps", 7000).stderr
    assert "learned 'SignalledMaze-v0'" in hsom("train", MAZE, *again[2:]).stderr
    assert hsom(*again).exit_code == 0
    hsom("train", "SignalledMaze-v0", *options, "--out", tmp_path / "b")
    resumed, unbroken = (load(tmp_path / run / "agent.npz").arrays() for run in "ab")
    assert all(np.array_equal(resumed[name], unbroken[name]) for name in unbroken)
    assert len({(tmp_path / run / "learning_curve.csv").read_text() for run in "ab"}) == 1


def test_an_environment_that_fails_costs_nothing_learned(tmp_path):
    failed, _ = train_with_trouble(None, tmp_path)
    assert (failed.exit_code, "not nan" in failed.stderr) == (1, True)
    assert "Saved 2,499 steps" in failed.stderr
    assert load(tmp_path / "checkpoints").steps == load(tmp_path / "agent.npz").steps > 2499


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["train", "CartPol-v1"], "CartPole"),
        (["train", "absent:Task-v0"], "No module named 'absent'"),
        (["train", "Pendulum-v1"], "not Box"),
        (["train", MAZE, "--option", "stem"], "NAME=VALUE"),
        (["train", MAZE, "--option", "stems=2"], "stems"),
        (["train", MAZE, "--model", "absent.npz"], "Cannot read absent.npz"),
        (["train", MAZE, "--resume", "absent"], "absent holds no checkpoints"),
        (["drive"], "Give channels and actions"),
        (["drive", "--channels", 1, "--actions", 2, "--safe-action", 2], "must be below 2"),
        (["drive", "--model", "absent.npz"], "Cannot read absent.npz"),
    ],
)
def test_a_bad_command_gives_one_line_and_no_files(arguments, named, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = hsom(*arguments)
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
    assert named in result.stderr
    assert not list(tmp_path.iterdir())
