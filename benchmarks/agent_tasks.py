"""Tasks for the event-driven agent that no package provides, and its tabular peer.

The compiled loops are not cached: a cache would not notice a change to the agent that they call.
"""

import gymnasium
import numba
import numpy as np
from gymnasium import spaces

from hsom_ros.core.flags import EPISODE_END, RESET
from hsom_ros.models.agent.step import WHOLE, agent_step

NORTH, EAST, SOUTH, WEST = range(4)


class BakkerMaze(gymnasium.Env):
    """Bakker's T-maze: 4 for the right turn, -0.1 for the wrong one or a bump, no time limit."""

    observation_space = spaces.Box(0, 1, (3,))
    action_space = spaces.Discrete(4)

    def __init__(self, cells, noisy=False):
        self.cells, self.noisy, self.swapped = cells, noisy, False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.east = 0, self.np_random.random() < 0.5
        return self._observe(), {}

    def step(self, action):
        if self.place == self.cells and action in (EAST, WEST):
            correct = bool(action == EAST) == (self.east != self.swapped)
            return self._observe(), 4.0 if correct else -0.1, True, False, {"correct": correct}
        goal = self.place + int(action == SOUTH) - int(action == NORTH)
        bumped = goal == self.place or not 0 <= goal <= self.cells
        self.place = self.place if bumped else goal
        return self._observe(), -0.1 * bumped, False, False, {}

    def _observe(self):
        if self.place == 0:
            bits = self.east, 1, not self.east
        elif self.place == self.cells:
            bits = 0, 1, 0
        else:
            bits = (
                (self.np_random.random(), 0, self.np_random.random()) if self.noisy else (1, 0, 1)
            )
        return np.array(bits, np.float32)


@numba.njit
def _look(row, place, cells, east, action, noise, random):
    row[0], row[2] = place > 0, place < cells
    row[1] = row[3] = place == cells
    row[4], row[5] = place == 0 and not east, place == 0 and east
    if place < 0:  # The end of an arm is open only toward the junction.
        row[2], row[(action + 2) % 4] = 0, 1
    for channel in range(row.size if noise else 0):
        row[channel] = np.float32(random.normal(row[channel], noise))


@numba.njit
def play_corridor(agent, random, cells, noise, boundaries, steps, flags):
    """Play `TigerMaze(cells, noise=noise)` as `Agent.learn` would, many times faster.

    Without `boundaries`, the agent is not told that a trial has ended. Returns the right turns and
    all turns.
    """
    row = np.zeros(6)
    right = turns = step = place = action = 0
    east, starts = False, True
    while step < steps:
        reward, tick = 0.0, RESET
        if starts:
            place, east, starts = 0, random.random() >= 0.5, False
        else:
            step, tick = step + 1, 0
            if place == cells and action in (EAST, WEST):
                reward = 1.0 * ((action == EAST) == east)
                right, turns = right + int(reward), turns + 1
                if boundaries:
                    place, starts, tick = -1, True, EPISODE_END
                else:
                    place, east = 0, random.random() >= 0.5
            else:
                place = min(cells, max(0, place + (action == SOUTH) - (action == NORTH)))
        _look(row, place, cells, east, action, noise, random)
        action = agent_step(agent, row, reward, tick | flags, np.int64(WHOLE))
    return right, turns


@numba.njit
def play_noise(agent, random, channels, steps):
    """Feed one endless episode of random observations and rewards."""
    row = np.zeros(channels)
    for step in range(steps):
        for channel in range(channels):
            row[channel] = int(16 * random.random())
        agent_step(agent, row, random.random() - 0.5, RESET * (step == 0), np.int64(WHOLE))


class QTable:
    """Tabular Q-learning, with the interface of `Agent.learn`."""

    def __init__(self, env, seed, rate, discount=0.99, exploration=0.1):
        self.values = [[0.0] * env.action_space.n for _ in range(env.observation_space.n)]
        self.settings, self.seed, self.learning = (rate, discount, exploration), seed, True

    def learn(self, env, steps):
        rate, discount, exploration = self.settings
        self.seed += 1000
        state, returns, total = env.reset(seed=self.seed)[0], [], 0.0
        for explore, pick in np.random.default_rng(self.seed).random((steps, 2)).tolist():
            values = self.values[state]
            least = -np.inf if self.learning and explore < exploration else max(values)
            choices = [action for action, value in enumerate(values) if value >= least]
            action = choices[int(pick * len(choices))]
            state, reward, terminated, truncated, _ = env.step(action)
            target = reward + (0 if terminated else discount * max(self.values[state]))
            values[action] += self.learning * rate * (target - values[action])
            total += reward
            if terminated or truncated:
                returns.append(total)
                state, total = env.reset()[0], 0.0
        return returns
