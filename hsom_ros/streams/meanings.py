"""Message adapters: which numbers of each message type are worth learning, and in what form.

An adapter takes an `Inspector` of one message and the settings, and returns `Part`s. To add one,
enter it in `SENSORS`, as docs/extending.md shows.
"""

import math
import numbers
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from hsom_ros.streams import geometry
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.fields import Field, Inspector, Part, Role, Values, members, name_order
from hsom_ros.streams.limits import LONGEST_ARRAY

BOOKKEEPING = re.compile(
    r"header|layout|seq|time|variance|(.*_)?(time)?stamp(_.*)?|.*covariance.*", re.IGNORECASE
)
ENDLESS_JOINT = re.compile(r"wheel|caster|rotor|propeller|sprocket|roller|spindle", re.IGNORECASE)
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
        convert = partial(geometry.compressed_thumbnail, config.thumbnail)
        return [Part(("data", "format"), _pixels(config), convert)]
    return list(numeric_parts(message, "", "", "plain" if is_sensor_type(name) else "unknown"))


def numeric_parts(message: Inspector, path: str, name: str, role: Role) -> Iterator[Part]:
    """Yield every number at or under `path`, but for stamps, covariances and bulk data."""
    value = message.get(path)
    message.count(1)
    if isinstance(value, (numbers.Real, np.bool_)) or (isinstance(value, bytes) and len(value) < 2):
        yield Part((path,), (Field(name, "", role),))
    elif inner := members(value):
        if sorted(inner) == ["w", "x", "y", "z"] and isinstance(value.w, numbers.Real):
            yield _orientation([f"{path}.{axis}".lstrip(".") for axis in "xyzw"], name)
        elif inner != ["sec", "nanosec"]:
            for member in inner:
                if not BOOKKEEPING.fullmatch(member):
                    below = f"{path}.{member}".lstrip("."), f"{name}.{member}".lstrip(".")
                    yield from numeric_parts(message, *below, role)
    elif hasattr(value, "__len__") and not isinstance(value, str):
        yield from _array_parts(message, path, name, role)


def _array_parts(message: Inspector, path: str, name: str, role: Role) -> Iterator[Part]:
    """Yield an array's items, by name if they have one. A unit `q` is a quaternion, w first."""
    if len(message.get(path)) > LONGEST_ARRAY:
        message.warnings.append(
            f"{path} is left out, as it holds more than {LONGEST_ARRAY} values. "
            f"Pick some by path, as in {path}[0]."
        )
        return
    length = message.length(path)
    if length == 4 and re.search(r"(^|\.)(q|q_d|quat|quaternion)$", path):
        values = message.get(path)
        if isinstance(values[0], numbers.Real) and not abs(math.hypot(*values) - 1) > 0.01:
            yield _orientation([f"{path}[{i}]" for i in (1, 2, 3, 0)], name)
            return
    for i in range(length):
        item, label = f"{path}[{i}]", f"{name}[{i}]"
        for key in ("child_frame_id", "name"):  # Named items may come in any order.
            if isinstance(getattr(message.get(item), key, None), str):
                text = message.text(f"{item}.{key}")
                label = f"{name}.{text}" if text else label
        yield from numeric_parts(message, item, label, role)


def _axes(name: str, unit: str = "", role: Role = "plain") -> tuple[Field, ...]:
    return tuple(Field(f"{name}.{axis}".lstrip("."), unit, role) for axis in "xyz")


def _as_they_are(*fields: Field) -> list[Part]:
    return [Part((field.name,), (field,)) for field in fields]


def _orientation(paths: list[str], name: str) -> Part:
    fields = _axes(f"{name}.forward") + _axes(f"{name}.up")
    return Part(tuple(paths), fields, geometry.forward_and_up)


def _pixels(config: SamplerConfig) -> tuple[Field, ...]:
    cells = range(config.thumbnail)
    return tuple(Field(f"grey[{row}][{column}]") for row in cells for column in cells)


def _imu_values(*given: float) -> Values:
    """Each quantity is given after its first covariance, which is -1 if it is absent."""
    spin_known, wx, wy, wz, push_known, ax, ay, az, tilt_known, x, y, z, w = given
    if spin_known == -1:
        wx = wy = wz = math.nan
    if push_known == -1:
        ax = ay = az = math.nan
    ux, uy, uz = geometry.NOTHING if tilt_known == -1 else geometry.up(x, y, z, w)
    return wx, wy, wz, ax, ay, az, ux, uy, uz


