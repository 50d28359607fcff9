"""An agent that knows nothing but a phase map's spike: Q-learning, with the cell as its state."""

import math
from typing import Any, NamedTuple, cast

import numpy as np

from hsom_ros.common.arrays import Array, aligned_zeros, ranged, registers, within
from hsom_ros.core.flags import EPISODE_END, FROZEN, RESET, SILENCE, SKIP, TRUNCATED
from hsom_ros.models.agent.agent import Agent
from hsom_ros.models.agent.step import POLICY, WHOLE
from hsom_ros.models.phase.config import PhaseAgentConfig
from hsom_ros.models.phase.layer import PhaseLayer
from hsom_ros.storage.model_file import prefixed

_RECONSIDER = 0.2  # The chance of a new decision on a silent tick.
_LARGEST_VALUE = float(np.finfo(float).max)


class _State(NamedTuple):
    spikes: Array
    last_row: Array


class CellPolicy:
    """Keeps a value for each action in each cell, and decides on each spike.

    While the layer is silent it mostly keeps its action, so a corridor counts as one decision.
    """

    def __init__(self, cells: int, actions: int, config: PhaseAgentConfig, seed: int) -> None:
        self.config = config
        self.values = aligned_zeros(
            (cells, actions), within(-_LARGEST_VALUE, _LARGEST_VALUE, float)
        )
        self.values[:] = config.first_value
        self.last = registers(
            cell=ranged(0, 0, cells - 1), action=ranged(0, 0, actions - 1), steps=ranged(0)
        )
        self.random = np.random.default_rng([seed, 1])

    def step(self, spike: int, reward: float, flags: int) -> int:
        """Learn from what the last action led to, and return the index of the next."""
        config, learning = self.config, not flags & FROZEN
        last_cell, last_action, steps = self.last.item()
        cell = last_cell if spike == SILENCE else spike
        self.last[0] = last_cell, last_action, steps + 1
        uneventful = spike == SILENCE and not reward and not flags & EPISODE_END
        if uneventful and self.random.random() > _RECONSIDER:
            return last_action
        if learning and not flags & RESET:
            over = flags & EPISODE_END and not flags & TRUNCATED
            target = reward + (0 if over else config.discount * max(self.values[cell].tolist()))
            error = target - self.values[last_cell, last_action]
            self.values[last_cell, last_action] += config.learning_rate * error
        values = self.values[cell].tolist()
        exploring = learning and self.random.random() < config.exploration
        least = -math.inf if exploring else max(values)
        choices = [action for action, value in enumerate(values) if value >= least]
        action = choices[int(self.random.random() * len(choices))]
        self.last[0] = cell, action, steps + 1
        return action


class PhaseAgent(Agent):
    """Is used like `Agent`. All of its memory is the phase map's, so it suits short tasks.

    Its `config` is a `PhaseAgentConfig`.

    >>> import gymnasium
    >>> env = gymnasium.make("hsom_ros/TigerMaze-v0", stem=2)
    >>> agent = PhaseAgent(env.observation_space, env.action_space, seed=0)
    >>> returns = agent.learn(env, 10_000)
    """

    _config_type = PhaseAgentConfig

    def _build(self, config: Any) -> None:
        self.config: Any = config or PhaseAgentConfig()
        self.layer = PhaseLayer(self.observations.channels, self.config.map, self.seed)
        self.layers: Any = [self.layer]
        self.policy = CellPolicy(self.config.map.nodes, self.actions.count, self.config, self.seed)
        self.state: Any = _State(np.zeros(1, np.int64), np.zeros(self.observations.channels))

    def _step(self, row: Array, reward: float, flags: int, part: int) -> int:
        """Run the WHOLE step, the POLICY on `state.spikes`, or else the layer."""
        if part != POLICY:
            self.state.spikes[0] = self.fire(row, flags)
        spike = int(self.state.spikes[0])
        return self.policy.step(spike, reward, flags) if part in (WHOLE, POLICY) else spike

    def fire(self, row: Array, flags: int) -> int:
        """The layer's part of a tick. Return its spike, or -1 for a skipped repeat."""
        if self.config.skip_repeats and not flags & RESET and (row == self.state.last_row).all():
            flags |= SKIP
        spike = self.layer.step(row, flags)
        self.state.last_row[:] = row
        return spike

    def prepare(self) -> None:
        self.layer.prepare()

    @property
    def steps(self) -> int:
        return self.policy.last.item()[-1]

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), "random": self.policy.random.bit_generator.state}

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "PhaseAgent":
        agent = cast(PhaseAgent, super().from_description(description))
        agent.policy.random.bit_generator.state = description["random"]
        return agent

    def arrays(self) -> dict[str, Array]:
        return {
            **prefixed("layer_1", {**self.layer.arrays(), "last_row": self.state.last_row}),
            "policy.values": self.policy.values,
            "policy.last": self.policy.last,
        }
