"""The settings of a graph that watches live topics."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from hsom_ros.common.errors import InputError
from hsom_ros.common.settings import setting
from hsom_ros.graphs.config import ISOLATE
from hsom_ros.graphs.stream_config import StreamGraphConfig

if TYPE_CHECKING:
    from hsom_ros.runtime.stage import Stage

_SHAPING = ("rate", "ignore", "circular", "command", "sectors", "thumbnail")


@dataclass(frozen=True)
class AttachConfig(StreamGraphConfig):
    """Learn live topics."""

    graph: ClassVar[str] = "attach"
    sensor_node: ClassVar[str] = "hsom_ros.ros.nodes.attach:SensorNode"

    isolate: bool = setting(False, ISOLATE)
    use_sim_time: bool = setting(False, "Tell time by /clock, so that a pause is not a silence.")

    @property
    def keeps_unasked(self) -> bool:
        return True

    @property
    def defining(self) -> tuple[str, ...]:
        return (*super().defining, *(f"sampler.{name}" for name in _SHAPING))

    @property
    def identity(self) -> list[str]:
        topics = sorted({"/" + topic.lstrip("/") for topic in self.topics})
        # Whoever freezes a model that they name wants that one, not what a run has added to it.
        return [*topics, "frozen"] if self.frozen and self.model_file else topics

    @property
    def noted(self) -> dict[str, Any]:
        return {"started_frozen": self.frozen}

    def new_stages(self) -> list["Stage"]:
        from hsom_ros.graphs.attach.stages import SensorStage
        from hsom_ros.graphs.stream_stages import StreamStages
        from hsom_ros.streams import beams
        from hsom_ros.streams.sampler import Sampler

        sampler = Sampler(self.topics, self.sampler, saved=self.kept_layout, growing=True)
        saved = self.saved_model
        last = self.start.description if self.start and self.start.resumed else {}
        was_frozen = not last.get("learning", True)
        # A freeze by the service lasts until `unfreeze`; one by the setting, while that is given.
        frozen = self.frozen or (was_frozen and not last.get("started_frozen"))
        # One that was frozen already is warming up on what it has accepted, which it does frozen.
        if frozen and not was_frozen and saved and saved.warming_up:
            raise InputError(
                f"The saved model is still in its warm-up of {saved.spans.warm_up} ticks, so "
                "frozen it could never raise an alarm. Let it learn for longer first."
            )
        rest = StreamStages(self, lossless=False)

        def prepare() -> None:
            rest.prepare()
            beams.prepare()

        return [SensorStage(sampler, rest.shared, prepare, frozen), *rest.layers, rest.monitor]
