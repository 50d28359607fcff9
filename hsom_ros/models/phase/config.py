"""The settings of a phase map."""

from dataclasses import dataclass

from hsom_ros.common.settings import Settings, setting

METHODS = ("merge", "three_maps")
MAX_INPUTS = 4096
MAX_PACE = 10**6
PAPER_SIDE = 30


@dataclass(frozen=True)
class CompetitionConfig(Settings):
    """How one of the three maps turns its cells' scores into a bump of activity."""

    blur: float = setting(
        0.8, "Deviation of the blur that pools the scores.", low=0.3, high=5, unit="cells"
    )
    radius: float = setting(6.5, "Radius of the bump.", low=1, high=15, unit="cells")
    height: float = setting(0.22, "Activity at the top of the bump.", low=0.01, high=4)
    gain: float = setting(100.0, "How strongly the scores drive a field.", low=1, high=10_000)
    excitation: float = setting(2.0, "How strongly a field holds its bump.", low=0, high=1000)


@dataclass(frozen=True)
class ThreeMapsConfig(Settings):
    """Khouzam and Frezza-Buet's model. Where their paper gives a number, it is the default."""

    competition: str = setting(
        "bump",
        "bump puts an ideal bump on the best place; field lets a neural field settle on one.",
        choices=("bump", "field"),
    )
    inner_steps: int = setting(24, "Steps for each sample, and the delay.", low=1, high=1000)
    rate: float = setting(0.0416, "Learning rate of prototypes and strips.", low=0, high=0.2)
    tolerance: float = setting(
        0.07, "Deviation of a prototype's match, as a share of the range.", low=0.001, high=10
    )
    span: float = setting(
        2.83, "How many of a channel's deviations count as its range.", low=0.1, high=100
    )
    input_share: float = setting(
        0.25, "The part of an input cell's score that needs no context.", low=0, high=1
    )
    merging: str = setting(
        "gated",
        "With match t, context c and input_share s, gated scores sqrt(t (s + (1 - s) c)), and "
        "balanced sqrt(t (s t + (1 - s) c)).",
        choices=("gated", "balanced"),
    )
    least_norm: float = setting(
        10.0, "The least that a strip's match is divided by.", low=0.001, high=1000
    )
    noise: float = setting(0.1, "Largest noise on an associative cell's score.", low=0, high=10)
    ordered_start: bool = setting(
        True,
        "Sort the random first prototypes along y, the one coordinate that the delay strips carry. "
        "False starts as the paper does.",
    )
    delay: bool = setting(True, "False silences the delay map, which leaves no memory.")
    input: CompetitionConfig = setting(CompetitionConfig(), "The input map's competition.")
    associative: CompetitionConfig = setting(
        CompetitionConfig(blur=3.25, radius=3.6, height=1.5, gain=300, excitation=4),
        "The associative map's competition.",
    )


@dataclass(frozen=True)
class MergeConfig(Settings):
    """One map whose cells each hold a reading and the contexts in which it comes."""

    side: int = setting(20, "Cells along each side of the map.", low=2, high=128, unit="cells")
    depth: int = setting(
        4,
        "How many contexts a cell holds. Each looks further back than the last. 0 leaves a plain "
        "map with no memory.",
        low=0,
        high=64,
    )
    context_weight: float = setting(
        1.0, "How much each context counts in a match, against the reading.", low=0.001, high=1000
    )
    persistence: float = setting(
        0.4, "The share of a context that is kept from one pace to the next.", low=0, high=0.999
    )
    feedback: float = setting(
        0.5,
        "How far contexts follow what the winning cell holds, rather than the readings themselves.",
        low=0,
        high=1,
    )
    rate: float = setting(0.06, "Learning rate, once the map has unfolded.", low=0, high=1)
    width: float = setting(
        1.2, "Width of the neighbourhood, once it has.", low=0.01, high=128, unit="cells"
    )


@dataclass(frozen=True)
class PhaseConfig(Settings):
    """A map that gives each hidden state of a signal its own cell."""

    method: str = setting(
        "merge",
        "merge is one map with a memory, and is the more accurate and faster. three_maps is "
        "Khouzam and Frezza-Buet's model.",
        choices=METHODS,
    )
    pace: float | None = setting(
        None,
        "How many samples count as one step of the signal. Unset, it is measured, and comes to "
        "about a 25th of a smooth cycle.",
        low=1,
        high=MAX_PACE,
        unit="samples",
    )
    merge: MergeConfig = setting(MergeConfig(), "The settings of the merge method.")
    three_maps: ThreeMapsConfig = setting(ThreeMapsConfig(), "The settings of the three maps.")

    @property
    def side(self) -> int:
        return self.merge.side if self.method == "merge" else PAPER_SIDE

    @property
    def nodes(self) -> int:
        """The length of the one-hot spike."""
        return self.side**2


@dataclass(frozen=True)
class PhaseLayerConfig(PhaseConfig):
    """A phase map as a stream model's last layer."""

    channels: tuple[str, ...] = setting(
        (), "Read only the channels whose names hold this text. * stands for any text."
    )


@dataclass(frozen=True)
class PhaseAgentConfig(Settings):
    """An agent whose whole state is a phase map's cell."""

    map: PhaseConfig = setting(
        # Values belong to cells, so cells should keep their meaning: learning is slow and narrow.
        PhaseConfig(pace=1, merge=MergeConfig(rate=0.02, width=0.6)),
        "The phase map.",
    )
    skip_repeats: bool = setting(
        True, "Hide an unchanged observation from the map, so that a cue outlasts a corridor."
    )
    discount: float = setting(0.7, "What a reward is worth one decision earlier.", low=0, high=1)
    learning_rate: float = setting(0.2, "The share of an error that is corrected.", low=0, high=1)
    exploration: float = setting(0.1, "The share of random actions while learning.", low=0, high=1)
    first_value: float = setting(
        0.1, "What an untried action is taken to be worth.", low=-1e12, high=1e12
    )
