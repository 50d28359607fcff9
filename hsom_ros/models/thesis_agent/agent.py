"""The thesis's agent as one model. Its parts also run as separate stages."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from hsom_ros._jit.state_pointer import HoldsStatePointers, bound
from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError, brief, suggest
from hsom_ros.common.inputs import as_row, whole_number
from hsom_ros.core.config import MAX_CHANNELS, MAX_SEED
from hsom_ros.core.flags import FROZEN, QUIET, RESET
from hsom_ros.core.hierarchy import Hierarchy
from hsom_ros.models.episodes import OnStep, play
from hsom_ros.models.thesis_agent.config import RULES, ThesisConfig
from hsom_ros.models.thesis_agent.episodes import PausedEpisodes, frame_of
from hsom_ros.models.thesis_agent.policy import ThesisPolicy
from hsom_ros.models.thesis_agent.reports import HEAD, USED, report_frames, report_sequences
from hsom_ros.storage.model_file import Model, prefixed


class ThesisAgent(Model, HoldsStatePointers):
    """Learns short tasks whose observation is `n_observations` numbers of about 0 to 1.

    >>> agent = ThesisAgent(6, 4, rule="feed_up", seed=0)
    >>> returns = agent.learn(gymnasium.make("hsom_ros/TigerMaze-v0"), 5000)
    """

    def __init__(
        self,
        n_observations: int,
        n_actions: int,
        rule: str = "feed_up",
        config: ThesisConfig | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        if rule not in RULES:
            raise InputError(f"There is no value rule {brief(rule)}. {suggest(str(rule), RULES)}")
        self.n_observations = whole_number("n_observations", n_observations, 1, MAX_CHANNELS)
        self.n_actions = whole_number("n_actions", n_actions, 1, 1024)
        self.seed = whole_number("seed", seed, 0, MAX_SEED)
        self.config = config or ThesisConfig()
        self.learning = True
        self.action, self.sensed = 0, np.zeros(self.n_observations)  # Of the last tick.
        maps = [self.config.frames, self.config.sequences]
        self.layers = Hierarchy(1 + n_actions + n_observations, maps, seed).layers
        self.policy = ThesisPolicy(n_actions, rule, self.config, seed)

    def learn(
        self, env: gymnasium.Env[Any, Any], steps: int, on_step: OnStep | None = None
    ) -> list[float]:
        """Do what `Agent.learn` does. The blank steps between episodes count among `steps`."""
        if env.action_space != gymnasium.spaces.Discrete(self.n_actions):
            raise InputError(f"This agent has {self.n_actions} actions, not {env.action_space}.")
        played = int(self.policy.counters[0]["steps"])
        episodes = PausedEpisodes(env, self.seed + played, steps, on_step)
        with self._lock:
            for layer in self.layers:
                layer.reset()
        play(self, episodes)
        return episodes.returns

    def tick(self, observation: Array, reward: Any, flags: int) -> int:
        """Take what the last action led to. Return the next, or -1 if none is due."""
        frame = frame_of(reward, self.action, self.n_actions, self.sensed, flags)
        self.action = self.take_frame(frame, observation, flags | QUIET if flags & RESET else flags)
        self.sensed = observation
        return self.action

    def take_frame(self, frame: Array, observation: Array, flags: int) -> int:
        """Take one frame through all parts."""
        observation = as_row(observation, self.n_observations)
        flags |= 0 if self.learning else FROZEN
        with self._lock:
            spike = self.layers[1].step(self.layers[0].step(frame, flags), flags)
            upper = self.report_upper()
            lower = self._lower(upper, observation, self.config.look_ahead)
            return self.policy.step(frame[0], spike, upper, lower, flags)

    def report_upper(self) -> Array:
        """The upper layer's part of the downward pass."""
        return self._upper(self.config.look_ahead)

    def report_lower(self, upper: Array, observation: Array) -> Array:
        """The lower layer's part of the downward pass."""
        self.check_report(upper)
        observation = as_row(observation, self.n_observations)
        return self._lower(as_row(upper, upper.size), observation, self.config.look_ahead)

    @cached_property
    def _upper(self) -> Callable[[int], Array]:
        return bound(report_sequences, self.layers[1].state_pointer, 0)

    @cached_property
    def _lower(self) -> Callable[[Array, Array, int], Array]:
        return bound(report_frames, self.layers[0].state_pointer, np.zeros(1), np.zeros(1), 0)

    def check_report(self, upper: Array) -> int:
        """Return the number of candidates in the upper report, if it fits this agent."""
        look_ahead, nodes = self.policy.values.shape
        used = upper[USED] if upper.size >= HEAD else np.nan
        if not (0 <= used <= nodes and upper.size >= HEAD + look_ahead * used):
            raise InputError("The upper layer's report is from an agent with other settings.")
        return look_ahead * int(used)

    def prepare(self) -> None:
        """Compile now, so that the first tick does not wait."""
        self.layers[0].prepare()
        self.layers[1].prepare()
        self.report_lower(self.report_upper(), np.zeros(self.n_observations))
        self.policy.prepare()

    def describe(self) -> dict[str, Any]:
        return {
            "n_observations": self.n_observations,
            "n_actions": self.n_actions,
            "rule": self.policy.rule,
            "config": self.config.to_mapping(),
            "seed": self.seed,
            "learning": self.learning,
            "random": self.policy.random.bit_generator.state,
        }

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "ThesisAgent":
        sizes = description["n_observations"], description["n_actions"]
        config = ThesisConfig.from_mapping(description["config"])
        agent = cls(*sizes, description["rule"], config, description["seed"])
        agent.learning = description["learning"]
        agent.policy.random.bit_generator.state = description["random"]
        return agent

    def arrays(self) -> dict[str, Array]:
        return {
            **prefixed("layer_1", self.layers[0].arrays()),
            **prefixed("layer_2", self.layers[1].arrays()),
            **prefixed("policy", self.policy.arrays()),
        }
