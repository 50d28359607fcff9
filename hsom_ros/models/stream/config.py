"""The settings of a `StreamModel`, and what they come to in samples."""

from dataclasses import dataclass
from typing import NamedTuple

from hsom_ros.common.errors import InputError
from hsom_ros.common.settings import Settings, setting
from hsom_ros.models.phase.config import PhaseLayerConfig

MAX_INPUTS = 4096
MAX_HORIZON = 100_000
# Each channel keeps 160 bytes for each prediction that it cannot check yet.
MAX_PENDING = 2**22
MAX_MEMORY = 100_000


@dataclass(frozen=True)
class StreamConfig(Settings):
    """Spans are in seconds. A model that has no rate counts each sample as one second."""

    false_alarms_per_hour: float | None = setting(
        None,
        "How often a healthy signal may raise an alarm. Unset, 1, or a saved model's own.",
        low=1e-6,
        high=3600,
    )
    warm_up: float | None = setting(
        None,
        "How long to learn before raising alarms. It should cover all normal behaviour. "
        "Unset, 30 s, and at least 300 samples.",
        low=0,
        high=1e9,
        unit="s",
    )
    memory: float | None = setting(
        None,
        "How far back layer 1 and the predictions look. Unset, 0.1 s, and at least 32 samples.",
        low=0,
        high=1e9,
        unit="s",
    )
    sequence_memory: float | None = setting(
        None,
        "How far back the sequence layer looks. Unset, 12 times memory.",
        low=0,
        high=1e9,
        unit="s",
    )
    state_memory: float | None = setting(
        None,
        "The span over which states are judged. Longer gives slower, steadier states. "
        "Unset, 0.5 s, and at least 30 samples; 60 samples without a rate.",
        low=0,
        high=1e9,
        unit="s",
    )
    state_distance: float = setting(
        0.25,
        "How different, as a squared distance, a regime must be to become a new state. "
        "Lower gives more states.",
        low=0.001,
        high=1000,
    )
    shape_nodes: int = setting(
        64, "Nodes of layer 1, each with its own predictor.", low=2, high=1024, unit="nodes"
    )
    sequence_nodes: int = setting(
        64, "Nodes of the sequence layer. 0 removes it.", low=0, high=1024, unit="nodes"
    )
    state_nodes: int = setting(
        32, "Nodes of the state layer. 0 removes it.", low=0, high=1024, unit="nodes"
    )
    context_nodes: int = setting(
        64,
        "Nodes of the context layer, each with a local model of how the channels go together.",
        low=1,
        high=256,
        unit="nodes",
    )
    sequence_kind: str = setting(
        "wave", "The sequence layer's short-term memory.", choices=("wave", "tape", "none")
    )
    gate: bool = setting(False, "Whether layer 1's gate thins its spikes. Off, each tick fires.")
    map_learning: bool = setting(
        True, "Whether nodes move toward their inputs, or stay as they were recruited."
    )
    phase: PhaseLayerConfig | None = setting(
        None, "If set, a phase map is added as the last layer. The other answers do not change."
    )
    alarms_kept: int = setting(1000, "How many of the latest alarms are kept.", low=1, high=10_000)

    @property
    def budget(self) -> float:
        """The false alarms an hour that a model with these settings allows."""
        return self.false_alarms_per_hour or 1.0

    @property
    def layer_count(self) -> int:
        """How many layers a model with these settings has."""
        return 2 + bool(self.sequence_nodes) + bool(self.state_nodes) + bool(self.phase)


class Spans(NamedTuple):
    """A config's spans, in samples."""

    memory: int
    sequence_memory: int
    state_memory: int
    warm_up: int
    short_warm_up: int  # For a channel whose change is accepted.
    false_alarm_period: float


def spans_of(config: StreamConfig, rate: float | None) -> Spans:
    """Count the spans at `rate`. One that is too short to work is raised to the least that does."""
    hertz = rate or 1.0

    def samples(seconds: float | None, default: float, least: int) -> int:
        return max(least, round(default if seconds is None else seconds * hertz))

    memory = samples(config.memory, max(32, 0.1 * hertz), 12)
    if memory > MAX_MEMORY:
        raise InputError(f"memory comes to {memory} samples; the limit is {MAX_MEMORY}.")
    usual_warm_up = round(max(300, 30 * hertz, 9 * memory))
    warm_up = samples(config.warm_up, usual_warm_up, 6 * memory)
    return Spans(
        memory=memory,
        sequence_memory=samples(config.sequence_memory, 12 * memory, 2 * memory),
        state_memory=samples(config.state_memory, max(30, 0.5 * rate) if rate else 60, 10),
        warm_up=warm_up,
        short_warm_up=min(warm_up, usual_warm_up),
        false_alarm_period=3600 * hertz / config.budget,
    )
