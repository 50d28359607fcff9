"""SequenceClassifier beside aeon's MiniRocket and 1NN-DTW. With --digits, its cost on MNIST."""

import json
import os
import resource
import sys
import time
from pathlib import Path

import numpy as np

from hsom_ros import SequenceClassifier
from hsom_ros.experiments.mnist import load_mnist

SETS = Path(os.environ["HSOM_DATA"], "labelled/classification")
SEEDS = range(20)


def race(classifier, training, labels, test, answers):
    """Return the accuracy, and the CPU seconds to fit and predict."""
    start = time.process_time()
    return classifier.fit(training, labels).score(test, answers), time.process_time() - start


def for_aeon(cases):
    """MiniRocket takes cases of one length, so pad with zeros, as aeon's own Padder does."""
    return np.ascontiguousarray(np.nan_to_num(cases).transpose(0, 2, 1))


def unknown_rates(training, labels, test, answers):
    """Leave each class out in turn. Return the share called unknown: of it, and of the others."""
    rates = []
    for absent in np.unique(labels):
        kept = labels != absent
        classifier = SequenceClassifier(random_state=0).fit(training[kept], labels[kept])
        unknown = classifier.assess(test)[1]
        rates.append([unknown[answers == absent].mean(), unknown[answers != absent].mean()])
    return np.mean(rates, axis=0)


def compare():
    from aeon.classification.convolution_based import MiniRocketClassifier

    print(
        "| Set | Ours | Seconds | MiniRocket | Seconds | 1NN-DTW | Shuffled labels "
        "| Unknown: new class | Unknown: familiar |\n" + "|---" * 9 + "|"
    )
    rows = []
    for name, facts in json.loads((SETS / "scores.json").read_text())["sets"].items():
        with np.load(SETS / f"{name}.npz") as cases:
            parts = [cases[part] for part in ("X_train", "y_train", "X_test", "y_test")]
        training, labels, test, answers = parts
        peer_parts = for_aeon(training), labels, for_aeon(test), answers
        runs = []
        for seed in (0, *SEEDS):  # The first run compiles, and is dropped.
            ours = SequenceClassifier(random_state=seed, n_jobs=1)
            shuffled = np.random.default_rng(seed).permutation(labels)
            peer = race(MiniRocketClassifier(random_state=seed), *peer_parts)
            control = race(ours, training, shuffled, test, answers)[0]
            runs.append([*race(ours, *parts), *peer, facts["measured_1nn_dtw"], control])
        rows.append(np.column_stack([runs[1:], [unknown_rates(*parts)] * len(SEEDS)]))
        show(name, rows[-1])
    show("Mean", np.mean(rows, axis=0))


def show(name, runs):
    cells = [f"{mean:.3f}" for mean in runs.mean(axis=0)]
    for accuracy in (0, 2):
        cells[accuracy] += f"±{runs[:, accuracy].std():.3f}"
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def digits():
    training, test = load_mnist()
    start = time.process_time()
    classifier = SequenceClassifier(random_state=0).fit(*training)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"Fit: {seconds:.0f} s, peak {peak:.2f} GiB. Accuracy: {classifier.score(*test):.4f}")


if __name__ == "__main__":
    digits() if "--digits" in sys.argv else compare()
