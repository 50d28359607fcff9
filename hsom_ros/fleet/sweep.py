"""A grid of settings and seeds, on a recording or an environment, and the best of them."""

import statistics
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hsom_ros.common.errors import InputError, suggest
from hsom_ros.common.settings import Settings
from hsom_ros.common.text import write_table
from hsom_ros.fleet import trials
from hsom_ros.fleet.grid import Grid, expand, write_config
from hsom_ros.fleet.workers import Outcome, Workers, open_workers
from hsom_ros.models.agent.config import TrainConfig
from hsom_ros.replay.config import ReplayConfig
from hsom_ros.replay.folder import OutputFiles, choose_folder, drafting, plain_name
from hsom_ros.storage.model_file import PathLike

TABLE, BEST = "sweep.csv", "best.yaml"
_OUTPUTS = OutputFiles("sweep", (TABLE, BEST))
MEASURES = ("prediction", "alarms")


class Point(NamedTuple):
    """One setting. If any of its seeds had a `problem`, it has no mean and cannot win."""

    values: dict[str, Any]
    config: Any
    is_base: bool
    scores: list[float | None]  # One a seed.
    mean: float | None
    spread: float | None  # The standard deviation over the seeds, if there are several.
    problem: str


class Sweep(NamedTuple):
    folder: Path
    measure: str  # In words.
    points: list[Point]  # The best first. The base comes before its equals.


class _Metric(NamedTuple):
    score: Callable[[Any], float]
    higher_is_better: bool
    description: str


def sweep_recording(
    source: PathLike,
    grid: Grid,
    config: ReplayConfig | None = None,
    *,
    topics: Sequence[str] = (),
    test: PathLike | None = None,
    measure: str = "prediction",
    msg_folders: Sequence[str] = (),
    seeds: int = 3,
    out: PathLike | None = None,
    overwrite: bool = False,
    cluster: str | None = None,
    jobs: int | None = None,
) -> Sweep:
    """Try `config`, and `grid`'s settings of the model on top of it, on a bag or a CSV file.

    Each run learns the first 70% and is judged on the rest, or learns all and is judged on `test`.
    """
    config = config or ReplayConfig()
    if measure not in MEASURES:
        raise InputError(f"There is no measure {measure!r}. {suggest(measure, MEASURES)}")
    points = expand(config, "model", grid, seeds)
    sources = [Path(source), *([Path(test)] if test else [])]
    if test and sources[0].resolve() == sources[1].resolve():
        raise InputError("--test must be another recording than the one that is learned.")
    folder = choose_folder(out, f"{plain_name(sources[0])}_sweep", sources, _OUTPUTS, overwrite)
    with drafting(folder, _OUTPUTS) as draft, open_workers(cluster, jobs) as workers:
        ticks = trials.decode(sources, topics, config, msg_folders, draft.resolve() / "ticks")
        unseen = f"on {test}" if test else f"on the last {1 - trials.LEARNED_SHARE:.0%} of {source}"
        if measure == "alarms":
            description = (
                f"the share of {trials.FAULTS} planted faults' ticks that are in alarm, less that "
                f"share of the healthy ticks, frozen, {unseen}. Higher is better, and 1 is perfect."
            )
            metric = _Metric(partial(trials.alarm_margin, ticks), True, description)
        else:
            description = (
                f"the mean error of prediction, in each channel's standard deviations, frozen, "
                f"{unseen}. Lower is better. Repeating the last value gives "
                f"{trials.persistence_error(ticks, config):.4g}."
            )
            metric = _Metric(partial(trials.prediction_error, ticks), False, description)
        return Sweep(folder, description, _run(points, seeds, metric, workers, draft))


def sweep_environment(
    env_id: str,
    grid: Grid,
    config: TrainConfig | None = None,
    *,
    seeds: int = 3,
    out: PathLike | None = None,
    overwrite: bool = False,
    cluster: str | None = None,
    jobs: int | None = None,
) -> Sweep:
    """Try `config`, and `grid`'s settings of the agent on top of it, on a Gymnasium environment."""
    config = config or TrainConfig()
    if config.model or config.resume:
        raise InputError("A saved agent keeps its settings. Leave model and resume out.")
    points = expand(config, "event", grid, seeds)
    name = plain_name(Path(env_id.rpartition(":")[2].replace(".", "_")))
    folder = choose_folder(out, f"{name}_sweep", [], _OUTPUTS, overwrite)
    description = (
        f"the mean return of new episodes of {env_id}, frozen and not exploring, after "
        f"{config.steps:,} steps of learning. Higher is better."
    )
    metric = _Metric(partial(trials.frozen_return, env_id), True, description)
    with drafting(folder, _OUTPUTS) as draft, open_workers(cluster, jobs) as workers:
        return Sweep(folder, description, _run(points, seeds, metric, workers, draft))


def _run(
    settings: list[tuple[dict[str, Any], Any]],
    seeds: int,
    metric: _Metric,
    workers: Workers,
    draft: Path,
) -> list[Point]:
    first_seed = settings[0][1].seed
    numbers = range(first_seed, first_seed + seeds)
    work = [partial(metric.score, c.overridden({"seed": n})) for _, c in settings for n in numbers]
    outcomes = workers.outcomes(work, "runs")
    points = [
        _point(values, config, place == 0, outcomes[place * seeds : (place + 1) * seeds])
        for place, (values, config) in enumerate(settings)
    ]
    sign = -1 if metric.higher_is_better else 1
    points.sort(key=lambda point: (point.mean is None, sign * (point.mean or 0)))
    if points[0].problem:
        raise InputError(f"No setting could be judged. {points[0].problem}")
    write_table(draft / TABLE, [_row(point, numbers) for point in points])
    comments = [
        f"The best of {len(points)} settings, by {metric.description}",
        f"It scored {points[0].mean:.6g}.",
    ]
    write_config(draft / BEST, points[0].config, comments)
    return points


def _point(values: dict[str, Any], config: Settings, is_base: bool, runs: list[Outcome]) -> Point:
    scores = [run.value for run in runs]
    if problem := next((run.problem for run in runs if run.problem), ""):
        return Point(values, config, is_base, scores, None, None, problem)
    spread = statistics.stdev(scores) if len(scores) > 1 else None
    return Point(values, config, is_base, scores, statistics.fmean(scores), spread, "")


def _row(point: Point, seeds: range) -> dict[str, Any]:
    scores = {f"seed_{seed}": score for seed, score in zip(seeds, point.scores, strict=True)}
    figures = {"mean": point.mean, "spread": point.spread, **scores}
    return {**point.values, **figures, "base": point.is_base, "problem": point.problem}
