"""Bags of every kind, whole and damaged, into ticks."""

import json
import shutil
import sqlite3
import struct
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from lz4.frame import compress as lz4
from messages import EPOCH, JAZZY, decoded, joints, make, ns, steady, wrench, write_bag
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from zstandard import compress

from benchmarks.stress.stream_limits import CDR, channel, chunk, mcap, message, record, texts
from hsom_ros.common.errors import InputError
from hsom_ros.streams.bags.bag import Bag
from hsom_ros.streams.recording import open_recording
from hsom_ros.streams.sampler import Sampler

NOETIC = get_typestore(Stores.ROS1_NOETIC)
GAUGE = "int8 LIMIT=5\nuint64 timestamp\nstring note\nfloat32[] levels\nbool on\nfloat64 depth\n"


def read(path, *specs, **options):
    with open_recording(path, specs, **options) as recording:
        return recording, np.concatenate([block.rows for block in recording.blocks()])


def wave(count, store=JAZZY, start=0):
    times = EPOCH + np.arange(start, start + count) / 100
    return [
        ("/w", t, make("geometry_msgs/WrenchStamped", t, store, wrench__force__x=np.sin(start + i)))
        for i, t in enumerate(times)
    ]


def written(folder, storage, compression=None, count=3000):
    """Return a bag of `wave`, and its one file."""
    store = NOETIC if storage == "ros1" else JAZZY
    path = folder / ("in.bag" if storage == "ros1" else "in")
    write_bag(path, wave(count, store), storage, store, compression)
    return path, path if path.is_file() else next(path.glob("in.*"))


def without_definitions(bag):
    with closing(sqlite3.connect(next(bag.glob("*.db3")))) as database:
        database.execute("DROP TABLE message_definitions")
    return bag


def gauges(folder):
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(GAUGE, "rig/msg/Gauge"))
    messages = [
        make("rig/Gauge", None, store, note="x" * (i % 5), levels=[i % 3, 2], on=True, depth=i % 4)
        for i in range(50)
    ]
    return write_bag(folder / "in", steady("/g", messages), "sqlite3", store)


@pytest.mark.parametrize(
    ("storage", "compression"),
    [
        *(("ros1", kind) for kind in (None, "BZ2", "LZ4")),
        *(("mcap", kind) for kind in (None, "STORAGE", "FILE", "MESSAGE")),
        *(("sqlite3", kind) for kind in (None, "FILE", "MESSAGE")),
    ],
)
def test_every_format_gives_the_same_rows_as_a_folder_or_a_bare_file(
    tmp_path, storage, compression
):
    for path in written(tmp_path, storage, compression, 500):
        recording, rows = read(path)
        assert (rows[:, 0] == np.sin(np.arange(500))).all() and not recording.notices.history


@pytest.mark.parametrize("zeros", [0, 5000])
@pytest.mark.parametrize(
    ("storage", "compression"),
    [("ros1", None), ("ros1", "LZ4"), ("mcap", None), ("mcap", "STORAGE"), ("sqlite3", None)],
)
def test_a_cut_bag_gives_what_is_whole_and_says_so(tmp_path, storage, compression, zeros):
    path, file = written(tmp_path, storage, compression)
    content = file.read_bytes()
    # Messages take only the start of a small compressed file. Its index takes the rest.
    content = content[: int(len(content) * (0.35 if compression == "STORAGE" else 0.7))]
    file.write_bytes(content + bytes(zeros))
    before = sorted(tmp_path.rglob("*"))
    recording, rows = read(path)
    assert 1000 < len(rows) < 3000 and (rows[:, 0] == np.sin(np.arange(len(rows)))).all()
    assert "cut short" in " ".join(recording.notices.history)
    assert sorted(tmp_path.rglob("*")) == before and file.read_bytes() == content + bytes(zeros)


