"""The linear read-out: ridge regression onto the classes, with leave-one-out cross-validation."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, special

from hsom_ros.common.arrays import Array, within
from hsom_ros.common.errors import InputError
from hsom_ros.storage.model_file import saved_array

KEPT_CASES = 2048
"""So many of the latest cases are kept whole. Earlier ones remain as sums of their products."""
MODERATE = within(-1e6, 1e6, np.float32)
"""Features, and what they are made from, stay far inside this. NaN would stop the solver."""

_PENALTIES = 10 ** np.arange(-3, 0.6, 0.5)
_INVERSE_TEMPERATURES = 2 ** np.arange(1, 6.1, 0.25)
# A constant feature of this square stands for the intercept, which is then hardly penalised.
_INTERCEPT = 100.0


class Solution(NamedTuple):
    weights: Array  # (features, classes)
    intercepts: Array
    penalty: float
    inverse_temperature: float  # Scores times this are logits.
    # Of each kept case, with its group left out: is its class right, its top score, and its
    # distance to the nearest other case.
    correct: Array
    top_scores: Array
    gaps: Array

    @classmethod
    def restore(cls, saved: Mapping[str, Array], readout: "Readout") -> "Solution":
        (kept, features), classes = readout.features.shape, len(readout.counts)

        def part(name: str, dtype: type, *shape: int) -> Array:
            return saved_array(saved, f"solution.{name}", shape, dtype).copy(order="K")

        return cls(
            weights=part("weights", np.float32, features, classes),
            intercepts=part("intercepts", float, classes),
            penalty=float(part("penalty", float)),
            inverse_temperature=float(part("inverse_temperature", float)),
            correct=part("correct", bool, kept),
            top_scores=part("top_scores", float, kept),
            gaps=part("gaps", float, kept),
        )


class Readout:
    """Takes cases in any number of batches, in bounded memory, and solves for all of them."""

    def __init__(self, features: int, classes: int) -> None:
        self.features = np.zeros((0, features), np.float32)
        self.classes = np.zeros(0, np.int64)
        self.groups = np.zeros(0, np.int64)
        # Of the earlier cases: the lower triangle of X'X, and each class's sum and count.
        self.products = np.zeros((0, 0), np.float32)
        self.sums = np.zeros((classes, features))
        self.counts = np.zeros(classes)

    def arrays(self) -> dict[str, Array]:
        return dict(vars(self))

    @classmethod
    def restore(cls, saved: Mapping[str, Array], features: int, classes: int) -> "Readout":
        """Rebuild from a classifier's saved arrays."""
        kept = len(saved_array(saved, "readout.classes", (None,), within(0, classes - 1)))
        summed = features if saved_array(saved, "readout.products", (None, None), "f4").size else 0
        if not 1 <= kept <= KEPT_CASES:
            raise InputError(f"It keeps {kept} cases, but may keep only 1 to {KEPT_CASES}.")
        forms: dict[str, Any] = {
            "features": ((kept, features), MODERATE),
            "classes": ((kept,), np.int64),
            "groups": ((kept,), within()),
            "products": ((summed, summed), np.float32),
            "sums": ((classes, features), float),
            "counts": ((classes,), within(base=float)),
        }
        readout = cls(0, 0)
        for name, form in forms.items():
            setattr(readout, name, saved_array(saved, f"readout.{name}", *form).copy(order="K"))
        return readout

    def add(self, features: Array, classes: Array, groups: Array) -> None:
        """Take more cases. Those of one group are near copies, and are left out together."""
        spare = max(0, len(self.classes) + len(classes) - KEPT_CASES)
        if len(self.classes):
            features = np.concatenate([self.features, features])
        classes, groups = np.append(self.classes, classes), np.append(self.groups, groups)
        if spare:
            self._sum_up(features[:spare], classes[:spare])
            features = features[spare:].copy()
        self.features, self.classes, self.groups = features, classes[spare:], groups[spare:]

    def renumber(self, numbers: Array, classes: int) -> None:
        """Make room for `classes` classes. The one that was i becomes `numbers[i]`."""
        sums, counts = np.zeros((classes, self.sums.shape[1])), np.zeros(classes)
        sums[numbers], counts[numbers] = self.sums, self.counts
        self.sums, self.counts, self.classes = sums, counts, numbers[self.classes]

    def _sum_up(self, features: Array, classes: Array) -> None:
        if not self.products.size:
            self.products = np.zeros((features.shape[1],) * 2, np.float32, order="F")
        self.products = _add_products(np.asfortranarray(self.products), features)
        targets = self._targets(classes)
        self.sums += targets.T.astype(np.float32) @ features
        self.counts += targets.sum(axis=0)

    def _targets(self, classes: Array) -> Array:
        return 1.0 * (classes[:, None] == np.arange(len(self.counts)))

    def solve(self, penalty: float | None) -> Solution:
        """Solve with `penalty`, or else with the one that best predicts the kept cases.

        One eigendecomposition of the Gram matrix gives every penalty's leave-one-out errors.
        """
        features, targets = self.features, self._targets(self.classes)
        products = (features @ features.T).astype(float)
        together = _sharing_a_group(self.groups)
        values, vectors = linalg.eigh(products + _INTERCEPT, driver="evd", check_finite=False)
        values, rotated = values.clip(0), vectors.T @ targets
        squared, trials = np.square(vectors), []
        for candidate in _PENALTIES if penalty is None else [penalty]:
            inverses = 1 / (values + candidate)
            duals = vectors @ (rotated * inverses[:, None])
            errors = duals / (squared @ inverses)[:, None]
            for group in together:
                block = (vectors[group] * inverses) @ vectors[group].T
                errors[group] = np.linalg.solve(block, duals[group])
            trials.append((np.square(errors).sum(), float(candidate), duals, targets - errors))
        _, penalty, duals, left_out = min(trials, key=lambda trial: trial[0])
        if self.products.size:
            weights, intercepts, left_out = self._solve_all(penalty, targets, together)
        else:
            weights = features.T @ duals.astype(np.float32)
            intercepts = _INTERCEPT * duals.sum(axis=0)
        squares = products.diagonal()
        gaps = squares[:, None] + squares - 2 * products
        gaps[self.groups[:, None] == self.groups] = np.inf
        return Solution(
            weights=weights.astype(np.float32),
            intercepts=intercepts,
            penalty=penalty,
            inverse_temperature=_best_inverse_temperature(left_out, targets),
            correct=left_out.argmax(axis=1) == self.classes,
            top_scores=left_out.max(axis=1),
            gaps=np.sqrt(gaps.min(axis=1).clip(0)),
        )

    def _solve_all(
        self, penalty: float, targets: Array, together: list[Array]
    ) -> tuple[Array, Array, Array]:
        """Return the weights, the intercepts, and the kept cases' scores when left out."""
        counts = self.counts + targets.sum(axis=0)
        sums = self.sums + targets.T.astype(np.float32) @ self.features
        total = counts.sum()
        means, shares = sums.sum(axis=0) / total, counts / total
        system = _add_products(self.products.copy(order="F"), self.features)
        system = linalg.blas.ssyr(-total, means, a=system, lower=1, overwrite_a=1)
        # Below this, the rounding of float32 sums could make the system singular.
        system[np.diag_indices(len(means))] += max(penalty, 2e-6 * system.trace())
        factor = linalg.cholesky(system, lower=True, overwrite_a=True, check_finite=False)
        aims = (sums - np.outer(counts, means)).T.astype(np.float32)
        weights = linalg.cho_solve((factor, True), aims, check_finite=False)
        intercepts = shares - means @ weights
        centred = (self.features - means.astype(np.float32)).T
        halves = linalg.solve_triangular(factor, centred, lower=True, check_finite=False).T
        residuals = targets - (self.features @ weights + intercepts)
        errors = residuals / (1 - np.einsum("ij,ij->i", halves, halves)).clip(1e-6)[:, None]
        for group in together:
            spare = np.eye(len(group)) - halves[group] @ halves[group].T
            errors[group] = np.linalg.solve(spare, residuals[group])
        return weights, intercepts, targets - errors

    def gaps(self, features: Array) -> Array:
        """Return each case's distance to the nearest kept case."""
        squares = np.einsum("ij,ij->i", self.features, self.features)
        least = (squares - 2 * (features @ self.features.T)).min(axis=1)
        return np.sqrt((least + np.einsum("ij,ij->i", features, features)).clip(0))


