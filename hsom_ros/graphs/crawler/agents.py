"""What answers sensor pulses with an action: the default agent, or one to compare it with."""

import numpy as np
from gymnasium import spaces

from hsom_ros.common.arrays import Array
from hsom_ros.graphs.agent_stages import agent_stages
from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.graphs.start import Start
from hsom_ros.models.agent.agent import Agent
from hsom_ros.models.episodes import TickAgent
from hsom_ros.models.thesis_agent.agent import ThesisAgent
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.runtime.simulator_state import SimulatorState
from hsom_ros.runtime.stage import Stage
from hsom_ros.runtime.synchronizer import Synchronizer


def new_agent(config: CrawlerConfig, start: Start | None = None) -> TickAgent:
    joints = len(config.limits.names)
    saved = start.load() if start else None
    if config.agent == "event":
        actions: spaces.Space[np.int64] = spaces.Discrete(2**joints)
        return saved or Agent(spaces.MultiBinary(joints), actions, config.seed, config.event)
    if config.agent == "random":
        return _RandomPulses(2**joints, config.seed)
    return saved or ThesisAgent(joints, 2**joints, config.agent, seed=config.seed)


def deciding_stages(agent: TickAgent, joints: int) -> list[Stage]:
    """Return the stages from `input` to `action`."""
    if isinstance(agent, Agent):
        return agent_stages(agent)

    def choose(packet: Packet) -> Replies:
        action = agent.tick(packet.values[1:].copy(), packet.values[0], packet.flags)
        return [("action", packet.with_values(np.array([action], float)))]

    synchronizer = Synchronizer({"input": 1 + joints}, choose, lossless=True)
    policy = Stage("policy", [synchronizer], ["action"], agent.prepare)
    if isinstance(agent, ThesisAgent):
        policy.model, policy.owns = agent, ""
        policy.simulator_state = SimulatorState(agent, "action", "sensed")
    return [policy]


class _RandomPulses:
    def __init__(self, actions: int, seed: int) -> None:
        self._actions, self._random = actions, np.random.default_rng(seed)

    def tick(self, observation: Array, reward: float, flags: int) -> int:
        return int(self._random.integers(self._actions))

    def prepare(self) -> None:
        pass
