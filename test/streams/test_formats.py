"""PX4 logs, Parquet, MCAP channels of JSON or protobuf, and the order of a bag's messages."""

import json
import struct
import sys

import numpy as np
import pandas as pd
import pytest
from mcap.writer import Writer
from messages import EPOCH, JAZZY, make, ns, ulog_bytes, write_bag
from rosbags.typesys import Stores, get_typestore

from benchmarks.stress.stream_limits import CDR
from hsom_ros.common.errors import InputError
from hsom_ros.streams.recording import open_recording


def read(path, *specs):
    with open_recording(path, specs) as recording:
        _, rows, seams, times, _ = map(np.concatenate, zip(*recording.blocks(), strict=True))
    recording.seam_rows, recording.times = np.flatnonzero(seams).tolist(), times
    return recording, rows


def write_mcap(path, encoding, schema, messages):
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start()
        channel = writer.register_channel("/t", encoding, writer.register_schema(*schema))
        for i, raw in enumerate(messages):
            writer.add_message(channel, ns(EPOCH + i / 50), raw, 0)
        writer.finish()
    return path


@pytest.mark.parametrize("cut", [0, 7])
def test_a_px4_log_is_read_by_its_own_clock_across_slices(tmp_path, monkeypatch, cut):
    monkeypatch.setattr("hsom_ros.streams.bags.ulog.SLICE", 5000)
    (path := tmp_path / "flight.ulg").write_bytes(ulog_bytes(1000)[: -cut or None])
    recording, rows = read(path)
    gyro = [f"/sensor_combined.gyro_rad[{i}]" for i in range(3)]
    assert recording.layout.names == [
        "/esc_status.esc[0].esc_rpm",
        "/esc_status.esc[1].esc_rpm",
        *gyro,
    ]
    assert recording.layout.rate == 250 and recording.left_out == {
        "/cpuload_1": "not a sensor type"
    }
    assert rows[:, 2].tolist() == [i % 7 for i in range(1000 - bool(cut))]
    assert (rows[1:, :2] == [100, 200]).all() and not recording.notices.history
    assert read(path, "/cpuload_1")[0].layout.names == ["/cpuload_1.load"]


def test_a_px4_log_that_ends_in_garbage_among_its_formats_is_refused(tmp_path):
    content = ulog_bytes(0)
    (path := tmp_path / "in.ulg").write_bytes(
        content[: content.index(b"cpuload:") - 3] + b"\xff" * 9
    )
    with pytest.raises(InputError, match="damaged"):
        read(path)


def test_parquet_gives_what_the_same_csv_file_gives(tmp_path):
    values = {"b": np.arange(50) % 7, "a": np.sin(np.arange(50)), "on": True, "note": "fine"}
    table = pd.DataFrame(values, pd.date_range("2024-01-01", periods=50, freq="20ms", name="when"))
    table.to_csv(tmp_path / "in.csv")
    table.to_parquet(tmp_path / "in.parquet")
    (text, expected), (binary, rows) = read(tmp_path / "in.csv"), read(tmp_path / "in.parquet")
    assert (binary.layout.names, binary.layout.rate) == (["a", "b", "on"], 50)
    assert binary.left_out == text.left_out and np.allclose(rows, expected)
    (tmp_path / "in.parquet").write_bytes((tmp_path / "in.parquet").read_bytes()[:-30])
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        read(tmp_path / "in.parquet")


def test_json_may_change_its_keys_and_hold_nulls(tmp_path):
    def message(i):
        motor = {"speed (rpm)": i % 7, "current": None if i == 0 else 2.5, "name": "left"}
        return json.dumps({"motor": motor, **({"late": [1, 2]} if i >= 30 else {})}).encode()

    messages = [b"{broken" if i == 20 else message(i) for i in range(50)]
    recording, rows = read(
        write_mcap(tmp_path / "in.mcap", "json", ("m", "jsonschema", b"{}"), messages)
    )
    assert [name[3:] for name in recording.layout.names] == [
        *("motor.speed__rpm_", "motor.current", "late[0]", "late[1]")
    ]
    assert recording.counts["/t"].unreadable == 1 and np.isnan(rows[[0, 20], 1]).all()
    assert rows[-1].tolist() == [0, 2.5, 1, 2] and np.isnan(rows[:30, 2]).all()


