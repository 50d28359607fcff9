"""overview.png: signals, spikes, match distance and novelty at a glance."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hsom_ros.common.text import printable
from hsom_ros.views.report.digest import Digest, extremes

SIGNALS = 4
COLUMNS = 1000  # Of pixels, about. Drawing more points than two for each only takes longer.
INK, BLUE, RED, GREY = "#1d2433", "#1f5fbf", "#f5c6c6", "#e6e6e6"


def write_picture(path: Path, summary: dict[str, Any], digest: Digest) -> None:
    channels = sorted(digest.ranking[:SIGNALS])
    layers = [n for n, winners in enumerate(digest.winners.T) if (winners >= 0).any()]
    count = len(channels) + len(layers) + 2
    figure = Figure(figsize=(11, 1.0 * count + 0.8), dpi=100)
    margin = 0.45 / figure.get_figheight()
    spacing = {"left": 0.07, "right": 0.985, "top": 1 - margin, "bottom": margin, "hspace": 0.35}
    panels = list(figure.subplots(count, gridspec_kw=spacing))
    first, end = digest.time[[0, -1]]
    starts = np.unique(np.searchsorted(digest.time, np.linspace(first, end, COLUMNS)))
    lasts = np.append(starts[1:], len(digest.time)) - 1
    times = digest.time[np.column_stack([starts, lasts]).ravel()]
    titles: list[str] = []

    def curve(title: str, values: np.ndarray, colour: str) -> None:
        points = np.column_stack(extremes(values, starts, lasts)).ravel()
        panels[len(titles)].plot(times, points, color=colour, linewidth=0.7)
        titles.append(title)

    for i in channels:
        unit = f" ({summary['units'][i]})" if summary["units"][i] else ""
        curve(summary["channels"][i] + unit, digest.signal[:, i] + digest.origins[i], BLUE)
    for layer in layers:
        role, winners = summary["layers"][layer], digest.winners[:, layer]
        spikes = digest.time[winners >= 0], winners[winners >= 0]
        panels[len(titles)].plot(*spikes, "|", color=INK, markersize=2, markeredgewidth=0.6)
        panels[len(titles)].set_ylim(-0.9, max(7, winners.max()) + 0.9)
        titles.append(f"Spikes of layer {layer + 1} ({role}), by node")
    curve("Match distance of layer 1", digest.distances[:, 0], INK)
    curve(
        "Novelty, with the warm-up and unjudged time in grey, and alarms in red",
        digest.novelty,
        INK,
    )

    last = panels[-1]
    unjudged = [{"start": 0, "end": summary["warm_up_end"]}, *summary["blind"]]
    for spans, colour in ((unjudged + summary["unfamiliar"], GREY), (summary["alarms"], RED)):
        bars = [(span["start"], span["end"] - span["start"]) for span in spans]
        last.broken_barh(bars, (0, 1), transform=last.get_xaxis_transform(), color=colour)
    last.set_xlabel("Seconds from the start" if summary["time_unit"] == "s" else "Row", size=9)
    for panel, title in zip(panels, titles, strict=True):
        panel.text(0, 1.04, printable(title), transform=panel.transAxes, size=9, parse_math=False)
        panel.set_xlim(first, end if end > first else first + 1)
        panel.xaxis.set_visible(panel is last)
        panel.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        panel.yaxis.set_major_formatter("{x:.6g}")
        panel.tick_params(labelsize=8)
    for panel in panels[-2:]:  # Each may have a peak a thousand times its usual level.
        top = max(2.0, 1.1 * panel.get_ylim()[1])
        panel.set_yscale("function", functions=(np.arcsinh, np.sinh))
        panel.set_ylim(0, top)
        decades = int(np.log10(top))
        powers = [10.0**n for n in range(0, 1 + decades, 1 + decades // 3)]
        panel.set_yticks(powers if decades > 1 else [0, *powers])
        panel.yaxis.set_major_formatter("{x:.6g}")
    name = printable(summary["input"])
    figure.text(0.07, 1 - 0.4 * margin, name, size=11, weight="bold", parse_math=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A name may hold letters that the font lacks.
        FigureCanvasAgg(figure).print_png(path, pil_kwargs={"compress_level": 3})
