"""The settings that a sweep tries, and the best of them as a config file."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from hsom_ros.common.errors import InputError, brief, suggest
from hsom_ros.common.settings import Settings, SettingsT, definitions
from hsom_ros.common.text import printable

MOST_RUNS = 10_000
Grid = Mapping[str, Sequence[Any]]
_UNSET = ("unset", "null")


def read_grid(texts: Sequence[str]) -> dict[str, list[str]]:
    """Read flags such as `memory=0.1,0.5`. A name that comes again adds its values."""
    grid: dict[str, list[str]] = {}
    for text in texts:
        name, _, values = text.partition("=")
        if not (listed := re.findall(r"[^\s,;\[\]]+", values)):
            raise InputError(f"--vary takes NAME=A,B, such as memory=0.5,2, not {brief(text)}.")
        grid.setdefault(name.strip(), []).extend(listed)
    return grid


def expand(
    base: SettingsT, section: str, grid: Grid, seeds: int
) -> list[tuple[dict[str, Any], SettingsT]]:
    """Return `base` and each other point of `grid`: the values that vary, and the whole settings.

    Only settings in `section` may vary, so that all runs are judged on the same thing.
    """
    known = list(definitions(type(getattr(base, section))))
    names = [key.lower().replace("-", "_").removeprefix(f"{section}.") for key in grid]
    if not names:
        raise InputError(f"Give a setting to try, as --vary NAME=A,B. {suggest('', known)}")
    for name, values in zip(names, grid.values(), strict=True):
        if name not in known:
            raise InputError(f"A sweep cannot vary {brief(name)}. {suggest(name, known)}")
        if names.count(name) > 1 or isinstance(values, str) or not len(values):
            raise InputError(f"Give {name} once, with a list of values.")
    runs = seeds * math.prod(map(len, grid.values()))
    if not 1 <= runs <= MOST_RUNS:
        raise InputError(f"The grid and seeds come to {runs:,} runs. Use 1 to {MOST_RUNS:,}.")
    points = [base]
    for values in itertools.product(*grid.values()):
        given = (None if str(value).lower() in _UNSET else value for value in values)
        changes = {f"{section}.{name}": value for name, value in zip(names, given, strict=True)}
        points.append(base.overridden(changes))
    return [
        ({name: point.to_mapping()[section][name] for name in names}, point)
        for point in dict.fromkeys(points)
    ]


def write_config(path: Path, settings: Settings, comments: Sequence[str]) -> None:
    """Write what differs from the defaults."""
    changed = _changes(settings.to_mapping(), type(settings)().to_mapping())
    lines = [f"# {printable(comment)}\n" for comment in comments]
    path.write_text("".join(lines) + yaml.safe_dump(changed, sort_keys=False), "utf-8")


def _changes(values: Any, defaults: Any) -> Any:
    if not isinstance(values, dict) or not isinstance(defaults, dict):
        return values
    return {k: _changes(v, defaults[k]) for k, v in values.items() if v != defaults[k]}
