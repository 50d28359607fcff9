"""Settings for turning topics and tables into channels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from hsom_ros.common.settings import Settings, setting

# These decide which channels there are, so a saved model or classifier keeps its own.
CHANNEL_SETTINGS = ("ignore", "circular", "command", "sectors", "thumbnail")


@dataclass(frozen=True)
class SamplerConfig(Settings):
    """Which channels are made, and how they are put on one clock."""

    rate: float | None = setting(
        None,
        "Ticks a second. By default, the rate of the fastest topic. A faster topic gives its "
        "mean and its spread over each tick.",
        low=1e-6,
        high=100_000,
        unit="Hz",
    )
    ignore: tuple[str, ...] = setting(
        (), "Leave out the channels whose names hold this text. * stands for any text."
    )
    circular: tuple[str, ...] = setting(
        (), "Channels whose names hold this text are angles: use their sine and cosine."
    )
    command: tuple[str, ...] = setting(
        (),
        "Channels whose names hold this text are commands: they explain the others, and are never "
        "blamed. By default, those that are commands by their type, or named with a word such as "
        "cmd, setpoint or goal. 'none' marks none.",
    )
    stale: float = setting(
        0.5,
        "A topic counts as missing after this long a silence, or four of its periods if longer.",
        low=0.001,
        high=86_400,
        unit="s",
    )
    longest_gap: float = setting(
        10.0,
        "Of a silence on every topic, this much becomes missing ticks and the rest is skipped.",
        low=0,
        high=3600,
        unit="s",
    )
    look: float = setting(
        1.0,
        "How long to watch live topics before fixing the channels and the rate.",
        low=0,
        high=600,
        unit="s",
    )
    time_column: str | None = setting(
        None, "The column of a table that is time, or 'none'. By default it is found."
    )
    time_unit: str | None = setting(
        None,
        "The unit of that column, if it holds numbers. By default, its name or size tells.",
        choices=("s", "ms", "us", "ns", "min", "h", "days"),
    )
    sectors: int = setting(
        16, "Sectors that a laser scan or a point cloud is binned into.", low=1, high=360
    )
    thumbnail: int = setting(
        6, "Rows and columns of the grey thumbnail that an image becomes.", low=1, high=24
    )


def holds_any(name: str, patterns: Sequence[str]) -> bool:
    """Say whether `name` holds any of `patterns`, in either case. Only * is a wildcard."""
    wildcards = (re.sub(r"[?[]", r"[\g<0>]", pattern.lower()) for pattern in patterns)
    return any(fnmatchcase(name.lower(), f"*{wildcard}*") for wildcard in wildcards)
