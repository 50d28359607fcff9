"""The pictures of the maze, the crawler and the layers' maps.

Each keeps to the same box, whatever its size, so that one camera suits them all: the world is
within 8 of x = 0 and between y = 0 and 7, with the caption above it and the maps below.
"""

import cmath
import math
from collections.abc import Iterator, Sequence

from hsom_ros.core.flags import SILENCE
from hsom_ros.envs.crawler_physics import HALF_HEIGHT, HALF_LENGTH, arm_points
from hsom_ros.views.activity import Activity, LayerActivity
from hsom_ros.views.maze_window import (
    CUE,
    GOAL,
    ROBOT,
    WALL,
    WRONG_END,
    MazeState,
    describe_place,
    maze_window,
)
from hsom_ros.views.shapes import (
    BLUE,
    DARK,
    DISCS,
    GREEN,
    GREY,
    LINES,
    ORANGE,
    RED,
    SQUARES,
    WHITE,
    MarkerShape,
    joined,
    label,
)

_HALF_WIDTH, _HEIGHT = 8.0, 7.0
_MAZE_COLUMNS, _MAZE_ROWS, _MAZE_WIDTH, _LARGEST_CELL = 25, 15, 12.0, 1.6
_CELL_COLOURS = {CUE: BLUE, GOAL: GREEN, WRONG_END: RED}
_UNITS_A_METRE, _FLOOR = 18.0, 1.5j
_MAP_SIDE, _MAP_TOP = 3.2, -1.1
_MOST_RULED, _MOST_NODES_SHOWN = 32, 256


def caption(summary: Sequence[tuple[str, str]]) -> MarkerShape:
    words = "  |  ".join(f"{name} {value}" for name, value in summary)
    return label("caption", "text", words, (_HEIGHT + 0.7) * 1j)


def maze_shapes(maze: MazeState) -> Iterator[MarkerShape]:
    """A large maze shows the part around the robot, beside a sketch of where that is."""
    window = maze_window(maze, _MAZE_COLUMNS, _MAZE_ROWS)
    columns, rows = len(window[0]), len(window)
    side = min(_MAZE_WIDTH / columns, _HEIGHT / rows, _LARGEST_CELL)
    corner = complex(-side * (columns - 1), _HEIGHT + side * (rows - 1)) / 2
    cells = {
        corner + side * complex(x, -y): mark
        for y, row in enumerate(window)
        for x, mark in enumerate(row)
        if mark != WALL
    }
    layout = maze.layout
    underfoot = {layout.cue: CUE, **dict.fromkeys(layout.ends, WRONG_END), maze.goal: GOAL}
    robot = next(centre for centre, mark in cells.items() if mark == ROBOT)
    cells[robot] = underfoot.get(maze.robot, ROBOT)
    colours = tuple(_CELL_COLOURS.get(mark, GREY) for mark in cells.values())
    yield MarkerShape("maze", "floor", SQUARES, tuple(cells), 0.92 * side, GREY, colours=colours)
    yield MarkerShape("robot", "body", DISCS, (robot,), 0.65 * side, WHITE, 2)
    place = describe_place(maze, window)
    yield label("maze", "place", place, -0.3j, 0.3)
    for shape in _sketch(maze):
        yield shape if place else shape._replace(points=(), colours=())


def _sketch(maze: MazeState) -> Iterator[MarkerShape]:
    layout, centre, reach = maze.layout, complex(_HALF_WIDTH - 0.9, _HEIGHT / 2), 0.8 + 2j

    def point(x: int, y: int) -> complex:
        across = 2 * (layout.columns.index(x) + 0.5) / len(layout.columns) - 1
        down = 2 * (layout.rows.index(y) + 0.5) / len(layout.rows) - 1
        return centre + complex(across * reach.real, -down * reach.imag)

    corners = (reach, -reach.conjugate(), -reach, reach.conjugate(), reach)
    yield MarkerShape(
        "maze", "outline", LINES, joined(centre + each for each in corners), 0.04, GREY
    )
    wrong_end = next(end for end in layout.ends if end != maze.goal)
    points = tuple(point(*cell) for cell in (layout.cue, maze.goal, wrong_end))
    yield MarkerShape(
        "maze", "landmarks", SQUARES, points, 0.3, GREY, 1, tuple(_CELL_COLOURS.values())
    )
    yield MarkerShape("robot", "in sketch", DISCS, (point(*maze.robot),), 0.22, WHITE, 2)


