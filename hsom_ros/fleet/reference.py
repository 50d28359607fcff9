"""Which bag to learn from, when a ranking is given no model.

The first bag may be the faulty one, and then every healthy bag would look unusual. So a few bags
are learned, each model scores the others, and the medoid is taken: the bag that differs least.
"""

from collections.abc import Sequence
from functools import partial
from itertools import permutations
from pathlib import Path

from hsom_ros.common.errors import InputError
from hsom_ros.fleet.scoring import Scorer
from hsom_ros.fleet.workers import Workers

CANDIDATES = 3  # The fewest among which one can be outvoted.
MOST_TRIED = 30  # Bags, in case many cannot be learned from.
_UNREADABLE = 1000.0  # Above any severity: one's model cannot read the other at all.


def learn_reference(bags: Sequence[Path], scorer: Scorer, workers: Workers) -> tuple[Path, Path]:
    """Return the most typical of a few of `bags`, and the file of the model that learned it."""
    models = _learn_candidates(sorted(bags), scorer, workers)
    pairs = list(permutations(models, 2))
    jobs = [partial(scorer.score_only, scored, models[learned]) for learned, scored in pairs]
    figures = {
        pair: (_UNREADABLE, 0.0) if problem else _distance(value)
        for pair, (value, problem) in zip(pairs, workers.outcomes(jobs, "compared"), strict=True)
    }

    def total_distance(bag: Path) -> tuple[float, ...]:
        # Both ways count, as a model of an erratic bag would find all the others usual.
        either_way = sum(severity for pair, (severity, _) in figures.items() if bag in pair)
        as_scored = [figure for (_, scored), figure in figures.items() if scored == bag]
        return either_way, *map(sum, zip(*as_scored, strict=True))

    typical = min(models, key=total_distance)
    return typical, models[typical]


def _distance(figures: dict[str, float]) -> tuple[float, float]:
    """Time that was not judged counts as a faint alarm, or a blind bag would be like any other."""
    return figures["severity"] + figures["unjudged_share"], figures["peak_novelty"]


def _learn_candidates(bags: list[Path], scorer: Scorer, workers: Workers) -> dict[Path, Path]:
    # Neighbours by name are often one robot or one day, and would share a fault.
    spread = sorted(range(len(bags)), key=lambda place: (place % max(1, len(bags) // 3), place))
    waiting = [(bags[i], scorer.scratch / f"candidate_{i}.npz") for i in spread[:MOST_TRIED]]
    models: dict[Path, Path] = {}
    problems = []
    while waiting and (wanted := CANDIDATES - len(models)):
        batch, waiting = waiting[:wanted], waiting[wanted:]
        outcomes = workers.outcomes([partial(scorer.learn, *each) for each in batch], "learned")
        for (bag, model), outcome in zip(batch, outcomes, strict=True):
            if outcome.problem:
                problems.append(f"{bag.name}: {outcome.problem}")
            else:
                models[bag] = model
    if not models:
        raise InputError(f"None of {len(problems)} bags could be learned from. {problems[0]}")
    return models
