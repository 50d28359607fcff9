"""What an engineer would write with scikit-learn instead.

Each gives gauges for each channel, or one for all. A gauge's limit is a margin above its highest
value on healthy runs that were held out, in three folds. An alarm lasts until two quiet seconds
have passed. They ignore the seed, so only the runs that they learn from move their figures.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.ensemble import HistGradientBoostingRegressor, IsolationForest
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestNeighbors

from benchmarks.faults.scoring import Verdict

RATE = 10  # Faster signals are averaged down to about this.


def _detector(fit, margin):
    def learn(runs, channels, rate, seed):
        step, rows = max(1, round(rate / RATE)), np.vstack(runs)
        mean, size = np.nanmean(rows, 0), np.nanstd(rows, 0)
        size[size == 0] = 1

        def blocks(values):
            """Each block's mean, and its mean step, which keeps vibration in sight."""
            scaled = pd.DataFrame((values - mean) / size).ffill().fillna(0).to_numpy()
            both = np.stack([scaled, np.abs(np.diff(scaled, axis=0, prepend=scaled[:1]))], 1)
            return both[: len(both) // step * step].reshape(-1, step, *both.shape[1:]).mean(1)

        runs, zero, per_second = [blocks(values) for values in runs], -mean / size, rate / step
        limit = 1e-9
        for fold in range(3):
            gauges = fit([run for i, run in enumerate(runs) if i % 3 != fold], zero, per_second)
            peaks = np.vstack([gauges(run)[0] for run in runs[fold::3]]).max(0)
            limit = np.maximum(limit, margin * peaks)
        gauges = fit(runs, zero, per_second)

        def judge(values):
            readings, suspects = gauges(blocks(values))
            score, worst = (readings / limit).max(1), (readings / limit).argmax(1)
            alarm = np.convolve(score > 1, np.ones(max(1, int(2 * per_second))))[: len(score)] > 0
            blamed = worst % len(channels) if suspects is None else suspects
            return Verdict(*(_by_tick(x, step)[: len(values)] for x in (score, alarm, blamed)))

        return judge

    return learn


def _by_tick(answers, step):
    """A block's answer is known at its last tick."""
    return np.r_[np.zeros(step - 1, answers.dtype), np.repeat(answers, step)]


def _slow(values, per_second):
    rate = 1 / max(2, 5 * per_second)
    return lfilter([rate], [1, rate - 1], values, axis=0)


def _windows(run):
    levels = np.pad(run[:, 0], ((4, 0), (0, 0)), "edge")
    return np.hstack([levels[:-4], levels[2:-2], levels[4:], run[:, 1]]).astype(np.float32)


def _by_distance(error_of, per_second):
    def gauges(run):
        errors = (error_of(_windows(run)).reshape(len(run), 4, -1) ** 2).sum(1)
        total = errors.sum(1, keepdims=True)
        return np.sqrt(np.hstack([total, _slow(total, per_second)])), errors.argmax(1)

    return gauges


def _flat(runs, most):
    rows = np.vstack([_windows(run) for run in runs])
    return rows[np.random.default_rng(0).permutation(len(rows))[:most]]


def _knn(runs, zero, per_second):
    bank = _flat(runs, 8000)
    index = NearestNeighbors(n_neighbors=1, algorithm="brute").fit(bank)
    return _by_distance(lambda rows: rows - bank[index.kneighbors(rows)[1][:, 0]], per_second)


def _pca(runs, zero, per_second):
    rows = _flat(runs, 50_000)
    sizes, axes = np.linalg.eigh(np.cov(rows.T))
    rest, mean = axes[:, np.cumsum(sizes) <= 0.05 * sizes.sum()], rows.mean(0)
    return _by_distance(lambda rows: (rows - mean) @ rest @ rest.T, per_second)


def _forest(runs, zero, per_second):
    trees = IsolationForest(random_state=0).fit(_flat(runs, 50_000))

    def gauges(run):
        score = np.maximum(0, -trees.score_samples(_windows(run)) - 0.4)[:, None]
        return np.hstack([score, _slow(score, per_second)]), np.full(len(run), -1)

    return gauges


def _from_the_others(regressor, saturate):
    """Each channel is regressed on the others. Its gauges are the error now, and over 5 s."""

    def fit(runs, zero, per_second):
        def features(run):
            levels = run[:, 0]
            signs = [np.tanh((levels - zero) * 20)] if saturate else []
            return np.hstack([levels, np.diff(levels, axis=0, prepend=levels[:1]), *signs])

        inputs, targets = np.vstack([features(run) for run in runs]), np.vstack(runs)[:, 0]
        others = [np.arange(inputs.shape[1]) % len(zero) != channel for channel in range(len(zero))]
        models = [
            regressor().fit(inputs[:, keep], target)
            for keep, target in zip(others, targets.T, strict=True)
        ]

        def gauges(run):
            inputs = features(run)
            pairs = zip(models, others, strict=True)
            expected = np.column_stack([model.predict(inputs[:, keep]) for model, keep in pairs])
            errors = run[:, 0] - expected
            return np.hstack([np.abs(errors), np.sqrt(_slow(errors**2, per_second))]), None

        return gauges

    return fit


knn = _detector(_knn, 1.1)
pca = _detector(_pca, 1.1)
forest = _detector(_forest, 1.1)
# A limit for each channel makes dozens of chances to be wrong, so these have a wider margin.
ridge = _detector(_from_the_others(lambda: Ridge(1e-2), saturate=True), 1.5)
boosted = _detector(
    _from_the_others(
        lambda: HistGradientBoostingRegressor(
            max_iter=60, learning_rate=0.2, early_stopping=False, max_bins=127
        ),
        saturate=False,
    ),
    1.5,
)
