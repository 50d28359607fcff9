"""The channels of a stream and their timing: all that is fixed before the first tick."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Literal

from hsom_ros.common.errors import InputError
from hsom_ros.common.text import printable
from hsom_ros.streams.config import SamplerConfig

SECOND = 10**9
SAME_RATE = 0.05  # Rates this near are one rate: resampling between them would only add artefacts.
AVERAGING_RATIO = 1.2  # A source this many times as fast as the ticks is averaged over each.
HOLD_PERIODS = 1.2  # A periodic sample is valid this long, beyond the delays of its arrival.
STALE_PERIODS = 4  # A slow source may be silent for this many periods before it is stale.

# "angle" is an angle as it is, but unwrapped a little way past where it wraps.
# "retired" is always missing, as later channels have taken its place.
Form = Literal["value", "angle", "sin", "cos", "rate", "retired"]


@dataclasses.dataclass(frozen=True)
class Channel:
    """One column of the rows, made from the source's `field`."""

    name: str
    unit: str
    field: str
    form: Form = "value"
    radians: float = 1.0  # In one unit of the field, for a sine or cosine.
    spread: bool = False  # The standard deviation within a tick, in place of the mean.


@dataclasses.dataclass(frozen=True)
class Timing:
    """How a group of fields that always come together arrives. Spans are in ns."""

    topic: str
    fields: tuple[str, ...]
    messages: int
    period: int  # 0 if unknown.
    jitter: int  # How far a sample's time may lag the time at which it is due.
    delay: int  # The same, for its arrival.
    stamped: bool  # Whether its header stamps can be trusted.
    type: str = ""  # Of its messages, as `sensor_msgs/Imu`.
    learned_hold: int = 0  # If it was faster or steadier when a model learned it, its `hold` then.

    def hold(self, leader: "Timing") -> float:
        """Return how long a sample is valid: if the source is periodic, until the next is due."""
        if self.learned_hold or self.jitter >= self.period / 2:
            return self.learned_hold or math.inf
        return HOLD_PERIODS * self.period + self.delay + leader.delay


@dataclasses.dataclass(frozen=True)
class Layout:
    """Channels, tick rate and the timing of each source. `to_mapping` makes it JSON-able."""

    specs: tuple[str, ...]
    config: SamplerConfig
    channels: tuple[Channel, ...]
    timings: tuple[Timing, ...]  # The first sets the ticks.
    rate: float | None  # None when the input tells no time.
    pace: float = 1.0  # Stamp seconds in a second of receive time: not 1 in a simulator.
    left_out: tuple[str, ...] = ()  # Fields that were seen and passed over on purpose.
    commands: tuple[str, ...] = ()  # The names of the channels that are never blamed.
    gaps: bool = False  # Whether the ticks that a slow leader cannot fill are missing, not repeats.

    @property
    def names(self) -> list[str]:
        return [channel.name for channel in self.channels]

    @property
    def units(self) -> list[str]:
        return [channel.unit for channel in self.channels]

    @property
    def topics(self) -> list[str]:
        return sorted({timing.topic for timing in self.timings})

    @property
    def known_fields(self) -> set[str]:
        """The fields that it uses, or has passed over on purpose."""
        return {channel.field for channel in self.channels}.union(self.left_out)

    @property
    def command_topics(self) -> set[str]:
        """The topics that give nothing but commands, so that their silence is no fault."""
        judged = {c.field for c in self.channels if c.name not in self.commands}
        return {*self.topics} - {t.topic for t in self.timings if judged.intersection(t.fields)}

    def stale_after(self, period: int) -> float:
        """Return the silence, in ns, after which a source of this period counts as missing."""
        return max(self.config.stale * SECOND, STALE_PERIODS * period)

    def describe(self) -> list[str]:
        """Return lines for the user: the rate, then each topic's channels."""
        count = f"{len(self.channels)} channel{'s' * (len(self.channels) != 1)}"
        lines = [f"{count} at {self.rate:g} Hz:" if self.rate else f"{count}, with no rate:"]
        command_topics = self.command_topics
        for topic in self.topics:
            fields = {f for timing in self.timings if timing.topic == topic for f in timing.fields}
            own = [c.name for c in self.channels if c.field in fields and c.form != "retired"]
            whole = topic in command_topics
            marked = set() if whole else {*self.commands}
            names = [n.removeprefix(f"{topic}.") + " (command)" * (n in marked) for n in own]
            shown = names if len(names) <= 30 else [*names[:12], "...", names[-1]]
            lines.append(printable(f"  {topic}{' (commands)' * whole}: {', '.join(shown)}"))
        return lines

    def to_mapping(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_mapping(cls, saved: Mapping[str, Any]) -> "Layout":
        return cls(
            tuple(saved["specs"]),
            SamplerConfig.from_mapping(saved["config"]),
            tuple(Channel(**channel) for channel in saved["channels"]),
            tuple(Timing(**{**t, "fields": tuple(t["fields"])}) for t in saved["timings"]),
            saved["rate"],
            saved["pace"],
            tuple(saved["left_out"]),
            tuple(saved.get("commands", ())),
            bool(saved.get("gaps")),
        )

    def save_in(self, model: Any) -> None:
        """Keep this layout in a `StreamModel`, so that it is saved with it."""
        model.notes["layout"] = self.to_mapping()

    @classmethod
    def of_model(cls, model: Any) -> "Layout":
        """Return the layout kept in a `StreamModel`, or else one made from its channels' names."""
        if "layout" in model.notes:
            try:
                layout = cls.from_mapping(model.notes["layout"])
            except (KeyError, TypeError, ValueError):
                layout = None
            if not layout or (layout.names, layout.rate) != (list(model.channels), model.rate):
                raise InputError("The model's record of its topics is damaged. Start a new model.")
            return layout
        units = model.units or [""] * len(model.channels)
        channels = tuple(Channel(n, u, n) for n, u in zip(model.channels, units, strict=True))
        specs = tuple(name for name in model.channels if name.startswith("/"))
        return cls(specs, SamplerConfig(), channels, (), model.rate, commands=model.commands)
