"""Hierarchy, PhaseMap and ThesisAgent, small and large, through `step` and `run`."""

import sys
from pathlib import Path

import numpy as np
from minisom import MiniSom

from benchmarks.speed.row import Row, cpu_seconds, duration
from hsom_ros import Hierarchy, LayerConfig, PhaseMap, ThesisAgent
from hsom_ros.envs.tiger_maze import TigerMaze
from hsom_ros.experiments.signals import delta_sigma, repeated
from hsom_ros.models.thesis_agent.config import ThesisConfig

sys.path.append(str(Path(__file__).parents[2] / "test"))
from dense_three_maps import DenseThreeMaps


def sines(ticks, inputs):
    rng = np.random.default_rng(0)
    phases = np.arange(ticks)[:, None] * rng.uniform(0.3, 0.5, inputs) + rng.uniform(0, 6, inputs)
    return 0.5 + 0.5 * np.sin(phases)


def each(step, inputs):
    return cpu_seconds(lambda: [step(x) for x in inputs], repeats=2) / len(inputs)


def both_ways(model, size, inputs, peer="", peer_seconds=None):
    name = type(model).__name__
    model.run(inputs)
    model.step(inputs[0])
    whole = cpu_seconds(lambda: model.run(inputs), repeats=2) / len(inputs)
    for way, seconds in (("run", whole), ("step", each(model.step, list(inputs)))):
        beside = (
            (f"{peer}: {duration(peer_seconds)}", f"{peer_seconds / seconds:,.0f}x") if peer else ()
        )
        yield Row("A tick, learning", f"`{name}.{way}`", size, duration(seconds), *beside)


def hierarchies():
    bits = repeated(delta_sigma(50), 20_000)
    yield from both_ways(Hierarchy.preset("reference"), "the reference: 3 layers, 2 inputs", bits)
    kinds = ("tape", "wave", "wave")
    layers = [LayerConfig(rows=32, columns=32, length=16, memory=kind) for kind in kinds]
    yield from both_ways(Hierarchy(64, layers), "3 layers of 32x32, 64 inputs", sines(2000, 64))


def phase_maps():
    for inputs in (1, 24):
        # What a user would write by hand: a library's map of the same size, on five samples.
        peer = MiniSom(20, 20, 5 * inputs, sigma=2, random_seed=0)
        windows = sines(500, 5 * inputs)
        seconds = each(lambda x, som=peer: som.update(x, som.winner(x), 0, 500), windows)
        size, signal = f"merge, inputs: {inputs}", sines(20_000, inputs)
        yield from both_ways(PhaseMap(inputs), size, signal, "MiniSom on windows", seconds)
    for inputs in (1, 24):
        model, signal = PhaseMap(inputs, method="three_maps"), sines(1000, inputs)
        model.run(signal)
        seconds = each(DenseThreeMaps(model).step, signal[:3])
        yield from both_ways(model, f"three maps, inputs: {inputs}", signal, "dense NumPy", seconds)


def thesis_agents():
    larger = {"sequences.rows": 32, "sequences.columns": 32, "sequences.length": 12}
    for size, changes, stem in (("10x10, tape of 4", {}, 2), ("32x32, tape of 12", larger, 10)):
        agent, maze = ThesisAgent(6, 4, config=ThesisConfig().overridden(changes)), TigerMaze(stem)
        agent.learn(maze, 5000)
        seconds = cpu_seconds(lambda a=agent, m=maze: a.learn(m, 5000), repeats=2) / 5000
        yield Row("A step of the maze", "`ThesisAgent.learn`", size, duration(seconds))


def rows():
    yield from hierarchies()
    yield from phase_maps()
    yield from thesis_agents()
