"""What the tests of replay, the report and the fleet share."""

import json
import os
import re
import sys

import numpy as np
import pandas as pd
from click.testing import CliRunner

from hsom_ros.cli.main import main


def hsom(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def replay(source, out, *options):
    result = hsom("replay", source, "--out", out, "--no-picture", *options)
    assert result.exit_code == 0, result.output
    table = pd.read_csv(out / "results.csv")
    return table, json.loads((out / "summary.json").read_text())


def gait(count, stuck_from=None):
    phase = np.arange(count) * 2 * np.pi / 25
    noise = np.random.default_rng(0).normal(0, 0.01, (count, 2))
    rows = np.column_stack([np.sin(phase), np.cos(phase)]) + noise
    rows[stuck_from or count :, 1] = 0.2
    return rows


def write_csv(path, rows, names=("hip", "knee"), first=0, timed=True):
    table = pd.DataFrame(rows, columns=list(names))
    if timed:
        table.insert(0, "time", (first + np.arange(len(rows))) / 10)
    table.to_csv(path, index=False)
    return path


def page_data(out):
    page = (out / "report.html").read_text()
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1]), page


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def hook_environment(folder, source):
    """Return variables under which each new Python calls `on_open(path)` before opening a file."""
    folder.mkdir(exist_ok=True)
    hook = 'sys.addaudithook(lambda event, facts: event == "open" and on_open(str(facts[0])))'
    (folder / "sitecustomize.py").write_text(f"import os, signal, sys\n{source}\n{hook}\n")
    return {"PYTHONPATH": os.pathsep.join([str(folder), *sys.path])}
