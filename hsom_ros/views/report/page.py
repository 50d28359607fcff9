"""report.html: one file that needs no network. Plotly draws it, from the arrays put in here."""

import base64
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from hsom_ros.common.text import printable
from hsom_ros.models.stream.model import StreamModel
from hsom_ros.views.report.digest import Digest
from hsom_ros.views.report.maps import LayerMap, make_maps
from hsom_ros.views.report.tick_cache import TickCache

MOST_ALARM_ROWS = 300  # The plot shows all; the table, those with the highest peaks.
NAMES_AN_ALARM = 4
SCRIPTS = ("data.js", "timeline.js", "maps.js")


def write_page(
    path: Path, summary: dict[str, Any], digest: Digest, trace: TickCache, model: StreamModel
) -> None:
    phase = b""
    if model.phase:
        from hsom_ros.views.report.phase_path import phase_picture

        phase = phase_picture(trace, summary, model.phase)
    snippet_channels, maps = make_maps(trace, model, digest.ranking)
    shown = _as_text(_shortened(summary))
    data = {
        "summary": shown,
        "time": _packed(digest.time, "<f8"),
        "novelty": _packed(digest.novelty),
        "alarms": _packed_edges(summary["alarms"]),
        "unfamiliar": _packed_edges(summary["unfamiliar"]),
        "blind": _packed_edges(summary["blind"]),
        "state": _packed(digest.state, "<i2"),
        "label": _packed(digest.label, "<i2") if "labels" in summary else "",
        "labelNames": _as_text(digest.label_names),
        "signals": {i: _packed(digest.signal[:, i]) for i in digest.ranking},
        "expected": {i: _packed(digest.expected[:, i]) for i in digest.ranking},
        "origins": {i: digest.origins[i] for i in digest.ranking},
        "ranking": digest.ranking,
        "winners": [_packed(column, "<i2") for column in digest.winners.T],
        "snippetChannels": snippet_channels,
        "maps": [_packed_map(layer) for layer in maps],
    }
    here = files("hsom_ros.views.report")
    template = jinja2.Template(here.joinpath("page.html").read_text("utf-8"), autoescape=True)
    page = template.stream(
        summary=shown,
        alarm_count=len(summary["alarms"]),
        stretch=digest.ticks_a_stretch,
        maps=maps,
        data=data,
        phase=base64.b64encode(phase).decode(),
        style=here.joinpath("page.css").read_text("utf-8"),
        plotly=files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8"),
        script="\n".join(here.joinpath(name).read_text("utf-8") for name in SCRIPTS),
    )
    page.dump(str(path), "utf-8")


def _shortened(summary: dict[str, Any]) -> dict[str, Any]:
    """Return the summary without the lists that grow with the run."""
    worst = sorted(summary["alarms"], key=lambda alarm: -alarm["peak"])[:MOST_ALARM_ROWS]
    alarms = [
        alarm | {"channels": alarm["channels"][:NAMES_AN_ALARM], "named": len(alarm["channels"])}
        for alarm in sorted(worst, key=lambda alarm: alarm["start"])
    ]
    shares = summary.get("labels", {}).get("shares")
    kept = {key: value for key, value in summary.items() if key not in ("unfamiliar", "blind")}
    return kept | {"alarms": alarms, "labels": None if shares is None else [*shares.items()]}


def _as_text(value: Any) -> Any:
    """Spell out control characters throughout. A bidi mark would reorder the words around it."""
    if isinstance(value, dict):
        return {printable(key): _as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_text(item) for item in value]
    return printable(value) if isinstance(value, str) else value


def _packed_map(layer: LayerMap) -> dict[str, Any]:
    return {
        "span": layer.span,
        "used": _packed(layer.used, "u1"),
        "spikes": layer.spikes.tolist(),
        "alarmSpikes": layer.alarm_spikes.tolist(),
        "times": _packed(layer.times, "<f8"),
        "points": layer.snippets.shape[-1],
        "snippets": _packed(layer.snippets, "u1"),
    }


def _packed_edges(spans: list[dict[str, Any]]) -> str:
    return _packed([(span["start"], span["end"]) for span in spans], "<f8")


def _packed(values: Any, dtype: str = "<f4") -> str:
    return base64.b64encode(np.asarray(values).astype(dtype).tobytes()).decode()
