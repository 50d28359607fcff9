"""GPS, controllers, clouds and custom types; and what is a command, an event or no signal."""

import io
import math
import struct

import numpy as np
import pytest
from messages import EPOCH, Sampled, joints, make, steady, wrench, write_bag
from PIL import Image
from replay_helpers import replay, write_csv
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from hsom_ros.streams import meanings
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.fields import Field, Part
from hsom_ros.streams.layout import Channel, Layout
from hsom_ros.streams.recording import open_recording

STORE = get_typestore(Stores.ROS2_JAZZY)
POINT = "trajectory_msgs/JointTrajectoryPoint"
for name, text in {
    "control_msgs/InterfaceValue": "string[] interface_names\nfloat64[] values",
    "control_msgs/DynamicJointState": "string[] joint_names\nInterfaceValue[] interface_values",
    "control_msgs/JointTrajectoryControllerState": "string[] joint_names\n"
    f"{POINT} reference\n{POINT} feedback",
    "ackermann_msgs/AckermannDrive": "float32 steering_angle\nfloat32 speed\nfloat32 jerk",
    "rig/Named": "string[] names\nfloat64[] torque",
    "rig/State": "float32 q\nfloat32 q_variance\nuint32[2] reserve\nuint32 a\nuint8 b\nuint32 c\n"
    "uint16 d\nint16 noisy\nuint16 encoder\nfloat32 q_setpoint",
}.items():
    STORE.register(get_types_from_msg(text, name.replace("/", "/msg/")))
RANDOM = np.random.default_rng(0)


def custom(kind, **values):
    return make(kind, None, STORE, **values)


def recorded(folder, events, *specs, saved=None, **settings):
    bag = folder / "in"
    if not bag.exists():
        write_bag(bag, sorted(events, key=lambda event: event[1]), store=STORE)
    with open_recording(bag, specs, SamplerConfig(**settings), saved=saved) as recording:
        rows = np.concatenate([block.rows for block in recording.blocks()])
    return recording, dict(zip(recording.layout.names, rows.T, strict=True))


def test_a_gps_fix_becomes_motion_in_metres_and_no_fix_is_missing(tmp_path):
    def fix(i):
        longitude = (179.9995 + i * 2e-5 + 180) % 360 - 180  # It crosses the date line.
        lost = (
            {"status__status": -1}
            if 60 <= i < 70
            else {"latitude": 60 + i * 1e-5, "longitude": longitude}
        )
        return make("sensor_msgs/NavSatFix", EPOCH + i, **lost)

    _, got = recorded(tmp_path, steady("/fix", map(fix, range(100)), 1))
    for name in "north", "east":
        speeds = got[f"/fix.{name}.rate"]
        assert np.isnan(speeds[60:71]).all() and np.allclose(speeds[1:60], 1.112, rtol=0.01)


def either_order(i, **lists):
    return {key: values[:: (-1) ** i] for key, values in lists.items()}


