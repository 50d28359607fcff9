"""The built-in crawler as stages. Its time stands still until each tick is answered."""

import time
from collections.abc import Iterable

import numpy as np

from hsom_ros.envs.crawler_config import EPISODE_STEPS, RATE
from hsom_ros.graphs.crawler.agents import deciding_stages
from hsom_ros.graphs.crawler.codec import JointCodec
from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.graphs.crawler.trial import Trial
from hsom_ros.graphs.simulated_robot import SimulatedRobot
from hsom_ros.models.agent.agent import Agent
from hsom_ros.models.episodes import TickAgent
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.runtime.simulator_state import SimulatorState
from hsom_ros.runtime.stage import Stage
from hsom_ros.runtime.synchronizer import Synchronizer
from hsom_ros.views.scenes import crawler_shapes
from hsom_ros.views.shapes import MarkerShape

STATES, COMMANDS = "joint_states", "commands"
_JOINTS = 2


def lockstep_stages(config: CrawlerConfig, agent: TickAgent, resumed: bool) -> list[Stage]:
    codec = JointCodec(config, RATE)

    def encode(state: Packet, reward: Packet) -> Replies:
        values = np.concatenate((reward.values, codec.sense(state.values, state.flags)))
        return [("input", state.with_values(values))]

    def decode(action: Packet, state: Packet) -> Replies:
        targets = codec.drive(action.values[0], state.values, state.flags)
        return [(COMMANDS, state.with_values(targets))]

    to_pulses = Synchronizer({STATES: _JOINTS, "reward": 1}, encode, lossless=True)
    to_targets = Synchronizer(
        {"action": 1 + len(config.layers), STATES: _JOINTS}, decode, lossless=True
    )
    encoder = Stage("encoder", [to_pulses], ["input"], codec.prepare)
    decoder = Stage("decoder", [to_targets], [COMMANDS], codec.prepare)
    encoder.simulator_state = SimulatorState(codec.encoder, "_surplus")
    decoder.simulator_state = SimulatorState(codec.decoder, "_targets", "started")
    robot, deciding = _Robot(config, agent, resumed), deciding_stages(agent, _JOINTS)
    robot.model = deciding[-1].model
    return [robot, encoder, *deciding, decoder]


class _Robot(SimulatedRobot):
    """Moves by `commands` alone. It reads `input` and `action` for the trace and the plot."""

    scene_rate = RATE

    def __init__(self, config: CrawlerConfig, agent: TickAgent, resumed: bool) -> None:
        def prepare() -> None:
            # The others compile the same kernels, so its wait for them starts once they can.
            agent.prepare()
            Trial(config).robot.reset()

        super().__init__(
            config,
            {COMMANDS: _JOINTS, "input": 1 + _JOINTS, "action": 1 + len(config.layers)},
            [STATES, "reward"],
            prepare,
            layers=agent.layers if isinstance(agent, Agent) else (),
            steps=config.steps + EPISODE_STEPS,  # With the last episode, which is the test.
        )
        self._trial = Trial(config, resumed)
        self.simulator_state = SimulatorState(self._trial, *Trial.STATE_PATHS)

    @property
    def finished(self) -> bool:
        return self._trial.finished

    @property
    def steps_done(self) -> int:
        return self._trial.log.steps + len(self._trial.log.last)

    def summary(self) -> list[tuple[str, str]]:
        speed = self._trial.log.remark
        return [*super().summary(), *([("last episode", speed)] if speed else [])]

    def world_shapes(self) -> Iterable[MarkerShape]:
        return crawler_shapes(self._trial.robot.pose.tolist())

    def open_tick(self, tick: int) -> Replies:
        trial = self._trial
        if tick == 0:
            trial.begin()
        state = Packet(self.run, tick, trial.flags, time.time(), trial.robot.angles.copy())
        return [(STATES, state), ("reward", state.with_values(np.array([trial.reward])))]

    def play(self, *answers: Packet) -> None:
        targets, sensed, action = (packet.values for packet in answers)
        self._trial.move(sensed[1:], action[1:], int(action[0]), targets)

    def close(self) -> None:
        self._trial.log.close()
