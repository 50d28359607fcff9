"""The report of a ten-million-tick run: its size, what it keeps, and the time to open it.

The run is a real replay, of a gait that is jolted every 20,000 ticks. It takes 3 GB of disk.
"""

import base64
import json
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import orjson
from playwright.sync_api import sync_playwright

from benchmarks.speed.replay import hsom
from benchmarks.speed.row import Row, duration

TICKS, JOLT_EVERY = 10_000_000, 20_000
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def write_gait(path: Path, ticks: int, channels: int) -> Path:
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        file.write(",".join(f"joint_{number}" for number in range(channels)).encode() + b"\n")
        for start in range(0, ticks, JOLT_EVERY):
            phases = 0.07 * np.arange(start, start + JOLT_EVERY)[:, None] + np.arange(channels)
            values = random.normal(np.sin(phases), 0.01)
            values[JOLT_EVERY // 2, random.integers(channels)] += random.uniform(3, 30)
            text = orjson.dumps(values.round(3), option=orjson.OPT_SERIALIZE_NUMPY)
            file.write(text[2:-2].replace(b"],[", b"\n") + b"\n")
    return path


def alarms_with_their_peaks(out: Path) -> str:
    """Count the alarms that the page has, with a curve of novelty that reaches their peak."""
    page = (out / "report.html").read_text("utf-8")
    data = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])
    times, novelty, edges = (
        np.frombuffer(base64.b64decode(data[name]), dtype)
        for name, dtype in (("time", "f8"), ("novelty", "f4"), ("alarms", "f8"))
    )
    alarms, kept = json.loads((out / "summary.json").read_text())["alarms"], 0
    for alarm in alarms:
        first, last = np.searchsorted(times, [alarm["start"], alarm["end"]])
        reached = novelty[max(0, first - 2) : last + 2].max() >= 0.999 * alarm["peak"]
        kept += reached and alarm["start"] in edges
    return f"{kept:,} of {len(alarms):,} alarms kept with their peaks"


def seconds_to_open(report: Path) -> float:
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page, started = browser.new_page(offline=True), time.perf_counter()
        page.goto(report.as_uri())
        page.wait_for_selector("body[data-drawn]")
        page.evaluate(PAINTED)
        return time.perf_counter() - started


def rows() -> Iterator[Row]:
    # The page is largest with a dozen channels or more, however long the run.
    for ticks, channels in ((TICKS, 2), (TICKS // 50, 40)):
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder)
            table = write_gait(out / "gait.csv", ticks, channels)
            cost = hsom("replay", table, "--rate", 100, "--out", out)
            size, report = f"{ticks:,} ticks, {channels} channels", out / "report.html"
            measured = f"{duration(cost.cpu)} CPU, {cost.megabytes:.0f} MB"
            yield Row("Replay a CSV file", "hsom replay", size, measured)
            opened = duration(min(seconds_to_open(report) for _ in range(2)))
            measured = f"{report.stat().st_size / 1e6:.1f} MB, drawn in {opened}"
            yield Row("Open its report", "Chromium", size, measured, alarms_with_their_peaks(out))
