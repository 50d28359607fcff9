"""Standard messages as rosbags decodes them, and bags made of them."""

import struct

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore

from hsom_ros.streams.bags.bag import Bag
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.sampler import Sampler

JAZZY = get_typestore(Stores.ROS2_JAZZY)
EPOCH = 1_700_000_000
DTYPES = {"char": "uint8", "byte": "int8"}


def ns(seconds):
    return round(seconds * 1e6) * 1000


def make(kind, stamp=None, store=JAZZY, **values):
    """Build a message. `__` in a keyword reaches into a field; other fields are zero."""
    message = _blank(kind.replace("/", "/msg/"), store)
    if stamp is not None:
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(ns(stamp), 10**9)
    for path, value in values.items():
        *parents, name = path.split("__")
        owner = message
        for parent in parents:
            owner = getattr(owner, parent)
        old = getattr(owner, name)
        if hasattr(old, "__msgtype__") and isinstance(value, tuple):
            value = type(old)(*value)
        setattr(owner, name, np.array(value, old.dtype) if isinstance(old, np.ndarray) else value)
    return message


def _blank(kind, store):
    def blank(node, detail):
        if node == Nodetype.NAME:
            return _blank(detail, store)
        if node == Nodetype.BASE:
            return "" if detail[0] == "string" else 0
        (inner, item), length = detail
        length = length if node == Nodetype.ARRAY else 0
        if inner == Nodetype.BASE and item[0] != "string":
            return np.zeros(length, DTYPES.get(item[0], item[0]))
        return [blank(inner, item) for _ in range(length)]

    return store.types[kind](*(blank(*field) for _, field in store.fielddefs[kind][1]))


def wrench(stamp, x, y=0.0):
    return make("geometry_msgs/WrenchStamped", stamp, wrench__force=(float(x), float(y), 0.0))


def joints(stamp, name, position, **more):
    return make("sensor_msgs/JointState", stamp, name=list(name), position=position, **more)


class Sampled:
    """All that a sampler makes of (topic, receive time in s, message) triples."""

    def __init__(self, events, specs=None, **settings):
        events = sorted(events, key=lambda event: event[1])
        specs = specs or sorted({topic for topic, _, _ in events})
        self.sampler = Sampler(specs, SamplerConfig(**settings), keep_probe=True)
        self.ticks = [
            tick
            for topic, received, message in events
            for tick in self.sampler.push(topic, message.__msgtype__, message, ns(received))
        ] + self.sampler.finish()
        self.layout = self.sampler.layout
        self.rows = np.array([tick.row for tick in self.ticks])
        self.times = np.array([tick.time for tick in self.ticks]) / 1e9
        self.seams = [i for i, tick in enumerate(self.ticks) if tick.seam]
        self.said = self.sampler.notices.history

    def __getitem__(self, channel):
        return self.rows[:, self.layout.names.index(channel)]


def steady(topic, messages, rate=100):
    return [(topic, EPOCH + i / rate, message) for i, message in enumerate(messages)]


def write_bag(path, events, storage="mcap", store=JAZZY, compression=None):
    """Write (topic, receive time in s, message) triples in the order given."""
    if storage == "ros1":
        writer, serialize = rosbag1.Writer(path), store.serialize_ros1
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
        writer.chunk_threshold = 20_000
    else:
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
        serialize = store.serialize_cdr
        if compression:
            writer.set_compression(
                rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD
            )
    connections = {}
    with writer:
        for topic, received, message in events:
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(connections[topic], ns(received), serialize(message, kind))
    return path


def decoded(path, topics):
    """Yield a bag's messages as rosbags decodes them, in the form that `Sampler.push` takes."""
    with Bag(path) as bag:
        connections = [c for topic in topics for c in bag.topics[topic].connections]
        names = [topic for topic in topics for _ in bag.topics[topic].connections]
        for records in bag.batches({c: i for i, c in enumerate(connections)}):
            for row, (received, number, *_) in enumerate(records.table.tolist()):
                message = bag.decoder(connections[number])(records.raw(row))
                yield names[number], connections[number].type, message, received


def ulog_bytes(count):
    """Return a PX4 log of a gyroscope at 250 Hz, two motors, and a topic that is no sensor's."""

    def record(kind, content):
        return struct.pack("<HB", len(content), ord(kind)) + content

    formats = [
        b"sensor_combined:uint64_t timestamp;float[3] gyro_rad;uint8_t[4] _padding0;",
        b"esc_report:int32_t esc_rpm;char[2] note;uint8_t[2] _padding0;",
        b"esc_status:uint64_t timestamp;esc_report[2] esc;",
        b"cpuload:uint64_t timestamp;float load;",
    ]
    records = [b"ULog\x01\x12\x35\x01" + bytes(8), *(record("F", each) for each in formats)]
    for instance, number, name in (
        (0, 0, b"sensor_combined"),
        (0, 1, b"esc_status"),
        (1, 2, b"cpuload"),
    ):
        records.append(record("A", struct.pack("<BH", instance, number) + name))
    for i in range(count):
        time = 112_000_000 + 4000 * i
        if i % 10 == 0:
            records.append(record("D", struct.pack("<HQi4xi4x", 1, time, 100, 200)))
            records.append(record("D", struct.pack("<HQf", 2, time, i % 3)))
        records.append(record("D", struct.pack("<HQ3f", 0, time, i % 7, 1.5, 2.5)))
    return b"".join(records)
