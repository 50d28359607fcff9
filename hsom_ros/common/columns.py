"""Matches a DataFrame's columns, or a Series's index, to a model's channels by name."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

from hsom_ros.common.errors import InputError, brief


class Columns:
    """The names of a model's inputs. One that was given none keeps the first that it meets.

    Input with no text for a label, such as an array, goes by position.
    """

    def __init__(
        self, count: int | None = None, given: Sequence[str] = (), *, stand_ins: bool = False
    ) -> None:
        """If the `given` names are only `stand_ins`, they count for input that uses them."""
        self._count, self._given, self._stand_ins = count, list(given), stand_ins or not given
        self.met: list[str] | None = None

    def of_row(self, row: Any) -> Any:
        """Return one sample, with its values in the channels' order."""
        named = type(row) is not list and _is_series(row)  # A list, being common, is quick.
        return self._arranged(row, list(row.index)) if named else row

    def of_rows(self, rows: Any) -> Any:
        """Return a table or a list of samples, with its values in the channels' order."""
        if isinstance(rows, list | tuple) and len(rows) and _is_series(rows[0]):
            return [self.of_row(row) for row in rows]
        return self._arranged(rows, column_labels(rows))

    def describe(self, key: str = "columns") -> dict[str, Any]:
        """Return what to add to the model's description."""
        return {key: self.met} if self.met else {}

    def restore(self, description: dict[str, Any], key: str = "columns") -> None:
        if key in description:
            self.met = [str(name) for name in description[key]]

    def _arranged(self, values: Any, labels: list[Any]) -> Any:
        names = self.met or self._given
        if labels == names or not any(isinstance(label, str) for label in labels):
            return values
        if self._stand_ins and not self.met and set(names).isdisjoint(labels):
            if self._count in (None, len(labels)) and all(isinstance(n, str) for n in labels):
                self.met = labels
            return values
        found = Counter(labels)
        if absent := [name for name in names if not found[name]]:
            wanted = set(names)
            others = [label for label in labels if label not in wanted]
            raise InputError(
                f"The input has no column for {brief(absent)}"
                + f", but has {brief(others)}" * bool(others)
                + ". Give each channel a column of its name, with NaN for missing, "
                "or pass .to_numpy() to go by position."
            )
        uses = found | Counter(names)
        if repeated := [name for name in names if uses[name] > 1]:
            raise InputError(
                f"The name {brief(repeated[0])} is used twice, so columns cannot be matched by "
                "name. Rename one, or pass .to_numpy() to go by position."
            )
        return values[names]


def column_labels(table: Any) -> list[Any]:
    """Return the labels of a DataFrame's columns. Anything else has none."""
    return [] if _is_series(table) else list(getattr(table, "columns", ()))


def _is_series(values: Any) -> bool:
    # pandas is slow to import, and whoever holds a Series has imported it.
    return isinstance(values, getattr(sys.modules.get("pandas"), "Series", ()))
