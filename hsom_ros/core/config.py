"""The settings of a layer, and the presets made of them."""

from dataclasses import dataclass

from hsom_ros.common.errors import InputError
from hsom_ros.common.settings import Settings, setting

SCHEDULES = ("lifelong", "thesis", "mean", "manual")

MAX_CHANNELS = 65_536
MAX_LAYERS = 64
MAX_WEIGHTS = 2**29
MAX_SEED = 2**32 - 1
# Squares of inputs are summed in float32, and must stay finite.
MAX_MAGNITUDE = 1e12


@dataclass(frozen=True)
class LayerConfig(Settings):
    """One layer: its memory, map, gate and way of learning."""

    rows: int = setting(3, "Rows of the map.", low=1, high=1024, unit="nodes")
    columns: int = setting(3, "Columns of the map.", low=1, high=1024, unit="nodes")
    memory: str = setting("tape", "The short-term memory.", choices=("tape", "wave", "none"))
    length: int = setting(4, "Slots of a tape, or cells of a wave line.", low=1, high=65_536)
    retention: float = setting(
        1.0, "Ticks that a pulse takes to cross one cell of a wave line.", low=0.5, high=1000
    )
    forecast: bool = setting(True, "Whether the nodes of a tape also learn what follows them.")
    period: float | None = setting(
        None,
        "The longest wait between spikes, and the rest that a node needs before it fires early. "
        "1 opens the gate. Unset, it is the span of the memory.",
        low=1,
        high=1e9,
        unit="ticks",
    )
    threshold: float = setting(
        0.5, "The squared distance at or below which a rested node fires early.", low=0
    )
    schedule: str = setting(
        "lifelong",
        "How width and rate change. lifelong settles to their final values and keeps adapting; "
        "thesis decays over run_length; mean keeps each node at the mean of its inputs, moving at "
        "no less than final_rate; manual keeps them until Layer.set_rates.",
        choices=SCHEDULES,
    )
    width: float | None = setting(
        None,
        "Starting width of the neighbourhood. Unset, a quarter of the map's side, at least 0.8. "
        "At 0 no node learns, not even the winner.",
        low=0,
        high=1024,
        unit="nodes",
    )
    rate: float = setting(0.5, "Starting learning rate. 0 leaves nodes as they are.", low=0, high=1)
    final_width: float = setting(
        0.35, "Width that lifelong settles to.", low=0.01, high=1024, unit="nodes"
    )
    final_rate: float = setting(0.08, "Rate that lifelong and mean settle to.", low=0, high=1)
    settle: int | None = setting(
        None,
        "Updates after which lifelong's rate is half way down. Unset, 250 plus the nodes.",
        low=1,
        high=10**12,
    )
    decay: float = setting(5.0, "thesis ends at exp(-decay) of its start.", low=0, high=100)
    width_decay: float | None = setting(
        None, "A decay for the width alone. Unset, it is decay.", low=0, high=100
    )
    run_length: int = setting(
        5000, "Ticks of learning over which thesis decays.", low=1, high=10**15, unit="ticks"
    )
    recruit_distance: float | None = setting(
        None,
        "If set, the map starts empty, and an input further than this squared distance from every "
        "node is copied into a free one.",
        low=0,
    )
    reuse_after: int | None = setting(
        None,
        "If set, a full map recruits the node that has been idle longest, once it has lost this "
        "many matches in a row.",
        low=0,
        high=10**15,
    )
    precision: str = setting("float32", "Type of the weights.", choices=("float32", "float64"))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory == "wave" and self.length < 2:
            raise InputError(f"length must be at least 2 for a wave memory, not {self.length}.")
        if self.nodes > MAX_CHANNELS:
            raise InputError(f"rows x columns is {self.nodes}; the limit is {MAX_CHANNELS} nodes.")
        if self.reuse_after is not None and self.recruit_distance is None:
            raise InputError("reuse_after needs recruit_distance: only a recruiting map reuses.")

    @property
    def nodes(self) -> int:
        return self.rows * self.columns

    @property
    def slots(self) -> int:
        """The slots or cells that are matched."""
        return 1 if self.memory == "none" else self.length

    @property
    def forecasts(self) -> bool:
        return self.forecast and self.memory == "tape"

    def entries(self, channels: int) -> int:
        """Return how many weights each node has."""
        return self.slots * channels * (2 if self.forecasts else 1)

    @property
    def span(self) -> float:
        """The ticks that the memory covers."""
        return max(1, self.slots * (self.retention if self.memory == "wave" else 1))


def _thesis_layer(**settings: object) -> LayerConfig:
    return LayerConfig.from_mapping({"schedule": "thesis", "width": 0.8, **settings})


PRESETS: dict[str, tuple[int, tuple[LayerConfig, ...]]] = {
    "reference": (
        2,
        (
            _thesis_layer(memory="tape", length=4, decay=5),
            _thesis_layer(memory="wave", length=8, threshold=0.35, decay=4),
            _thesis_layer(memory="wave", length=8, rows=2, columns=2, retention=2, decay=3),
        ),
    ),
}
"""Each preset's number of inputs and its layers, bottom first."""
