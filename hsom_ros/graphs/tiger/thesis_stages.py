"""The maze and the thesis's agent as stages. Spikes go up, and then reports come down."""

import time

import numpy as np

from hsom_ros.common.errors import InputError
from hsom_ros.graphs.start import Start
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.graphs.tiger.robot import MazeRobot
from hsom_ros.graphs.tiger.world import STATE_PATHS, World
from hsom_ros.models.thesis_agent.agent import ThesisAgent
from hsom_ros.models.thesis_agent.episodes import BLANK_STEPS, Episodes
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.runtime.simulator_state import SimulatorState
from hsom_ros.runtime.stage import Stage
from hsom_ros.runtime.synchronizer import Synchronizer

_ACTIONS, _OBSERVATIONS = 4, 6


def thesis_stages(config: TigerConfig, start: Start | None) -> list[Stage]:
    agent = (start and start.load()) or ThesisAgent(
        _OBSERVATIONS, _ACTIONS, config.agent, config.thesis, config.seed
    )
    world = World(config, start, pause=BLANK_STEPS)
    stages = [
        _Robot(config, world, agent),
        _lower_layer(agent),
        _upper_layer(agent),
        _policy(agent),
    ]
    for stage in stages:
        stage.model = agent
    return stages


class _Robot(MazeRobot):
    def __init__(self, config: TigerConfig, world: World, agent: ThesisAgent) -> None:
        super().__init__(config, world, agent, {"action": 3}, ["input", "observation"])
        self.episodes = Episodes(self.world.maze, config.seed)
        open_tick = ("frame", "observation", "flags", "_blanks_left")
        self.simulator_state = SimulatorState(
            self, *(f"episodes.{name}" for name in open_tick), *STATE_PATHS
        )

    @property
    def finished(self) -> bool:
        return self.steps_done >= self._steps

    def open_tick(self, tick: int) -> Replies:
        episodes = self.episodes
        frame = Packet(self.run, tick, episodes.flags, time.time(), episodes.frame)
        return [("input", frame), ("observation", frame.with_values(episodes.observation))]

    def play(self, *answers: Packet) -> None:
        action, *spikes = answers[0].values.astype(int).tolist()
        place = self.world.maze.position
        reward, info = self.episodes.advance(action)
        self.world.log.record(place, [*spikes, action], reward, info.get("correct"))


def _lower_layer(agent: ThesisAgent) -> Stage:
    layer = agent.layers[0]

    def go_up(frame: Packet) -> Replies:
        spike = layer.step(frame.values, frame.flags)
        return [("layer_1/spikes", frame.with_spike(spike, layer.config.nodes))]

    def go_down(upper: Packet, observation: Packet) -> Replies:
        report = agent.report_lower(upper.values, observation.values)
        return [("layer_1/report", upper.with_values(report))]

    synchronizers = [
        Synchronizer({"input": layer.n_inputs}, go_up, lossless=True),
        Synchronizer(
            {"layer_2/report": None, "observation": _OBSERVATIONS}, go_down, lossless=True
        ),
    ]
    return Stage("layer_1", synchronizers, ["layer_1/spikes", "layer_1/report"], agent.prepare)


def _upper_layer(agent: ThesisAgent) -> Stage:
    layer = agent.layers[1]

    def turn_round(below: Packet) -> Replies:
        spike = layer.step(below.spike, below.flags)
        return [
            ("layer_2/report", below.with_values(agent.report_upper())),
            ("layer_2/spikes", below.with_spike(spike, layer.config.nodes)),
        ]

    synchronizer = Synchronizer({"layer_1/spikes": layer.n_inputs}, turn_round, lossless=True)
    return Stage("layer_2", [synchronizer], ["layer_2/spikes", "layer_2/report"], agent.prepare)


def _policy(agent: ThesisAgent) -> Stage:
    def choose(lower: Packet, upper: Packet, frame: Packet, low: Packet, high: Packet) -> Replies:
        if lower.values.size != 3 * agent.check_report(upper.values):
            raise InputError("The layers' reports are from agents with different settings.")
        reward = frame.values[0]
        action = agent.policy.step(reward, high.spike, upper.values, lower.values, frame.flags)
        return [("action", frame.with_values(np.array([action, low.spike, high.spike], float)))]

    inputs = {
        "layer_1/report": None,
        "layer_2/report": None,
        "input": agent.layers[0].n_inputs,
        "layer_1/spikes": agent.layers[0].config.nodes,
        "layer_2/spikes": agent.layers[1].config.nodes,
    }
    return Stage("policy", [Synchronizer(inputs, choose, lossless=True)], ["action"], agent.prepare)
