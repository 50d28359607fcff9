"""Feeds spoilt bags, tables, picks and spans to their readers.

    python -m benchmarks.stress.stream_fuzz [CASES] [FIRST_SEED] [TARGET...]

A reader may succeed, or raise InputError with one printable line. Anything else is a fault, and so
is a warning or a slow case. Each kind of fault is printed once, with a seed that brings it back.
"""

import json
import re
import runpy
import sys
import tempfile
import time
import traceback
import warnings
from functools import cache
from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
from google.protobuf import descriptor_pb2, type_pb2
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from benchmarks.stress.stream_limits import self_describing
from hsom_ros import InputError
from hsom_ros.labelling.spans import read_spans
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.recording import open_recording
from hsom_ros.streams.sampler import Sampler

_messages = runpy.run_path(str(Path(__file__).parents[2] / "test/messages.py"))
EPOCH, JAZZY, make, write_bag = (_messages[n] for n in ("EPOCH", "JAZZY", "make", "write_bag"))

SLOW = 3.0  # Seconds of CPU time.
EDGES = (0, 1, 2, 8, 127, 255, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1, 2**62, 2**63, 2**64 - 1)
SCRAPS = (
    *"\n\r\t,;|\"'#%.-:/eTZ()[]\0\u202e\ufeff²٣",
    *(
        " ",
        "\x1b[2J",
        "nan",
        "inf",
        "1e400",
        "1e308",
        "-1e308",
        "9" * 30,
        "00",
        "time",
        "sec",
        "Total",
    ),
    *("2024-02-30", "0001-01-01", "9999-12-31 ", "1/2/3", "25:61", "+99:00", " PM", "\n\n"),
)
TABLES = (
    "time,a,b\n" + "".join(f"{i / 10},{i % 3},{i % 5 / 4}\n" for i in range(12)),
    "Test 1\nZeit;F\ns;N\n" + "".join(f"{i},5;1.20{i},25\n" for i in range(9)),
    "date,hour,x\n" + "".join(f"01/02/2024,23:59:5{i},{i % 2}\n" for i in range(9)),
    "stamp\tx\ty\n"
    + "".join(f"2024-01-31T10:00:0{i}Z\t{i % 4}\t{i % 3 or ''}\n" for i in range(9)),
    "sec,nanosec,heading\n" + "".join(f"{EPOCH + i},0,{i * 50 % 360} deg\n" for i in range(9)),
    "t,x,slow\n" + "".join(f"0:{i:02}.5,{i % 4},{'' if i % 4 else i}\n" for i in range(20)),
    "1 2\n3 1\n2 2\n",
    "%time,field.header.stamp,field.name0,field.position0\n"
    + "".join(f"{i}00000000,{i}00000000,hip,{i % 3}\n" for i in range(1, 9)),
    "".join(f"{EPOCH},{i}00000000,base,hip,knee,0.{i},1.5,,\n" for i in range(9)),
    "__time,/j/header/stamp,/j/hip/position,/f/data\n"
    + "".join(f"0.{i},0.{i},{i % 3},\n0.{i}5,,,{i % 2}\n" for i in range(9)),
    "Time,header.stamp.secs,header.stamp.nsecs,name,position\n"
    + "".join(f"{i},{i},0,\"['a', 'b']\",\"({i % 3}, 2.5)\"\n" for i in range(9)),
)
SPANS = (
    "start,end,label\n0,1.5,grass\n2,3,road\n",
    "Label;Begin [ms];Duration\nwalk;0;100,5\nrun;200;50\n",
    "0:01 0:02.5 going up\n1:00:00 1:00:01 down\n",
    "2024-01-31 10:00:00\t2024-01-31 10:00:05\ta\n",
)
STEPS = (
    *("header", "stamp", "sec", "frame_id", "name", "position", "ranges", "data", "orientation"),
    *("x", "up", "a", "sector", "transforms", "real", "shape", "T", "__class__", "from", "é", ""),
)
INDICES = ("", "", "", "", "[0]", "[1]", "[01]", "[-1]", "[0][0]", f"[{'9' * 5000}]", "[", "[x]")
NUMBERS = ("bool", "byte", "char", "int8", "uint16", "int32", "uint64", "float32", "float64")


