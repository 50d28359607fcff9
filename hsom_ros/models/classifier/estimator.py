"""The scikit-learn estimator."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted

from hsom_ros.common.arrays import Array, within
from hsom_ros.common.errors import InputError
from hsom_ros.common.inputs import whole_number
from hsom_ros.common.locking import in_turn
from hsom_ros.common.settings import definitions
from hsom_ros.core.config import MAX_SEED
from hsom_ros.models.classifier.cases import Cases, Names, as_cases
from hsom_ros.models.classifier.config import ClassifierConfig
from hsom_ros.models.classifier.encoder import Encoder
from hsom_ros.models.classifier.readout import KEPT_CASES, Readout, Solution, upper_limit
from hsom_ros.storage.model_file import ModelFile, Savable, prefixed, saved_array

MAX_CLASSES = 1000
# The most numbers that are converted at once, or kept so that the maps can be drawn again.
_BATCH_VALUES = 2**24
_EARLY_CASES = 512
_EARLY_VALUES = 2**21
# However alike the cases learned were, these much smaller departures do not make one unknown.
_CLEAR_SCORE = 0.7
_GAP_MARGIN = 1.05


@dataclass(eq=False, repr=False)
class SequenceClassifier(ClassifierMixin, BaseEstimator, Savable):
    """Many small maps side by side, each with its own view of a case, and a linear read-out.

    `X` is (cases, time, channels), (cases, time), or a list of cases of any lengths. NaN is a
    missing value, or padding at the end of a case. If `unknown` is set, `predict` answers with it
    for a case that is unlike those learned. `n_jobs` threads share the cases, one a core by
    default, and change no result. `ClassifierConfig` describes the other settings.

    >>> ticks = np.arange(60)
    >>> X = [np.sin(ticks[: 40 + i] * pace) for i in range(5) for pace in (0.2, 0.9)]
    >>> classifier = SequenceClassifier(random_state=0).fit(X, ["walk", "run"] * 5)
    >>> classifier.predict([np.sin(ticks * 0.85)]).tolist()
    ['run']
    """

    maps: int = ClassifierConfig.maps
    side: int = ClassifierConfig.side
    winners: int = ClassifierConfig.winners
    taps: int = ClassifierConfig.taps
    max_dilation: int | None = ClassifierConfig.max_dilation
    channels: int = ClassifierConfig.channels
    adjacent: bool = ClassifierConfig.adjacent
    differences: float = ClassifierConfig.differences
    normalised: float = ClassifierConfig.normalised
    local: float = ClassifierConfig.local
    part: float = ClassifierConfig.part
    lessons: int = ClassifierConfig.lessons
    ridge: float | None = ClassifierConfig.ridge
    reject: float = ClassifierConfig.reject
    unknown: Any = None
    random_state: Any = None
    n_jobs: int | None = -1

    def __post_init__(self) -> None:
        Savable.__init__(self)

    @in_turn
    def fit(self, X: Any, y: Any, groups: Any = None) -> "SequenceClassifier":
        """Learn from scratch.

        Give cases that are near copies, such as overlapping windows, the same entry in `groups`.
        Otherwise they leak into cross-validation, and probabilities come out too sure.
        """
        self._begin(X, y, [], groups)
        self._solution()
        return self

    def _begin(self, X: Any, y: Any, named: list[Array], groups: Any) -> None:
        names = Names()
        config, cases = self._config(), as_cases(X, names=names)
        labels, numbered = _as_labels(y, cases), _as_groups(groups, cases)
        seed = check_random_state(self.random_state).randint(MAX_SEED, dtype=np.int64)
        self.classes_, self.n_channels_ = _all_classes(labels, *named), cases.channels
        self._seed, self._names = int(seed), names
        self._start(config, cases, np.searchsorted(self.classes_, labels), numbered)

    def _start(self, config: ClassifierConfig, cases: Cases, numbers: Array, groups: Array) -> None:
        random = np.random.default_rng(self._seed)
        # Groups stay together, so that the cases kept are whole groups from all classes.
        names, ranks = np.unique(groups, return_inverse=True)
        order = np.argsort(random.permutation(len(names))[ranks], kind="stable")
        first = next(_batches(cases, order))
        self._encoder, features = Encoder.learned(config, cases.take(first), random, self.n_jobs)
        self._readout = Readout(features.shape[1], len(self.classes_))
        self._readout.add(features, numbers[first], groups[first])
        self._add(cases, numbers, groups, order[len(first) :])
        self._solved: list[Solution] = []
        self._drawn_from = len(first)
        self._early = _if_few(cases, order)

    @in_turn
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, groups: Any = None
    ) -> "SequenceClassifier":
        """Learn more cases, of old or new classes. `classes` may name some in advance."""
        named = [] if classes is None else [np.asarray(classes)]
        if not hasattr(self, "classes_"):
            self._begin(X, y, named, groups)
            return self
        cases, readout = as_cases(X, self.n_channels_, self._names), self._readout
        labels = _as_labels(y, cases)
        numbered = _as_groups(groups, cases) + readout.groups.max() + 1
        known = _all_classes(labels, self.classes_, *named)
        readout.renumber(np.searchsorted(known, self.classes_), len(known))
        numbers = np.searchsorted(known, labels)
        self.classes_, self._solved = known, []
        if self._early is not None:
            early = self._early.joined(cases)
            # Maps that were drawn from few cases, or without a class, would hold the rest back.
            new_class = not np.isin(numbers, readout.classes).all()
            if new_class or len(early.starts) >= 2 * self._drawn_from:
                numbers = np.append(readout.classes, numbers)
                numbered = np.append(readout.groups, numbered)
                self._start(self._encoder.config, early, numbers, numbered)
                return self
            self._early = _if_few(early, slice(None))
        self._add(cases, numbers, numbered, np.arange(len(numbers)))
        return self

    def _config(self) -> ClassifierConfig:
        given = {name: getattr(self, name) for name in definitions(ClassifierConfig)}
        plain = {name: v.item() if isinstance(v, np.generic) else v for name, v in given.items()}
        return ClassifierConfig(**plain)

    def _add(self, cases: Cases, numbers: Array, groups: Array, order: Array) -> None:
        for batch in _batches(cases, order):
            features = self._encoder(cases.take(batch), self.n_jobs)
            self._readout.add(features, numbers[batch], groups[batch])

    @in_turn
    def _solution(self) -> Solution:
        # Put off until it is needed, so that many calls to partial_fit solve once.
        if not self._solved:
            self._solved.append(self._readout.solve(self._encoder.config.ridge))
        return self._solved[0]

    def _score_cases(self, X: Any, rejecting: bool = False) -> tuple[Array, Array]:
        """Return each case's scores and, if `rejecting`, whether it is unknown."""
        check_is_fitted(self)
        cases, solution = as_cases(X, self.n_channels_, self._names), self._solution()
        scores = np.empty((len(cases.starts), len(self.classes_)))
        gaps = np.zeros(len(scores))
        for batch in _batches(cases, np.arange(len(scores))):
            features = self._encoder(cases.take(batch), self.n_jobs)
            scores[batch] = features @ solution.weights + solution.intercepts
            if rejecting:
                gaps[batch] = self._readout.gaps(features)
        if not rejecting:
            return scores, gaps > 0
        share = self._config().reject / 2
        least_score = min(_CLEAR_SCORE, -upper_limit(-solution.top_scores, share))
        widest_gap = _GAP_MARGIN * upper_limit(solution.gaps, share)
        return scores, (scores.max(axis=1) < least_score) | (gaps > widest_gap)

    def predict(self, X: Any) -> Array:
        """Return the likeliest class of each case, or `unknown` if that is set and applies."""
        scores, rejected = self._score_cases(X, self.unknown is not None)
        labels = self.classes_[scores.argmax(axis=1)]
        if self.unknown is None:
            return labels
        alike = isinstance(self.unknown, str) == (labels.dtype.kind == "U")
        return np.where(rejected, self.unknown, labels if alike else labels.astype(object))

    def predict_proba(self, X: Any) -> Array:
        """Return (cases, classes) in the order of `classes_`, given that the class is known."""
        return softmax(self._score_cases(X)[0] * self._solution().inverse_temperature, axis=1)

    def assess(self, X: Any) -> tuple[Array, Array]:
        """Return what `predict_proba` does, and whether each case is unknown.

        A case is unknown if it is further from all learned cases, or scores lower for every class,
        than all but about `reject` of them do when they are left out.
        """
        scores, rejected = self._score_cases(X, True)
        return softmax(scores * self._solution().inverse_temperature, axis=1), rejected

    @property
    def left_out_score_(self) -> float:
        """The accuracy on the cases learned, with each case or group left out in turn."""
        return float(self._solution().correct.mean())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags

    def describe(self) -> dict[str, Any]:
        """Return the settings and classes, as data that JSON can hold."""
        check_is_fitted(self)
        seed = self.random_state
        return {
            "config": {**self._encoder.config.to_mapping(), "reject": self._config().reject},
            "classes": self.classes_.tolist(),
            "unknown": np.asarray(self.unknown).item(),
            "random_state": int(seed) if isinstance(seed, (int, np.integer)) else None,
            "seed": self._seed,
            "drawn_from": self._drawn_from,
            **self._names.describe(),
        }

    def _live_file(self) -> ModelFile:
        description = self.describe()
        solution = {name: np.asarray(part) for name, part in self._solution()._asdict().items()}
        arrays = {
            **prefixed("encoder", self._encoder.arrays()),
            **prefixed("readout", self._readout.arrays()),
            **prefixed("solution", solution),
        }
        if self._early is not None:
            arrays |= {"early.values": self._early.values, "early.lengths": self._early.lengths}
        return ModelFile("SequenceClassifier", description, arrays)

    @classmethod
    def restore(cls, saved: ModelFile) -> "SequenceClassifier":
        """Rebuild a classifier from its file's contents. `hsom_ros.load` calls this."""
        facts = saved.description
        config = ClassifierConfig.from_mapping(facts["config"])
        extras = {name: facts[name] for name in ("unknown", "random_state")}
        classifier = cls(**config.to_mapping(), **extras)
        classifier.classes_ = _all_classes(np.array(facts["classes"]))
        classifier._seed = whole_number("seed", facts["seed"], 0, MAX_SEED)
        classifier._drawn_from = whole_number("drawn_from", facts["drawn_from"], 1, KEPT_CASES)
        classifier._names = Names(facts)
        classifier._encoder = Encoder.restore(config, saved.arrays)
        scaling = classifier._encoder.scaling
        classifier.n_channels_ = len(scaling.centres)
        readout = Readout.restore(saved.arrays, scaling.means.size, len(classifier.classes_))
        classifier._readout, classifier._solved = readout, [Solution.restore(saved.arrays, readout)]
        classifier._early = _saved_cases(saved.arrays, len(readout.classes), len(scaling.centres))
        return classifier


