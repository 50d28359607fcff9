"""A graph that a user adds, as extending.md tells."""

import logging
import sys
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from hsom_ros import Hierarchy, InputError, LayerConfig, load
from hsom_ros.graphs.config import GraphConfig
from hsom_ros.graphs.graph import build_graph
from hsom_ros.runtime.lockstep_source import LockstepSource
from hsom_ros.runtime.packet import Packet
from hsom_ros.runtime.stage import Stage
from hsom_ros.runtime.synchronizer import Synchronizer

SIGNAL = np.sin(np.arange(60.0))


@dataclass(frozen=True)
class SineConfig(GraphConfig):
    graph = "sine"
    defining = ()


class Sine(LockstepSource):
    answered = 0

    @property
    def finished(self):
        return self.answered == len(SIGNAL)

    def open_tick(self, tick):
        return [("input", Packet(self.run, tick, 0, 0, SIGNAL[[tick]]))]

    def close_tick(self, answer):
        self.answered += 1


def new_net():
    return Hierarchy(1, [LayerConfig(length=4)])


@pytest.fixture
def build(monkeypatch, tmp_path):
    def build(name, on_source=True):
        net = new_net()

        def learn(packet):
            return [("winner", packet.with_values(net.step(packet.values).astype(float)))]

        source = Sine("sine", {"winner": 1}, ["input"], lambda: None, rate=0, resend=0.1)
        learner = Stage(name, [Synchronizer({"input": 1}, learn, lossless=True)], ["winner"])
        source.model, learner.model = net if on_source else None, net
        module = SimpleNamespace(build_stages=lambda config, start: [source, learner])
        monkeypatch.setitem(sys.modules, "hsom_ros.graphs.sine.stages", module)
        return build_graph(SineConfig(checkpoints=str(tmp_path)))

    return build


def test_a_hierarchy_is_checkpointed_as_it_has_learned(build, tmp_path):
    build("layer_1").run_locally()
    expected = new_net()
    expected.run(SIGNAL)
    np.testing.assert_array_equal(load(tmp_path).layers[0].weights, expected.layers[0].weights)


def test_a_run_says_where_it_saved_even_if_its_last_checkpoint_was_a_periodic_one(build, caplog):
    graph = build("layer_1")
    source, flag = graph.stages[0], graph.coordinator.flag

    def flag_the_last_tick(tick, flags):
        if tick == len(SIGNAL) - 1:
            graph.coordinator.note_alarm()  # It makes a checkpoint due, as the period would.
        return flag(tick, flags)

    source.flag_checkpoint = flag_the_last_tick
    logger = logging.getLogger("hsom_ros")
    with pytest.MonkeyPatch.context() as patch, caplog.at_level(logging.INFO, "hsom_ros"):
        patch.setattr(logger, "handlers", [caplog.handler])
        patch.setattr(logger, "propagate", False)
        graph.run_locally()
    assert caplog.text.count("Saved the model as") == 1


def test_a_graph_that_would_save_an_untrained_model_is_refused(build):
    with pytest.raises(InputError, match=r"What learner learns would not be saved.*layer_1"):
        build("learner")
    with pytest.raises(InputError, match="give sine the graph's model"):
        build("layer_1", on_source=False)
