"""What a frozen agent does, which cannot learn its way out of a mistake."""

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.toy_text import CliffWalkingEnv

from hsom_ros import Agent
from hsom_ros.envs.tiger_maze import TigerMaze

each_seed = pytest.mark.parametrize("seed", range(3))


def frozen_after(env, steps, seed):
    agent = Agent(env.observation_space, env.action_space, seed)
    agent.learn(env, steps)
    agent.learning = False
    return agent


@each_seed
def test_it_takes_the_shortest_way_where_no_memory_is_needed(seed):
    env = CliffWalkingEnv()
    assert set(frozen_after(env, 20_000, seed).learn(env, 200)) == {-13}


@each_seed
def test_it_keeps_to_its_memory_where_only_a_late_reward_shows_the_need(seed):
    """Only the second action counts, and its reward comes seven steps later, whatever they hold."""
    agent, random = Agent(spaces.Discrete(4), spaces.Discrete(2), seed), np.random.default_rng(seed)

    def play(cue):
        agent.start(cue)
        right = agent.step(2, 0.0) == cue
        for _ in range(3):
            agent.step(3, 0.0)
            agent.step(2, 0.0)
        agent.step(3, float(right), True)
        return right

    for cue in random.integers(2, size=2000):
        play(cue)
    agent.learning = False
    assert play(0) and play(1)


@each_seed
def test_it_finds_a_way_on_when_its_habit_meets_a_wall(seed):
    agent = frozen_after(TigerMaze(layout=["#S#", "#.#", "W.E"]), 5000, seed)
    bent = TigerMaze(layout=["#S###", "#..##", "##.##", "#W.E#"])
    assert len(agent.learn(bent, 3000)) > 10


@each_seed
def test_it_stays_still_where_every_move_costs(seed):
    agent = Agent(spaces.Discrete(1), spaces.Discrete(3), seed)
    action = agent.start(0)
    for _ in range(5000):
        action = agent.step(0, -float(action != 1))
    agent.learning = False
    assert {agent.start(0), *(agent.step(0, 0.0) for _ in range(2000))} == {1}


@each_seed
def test_it_never_looks_twice_in_one_place_where_that_never_pays(seed):
    agent = Agent(spaces.Discrete(2), spaces.Discrete(20), seed)
    random = np.random.default_rng(seed)

    def search():
        prizes, looks = set(random.choice(20, 5, replace=False)), [agent.start(0)]
        for left in range(20, 0, -1):
            found = looks[-1] in prizes
            prizes.discard(looks[-1])
            looks.append(agent.step(found, found - 0.25, left == 1))
        return looks[:-1]

    for _ in range(300):
        search()
    agent.learning = False
    assert len(set(search())) == 20
