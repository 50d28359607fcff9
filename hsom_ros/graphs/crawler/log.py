"""What a run tells the user: progress, the trace, the pictures and the result."""

import json
import re
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.progress import Progress
from hsom_ros.envs.crawler import Crawler, gait_speed
from hsom_ros.envs.crawler_config import (
    BEST_GAITS,
    CHANGES,
    CRAWLER_JOINTS,
    EPISODE_STEPS,
    RATE,
    BodyConfig,
)
from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.graphs.trace import Trace
from hsom_ros.pulses.decoder import pulse_table
from hsom_ros.storage.manifest import Manifest
from hsom_ros.views.report.gait import GaitSteps, write_animation, write_plot

PLOTS_KEPT = 10
_Step = tuple[Array, int, Array, Array, float]


class CrawlerLog:
    """Keeps the first and the last 500 steps. On the built-in crawler, the last are the test.

    A `pose` ends with the joints' positions. The built-in crawler's begins with x, z and pitch.
    """

    def __init__(self, config: CrawlerConfig, resumed: bool) -> None:
        self.steps = 0
        self.remark = ""
        self._config, self._names = config, config.limits.names
        self._pulses = pulse_table(len(self._names)).astype(int)
        self.first: list[_Step] = []
        self.last: deque[_Step] = deque(maxlen=EPISODE_STEPS)
        self._show_every = max(1, min(EPISODE_STEPS, config.steps // 100))
        sensed, pulses, targets, positions = (
            [f"{part}_{name}" for name in self._names]
            for part in ("sensed", "pulse", "target", "position")
        )
        body = ["x", "z", "pitch"] if config.simulate else []
        self.trace = Trace(
            config.trace,
            ["tick", *sensed, *config.layers, *pulses, *targets, *body, *positions, "reward"],
            resumed=resumed,
        )
        self._progress: Progress | None = None

    def open(self) -> None:
        if self._config.out:  # Now, so that a bad folder does not come to light only at the end.
            Path(self._config.out).mkdir(parents=True, exist_ok=True)
        self._progress = Progress(self._config.steps, "steps")

    def record(
        self, sensed: Array, spikes: Array, action: int, targets: Array, pose: Array, reward: float
    ) -> None:
        """Note a step of learning."""
        if self.trace.wanted:
            whole = np.concatenate((sensed, spikes, self._pulses[action])).astype(int).tolist()
            self.trace.write([self.steps, *whole, *targets.tolist(), *pose.tolist(), reward])
        if self.steps < EPISODE_STEPS:
            self.first.append((sensed, action, targets, pose.copy(), reward))
        if not self._config.simulate:
            self.last.append((sensed, action, targets, pose, reward))
        self.steps += 1
        if self._progress and self.steps % self._show_every == 0:
            self._progress.show(self.steps, self.remark)

    def record_test(self, sensed: Array, action: int, targets: Array, pose: Array) -> None:
        """Note a step of the built-in crawler's last episode, in which learning is off."""
        self.last.append((sensed, action, targets, pose.copy(), 0.0))

    def close(self) -> None:
        """Report on a run that finished. Another simulator's may also end by Ctrl-C."""
        self.trace.close()
        if self._progress:
            self._progress.close()
        config = self._config
        if len(self.last) < (EPISODE_STEPS if config.simulate else 1):
            return
        titles = ("Before learning", "After learning") if config.simulate else ("First", "Last")
        before, after = map(self._stretch, titles, (self.first, self.last))
        files = []
        if config.out:
            Path(config.out).mkdir(parents=True, exist_ok=True)
            animation, plot = _new_pictures(Path(config.out))
            write_plot(plot, config.limits, before, after)
            if config.simulate:
                write_animation(animation, before, after)
            elif config.out == CrawlerConfig.out:  # Nobody asked for a plot of every restart.
                Manifest(plot.parent, "crawler").add(plot.name, keep=PLOTS_KEPT)
            files = [animation, plot] if config.simulate else [plot]
        result = {"agent": config.agent, "seed": config.seed, "steps": self.steps}
        figures, words = (self._speeds if config.simulate else self._rewards)(before, after)
        if files:
            words.append(f"Saved {' and '.join(map(str, files))}.")
        result |= {**figures, "files": [str(file) for file in files]}
        print(json.dumps(result) if config.json else "\n".join(words), flush=True)

    def _stretch(self, title: str, steps: Any) -> GaitSteps:
        sensed, actions, targets, poses, rewards = map(np.array, zip(*steps, strict=True))
        simulate = self._config.simulate
        rate = RATE if simulate else self._config.free_rate
        gained = poses[:, 0] if simulate else rewards.cumsum()
        return GaitSteps(
            title, rate, sensed, self._pulses[actions], targets, poses, gained, simulate
        )

    def _speeds(self, before: GaitSteps, after: GaitSteps) -> tuple[dict[str, Any], list[str]]:
        config, share = self._config, None
        words = [
            f"After {self.steps:,} steps the {config.agent} agent crawls at "
            f"{100 * after.speed:.1f} cm/s. It began at {100 * before.speed:.1f} cm/s."
        ]
        if (config.body, config.limits[1:]) == (BodyConfig(), CRAWLER_JOINTS[1:]):
            body: dict[str, Any] = CHANGES.get(config.change, {})
            best = gait_speed(Crawler(**body), BEST_GAITS[config.change])
            share = after.speed / best
            words.append(f"That is {share:.0%} of the best gait known, {100 * best:.1f} cm/s.")
        speeds = {"speed": after.speed, "speed_before": before.speed, "share_of_best": share}
        return {"reward": config.reward, "change": config.change, **speeds}, words

    def _rewards(self, first: GaitSteps, last: GaitSteps) -> tuple[dict[str, Any], list[str]]:
        words = [
            f"After {self.steps:,} steps the reward is {last.speed:.3g} a second, over the last "
            f"{len(last.gained)}. Over the first it was {first.speed:.3g}."
        ]
        return {"reward_rate": last.speed, "reward_rate_before": first.speed}, words


def _new_pictures(folder: Path) -> tuple[Path, Path]:
    """Return paths for the animation and the plot, numbered on from the last plot there."""
    plots = (re.fullmatch(r"pulses(?:_(\d{1,9}))?\.png", path.name) for path in folder.iterdir())
    number = max((int(plot[1] or 1) for plot in plots if plot), default=0)
    while True:
        number += 1
        ending = f"_{number}" if number > 1 else ""
        animation, plot = folder / f"gait{ending}.gif", folder / f"pulses{ending}.png"
        if not animation.exists():
            with suppress(FileExistsError):
                plot.touch(exist_ok=False)  # So that a run that ends now takes the next number.
                return animation, plot
