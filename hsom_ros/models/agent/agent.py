"""The event-driven agent, for Python callers."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from hsom_ros import load
from hsom_ros._jit.state_pointer import StatePointerOwner, bound
from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.inputs import whole_number
from hsom_ros.common.settings import Settings
from hsom_ros.core.config import MAX_SEED
from hsom_ros.core.flags import EPISODE_END, FROZEN, RESET
from hsom_ros.models.agent.config import LAYER_NAMES, AgentConfig
from hsom_ros.models.agent.policy_state import new_policy
from hsom_ros.models.agent.quantiser import new_quantiser, quantiser_arrays
from hsom_ros.models.agent.spaces import (
    Actions,
    Observations,
    build_space,
    describe_space,
    in_brief,
    outline,
    wanted_number,
)
from hsom_ros.models.agent.step import CHECK, LARGEST, REFUSED, WHOLE, AgentState, agent_step
from hsom_ros.models.episodes import Episodes, OnStep, end_flags, play
from hsom_ros.storage.model_file import Model, PathLike, named_arrays, prefixed


class Agent(StatePointerOwner, Model):
    """Learns a Gymnasium task online, and remembers cues across thousands of steps.

    >>> env = gymnasium.make("hsom_ros/TigerMaze-v0", stem=100)
    >>> agent = Agent(env.observation_space, env.action_space, seed=0)
    >>> returns = agent.learn(env, 50_000)
    """

    _config_type: type[Settings] = AgentConfig

    def __init__(
        self,
        observation_space: gymnasium.Space[Any],
        action_space: gymnasium.Space[Any],
        seed: int = 0,
        config: Settings | None = None,
    ) -> None:
        super().__init__()
        self.actions = Actions(action_space)
        self.observations = Observations(observation_space)
        self.observation_space, self.action_space = observation_space, action_space
        self.seed = whole_number("seed", seed, 0, MAX_SEED)
        self.learning = True
        self.in_episode = False
        self._build(config)

    def _build(self, config: Any) -> None:
        self.config: AgentConfig = config or AgentConfig()
        low, high = self.observations.low, self.observations.high
        indices = range(len(LAYER_NAMES))
        quantisers = [
            new_quantiser(index, high - low + 1, self.config.remember) for index in indices
        ]
        self.layers = [layer for layer, _ in quantisers]
        symbols, discrete = self.layers[0].config.nodes, self.observations.discrete
        self.state = AgentState(
            quantisers=tuple(quantiser for _, quantiser in quantisers),
            policy=new_policy(symbols, discrete, self.actions.count, self.config, self.seed),
            spikes=np.zeros(len(quantisers), np.int64),
            low=low,
            high=high,
            active_layers=1 if discrete.all() else len(quantisers),
        )

    def start(self, observation: Any) -> Any:
        """Begin an episode, and return its first action."""
        return self.actions.write(self.tick(self.observations.read(observation), 0.0, RESET))

    def step(
        self, observation: Any, reward: Any, terminated: Any = False, truncated: Any = False
    ) -> Any:
        """Take what the last action led to, and return the next. Ignore it if the episode ended."""
        if not self.in_episode:
            raise InputError("No episode is open. Call start with its first observation.")
        flags = end_flags(terminated, truncated)
        return self.actions.write(self.tick(self.observations.read(observation), reward, flags))

    def learn(
        self, env: gymnasium.Env[Any, Any], steps: int, on_step: OnStep | None = None
    ) -> list[float]:
        """Play `steps` steps from a new episode, and return the return of each that ended.

        `on_step` gets each step's reward and info.
        """
        self.check_spaces(env)
        read, write = self.observations.read, self.actions.write
        episodes = Episodes(env, read, write, self.seed + self.steps, steps, on_step)
        play(self, episodes)
        return episodes.returns

    def check_spaces(self, env: gymnasium.Env[Any, Any]) -> None:
        """Refuse an environment with other spaces. Number types and a Box's bounds may differ."""
        for verb, ours, theirs in (
            ("acts in", self.action_space, env.action_space),
            ("observes", self.observation_space, env.observation_space),
        ):
            if ours is not theirs and outline(ours) != outline(theirs):
                raise InputError(
                    f"This agent {verb} {in_brief(ours)}, not {in_brief(theirs)}. "
                    "Use the environment that it learned, or a new agent."
                )

    def tick(self, observation: Array, reward: Any, flags: int, part: int = WHOLE) -> int:
        """Take a row from `observations.read`. A stage runs one `part`: see `agent_step`."""
        try:
            number = float(reward)
        except (TypeError, ValueError, OverflowError):
            number = np.nan
        if not -LARGEST < number < LARGEST:
            raise InputError(f"A reward must be {wanted_number(number)}, not {brief(reward)}.")
        with self._lock:
            result = self._step(
                observation, number, flags if self.learning else flags | FROZEN, part
            )
            if result <= REFUSED:
                raise InputError(self.observations.explain(observation, REFUSED - result))
            if part == WHOLE:
                self.in_episode = not flags & EPISODE_END
        return result

    @cached_property
    def _step(self) -> Callable[[Array, float, int, int], int]:
        return bound(agent_step, self.state_pointer, np.zeros(1), 0.0, 0, 0)

    def prepare(self) -> None:
        """Compile now, so that the first step does not wait."""
        self._step(np.zeros(self.observations.channels), 0.0, 0, CHECK)

    @property
    def steps(self) -> int:
        """How many observations it has taken."""
        return int(self.state.policy.memory.counters[0]["step"])

    def describe(self) -> dict[str, Any]:
        return {
            "observation_space": describe_space(self.observation_space),
            "action_space": describe_space(self.action_space),
            "seed": self.seed,
            "config": self.config.to_mapping(),
            "learning": self.learning,
            "in_episode": self.in_episode,
        }

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "Agent":
        agent = cls(
            build_space(description["observation_space"]),
            build_space(description["action_space"]),
            description["seed"],
            cls._config_type.from_mapping(description["config"]),
        )
        agent.learning, agent.in_episode = description["learning"], description["in_episode"]
        return agent

    def arrays(self) -> dict[str, Array]:
        arrays = prefixed("policy", named_arrays(self.state.policy))
        del arrays["policy.memory.real_channels"]
        for name, layer, quantiser in zip(
            LAYER_NAMES, self.layers, self.state.quantisers, strict=True
        ):
            arrays |= prefixed(name, quantiser_arrays(layer, quantiser))
        return arrays


def load_agent(path: PathLike) -> Agent:
    """Open a file that must hold an `Agent`."""
    agent = load(path)
    if not isinstance(agent, Agent):
        raise InputError(f"{path} holds a {type(agent).__name__}, not an Agent.")
    return agent
