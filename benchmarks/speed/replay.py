"""`hsom learn`, and `hsom replay` on a small bag and on long ones beside rosbags' bare decoding.

Each long bag is a real recording played over and over, with its times carried on. Each figure is
of a whole process, with its start-up and every output file.
"""

import os
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader

from benchmarks.speed.row import Row, duration

HUSKY, IMU, ODOMETRY = "converted_husky_mcap", "/imu/data", "/husky_velocity_controller/odom"
# The recording, its topics, the storage to write, and the number of messages.
CASES = {
    "Imu, MCAP": (HUSKY, [IMU], "MCAP", 500_000),
    "Imu and Odometry, sqlite3": (HUSKY, [IMU, ODOMETRY], "SQLITE3", 500_000),
    "8 joints, ROS 1": ("ros1_wx200_joint_states.bag", ["/wx200/joint_states"], "ros1", 500_000),
    "512-beam scans, ROS 1": ("ros1_people_scan.bag", ["/scan"], "ros1", 300_000),
}
STAMP, STAMP_AT = struct.Struct("<iI"), 4  # After CDR's preamble, or ROS 1's sequence number.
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


def recording(name: str) -> Path:
    return Path(os.environ["HSOM_DATA"], "bags", name)


def write_long_bag(name: str, topics: list[str], storage: str, count: int, path: Path) -> Path:
    with AnyReader([recording(name)]) as reader:
        store = reader.typestore
        wanted = [each for each in reader.connections if each.topic in topics]
        lap = [(each.topic, at, bytearray(raw)) for each, at, raw in reader.messages(wanted)]
    length = (lap[-1][1] - lap[0][1]) * (len(lap) + 1) // len(lap)
    if storage == "ros1":
        writer = rosbag1.Writer(path := path.with_suffix(".bag"))
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    with writer:
        written = {
            c.topic: writer.add_connection(c.topic, c.msgtype, typestore=store) for c in wanted
        }
        for number in range(count):
            laps, place = divmod(number, len(lap))
            topic, received, raw = lap[place]
            writer.write(written[topic], received + laps * length, bytes(raw))
            seconds, nanoseconds = STAMP.unpack_from(raw, STAMP_AT)
            STAMP.pack_into(raw, STAMP_AT, *divmod(seconds * 10**9 + nanoseconds + length, 10**9))
    return path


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
        small = min(hsom("replay", recording(HUSKY), "--out", folder) for _ in range(3))
        measured = f"{duration(small.wall)} wall, {duration(small.cpu)} CPU"
        yield Row("Replay a small bag", "hsom replay", "Husky, 395 s, 15 channels", measured)
    yield learning_row()
    for name, case in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            bag = write_long_bag(*case, Path(folder, "bag"))
            bare, ours = (
                cost_of("-c", DECODE, bag),
                hsom("replay", bag, "--out", Path(folder, "out")),
            )
        yield Row(
            f"Replay {name}",
            "hsom replay",
            f"{case[-1]:,} messages",
            f"{duration(ours.cpu)} CPU, {ours.megabytes:.0f} MB",
            f"rosbags, only decoding: {duration(bare.cpu)}",
            f"{ours.cpu / bare.cpu:.2f}x its time",
        )