def dynamic(i):
    values = [
        custom(
            "control_msgs/InterfaceValue",
            **either_order(i // 2, interface_names=["position", "heat"], values=v),
        )
        for v in ([1, 30], [2, 40])
    ]
    return custom(
        "control_msgs/DynamicJointState",
        **either_order(i, joint_names=["a", "b"], interface_values=values),
    )


def controller(i):
    lists = {
        "joint_names": ["a", "b"],
        "feedback__positions": [1, 2],
        "reference__positions": [3, 4],
    }
    return custom("control_msgs/JointTrajectoryControllerState", **either_order(i, **lists))


def trajectory(i):
    points = [make(POINT, **either_order(i, positions=p)) for p in [[0, 0]] * (i % 3) + [[1, 2]]]
    return make(
        "trajectory_msgs/JointTrajectory", points=points, **either_order(i, joint_names=["a", "b"])
    )


@pytest.mark.parametrize(
    ("message", "signals", "commands"),
    [
        (dynamic, {"a.heat": 30, "a.position": 1, "b.heat": 40, "b.position": 2}, {}),
        (
            controller,
            {"a.position": 1, "b.position": 2},
            {"a.reference.position": 3, "b.reference.position": 4},
        ),
        (trajectory, {}, {"a.position": 1, "b.position": 2}),
        (
            lambda i: custom("rig/Named", **either_order(i, names=["a", "b"], torque=[1, 2])),
            {"a.torque": 1, "b.torque": 2},
            {},
        ),
        (
            lambda i: custom("ackermann_msgs/AckermannDrive", speed=2),
            {},
            {"speed": 2, "steering_angle": 0},
        ),
        (
            lambda i: make("sensor_msgs/FluidPressure", fluid_pressure=1e5),
            {"fluid_pressure": 1e5},
            {},
        ),
    ],
)
def test_joints_go_by_name_in_any_order_and_commands_are_marked(
    tmp_path, message, signals, commands
):
    events = steady("/force", [wrench(0, 1)] * 20) + steady("/t", map(message, range(20)))
    recording, got = recorded(tmp_path, events, "/force", "/t")
    own = {name[3:]: {*values[1:]} for name, values in got.items() if name.startswith("/t.")}
    assert own == {name: {value} for name, value in (signals | commands).items()}
    assert recording.layout.commands == tuple(f"/t.{name}" for name in commands)


def test_what_joint_states_gives_is_not_taken_again_from_a_controller(tmp_path):
    events = steady("/joint_states", [joints(0, "ab", [1, 2])] * 20)
    _, got = recorded(tmp_path, events + steady("/dynamic", map(dynamic, range(20))))
    assert [name for name in got if "dynamic" in name] == ["/dynamic.a.heat", "/dynamic.b.heat"]


def test_a_cloud_becomes_ranges_that_stray_points_do_not_move(tmp_path):
    angles = np.linspace(-3.1, 3.1, 9000)
    ranges = np.where(RANDOM.random(9000) < 0.02, 0.2, np.where(angles < 0, 2.0, 5.0))
    ranges[::7] = np.nan
    points = np.column_stack(
        [0 * ranges, ranges * np.cos(angles), ranges * np.sin(angles), 0 * ranges]
    )
    fields = [
        make("sensor_msgs/PointField", name=n, offset=4 * k, datatype=7)
        for k, n in enumerate("ixyz")
    ]
    size = {"height": 3, "width": 3000, "point_step": 16, "row_step": 48_000, "fields": fields}
    cloud = make("sensor_msgs/PointCloud2", data=points.astype("<f4").view("u1").ravel(), **size)
    cut = make("sensor_msgs/PointCloud2", data=cloud.data[:100], **size)
    recording, got = recorded(tmp_path, steady("/cloud", [cloud, cloud, cut, cloud]), sectors=4)
    assert [values[-1] for values in got.values()] == pytest.approx([2, 2, 5, 5])
    assert recording.counts["/cloud"].unreadable == 1


def test_compressed_float_depth_is_in_metres_and_rvl_is_named():
    a, b, metres = 10_100.0, -1009.0, 2.0
    Image.fromarray(np.full((48, 48), round(a / metres + b), np.uint16)).save(
        png := io.BytesIO(), "PNG"
    )
    data = list(struct.pack("<iff", 0, a, b) + png.getvalue())
    kinds = "32FC1; compressedDepth png", "16UC1; compressedDepth rvl"
    got = Sampled(
        steady("/d", [make("sensor_msgs/CompressedImage", format=k, data=data) for k in kinds])
    )
    assert np.allclose(got.rows[0], metres) and "RVL is not read" in got.said[0]


def state(i):
    bookkeeping = {
        "a": int(RANDOM.integers(2**32)),
        "b": i % 256,
        "c": 0x5A17_0042,
        "d": int(RANDOM.integers(2**16)),
    }
    signals = {"noisy": int(RANDOM.normal(0, 40)), "encoder": 37 * i % 4096, "q": math.sin(i)}
    return custom("rig/State", **bookkeeping, **signals)


def test_what_is_no_signal_is_found_by_its_name_or_by_how_it_behaves(tmp_path):
    recording, got = recorded(tmp_path, steady("/t", map(state, range(600))))
    assert list(got) == ["/t.q", "/t.noisy", "/t.encoder", "/t.q_setpoint"]
    assert recording.layout.commands == ("/t.q_setpoint",)
    assert list(recorded(tmp_path, [], "/t.a", "/t.q_variance")[1]) == ["/t.a", "/t.q_variance"]


def test_rare_events_are_left_out_or_if_asked_for_are_commands(tmp_path):
    events = steady("/force", [wrench(0, i % 3) for i in range(1200)], 10)
    events += steady("/battery", [make("sensor_msgs/BatteryState", voltage=12.0)] * 12, 0.1)
    events += [("/sent", EPOCH + t, make("geometry_msgs/PoseStamped")) for t in (3, 11, 50, 95)]
    recording, _ = recorded(tmp_path, events)
    assert (recording.layout.topics, recording.left_out) == (
        ["/battery", "/force"],
        {"/sent": "rare events"},
    )
    assert recorded(tmp_path, [], "/force", "/sent")[0].layout.command_topics == {"/sent"}


@pytest.mark.parametrize(
    ("message", "fields"),
    [
        (
            make("sensor_msgs/NavSatFix", latitude=48.5, altitude=3.0),
            {"latitude": 48.5, "altitude": 3, "status.status": 0},
        ),
        (controller(0), {"feedback.positions[1]": 2}),
        (custom("rig/State", reserve=[4, 5]), {"q_variance": 0, "reserve[1]": 5}),
        (make("sensor_msgs/PointCloud2", width=7), {"width": 7}),
    ],
)
def test_a_saved_model_finds_fields_that_are_no_longer_defaults(tmp_path, message, fields):
    channels = tuple(Channel(f"/t.{name}", "", f"/t.{name}") for name in fields)
    saved = Layout(("/t",), SamplerConfig(), channels, (), 100.0)
    _, got = recorded(tmp_path, steady("/t", [message] * 20), saved=saved)
    assert {name[3:]: values[-1] for name, values in got.items()} == fields


def test_an_adapter_that_takes_one_number_at_a_time_gives_the_right_rows(tmp_path, monkeypatch):
    def height(status, altitude):
        return (altitude if status >= 0 else math.nan,)

    parts = [Part(("status.status", "altitude"), (Field("altitude", "m"),), height)]
    monkeypatch.setitem(meanings.SENSORS, "sensor_msgs/NavSatFix", lambda message, config: parts)
    fixes = [make("sensor_msgs/NavSatFix", altitude=i, status__status=-(i == 1)) for i in range(4)]
    got = recorded(tmp_path, steady("/t", fixes))[1]["/t.altitude"]
    np.testing.assert_array_equal(got, [0, np.nan, 2, 3])


def test_results_keep_a_small_movement_of_a_large_value(tmp_path):
    northing = 5_400_000 + 0.01 * np.sin(np.arange(100))
    table, _ = replay(write_csv(tmp_path / "in.csv", northing[:, None], ["y"]), tmp_path / "out")
    np.testing.assert_allclose(table["input:y"], northing, rtol=0, atol=1e-6)
