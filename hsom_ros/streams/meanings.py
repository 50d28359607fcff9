"""Message adapters: which numbers of each type are worth learning, and in what form.

An adapter takes an `Inspector` of one message and the settings, and returns `Part`s. To add one,
enter it in `SENSORS`, as docs/extending.md shows. The longer ones are in `adapters/`.
"""

import re
from collections.abc import Callable
from functools import partial

from hsom_ros.streams.adapters import geometry, images, joints, px4, ranges
from hsom_ros.streams.adapters.any_type import axes, numeric_parts, orientation
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.fields import Field, Inspector, Part

STD_NUMBER = re.compile(r"std_msgs/(Bool|(Float|U?Int)\d+(MultiArray)?)")

MessageAdapter = Callable[[Inspector, SamplerConfig], list[Part]]


def short_type(name: str) -> str:
    """Return `sensor_msgs/Imu` for either that or `sensor_msgs/msg/Imu`."""
    return name.replace("/msg/", "/")


def is_sensor_type(type_name: str) -> bool:
    """Say whether this is a sensor type, which `replay` uses without being asked."""
    name = short_type(type_name)
    return name in SENSORS or bool(STD_NUMBER.fullmatch(name))


def default_parts(type_name: str, message: Inspector, config: SamplerConfig) -> list[Part]:
    """Return what the type's adapter gives or, if it has none, all the message's numbers."""
    name = short_type(type_name)
    if name in SENSORS:
        return SENSORS[name](message, config)
    if name == "sensor_msgs/CompressedImage":
        return images.compressed_image(message, config)
    return list(numeric_parts(message, "", "", "plain" if is_sensor_type(name) else "unknown"))


def _as_they_are(*fields: Field) -> list[Part]:
    return [Part((field.name,), (field,)) for field in fields]


def _fixed(*fields: Field) -> MessageAdapter:
    """Return an adapter for those of `fields` that this version of a type has."""
    return lambda message, config: _as_they_are(*(f for f in fields if message.has(f.name)))


def _imu(message: Inspector, config: SamplerConfig) -> list[Part]:
    quantities = {"angular_velocity": "xyz", "linear_acceleration": "xyz", "orientation": "xyzw"}
    paths = [
        path
        for name, letters in quantities.items()
        for path in (f"{name}_covariance[0]", *(f"{name}.{axis}" for axis in letters))
    ]
    fields = axes("angular_velocity", "rad/s") + axes("linear_acceleration", "m/s^2")
    return [Part(tuple(paths), fields + axes("orientation.up"), geometry.imu_values)]


def _gps_fix(message: Inspector, config: SamplerConfig) -> list[Part]:
    fields = tuple(Field(name, "m", "travel") for name in ("north", "east", "altitude"))
    paths = ("status.status", "latitude", "longitude", "altitude")
    return [Part(paths, fields, geometry.LocalPosition())]


def _odometry(message: Inspector, config: SamplerConfig) -> list[Part]:
    linear, angular = axes("twist.twist.linear", "m/s"), axes("twist.twist.angular", "rad/s")
    speeds = tuple(field.name for field in linear)
    # The position is kept in reserve, for the sources that leave the twist at zero.
    places = [f._replace(speeds=speeds) for f in axes("pose.pose.position", "m", "travel")]
    return _as_they_are(*linear, *angular, *places)


def _pose(prefix: str, message: Inspector, config: SamplerConfig) -> list[Part]:
    frame = message.get("header.frame_id") if message.has("header.frame_id") else ""
    x, y, z = axes(f"{prefix}position", "m", "place")
    if frame.endswith(("map", "odom")):
        x, y = x._replace(role="travel"), y._replace(role="travel")
    name = f"{prefix}orientation"
    return [*_as_they_are(x, y, z), orientation([f"{name}.{axis}" for axis in "xyzw"], name)]


def _joy(message: Inspector, config: SamplerConfig) -> list[Part]:
    return joints.as_commands(list(numeric_parts(message, "", "", "plain")))


def _ackermann(prefix: str) -> MessageAdapter:
    units = {"speed": "m/s", "steering_angle": "rad"}
    return _fixed(*(Field(prefix + name, unit, command=True) for name, unit in units.items()))


def _vectors(prefix: str, **units: str) -> MessageAdapter:
    """Return an adapter for the named x, y, z vectors under `prefix`, with their units."""
    fields = [field for name, unit in units.items() for field in axes(prefix + name, unit)]
    return lambda message, config: _as_they_are(*fields)


def prepare() -> None:
    """Compile the adapters' kernels now, so that the first live message does not wait."""
    geometry.prepare()
    ranges.prepare()


_twist = partial(_vectors, linear="m/s", angular="rad/s")
_wrench = partial(_vectors, force="N", torque="N m")

# The adapter of each type. These types are used without being asked for.
SENSORS: dict[str, MessageAdapter] = {
    "sensor_msgs/Imu": _imu,
    "sensor_msgs/JointState": joints.joint_state,
    "sensor_msgs/LaserScan": ranges.scan,
    "sensor_msgs/PointCloud2": ranges.point_cloud,
    "sensor_msgs/Range": ranges.single_range,
    "sensor_msgs/NavSatFix": _gps_fix,
    "sensor_msgs/MagneticField": _vectors("", magnetic_field="T"),
    "sensor_msgs/Temperature": _fixed(Field("temperature", "degC")),
    "sensor_msgs/FluidPressure": _fixed(Field("fluid_pressure", "Pa")),
    "sensor_msgs/Joy": _joy,
    "sensor_msgs/BatteryState": _fixed(
        Field("voltage", "V"), Field("current", "A"), Field("temperature", "degC")
    ),
    "sensor_msgs/Image": images.image,
    "nav_msgs/Odometry": _odometry,
    "geometry_msgs/Twist": _twist(""),
    "geometry_msgs/TwistStamped": _twist("twist."),
    "geometry_msgs/TwistWithCovariance": _twist("twist."),
    "geometry_msgs/TwistWithCovarianceStamped": _twist("twist.twist."),
    "geometry_msgs/Wrench": _wrench(""),
    "geometry_msgs/WrenchStamped": _wrench("wrench."),
    "geometry_msgs/Pose": partial(_pose, ""),
    "geometry_msgs/PoseStamped": partial(_pose, "pose."),
    "geometry_msgs/PoseWithCovariance": partial(_pose, "pose."),
    "geometry_msgs/PoseWithCovarianceStamped": partial(_pose, "pose.pose."),
    "control_msgs/DynamicJointState": joints.dynamic_joint_state,
    "control_msgs/JointTrajectoryControllerState": joints.trajectory_controller_state,
    "control_msgs/MultiDOFStateStamped": joints.pid_states,
    "control_msgs/JointControllerState": _fixed(
        Field("process_value"), Field("process_value_dot"), Field("set_point", command=True)
    ),
    "trajectory_msgs/JointTrajectory": joints.trajectory,
    "ackermann_msgs/AckermannDrive": _ackermann(""),
    "ackermann_msgs/AckermannDriveStamped": _ackermann("drive."),
    **{f"px4_msgs/{name}": partial(px4.signals, name) for name in px4.SIGNALS | px4.COMMANDS},
}
