"""The settings of the thesis's agent."""

from dataclasses import dataclass

from hsom_ros.common.errors import InputError
from hsom_ros.common.settings import Settings, setting
from hsom_ros.core.config import LayerConfig

RULES = ("feed_up", "temporal")

_FRAMES = LayerConfig(rows=6, columns=6, memory="none", rate=0, recruit_distance=0.5)
_SEQUENCES = LayerConfig(
    rows=10, columns=10, forecast=False, period=1, rate=0, recruit_distance=0.5, reuse_after=0
)


@dataclass(frozen=True)
class ThesisConfig(Settings):
    """The defaults recruit nodes. The thesis's own 4x4 maps are in config/thesis_4x4.yaml."""

    frames: LayerConfig = setting(_FRAMES, "The map of single steps: reward, action, observation.")
    sequences: LayerConfig = setting(_SEQUENCES, "The map of the tape of the last few steps.")
    look_ahead: int = setting(
        3, "How many of a node's newest slots may stand for the next step.", low=1, high=1024
    )
    temperature: float = setting(0.25, "A mismatch this large divides a value by e.", low=1e-3)
    discount: float = setting(0.5, "What a reward is worth one step earlier.", low=0, high=1)
    value_rate: float = setting(0.1, "The learning rate of the temporal rule.", low=0, high=1)
    value_period: int = setting(
        1, "How often the values that choices use are refreshed.", low=1, high=10**15, unit="steps"
    )
    exploration: float = setting(0.1, "The share of random actions while learning.", low=0, high=1)
    doubt: float = setting(
        1.0, "That share where no remembered way to a reward matches. Our addition.", low=0, high=1
    )
    random_steps: int = setting(
        2000, "How long all actions are random at first.", low=0, high=10**15, unit="steps"
    )
    remember: bool = setting(True, "Match the tape. Off, only the present counts: a control.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frames.memory != "none":
            raise InputError(f"frames.memory must be 'none', not {self.frames.memory!r}.")
        if self.sequences.memory != "tape" or self.sequences.forecast:
            raise InputError("sequences must have memory 'tape' and forecast false.")
        if self.look_ahead > self.sequences.length:
            raise InputError(
                f"look_ahead is {self.look_ahead}, but the tape has {self.sequences.length} slots."
            )

    @staticmethod
    def slots_needed(rule: str, stem: int, arm: int) -> int:
        """Return the shortest tape with which a maze's cue can decide the turn."""
        # Feed-Up sees a reward only in the node that also holds the cue.
        return stem + (arm if rule == "feed_up" else 1)
