"""The thesis's agent as stages. Spikes go up, and then reports come down."""

import numpy as np

from hsom_ros.common.errors import InputError
from hsom_ros.models.thesis_agent.agent import ThesisAgent
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.runtime.stage import Stage
from hsom_ros.runtime.synchronizer import Synchronizer


def thesis_stages(agent: ThesisAgent) -> list[Stage]:
    stages = [_lower_layer(agent), _upper_layer(agent), _policy(agent)]
    for stage in stages:
        stage.model = agent
    return stages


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
            {"layer_2/report": None, "observation": agent.n_observations}, go_down, lossless=True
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
