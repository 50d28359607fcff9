"""What can be set of the crawler. Launch files import this, so it stays light."""

from dataclasses import dataclass
from typing import NamedTuple

from hsom_ros.common.settings import Settings, setting

RATE = 10.0
EPISODE_STEPS = 500
REWARDS = ("distance", "sparse")


class Joints(NamedTuple):
    """One entry a joint, in radians and seconds."""

    names: tuple[str, ...]
    lower: tuple[float, ...]
    upper: tuple[float, ...]
    max_speed: tuple[float, ...]


# These speeds let one pulse pull a target a quarter of the way across its whole range.
CRAWLER_JOINTS = Joints(("shoulder", "elbow"), (-0.5, -2.2), (0.9, -0.4), (3.5, 4.5))


@dataclass(frozen=True)
class BodyConfig(Settings):
    """The simulated crawler and its floor. Neither the codec nor the agent is told of these."""

    skid_friction: float = setting(0.2, "The friction coefficient of the skids.", low=0, high=2)
    tip_friction: float = setting(1.0, "The friction coefficient of the arm's tip.", low=0, high=2)
    shoulder_travel: float = setting(
        1.0, "The share of its range that the shoulder moves through.", low=0, high=1
    )
    elbow_travel: float = setting(
        1.0, "The share of its range that the elbow moves through.", low=0, high=1
    )
    substeps: int = setting(100, "Steps of the physics in each 0.1 s.", low=50, high=10_000)


CHANGES = {
    "shoulder": {"shoulder_travel": 0.5},
    "elbow": {"elbow_travel": 0.5},
    "slippery": {"skid_friction": 0.05, "tip_friction": 0.25},
}
"""Named mishaps: a joint's range is halved, or the floor keeps a quarter of its friction."""

BEST_GAITS = {
    "none": (3, 3, 2, 2, 2, 2, 1, 0, 0, 3),
    "shoulder": (0, 1, 1, 1, 3, 2, 2, 2),
    "elbow": (0, 3),
    "slippery": (0, 0, 0, 3, 0, 0, 3),
}
"""For each change, the fastest cycle of actions that benchmarks/crawler_gaits.py finds."""