def crawler_shapes(pose: Sequence[float]) -> Iterator[MarkerShape]:
    """A side view that follows the robot along a ruled floor. The tip is orange when it grips."""
    x, z, pitch = pose[:3]

    def drawn(*points: complex) -> tuple[complex, ...]:
        return tuple(_FLOOR + _UNITS_A_METRE * (point - x) for point in points)

    centre, ahead = complex(x, z), cmath.rect(1, pitch)
    arm = arm_points(pose)
    body = drawn(centre - HALF_LENGTH * ahead, centre + HALF_LENGTH * ahead)
    yield MarkerShape("robot", "body", LINES, body, 2 * HALF_HEIGHT * _UNITS_A_METRE, BLUE, 1)
    yield MarkerShape("robot", "arm", LINES, joined(drawn(*arm)), 0.16, GREY, 2)
    colours = (WHITE, WHITE, ORANGE if arm[2].imag < 0 else WHITE)
    yield MarkerShape("robot", "joints", DISCS, drawn(*arm), 0.3, WHITE, 3, colours)

    ruler = [_FLOOR - _HALF_WIDTH, _FLOOR + _HALF_WIDTH]
    for place, tenth in enumerate(range(round(10 * x) - 3, round(10 * x) + 4)):
        (mark,) = drawn(tenth / 10)
        ruler += [mark, mark - 0.3j]
        yield label("floor", f"mark {place}", f"{10 * tenth} cm", mark - 0.6j, 0.3)
    yield MarkerShape("floor", "ruler", LINES, tuple(ruler), 0.05, WHITE)


def map_shapes(activity: Activity) -> Iterator[MarkerShape]:
    for place, layer in enumerate(activity.layers):
        middle = (place - (len(activity.layers) - 1) / 2) * _HALF_WIDTH / 2
        yield from _map(layer, complex(middle, _MAP_TOP))


def _map(layer: LayerActivity, top: complex) -> Iterator[MarkerShape]:
    """The more often a node has fired, the brighter its blue. The firing one is orange."""
    columns, rows = layer.columns, math.ceil(layer.nodes / layer.columns)
    side = _MAP_SIDE / max(columns, rows)
    corner, across, down = top - side * columns / 2, side * columns, -1j * side * rows

    def centres(*nodes: int) -> tuple[complex, ...]:
        return tuple(
            corner + side * complex(n % columns + 0.5, -(n // columns) - 0.5) for n in nodes
        )

    ruled = max(columns, rows) <= _MOST_RULED
    grid: list[complex] = []
    for count, step, line in ((columns, side, down), (rows, -1j * side, across)):
        for index in range(count + 1) if ruled else (0, count):
            grid += [corner + index * step, corner + index * step + line]
    yield MarkerShape(layer.name, "grid", LINES, tuple(grid), 0.02, GREY)

    fired = dict(layer.spikes.most_common(_MOST_NODES_SHOWN))
    most = max(fired.values(), default=1)
    shares = (0.25 + 0.75 * count / most for count in fired.values())
    blues = tuple(_between(DARK, BLUE, share) for share in shares)
    yield MarkerShape(layer.name, "fired", SQUARES, centres(*fired), 0.85 * side, BLUE, 1, blues)
    silent = layer.firing == SILENCE
    firing = () if silent else centres(layer.firing)
    yield MarkerShape(layer.name, "firing", SQUARES, firing, max(side, 0.15), ORANGE, 2)
    words = f"{layer.name}: {'silent' if silent else f'node {layer.firing}'}"
    yield label(layer.name, "title", words, top - (_MAP_SIDE + 0.4) * 1j, 0.32)


def _between(
    one: Sequence[float], other: Sequence[float], share: float
) -> tuple[float, float, float]:
    red, green, blue = (a + share * (b - a) for a, b in zip(one, other, strict=True))
    return red, green, blue
