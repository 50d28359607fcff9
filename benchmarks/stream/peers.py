"""What a user would pick instead. Each takes rows and gives an answer for every one."""

import numpy as np
from reservoirpy.nodes import RLS, Reservoir
from river.anomaly import HalfSpaceTrees
from river.preprocessing import MinMaxScaler
from sklearn.cluster import KMeans


def standardised(rows):
    """Scale by the whole recording: a look ahead that only the peers get."""
    rows = np.nan_to_num(rows - np.nanmean(rows, axis=0))
    deviations = rows.std(axis=0)
    return rows / np.where(deviations > 1e-9, deviations, np.inf)


def _read_out(rows, horizon, features_of):
    readout, features, predictions = RLS(alpha=1e-6, fit_bias=False), [], np.zeros_like(rows)
    for tick, row in enumerate(rows):
        features.append(np.concatenate([features_of(tick), [1.0]]))
        if tick == 0:
            readout.initialize(features[0], row)
        if tick >= horizon:
            # Faster than partial_fit, which checks its input on each call.
            readout._learning_step(features[tick - horizon], row)
        predictions[tick] = readout.step(features[tick])
    return predictions


def reservoir(rows, horizon, units, seed):
    bias = np.random.default_rng(seed).uniform(-0.5, 0.5, units)
    network = Reservoir(
        units, lr=0.3, sr=1.1, input_scaling=0.3, input_connectivity=1.0, bias=bias, seed=seed
    )
    return _read_out(rows, horizon, lambda t: np.concatenate([network.step(rows[t]), rows[t]]))


def linear(rows, horizon):
    """Recursive least squares on up to 16 past rows, and at most 100 numbers."""
    lags = min(16, 100 // rows.shape[1])
    padded = np.concatenate([np.zeros((lags - 1, rows.shape[1])), rows])
    return _read_out(rows, horizon, lambda tick: padded[tick : tick + lags].ravel())


def half_space_trees(rows, seed, learned=None, scaled=True):
    """Score each row, and then learn it if it is among the first `learned`."""
    trees = MinMaxScaler() | HalfSpaceTrees(seed=seed) if scaled else HalfSpaceTrees(seed=seed)
    scores = []
    for tick, row in enumerate(rows.tolist()):
        sample = dict(enumerate(row))
        scores.append(trees.score_one(sample) if tick else 0.0)
        if learned is None or tick < learned:
            trees.learn_one(sample)
    return np.array(scores)


def k_means(rows, count, seed):
    """Cluster rolling means and deviations, offline, and told how many states there are."""
    window = np.ones(240) / 240

    def rolling(values):
        return np.column_stack([np.convolve(column, window, "same") for column in values.T])

    rows = standardised(rows)
    means = rolling(rows)
    features = np.hstack([means, np.sqrt(np.maximum(0, rolling(rows**2) - means**2))])
    return KMeans(count, n_init=3, random_state=seed).fit_predict(standardised(features))
