"""What a bag, a CSV file or a model holds, as plain data and as text."""

import zipfile
from collections.abc import Sequence
from datetime import datetime, timezone
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import hsom_ros
from hsom_ros.common.errors import InputError
from hsom_ros.common.text import aligned, listed
from hsom_ros.replay.console import describe_input
from hsom_ros.replay.folder import MODEL
from hsom_ros.streams.bags.bag import Bag
from hsom_ros.streams.bags.parts import PART_NAME, is_bag
from hsom_ros.streams.bags.samples import choose_topics
from hsom_ros.streams.recording import open_recording

Description = tuple[dict[str, Any], list[str]]


def describe(path: Path, msg_folders: Sequence[str] = ()) -> Description:
    if not path.is_file() and not path.is_dir():
        raise InputError(f"There is no file or folder {path}.")
    if path.is_dir() and _holds_checkpoints(path):
        return _describe_model(path)
    if is_bag(path):
        return _describe_bag(path, msg_folders)
    if path.suffix.lower() == ".npz" or (zipfile.is_zipfile(path) and ".xls" not in path.suffix):
        return _describe_model(path)
    return _describe_table(path)


def _holds_checkpoints(folder: Path) -> bool:
    """A bag's folder stays a bag if someone has put its model there."""
    names = [path.name for path in folder.iterdir()]
    saved = any(name == MODEL or fnmatch(name, "checkpoint_*.npz") for name in names)
    return saved and not any(map(PART_NAME.fullmatch, names))


def _describe_bag(path: Path, msg_folders: Sequence[str]) -> Description:
    with Bag(path, msg_folders) as bag:
        used, left_out = choose_topics(bag, ())
    duration = (bag.end - bag.start) / 1e9
    topics = {
        topic.name: {"type": topic.type, "messages": topic.messages, "left_out": left_out.get(name)}
        for name, topic in bag.topics.items()
    }
    messages = sum(topic.messages for topic in bag.topics.values())
    facts = {
        "format": bag.format,
        "files": [file.name for file in bag.files],
        "start": bag.start / 1e9,
        "duration": duration,
        "messages": messages,
        "topics": topics,
        "problems": bag.problems,
    }
    files = f" in {len(bag.files)} files" if len(bag.files) > 1 else ""
    date = datetime.fromtimestamp(bag.start // 10**9, timezone.utc)
    since = f" from {date:%Y-%m-%d %H:%M:%S} UTC" if date.year > 1990 else ""
    rows = [("topic", "type", "messages", "mean Hz", "replay")]
    for name, topic in bag.topics.items():
        timed = duration > 1e-3 and topic.messages > 1
        rate = f"{(topic.messages - 1) / duration:.4g}" if timed else ""
        rows.append((name, topic.type, f"{topic.messages:,}", rate, left_out.get(name, "used")))
    head = f"{path}: {bag.format}{files}, {messages:,} messages over {duration:,.1f} s{since}"
    verdict = [] if used else ["It holds no numeric topic that replay would use."]
    return facts, [head, *aligned(rows), *bag.problems, *verdict]


def _describe_table(path: Path) -> Description:
    with open_recording(path) as table:
        facts = {
            "format": table.format,
            "rows": table.samples,
            "rate": table.layout.rate,
            "channels": table.layout.names,
            "left_out": table.left_out,
        }
        head, *rest = describe_input(table)
        return facts, [f"{head}: {table.samples:,} rows", *rest, *table.notices.history]


def _describe_model(path: Path) -> Description:
    model = hsom_ros.load(path)
    kind = type(model).__name__
    facts = {"kind": kind, **model.describe()}
    if kind != "StreamModel":
        settings = (f"  {name}: {value!s:.200}" for name, value in model.describe().items())
        return facts, [f"{path}: {kind}", *settings]
    del facts["notes"]
    facts["ticks"] = model.ticks
    pace = f" at {model.rate:g} Hz ({model.ticks / model.rate:,.1f} s)" if model.rate else ""
    layers = [("layer", "job", "nodes in use")]
    for number, (role, layer) in enumerate(zip(model.roles, model.layers, strict=True), 1):
        layers.append((f"layer_{number}", role, f"{layer.nodes_used} of {layer.config.nodes}"))
    changed = {
        name: value
        for name, value in model.config.to_mapping().items()
        if value != getattr(type(model.config)(), name)
    }
    return facts, [
        f"{path}: {kind}, {model.ticks:,} ticks seen{pace}, predicting {model.horizon} ahead",
        *aligned([("channel", "unit"), *zip(model.channels, model.units, strict=True)]),
        *([f"Commands: {listed(list(model.commands), 12)}."] if model.commands else []),
        *aligned(layers),
        *(f"State {state} is {name!r}." for state, name in model.state_names.items()),
        f"Settings: {', '.join(f'{n}={v}' for n, v in changed.items()) or 'the defaults'}.",
    ]
