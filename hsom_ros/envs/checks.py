"""Checks on what callers pass to both environments."""

import operator
from typing import Any

from hsom_ros.common.errors import InputError, brief


def one_of_four(action: Any) -> int:
    """Return an action of `Discrete(4)` as an int."""
    try:
        index = operator.index(action)
    except TypeError:
        index = -1
    if not 0 <= index < 4:
        raise InputError(f"An action is 0, 1, 2 or 3, not {brief(action)}.")
    return index


def checked_render_mode(mode: str | None, offered: str) -> str | None:
    if mode not in (None, offered):
        raise InputError(f"render_mode must be {offered!r} or None, not {brief(mode)}.")
    return mode
