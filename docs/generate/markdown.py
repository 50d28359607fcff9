"""The few pieces of Markdown that the pages are made of."""

import re
from collections.abc import Iterable, Sequence

NOTICE = "<!-- Written by `python -m docs.generate`. Change the definitions, and run it again. -->"


def joined(title: str, parts: Iterable[str]) -> str:
    return "\n\n".join([f"# {title}", NOTICE, *filter(None, parts)]) + "\n"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows]
    head = [" | ".join(headings), " | ".join("---" for _ in headings)]
    return "\n".join(f"| {line} |" for line in head + lines) if lines else ""


def codes(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def plain(text: str) -> str:
    """Return help text on one line, with flags as code and nothing that reads as emphasis."""
    text = " ".join(text.split()).replace("*", r"\*")
    return re.sub(r"(?<![\w`])--[a-z][a-z-]*", r"`\g<0>`", text)