def protobuf_mcap(path):
    from google.protobuf import descriptor_pb2, duration_pb2

    files = descriptor_pb2.FileDescriptorSet()
    duration_pb2.DESCRIPTOR.CopyToProto(files.file.add())
    schema = "google.protobuf.Duration", "protobuf", files.SerializeToString()
    messages = [
        duration_pb2.Duration(seconds=i % 7, nanos=5).SerializeToString() for i in range(50)
    ]
    return write_mcap(path, "protobuf", schema, messages)


def test_protobuf_is_read_by_the_definition_in_the_file(tmp_path):
    recording, rows = read(protobuf_mcap(tmp_path / "in.mcap"))
    assert recording.layout.names == ["/t.seconds", "/t.nanos"]
    assert rows.tolist() == [[i % 7, 5] for i in range(50)]


@pytest.mark.parametrize(
    ("module", "extra", "write"),
    [
        ("pyulog", "ulog", lambda path: path.write_bytes(ulog_bytes(10))),
        ("pyarrow.parquet", "parquet", lambda path: path.write_bytes(b"PAR1")),
        ("mcap_protobuf.decoder", "protobuf", protobuf_mcap),
    ],
)
def test_an_absent_extra_gives_its_install_command(tmp_path, monkeypatch, module, extra, write):
    monkeypatch.setitem(sys.modules, module, None)
    write(tmp_path / "input")
    with pytest.raises(InputError, match=rf"pip install '\.\[{extra}\]'"):
        read(tmp_path / "input")


def test_an_idl_definition_may_include_others(tmp_path):
    idl = (
        f'{"=" * 80}\nIDL: rig/msg/Outer\n#include "rig/msg/Inner.idl"\n\n'
        "module rig { module msg { struct Outer { rig::msg::Inner inner; }; }; };\n"
        f"{'=' * 80}\nIDL: rig/msg/Inner\n"
        "module rig { module msg { struct Inner { double x; }; }; };\n"
    )
    messages = [CDR + struct.pack("<d", i % 3) for i in range(9)]
    path = write_mcap(
        tmp_path / "in.mcap", "cdr", ("rig/msg/Outer", "ros2idl", idl.encode()), messages
    )
    assert read(path)[1][:, 0].tolist() == [i % 3 for i in range(9)]


def numbered(indices, clock, store=JAZZY, topics=("/a",)):
    def message(i):
        return make("geometry_msgs/WrenchStamped", clock(i), store, wrench__force__x=i % 997)

    return [(topic, clock(i), message(i)) for i in indices for topic in topics]


def test_parts_that_begin_with_their_number_are_one_recording(tmp_path):
    (bag := tmp_path / "split").mkdir()
    for place, part in enumerate((0, 2, 10)):
        events = numbered(range(20 * place, 20 * place + 20), lambda i: EPOCH + i / 100)
        written = next(write_bag(tmp_path / str(part), events).glob("*.mcap"))
        written.rename(bag / f"{part}_run_2025_01_01-10_00_{part:02}.mcap")
    assert read(bag)[1][:, 0].tolist() == list(range(60))


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
@pytest.mark.parametrize("step", [-5.007, -3600, -1.3])
def test_messages_keep_their_order_when_the_clock_is_set_back(tmp_path, storage, step):
    store = get_typestore(Stores.ROS1_NOETIC) if storage == "ros1" else JAZZY
    events = numbered(
        range(1500), lambda i: EPOCH + i / 100 + step * (i >= 803), store, ("/a", "/b")
    )
    recording, rows = read(write_bag(tmp_path / "in.bag", events, storage, store))
    assert rows[:, 0].tolist() == [i % 997 for i in range(1500)]
    assert recording.seams == 1 and recording.seam_rows[0] == 803
    assert (rows[805:, 6] == rows[804:-1, 0]).all()


def test_shuffled_messages_are_sorted(tmp_path):
    order = np.random.default_rng(0).permutation(500).tolist()
    recording, rows = read(write_bag(tmp_path / "in", numbered(order, lambda i: EPOCH + i / 100)))
    assert rows[:, 0].tolist() == list(range(500)) and not recording.seams