def spoil_bytes(random, content):
    content = bytearray(content)
    for _ in range(random.choice([1, 1, 2, 5])):
        at, size = random.randrange(len(content) + 1), random.choice([1, 2, 4, 8, 64])
        # Padding is dull, so move on to where the next bytes that mean something begin.
        at += len(content[at : at + 4096]) - len(content[at : at + 4096].lstrip(b"\0 "))
        other = random.randrange(len(content) + 1)
        edge = random.choice(EDGES).to_bytes(64, "little")[:size]
        fresh = [edge, edge, random.randbytes(size), content[other : other + size], b"", b"\x1b"]
        end = len(content) if random.random() < 0.05 else at + size
        content[at:end] = random.choice(fresh)
    return bytes(content)


def spoil_text(random, text):
    for _ in range(random.choice([1, 2, 3, 8])):
        at, scrap = random.randrange(len(text) + 1), random.choice(SCRAPS)
        if text and random.random() < 0.2:
            text = text.replace(random.choice(text), scrap)[:20_000]
        else:
            text = text[:at] + scrap + text[at + random.choice([0, 0, 1, 3, 30]) :]
    return text


def is_text(line):
    return not re.search("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]", line)


def read(path, specs=(), **settings):
    with open_recording(path, specs, SamplerConfig(**settings)) as recording:
        _, rows, _, times, _ = map(np.concatenate, zip(*recording.blocks(), strict=True))
    assert (np.diff(times) > 0).all(), "Times do not rise."
    assert not np.isinf(rows).any()
    assert all(map(is_text, recording.notices.history + recording.layout.describe()))
    return recording.layout, rows


def sensors(store, count):
    axes = [
        make("sensor_msgs/PointField", None, store, name=axis, offset=4 * i, datatype=7)
        for i, axis in enumerate("xyz")
    ]
    cloud = {"height": 1, "width": 50, "point_step": 12, "fields": axes}
    cloud["data"] = np.arange(150, dtype="<f4").view("u1")
    for i in range(count):
        now = EPOCH + i / 50
        scan = {"ranges": [1, 2 + i % 2, 3], "angle_increment": 0.1, "range_max": 9.0}
        image = {"height": 2, "width": 2, "step": 2, "encoding": "mono8", "data": [1, 2, 3, i]}
        yield "/j", now, make("sensor_msgs/JointState", now, store, name=["a"], position=[i % 3])
        yield "/s", now, make("sensor_msgs/LaserScan", now, store, **scan)
        yield "/c", now, make("sensor_msgs/Image", now, store, **image)
        yield "/p", now, make("sensor_msgs/PointCloud2", now, store, **cloud)
        yield "/i", now, make("sensor_msgs/Imu", now, store, orientation__w=1.0)


@cache
def whole_bag(storage, compression):
    store = get_typestore(Stores.ROS1_NOETIC) if storage == "ros1" else JAZZY
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "in.bag" if storage == "ros1" else "in")
        write_bag(path, sensors(store, 12), storage, store, compression)
        file = path if path.is_file() else next(path.glob("in.*"))
        return file.name, file.read_bytes()


def container(storage, *compressions):
    def target(random, folder):
        name, content = whole_bag(storage, random.choice([None, None, *compressions]))
        (folder / name).write_bytes(spoil_bytes(random, content))
        read(folder / name)

    return target


def spoilt(write):
    def target(random, folder):
        write(random, path := folder / "in")
        path.write_bytes(spoil_bytes(random, path.read_bytes()))
        read(path)

    return target


