"""Inputs from public bug reports, each through `hsom replay` with no options."""

import numpy as np
import pytest
import table_exports
from messages import EPOCH, make, write_bag
from replay_helpers import hsom, replay
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

STORE = get_typestore(Stores.ROS2_JAZZY)
for name, text in {
    "control_msgs/InterfaceValue": "string[] interface_names\nfloat64[] values",
    "control_msgs/DynamicJointState": "string[] joint_names\nInterfaceValue[] interface_values",
    "px4_msgs/SensorCombined": "uint64 timestamp\nfloat32[3] gyro_rad\n"
    "float32[3] accelerometer_m_s2",
    "dog/Motor": "uint8 mode\nfloat32 q\nfloat32 dq\nint8 temperature\nuint32[2] reserve",
    "dog/LowState": "uint32[2] sn\nMotor[12] motors\nuint8 soc\nuint32 tick\nuint32 crc",
}.items():
    STORE.register(get_types_from_msg(text, name.replace("/", "/msg/")))


@pytest.fixture
def wave():
    """A healthy rhythm of so many channels, with a period of 2 s."""
    noise = np.random.default_rng(0).standard_normal
    return lambda t, count: (np.sin(np.pi * t + np.arange(count)) + 0.02 * noise(count)).tolist()


@pytest.fixture
def of_bag(tmp_path):
    def summary(events):
        bag = write_bag(tmp_path / "in", [(n, EPOCH + t, m) for n, t, m in events], store=STORE)
        return replay(bag, tmp_path / "out")[1]

    return summary


@pytest.fixture
def of_table(tmp_path):
    def summary(names, rows, header=True):
        named = [dict(zip(names, row, strict=True)) for row in rows]
        return replay(table_exports.written(tmp_path / "in.csv", named, header), tmp_path / "out")[
            1
        ]

    return summary


def imu(t, values):
    vectors = {"angular_velocity": tuple(values[:3]), "linear_acceleration": tuple(values[3:])}
    return make("sensor_msgs/Imu", EPOCH + t, orientation__w=1.0, **vectors)


def test_a_scan_in_one_cell_is_never_passed_over(tmp_path, wave):
    rows = [
        {".header.stamp.secs": 200 + i, ".range_max": 3.5, ".ranges": tuple(wave(i / 10, 12))}
        for i in range(50)
    ]
    path = table_exports.written(tmp_path / "in.csv", rows)
    refused = hsom("replay", path, "--out", tmp_path / "out")
    assert refused.exit_code == 1 and "LaserScan without its angle_min" in refused.output
    assert len(replay(path, tmp_path / "out", "--topic", ".ranges")[1]["channels"]) == 12


def test_a_position_that_rises_evenly_at_first_is_not_the_clock(of_table):
    heading = np.clip(np.arange(2200) / 600 - 1, 0, 1) * np.pi / 2
    rows = np.column_stack(
        [np.cos(heading).cumsum() / 600, np.sin(heading).cumsum() / 600, heading]
    )
    assert of_table(["x1", "y1", "theta1"], rows.tolist())["rate"] is None


def test_a_quaternion_that_changes_sign_in_a_table_raises_no_alarm(of_table, wave):
    def row(i):
        *place, turn = wave(i / 50, 4)
        half, sign = 0.6 + 0.1 * turn, -1 if i >= 3000 else 1
        return [EPOCH + i / 50, *place, 0.0, 0.0, sign * np.sin(half), sign * np.cos(half)]

    names = ["timestamp", "tx", "ty", "tz", "qx", "qy", "qz", "qw"]
    assert not of_table(names, map(row, range(4500)))["alarms"]


def test_an_alarm_on_dynamic_joint_states_names_the_joint(of_bag, wave):
    def message(t):
        values = np.reshape(wave(t, 6), (2, 3)) * [[1, 1, 1], [1, 1, 3 if t > 60 else 1]]
        names = ["position", "velocity", "effort"]
        each = [
            make("control_msgs/InterfaceValue", None, STORE, interface_names=names, values=v)
            for v in values
        ]
        joints = {"joint_names": ["shoulder", "elbow"], "interface_values": each}
        return make("control_msgs/DynamicJointState", None, STORE, **joints)

    summary = of_bag(("/joints", t, message(t)) for t in np.arange(0, 80, 0.02))
    assert summary["alarms"][0]["channels"][0] == "/joints.elbow.effort"


