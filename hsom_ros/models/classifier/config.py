"""The settings of the sequence classifier."""

from dataclasses import dataclass

from hsom_ros.common.errors import InputError
from hsom_ros.common.settings import Settings, setting

MAX_ENTRIES = 4096


@dataclass(frozen=True)
class ClassifierConfig(Settings):
    """Maps come in pairs. Each pair gets its own view of a case, drawn within these bounds."""

    maps: int = setting(256, "How many maps stand side by side.", low=2, high=1024)
    side: int = setting(4, "Rows, and columns, of each map.", low=2, high=4, unit="nodes")
    winners: int = setting(1, "How many of a map's nodes win each window.", low=1, high=15)
    taps: int = setting(
        9, "The most samples of a channel in a window. The least is half.", low=2, high=1024
    )
    max_dilation: int | None = setting(
        None,
        "The widest step between taps. Unset, the widest windows span a typical case.",
        low=1,
        high=10**6,
        unit="samples",
    )
    channels: int = setting(6, "The most channels in a window.", low=1, high=256)
    adjacent: bool = setting(
        False, "Whether a window takes neighbouring channels, as suits a scan or an image."
    )
    differences: float = setting(
        0.5, "The share of maps that see changes rather than values.", low=0, high=1
    )
    normalised: float = setting(
        0.35, "The share of maps that see a window's shape, without level or size.", low=0, high=1
    )
    local: float = setting(0.15, "The share of maps that watch one part of a case.", low=0, high=1)
    part: float = setting(0.33, "The typical share of a case in such a part.", low=0.001, high=1)
    lessons: int = setting(
        0, "Windows that each map learns from, once filled with samples.", low=0, high=10**7
    )
    ridge: float | None = setting(
        None,
        "The read-out's penalty. Unset, the one that best predicts cases left out.",
        low=1e-4,
        high=1e6,
    )
    reject: float = setting(
        0.05, "About what share of familiar cases may be called unknown.", low=1e-6, high=0.5
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.winners >= self.side**2:
            raise InputError(f"winners must be below a map's {self.side**2} nodes.")
        if self.taps * self.channels > MAX_ENTRIES:
            raise InputError(f"taps x channels may be at most {MAX_ENTRIES}. Lower one of them.")
