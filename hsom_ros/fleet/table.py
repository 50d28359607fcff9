"""Rows of results as a CSV file."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hsom_ros.common.text import spreadsheet_text


def write_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """The keys of the first row are the columns. None is an empty cell."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for cells in [list(rows[0]), *(list(row.values()) for row in rows)]:
            writer.writerow(spreadsheet_text(c) if isinstance(c, str) else c for c in cells)
