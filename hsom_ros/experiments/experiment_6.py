"""The thesis's agent in the tiger mazes, with both ways of giving nodes a value."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.core.config import LayerConfig
from hsom_ros.envs.maze_score import MazeScore
from hsom_ros.envs.tiger_maze import TigerMaze
from hsom_ros.experiments.session import ExperimentSession, Finding, count, series
from hsom_ros.models.thesis_agent.agent import ThesisAgent
from hsom_ros.models.thesis_agent.config import ThesisConfig
from hsom_ros.models.thesis_agent.episodes import BLANK_STEPS

TITLE = "The tiger mazes"

_STEPS = 20_000
_BIN = 1000
_MAZES = ((1, 1), (2, 1), (1, 2))
_RULES = {"feed_up": "Feed-Up", "temporal": "Temporal Learning"}
_DELAYS = (1, 20, 100, 500, 1000, 5000)

_KOHONEN = LayerConfig(rows=4, columns=4, schedule="thesis", decay=2, run_length=_STEPS)
THESIS_4X4 = ThesisConfig(
    frames=replace(_KOHONEN, memory="none", width=0.5),
    sequences=replace(_KOHONEN, forecast=False, period=1, width=0.6),
    look_ahead=2,
    temperature=1,
    doubt=0,
    random_steps=0,
)
# The thesis says that its Feed-Up looks for a reward in the very next step only.
_ONE_STEP = ThesisConfig(look_ahead=1, doubt=0)


class Runs(NamedTuple):
    solved: Array
    rewards: Array  # (seeds, bins)

    @property
    def words(self) -> str:
        return f"{count(self.solved)}, at {_pace(self.rewards[:, -2:].mean()):.1f} steps a reward"


def _pace(rewards: Array) -> Array:
    return _BIN / np.maximum(rewards, 1)


def _play(rule: str, config: ThesisConfig, maze: tuple[int, int], seed: int) -> tuple[bool, Array]:
    score, rewards = MazeScore(sum(maze) + BLANK_STEPS), np.zeros(_STEPS // _BIN)

    def note(reward: float, info: dict[str, bool]) -> None:
        if reward:
            rewards[score.steps // _BIN] += reward
        score.record(info.get("correct"))

    ThesisAgent(6, 4, rule, config, seed).learn(TigerMaze(*maze), _STEPS, note)
    return score.solved, rewards


def _runs(
    session: ExperimentSession, rule: str, config: ThesisConfig, maze: tuple[int, int], remark: str
) -> Runs:
    part = f"{_RULES[rule]} on {maze[0]}+{maze[1]}, {remark}"
    results = session.each(partial(_play, rule, config, maze), session.seeds(quick=2), part)
    return Runs(*map(np.array, zip(*results, strict=True)))


def run(session: ExperimentSession) -> Iterator[Finding]:
    readings = {"4x4 maps": THESIS_4X4, "recruiting maps, one step ahead": _ONE_STEP}
    results = {
        (reading, maze, rule): _runs(session, rule, config, maze, reading)
        for reading, config in readings.items()
        for maze in _MAZES
        for rule in _RULES
    }
    steps = np.arange(_BIN, _STEPS + 1, _BIN)
    with session.figure("6_mazes", 2, 3, 4.4, sharex=True, sharey=True) as grid:
        for (reading, maze, rule), runs in results.items():
            axes = grid[list(readings).index(reading), _MAZES.index(maze)]
            axes.plot(steps, _pace(runs.rewards.mean(axis=0)), label=_RULES[rule])
            axes.axhline(sum(maze) + BLANK_STEPS, color="k", linestyle=":", linewidth=1)
            axes.set(title=f"{maze[0]}+{maze[1]}, {reading}", ylim=(0, 60), xticks=steps[4::5])
            axes.set(xlabel="step", ylabel="steps a reward")
            axes.label_outer()
        grid[0, 0].legend()

    small, recruiting = readings
    simplest = results[small, (1, 1), "feed_up"]
    forgetful = _runs(session, "feed_up", replace(THESIS_4X4, remember=False), (1, 1), "no memory")
    yield Finding(
        "Feed-Up solves 1+1, at about 7 steps a reward",
        simplest.words,
        f"without the tape: {forgetful.words}",
        bool(simplest.solved.mean() >= 0.8),
    )
    feed_up, temporal = (results[small, (2, 1), rule] for rule in _RULES)
    yield Finding(
        "Both rules solve 2+1",
        f"Feed-Up {feed_up.words}; Temporal Learning {temporal.words}",
        f"on 1+1, Temporal Learning {results[small, (1, 1), 'temporal'].words}",
        bool(min(feed_up.solved.mean(), temporal.solved.mean()) >= 0.8),
    )
    for reading in (small, recruiting):
        feed_up, temporal = (results[reading, (1, 2), rule] for rule in _RULES)
        easy = results[reading, (1, 1), "feed_up"]
        yield Finding(
            f"Temporal Learning solves 1+2 and Feed-Up does not ({reading})",
            temporal.words,
            f"Feed-Up: {feed_up.words}; on 1+1, {count(easy.solved)}",
            bool(temporal.solved.mean() >= 0.8 and feed_up.solved.mean() <= 0.2),
        )
    yield _delayed_values(session, simplest)


def _delayed_values(session: ExperimentSession, prompt: Runs) -> Finding:
    delayed = [prompt]
    for delay in _DELAYS[1:]:
        config = replace(THESIS_4X4, value_period=delay)
        delayed.append(_runs(session, "feed_up", config, (1, 1), f"values every {delay} steps"))
    with session.figure("6_delays", height=2.8) as axes:
        for delay, runs in zip(_DELAYS, delayed, strict=True):
            pace = _pace(runs.rewards.mean(axis=0))
            axes.plot(np.arange(_BIN, _STEPS + 1, _BIN), pace, label=f"every {delay}")
        axes.set(xlabel="step", ylabel="steps a reward", ylim=(0, 60))
        axes.set_title("Feed-Up on 1+1, with values refreshed less often")
        axes.legend(ncols=3)
    solved = np.array([runs.solved for runs in delayed]).T
    often = np.array(_DELAYS) <= 500
    return Finding(
        "Values need refreshing only every 500 steps",
        f"every {series(np.array(_DELAYS)[often], 'd')} steps: {count(solved[:, often])}",
        f"every {series(np.array(_DELAYS)[~often], 'd')}: {count(solved[:, ~often])}",
        bool(solved[:, often].mean(axis=0).min() >= 0.7),
    )
