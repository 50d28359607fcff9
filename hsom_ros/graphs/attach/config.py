"""The settings of a graph that watches live topics."""

import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from hsom_ros.core.errors import InputError
from hsom_ros.core.settings import setting
from hsom_ros.graphs.stream_config import StreamGraphConfig

if TYPE_CHECKING:
    from hsom_ros.chain.stage import Stage
    from hsom_ros.streams.sampler import Sampler


@dataclass(frozen=True)
class AttachConfig(StreamGraphConfig):
    """Learn live topics."""

    graph: ClassVar[str] = "attach"
    sensor_node: ClassVar[str] = "hsom_ros.ros.sensor_node:SensorNode"

    isolate: bool = setting(
        False, "Keep the nodes on this machine, and in their own domain unless one is set."
    )
    use_sim_time: bool = setting(False, "Tell time by /clock, so that a pause is not a silence.")

    def new_sampler(self) -> "Sampler":
        from hsom_ros.streams.sampler import Sampler

        return Sampler(self.topics, self.sampler, saved=self.kept_layout)

    def results_folder(self) -> Path:
        """Return where saves go. It is made at the first one."""
        from hsom_ros.replay.folder import MODEL

        folder = Path(self.out or time.strftime("attach_hsom_%Y-%m-%d_%H-%M-%S"))
        if not self.out and self.namespace != AttachConfig.namespace:
            folder = Path(f"{folder}{self.namespace.replace('/', '_')}")
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            raise InputError(
                f"The model could not be saved in {folder}, as {nearest} is not a writable folder. "
                "Choose another --out."
            )
        if (folder / MODEL).exists() and not self.overwrite:
            raise InputError(
                f"{folder} already holds {MODEL}. Choose another --out, or add --overwrite."
            )
        return folder

    def stages(self) -> list["Stage"]:
        from hsom_ros.graphs.attach.stages import SensorStage
        from hsom_ros.graphs.stream_stages import StreamStages
        from hsom_ros.streams import beams

        # Refused here, before any time goes into compiling or starting processes.
        self.new_sampler()
        self.results_folder()
        saved = self.saved_model
        if self.frozen and saved and saved.ticks < saved.spans.warm_up:
            raise InputError(
                f"{self.model_file} has had {saved.ticks} of its {saved.spans.warm_up} ticks of "
                "warm-up, so frozen it could never raise an alarm. Let it learn for longer first."
            )
        rest = StreamStages(self, lossless=False)

        def prepare() -> None:
            rest.prepare()
            beams.prepare()

        return [SensorStage(rest.shared, prepare, self.frozen), *rest.layers, rest.monitor]
