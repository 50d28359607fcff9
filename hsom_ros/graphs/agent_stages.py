"""The event-driven agent as stages, for any graph whose source sends `input_values`.

The source publishes `input`. Each layer answers on `layer_N/spikes`, and the policy on `action`:
the action's index, and then the spikes that it was chosen from. An episode's first tick has the
flag RESET, and its last has `end_flags`; that tick's action is not to be played.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from hsom_ros.chain.driver import Driver
from hsom_ros.chain.join import Join
from hsom_ros.chain.packet import Packet, Replies
from hsom_ros.chain.stage import Stage
from hsom_ros.core.arrays import Array
from hsom_ros.core.flags import EPISODE_END, RESET
from hsom_ros.models.agent.agent import Agent, end_flags
from hsom_ros.models.agent.config import LAYER_NAMES
from hsom_ros.models.agent.step import POLICY

ACTION_SIZE = 1 + len(LAYER_NAMES)


def input_values(agent: Agent, observation: Any, reward: float) -> Array:
    """Return what `input` carries: the last action's reward, and then the observation."""
    return np.concatenate(([reward], agent.observations.read(observation)))


def agent_stages(agent: Agent) -> list[Stage]:
    """Return the layers, and then the policy. Each changes only its own part of `agent`."""
    size = 1 + agent.observations.channels
    spikes = {
        f"{name}/spikes": layer.config.nodes
        for name, layer in zip(LAYER_NAMES, agent.layers, strict=False)
    }

    def fire(index: int, topic: str, packet: Packet) -> Replies:
        spike = agent.tick(packet.values[1:].copy(), packet.values[0], packet.flags, index)
        return [(topic, packet.with_spike(spike, spikes[topic]))]

    def choose(packet: Packet, *fired: Packet) -> Replies:
        agent.state.spikes[:] = winners = [each.spike for each in fired]
        action = agent.tick(packet.values[1:].copy(), packet.values[0], packet.flags, POLICY)
        return [("action", packet.with_values(np.array([action, *winners], float)))]

    stages = []
    for index, (name, topic) in enumerate(zip(LAYER_NAMES, spikes, strict=False)):
        join = Join({"input": size}, partial(fire, index, topic), lossless=True)
        stages.append(Stage(name, [join], [topic], agent.prepare))
    join = Join({"input": size, **spikes}, choose, lossless=True)
    return [*stages, Stage("policy", [join], ["action"], agent.prepare)]


class EnvironmentDriver(Driver):
    """Plays a Gymnasium environment for `steps` steps, exactly as `Agent.learn` does.

    `on_step` gets the action, the spikes that it was chosen from, the reward and the info.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        agent: Agent,
        on_step: Callable[[Any, list[int], float, dict[str, Any]], object],
        *,
        steps: int,
        rate: float,
        resend: float,
    ) -> None:
        answers = {"action": 1 + len(agent.layers)}
        super().__init__(
            "robot", answers, ["input"], agent.prepare, ticks=None, rate=rate, resend=resend
        )
        self._env, self._agent, self._on_step, self._steps_left = env, agent, on_step, steps
        self._flags = RESET
        self._reset(agent.seed + agent.steps)

    def open_tick(self, tick: int) -> Replies:
        return [("input", Packet(self.run, tick, self._flags, time.time(), self._values))]

    def close_tick(self, *answers: Packet) -> None:
        if not self._steps_left:
            self.finished = True
        elif self._flags & EPISODE_END:
            self._reset(None)
        else:
            index, *spikes = answers[0].values.astype(int).tolist()
            action = self._agent.actions.write(index)
            observation, reward, terminated, truncated, info = self._env.step(action)
            self._values = input_values(self._agent, observation, float(reward))
            self._flags = end_flags(terminated, truncated)
            self._steps_left -= 1
            self._on_step(action, spikes, float(reward), info)

    def _reset(self, seed: int | None) -> None:
        self._values = input_values(self._agent, self._env.reset(seed=seed)[0], 0.0)
        self._flags = RESET
