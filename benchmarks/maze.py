"""The thesis's agent and its controls over 20 seeds, with 20,000 steps each."""

from pathlib import Path

import numpy as np

from hsom_ros import ThesisAgent
from hsom_ros.common.config_file import read_config
from hsom_ros.envs.maze_score import MazeScore
from hsom_ros.envs.tiger_maze import TigerMaze
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.models.thesis_agent.config import ThesisConfig
from hsom_ros.models.thesis_agent.episodes import BLANK_STEPS

MAZES = ((1, 1), (2, 1), (1, 2))
SMALL = read_config(TigerConfig, Path(__file__).parents[1] / "config/thesis_4x4.yaml").thesis
AGENTS = {
    "`feed_up`, the default": ("feed_up", ThesisConfig()),
    "`temporal`": ("temporal", ThesisConfig()),
    "`feed_up`, 4x4 maps": ("feed_up", SMALL),
    "Control: `remember: false`": ("feed_up", ThesisConfig(remember=False)),
}


def play(rule, config, stem, arm, seed):
    score = MazeScore(stem + arm + BLANK_STEPS)
    agent = ThesisAgent(6, 4, rule, config, seed)
    agent.learn(TigerMaze(stem, arm), 20_000, lambda _, info: score.record(info.get("correct")))
    return score.solved, score.correct, score.steps_per_reward or np.inf


def main():
    print("| Agent |", *(f"{stem}+{arm} |" for stem, arm in MAZES))
    print("|---" * (1 + len(MAZES)) + "|")
    for name, agent in AGENTS.items():
        cells = []
        for maze in MAZES:
            solved, correct, steps = np.transpose([play(*agent, *maze, seed) for seed in range(20)])
            cells.append(f"{solved.sum():.0f} / {correct.mean():.2f} / {np.median(steps):.1f} |")
        print(f"| {name} |", *cells, flush=True)


if __name__ == "__main__":
    main()
