import gymnasium
import numpy as np
import pytest

import hsom_ros
from hsom_ros import InputError, PhaseAgent
from hsom_ros.envs.maze_score import MazeScore
from hsom_ros.models.phase.config import PhaseAgentConfig


def new_agent(stem, seed=0, **settings):
    env = gymnasium.make("hsom_ros/TigerMaze-v0", stem=stem)
    config = PhaseAgentConfig().overridden(settings)
    return env, PhaseAgent(env.observation_space, env.action_space, seed, config)


def right_turns(stem, seed, **settings):
    env, agent = new_agent(stem, seed, **settings)
    score = MazeScore(stem + 1)
    agent.learn(env, 8000, lambda _, info: score.record(info.get("correct")))
    return score.correct


def test_the_cell_alone_carries_the_cue_to_the_junction():
    assert np.mean([right_turns(3, seed) for seed in range(3)]) >= 0.9
    assert np.mean([right_turns(3, seed, **{"map.merge.depth": 0}) for seed in range(3)]) < 0.65


def test_a_saved_agent_carries_on_exactly_and_a_frozen_one_keeps_its_values(tmp_path):
    env, agent = new_agent(2)
    agent.learn(env, 501)
    agent.save(tmp_path / "agent.npz")
    loaded = hsom_ros.load(tmp_path / "agent.npz")
    assert agent.learn(env, 500) == loaded.learn(env, 500)
    values = agent.policy.values.copy()
    np.testing.assert_array_equal(loaded.policy.values, values)
    agent.learning = False
    agent.learn(env, 200)
    np.testing.assert_array_equal(agent.policy.values, values)


def test_a_bad_reward_is_refused():
    env, agent = new_agent(1)
    observation, _ = env.reset(seed=0)
    agent.start(observation)
    with pytest.raises(InputError, match="finite number, not nan"):
        agent.step(observation, float("nan"))
