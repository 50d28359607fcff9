"""report.html: one file that needs no network. Plotly draws it, from the arrays put in here."""

import base64
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from hsom_ros.report.digest import Digest

MOST_ALARM_ROWS = 500  # The plot shows all; the table, those with the highest peaks.


def write_page(path: Path, summary: dict[str, Any], digest: Digest, phase: bytes = b"") -> None:
    """`phase` is a PNG file of the phase layer's path, if the model has one."""
    here = files("hsom_ros.report")
    template = jinja2.Template(here.joinpath("page.html").read_text("utf-8"), autoescape=True)
    data = {
        "time": _packed(digest.time, "<f8"),
        "novelty": _packed(digest.novelty),
        "state": _packed(digest.state, "<i2"),
        "signals": [_packed(column) for column in digest.signal.T],
        "expected": [_packed(column) for column in digest.expected.T],
        "winners": [_packed(column, "<i2") for column in digest.winners.T],
        "origins": digest.origins.tolist(),
        "ranking": digest.ranking,
        "summary": summary,
    }
    worst = sorted(summary["alarms"], key=lambda alarm: -alarm["peak"])[:MOST_ALARM_ROWS]
    page = template.stream(
        summary=summary,
        alarms=sorted(worst, key=lambda alarm: alarm["start"]),
        stretch=digest.ticks_a_stretch,
        data=data,
        phase=base64.b64encode(phase).decode(),
        plotly=files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8"),
        script=here.joinpath("page.js").read_text("utf-8"),
    )
    page.dump(str(path), "utf-8", "replace")


def _packed(values: np.ndarray, dtype: str = "<f4") -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()
