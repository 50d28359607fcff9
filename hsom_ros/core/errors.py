"""The error that users see."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user gave cannot be used. The message is one line that names the cause."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the known name nearest to `name`, or else lists them."""
    names = list(known)
    nearest = get_close_matches(name.lower(), names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."
