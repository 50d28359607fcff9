"""`hsom learn`, as a function."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hsom_ros import __version__
from hsom_ros.common.errors import InputError
from hsom_ros.models.stream.detector.fitting import Training
from hsom_ros.models.stream.model import StreamModel
from hsom_ros.models.stream.training import describe_training
from hsom_ros.replay.config import ReplayConfig
from hsom_ros.replay.folder import MODEL, SUMMARY, OutputFiles, choose_folder, drafting, plain_name
from hsom_ros.replay.healthy_runs import Run, read_runs
from hsom_ros.storage.model_file import PathLike

_OUTPUTS = OutputFiles("learn", (MODEL, SUMMARY))


def learn(
    sources: PathLike | Sequence[PathLike],
    topics: Sequence[str] = (),
    config: ReplayConfig | None = None,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    msg_folders: Sequence[str] = (),
) -> tuple[Path, dict[str, Any]]:
    """Learn that bags or CSV files are healthy. Return the model's folder, and the summary."""
    several = isinstance(sources, Sequence) and not isinstance(sources, str)
    paths = [Path(source) for source in (sources if several else [sources])]  # type: ignore
    if not paths:
        raise InputError("Give at least one healthy recording to learn from.")
    folder = choose_folder(out, f"{plain_name(paths[0])}_model", paths, _OUTPUTS, overwrite)
    with drafting(folder, _OUTPUTS) as draft:
        model, runs = read_runs(paths, topics, config or ReplayConfig(), msg_folders)
        summary = _summary(model, runs, _fit(model, runs))
        model.save(draft / MODEL)
        (draft / SUMMARY).write_text(json.dumps(summary, indent=1) + "\n")
    return folder, summary


def _fit(model: StreamModel, runs: Sequence[Run]) -> Training:
    """Fit without logging, since the summary gives the findings with the recorded seconds."""

    def drop_record(record: logging.LogRecord) -> bool:
        return False

    logger = logging.getLogger(StreamModel.__module__)
    logger.addFilter(drop_record)
    try:
        names = [run.facts["input"] for run in runs]
        training = model.fit([run.rows for run in runs], names).training
    finally:
        logger.removeFilter(drop_record)
    assert training
    seconds = [run.facts["duration"] for run in runs]  # Without the gaps put in at seams.
    supported = training.supported_false_alarms_per_hour * sum(training.seconds) / sum(seconds)
    model.training = training._replace(seconds=seconds, supported_false_alarms_per_hour=supported)
    return model.training


def _summary(model: StreamModel, runs: Sequence[Run], training: Training) -> dict[str, Any]:
    names = [run.facts["input"] for run in runs]
    return {
        "version": __version__,
        "recordings": [
            run.facts | {"unlike_in": channel or None}
            for run, channel in zip(runs, training.unlike, strict=True)
        ],
        "duration": sum(training.seconds),
        "time_unit": "s" if model.rate else "rows",
        "rate": model.rate,
        "horizon": model.horizon,
        "seed": model.seed,
        "channels": list(model.channels),
        "units": list(model.units),
        "commands": list(model.commands),
        "still": training.still,
        "glitches": training.glitches,
        "false_alarms_per_hour": model.config.budget,
        "supported_false_alarms_per_hour": training.supported_false_alarms_per_hour,
        "findings": [sentence for _, sentence in describe_training(training, model.config, names)],
    }
