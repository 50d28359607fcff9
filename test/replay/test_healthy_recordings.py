"""Recordings of robots with nothing wrong, replayed with no options."""

import numpy as np
import pytest
from messages import EPOCH, make, steady, write_bag
from replay_helpers import hsom, replay
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

SEEDS = range(3)
LEGGED_TYPES = {
    "MotorState": "uint8 mode\nfloat32 q\nfloat32 dq\nfloat32 tau_est\nint8 temperature\n"
    "uint32 lost\nuint32[2] reserve",
    "BmsState": "uint8 soc\nint32 current",
    "LowState": "uint32[2] sn\ndog/MotorState[12] motor_state\ndog/BmsState bms_state\n"
    "uint32 tick\nuint8[40] wireless_remote\nuint32 crc",
}


def alarms_of(tmp_path, events, **options):
    return replay(write_bag(tmp_path / "in", events, **options), tmp_path / "out")[1]["alarms"]


@pytest.mark.parametrize("seed", SEEDS)
def test_setting_off_after_a_standing_start_leaves_no_alarm_standing(tmp_path, seed):
    time = np.arange(0, 200, 0.025)[:, None]
    rows = np.sin(2 * np.pi * time / 10 + np.arange(6)) * np.clip((time - 27) / 5, 0, 1)
    rows += np.random.default_rng(seed).normal([0, 0, 0, 0, 0, 9.8], 0.01, rows.shape)
    messages = [
        make(
            "sensor_msgs/Imu",
            EPOCH + tick / 40,
            orientation__w=1.0,
            angular_velocity=tuple(row[:3]),
            linear_acceleration=tuple(row[3:]),
        )
        for tick, row in enumerate(rows)
    ]
    assert all(alarm["end"] < 60 for alarm in alarms_of(tmp_path, steady("/imu", messages, 40)))


@pytest.mark.parametrize("seed", SEEDS)
def test_motors_that_warm_by_a_degree_and_a_battery_that_drains_are_no_fault(tmp_path, seed):
    store, random = get_typestore(Stores.ROS2_JAZZY), np.random.default_rng(seed)
    for name, text in LEGGED_TYPES.items():
        store.register(get_types_from_msg(text, f"dog/msg/{name}"))

    def state(time):
        wave = np.sin(np.pi * time + np.arange(37)) + random.normal(0, 0.02, 37)
        steady_parts = {"store": store, "mode": 1, "temperature": int(30.2 + time / 100)}
        motors = [
            make("dog/MotorState", q=q, dq=dq, tau_est=torque, **steady_parts)
            for q, dq, torque in wave[:36].reshape(3, 12).T
        ]
        return make(
            "dog/LowState",
            store=store,
            motor_state=motors,
            bms_state=(int(80.9 - time / 60), int(-4000 + 500 * wave[36])),
            tick=500_000 + round(time * 1000),
            crc=int(random.integers(2**32)),
        )

    events = steady("/lowstate", map(state, np.arange(0, 150, 0.02)), 50)
    for alarm in alarms_of(tmp_path, events, store=store):
        assert alarm["end"] - alarm["start"] < 10 and not alarm["standing"]
        assert alarm["channels"][0].endswith(("temperature", "soc"))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_first_silence_of_an_idle_cmd_vel_is_no_fault(tmp_path, seed):
    random, events = np.random.default_rng(seed), []
    for time in np.arange(3600) / 20:
        idle = 108 <= time < 120
        speed = 0.3 * (time % 12 < 8 and not idle)
        measured = random.normal(speed, 0.005)
        odometry = make("nav_msgs/Odometry", EPOCH + time, twist__twist__linear__x=measured)
        events.append(("/odom", EPOCH + time, odometry))
        if not idle:
            command = make("geometry_msgs/Twist", linear__x=speed)
            events.append(("/cmd_vel", EPOCH + time + 0.003, command))
    assert not alarms_of(tmp_path, events)


def test_each_real_bag_is_in_alarm_under_one_percent_of_the_time(data, tmp_path):
    shares = {}
    for bag in sorted(path for path in (data / "bags").iterdir() if path.suffix != ".json"):
        if "holds no numeric topic" in hsom("info", bag).output:
            continue
        _, summary = replay(bag, tmp_path / bag.name)
        if not summary["ended_in_warm_up"]:
            shares[bag.name] = summary["alarm_share"]
    assert shares and not {name: share for name, share in shares.items() if share >= 0.01}