def _saved_cases(saved: Mapping[str, Array], count: int, channels: int) -> Cases | None:
    if "early.values" not in saved:
        return None
    values = saved_array(saved, "early.values", (None, channels), float).copy()
    lengths = saved_array(saved, "early.lengths", (count,), within(1, len(values))).copy()
    if lengths.sum() != len(values) or np.isinf(values).any():
        raise InputError("Its first cases are infinite, or do not have the lengths that it gives.")
    return Cases(values, np.cumsum(lengths) - lengths, lengths)


def _if_few(cases: Cases, order: Any) -> Cases | None:
    few = len(cases.starts) <= _EARLY_CASES
    return (
        cases.take(order) if few and cases.lengths.sum() * cases.channels <= _EARLY_VALUES else None
    )


def _batches(cases: Cases, order: Array) -> Iterator[Array]:
    """Split `order` into runs of cases that are small enough to convert at once."""
    while len(order):
        sizes = np.cumsum(cases.lengths[order[:KEPT_CASES]]) * cases.channels
        count = max(1, int(np.searchsorted(sizes, _BATCH_VALUES)))
        yield order[:count]
        order = order[count:]


def _as_labels(y: Any, cases: Cases) -> Array:
    if y is None:
        raise InputError("The classifier requires y to be passed, but the target y is None.")
    labels = column_or_1d(y, warn=True)
    if len(labels) != len(cases.starts):
        raise InputError(f"X has {len(cases.starts)} cases, but y has {len(labels)} labels.")
    check_classification_targets(labels)
    return labels


def _as_groups(groups: Any, cases: Cases) -> Array:
    if groups is None:
        return np.arange(len(cases.starts))
    if np.shape(groups) != cases.starts.shape:
        raise InputError(f"groups must have shape {cases.starts.shape}, not {np.shape(groups)}.")
    return np.unique(groups, return_inverse=True)[1]


def _all_classes(*labels: Array) -> Array:
    classes = unique_labels(*labels)
    if len(classes) > MAX_CLASSES:
        raise InputError(f"y has {len(classes)} classes; the limit is {MAX_CLASSES}.")
    return classes
