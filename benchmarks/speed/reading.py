"""Files into ticks, beside the libraries that only decode them."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from rosbags.highlevel import AnyReader

from benchmarks.speed.long_bags import SOURCES, STORAGES, write_long_bag
from benchmarks.speed.row import Row, cpu_seconds, duration
from hsom_ros.streams.recording import open_recording

MESSAGES = 500_000
JOB = "A file into ticks, a message"


def read(path: Path) -> None:
    with open_recording(path) as recording:
        assert (
            sum(len(block.rows) for block in recording.blocks()) and recording.samples == MESSAGES
        )


def decode(path: Path) -> None:
    with AnyReader([path]) as reader:
        for connection, _, raw in reader.messages():
            reader.deserialize(raw, connection.msgtype)


def bag_row(size: str, kind: str, storage: str, **options: int) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        bag = write_long_bag(*SOURCES[kind], storage, MESSAGES, Path(folder, "bag"), **options)
        ours, bare = cpu_seconds(partial(read, bag)), cpu_seconds(partial(decode, bag), 1)
    beside, ratio = f"rosbags, only decoding: {duration(bare / MESSAGES)}", f"{bare / ours:.1f}x"
    return Row(JOB, "`open_recording`", size, duration(ours / MESSAGES), beside, ratio)


def table_row(columns: int) -> Row:
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(MESSAGES, columns)).round(6))
    table = table.add_prefix("sensor ").set_axis(pd.Index(np.arange(MESSAGES) / 100, name="time"))
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "table.csv"))
        ours, bare = (cpu_seconds(partial(f, path)) for f in (read, pd.read_csv))
    beside, ratio = (
        f"pandas, only parsing: {duration(bare / MESSAGES)}",
        f"{ours / bare:.2f}x its time",
    )
    size = f"CSV, {columns} columns"
    return Row(JOB, "`open_recording`", size, duration(ours / MESSAGES), beside, ratio)


def rows() -> Iterator[Row]:
    for kind in SOURCES:
        for title, storage in STORAGES.items():
            yield bag_row(f"{kind}, {title}", kind, storage)
    yield bag_row("Imu with texts of 101 lengths, MCAP", "Imu", "MCAP", varied_texts=True)
    yield bag_row("50 topics of Imu, MCAP", "Imu", "MCAP", copies=50)
    yield from (table_row(3), table_row(15))
