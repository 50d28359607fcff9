"""Messages whose fields are the columns of a table."""

import re
from collections.abc import Hashable, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.streams.fields import steps
from hsom_ros.streams.plan import Gathered, Plan
from hsom_ros.streams.samples import Ragged

_ITEM = re.compile(r"(.*)\[(\d+)\]")


class TableMessages(NamedTuple):
    """`cells` has, for each path, an array of numbers, of texts or of lists of texts, or a `Ragged`
    of float64. An array may also be spread over the paths of its items."""

    type: str
    format: Hashable
    cells: Mapping[str, Any]
    received: Array
    order: Array

    def decode(self, row: int) -> Any:
        def value(column: Any) -> Any:
            if isinstance(column, Ragged):
                return column.take([row]).arrays()[0].tolist()
            return column[row : row + 1].tolist()[0]

        return message_of({path: value(column) for path, column in self.cells.items()})

    def gatherer(self, plan: Plan, row: int) -> Any:
        return partial(_gather, plan)


def message_of(values: Mapping[str, Any]) -> Any:
    """Return an object that has each value at its path. Paths that clash raise `ValueError`."""
    tree: dict[Any, Any] = {}
    for path, value in values.items():
        *owners, last = steps(path)
        branch = tree
        for step in owners:
            branch = branch.setdefault(step, {}) if isinstance(branch, dict) else branch
        if not isinstance(branch, dict) or last in branch:
            raise ValueError(f"{path} is both a value and a part of another")
        branch[last] = value
    return _grown(tree)


def _grown(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if all(isinstance(step, str) for step in tree):
        return SimpleNamespace(**{name: _grown(branch) for name, branch in tree.items()})
    if tree.keys() != {*range(len(tree))}:
        raise ValueError("an array lacks some of its items")
    return [_grown(tree[i]) for i in range(len(tree))]


def _gather(plan: Plan, block: TableMessages, rows: Array) -> Gathered:
    cells, fits = block.cells, np.ones(len(block.order), bool)
    for path, length in plan.message.lengths.items():
        if (column := cells.get(path)) is not None:
            sizes = column.lengths if isinstance(column, Ragged) else [*map(len, column)]
            fits &= np.equal(sizes, length)
    for path, text in plan.message.texts.items():
        fits &= _texts(cells, path) == text
    rows, others = rows[fits[rows]], rows[~fits[rows]]
    chosen = slice(None) if len(rows) == len(fits) else rows
    numbers = np.empty((len(plan.numbers), len(rows)))
    for path, place in plan.numbers.items():
        numbers[place] = _numbers(cells, path, chosen)
    arrays = [_array(cells, path, plan).take(chosen) for path in plan.arrays]
    return Gathered(rows, others, numbers.T.copy(), arrays)


def _texts(cells: Mapping[str, Any], path: str) -> Array:
    if path in cells or not (item := _ITEM.fullmatch(path)):
        return cells[path]
    index = int(item[2])
    return np.array([texts[index] if index < len(texts) else None for texts in cells[item[1]]])


def _numbers(cells: Mapping[str, Any], path: str, rows: Any) -> Array:
    if path in cells or not (item := _ITEM.fullmatch(path)):
        return cells[path][rows]
    array = cells[item[1]]
    return array.buffer.view(float)[array.starts[rows] // 8 + int(item[2])]


def _array(cells: Mapping[str, Any], path: str, plan: Plan) -> Ragged:
    if path in cells:
        return cells[path]
    items = np.column_stack([cells[f"{path}[{i}]"] for i in range(len(plan.message.get(path)))])
    return Ragged.of_rows(items.ravel(), np.full(len(items), items.shape[1]))