def test_a_ros1_bag_is_read_on_past_a_broken_chunk(tmp_path):
    path, _ = written(tmp_path, "ros1")
    content = path.read_bytes()
    at = content.index(b"compression=", len(content) // 2) - 30
    path.write_bytes(content[:at] + bytes(60) + content[at + 60 :])
    recording, rows = read(path)
    assert (
        len(rows) == 3000 and rows[-1, 0] == np.sin(2999) and 0 < np.isnan(rows[:, 0]).sum() < 400
    )
    assert "is damaged" in " ".join(recording.notices.history)


@pytest.mark.parametrize("chunked", [True, False])
@pytest.mark.parametrize("cut", [0, 1000])
def test_an_mcap_with_no_index_an_idl_type_and_big_endian_messages(tmp_path, chunked, cut):
    writing = pytest.importorskip("mcap.writer")
    idl = b"module rig { module msg { struct Depth { string note; double metres; }; }; };"
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg("string note\nfloat64 metres", "rig/msg/Depth"))
    with (path := tmp_path / "in.mcap").open("wb") as file:
        options = {
            "index_types": writing.IndexType.NONE,
            "repeat_channels": False,
            "chunk_size": 500,
        }
        writer = writing.Writer(file, use_chunking=chunked, **options)
        writer.start()
        schema = writer.register_schema("rig/msg/Depth", "ros2idl", idl)
        depth, other = (
            writer.register_channel(*c, schema) for c in (("/d", "cdr"), ("/j", "cbor"))
        )
        for i in range(200):
            sounding = make("rig/Depth", None, store, metres=i % 7)
            raw = store.serialize_cdr(sounding, "rig/msg/Depth", little_endian=i % 2 == 0)
            writer.add_message(depth, ns(i), bytes(raw), 0)
            writer.add_message(other, ns(i), b"{}", 0)
        writer.finish()
        file.truncate(file.tell() - cut)
    recording, rows = read(path)
    assert (150 < len(rows) < 200 if cut else len(rows) == 200) and "cbor" in recording.left_out[
        "/j"
    ]
    assert (rows[:, 0] == np.arange(len(rows)) % 7).all()


def doubles(first, count):
    numbers = range(first, first + count)
    return b"".join(message(CDR + struct.pack("<d", i % 7), ns(i / 100)) for i in numbers)


def indexed(first, count, definitions=b""):
    """A chunk with true times, and its index."""
    times = struct.pack("<QQ", ns(first / 100), ns((first + count - 1) / 100))
    plain = chunk(definitions + doubles(first, count))
    index = record(7, struct.pack("<HI", 1, 16 * count) + bytes(16 * count) + b"a later field" * 2)
    return plain[:9] + times + plain[25:] + index


X = channel("float64 x")
SPEC_CASES = {
    "later fields and records": [X, record(0x80, b"?"), chunk(doubles(0, 20), extra=b"\5" * 30)],
    "zstd frames": [X, chunk(compress(doubles(0, 9)) + compress(doubles(9, 11)), "zstd")],
    "lz4 frames": [X, chunk(lz4(doubles(0, 9)) + lz4(doubles(9, 11)), "lz4")],
    "loose and chunked": [X, doubles(0, 5), indexed(5, 10), doubles(15, 5)],
    "chunks out of order": [X, indexed(10, 10), indexed(0, 10)],
    "Windows line ends": [
        channel("T1 a\r\n" + "=" * 80 + "\r\nMSG: rig/T1\r\nfloat64 x"),
        doubles(0, 20),
    ],
    "a dotted topic": [channel("float64 x", topic="imu.raw[0]"), doubles(0, 20)],
}


@pytest.mark.parametrize("case", SPEC_CASES)
def test_what_the_mcap_format_allows_is_read(tmp_path, case):
    recording, rows = read(mcap(tmp_path, *SPEC_CASES[case]))
    assert rows[:, 0].tolist() == [i % 7 for i in range(20)] and not recording.notices.history


def test_a_channel_may_be_defined_in_a_chunk_without_its_messages(tmp_path):
    second = record(4, b"\2\0\1\0" + texts("/u", "cdr", ""))
    late = record(5, struct.pack("<HIQQ", 2, 0, 0, 0) + CDR + bytes(8))
    with Bag(mcap(tmp_path, X, indexed(0, 5, second), chunk(late))) as bag:
        assert {name: topic.messages for name, topic in bag.topics.items()} == {"/t": 5, "/u": 1}


