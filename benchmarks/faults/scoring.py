"""The rules by which a detector's alarms catch a fault, or are false."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.faults.sets import Labelled

GRACE = 2  # Seconds after a fault in which an alarm still catches it.
AFTERMATH = 15  # Seconds after a fault in which an alarm is not false.
LASTING = 60  # Seconds. A fault as long as this should hold its alarm; a shorter one is brief.


class Verdict(NamedTuple):
    score: np.ndarray
    alarm: np.ndarray
    blamed: np.ndarray  # During an alarm, the index of the channel that it names first.


def spans(mask: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(np.r_[0, mask.astype(int), 0])).reshape(-1, 2)


def _percent(shares: list) -> float:
    return 100 * np.mean(shares) if shares else np.nan


def false_alarms(runs: list[Labelled], verdicts: list[Verdict]) -> dict[str, float]:
    """Their number an hour, their percent of healthy time, and the percent of faults they'd hit."""
    false, healthy, alarmed, lengths = 0, 0.0, 0.0, []
    for run, (_, alarm, _) in zip(runs, verdicts, strict=True):
        clear = np.ones(len(alarm), bool)
        for start, end in spans(run.faulty):
            clear[start : end + int(AFTERMATH * run.rate)] = False
            lengths.append((end - start) / run.rate + GRACE)
        false += clear[spans(alarm)[:, 0]].sum()
        healthy += clear.sum() / run.rate
        alarmed += alarm[clear].sum() / run.rate
    return {
        "false": 3600 * false / healthy,
        "in_alarm": 100 * alarmed / healthy,
        "chance": _percent([1 - np.exp(-false / healthy * length) for length in lengths]),
    }


def catches(runs: list[Labelled], verdicts: list[Verdict]) -> dict:
    """Percents, and the median delay in seconds. A run counts once, however many faults it has."""
    kinds, brief, named, held, delays = defaultdict(list), [], [], [], []
    for run, (_, alarm, blamed) in zip(runs, verdicts, strict=True):
        rises, faults, found = spans(alarm)[:, 0], spans(run.faulty), []
        lasting = faults[:, 1] - faults[:, 0] >= LASTING * run.rate
        for (start, end), lasts in zip(faults, lasting, strict=True):
            # An alarm that already stood when the fault began has not caught it.
            hits = rises[(rises >= start) & (rises < end + GRACE * run.rate)]
            found.append(len(hits) > 0)
            if not len(hits):
                continue
            first = hits[0]
            if run.kind != "wear":  # It has no moment at which it begins to matter.
                delays.append((first - start) / run.rate)
                if lasts:
                    held.append(alarm[first:end].mean() if first < end else 0.0)
            if run.culprits:
                channel = run.channels[blamed[first]] if blamed[first] >= 0 else ""
                named.append(any(part in channel for part in run.culprits))
        if found:
            kinds[run.kind].append(np.mean(found))
        if not lasting.all():
            brief.append(np.array(found)[~lasting].mean())
    return {
        "caught": _percent([share for shares in kinds.values() for share in shares]),
        "brief": _percent(brief),
        "named": _percent(named),
        "held": _percent(held),
        "delay": np.median(delays) if delays else np.nan,
        "kinds": {kind: _percent(shares) for kind, shares in kinds.items()},
    }


def auroc(runs: list[Labelled], verdicts: list[Verdict]) -> float:
    if all(run.faulty.all() or not run.faulty.any() for run in runs):  # Labelled run by run.
        return roc_auc_score([run.faulty[0] for run in runs], [v.score.mean() for v in verdicts])
    truth = np.concatenate([run.faulty for run in runs])
    return roc_auc_score(truth, np.concatenate([verdict.score for verdict in verdicts]))
