"""Long bags: a real recording played over and over, with its times carried on."""

import os
import struct
from collections.abc import Sequence
from pathlib import Path

from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

HUSKY, IMU, ODOMETRY = "ros1_husky_imu_odom.bag", "/imu/data", "/husky_velocity_controller/odom"
SOURCES = {
    "Imu": (HUSKY, [IMU]),
    "JointState": ("ros1_wx200_joint_states.bag", ["/wx200/joint_states"]),
    "LaserScan": ("ros1_people_scan.bag", ["/scan"]),
}
STORAGES = {"MCAP": "MCAP", "sqlite3": "SQLITE3", "ROS 1": "ros1"}
STAMP, STAMP_AT = struct.Struct("<iI"), 4  # After CDR's preamble, or ROS 1's sequence number.


def recording(name: str) -> Path:
    return Path(os.environ["HSOM_DATA"], "bags", name)


def write_long_bag(
    name: str,
    topics: Sequence[str],
    storage: str,
    count: int,
    path: Path,
    *,
    copies: int = 1,
    varied_texts: bool = False,
) -> Path:
    """Write each topic `copies` times. `varied_texts` changes each `frame_id`'s length."""
    lap = []
    with AnyReader([recording(name)]) as reader:
        store = reader.typestore if storage == "ros1" else get_typestore(Stores.ROS2_JAZZY)
        serialize = store.serialize_ros1 if storage == "ros1" else store.serialize_cdr
        for each, at, raw in reader.messages([c for c in reader.connections if c.topic in topics]):
            message = reader.deserialize(raw, each.msgtype)
            message.header.frame_id += "x" * (len(lap) * 37 % 101) * varied_texts
            raw = serialize(message, each.msgtype)
            names = (
                [f"{each.topic}_{copy}" for copy in range(copies)] if copies > 1 else [each.topic]
            )
            lap += [(topic, each.msgtype, at, bytearray(raw)) for topic in names]
            if len(lap) >= count:
                break
    length = (lap[-1][2] - lap[0][2]) * (len(lap) + copies) // len(lap)
    if storage == "ros1":
        writer = rosbag1.Writer(path := path.with_suffix(".bag"))
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    with writer:
        kinds = {topic: kind for topic, kind, *_ in lap}
        written = {t: writer.add_connection(t, kind, typestore=store) for t, kind in kinds.items()}
        for number in range(count):
            laps, place = divmod(number, len(lap))
            topic, _, received, raw = lap[place]
            writer.write(written[topic], received + laps * length, bytes(raw))
            seconds, nanoseconds = STAMP.unpack_from(raw, STAMP_AT)
            STAMP.pack_into(raw, STAMP_AT, *divmod(seconds * 10**9 + nanoseconds + length, 10**9))
    return path
