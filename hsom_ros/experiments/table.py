"""Findings as text."""

import textwrap
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from hsom_ros.experiments.session import Finding

_HEADINGS = ("Claim", "Ours", "Control", "Holds")
_VERDICTS = {True: "yes", False: "no", None: "?"}


def _rows(findings: Sequence[Finding]) -> list[tuple[str, ...]]:
    return [_HEADINGS, *((*finding[:3], _VERDICTS[finding.holds]) for finding in findings)]


def as_page(title: str, findings: Sequence[Finding], figures: Sequence[Path]) -> str:
    """Return Markdown, for a file beside the figures."""
    heading, *lines = (f"| {' | '.join(row)} |" for row in _rows(findings))
    images = [f"\n![{path.stem}]({path.name})" for path in figures]
    return "\n".join([f"## {title}\n", heading, "|---" * len(_HEADINGS) + "|", *lines, *images, ""])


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
