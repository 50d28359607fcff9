"""The part of a maze that a viewer shows. Its cost does not grow with the maze."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from hsom_ros.envs.maze_layout import Cell, MazeLayout

WALL, FLOOR, CUE, GOAL, WRONG_END, ROBOT = "#.CGXR"


class MazeState(NamedTuple):
    layout: "MazeLayout"
    robot: "Cell"
    goal: "Cell"


def maze_window(maze: MazeState, columns: int, rows: int) -> list[str]:
    """Return at most so many rows and columns around the robot, with a mark for each cell."""
    layout, (robot_x, robot_y) = maze.layout, maze.robot
    marks = {layout.cue: CUE, **dict.fromkeys(layout.ends, WRONG_END)}
    marks |= {maze.goal: GOAL, maze.robot: ROBOT}
    across = page(layout.columns, robot_x, columns)
    return [
        "".join(marks.get((x, y)) or (FLOOR if layout.is_open(x, y) else WALL) for x in across)
        for y in page(layout.rows, robot_y, rows)
    ]


def describe_place(maze: MazeState, window: list[str]) -> str:
    """Return where the robot is, or nothing if the window holds the whole maze."""
    columns, rows = maze.layout.columns, maze.layout.rows
    if (len(window[0]), len(window)) == (len(columns), len(rows)):
        return ""
    column, row = columns.index(maze.robot[0]) + 1, rows.index(maze.robot[1]) + 1
    return f"row {row:,} of {len(rows):,}, column {column:,} of {len(columns):,}"


def page(whole: range, at: int, size: int) -> range:
    """Return `size` of `whole` around `at`. It jumps, or else the robot would look still."""
    size = min(max(size, 1), len(whole))
    half = max(1, size // 2)
    first = (at - whole.start) // half * half - (size - half) // 2
    first = min(max(first, 0), len(whole) - size)
    return whole[first : first + size]
