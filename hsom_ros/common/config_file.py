"""YAML config files, read into `Settings`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.settings import SettingsT

MAX_CONFIG_BYTES = 100_000
MAX_NESTING = 32
MAX_VALUES = 100_000


class _Loader(yaml.SafeLoader):
    """Keeps numbers and words as typed, for each setting to read as its own type.

    An alias counts as all that it stands for: a few lines of them can stand for a billion values.
    """

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = self._deepest = self._values = 0
        self._measures: dict[Any, tuple[int, int]] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            node = super().compose_node(parent, index)
            # One that is not measured yet is inside itself.
            self._count(*self._measures.get(node, (1, MAX_NESTING + 1)))
            return node
        values, deepest, self._deepest = self._values, self._deepest, 0
        self._count(1, 1)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        self._measures[node] = self._values - values, self._deepest - self._depth
        self._deepest = max(self._deepest, deepest)
        return node

    def _count(self, values: int, levels: int) -> None:
        self._values += values
        self._deepest = max(self._deepest, self._depth + levels)
        if self._deepest > MAX_NESTING:
            raise InputError(f"The settings are nested too deeply; the limit is {MAX_NESTING}.")
        if self._values > MAX_VALUES:
            raise InputError(f"With its aliases written out, it has over {MAX_VALUES} values.")

    def compose_mapping_node(self, anchor: Any) -> Any:
        node, seen = super().compose_mapping_node(anchor), set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                problem = f"{brief(key.value)} is set twice"
                raise yaml.MarkedYAMLError(None, None, problem, key.start_mark)
            seen.add(key.value)
        return node


# YAML would read 010 as eight, 1:30 as ninety, and a channel named "on" as true.
for _tag in ("int", "float", "bool", "timestamp"):
    _Loader.add_constructor(
        f"tag:yaml.org,2002:{_tag}", _Loader.yaml_constructors["tag:yaml.org,2002:str"]
    )


def read_config(
    kind: type[SettingsT],
    path: str | os.PathLike[str] | None,
    overrides: Mapping[str, Any] | None = None,
) -> SettingsT:
    """Return the settings in the file at `path`, if any, with `overrides` on top.

    An override's name may have dots, to reach into a section.
    """
    settings = kind()
    if path:
        try:
            settings = kind.from_mapping(_parse(Path(path)) or {})
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    return settings.overridden(overrides or {})


def _parse(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise InputError(f"A config file may hold at most {MAX_CONFIG_BYTES} bytes.")
        text = yaml.reader.Reader(content).buffer.rstrip("\0")
        # YAML forbids what editors and web pages leave: indenting tabs, and no-break spaces.
        text = text.replace("\xa0", " ")
        if not re.search(r"(?m)^ +[^\s#]", text):  # Beside spaces, a tab's width is a guess.
            text = re.sub(r"(?m)^\t+", lambda tabs: tabs[0].expandtabs(), text)
        return yaml.load(text, _Loader)
    except OSError as error:
        raise InputError(f"{error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"Line {line} is not valid YAML: {error.problem}.") from None
    except yaml.YAMLError:
        raise InputError("This is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    except InputError:
        raise
    except (ValueError, OverflowError) as error:  # PyYAML lets an impossible escape code through.
        raise InputError(f"This is not valid YAML: {brief(str(error))}.") from None
