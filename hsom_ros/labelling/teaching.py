"""`hsom teach`, as a function."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError
from hsom_ros.common.text import listed
from hsom_ros.labelling.config import TeachConfig
from hsom_ros.labelling.labeller import HOPS_PER_WINDOW, UNKNOWN, Labeller, well_filled
from hsom_ros.labelling.spans import EPOCH_FROM, LabelledSpan, read_spans
from hsom_ros.models.classifier.estimator import SequenceClassifier
from hsom_ros.storage.model_file import PathLike
from hsom_ros.streams.layout import SECOND, Layout
from hsom_ros.streams.recording import open_recording
from hsom_ros.streams.recording_base import Recording

logger = logging.getLogger(__name__)

_USUAL_SECONDS, _USUAL_LEAST_TICKS = 2.0, 24  # The default window, and its least on slow input.
# A window a little shorter than the spans fits in each at several places.
_SHARE_OF_A_SPAN = 0.8
# More windows overlap so much that they add time and size, and no knowledge.
_MOST_WINDOWS = 1500
# Each label needs this many separate segments, so that one can be held out to test on.
_LEAST_SEGMENTS = 3
# A channel that has values in this share of the taught windows is needed for a label.
_NEEDED_SHARE = 0.95


class LabelledTicks(NamedTuple):
    """Unbroken ticks of one label."""

    label: str
    rows: Array


def teach(
    lessons: Sequence[tuple[PathLike, PathLike]],
    topics: Sequence[str] = (),
    config: TeachConfig | None = None,
    *,
    msg_folders: Sequence[str] = (),
) -> tuple[Labeller, dict[str, Any]]:
    """Train a classifier. Return a labeller, and a summary.

    Each of `lessons` is a pair: a recording, and its CSV file of labelled spans.
    """
    config = config or TeachConfig()
    spans = [read_spans(Path(labels)) for _, labels in lessons]
    if len(names := {span.label for each in spans for span in each}) < 2:
        raise InputError(f"The only label is {listed(list(names))}. Two or more are needed.")
    layout, segments = None, []
    for (source, labels), each in zip(lessons, spans, strict=True):
        with open_recording(
            source, topics, config.sampler, saved=layout, msg_folders=msg_folders
        ) as recording:
            if layout is None:
                layout = recording.layout
                logger.info("\n".join(layout.describe()))
            segments += _labelled_segments(recording, each, labels)
            for notice in recording.notices.take():
                logger.info(notice)
    assert layout
    window = _window_length(segments, layout, config)
    cases, classes, groups = _training_windows(segments, window, config.seed)
    if untaught := sorted(names - set(classes)):
        raise InputError(f"The spans of {listed(untaught)} hold too few values to learn from.")
    settings = config.classifier.to_mapping()
    classifier = SequenceClassifier(**settings, unknown=UNKNOWN, random_state=config.seed)
    classifier.fit(cases, classes, groups)
    needed = np.mean([well_filled(case) for case in cases], axis=0) >= _NEEDED_SHARE
    rate = layout.rate or 1
    summary = {
        "channels": layout.names,
        "rate": layout.rate,
        "window": window / rate,
        "labels": {
            name: {
                "seconds": sum(len(rows) for label, rows in segments if label == name) / rate,
                "windows": count,
            }
            for name, count in sorted(Counter(classes).items())
        },
        "left_out_accuracy": classifier.left_out_score_,
    }
    return Labeller(classifier, layout, window, needed), summary


def _labelled_segments(
    recording: Recording, spans: list[LabelledSpan], path: PathLike
) -> list[LabelledTicks]:
    """Return the recording's ticks in each span, split at its seams."""
    dated = spans[-1].end >= EPOCH_FROM
    starts, ends = np.array([span[:2] for span in spans]).T
    parts: defaultdict[tuple[int, int], list[Array]] = defaultdict(list)
    seams, first, last = 0, np.inf, -np.inf
    for block in recording.blocks():
        times = (block.received if dated else block.times) / SECOND
        first, last = min(first, times.min()), max(last, times.max())
        places = np.searchsorted(starts, times, "right") - 1
        runs = seams + np.cumsum(block.seams)
        keys = np.column_stack([np.where(times < ends[places], places, -1), runs])
        for place, run in np.unique(keys[keys[:, 0] >= 0], axis=0).tolist():
            parts[place, run].append(block.rows[(keys == (place, run)).all(axis=1)])
        seams = runs[-1]
    if empty := sorted(set(range(len(spans))) - {place for place, _ in parts}):
        span = spans[empty[0]]
        raise InputError(
            f"Line {span.line} of {path} is from {span.start:.13g} to {span.end:.13g} s, where "
            f"{recording.path} has no sample. It runs from {first:.13g} to {last:.13g} s."
        )
    return [
        LabelledTicks(spans[place].label, np.vstack(rows)) for (place, _), rows in parts.items()
    ]


def _window_length(segments: list[LabelledTicks], layout: Layout, config: TeachConfig) -> int:
    """Return the window's length in ticks: as it is set, or else short enough for the spans."""
    lengths = defaultdict(list)
    for label, rows in segments:
        lengths[label].append(len(rows))
    rate = layout.rate or 1
    if config.window is None:
        usual = max(_USUAL_LEAST_TICKS, _USUAL_SECONDS * rate)
        # A label's few long spans are later split, so that some can be held out.
        typical = min(
            np.median(each) * min(1, len(each) / _LEAST_SEGMENTS) for each in lengths.values()
        )
        return max(1, round(min(usual, _SHARE_OF_A_SPAN * typical)))
    window, longest = max(1, round(config.window * rate)), max(map(max, lengths.values()))
    if window > longest + 1:
        raise InputError(
            f"A window of {config.window:g} s is longer than every span. The longest is "
            f"{longest / rate:g} s."
        )
    return window


def _training_windows(
    segments: list[LabelledTicks], window: int, seed: int
) -> tuple[list[Array], list[str], list[int]]:
    """Return the training windows, their labels, and their groups for cross-validation."""
    counts, pieces = Counter(label for label, _ in segments), []
    for label, rows in segments:
        wanted = -(-_LEAST_SEGMENTS // counts[label])
        split = np.array_split(rows, max(1, min(wanted, len(rows) // window)))
        pieces += [LabelledTicks(label, piece) for piece in split]
    # Each label gets an equal share of the limit, so that a long one does not drown the others.
    room: Counter[str] = Counter()
    for label, rows in pieces:
        room[label] += max(0, len(rows) - window)
    cases, classes, groups = [], [], []
    random = np.random.default_rng(seed)
    for group, (label, rows) in enumerate(pieces):
        hop = max(1, window / (2 * HOPS_PER_WINDOW), room[label] * len(counts) / _MOST_WINDOWS)
        spare = max(0, len(rows) - window)
        count = 1 + int(spare / hop)
        # Uneven steps, or all windows of a periodic signal could catch it at one phase.
        for start in ((np.arange(count) + random.random(count)) * (spare + 1) / count).astype(int):
            if well_filled(case := rows[start : start + window]).any():
                cases.append(case)
                classes.append(label)
                groups.append(group)
    return cases, classes, groups
