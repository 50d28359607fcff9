"""Inputs past each limit of the readers, under a cap on memory and time, and growth below them.

python -m benchmarks.stress.stream_limits
"""

import bz2
import io
import os
import resource
import runpy
import sqlite3
import struct
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import lz4.frame
import numpy as np
import pandas as pd
import zstandard
from mcap.writer import Writer
from PIL import Image

from hsom_ros import InputError
from hsom_ros.streams import sampler
from hsom_ros.streams.recording import open_recording

_messages = runpy.run_path(str(Path(__file__).parents[2] / "test/messages.py"))
EPOCH, make, steady, write_bag = (_messages[n] for n in ("EPOCH", "make", "steady", "write_bag"))

MIB, CDR = 2**20, b"\0\1\0\0"
MEMORY_CAP, SECONDS_CAP = 1024 * MIB, 20
PACKERS = {"zstd": zstandard.compress, "lz4": lz4.frame.compress, "bz2": bz2.compress}


def record(op, content, claimed=None):
    return struct.pack("<BQ", op, claimed or len(content)) + content


def texts(*strings):
    return b"".join(struct.pack("<I", len(s.encode())) + s.encode() for s in strings)


def channel(definition, encoding="cdr", topic="/t"):
    schema = record(3, b"\1\0" + texts("rig/msg/T", "ros2msg", definition))
    return schema + record(4, b"\1\0\1\0" + texts(topic, encoding, ""))


def message(raw, nanoseconds=0):
    return record(5, struct.pack("<HIQQ", 1, 0, nanoseconds, 0) + raw)


def chunk(records, compression="", extra=b""):
    header = bytes(28) + texts(compression) + struct.pack("<Q", len(records))
    return record(6, header + records + extra)


def mcap(folder, *records):
    """Write an MCAP file of exactly these records."""
    magic = b"\x89MCAP0\r\n"
    ending = record(15, bytes(4)) + record(2, bytes(20)) + magic
    (folder / "in.mcap").write_bytes(magic + record(1, texts("", "")) + b"".join(records) + ending)
    return folder / "in.mcap"


def typed(folder, *definitions, raw=CDR + bytes(8), encoding="cdr"):
    """One message of a type whose inner types are T1, T2 and so on."""
    inner = (f"\n{'=' * 80}\nMSG: rig/T{i}\n{text}" for i, text in enumerate(definitions[1:], 1))
    return mcap(folder, channel(definitions[0] + "".join(inner), encoding), message(raw))


