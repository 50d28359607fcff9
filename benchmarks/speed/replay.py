"""`hsom learn`, and `hsom replay` on a small bag and on long ones beside rosbags' bare decoding.

Each figure is of a whole process, with its start-up and every output file.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.long_bags import HUSKY, IMU, ODOMETRY, SOURCES, recording, write_long_bag
from benchmarks.speed.row import Row, duration

SMALL = "converted_husky_mcap"
# The type, the storage to write, and the number of messages.
CASES = {
    "Imu, MCAP": ("Imu", "MCAP", 500_000),
    "8 joints, ROS 1": ("JointState", "ros1", 500_000),
    "512-beam scans, ROS 1": ("LaserScan", "ros1", 300_000),
}
DECODE = """
import sys
from pathlib import Path
from rosbags.highlevel import AnyReader
with AnyReader([Path(sys.argv[1])]) as reader:
    for connection, _, raw in reader.messages():
        reader.deserialize(raw, connection.msgtype)
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # Peak resident memory. It is never below the caller's own.


def cost_of(*arguments: object) -> Cost:
    """Run Python with `arguments`."""
    with tempfile.TemporaryFile() as output:
        command, started = [sys.executable, *map(str, arguments)], time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output, stderr=output).pid, 0)
        wall = time.perf_counter() - started
        if status:
            output.seek(0)
            raise RuntimeError(output.read().decode())
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def hsom(*arguments: object) -> Cost:
    return cost_of("-m", "hsom_ros", *arguments, "--overwrite")


def learning_row(count: int = 144_000) -> Row:
    """An hour of the Husky's two topics."""
    with tempfile.TemporaryDirectory() as folder:
        bag = write_long_bag(HUSKY, [IMU, ODOMETRY], "MCAP", count, Path(folder, "bag"))
        ours = min(hsom("learn", bag, "--out", Path(folder, "model")) for _ in range(2))
        replay = hsom("replay", bag, "--out", Path(folder, "out"))
    return Row(
        "Learn a healthy bag",
        "hsom learn",
        f"{count:,} messages, 15 channels",
        f"{duration(ours.cpu)} CPU, {ours.megabytes:.0f} MB",
        f"hsom replay: {duration(replay.cpu)}",
        f"{ours.cpu / replay.cpu:.2f}x its time",
    )


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        small = min(hsom("replay", recording(SMALL), "--out", folder) for _ in range(3))
        measured = f"{duration(small.wall)} wall, {duration(small.cpu)} CPU"
        yield Row("Replay a small bag", "hsom replay", "Husky, 395 s, 15 channels", measured)
    yield learning_row()
    for name, (kind, storage, count) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            bag = write_long_bag(*SOURCES[kind], storage, count, Path(folder, "bag"))
            bare, ours = (
                cost_of("-c", DECODE, bag),
                hsom("replay", bag, "--out", Path(folder, "out")),
            )
        yield Row(
            f"Replay {name}",
            "hsom replay",
            f"{count:,} messages",
            f"{duration(ours.wall)} wall, {duration(ours.cpu)} CPU, {ours.megabytes:.0f} MB",
            f"rosbags, only decoding: {duration(bare.wall)} wall",
            f"{ours.wall / bare.wall:.2f}x its time",
        )
