"""YAML config files, read into `Settings`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from hsom_ros.core.errors import InputError
from hsom_ros.core.settings import SettingsT

MAX_CONFIG_BYTES = 100_000


class _Loader(yaml.SafeLoader):
    """Keeps numbers and words as typed, for each setting to read as its own type."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# YAML would read 010 as eight, 1:30 as ninety, and a channel named "on" as true.
for _tag in ("int", "float", "bool", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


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
    except RecursionError:
        raise InputError("The settings are nested too deeply.") from None
