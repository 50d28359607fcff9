"""The stream model as the stages of one process see it, and saving it from several processes."""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from hsom_ros.chain.packet import Packet
from hsom_ros.core.errors import InputError
from hsom_ros.core.flags import FROZEN
from hsom_ros.core.modelfile import ModelFile, read_model, write_model
from hsom_ros.models.stream.model import StreamModel
from hsom_ros.replay.folder import MODEL
from hsom_ros.streams.layout import Layout


class SharedModel:
    """Each process builds the whole model once the channels are known, and steps its own parts.

    `whole` says that all the parts are stepped here, in step with each other.
    """

    def __init__(self, build: Callable[[Layout], StreamModel], *, whole: bool) -> None:
        self._build, self.whole = build, whole
        self._model: StreamModel | None = None
        self.folder = Path()

    @property
    def ready(self) -> bool:
        return self._model is not None

    @property
    def model(self) -> StreamModel:
        if self._model is None:
            raise InputError("A tick came before the sensor node's list of channels.")
        return self._model

    def adopt(self, layout: Layout, folder: Path) -> None:
        """Build the model for `layout`, to be saved in `folder`. Only the first call counts."""
        if self._model is None:
            self._model, self.folder = self._build(layout), folder
            self._model.learning = True  # Freezing comes as a flag, so that it lands on one tick.

    def save_part(self, part: str, packet: Packet) -> None:
        """Leave one part's arrays, as they are after `packet`, for the monitor to gather."""
        if self.whole:
            return
        arrays = {n: a for n, a in self.model.arrays().items() if n.startswith(f"{part}.")}
        try:
            self._parts(packet).mkdir(parents=True, exist_ok=True)
            write_model(self._parts(packet) / f"{part}.npz", ModelFile(part, {}, arrays))
        except OSError as error:  # The monitor reports the failed save, and the stream goes on.
            logging.getLogger("hsom_ros").error(f"Cannot save {part}: {error}")

    def save_whole(self, packet: Packet) -> Path:
        """Write the model file, which is the last step of a save. Return its path."""
        model, arrays = self.model, self.model.arrays()
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            if not self.whole:
                for part in {name.partition(".")[0] for name in arrays} - {"monitor"}:
                    arrays |= read_model(self._parts(packet) / f"{part}.npz").arrays
            description = model.describe() | {"learning": not packet.flags & FROZEN}
            write_model(self.folder / MODEL, ModelFile("StreamModel", description, arrays))
        finally:
            shutil.rmtree(self._parts(packet), ignore_errors=True)
        return self.folder / MODEL

    def _parts(self, packet: Packet) -> Path:
        return self.folder / f".parts-{packet.run}-{packet.tick}"