def test_a_gps_fix_that_leaps_ahead_raises_the_first_alarm(of_bag):
    noise = np.random.default_rng(0).normal(0, 0.02, (2000, 3))

    def fix(t, north, east, up):
        north, east = north + 1.2 * t + 50 * (t > 300), east + 0.9 * t
        place = {
            "latitude": 48 + north / 111e3,
            "longitude": 11 + east / 74e3,
            "altitude": 500 + up,
        }
        return make("sensor_msgs/NavSatFix", EPOCH + t, status__status=-(t < 10), **place)

    summary = of_bag(("/fix", i / 5, fix(i / 5, *error)) for i, error in enumerate(noise))
    assert 299 < summary["alarms"][0]["start"] < 305


def test_a_velocity_command_that_first_falls_silent_late_raises_no_alarm(of_bag):
    events, noise = [], np.random.default_rng(0).normal(0, 0.005, 3600)
    for i, error in enumerate(noise):
        t, idle = i / 20, 108 <= i / 20 < 120
        speed = 0.3 * (t % 12 < 8 and not idle)
        events.append(
            (
                "/odom",
                t,
                make("nav_msgs/Odometry", EPOCH + t, twist__twist__linear__x=speed + error),
            )
        )
        events += (
            [] if idle else [("/cmd_vel", t + 0.003, make("geometry_msgs/Twist", linear__x=speed))]
        )
    assert not of_bag(events)["alarms"]


def test_a_clock_that_ntp_sets_back_is_a_seam_and_no_alarm(of_bag, wave):
    times = ((t, t - 5.007 * (t > 50)) for t in np.arange(0, 100, 0.02))
    summary = of_bag(("/imu", shown, imu(shown, wave(t, 6))) for t, shown in times)
    assert summary["seams"] == 1 and not summary["alarms"]


def test_px4_messages_that_come_in_bursts_go_by_their_timestamp(of_bag, wave):
    def event(i):
        arrives, values = np.ceil(i / 5) / 20, wave(i / 100, 6)
        arrives = next((s + 0.7 for s in (50, 77) if s <= arrives < s + 0.7), arrives)
        fields = {
            "timestamp": EPOCH * 10**6 + i * 10_000,
            "gyro_rad": values[:3],
            "accelerometer_m_s2": values[3:],
        }
        return (
            "/fmu/out/sensor_combined",
            arrives,
            make("px4_msgs/SensorCombined", None, STORE, **fields),
        )

    summary = of_bag(map(event, range(9000)))
    assert (summary["rate"], summary["ticks"], summary["alarms"]) == (100, 9000, [])


def test_rostopics_time_is_in_nanoseconds_even_near_zero(of_table, wave):
    names = ["%time", "field.header.stamp", "field.name0", "field.position0"]
    rows = [[*[31_950_000_000 + i * 20_000_000] * 2, "left", *wave(i / 50, 1)] for i in range(500)]
    summary = of_table(names, rows)
    assert (summary["rate"], summary["channels"]) == (50, ["left.position"])


def test_setting_off_after_a_standing_start_leaves_no_alarm_standing(of_bag):
    times = np.arange(0, 200, 0.025)[:, None]
    values = np.sin(times * np.pi / 5 + np.arange(6)) * np.clip((times - 27) / 5, 0, 1)
    values += np.random.default_rng(0).normal(0, 0.01, values.shape)
    summary = of_bag(
        ("/imu", t, imu(t, row)) for t, row in zip(times[:, 0], values.tolist(), strict=True)
    )
    assert all(alarm["end"] < 60 for alarm in summary["alarms"])


def test_a_quadrupeds_checksum_and_slow_readings_raise_no_lasting_alarm(of_bag, wave):
    random = np.random.default_rng(0)

    def state(t):
        values, warmth = wave(t, 24), int(30.2 + t / 100)
        motors = [
            make("dog/Motor", None, STORE, q=values[k], dq=values[k + 12], temperature=warmth)
            for k in range(12)
        ]
        counts = {
            "soc": int(80.9 - t / 60),
            "tick": round(t * 1000),
            "crc": int(random.integers(2**32)),
        }
        return make("dog/LowState", None, STORE, motors=motors, **counts)

    summary = of_bag(("/lowstate", t, state(t)) for t in np.arange(0, 120, 0.04))
    assert not any(name.endswith(("crc", "tick", "sn[0]")) for name in summary["channels"])
    assert all(alarm["end"] - alarm["start"] < 10 for alarm in summary["alarms"])
