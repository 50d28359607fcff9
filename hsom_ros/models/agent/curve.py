"""A learning curve, in memory that does not grow with the run."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from hsom_ros.common.arrays import Array

_POINTS = 100


class Curve:
    """Sums rewards and returns over equal stretches of a run of `length` steps."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.steps = self.episodes = 0
        self._stretch = math.ceil(length / _POINTS)
        self._sums = [[0, 0.0, 0, 0.0] for _ in range(math.ceil(length / self._stretch))]
        self._return = 0.0

    @property
    def finished(self) -> bool:
        return self.steps >= self.length

    def describe(self) -> dict[str, Any]:
        return {"length": self.length, "stretches": self._sums}

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "Curve":
        """An episode that was open is left out of the returns."""
        curve = cls(int(description["length"]))
        sums = np.reshape(np.array(description["stretches"], float), (len(curve._sums), 4))
        curve._sums = sums.tolist()
        curve.steps, curve.episodes = int(sums[:, 0].sum()), int(sums[:, 2].sum())
        return curve

    def record(self, reward: float, ended: bool) -> None:
        sums = self._sums[self.steps // self._stretch]
        self.steps += 1
        self._return += reward
        sums[0] += 1
        sums[1] += reward
        if ended:
            sums[2] += 1
            sums[3] += self._return
            self.episodes, self._return = self.episodes + 1, 0.0

    def recent_return(self) -> float | None:
        """The mean over the episodes that ended in the last tenth of the steps so far, if any."""
        sums = self._filled()
        *_, episodes, total = sums[len(sums) * 9 // 10 :].sum(axis=0)
        return float(total / episodes) if episodes else None

    def table(self) -> Array:
        """Return each stretch's last step, episodes, mean return (or NaN) and reward a step."""
        steps, rewards, episodes, returns = self._filled().T
        with np.errstate(invalid="ignore"):
            return np.column_stack([steps.cumsum(), episodes, returns / episodes, rewards / steps])

    def write(self, path: Path) -> None:
        header = "step,episodes,mean_return,reward_per_step"
        np.savetxt(path, self.table(), "%.12g", ",", header=header, comments="")

    def plot(self, path: Path, title: str) -> None:
        from matplotlib.figure import Figure

        steps, episodes, returns, rewards = self.table().T
        figure = Figure(figsize=(7, 5), layout="constrained")
        upper, lower = figure.subplots(2, sharex=True)
        upper.plot(steps[episodes > 0], returns[episodes > 0], marker=".")
        upper.set_title(f"{title}, while exploring", parse_math=False)
        upper.set_ylabel("Return of an episode")
        lower.plot(steps, rewards, marker=".")
        lower.set(xlabel="Steps", ylabel="Reward a step", xlim=(0, None))
        for axes in (upper, lower):
            axes.grid(alpha=0.3)
        figure.savefig(path, dpi=120)

    def _filled(self) -> Array:
        return np.array(self._sums[: math.ceil(self.steps / self._stretch)]).reshape(-1, 4)