def _add_products(products: Array, features: Array) -> Array:
    return linalg.blas.ssyrk(1, features.T, 1, products, lower=1, overwrite_c=1)


def _sharing_a_group(groups: Array) -> list[Array]:
    names, sizes = np.unique(groups, return_counts=True)
    return [np.flatnonzero(groups == name) for name in names[sizes > 1]]


def _best_inverse_temperature(scores: Array, targets: Array) -> float:
    """Temperature scaling: return the factor that makes the left-out scores likeliest."""
    # Label smoothing keeps a few cases, all correct, from promising certainty.
    softened = targets + (1 / targets.shape[1] - targets) * 2 / (len(targets) + 2)
    logs = special.log_softmax(_INVERSE_TEMPERATURES[:, None, None] * scores, axis=2)
    return float(_INVERSE_TEMPERATURES[(logs * softened).sum(axis=(1, 2)).argmax()])


def upper_limit(values: Array, share: float) -> float:
    """Return a level that about `share` of further values like these would pass.

    It is the larger of their quantile and Student's prediction limit.
    """
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return np.inf
    deviations = special.stdtrit(len(values) - 1, 1 - share) * np.sqrt(1 + 1 / len(values))
    predicted_limit = values.mean() + deviations * values.std(ddof=1)
    return float(max(predicted_limit, np.quantile(values, 1 - share)))