def write_parquet(random, path):
    rows = [{"time": i / 10, "x": i % 3, "a": [i % 2, 2.5], "s": {"y": i % 5}} for i in range(12)]
    pd.DataFrame(rows).to_parquet(path, compression=random.choice([None, None, "snappy"]))


def json_messages(random, folder):
    texts = [json.dumps({"a": i % 3, "b": [1, {"c": i % 2}], "name": ["x"]}) for i in range(12)]
    messages = [(spoil_text(random, t) if random.random() < 0.3 else t).encode() for t in texts]
    read(self_describing(folder, "json", messages))


def protobuf_messages(random, folder):
    files = descriptor_pb2.FileDescriptorSet()
    for file in *type_pb2.DESCRIPTOR.dependencies, type_pb2.DESCRIPTOR:
        file.CopyToProto(files.file.add())
    values = [type_pb2.Enum(enumvalue=[{"name": "a", "number": i % 3}]) for i in range(12)]
    whole = [value.SerializeToString() for value in (files, *values)]
    schema, *messages = (spoil_bytes(random, b) if random.random() < 0.3 else b for b in whole)
    read(self_describing(folder, "protobuf", messages, "google.protobuf.Enum", schema))


def random_types(random):
    """Return a store in which `rig/msg/T0` holds numbers, texts, arrays and inner messages."""
    store = get_typestore(Stores.EMPTY)
    for level in 2, 1, 0:
        kinds = [*NUMBERS, "string", "string", *[f"T{inner}" for inner in range(level + 1, 3)] * 3]
        lines = [
            f"{random.choice(kinds)}{random.choice(['', '', '[]', '[2]'])} {name}"
            for name in random.sample(["a", "b", "name", "from", "q", "sec"], random.randint(1, 4))
        ]
        store.register(get_types_from_msg("\n".join(lines), f"rig/msg/T{level}"))
    return store


def random_value(random, store, node, detail):
    if node == Nodetype.NAME:
        fields = store.fielddefs[detail][1]
        return store.types[detail](*(random_value(random, store, *kind) for _, kind in fields))
    if node == Nodetype.BASE:
        return (
            random.choice(["", "x", "y", "abcde"])
            if detail[0] == "string"
            else random.randrange(99)
        )
    inner, length = detail
    items = [random_value(random, store, *inner) for _ in range(length or random.choice([0, 1, 1]))]
    is_numbers = inner[0] == Nodetype.BASE and inner[1][0] != "string"
    return np.array(items, inner[1][0].replace("char", "uint8")) if is_numbers else items


def gathering(random, folder):
    """The numbers that are read straight from the bytes are those that rosbags decodes."""
    store, storage = random_types(random), random.choice(["ros1", "mcap"])
    messages = [random_value(random, store, Nodetype.NAME, "rig/msg/T0") for _ in range(25)]
    events = [("/t", EPOCH + i / 100, message) for i, message in enumerate(messages * 2)]
    path = write_bag(folder / "in.bag", events, storage, store)
    layout, rows = read(path)
    sampler = Sampler(layout=layout)
    ticks = [tick for item in _messages["decoded"](path, ["/t"]) for tick in sampler.push(*item)]
    np.testing.assert_array_equal([tick.row for tick in ticks + sampler.finish()], rows)


def tables(random, folder):
    encoding = random.choice(["utf-8"] * 5 + ["utf-16"])
    content = spoil_text(random, random.choice(TABLES)).encode(encoding)
    (folder / "in.csv").write_bytes(
        spoil_bytes(random, content) if random.random() < 0.1 else content
    )
    settings = [{}, {}, {}, {"rate": 2}, {"time_unit": "days"}, {"time_column": "x"}]
    read(folder / "in.csv", **random.choice(settings))


