"""How each job is scored, for the benchmarks and for the ablation."""

import numpy as np
import recordings
from signals import STRIDE, gait, work_cell
from sklearn.metrics import adjusted_rand_score

from hsom_ros import StreamModel

SEEDS = range(5)
FAULT_START = 4000
GAIT_FAULTS = [
    ("stuck", None),
    ("stuck with noise", None),
    ("lagging", 0.1),
    ("cadence", 1.3),
    ("cadence", 0.75),
]
RIGHT_ORDER, WRONG_ORDERS = (0, 1, 2), [(0, 2, 1), (0, 1), (0, 1, 1, 2)]


def spread(values, style=".3g"):
    """Format the mean over seeds, and the range if it shows."""
    mean, low, high = (format(f(values), style) for f in (np.mean, np.min, np.max))
    return mean if low == high else f"{mean} ({low}-{high})"


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def readings(rows, seed, config=None, horizon=1, rate=None):
    return StreamModel(rows.shape[1], horizon, rate, seed, config=config).run(rows)


def nrmse(rows, predictions, horizon):
    """Error over deviation on the last fifth, averaged over the channels that move there."""
    first = len(rows) * 4 // 5
    errors = predictions[first - horizon : -horizon] - rows[first:]
    deviations = np.nanstd(rows[first:], axis=0)
    moving = deviations > 1e-9
    return np.mean(np.sqrt(np.nanmean(errors**2, axis=0))[moving] / deviations[moving])


def skab_alarms(rows, seed, config=None):
    model = StreamModel(rows.shape[1], seed=seed, config=config)
    model.run(rows[:400])
    model.learning = False
    return model.run(rows[400:]).alarm


def skab_score(alarms_of, part=slice(None)):
    """Return F1 and the percentage of healthy rows in alarm."""
    runs = recordings.skab()[part]
    alarms = np.concatenate([alarms_of(rows) for rows, _ in runs])
    faults = np.concatenate([labels[400:] for _, labels in runs])
    return 2 * np.sum(alarms & faults) / (alarms.sum() + faults.sum()), 100 * alarms[~faults].mean()


def gait_score(alarms_of, fault, size, cases):
    """Return the percentage of cases in which an alarm begins within three strides."""
    caught = []
    for case in cases:
        alarms = alarms_of(gait(FAULT_START + 3 * STRIDE, case, fault, FAULT_START, size))
        caught.append(alarms[FAULT_START:].any() and not alarms[FAULT_START - 1])
    return 100 * np.mean(caught)


def healthy_gait_score(alarms_of, cases, samples=20_000):
    """Return the percentage of steps in alarm."""
    return 100 * np.mean([alarms_of(gait(samples, case)).mean() for case in cases])


def order_score(alarms_of, cases):
    """Return the percentages of wrong orders caught in three cycles, and of false alarm steps."""
    caught, false = [], []
    for case in cases:
        for order in WRONG_ORDERS:
            rows, starts = work_cell(case, [RIGHT_ORDER] * 40 + [order] * 3)
            alarms = alarms_of(rows)
            caught.append(alarms[starts[40] :].any() and not alarms[starts[40]])
            false.append(alarms[: starts[40]].mean())
    return 100 * np.mean(caught), 100 * np.mean(false)


def state_score(states_of, name):
    rows, labels = recordings.segmented(name)
    return adjusted_rand_score(labels, states_of(rows, labels.max() + 1))
