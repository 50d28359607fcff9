"""Past each limit, a quick refusal under a cap. Below them, the growth to ten times the size.

python -m benchmarks.stress.model_limits
"""

import os
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.speed.row import cpu_seconds
from benchmarks.stress.capped import capped
from hsom_ros import Hierarchy, LayerConfig, PhaseConfig, PhaseMap, load
from hsom_ros.common.config_file import read_config
from hsom_ros.graphs.attach.config import AttachConfig

MOST_GROWTH = 20


def config(folder, text):
    (folder / "config.yaml").write_text(text)
    read_config(AttachConfig, folder / "config.yaml")


def merges(count):
    lines = (f"k{n}: &k{n} {{<<: [{', '.join([f'*k{n - 1}'] * 9)}]}}" for n in range(1, count))
    return "\n".join(["k0: &k0 {a: b}", *lines])


def large_file(folder):
    (folder / "model").touch()
    os.truncate(folder / "model", 9 * 2**30)  # It is sparse, and takes no room.
    load(folder / "model")


def packed_file(folder):
    load(folder / "packed.npz")


def refusals(folder):
    np.savez_compressed(folder / "packed.npz", header=np.zeros(3 * 10**8, np.uint8))
    wide = PhaseConfig().overridden({"merge.side": 128, "merge.depth": 64})
    return {
        "inputs": lambda: Hierarchy(65_537, [LayerConfig()]),
        "nodes": lambda: Hierarchy(2, [LayerConfig(257, 256)]),
        "memory length": lambda: Hierarchy(2, [LayerConfig(length=65_537)]),
        "layers": lambda: Hierarchy(2, [LayerConfig()] * 65),
        "weights of one layer": lambda: Hierarchy(1000, [LayerConfig(64, 64, length=1000)]),
        "weights of all layers": lambda: Hierarchy(2, [LayerConfig(64, 64)] * 64),
        "weights of a phase map": lambda: PhaseMap(4096, config=wide),
        "config size": partial(config, folder, "#" * 10**7),
        "config nesting": partial(config, folder, "[" * 50_000),
        "config aliases": partial(config, folder, merges(12)),
        "model file size": partial(large_file, folder),
        "model file that unpacks to more": partial(packed_file, folder),
    }


def learn(folder, inputs=64, rows=16, length=16, layers=1, memory="tape"):
    """Build, learn, save and load."""
    net = Hierarchy(inputs, [LayerConfig(rows, 16, memory, length)] * layers)
    net.run(np.random.default_rng(0).random((1000, inputs)))
    net.save(folder / "model")
    load(folder / "model")


def growths(folder):
    return {
        "inputs, 64 to 640": lambda n: learn(folder, inputs=64 * n),
        "nodes, 256 to 2,560": lambda n: learn(folder, rows=16 * n),
        "tape length, 16 to 160": lambda n: learn(folder, length=16 * n),
        "wave length, 16 to 160": lambda n: learn(folder, length=16 * n, memory="wave"),
        "layers, 3 to 30": lambda n: learn(folder, length=4, layers=3 * n),
        "config, 9 to 90 kB": lambda n: config(folder, f"topics: [{'/a_topic, ' * 900 * n}]"),
    }


def cost(trial, times):
    """Return the seconds that a trial takes, and the most bytes that it holds."""
    seconds = cpu_seconds(partial(trial, times), repeats=2)
    tracemalloc.start()
    trial(times)
    return seconds, tracemalloc.get_traced_memory()[1]


def main(folder):
    sound = True
    learn(folder, inputs=1)  # Compiles.
    for name, trial in refusals(folder).items():
        outcome = capped(trial, seconds=1, megabytes=200)
        sound &= outcome.verdict == "refused"
        print(f"{name}: {outcome.verdict} in {outcome.seconds * 1000:.0f} ms. {outcome.detail}")
    for name, trial in growths(folder).items():
        usual, large = (capped(partial(cost, trial, times), seconds=60) for times in (1, 10))
        if not usual.verdict == large.verdict == "done":
            sys.exit(f"{name}: {usual}, {large}")
        time_ratio, memory_ratio = np.divide(large.detail, usual.detail)
        sound &= max(time_ratio, memory_ratio) < MOST_GROWTH
        print(f"{name}: {time_ratio:.1f} times the time, {memory_ratio:.1f} times the memory")
    return sound


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(not main(Path(name)))
