"""The jobs of a ranking. They run in workers, and return only plain data."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hsom_ros.common.errors import InputError
from hsom_ros.fleet.workers import require_shared
from hsom_ros.replay.config import ReplayConfig
from hsom_ros.replay.folder import MODEL

_FIGURES = ("severity", "alarm_share", "peak_novelty", "unjudged_share")


class Scorer(NamedTuple):
    """How every bag is read. All paths are absolute, and `scratch` is the caller's."""

    topics: Sequence[str]
    config: ReplayConfig
    msg_folders: Sequence[str]
    scratch: Path

    def learn(self, source: Path, model: Path) -> None:
        """Take `source` for healthy, and save the model of it as `model`."""
        from hsom_ros.replay.learning import learn

        with self._temporary_folder() as folder:
            learn(source, self.topics, self.config, out=folder, msg_folders=self.msg_folders)
            shutil.move(Path(folder, MODEL), model)

    def score_only(self, source: Path, model: Path) -> dict[str, Any]:
        """Do what `score` does, but keep no file."""
        with self._temporary_folder() as folder:
            return self.score(source, model, Path(folder), picture=False)

    def score(self, source: Path, model: Path, out: Path, **outputs: bool) -> dict[str, Any]:
        """Replay `source` with the frozen `model`, and return the figures of its row."""
        from hsom_ros.replay.run import replay

        require_shared(self.scratch)
        _, summary = replay(
            source,
            self.topics,
            self.config,
            out=out,
            model_file=model,
            frozen=True,
            overwrite=True,  # A first try may have written its files before its worker died.
            msg_folders=self.msg_folders,
            **outputs,
        )
        if summary["ended_in_warm_up"]:
            raise InputError(
                "The model is still in its warm-up at the end, so it can raise no alarm. "
                "Make one with hsom learn."
            )
        worst: Any = max(summary["alarms"], key=lambda alarm: alarm["peak"], default={})
        return {
            **{name: summary[name] for name in _FIGURES},
            "alarms": len(summary["alarms"]),
            "worst_at": worst.get("start"),
            "cause": worst.get("cause", ""),
            "channels": ", ".join(worst.get("channels", [])[:3]),
            "duration": summary["duration"],
            "notices": " ".join(summary["notices"]),
        }

    def _temporary_folder(self) -> tempfile.TemporaryDirectory[str]:
        require_shared(self.scratch)
        return tempfile.TemporaryDirectory(dir=self.scratch)
