"""Values and the choice of an action, from the layers' reports alone."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.state_pointer import HoldsStatePointers
from hsom_ros.common.arrays import Array, ranged, registers
from hsom_ros.core.flags import EPISODE_END, FROZEN, NO_ACTION, SILENCE
from hsom_ros.models.thesis_agent.config import ThesisConfig
from hsom_ros.models.thesis_agent.reports import HEAD, RECRUITED, USED

# Where no candidate has a value, the best match still wins.
_LEAST_VALUE = 1e-6
# One bit of the observation that differs is a mismatch of 1, and one slot of the tape 1 or 2.
_CLOSE_MATCH = 0.5


class ThesisPolicy(HoldsStatePointers):
    """Plays the candidate with the largest match times value."""

    def __init__(self, actions: int, rule: str, config: ThesisConfig, seed: int) -> None:
        self.actions, self.rule, self.config = actions, rule, config
        self.random = np.random.default_rng([seed, 0, 1])
        self.values = np.zeros((config.look_ahead, config.sequences.nodes))
        self.node_values = np.zeros(config.sequences.nodes)
        no_node = ranged(SILENCE, SILENCE, config.sequences.nodes - 1)
        self.counters = registers(steps=ranged(0), previous=no_node, previous_reward=0.0)

    @cached_property
    def _counters(self) -> Any:
        return self.counters[0]

    def step(self, reward: float, spike: int, upper: Array, lower: Array, flags: int) -> int:
        """Take the upper layer's spike and both reports. Return an action, or -1 if none is due."""
        config, learning = self.config, not flags & FROZEN
        steps = int(self._counters["steps"])
        if learning:
            self._counters["steps"] = steps + 1
            if upper[RECRUITED] and spike != SILENCE:
                self.values[:, spike] = self.node_values[spike] = 0
            if self.rule == "temporal" and spike != SILENCE:
                self._learn_values(reward, spike, bool(flags & EPISODE_END))
            if steps % config.value_period == 0:
                self._refresh_values(lower)
        if flags & NO_ACTION:
            return -1
        if learning and steps < config.random_steps:
            return int(self.random.random() * self.actions)
        action, sure = _choose(upper, lower, self.values, config.temperature, config.remember)
        chance = config.exploration if sure else max(config.exploration, config.doubt)
        exploring = learning and self.random.random() < chance
        return int(self.random.random() * self.actions) if exploring or not upper[USED] else action

    def prepare(self) -> None:
        """Compile now, so that the first tick does not wait."""
        _choose(np.zeros(HEAD), np.zeros(0), self.values, 1.0, True)
        _feed_up(np.zeros(0), self.values, 1.0)

    def arrays(self) -> dict[str, Array]:
        return {"values": self.values, "node_values": self.node_values, "counters": self.counters}

    def _learn_values(self, reward: float, node: int, ended: bool) -> None:
        """TD(0) on the upper map's nodes."""
        values, previous = self.node_values, self._counters["previous"]
        rate = self.config.value_rate
        if previous != SILENCE:
            target = self._counters["previous_reward"] + self.config.discount * values[node]
            values[previous] += rate * (target - values[previous])
        if ended:
            values[node] += rate * (reward - values[node])
        self._counters["previous"] = SILENCE if ended else node
        self._counters["previous_reward"] = reward

    def _refresh_values(self, lower: Array) -> None:
        if self.rule == "temporal":
            self.values[:] = self.node_values
        else:
            _feed_up(lower, self.values, self.config.discount)


@kernel
def _feed_up(lower: Array, values: Array, discount: float) -> None:
    """Give each candidate the discounted rewards of its slot and of the newer ones."""
    candidates = lower.size // 3
    used = candidates // len(values)
    for ahead in range(len(values)):
        for node in range(used):
            later = discount * values[ahead - 1, node] if ahead else 0.0
            values[ahead, node] = lower[2 * candidates + ahead * used + node] + later


@kernel
def _choose(
    upper: Array, lower: Array, values: Array, temperature: float, remember: bool
) -> tuple[int, bool]:
    """Return the best candidate's action, and whether that candidate matches and has a value."""
    used, candidates = int(upper[USED]), lower.size // 3
    action, best, sure = 0, -np.inf, False
    for node in range(used):
        for ahead in range(len(values)):
            candidate = ahead * used + node
            mismatch = lower[candidate] + (upper[HEAD + candidate] if remember else 0.0)
            # In logarithms, so that a poor match does not round to zero.
            score = math.log(max(values[ahead, node], 0.0) + _LEAST_VALUE) - mismatch / temperature
            if score > best:
                action, best = int(lower[candidates + candidate]), score
                sure = mismatch < _CLOSE_MATCH and values[ahead, node] > 0
    return action, sure