@pytest.mark.parametrize("broken", ["the chunk", "a message"])
def test_an_mcap_is_read_on_past_damage_and_says_so(tmp_path, broken):
    writing = pytest.importorskip("mcap.writer")
    with (path := tmp_path / "in.mcap").open("wb") as file:
        plain = {"compression": writing.CompressionType.NONE, "enable_crcs": False}
        writer = writing.Writer(file, chunk_size=1000, **plain)
        writer.start()
        schema = writer.register_schema("rig/msg/T", "ros2msg", b"float64 x")
        topic = writer.register_channel("/t", "cdr", schema)
        for i in range(300):
            writer.add_message(topic, ns(i / 100), CDR + struct.pack("<d", i % 7), 0)
        writer.finish()
    content = path.read_bytes()
    at = content.index(b"\5\x22" + bytes(7), content.index(b"\7\x86", len(content) // 3))
    at -= 49 if broken == "the chunk" else 0
    path.write_bytes(content[:at] + bytes(9) + content[at + 9 :])
    recording, rows = read(path)
    assert len(rows) == 300 and 0 < np.isnan(rows).sum() < 30 and rows[-1, 0] == 299 % 7
    assert "is damaged" in " ".join(recording.notices.history)


@pytest.mark.parametrize(("encoding", "value"), [("cdr", 200), ("ros1", -56)])
def test_a_byte_is_signed_only_in_ros1(tmp_path, encoding, value):
    raw = CDR * (encoding == "cdr") + bytes([200] * 3)
    path = mcap(tmp_path, channel("byte a\nbyte[2] b", encoding), message(raw), message(raw, 10**7))
    assert read(path)[1].tolist() == [[value] * 3] * 2


@pytest.mark.parametrize("page_size", [512, 4096, 65536])
def test_sqlites_pages_give_the_rows_that_sql_gives(tmp_path, page_size):
    random = np.random.default_rng(page_size)
    _, file = written(tmp_path, "sqlite3", count=1)
    sizes = [*(2 ** random.uniform(0, 18, 600)).astype(int), *range(page_size - 60, page_size), 0]
    times = np.sort(2 ** random.uniform(0, 61, len(sizes))).astype(int).tolist()
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.executescript(f"DELETE FROM messages; PRAGMA page_size = {page_size}; VACUUM")
        database.executescript("ALTER TABLE messages ADD note DEFAULT 'later'; BEGIN")
        database.executemany(
            "INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)",
            zip(times, map(random.bytes, sizes), strict=True),
        )
        database.executescript("DELETE FROM messages WHERE id BETWEEN 100 AND 200")
        expected = database.execute("SELECT timestamp, data FROM messages ORDER BY id").fetchall()
    with Bag(file) as bag:
        batches = bag.batches({bag.topics["/w"].connections[0]: 0})
        found = [(row[0], each.raw(i)) for each in batches for i, row in enumerate(each.table)]
        assert found == expected and not bag.problems


def test_a_sqlite_file_is_read_on_past_a_lost_page(tmp_path):
    path, file = written(tmp_path, "sqlite3")
    content = file.read_bytes()
    at = content.index(struct.pack("<d", np.sin(1500))) // 4096 * 4096
    file.write_bytes(content[: at + 2048] + bytes(2048) + content[at + 4096 :])
    recording, rows = read(path)
    kept = np.isfinite(rows[:, 0])
    assert 2900 < kept.sum() < 3000 and (rows[kept, 0] == np.sin(np.flatnonzero(kept))).all()
    assert "is damaged" in " ".join(recording.notices.history)


def test_messages_still_in_sqlites_log_are_read(tmp_path):
    bag, file = written(tmp_path, "sqlite3", count=100)
    crash = f"""
import os, sqlite3
database = sqlite3.connect({str(file)!r}, isolation_level=None)
database.execute("PRAGMA journal_mode = WAL")
database.execute("INSERT INTO messages (topic_id, timestamp, data) "
                 "SELECT topic_id, timestamp + 1000000000, data FROM messages")
os._exit(0)
"""
    subprocess.run([sys.executable, "-S", "-c", crash], check=True)
    before = {part: part.read_bytes() for part in bag.iterdir()}
    assert read(bag)[0].counts["/w"].messages == 200
    assert {part: part.read_bytes() for part in bag.iterdir()} == before


@pytest.mark.parametrize("metadata", [None, "{[", 'storage_identifier: ""'])
def test_parts_are_joined_whatever_the_metadata(tmp_path, metadata):
    (bag := tmp_path / "split").mkdir()
    for part in (0, 1, 2, 10):
        write_bag(tmp_path / str(part), wave(20, start=20 * min(part, 3)), "sqlite3")
        (tmp_path / str(part) / f"{part}.db3").rename(bag / f"split_{part}.db3")
    if metadata:
        (bag / "metadata.yaml").write_text(metadata)
    assert (read(bag)[1][:, 0] == np.sin(np.arange(80))).all()


def test_a_bag_written_topic_by_topic_is_read_in_time_order(tmp_path):
    events = wave(1000, NOETIC)
    path = write_bag(tmp_path / "a.bag", events + [("/v", *e[1:]) for e in events], "ros1", NOETIC)
    rows = read(path)[1]
    assert rows.shape == (1000, 12) and np.isfinite(rows[1:]).all()


def test_a_custom_type_is_read_by_the_definition_in_the_bag(tmp_path):
    recording, rows = read(gauges(tmp_path))
    assert recording.layout.names == ["/g.levels[0]", "/g.levels[1]", "/g.on", "/g.depth"]
    assert rows.tolist() == [[i % 3, 2, 1, i % 4] for i in range(50)]


def test_an_undefined_type_needs_its_msg_file(tmp_path):
    bag = without_definitions(gauges(tmp_path))
    for specs in ([], ["/g"]):
        with pytest.raises(InputError, match="--msg-path"):
            read(bag, *specs)
    (tmp_path / "src/rig/msg").mkdir(parents=True)
    (tmp_path / "src/rig/msg/Gauge.msg").write_text(GAUGE)
    assert read(bag, "/g.depth", msg_folders=[tmp_path / "src"])[1][:5, 0].tolist() == [
        0,
        1,
        2,
        3,
        0,
    ]


@pytest.mark.parametrize("age", [Stores.ROS2_HUMBLE, Stores.ROS2_JAZZY])
def test_a_range_of_either_age_needs_no_definition(tmp_path, age):
    store = get_typestore(age)
    ranges = [make("sensor_msgs/Range", None, store, range=r, max_range=4.0) for r in (1.0, 2.0)]
    bag = write_bag(tmp_path / "in", steady("/r", ranges), "sqlite3", store)
    assert read(without_definitions(bag))[1].tolist() == [[1], [2]]


def test_a_joint_that_appears_late_is_included_and_missing_until_then(tmp_path):
    messages = [joints(0, "ab"[: 1 + i // 900], [1, 2][: 1 + i // 900]) for i in range(1000)]
    recording, rows = read(write_bag(tmp_path / "in", steady("/j", messages)))
    assert recording.layout.names == ["/j.a.position", "/j.b.position"]
    assert np.isnan(rows[:900, 1]).all() and (rows[900:] == [1, 2]).all()


def test_names_of_one_length_in_another_order_are_told_apart(tmp_path):
    messages = [joints(0, *[("ab", [1, 2]), ("ba", [2, 1])][i % 2]) for i in range(20)]
    assert (read(write_bag(tmp_path / "in", steady("/j", messages)))[1] == [1, 2]).all()


def test_a_brief_burst_does_not_set_the_rate(tmp_path):
    burst = [("/b", EPOCH + 1 + i * 1e-5, wrench(0, 1)) for i in range(5)]
    recording, rows = read(
        write_bag(tmp_path / "in", sorted(wave(500) + burst, key=lambda e: e[1]))
    )
    assert (recording.layout.rate, len(rows)) == (100, 500)


def test_wrong_inputs_are_named(tmp_path):
    bag, _ = written(tmp_path, "mcap", count=5)
    (tmp_path / "empty.bag").touch()
    (tmp_path / "nest").mkdir()
    shutil.copytree(bag, tmp_path / "nest/run_1")
    for path, specs, words in [
        (bag, ["/ww"], "Did you mean '/w'"),
        (tmp_path / "empty.bag", [], "is empty"),
        (tmp_path / "nest", [], "run_1"),
        (tmp_path / "absent", [], "no file or folder"),
    ]:
        with pytest.raises(InputError, match=words):
            read(path, *specs)


def test_every_real_bag_gives_its_expected_counts(data):
    for name, expected in json.loads((data / "bags/expected.json").read_text())["bags"].items():
        parts = expected.get("file_by_file", {"": expected.get("via_rosbag1_Reader", expected)})
        counts = {}
        for topic, facts in (item for part in parts.values() for item in part["topics"].items()):
            counts[topic] = counts.get(topic, 0) + facts["count"]
        with Bag(data / "bags" / name) as bag:
            assert {topic.name: topic.messages for topic in bag.topics.values()} == counts, name
        if name in ("ros2_db3_split_no_metadata", "ros2_db3_zstd"):
            with pytest.raises(InputError, match="holds no numeric topic"):
                read(data / "bags" / name)
            continue
        recording, rows = read(data / "bags" / name)
        for topic, facts in recording.topics().items():
            assert (facts["messages"], facts["unreadable"]) == (counts[topic], 0), name
        leader = recording.counts[recording.layout.timings[0].topic]
        assert len(rows) == pytest.approx(leader.messages + leader.missing, rel=0.01)
        assert np.isfinite(rows).any(axis=0).all()


@pytest.mark.parametrize(
    ("name", "specs"),
    [
        ("ros1_old_header_joint_states.bag", []),
        ("ros2_db3_servo_arm", []),
        ("ros2_mcap_drone_arm", ["/fmu/out/vehicle_attitude", "/tf", "/servo/out/state"]),
    ],
)
def test_decoded_messages_pushed_to_a_sampler_give_the_recordings_rows(data, name, specs):
    recording, rows = read(data / "bags" / name, *specs)
    sampler = Sampler(layout=recording.layout)
    messages = decoded(data / "bags" / name, sampler.topics)
    pushed = [tick.row for item in messages for tick in sampler.push(*item)]
    assert np.array_equal(pushed, rows, equal_nan=True)


def test_receive_times_are_kept(tmp_path):
    with open_recording(written(tmp_path, "mcap", count=5)[0]) as recording:
        assert next(recording.blocks()).received[1] == ns(EPOCH + 0.01)
