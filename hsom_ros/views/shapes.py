"""A flat picture as plain data. x runs right and y up, and a higher `level` is drawn on top."""

from collections.abc import Iterable
from typing import NamedTuple

Colour = tuple[float, float, float]

SQUARES, DISCS, LINES, TEXT = "squares", "discs", "lines", "text"

WHITE, GREY, DARK = (0.92, 0.92, 0.92), (0.5, 0.52, 0.55), (0.27, 0.28, 0.31)
BLUE, ORANGE = (0.25, 0.55, 0.9), (1.0, 0.55, 0.1)
GREEN, RED = (0.25, 0.75, 0.35), (0.8, 0.25, 0.25)


class MarkerShape(NamedTuple):
    """`group` and `name` tell it from the others in every picture. With no points it is hidden."""

    group: str
    name: str
    kind: str
    points: tuple[complex, ...]  # Centres, or both ends of each line.
    size: float  # A side, a diameter, a line's width or the height of text.
    colour: Colour
    level: int = 0
    colours: tuple[Colour, ...] = ()  # One a point, in place of `colour`.
    text: str = ""


def label(group: str, name: str, text: str, centre: complex, size: float = 0.4) -> MarkerShape:
    return MarkerShape(group, name, TEXT, (centre,) if text else (), size, WHITE, 5, text=text)


def joined(points: Iterable[complex]) -> tuple[complex, ...]:
    """Return the ends of the lines that lead through `points`."""
    return tuple(end for point in points for end in (point, point))[1:-1]
