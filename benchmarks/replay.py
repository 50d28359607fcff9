"""Time `hsom replay` beside rosbags alone, and compare its peak memory on two lengths of bag.

    HSOM_DATA=... python benchmarks/replay.py [--messages 1000000] [--case imu_mcap]

Each bag is a real recording played over and over, with its times carried on. Each figure is of a
whole process, start-up and every output file included: CPU seconds, and peak resident memory.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader

HUSKY_IMU, HUSKY_ODOMETRY = "/imu/data", "/husky_velocity_controller/odom"
# The recording, its topics, the storage to write, and a share of --messages.
CASES = {
    "imu_mcap": ("converted_husky_mcap", [HUSKY_IMU], "MCAP", 1),
    "imu_odometry_sqlite3": ("converted_husky_mcap", [HUSKY_IMU, HUSKY_ODOMETRY], "SQLITE3", 1),
    "joints_ros1": ("ros1_wx200_joint_states.bag", ["/wx200/joint_states"], "ros1", 1),
    "scan_ros1": ("ros1_people_scan.bag", ["/scan"], "ros1", 0.3),
}
DECODE = """
import sys
from pathlib import Path
from rosbags.highlevel import AnyReader
with AnyReader([Path(sys.argv[1])]) as reader:
    for connection, _, raw in reader.messages():
        reader.deserialize(raw, connection.msgtype)
"""


def write_long_bag(source: Path, topics: list[str], storage: str, count: int, path: Path) -> None:
    with AnyReader([source]) as reader:
        store = reader.typestore
        lap = [
            (c.topic, c.msgtype, time, reader.deserialize(raw, c.msgtype))
            for c, time, raw in reader.messages(
                [c for c in reader.connections if c.topic in topics]
            )
        ]
    length = (lap[-1][2] - lap[0][2]) * (len(lap) + 1) // len(lap)
    if storage == "ros1":
        writer, serialize = rosbag1.Writer(path), store.serialize_ros1
    else:
        plugin = rosbag2.StoragePlugin[storage]
        writer, serialize = (
            rosbag2.Writer(path, version=9, storage_plugin=plugin),
            store.serialize_cdr,
        )
    with writer:
        kinds = {topic: kind for topic, kind, _, _ in lap}
        connections = {t: writer.add_connection(t, kinds[t], typestore=store) for t in topics}
        for number in range(count):
            laps, place = divmod(number, len(lap))
            topic, kind, time, message = lap[place]
            writer.write(connections[topic], time + laps * length, serialize(message, kind))
            stamp = message.header.stamp
            stamp.sec, stamp.nanosec = divmod(stamp.sec * 10**9 + stamp.nanosec + length, 10**9)


def measure(*arguments: object) -> tuple[float, float]:
    """Run Python, and return its CPU seconds and its peak memory in MB."""
    with tempfile.TemporaryFile() as output:
        command = [sys.executable, *map(str, arguments)]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output, stderr=output).pid, 0)
        if status:
            output.seek(0)
            sys.exit(output.read().decode())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--messages", type=int, default=1_000_000, help="in the long bag")
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--write", metavar="PATH", help="only write the first case's bag")
    options = parser.parse_args()
    if options.write:
        source, topics, storage, _ = CASES[options.case[0]]
        recording = Path(os.environ["HSOM_DATA"], "bags", source)
        write_long_bag(recording, topics, storage, options.messages, Path(options.write))
        return
    print("| Bag | Messages | rosbags | replay | Ratio | Peak memory | On a tenth |")
    print("|---|---|---|---|---|---|---|")
    for case in options.case or CASES:
        count = int(options.messages * CASES[case][3])
        with tempfile.TemporaryDirectory() as folder:
            suffix = ".bag" if CASES[case][2] == "ros1" else ""
            short, long = Path(folder, f"short{suffix}"), Path(folder, f"long{suffix}")
            # In processes of their own, since a child's peak memory starts at its parent's.
            measure(__file__, "--case", case, "--messages", count // 10, "--write", short)
            measure(__file__, "--case", case, "--messages", count, "--write", long)
            replay = ("-m", "hsom_ros", "replay", "--out", Path(folder, "out"), "--overwrite")
            measure(*replay, short)  # Compiles, if this is the first run.
            _, small_memory = measure(*replay, short)
            decoding, _ = measure("-c", DECODE, long)
            seconds, memory = measure(*replay, long)
        print(
            f"| {case} | {count:,} | {decoding:.1f} s | {seconds:.1f} s | {seconds / decoding:.2f} "
            f"| {memory:.0f} MB | {small_memory:.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
