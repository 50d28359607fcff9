"""Joint states, controllers' states and trajectories, by joint name."""

import re
from collections import Counter

from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.fields import Field, Inspector, Part, Role, name_order

ENDLESS_JOINT = re.compile(r"wheel|caster|rotor|propeller|sprocket|roller|spindle", re.IGNORECASE)
UNITS = {"position": "rad", "velocity": "rad/s", "effort": "N m"}
POINT_ARRAYS = {"position": "positions", "velocity": "velocities", "effort": "effort"}


def joint_state(message: Inspector, config: SamplerConfig) -> list[Part]:
    return _by_joint(message, message.names("name"), {quantity: quantity for quantity in UNITS})


def dynamic_joint_state(message: Inspector, config: SamplerConfig) -> list[Part]:
    parts = []
    joints = message.names("joint_names")[: message.length("interface_values")]
    for i, joint in enumerate(joints):
        interfaces = message.names(f"interface_values[{i}].interface_names")
        for k, quantity in enumerate(interfaces[: message.length(f"interface_values[{i}].values")]):
            field = _field(quantity, joint, f"{joint}.")
            parts.append(Part((f"interface_values[{i}].values[{k}]",), (field,)))
    return sorted(parts, key=lambda part: name_order(part.fields[0].name))


def trajectory_controller_state(message: Inspector, config: SamplerConfig) -> list[Part]:
    """What is measured, and the reference as a command. Older versions have other names."""
    names = message.names("joint_names")
    is_new = message.has("feedback") and (
        message.length("feedback.positions") or not message.has("actual")
    )
    measured, wanted = ("feedback", "reference") if is_new else ("actual", "desired")
    commands = as_commands(_by_joint(message, names, _arrays_of(wanted), "reference."))
    return _by_joint(message, names, _arrays_of(measured)) + commands


def pid_states(message: Inspector, config: SamplerConfig) -> list[Part]:
    names = [message.text(f"dof_states[{i}].name") for i in range(message.length("dof_states"))]
    return [
        Part((f"dof_states[{i}].{key}",), (Field(f"{names[i]}.{key}", command=key == "reference"),))
        for i in sorted(range(len(names)), key=lambda i: name_order(names[i]))
        for key in ("feedback", "output", "reference")
    ]


def trajectory(message: Inspector, config: SamplerConfig) -> list[Part]:
    """The last point, which is where the joints are sent."""
    names, points = message.names("joint_names"), message.length("points")
    last = _arrays_of(f"points[{points - 1}]") if points else {}
    return as_commands(_by_joint(message, names, last))


def _arrays_of(point: str) -> dict[str, str]:
    return {quantity: f"{point}.{array}" for quantity, array in POINT_ARRAYS.items()}


def as_commands(parts: list[Part]) -> list[Part]:
    return [part._replace(fields=(part.fields[0]._replace(command=True),)) for part in parts]


def _by_joint(
    message: Inspector, names: list[str], arrays: dict[str, str], prefix: str = ""
) -> list[Part]:
    """Return the items of each quantity's array, by joint, or by place if they have no names."""
    parts, uses = [], Counter(names)
    for quantity, path in arrays.items():
        # A model's answers depend a little on the order of its channels, and a driver's is chance.
        message.count(count := message.length(path))
        for i in sorted(range(count), key=lambda i: name_order("".join(names[i : i + 1]))):
            joint = names[i] if i < len(names) and uses[names[i]] == 1 else ""
            if not joint:
                message.warnings.append("Its joints have no names, so they go by their places.")
            ends = (f"{joint}.{prefix}", "") if joint else (prefix, f"[{i}]")
            parts.append(Part((f"{path}[{i}]",), (_field(quantity, joint, *ends),)))
    return parts


def _field(quantity: str, joint: str, start: str, end: str = "") -> Field:
    field = Field(start + quantity + end, UNITS.get(quantity, ""))
    if quantity != "position":
        return field
    role: Role = "travel" if ENDLESS_JOINT.search(joint) else "joint"
    return field._replace(role=role, speeds=(f"{start}velocity{end}",))
