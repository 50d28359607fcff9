"""Small tasks that had no part in choosing the agent's design. Each knows its best action."""

import itertools
from functools import partial

import gymnasium
import numpy as np
from gymnasium import spaces


class Task(gymnasium.Env):
    """Subclasses give `begin`, `move`, `observe` and `best_action`."""

    limit = 50

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        self.begin()
        return self.observe(), {}

    def step(self, action):
        self.steps += 1
        reward, terminated = self.move(action)
        return self.observe(), reward, terminated, self.steps >= self.limit, {}


class Grid(Task):
    """Cross 6 by 6 cells from a random one, past four pits. One move in five goes astray."""

    limit = 100
    PITS, GOAL = frozenset({(1, 3), (3, 1), (3, 4), (4, 2)}), (5, 5)
    CELLS = tuple(itertools.product(range(6), repeat=2))

    def __init__(self, pay=(-0.02, -1.0, 1.0), diagonal=False, noisy=False, delayed=False):
        self.pay, self.noisy, self.delayed = pay, noisy, delayed  # A step, a pit and the goal.
        self.observation_space = place = spaces.MultiDiscrete([6, 6])
        if noisy:
            self.observation_space = spaces.Dict(place=place, hum=spaces.Box(-np.inf, np.inf, (1,)))
        self.action_space = spaces.MultiDiscrete([3, 3]) if diagonal else spaces.Discrete(4)
        self.moves = {0: (0, 1), 1: (1, 0), 2: (0, -1), 3: (-1, 0)}
        if diagonal:
            self.moves = {(x, y): (x - 1, y - 1) for x in range(3) for y in range(3)}
        self.starts = [cell for cell in self.CELLS if cell != self.GOAL and cell not in self.PITS]
        self.values = dict.fromkeys(self.CELLS, 0.0)
        for cell in self.starts * 100:
            self.values[cell] = max(self.worths(cell).values())

    def after(self, cell, move):
        cell = min(5, max(0, cell[0] + move[0])), min(5, max(0, cell[1] + move[1]))
        kind = 2 if cell == self.GOAL else 1 if cell in self.PITS else 0
        return cell, self.pay[kind], kind > 0

    def worths(self, cell):
        ends = {action: self.after(cell, move) for action, move in self.moves.items()}
        sure = {action: pay + self.values[end] for action, (end, pay, _) in ends.items()}
        astray = 0.2 * sum(sure.values()) / len(sure)
        return {action: 0.8 * worth + astray for action, worth in sure.items()}

    def begin(self):
        self.cell, self.owed = self.starts[self.np_random.integers(len(self.starts))], 0.0

    def move(self, action):
        move = self.moves[tuple(action) if self.action_space.shape else action]
        if self.np_random.random() < 0.2:
            move = list(self.moves.values())[self.np_random.integers(len(self.moves))]
        self.cell, reward, ended = self.after(self.cell, move)
        self.owed += reward
        if self.delayed:
            reward = self.owed if ended or self.steps == self.limit else 0.0
        return reward, ended

    def observe(self):
        if self.noisy:
            return {"place": self.cell, "hum": self.np_random.normal(size=1)}
        return self.cell

    def best_action(self):
        worths = self.worths(self.cell)
        return max(worths, key=worths.get)


class Bandit(Task):
    """Five arms pay 1 with a chance that depends on one of ten contexts."""

    observation_space, action_space = spaces.Discrete(10), spaces.Discrete(5)
    CHANCES = np.random.default_rng(0).random((10, 5))

    def begin(self):
        self.context = int(self.np_random.integers(10))

    def move(self, action):
        paid = self.np_random.random() < self.CHANCES[self.context, action]
        self.begin()
        return float(paid), False

    def observe(self):
        return self.context

    def best_action(self):
        return self.CHANCES[self.context].argmax()


class Largest(Task):
    """Name the largest of three real numbers. The reward is that number, with noise."""

    observation_space, action_space = spaces.Box(0, 1, (3,), np.float64), spaces.Discrete(3)

    def begin(self):
        self.numbers = self.np_random.random(3)

    def move(self, action):
        reward = self.np_random.normal(self.numbers[action], 0.2)
        self.begin()
        return reward, False

    def observe(self):
        return self.numbers

    def best_action(self):
        return self.numbers.argmax()


class Thermostat(Task):
    """Heat, rest or cool against a drift. Each step costs its distance from the set point."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (1,)), spaces.Discrete(3)

    def begin(self):
        self.error = self.np_random.uniform(-5, 5)

    def move(self, action):
        self.error += 0.5 * (action - 1) + self.np_random.normal(-0.1, 0.1)
        return -abs(self.error), False

    def observe(self):
        return np.array([self.error], np.float32)

    def best_action(self):
        return 1 - min(1, max(-1, round(2 * (self.error - 0.1))))


class Key(Task):
    """In a row of nine cells, fetch the key at one end, which does not show, to the other."""

    observation_space, action_space = spaces.Discrete(9), spaces.Discrete(2)

    def begin(self):
        self.cell, self.has_key = int(self.np_random.integers(1, 8)), False

    def move(self, action):
        self.cell = min(8, max(0, self.cell + 2 * action - 1))
        self.has_key |= self.cell == 0
        opened = bool(self.has_key and self.cell == 8)
        return opened - 0.01, opened

    def observe(self):
        return self.cell

    def best_action(self):
        return int(self.has_key)


TASKS = {
    "Slippery grid": Grid,
    "Grid, rewards near 1e12": partial(Grid, (-2e10, -1e12, 1e12)),
    "Grid, rewards near 1e-12": partial(Grid, (-2e-14, -1e-12, 1e-12)),
    "Grid, costs only": partial(Grid, (-1.0, -50.0, -1.0)),
    "Grid, paid at the end": partial(Grid, delayed=True),
    "Grid, Dict with a channel of noise": partial(Grid, noisy=True),
    "Grid, MultiDiscrete actions": partial(Grid, diagonal=True),
    "Contextual bandit": Bandit,
    "Largest of three reals": Largest,
    "Thermostat": Thermostat,
    "Hidden key": Key,
}
