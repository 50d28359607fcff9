"""The real recordings and labelled sets under HSOM_DATA."""

import os
import runpy
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.recording import open_recording

DATA = Path(os.environ["HSOM_DATA"])


@cache
def bag(name, *topics):
    """Return a bag's rows as `hsom replay` samples them, and their layout."""
    with open_recording(DATA / "bags" / name, topics, SamplerConfig()) as recording:
        return np.concatenate([block.rows for block in recording.blocks()]), recording.layout


@cache
def segmented(name):
    """Return a segmentation file's rows and labels."""
    table = pd.read_csv(DATA / "labelled/segmentation" / f"{name}.csv")
    rows = table.drop(columns=["label", "time", "run"], errors="ignore").to_numpy(float)
    return rows, pd.factorize(table.label)[0]


def mocap_names():
    return sorted(path.stem for path in (DATA / "labelled/segmentation").glob("mocap_*.csv"))


@cache
def skab():
    """Return the rows and labels of each run that has a fault."""
    paths = sorted((DATA / "labelled/anomaly/skab").glob("*/[0-9]*.csv"))
    tables = [pd.read_csv(path, sep=";") for path in paths]
    return [(table.iloc[:, 1:9].to_numpy(float), table.anomaly.to_numpy() > 0) for table in tables]


@cache
def _nab():
    scorer = runpy.run_path(str(DATA.parent / "tools/nab_score.py"))
    return scorer["score"], list(scorer["series"]())


def nab_scores(detect, parts=(slice(None),)):
    """Return NAB's standard score on each part of the corpus, for `detect(values)`."""
    score, series = _nab()
    found = {name: detect(values) for name, values, _ in series}
    scores = []
    for part in parts:
        score.__globals__["series"] = series[part].copy
        scores.append(score(lambda name, _: found[name]))
    return scores
