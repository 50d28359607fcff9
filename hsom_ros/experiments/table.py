"""Findings as text."""

import textwrap
from collections.abc import Sequence
from itertools import zip_longest

from hsom_ros.experiments.session import Finding

_HEADINGS = ("Claim", "Ours", "Control", "Holds")
_VERDICTS = {True: "yes", False: "no", None: "?"}


def _rows(findings: Sequence[Finding]) -> list[tuple[str, ...]]:
    return [_HEADINGS, *((*finding[:3], _VERDICTS[finding.holds]) for finding in findings)]


def as_markdown(findings: Sequence[Finding]) -> str:
    heading, *lines = (f"| {' | '.join(row)} |" for row in _rows(findings))
    return "\n".join([heading, "|---" * len(_HEADINGS) + "|", *lines])


def as_columns(findings: Sequence[Finding], width: int) -> str:
    """Return the table for a terminal of `width` characters."""
    column = max(16, (width - 12) // 3)
    lines = []
    for row in _rows(findings):
        cells = [textwrap.wrap(cell, column, break_on_hyphens=False) for cell in row]
        for parts in zip_longest(*cells, fillvalue=""):
            lines.append("  ".join(part.ljust(column) for part in parts).rstrip())
        lines.append("-" * (3 * column + 11))
    return "\n".join(lines)
