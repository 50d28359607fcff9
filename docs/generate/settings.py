"""The page of settings. Each stands once, under the class that first declares it."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from docs.generate.markdown import codes, joined, plain, table
from hsom_ros.common.settings import Definition, Settings, definitions
from hsom_ros.experiments.config import ReproduceConfig
from hsom_ros.graphs.config import GraphConfig, graph_config
from hsom_ros.labelling.config import TeachConfig
from hsom_ros.models.agent.config import TrainConfig
from hsom_ros.replay.config import ReplayConfig

LAUNCH_FILES = Path(__file__).parents[2] / "launch"
WITHOUT_NODES = {
    "`hsom replay`, `hsom learn`": ReplayConfig,
    "`hsom teach`": TeachConfig,
    "`hsom train`": TrainConfig,
    "`hsom reproduce`": ReproduceConfig,
}

INTRODUCTION = """\
A setting has one name as a YAML key, a ROS parameter and a launch argument. Its flag has `-`
for `_`: [Commands](commands.md) says which have one. Flags, arguments and parameters win over
the file, and a misspelt key in it is an error. [Parameters](ros.md#parameters) says which can
change while a graph runs.

A section holds another table's settings. In a parameter's name it is joined by a dot, as in
`model.warm_up`, and in a file it is nested:

```yaml
# For: hsom replay my_bag --config settings.yaml
horizon: 0.5
sampler:
  ignore: [effort]
model:
  warm_up: 120
```

In Python each table is a frozen dataclass of that name."""


def graphs() -> dict[str, type[GraphConfig]]:
    names = sorted(path.name.partition(".")[0] for path in LAUNCH_FILES.glob("*.launch.py"))
    return {name: graph_config(name) for name in names}


def declared_by(kind: type, name: str) -> type:
    """Return the class whose table has this setting. One that only changes a default is not it."""
    base = next(base for base in kind.__mro__ if name in inspect.get_annotations(base))
    earlier = [parent for parent in _lineage(base)[1:] if name in definitions(parent)]
    return declared_by(earlier[0], name) if earlier else base


def reachable(kind: type) -> list[type]:
    """Return `kind` and the class of each section under it."""
    sections = [item.kind for item in definitions(kind).values() if item.nested]
    return [kind, *(inner for section in sections for inner in reachable(section))]


def link(kind: type, page: str = "") -> str:
    return f"[{kind.__name__}]({page}#{kind.__name__.lower()})"


def page() -> str:
    roots = WITHOUT_NODES | {f"The graph `{name}`": kind for name, kind in graphs().items()}
    index = [
        (user, ", ".join(map(link, _lineage(kind))), _sections(kind))
        for user, kind in roots.items()
    ]
    kinds = dict.fromkeys(
        base for root in roots.values() for kind in reachable(root) for base in _lineage(kind)
    )
    parts = [part for kind in kinds for part in _section(kind)]
    return joined("Settings", [INTRODUCTION, table(["For", "Tables", "Sections"], index), *parts])


def _lineage(kind: type) -> list[type]:
    return [base for base in kind.__mro__ if issubclass(base, Settings) and base is not Settings]


def _sections(kind: type) -> str:
    items = [item for item in definitions(kind).values() if item.nested]
    return ", ".join(f"[`{item.name}`](#{item.kind.__name__.lower()})" for item in items)


def _section(kind: type) -> Iterator[str]:
    yield f"## {kind.__name__}"
    own = [
        item for name, item in definitions(kind).items() if name in inspect.get_annotations(kind)
    ]
    new = [item for item in own if declared_by(kind, item.name) is kind]
    sentences = [f"In `{kind.__module__}`."]
    if len(sharing := [name for name, graph in graphs().items() if issubclass(graph, kind)]) > 1:
        sentences.append(f"Shared by the graphs {codes(sharing)}.")
    elif not kind.__doc__.startswith(f"{kind.__name__}("):  # dataclass makes that one up.
        sentences.append(plain(kind.__doc__.partition("\n\n")[0]))
    if bases := _lineage(kind)[1:]:
        sentences.append(f"It also has all of {', '.join(map(link, bases))}.")
    if changed := {item.name: item.default for item in own if item not in new}:
        sentences.append(_own_defaults(changed))
    yield " ".join(sentences)
    rows = [(f"`{item.name}`", _default(item), _allowed(item), _meaning(item)) for item in new]
    yield table(["Setting", "Default", "Takes", "Meaning"], rows)


def _value(value: Any) -> str:
    if value in (None, "", ()):
        return "unset"
    if isinstance(value, tuple):
        return ", ".join(map(_value, value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return f"`{value}`"
    short = f"{value:g}"
    return re.sub(r"e\+?(-?)0?", r"e\1", short) if float(short) == value else str(value)


def _default(item: Definition) -> str:
    return "" if isinstance(item.default, Settings) else _value(item.default)


def _meaning(item: Definition) -> str:
    """A section may start from other values than its table's."""
    if not isinstance(item.default, Settings):
        return plain(item.description)
    changed = {
        name: value
        for name, usual in definitions(item.kind).items()
        if (value := getattr(item.default, name)) != usual.default and not usual.nested
    }
    return f"{plain(item.description)} {_own_defaults(changed)}".strip()


def _own_defaults(values: dict[str, Any]) -> str:
    listed = ", ".join(f"`{name}` {_value(value)}" for name, value in values.items())
    return listed and f"Its own defaults: {listed}."


def _allowed(item: Definition) -> str:
    if item.nested:
        return link(item.kind)
    if item.choices:
        one = codes(item.choices)
    elif item.kind in (bool, str):
        one = "true, false" if item.kind is bool else "text"
    elif item.low is None:
        one = "a number" if item.high is None else f"up to {_value(item.high)}"
    elif item.high is None:
        one = f"from {_value(item.low)}"
    else:
        one = f"{_value(item.low)} to {_value(item.high)}"
    return f"{'a list: ' * item.repeated}{one} {item.unit}".strip()
