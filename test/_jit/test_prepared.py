"""Once its stages are prepared, a graph compiles and loads no kernel."""

import gc
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
from numba.core.dispatcher import Dispatcher

from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.graphs.graph import build_graph
from hsom_ros.graphs.replay.config import ReplayGraphConfig
from hsom_ros.graphs.tiger.config import TigerConfig


def kernels_loaded():
    kernels = (each for each in gc.get_objects() if isinstance(each, Dispatcher))
    return {(kernel.py_func, types) for kernel in kernels for types in kernel.signatures}


@contextmanager
def compiler_unused(config, begin=lambda source: None):
    graph = build_graph(config)
    for stage in graph.stages:
        stage.prepare()
    begin(graph.stages[0])
    before = kernels_loaded()
    yield graph
    assert before
    assert kernels_loaded() == before, config


def run_each_graph():
    for agent in ("feed_up", "temporal", "event", "phase"):
        config = TigerConfig(agent=agent, steps=300, noise=0.1, thesis={"random_steps": 50})
        with compiler_unused(config) as graph:
            graph.run_locally()
    with compiler_unused(CrawlerConfig(steps=50, out="", checkpoints="kept")) as graph:
        graph.run_locally()
    stuck = np.sin(np.minimum(np.arange(500), 400))
    np.savetxt("sine.csv", stuck, header="knee", comments="")
    # A recording is read through before its first tick, however long that takes.
    with compiler_unused(ReplayGraphConfig(bag="sine.csv"), lambda source: source.open()) as graph:
        sensor, monitor = graph.stages[0], graph.stages[-1]
        monitor.on_reading = lambda packet, reading: reading.alarm and sensor.accept()
        graph.run_locally()
        assert monitor.model.alarms[0].end == monitor.model.alarms[0].start + 1


def test_no_graph_waits_for_the_compiler_once_it_runs(tmp_path):
    # In a new process, where no other test has loaded a kernel.
    subprocess.run([sys.executable, __file__], cwd=tmp_path, check=True)


if __name__ == "__main__":
    run_each_graph()
