"""Write a run of the arm or the base as a ROS 2 bag, for `hsom replay`.

python -m benchmarks.faults.bags arm arm_bag --seed 1 --duration 600 --fault friction
"""

import argparse
from pathlib import Path

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from benchmarks.faults.robots import arm, base
from benchmarks.faults.robots.run import Run

ROBOTS = {"arm": arm, "base": base}


def _messages(run, types, stamps):
    """Yields (tick, topic, message), as the robot's drivers would publish them."""

    def make(kind, *fields):
        package, name = kind.split("/")
        return types[f"{package}/msg/{name}"](*fields)

    def vector(x=0.0, y=0.0, z=0.0):
        return make("geometry_msgs/Vector3", x, y, z)

    def twist(forward, turn):
        return make("geometry_msgs/Twist", vector(x=forward), vector(z=turn))

    def header(tick, frame=""):
        stamp = make("builtin_interfaces/Time", *divmod(stamps[tick], 10**9))
        return make("std_msgs/Header", stamp, frame)

    def joints(tick, names, *arrays):
        arrays = map(np.ascontiguousarray, arrays)
        return make("sensor_msgs/JointState", header(tick), names, *arrays)

    velocity, effort = run.columns("/joint_states", "velocity"), run.columns("effort")
    if run.robot == "arm":
        position, command = run.columns("/joint_states", "position"), run.columns("/joint_commands")
        for i in range(len(run.data)):
            yield i, "/joint_states", joints(i, arm.JOINTS, position[i], velocity[i], effort[i])
            yield i, "/joint_commands", joints(i, arm.JOINTS, command[i], np.empty(0), np.empty(0))
        return

    gyro, acceleration = run.columns("angular_velocity"), run.columns("linear_acceleration")
    up, odom, command = run.columns(".up."), run.columns("/odom"), run.columns("/cmd_vel")
    angle, yaw = np.cumsum(velocity, axis=0) / run.rate, np.cumsum(odom[:, 1]) / run.rate
    place = np.cumsum(odom[:, :1] * np.column_stack([np.cos(yaw), np.sin(yaw)]), axis=0) / run.rate
    c, s, w = np.cos(yaw / 2), np.sin(yaw / 2), np.sqrt((1 + up[:, 2]) / 2)
    x, y = up[:, 1] / (2 * w), -up[:, 0] / (2 * w)
    attitude = np.column_stack([c * x - s * y, c * y + s * x, s * w, c * w])  # Heading, then tilt.
    nine, many = np.zeros(9), np.zeros(36)
    for i in range(len(run.data)):
        yield i, "/joint_states", joints(i, base.WHEELS, angle[i], velocity[i], effort[i])
        imu = make("geometry_msgs/Quaternion", *attitude[i]), nine, vector(*gyro[i]), nine
        imu = make("sensor_msgs/Imu", header(i, "imu"), *imu, vector(*acceleration[i]), nine)
        yield i, "/imu/data", imu
        heading = make("geometry_msgs/Quaternion", 0.0, 0.0, s[i], c[i])
        pose = make("geometry_msgs/Pose", make("geometry_msgs/Point", *place[i], 0.0), heading)
        pose = make("geometry_msgs/PoseWithCovariance", pose, many)
        motion = make("geometry_msgs/TwistWithCovariance", twist(*odom[i]), many)
        yield i, "/odom", make("nav_msgs/Odometry", header(i, "odom"), "base_link", pose, motion)
        if i % (run.rate // 10) == 0:
            yield i, "/cmd_vel", twist(*command[i])


def write_bag(run: Run, path: Path | str, start: int = 1_790_000_000) -> None:
    """Writes an MCAP bag that begins at `start` (s since 1970), with 0.5 to 2 ms of latency."""
    if run.robot not in ROBOTS:
        raise ValueError(f"only {' and '.join(ROBOTS)} can be written as bags, not {run.robot}")
    store, connections, rng = get_typestore(Stores.ROS2_JAZZY), {}, np.random.default_rng(0)
    stamps = [start * 10**9 + tick * 10**9 // run.rate for tick in range(len(run.data))]
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as bag:
        for tick, topic, message in _messages(run, store.types, stamps):
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = bag.add_connection(topic, kind, typestore=store)
            received = stamps[tick] + 500_000 + int(rng.random() * 1_500_000)
            bag.write(connections[topic], received, store.serialize_cdr(message, kind))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("robot", choices=list(ROBOTS))
    parser.add_argument("bag")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--duration", type=float, default=900)
    parser.add_argument("--fault", choices=sorted({*arm.FAULTS, *base.FAULTS}))
    parser.add_argument("--fault-time", type=float, default=180)
    parser.add_argument("--severity", type=float, default=1.0)
    args = parser.parse_args()
    robot = ROBOTS[args.robot]
    if args.fault and args.fault not in robot.FAULTS:
        parser.error(f"the {args.robot}'s faults are {', '.join(robot.FAULTS)}")
    run = robot.simulate(args.seed, args.duration, args.fault, args.fault_time, args.severity)
    write_bag(run, args.bag)
    print(f"{args.bag}: {len(run.data)} ticks, faults at {run.faults}")


if __name__ == "__main__":
    main()
