import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from click.testing import CliRunner
from gymnasium.utils.env_checker import check_env

from hsom_ros import ThesisAgent, load
from hsom_ros.cli.main import main
from hsom_ros.common.config_file import read_config
from hsom_ros.envs.maze_score import MazeScore
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.models.thesis_agent.config import ThesisConfig

NORTH, EAST, SOUTH, WEST = range(4)
THESIS_4X4 = Path(__file__).parents[2] / "config/thesis_4x4.yaml"


def maze(**lengths):
    return gymnasium.make("hsom_ros/TigerMaze-v0", **lengths)


def play(agent, steps, stem=1, arm=1):
    score = MazeScore(stem + arm + 4)
    agent.learn(maze(stem=stem, arm=arm), steps, lambda _, info: score.record(info.get("correct")))
    return score


def tiger(*arguments):
    return CliRunner().invoke(main, ["tiger", *map(str, arguments)], catch_exceptions=False)


def test_the_maze_passes_the_checker():
    check_env(maze(stem=3, arm=2).unwrapped)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("obeys", [True, False])
def test_the_cue_shows_only_at_the_start_and_names_the_paying_arm(seed, obeys):
    env = maze(stem=2, arm=2)
    start, _ = env.reset(seed=seed)
    assert start[:4].tolist() == [0, 0, 1, 0]
    assert start[4] != start[5]
    turn = WEST if start[4] == obeys else EAST
    steps = [env.step(action) for action in (NORTH, SOUTH, EAST, SOUTH, turn, turn)]
    assert [step[0].tolist() for step in steps[:5]] == [
        start.tolist(),
        [1, 0, 1, 0, 0, 0],
        [1, 0, 1, 0, 0, 0],
        [1, 1, 0, 1, 0, 0],
        [0, 1, 0, 1, 0, 0],
    ]
    assert [step[1:3] for step in steps] == [(0, False)] * 5 + [(obeys, True)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("stem", "arm"), [(1, 1), (2, 1)])
def test_the_agent_solves_a_maze_that_needs_its_memory(stem, arm, seed):
    assert play(ThesisAgent(6, 4, seed=seed), 8000, stem, arm).solved
    control = ThesisAgent(6, 4, config=ThesisConfig(remember=False), seed=seed)
    assert play(control, 8000, stem, arm).correct < 0.7


def test_the_temporal_rule_and_the_4x4_maps_solve_the_short_maze():
    small = read_config(TigerConfig, THESIS_4X4).thesis
    for rule, config in (("temporal", None), ("feed_up", small)):
        assert sum(play(ThesisAgent(6, 4, rule, config, s), 12_000).solved for s in range(3)) >= 2


def test_delayed_values_change_only_on_their_period():
    agent = ThesisAgent(6, 4, config=ThesisConfig(value_period=500))
    play(agent, 500)
    assert not agent.policy.values.any()
    play(agent, 1)
    assert agent.policy.values.any()


def test_a_frozen_agent_makes_no_wrong_turn_and_learns_nothing():
    agent = ThesisAgent(6, 4)
    play(agent, 6000)
    agent.learning = False
    weights, values = agent.layers[1].weights, agent.policy.values.copy()
    assert play(agent, 1000).correct == 1
    assert np.array_equal(agent.layers[1].weights, weights)
    assert np.array_equal(agent.policy.values, values)


def test_a_loaded_agent_carries_on_as_the_saved_one(tmp_path):
    agent = ThesisAgent(6, 4, "temporal", ThesisConfig(random_steps=100), seed=2)
    play(agent, 500)
    agent.save(tmp_path / "agent.npz")
    loaded = load(tmp_path / "agent.npz")
    assert vars(play(agent, 500)) == vars(play(loaded, 500))
    assert np.array_equal(agent.policy.values, loaded.policy.values)


def test_the_command_gives_the_library_s_result_as_json():
    result = json.loads(tiger("--steps", 3000, "--seed", 4, "--stem", 2, "--json").stdout)
    score = play(ThesisAgent(6, 4, seed=4), 3000, stem=2)
    assert (result["correct"], result["episodes"]) == (score.correct, score.episodes)


def test_the_command_shows_progress_and_says_when_a_maze_is_too_long():
    result = tiger("--steps", 2000, "--stem", 6)
    assert "1,000 of 2,000 steps" in result.stderr
    assert "did not solve the 6+1 maze" in result.stdout
    assert "longer than the agent can remember" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--stem", 0], "stem must be at least 1, not 0."),
        (["--steps", "many"], "steps must be a whole number, not 'many'."),
        (["--agent", "feedup"], "Did you mean 'feed_up'?"),
        (["--namespace", "my robot"], "namespace must be"),
        (["--config", "absent.yaml"], "absent.yaml: No such file"),
        (["--trace", "absent/trace.csv"], "absent/trace.csv: No such file"),
    ],
)
def test_a_bad_flag_gives_one_line(arguments, named):
    result = tiger(*arguments)
    assert result.exit_code == 1
    assert len(result.stderr.splitlines()) == 1
    assert named in result.stderr


def test_a_trace_replaces_only_another_trace(tmp_path):
    (notes := tmp_path / "notes.csv").write_text("mine")
    assert "is no trace of such a run" in tiger("--trace", notes).stderr
    assert notes.read_text() == "mine"
    for _ in range(2):
        assert tiger("--steps", 10, "--trace", tmp_path / "trace.csv").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "settings"),
    [({"maze": "2+3"}, {"stem": "2", "arm": "3"}), ({"stem": "4"}, {"stem": "4"})],
)
def test_the_launch_argument_maze_sets_both_lengths(arguments, settings):
    assert TigerConfig.spell_out(arguments) == settings
