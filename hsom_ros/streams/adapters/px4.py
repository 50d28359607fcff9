"""PX4's messages, from px4_msgs or from a ULog. `plan.py` takes `timestamp` for their stamp."""

import re

from hsom_ros.streams.adapters.any_type import numeric_parts
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.fields import Inspector, Part

# The signals of the types that are used without being asked for. Most of their other fields are
# flags, counters, and copies of these.
SIGNALS = {
    "SensorCombined": r"gyro_rad|accelerometer_m_s2",
    "VehicleAttitude": r"q\.up",
    "VehicleLocalPosition": r"v[xyz]",
    "BatteryStatus": r"voltage_v|current_a",
    "EscStatus": r"esc\[\d+\]\.esc_(rpm|current)",
}
COMMANDS = {"ActuatorMotors": r"control", "VehicleRatesSetpoint": r"roll|pitch|yaw|thrust_body"}


def type_of(topic: str) -> str:
    """Return the message type of a uORB topic, such as `sensor_combined`."""
    return "px4_msgs/" + "".join(word.capitalize() for word in topic.split("_"))


def signals(name: str, message: Inspector, config: SamplerConfig) -> list[Part]:
    pattern = re.compile(rf"({(SIGNALS | COMMANDS)[name]})($|[.\[])")
    parts = []
    for part in numeric_parts(message, "", "", "plain"):
        if kept := [i for i, field in enumerate(part.fields) if pattern.match(field.name)]:
            part = part.narrowed(kept)
            fields = tuple(field._replace(command=name in COMMANDS) for field in part.fields)
            parts.append(part._replace(fields=fields))
    return parts
