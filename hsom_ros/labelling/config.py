"""The settings of `hsom teach`."""

from dataclasses import dataclass

from hsom_ros.common.settings import Settings, setting
from hsom_ros.core.config import MAX_SEED
from hsom_ros.models.classifier.config import ClassifierConfig
from hsom_ros.streams.config import SamplerConfig


@dataclass(frozen=True)
class TeachConfig(Settings):
    """How labelled spans become cases, and how those are learned."""

    window: float | None = setting(
        None,
        "How much of the past a label is judged from. Unset, 2 s, or less if the spans are short.",
        low=1e-6,
        high=1e9,
        unit="s",
    )
    seed: int = setting(0, "Seeds the classifier.", low=0, high=MAX_SEED)
    sampler: SamplerConfig = setting(SamplerConfig(), "The channels and their clock.")
    classifier: ClassifierConfig = setting(ClassifierConfig(), "The classifier.")
