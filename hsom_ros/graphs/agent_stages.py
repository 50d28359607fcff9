"""The event-driven agent as stages, for any graph that has a source for it.

The source publishes `input`: the last reward, and then the observation.
Each layer answers on `layer_N/spikes`, and the policy on `action`:
the action's index, and then the spikes that it was chosen from. An episode's first tick has the
flag RESET, and its last has `end_flags`; that tick's action is not to be played.
"""

from functools import partial

import numpy as np

from hsom_ros.models.agent.agent import Agent
from hsom_ros.models.agent.config import LAYER_NAMES
from hsom_ros.models.agent.step import POLICY
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.runtime.stage import Stage
from hsom_ros.runtime.synchronizer import Synchronizer

ACTION_SIZE = 1 + len(LAYER_NAMES)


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
        synchronizer = Synchronizer({"input": size}, partial(fire, index, topic), lossless=True)
        stages.append(Stage(name, [synchronizer], [topic], agent.prepare))
    synchronizer = Synchronizer({"input": size, **spikes}, choose, lossless=True)
    stages.append(Stage("policy", [synchronizer], ["action"], agent.prepare))
    for stage in stages:
        stage.model = agent
    return stages
