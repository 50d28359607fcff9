"""What the live view looks like. Each panel turns one sender's facts into lines."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from rich.segment import Segment, Segments
from rich.style import Style

from hsom_ros.common.text import printable
from hsom_ros.views.maze_window import CUE, FLOOR, GOAL, ROBOT, WALL, WRONG_END, page

Line = list[Segment]

_OLD_AFTER = 3.0
_LABEL = 9
_BARS = "▁▂▃▄▅▆▇█"
_PLAIN, _DIM, _BOLD = Style(), Style(dim=True), Style(bold=True)
_GOOD, _DOUBTFUL, _BAD = Style(color="green"), Style(color="yellow"), Style(color="red", bold=True)
_FIRED, _FIRING = Style(color="blue"), Style(color="yellow", bold=True)
_CELLS = {
    WALL: Segment("  "),
    FLOOR: Segment("· ", _DIM),
    CUE: Segment("? ", _FIRED),
    GOAL: Segment("G ", _GOOD),
    WRONG_END: Segment("x ", _BAD),
    ROBOT: Segment("@ ", _FIRING),
}
_LEGEND = [
    piece
    for mark, words in ((ROBOT, "robot"), (CUE, "cue"), (GOAL, "goal"), (WRONG_END, "tiger"))
    for piece in (_CELLS[mark], Segment(f"{words}  ", _DIM))
]


def draw_view(shown: Mapping[str, tuple[float, Any]], width: int, height: int) -> Segments:
    """`shown` has each panel's age in seconds and its facts. What does not fit is cut off."""
    lines = [[Segment("─" * width, _DIM)]]
    for name, (age, facts) in shown.items():
        if age > _OLD_AFTER:  # An old "Normal" must not pass for the present.
            lines.append(_row(name, _text(f"No news for {age:.0f} s.", _BAD)))
        else:
            lines += PANELS[name](width=width, height=height - 1 - len(lines), **facts)
    # The last column and row stay free, since a terminal may wrap or scroll as they are filled.
    cut = [Segment.adjust_line_length(line, width - 1, pad=False) for line in lines[: height - 1]]
    return Segments([piece for line in cut for piece in (Segment.line(), *line)][1:])


def _sensor(*, topics: list[Any], others: int, trouble: str, **_: Any) -> Iterator[Line]:
    if trouble:
        yield _row("sensor", _text(trouble, _DOUBTFUL))
    for name, rate, missing in topics:
        lost = f", {missing:,} missing" if missing else ""
        yield _row("topic", _text(f"{rate:.1f} Hz", _PLAIN if rate else _BAD), f" {name}{lost}")
    if others:
        yield _row("", f"and {others} more topics")


def _monitor(
    *,
    status: str,
    learning: bool,
    novelty: list[float],
    state: str,
    activity: dict[str, Any],
    alarms: list[Any],
    width: int,
    **_: Any,
) -> Iterator[Line]:
    style = {"Normal": _GOOD, "Warming up": _DOUBTFUL, "Unfamiliar": _DOUBTFUL}.get(status, _BAD)
    yield _row("status", _text(status, style), ", learning" if learning else ", frozen")
    yield _row("ticks", f"{activity['rate']:.1f} Hz, {activity['ticks']:,} in all")
    latest = format(novelty[-1], "<7.2f" if novelty[-1] < 1e3 else "<7.0e")
    history = _history(novelty, width - 1 - _LABEL - len(latest))
    yield _row("novelty", latest, *Segment.simplify(history))
    yield _row("state", state)
    yield from _layers(activity["layers"], width)
    if not alarms:
        yield _row("alarms", _text("none", _DIM))
    for place, (began, seconds, peak, cause, channels) in enumerate(alarms):
        lasted = "standing" if seconds is None else f"{seconds:.1f} s"
        words = f"{began} {cause}, {lasted}, peak {peak:.3g}: {channels}"
        yield _row("" if place else "alarms", _text(words, _BAD if seconds is None else _PLAIN))


def _maze(
    *,
    cells: list[str],
    place: str,
    summary: list[Any],
    activity: dict[str, Any],
    width: int,
    height: int,
) -> Iterator[Line]:
    lines = [_row(label, words) for label, words in summary]
    lines.append(_row("pace", f"{activity['rate']:,.0f} steps/s"))
    lines += _layers(activity["layers"], width)
    lines.append([*_row("maze", f"{place}   " if place else ""), *_LEGEND])
    y, x = next((y, row.index(ROBOT)) for y, row in enumerate(cells) if ROBOT in row)
    indent = _LABEL if width > _LABEL + 2 * len(cells[y]) else 0
    across = page(range(len(cells[y])), x, (width - 1) // 2)
    for row in page(range(len(cells)), y, height - len(lines)):
        lines.append([Segment(" " * indent), *(_CELLS[cells[row][column]] for column in across)])
    yield from lines


def _layers(layers: list[Any], width: int) -> Iterator[Line]:
    """Draw each layer's nodes in a strip, with several to a character if they are many."""
    for name, nodes, rate, firing, fired in layers:
        words = f"{rate:6,.0f}/s  {'silent' if firing < 0 else f'node {firing}':<10} "
        room = min(nodes, max(1, width - 1 - _LABEL - len(words)))
        strip = [Segment("·", _DIM)] * room
        for node in fired:
            strip[node * room // nodes] = Segment("▪", _FIRED)
        if firing >= 0:
            strip[firing * room // nodes] = Segment("█", _FIRING)
        yield [*_row(name, words), *Segment.simplify(strip)]


def _history(novelty: list[float], room: int) -> Iterator[Segment]:
    """A full bar is the level of an alarm."""
    for value in novelty[-max(1, room) :]:
        bar = _BARS[int(min(max(value, 0), 1) * (len(_BARS) - 1))]
        yield Segment(bar, _BAD if value >= 1 else _PLAIN)


def _row(label: str, *pieces: str | Segment) -> Line:
    texts = (_text(piece, _PLAIN) if isinstance(piece, str) else piece for piece in pieces)
    return [Segment(label.ljust(_LABEL), _BOLD), *texts]


def _text(words: str, style: Style) -> Segment:
    return Segment(printable(words), style)


PANELS: dict[str, Callable[..., Iterator[Line]]] = {
    "sensor": _sensor,
    "monitor": _monitor,
    "maze": _maze,
}
