"""Many bags, scored against one frozen model and ranked by how unusual they are."""

import dataclasses
import logging
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hsom_ros.common.errors import InputError, RunFailed
from hsom_ros.common.text import printable, write_table
from hsom_ros.fleet.reference import learn_reference
from hsom_ros.fleet.scoring import Scorer
from hsom_ros.fleet.workers import Outcome, open_workers
from hsom_ros.replay.config import ReplayConfig
from hsom_ros.replay.folder import (
    MODEL,
    OutputFiles,
    choose_folder,
    discard_draft,
    drafting,
    plain_name,
)
from hsom_ros.storage.model_file import PathLike

logger = logging.getLogger(__name__)
RANKING, BAGS = "ranking.csv", "bags"
MOSTLY_UNJUDGED = 0.5  # The share of its time above which a bag counts as mostly not judged.
_OUTPUTS = OutputFiles("replay of many bags", (RANKING, MODEL), (BAGS,))
_NOT_REACHED = Outcome(problem="The run was stopped before this bag was scored.")


class Row(NamedTuple):
    """One bag. If it has a `problem`, it has no rank and no figures."""

    rank: int | None
    bag: str
    severity: float | None = None
    alarm_share: float | None = None
    peak_novelty: float | None = None
    alarms: int | None = None
    worst_at: float | None = None  # When its highest alarm began. The next two describe that.
    cause: str = ""
    channels: str = ""
    duration: float | None = None
    results: str = ""  # Its own folder, inside the ranking's.
    learned_from: bool = False
    notices: str = ""
    problem: str = ""
    unjudged_share: float | None = None


class Ranking(NamedTuple):
    folder: Path
    rows: list[Row]  # The most unusual first, and those with a problem last.


def rank_bags(
    sources: Sequence[PathLike],
    topics: Sequence[str] = (),
    config: ReplayConfig | None = None,
    *,
    model_file: PathLike | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    bag: bool = False,
    picture: bool = True,
    msg_folders: Sequence[str] = (),
    cluster: str | None = None,
    jobs: int | None = None,
) -> Ranking:
    """Score bags or CSV files against `model_file`, or else a model of a typical one of them.

    They run in `jobs` processes, by default one a core, or on the Dask scheduler at `cluster`.
    """
    if isinstance(sources, str | os.PathLike) or not sources:
        raise InputError("Give a list of the bags to rank.")
    given_names = {Path(source).resolve(): str(source) for source in sources}
    folder = choose_folder(out, "fleet_hsom", [*given_names], _OUTPUTS, overwrite)
    subfolders = _name_folders([*given_names])
    outcomes = dict.fromkeys(given_names, _NOT_REACHED)
    reference, stopped = None, None
    with drafting(folder, _OUTPUTS) as draft:
        scorer = _scorer(topics, config or ReplayConfig(), msg_folders, draft.resolve())
        model = scorer.scratch / MODEL
        if model_file:
            _copy_model(model_file, scorer.config, model)
        score = partial(scorer.score, bag=bag, picture=picture)
        work = [
            partial(score, path, model, folder.resolve() / subfolders[path]) for path in given_names
        ]
        try:
            with open_workers(cluster, jobs) as workers:
                if not model_file:
                    logger.info("No --model was given, so a typical bag is found and learned.")
                    reference, learned = learn_reference([*given_names], scorer, workers)
                    learned.rename(model)
                paths = [*given_names]
                for place, outcome in workers.run(work, "bags scored"):
                    outcomes[paths[place]] = outcome
        except (KeyboardInterrupt, RunFailed) as error:
            stopped = error
        finally:
            _remove_leftovers(
                folder, [subfolders[path] for path in given_names if outcomes[path].problem]
            )
        if all(outcome.problem for outcome in outcomes.values()):
            raise stopped or InputError(f"No bag could be scored. {outcomes[paths[0]].problem}")
        rows = _ranked(given_names, outcomes, subfolders, reference)
        write_table(draft / RANKING, [row._asdict() for row in rows])
    if stopped:
        logger.warning(printable(f"The bags that were scored are ranked in {folder / RANKING}."))
        raise stopped
    return Ranking(folder, rows)


def _scorer(
    topics: Sequence[str], config: ReplayConfig, msg_folders: Sequence[str], scratch: Path
) -> Scorer:
    if config.classifier:
        config = dataclasses.replace(config, classifier=str(Path(config.classifier).resolve()))
    return Scorer(tuple(topics), config, [str(Path(f).resolve()) for f in msg_folders], scratch)


def _copy_model(model_file: PathLike, config: ReplayConfig, copy: Path) -> None:
    """All bags must meet the same model, even if a live run is still saving over the file."""
    from hsom_ros.replay.models import load_model

    load_model(model_file, config).save(copy)


def _name_folders(paths: list[Path]) -> dict[Path, str]:
    """Name each bag's folder. Bags of one name get their parent's too, and then a number."""
    names = {path: plain_name(path) for path in sorted(paths)}
    uses = Counter(name.casefold() for name in names.values())
    subfolders, taken = {}, set()
    for path, name in names.items():
        if uses[name.casefold()] > 1:
            name = f"{plain_name(path.parent)[:20]}_{name}"
        unique, number = name, 1
        while unique.casefold() in taken:
            unique = f"{name}_{(number := number + 1)}"
        taken.add(unique.casefold())
        subfolders[path] = f"{BAGS}/{unique}"
    return subfolders


def _remove_leftovers(folder: Path, subfolders: list[str]) -> None:
    """Remove what workers that died have left."""
    for place in subfolders:
        discard_draft(folder / place)
    for place in [*subfolders, BAGS]:
        with suppress(OSError):
            (folder / place).rmdir()


def _ranked(
    given_names: dict[Path, str],
    outcomes: dict[Path, Outcome],
    subfolders: dict[Path, str],
    reference: Path | None,
) -> list[Row]:
    figures: dict[Path, Any] = {path: o.value for path, o in outcomes.items() if not o.problem}

    def sort_key(path: Path) -> tuple[float, bool, float, Path]:
        # With nothing judged there is no novelty either, which must not pass for the healthiest.
        own = figures[path]
        return (
            -own["severity"],
            own["unjudged_share"] <= MOSTLY_UNJUDGED,
            -own["peak_novelty"],
            path,
        )

    order = sorted(figures, key=sort_key)
    scored = [
        Row(rank, given_names[p], results=subfolders[p], learned_from=p == reference, **figures[p])
        for rank, p in enumerate(order, 1)
    ]
    failed = sorted(outcomes.keys() - figures.keys())
    return [
        *scored,
        *(Row(None, given_names[path], problem=outcomes[path].problem) for path in failed),
    ]
