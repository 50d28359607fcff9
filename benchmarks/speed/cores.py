"""Batch work on all cores beside one, in wall-clock time. It needs a quiet machine."""

import subprocess
import sys
import tempfile
import time

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from benchmarks.speed.classifier import gaits
from benchmarks.speed.row import Row, duration
from hsom_ros import SequenceClassifier


def compare(job, interface, size, work, repeats):
    """`work` takes a number of cores, and returns its result."""
    least, results = {}, {}
    for cores in (1, cpu_count()) * repeats:
        with threadpool_limits(cores):
            started = time.perf_counter()
            results[cores] = work(cores)
            least[cores] = min(least.get(cores, np.inf), time.perf_counter() - started)
    same = "the same results" if np.array_equal(results[1], results[cores]) else "OTHER RESULTS"
    return Row(
        job,
        interface,
        size,
        f"{duration(least[cores])} on {cores} cores, wall clock",
        f"one core: {duration(least[1])}, {same}",
        f"{least[1] / least[cores]:.2f}x",
    )


def reproduce(cores, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        options = "--json", "--out", folder, "--jobs", str(cores)
        command = [sys.executable, "-m", "hsom_ros", "reproduce", *arguments, *options]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def rows():
    for size in ((200, 1000, 6), (2000, 200, 6)):
        cases, labels, test, _ = gaits(*size)
        classifier = SequenceClassifier(random_state=0)
        classifier.fit(cases[:8], labels[:8])

        def fit(cores, model=classifier, cases=cases, labels=labels):
            return model.set_params(n_jobs=cores).fit(cases, labels).predict(cases[:10])

        def predict(cores, model=classifier, test=test):
            return model.set_params(n_jobs=cores).predict(test)

        words = "{:,} cases of {:,} x {}".format(*size)
        yield compare("Fit", "`SequenceClassifier.fit`", words, fit, 3)
        yield compare("Classify them all", "`SequenceClassifier.predict`", words, predict, 3)
    reproduce(1, "1", "--quick", "--seeds", "1")  # Compiles.
    yield compare("Experiment 1", "`hsom reproduce 1`", "20 seeds", lambda n: reproduce(n, "1"), 1)
