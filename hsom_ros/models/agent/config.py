"""The settings of the event-driven agent."""

from dataclasses import dataclass

from hsom_ros.core.settings import Settings, setting

LAYER_NAMES = ("layer_1", "layer_2", "layer_3", "layer_4")

TRUNCATED = 128
"""A flag beside EPISODE_END: the episode was cut short, so its last state still has a value."""


@dataclass(frozen=True)
class AgentConfig(Settings):
    """The defaults are meant for every task."""

    discount: float = setting(0.97, "What a reward is worth one decision earlier.", low=0, high=1)
    trace_decay: float = setting(
        0.8, "How far a surprise is passed back, for each decision.", low=0, high=1
    )
    learning_rate: float = setting(
        0.5, "The share of an error that new contexts correct.", low=0, high=1
    )
    exploration: float = setting(
        0.1, "The share of random decisions that learning settles to.", low=0, high=1
    )
    curiosity: int = setting(
        2000, "Half of all choices are random after this many.", low=0, high=10**12
    )
    contexts: int = setting(
        2**17, "The most context nodes to keep. This bounds the memory.", low=2**12, high=2**24
    )
    remember: bool = setting(True, "Use the past. Off, only the present counts: a control.")
