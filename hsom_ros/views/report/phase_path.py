"""A phase map's path over its cells, beside the signal that it followed."""

import io
import warnings
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from hsom_ros.common.arrays import Array
from hsom_ros.common.text import printable
from hsom_ros.models.phase.adapter import PhaseAdapter
from hsom_ros.views.report.tick_cache import TickCache

_CROSSINGS_SHOWN = 6  # About two cycles of a sine.
_FEWEST_TICKS = 50
_BYTES_READ = 2**24
_EQUAL = 0.03  # Readings count as equal within this share of their range.
_PATH = "#e8590c"


def _slowest_swing(signals: Array) -> tuple[int, int]:
    """Return the channel that takes longest to cross its usual range, and the ticks to show."""
    low, high = np.nanpercentile(signals, [25, 75], axis=0)
    crossing = np.nan_to_num((high - low) / np.nanmean(np.abs(np.diff(signals, axis=0)), axis=0))
    return int(crossing.argmax()), round(min(len(signals), _CROSSINGS_SHOWN * crossing.max()))


def _lively_stretch(cells: Array, ticks: int) -> slice:
    """Return the latest `ticks` that visit about as many cells as any: runs often end at rest."""
    ends = range(len(cells), min(len(cells), ticks) - 1, -(ticks // 2))[:16]
    stretches = [slice(max(0, end - ticks), end) for end in ends]
    visited = np.array([len(np.unique(cells[stretch])) for stretch in stretches])
    return stretches[np.argmax(visited >= 0.9 * visited.max())]


def _furthest_twins(readings: Array, positions: Array) -> list[int]:
    """Return two ticks whose readings are equal and whose places are furthest apart, if any."""
    ticks = np.flatnonzero(~np.isnan(readings))
    ticks = ticks[:: 1 + len(ticks) // 500]
    if len(ticks) < 2:
        return []
    values, places = readings[ticks], positions[ticks]
    equal = np.abs(values[:, None] - values) <= _EQUAL * np.ptp(values)
    equal &= np.abs(ticks[:, None] - ticks) > len(readings) / 20  # Not merely one after the other.
    apart = np.linalg.norm(places[:, None] - places, axis=2) * equal
    pair = ticks[list(np.unravel_index(apart.argmax(), apart.shape))]
    return pair.tolist() if apart.max() >= 2 else []


def _place_colours(positions: Array, side: int) -> Array:
    """Give each place a colour: the hue is its bearing from the map's centre."""
    x, y = (positions - (side - 1) / 2).T
    return colormaps["hsv"](np.arctan2(y, x) / (2 * np.pi) + 0.5)


def draw_path(axes: Any, prototypes: Array, positions: Array) -> Any:
    """Shade each cell by its prototype, given as [x, y], and draw the path. Return the image."""
    image = axes.imshow(prototypes.T, origin="lower", cmap="Greys", interpolation="nearest")
    axes.plot(*positions.T, color=_PATH, linewidth=0.7, alpha=0.8)
    colours = _place_colours(positions, len(prototypes))
    axes.scatter(*positions.T, c=colours, s=22, edgecolors="white", linewidths=0.6, zorder=3)
    axes.set_axis_off()
    return image


def draw_signal_and_path(
    panels: Any, times: Array, readings: Array, prototypes: Array, positions: Array
) -> None:
    """Draw one channel on the first panel and the map on the second, with dots in like colours.

    Two equal readings that got separate places are marked A and B on both.
    """
    signal, sheet = panels
    signal.plot(times, readings, color="0.6", linewidth=0.7)
    size = 22 if len(times) < 200 else 5
    signal.scatter(times, readings, c=_place_colours(positions, len(prototypes)), s=size, zorder=3)
    sheet.figure.colorbar(draw_path(sheet, prototypes, positions), shrink=0.8, label="prototype")
    twins = _furthest_twins(readings, positions)
    if twins:
        signal.axhline(readings[twins].mean(), color="0.3", linewidth=0.6, linestyle=":")
    for letter, tick in zip("AB", twins, strict=False):
        for axes, point in ((signal, (times[tick], readings[tick])), (sheet, positions[tick])):
            axes.annotate(
                letter,
                point,
                (13, 13),
                textcoords="offset points",
                bbox={"boxstyle": "circle,pad=0.2", "facecolor": "white", "linewidth": 0.6},
                arrowprops={"arrowstyle": "-", "color": _PATH},
                zorder=4,
            )


def phase_picture(trace: TickCache, summary: dict[str, Any], phase: PhaseAdapter) -> bytes:
    """Return, as a PNG file, a late stretch of a run whose last layer is `phase`."""
    # Cells drift while the map learns, so only the later half of a run fits its prototypes.
    reach = min(max(_FEWEST_TICKS, trace.ticks // 2), _BYTES_READ // trace.dtype.itemsize)
    records = trace.read(max(0, trace.ticks - reach), trace.ticks)
    signals = (records["signal"] + trace.origins)[:, phase.columns]
    cells, prototypes = records["winners"][:, -1], phase.layer.prototypes
    figure = Figure(figsize=(11, 3.8), dpi=100, layout="constrained")
    panels = figure.subplots(1, 2, width_ratios=(3, 2))
    with warnings.catch_warnings():
        # A channel may be missing throughout, and a name may hold letters that the font lacks.
        warnings.simplefilter("ignore")
        channel, ticks = _slowest_swing(signals)
        shown = _lively_stretch(cells, max(ticks, _FEWEST_TICKS))
        positions = np.column_stack(np.divmod(cells[shown], len(prototypes)))
        curve = records["time"][shown], signals[shown, channel]
        draw_signal_and_path(panels, *curve, prototypes[..., channel], positions)
        name = printable(summary["channels"][phase.columns[channel]])
        panels[0].set_title(name, parse_math=False)
        panels[0].set_xlabel("Seconds from the start" if summary["time_unit"] == "s" else "Row")
        panels[1].set_title("Its path over the phase map")
        picture = io.BytesIO()
        figure.savefig(picture, format="png")
    return picture.getvalue()
