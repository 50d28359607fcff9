"""Users' names, made safe to show. Whoever recorded a bag chose its topic and joint names."""

import re
import unicodedata
from collections.abc import Iterable

# Controls, format marks (bidi among them), lone surrogates, and line and paragraph separators.
_UNSEEN = {"Cc", "Cf", "Cs", "Zl", "Zp"}
_JOINERS = "\u200c\u200d"  # Ordinary spelling in Persian and in Indic scripts.
# Where the decimal mark is a comma, a spreadsheet also starts a cell after each semicolon.
_FORMULA_START = re.compile(r'(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])')


def printable(text: str) -> str:
    r"""Return `text` for one line of a terminal or a log. An escape character becomes `\x1b`."""
    return text if text.isprintable() else "".join(map(_visible, text))


def printable_lines(lines: Iterable[str]) -> str:
    """Return `lines` as one text, in which only the breaks between them are not spelled out."""
    return "\n".join(map(printable, lines))


def spreadsheet_text(text: str) -> str:
    """Return `text` for a CSV writer, so that a spreadsheet will not take it for a formula."""
    return _FORMULA_START.sub(r"\1'", printable(text))


def _visible(letter: str) -> str:
    if unicodedata.category(letter) in _UNSEEN and letter not in _JOINERS:
        return letter.encode("unicode_escape").decode()
    return letter