def bomb(compression, megabytes):
    return PACKERS[compression](bytes(8 * MIB)) * (megabytes // 8)


def packed_chunks(folder, compression, megabytes, count=1):
    bombs = [chunk(bomb(compression, megabytes), compression)] * count
    return mcap(folder, channel("float64 x"), *bombs)


def packed_file(folder):
    (folder / "in.mcap.zstd").write_bytes(bomb("zstd", 8000))
    return folder / "in.mcap.zstd"


def claiming(folder, kind):
    """A sparse file, with a chunk that truly takes 3 GiB of it."""
    size = 3 * 2**30
    start = b"\x89MCAP0\r\n" + record(6, bytes(32) + struct.pack("<Q", size), size + 40)
    if kind == "bag":
        header = texts("op=\x05", "compression=none")
        start = b"#ROSBAG V2.0\n" + struct.pack(f"<I{len(header)}sI", len(header), header, size)
    with (path := folder / f"in.{kind}").open("wb") as file:
        file.write(start)
        file.seek(size, os.SEEK_CUR)
        file.write(b"end")
    return path


def endless_view(folder):
    with closing(sqlite3.connect(folder / "in.db3")) as database:
        database.executescript("""
            CREATE TABLE topics(id, name, type, serialization_format);
            CREATE VIEW messages AS WITH RECURSIVE n(id) AS (SELECT 1 UNION SELECT id + 1 FROM n)
            SELECT id, 1 AS topic_id, 1 AS timestamp, x'00' AS data FROM n;
        """)
    return folder / "in.db3"


def self_describing(folder, encoding, messages, name="T", schema=b""):
    """An MCAP file of JSON or protobuf."""
    with (path := folder / "in.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        topic = writer.register_channel(
            "/t", encoding, writer.register_schema(name, encoding, schema)
        )
        for i, raw in enumerate(messages):
            writer.add_message(topic, (EPOCH * 50 + i) * 20_000_000, raw, 0)
        writer.finish()
    return path


def px4_log(folder, formats=(), count=10):
    whole = _messages["ulog_bytes"](count)
    added = b"".join(struct.pack("<HB", len(text), ord("F")) + text.encode() for text in formats)
    (folder / "in.ulg").write_bytes(whole[:16] + added + whole[16:])
    return folder / "in.ulg"


def parquet(folder, width=3, count=100, **columns):
    values = pd.DataFrame(np.random.default_rng(0).random((count, width))).add_prefix("c")
    values.assign(time=np.arange(count) / 100, **columns).to_parquet(folder / "in.parquet")
    return folder / "in.parquet"


def bag_of(folder, kind, count=3, **values):
    return write_bag(folder / "in", steady("/t", [make(kind, **values)] * count))


def joints(folder, width, count=3):
    names = [f"joint{i}" for i in range(width)]
    return bag_of(folder, "sensor_msgs/JointState", count, name=names, position=np.ones(width))


def scans(folder, width, count=3):
    limits = {"angle_increment": 1 / width, "range_max": 9.0}
    return bag_of(folder, "sensor_msgs/LaserScan", count, ranges=np.ones(width), **limits)


def many_parts(folder, count=50_000_000):
    return typed(folder, "T1[] a", "uint8 x", raw=CDR + struct.pack("<I", count) + bytes(count))


def changing_names(folder):
    names = ([f"{i}.{k}" for k in range(500)] for i in range(600))
    messages = [make("sensor_msgs/JointState", name=n, position=np.ones(500)) for n in names]
    return write_bag(folder / "in", steady("/t", messages))


def huge_picture(folder):
    Image.new("1", (10_000, 10_000)).save(picture := io.BytesIO(), "PNG")
    return bag_of(folder, "sensor_msgs/CompressedImage", data=list(picture.getvalue()))


def table(folder, width=3, count=100, ending=""):
    values = np.random.default_rng(0).random((count, width))
    header = ",".join(["time", *(f"c{i}" for i in range(width))])
    with (folder / "in.csv").open("w") as file:
        rows = np.column_stack([np.arange(count) / 100, values])
        np.savetxt(file, rows, "%.2f", ",", header=header, comments="")
        file.write(ending)
    return folder / "in.csv"


def gap(folder, seconds, period=1e-5):
    times = EPOCH + np.append(np.arange(50) * period, seconds + np.arange(50) * period)
    return write_bag(folder / "in", [("/t", t, make("std_msgs/Float64", data=1.0)) for t in times])


def _typed(*definitions, **options):
    return lambda folder: typed(folder, *definitions, **options)


# Each with some words of its refusal. The quick ones are tests too.
QUICK = {
    "1,100 joints": (partial(joints, width=1100), "limit is 1024"),
    "50,000 joints": (partial(joints, width=50_000), "8,192 fields"),
    "a scan of two million beams": (partial(scans, width=2**21, count=1), "limit is 1,048,576"),
    "an MCAP chunk of 3 GiB": (partial(claiming, kind="mcap"), "256 MiB"),
    "a ROS 1 chunk of 3 GiB": (partial(claiming, kind="bag"), "256 MiB"),
    "a zstd chunk of 8 GB": (partial(packed_chunks, compression="zstd", megabytes=8000), "256 MiB"),
    "a type that holds itself": (_typed("float64 x\nT[] more"), "holds itself"),
    "types 40 deep": (_typed(*(f"T{i} a" for i in range(1, 40)), "float64 x"), "32 deep"),
    "types that double 25 times": (
        _typed(*(f"T{i} a\nT{i} b" for i in range(1, 26)), "float64 x"),
        "200,000 parts",
    ),
    "a billion texts": (_typed("string[1000000000] a"), "200,000 parts"),
    "four billion empty messages": (
        _typed("T1[] a", "", raw=b"\xff" * 4, encoding="ros1"),
        "empty messages",
    ),
    "a definition of 2 MB": (_typed("# note\n" * 300_000 + "float64 x"), "1 MiB"),
    "an endless view": (endless_view, "view in place"),
    "a JSON message of 20 MB": (
        partial(self_describing, encoding="json", messages=[b"[%b0]" % (b"0," * 10**7)]),
        "16 MiB",
    ),
    "ULog formats that double 25 times": (
        partial(px4_log, formats=[f"t{i}:t{i + 1} a;t{i + 1} b;" for i in range(25)]),
        "8,192 fields",
    ),
    "5,000 ULog formats": (
        partial(px4_log, formats=[f"t{i}:float x;" for i in range(5000)]),
        "4,096 formats",
    ),
    "5,000 columns of Parquet": (partial(parquet, width=5000, count=3), "4,096 columns"),
    "20,000 columns": (partial(table, width=20_000, count=3), "4,096 columns"),
    "a late line of 1 MB": (partial(table, count=30_000, ending="1" * MIB), "131,072 characters"),
}
PAST = QUICK | {
    "a Parquet row of 400 MB": (
        lambda folder: parquet(folder, count=1, bulk=[np.zeros(50 * 10**6)]),
        "256 MiB",
    ),
    "names that keep changing": (changing_names, "keep changing"),
    "a picture of 100 million pixels": (huge_picture, "pixels"),
    "50 million inner messages": (many_parts, "200,000 parts"),
    "an lz4 chunk of 1 GB": (partial(packed_chunks, compression="lz4", megabytes=1000), "256 MiB"),
    "a bz2 chunk of 8 GB": (partial(packed_chunks, compression="bz2", megabytes=8000), "256 MiB"),
    "500 chunks of 200 MB": (
        partial(packed_chunks, compression="zstd", megabytes=200, count=500),
        "unpacks to more",
    ),
    "a message of 8 GB": (
        lambda folder: typed(folder, "float64 x", raw=bomb("zstd", 8000)),
        "256 MiB",
    ),
    "a file of 8 GB": (packed_file, "unpacks to more"),
    "a first line of 100 MB": (lambda f: table(f, 0, 0, "1" * 100 * MIB), "131,072 characters"),
}
READ = {
    "a gap of 30 years at 100 kHz": partial(gap, seconds=1e9),
    "a gap of an hour at 100 kHz": partial(gap, seconds=3600),
    "images of 48 MB": lambda folder: bag_of(
        folder,
        "sensor_msgs/Image",
        **{"height": 4000, "width": 4000, "encoding": "rgb8", "data": np.ones(48 * 10**6, "u1")},
    ),
}
GROWTH = {
    "JointState, messages": (lambda folder, n: joints(folder, 10, n), 50_000),
    "JointState, joints": (lambda folder, n: joints(folder, n, 2000), 100),
    "LaserScan, beams": (lambda folder, n: scans(folder, n, 2000), 2000),
    "sqlite3, messages": (
        lambda folder, n: write_bag(
            folder / "in", steady("/t", [make("sensor_msgs/Imu")] * n), "sqlite3"
        ),
        50_000,
    ),
    "ULog, messages": (lambda folder, n: px4_log(folder, count=n), 200_000),
    "JSON, messages": (
        lambda folder, n: self_describing(folder, "json", [b'{"x": 1}'] * n),
        50_000,
    ),
    "Parquet, rows": (lambda folder, n: parquet(folder, 10, n), 200_000),
    "CSV, rows": (lambda folder, n: table(folder, 10, n), 50_000),
    "CSV, columns": (lambda folder, n: table(folder, n, 4000), 100),
}


def read(path):
    """Return the number of ticks, or the refusal."""
    try:
        with open_recording(path) as recording:
            return f"{sum(len(block.rows) for block in recording.blocks())} ticks"
    except InputError as error:
        return str(error)


def in_child(work):
    """Return whether `work`, in a process of its own, returned something true."""
    if not (child := os.fork()):
        try:
            os._exit(0 if work() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


def attempt(title, write, words):
    def capped():
        size, resident = (int(n) * 4096 for n in Path("/proc/self/statm").read_text().split()[:2])
        resource.setrlimit(resource.RLIMIT_AS, (size + MEMORY_CAP,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS_CAP,) * 2)
        started, outcome = time.process_time(), read(next(Path(folder).iterdir()))
        added = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024 - resident / MIB
        seconds, outcome = time.process_time() - started, outcome.replace(folder, "")
        print(f"{title:34} {seconds:5.2f} s {max(0, added):4.0f} MB  {outcome}", flush=True)
        return words in outcome

    with tempfile.TemporaryDirectory() as folder:
        if not (passed := in_child(lambda: write(Path(folder))) and in_child(capped)):
            print(f"{title}: FAILED", flush=True)
    return passed


def main():
    sampler.prepare()
    with tempfile.TemporaryDirectory() as folder:  # So that no case pays for the imports.
        for write in table, parquet, px4_log, partial(joints, width=1):
            read(write(Path(folder)))
    passed = [attempt(title, *case) for title, case in PAST.items()]
    passed += [attempt(title, write, " ticks") for title, write in READ.items()]
    for title, (write, usual) in GROWTH.items():
        passed += [
            attempt(f"{title}: {n:,}", partial(write, n=n), " ticks") for n in (usual, 10 * usual)
        ]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
