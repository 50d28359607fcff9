"""The errors that users see."""

import reprlib
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import Any

from hsom_ros.common.text import printable


class _OneLine(Exception):
    """May quote users' names, so control characters are spelled out."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class InputError(_OneLine, ValueError):
    """Something that the user gave cannot be used. The message is one line that names the cause."""


class RunFailed(_OneLine, RuntimeError):
    """A graph of stages cannot go on. The message names the stage and the cause."""


def import_extra(module: str, extra: str, reason: str) -> Any:
    """Import a module that an extra brings, or say how to install it."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"{reason}. To add what it needs, run in the project's folder: pip install '.[{extra}]'"
        ) from None


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the known name nearest to `name`, or else lists them."""
    names = list(known)
    nearest = get_close_matches(name.lower(), names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."


def brief(value: object) -> str:
    """Return enough of `value` to recognise it, on one line, however large it is."""
    shortener = reprlib.Repr()
    shortener.maxlevel, shortener.maxstring = 2, 60
    return " ".join(shortener.repr(value).splitlines())
