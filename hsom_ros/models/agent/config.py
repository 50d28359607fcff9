"""The settings of the event-driven agent."""

from dataclasses import dataclass

from hsom_ros.common.settings import Settings, setting
from hsom_ros.core.config import MAX_SEED

LAYER_NAMES = ("layer_1", "layer_2", "layer_3", "layer_4")
MAX_CHANNELS = 16_384
MAX_ACTIONS = 4096
MAX_NESTING = 16


@dataclass(frozen=True)
class AgentConfig(Settings):
    """The defaults are meant for every task."""

    discount: float = setting(0.97, "What a reward is worth one decision earlier.", low=0, high=1)
    trace_decay: float = setting(
        0.8, "How far a surprise is passed back, for each decision.", low=0, high=1
    )
    long_trace_decay: float = setting(
        0.95, "The same, where observations prove to hide part of the state.", low=0, high=1
    )
    learning_rate: float = setting(
        0.5, "The share of an error that new contexts correct.", low=0, high=1
    )
    exploration: float = setting(
        0.1, "The share of random decisions that learning settles to.", low=0, high=1
    )
    curiosity: int = setting(
        700, "Decisions after which half of all are random.", low=0, high=10**12
    )
    contexts: int = setting(
        2**17, "The most context nodes to keep. This bounds the memory.", low=2**12, high=2**24
    )
    remember: bool = setting(True, "Use the past. Off, only the present counts: a control.")


@dataclass(frozen=True)
class TrainConfig(Settings):
    """A run of `hsom train`."""

    steps: int = setting(100_000, "Steps to learn for.", low=1, high=10**15)
    seed: int = setting(0, "Seeds the environment and a new agent.", low=0, high=MAX_SEED)
    option: tuple[str, ...] = setting((), "NAME=VALUE for the environment. Repeat it for more.")
    model: str = setting("", "A saved agent to carry on from.")
    out: str = setting("", "The folder to write. Unset, a new one named after the environment.")
    overwrite: bool = setting(False, "Replace the results in that folder.")
    resume: str = setting("", "The folder of a run that was stopped, to finish as it began.")
    checkpoint_period: float = setting(
        60.0, "The time between two checkpoints.", low=0.01, high=1e9, unit="s"
    )
    json: bool = setting(False, "Print the result as one JSON object.")
    event: AgentConfig = setting(AgentConfig(), "A new agent's settings.")
