"""SequenceClassifier beside aeon's MiniRocket, each on one core."""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.speed.row import Row, cpu_seconds, duration
from hsom_ros import SequenceClassifier


def gaits(count, length, channels):
    """Four paces in heavy noise. Return cases and labels, to learn from and to test on."""
    rng, labels = np.random.default_rng(0), np.arange(2 * count) % 4
    paces = 0.3 + 0.06 * labels[:, None, None]
    phases = paces * np.arange(length)[:, None] + rng.uniform(0, 6, (len(labels), 1, channels))
    cases = np.sin(phases) + rng.normal(0, 1.5, phases.shape)
    return cases[:count], labels[:count], cases[count:], labels[count:]


def measure(classifier, cases, labels, test, answers):
    classifier.fit(cases[:8], labels[:8]).predict(test[:1])
    fit = cpu_seconds(lambda: classifier.fit(cases, labels), repeats=2)
    predict = cpu_seconds(lambda: classifier.predict(test), repeats=2)
    one = cpu_seconds(lambda: classifier.predict(test[:1]), repeats=20)
    return (fit, predict, one), classifier.score(test, answers)


def rows():
    from aeon.classification.convolution_based import MiniRocketClassifier

    for size in ((40, 100, 3), (1000, 200, 6)):
        parts = gaits(*size)
        turned = [np.ascontiguousarray(p.transpose(0, 2, 1)) if p.ndim == 3 else p for p in parts]
        with threadpool_limits(1):
            ours, score = measure(SequenceClassifier(random_state=0, n_jobs=1), *parts)
            theirs, peer_score = measure(MiniRocketClassifier(random_state=0), *turned)
        jobs = ("Fit", "fit"), ("Classify them all", "predict"), ("Classify one case", "predict")
        for (job, method), seconds, peer in zip(jobs, ours, theirs, strict=True):
            yield Row(
                job,
                f"`SequenceClassifier.{method}`",
                "{:,} cases of {} x {}".format(*size),
                f"{duration(seconds)}, accuracy {score:.2f}",
                f"MiniRocket: {duration(peer)}, accuracy {peer_score:.2f}",
                f"{peer / seconds:.1f}x",
            )
