"""The shape of a maze: a T of any size, or a grid drawn in text."""

from collections.abc import Callable, Sequence
from textwrap import dedent
from typing import NamedTuple

from hsom_ros.common.errors import InputError, brief

MOVES = ((0, -1), (1, 0), (0, 1), (-1, 0))
MAX_CELLS = 1_000_000

Cell = tuple[int, int]


class MazeLayout(NamedTuple):
    is_open: Callable[[int, int], bool]
    start: Cell
    cue: Cell
    ends: tuple[Cell, Cell]  # The one that the west cue names, and the other.
    columns: range
    rows: range
    shortest: int  # Moves to the further end, by way of the cue.


def t_layout(stem: int, arm: int) -> MazeLayout:
    def is_open(x: int, y: int) -> bool:
        return abs(x) <= arm if y == stem else x == 0 and 0 <= y < stem

    ends = (-arm, stem), (arm, stem)
    return MazeLayout(
        is_open, (0, 0), (0, 0), ends, range(-arm, arm + 1), range(stem + 1), stem + arm
    )


def drawn_layout(drawing: str | Sequence[str]) -> MazeLayout:
    """Read rows of # or space (wall), . (floor), S (start), W and E (ends), and perhaps C (cue)."""
    if not isinstance(drawing, str):
        if not isinstance(drawing, Sequence) or not all(isinstance(row, str) for row in drawing):
            raise InputError(f"layout must be text or a list of rows, not {brief(drawing)}.")
        drawing = "\n".join(drawing)
    if len(drawing) > MAX_CELLS:
        raise InputError(f"The layout has {len(drawing)} characters; the limit is {MAX_CELLS}.")
    rows = dedent("\n".join(drawing.upper().splitlines())).strip("\n").splitlines()
    floor = {(x, y): mark for y, row in enumerate(rows) for x, mark in enumerate(row.rstrip())}
    floor = {cell: mark for cell, mark in floor.items() if mark not in "# "}
    for (x, y), mark in floor.items():
        if mark not in ".SWEC":
            raise InputError(
                f"Row {y + 1}, column {x + 1} of the layout is {mark!r}. Draw with # . S W E and C."
            )

    def only(mark: str) -> Cell:
        cells = [cell for cell in floor if floor[cell] == mark]
        if len(cells) != 1:
            raise InputError(f"The layout must have one {mark}, not {len(cells)}.")
        return cells[0]

    start, ends = only("S"), (only("W"), only("E"))
    cue = only("C") if "C" in floor.values() else start
    moves = _moves_from(cue, floor, ends)
    for cell in (start, *ends):
        if cell not in moves:
            raise InputError(f"The layout has no way from {floor[cue]} to {floor[cell]}.")
    shortest = moves[start] + max(moves[end] for end in ends)
    size = range(max(map(len, rows))), range(len(rows))
    return MazeLayout(lambda x, y: (x, y) in floor, start, cue, ends, *size, shortest)


def _moves_from(origin: Cell, floor: dict[Cell, str], ends: Sequence[Cell]) -> dict[Cell, int]:
    moves, queue = {origin: 0}, [origin]
    for x, y in queue:
        for across, down in () if (x, y) in ends else MOVES:
            cell = x + across, y + down
            if cell in floor and cell not in moves:
                moves[cell] = moves[x, y] + 1
                queue.append(cell)
    return moves