def _imu(message: Inspector, config: SamplerConfig) -> list[Part]:
    quantities = {"angular_velocity": "xyz", "linear_acceleration": "xyz", "orientation": "xyzw"}
    paths = [
        path
        for name, axes in quantities.items()
        for path in (f"{name}_covariance[0]", *(f"{name}.{axis}" for axis in axes))
    ]
    fields = _axes("angular_velocity", "rad/s") + _axes("linear_acceleration", "m/s^2")
    return [Part(tuple(paths), fields + _axes("orientation.up"), _imu_values)]


def _joint_state(message: Inspector, config: SamplerConfig) -> list[Part]:
    names = message.names("name")
    parts, uses = [], Counter(names)
    for quantity, unit in (("position", "rad"), ("velocity", "rad/s"), ("effort", "N m")):
        # A model's answers depend a little on the order of its channels, and a driver's is chance.
        message.count(count := message.length(quantity))
        for i in sorted(range(count), key=lambda i: name_order("".join(names[i : i + 1]))):
            joint = names[i] if i < len(names) and uses[names[i]] == 1 else ""
            if not joint:
                message.warnings.append("Its joints have no names, so they go by their places.")
            field = Field(f"{joint}.{quantity}" if joint else f"{quantity}[{i}]", unit)
            if quantity == "position":
                field = field._replace(
                    role="travel" if ENDLESS_JOINT.search(joint) else "joint",
                    speeds=(f"{joint}.velocity" if joint else f"velocity[{i}]",),
                )
            parts.append(Part((f"{quantity}[{i}]",), (field,)))
    return parts


def _scan(message: Inspector, config: SamplerConfig) -> list[Part]:
    paths = ("ranges", "angle_min", "angle_increment", "range_min", "range_max")
    fields = tuple(Field(f"sector[{i}]", "m") for i in range(config.sectors))
    return [Part(paths, fields, geometry.Sectors(config.sectors))]


def _range(message: Inspector, config: SamplerConfig) -> list[Part]:
    return [Part(("range", "min_range", "max_range"), (Field("range", "m"),), geometry.distance)]


def _image(message: Inspector, config: SamplerConfig) -> list[Part]:
    paths = ("data", "height", "width", "step", "encoding", "is_bigendian")
    return [Part(paths, _pixels(config), partial(geometry.thumbnail, config.thumbnail))]


def _odometry(message: Inspector, config: SamplerConfig) -> list[Part]:
    linear, angular = _axes("twist.twist.linear", "m/s"), _axes("twist.twist.angular", "rad/s")
    speeds = tuple(field.name for field in linear)
    # The position is kept in reserve, for the sources that leave the twist at zero.
    places = [f._replace(speeds=speeds) for f in _axes("pose.pose.position", "m", "travel")]
    return _as_they_are(*linear, *angular, *places)


def _pose(prefix: str, message: Inspector, config: SamplerConfig) -> list[Part]:
    frame = message.get("header.frame_id") if message.has("header") else ""
    x, y, z = _axes(f"{prefix}position", "m", "place")
    if frame.endswith(("map", "odom")):
        x, y = x._replace(role="travel"), y._replace(role="travel")
    name = f"{prefix}orientation"
    return [*_as_they_are(x, y, z), _orientation([f"{name}.{axis}" for axis in "xyzw"], name)]


def _battery(message: Inspector, config: SamplerConfig) -> list[Part]:
    fields = Field("voltage", "V"), Field("current", "A"), Field("temperature", "degC")
    return _as_they_are(*(field for field in fields if message.has(field.name)))


def _joy(message: Inspector, config: SamplerConfig) -> list[Part]:
    return list(numeric_parts(message, "", "", "plain"))


def _vectors(prefix: str, **units: str) -> MessageAdapter:
    """Return an adapter for the named x, y, z vectors under `prefix`, with their units."""
    fields = [field for name, unit in units.items() for field in _axes(prefix + name, unit)]
    return lambda message, config: _as_they_are(*fields)


_twist = partial(_vectors, linear="m/s", angular="rad/s")
_wrench = partial(_vectors, force="N", torque="N m")

# The adapter of each type. These types are used without being asked for.
SENSORS: dict[str, MessageAdapter] = {
    "sensor_msgs/Imu": _imu,
    "sensor_msgs/JointState": _joint_state,
    "sensor_msgs/LaserScan": _scan,
    "sensor_msgs/Range": _range,
    "sensor_msgs/MagneticField": _vectors("", magnetic_field="T"),
    "sensor_msgs/Joy": _joy,
    "sensor_msgs/BatteryState": _battery,
    "sensor_msgs/Image": _image,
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
}