def picks(random, folder):
    topic, now, message = random.choice(list(sensors(JAZZY, 1)))
    steps = [random.choice(STEPS) + random.choice(INDICES) for _ in range(random.randint(1, 3))]
    spec = ".".join([topic, *steps])
    sampler = Sampler([topic, spoil_text(random, spec) if random.random() < 0.2 else spec])
    sampler.push(topic, message.__msgtype__, message, int(now * 1e9))
    assert sampler.finish(), "A pick has spoilt the topic's other channels."
    assert all(map(is_text, sampler.notices.history))


def clocks(random, folder):
    """Two topics, whose stamps and arrivals stall, leap and go back by anything up to decades."""
    config = SamplerConfig(rate=random.choice([None, None, 7, 150]), longest_gap=0.1, look=0.1)
    sampler, ticks = Sampler(["/a", "/b"], config, keep_probe=True), []
    times, odd = [EPOCH, EPOCH], random.choice([0.02, 0.2, 0.9])
    for i in range(random.randint(1, 80)):
        leap = random.choice([0, 1, 1, -1]) * 10 ** random.uniform(-9, 9.5)
        steps = random.choice([(leap, leap), (leap, 0.01), (0.01, leap)])
        steps = steps if random.random() < odd else (0.01, 0.01)
        times = [
            min(max(0, time + step), 2**31 - 1) for time, step in zip(times, steps, strict=True)
        ]
        message = make("geometry_msgs/WrenchStamped", times[0], wrench__force__x=float(i))
        topic = random.choice(["/a", "/a", "/b"])
        ticks += sampler.push(topic, message.__msgtype__, message, int(times[1] * 1e9))
    ticks += sampler.finish()
    assert ticks[0].time == 0 and all(a.time < b.time < 2**63 for a, b in pairwise(ticks))
    assert all(abs(tick.stamp) < 2**63 for tick in ticks)


def spans(random, folder):
    (folder / "spans.csv").write_text(spoil_text(random, random.choice(SPANS)), "utf-8")
    found = read_spans(folder / "spans.csv")
    assert found and all(-np.inf < span.start < span.end < np.inf for span in found)


TARGETS = {
    "ros1": container("ros1", "LZ4", "BZ2"),
    "mcap": container("mcap", "STORAGE", "MESSAGE", "FILE"),
    "sqlite3": container("sqlite3", "MESSAGE"),
    "ulog": spoilt(lambda _, path: path.write_bytes(_messages["ulog_bytes"](30))),
    "parquet": spoilt(write_parquet),
    "json": json_messages,
    "protobuf": protobuf_messages,
    **{target.__name__: target for target in (gathering, tables, picks, clocks, spans)},
}


def try_case(name, seed):
    """Run one case, and return whether it was read. A fault is raised."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            TARGETS[name](Random(seed), Path(folder))
        except InputError as error:
            assert is_text(str(error)) and len(str(error)) < 5000, str(error)
            return False
    return True


def main(cases=1000, first=0, *names):
    faults = set()
    for name in names or TARGETS:
        read_whole, began = 0, time.process_time()
        for seed in range(int(first), int(first) + int(cases)):
            started = time.process_time()
            try:
                read_whole += try_case(name, seed)
                if (again := time.process_time()) - started > SLOW:  # It may have compiled.
                    try_case(name, seed)
                    assert time.process_time() - again < SLOW, "It is slow."
            except Exception as error:
                frames = traceback.extract_tb(error.__traceback__)
                frame = [frames[-1], *(f for f in frames if "hsom_ros/" in f.filename)][-1]
                if (fault := (type(error), frame.filename, frame.lineno)) not in faults:
                    faults.add(fault)
                    print(f"{name} {seed}: {error!r:.150} at {frame.filename}:{frame.lineno}")
        seconds = time.process_time() - began
        print(f"{name}: {read_whole} of {cases} read, in {seconds:.0f} s", flush=True)
    sys.exit(bool(faults))


if __name__ == "__main__":
    main(*sys.argv[1:])
