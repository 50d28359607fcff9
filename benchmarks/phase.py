"""Score the phase maps: python benchmarks/phase.py [tasks] [arm] [maze]"""

import os
import sys
from functools import partial
from pathlib import Path

import numpy as np

from hsom_ros import PhaseAgent, PhaseConfig, PhaseMap
from hsom_ros.envs.maze_score import MazeScore
from hsom_ros.envs.tiger_maze import TigerMaze
from hsom_ros.experiments import phase_tasks
from hsom_ros.experiments.experiment_phase import BUMP, MERGE, PLAIN, VARIANTS
from hsom_ros.experiments.phase_tasks import letters, phase_score
from hsom_ros.experiments.session import spread
from hsom_ros.models.phase.config import PhaseAgentConfig
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.recording import open_recording

SEEDS = range(10)
TASKS = {
    "harmonics": phase_tasks.harmonics,
    "AAB": partial(letters, word="AAB"),
    "ABAC": partial(letters, word="ABAC"),
    "AAAAB": letters,
    "dwell": phase_tasks.dwell,
    "gait": phase_tasks.gait,
}


def new_map(variant, n_inputs=1, seed=0):
    return PhaseMap(n_inputs, seed, config=PhaseConfig().overridden(VARIANTS[variant]))


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def tasks():
    """The circle is in `hsom reproduce phase`."""
    variants = (MERGE, BUMP, PLAIN)
    row("task", *variants)
    for name, task in TASKS.items():
        scores = [
            [phase_score(new_map(v, rows.shape[1], seed).run(rows), phases) for v in variants]
            for seed in SEEDS
            for rows, phases in [task(seed)]
        ]
        row(name, *map(spread, np.transpose(scores)))


def arm():
    """One pass over the swings. Two swings fit the vote, and the last two are scored."""
    bag = Path(os.environ["HSOM_DATA"]) / "bags/ros1_wx200_joint_states.bag"
    with open_recording(bag, ["/wx200/joint_states"], SamplerConfig(rate=100)) as recording:
        rows, names = np.vstack([b.rows for b in recording.blocks()]), recording.layout.names
    position, velocity = (
        rows[:10_200, next(i for i, name in enumerate(names) if "waist" in name and field in name)]
        for field in ("position", "velocity")
    )
    variants = (MERGE, BUMP, PLAIN)
    row("ticks a second", *variants)
    for rate in (5, 10, 20, 50, 100):
        ticks = slice(None, None, 100 // rate)
        score = partial(phase_score, phases=velocity[ticks] > 0, window=16 * rate)
        scores = [[score(new_map(v, 1, s).run(position[ticks])) for s in SEEDS] for v in variants]
        row(str(rate), *(spread(each, ".3f") for each in scores))


class Memoryless(PhaseAgent):
    """The same policy, whose state is the observation itself."""

    def fire(self, row, flags):
        return -1 if super().fire(row, flags) < 0 else int(row @ 2 ** np.arange(row.size))


def play(kind, settings, stem, arm, seed):
    maze, score = TigerMaze(stem, arm), MazeScore(stem + arm)
    config = PhaseAgentConfig().overridden(settings)
    agent = kind(maze.observation_space, maze.action_space, seed, config)
    agent.learn(maze, 20_000, lambda _, info: score.record(info.get("correct")))
    return score.correct, score.solved


def maze():
    agents = {
        "merge": (PhaseAgent, {}),
        "merge, repeats shown": (PhaseAgent, {"skip_repeats": False}),
        "raw observation": (Memoryless, {}),
        "three maps": (PhaseAgent, {"map.method": "three_maps"}),
    }
    row("maze", *agents)
    for stem, arm in ((1, 1), (2, 1), (1, 2), (10, 1)):
        results = [
            np.transpose([play(*agent, stem, arm, seed) for seed in SEEDS])
            if name != "three maps" or stem + arm == 2
            else None
            for name, agent in agents.items()
        ]
        cells = ("" if r is None else f"{spread(r[0])}, {r[1].sum():.0f} solved" for r in results)
        row(f"{stem}+{arm}", *cells)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tasks, arm, maze)}
    for name in sys.argv[1:] or parts:
        parts[name]()
