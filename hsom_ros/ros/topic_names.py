"""Where a model's topic is on this robot: by `remap`, by ROS's own rules, or by its namespace."""

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.validate_full_topic_name import validate_full_topic_name

from hsom_ros.common.errors import InputError, brief
from hsom_ros.graphs.attach.config import AttachConfig
from hsom_ros.streams.remapping import is_under, parse_rules, remapped
from hsom_ros.streams.topic_specs import parse_specs


def possible_names(node: Node, config: AttachConfig, topic: str) -> list[str]:
    """Return the names to subscribe by, likeliest first. `topic` is as the channels have it."""
    names = _possible_names(node, config, _checked(topic))
    return [_checked(name) for name in names]


def _possible_names(node: Node, config: AttachConfig, topic: str) -> list[str]:
    robot = f"/{config.robot_namespace.strip('/')}".rstrip("/")
    rules = parse_rules(config.remap)
    if any(is_under(topic, learned) for learned, _ in rules):
        return [remapped(topic, rules)]
    typed_absolute = parse_specs(spec for spec in config.topics if spec.strip().startswith("/"))
    if topic in typed_absolute or node.resolve_topic_name(topic) != topic:
        return [topic]
    relative = [topic[1:]] if topic in parse_specs(config.topics) else _within(robot, topic)
    # ROS reads a rule's relative names in the node's namespace, and its writer means the robot's.
    own = node.get_namespace().rstrip("/")
    for name in relative:
        if (target := node.resolve_topic_name(name)) != f"{own}/{name}":
            return [remapped(target, [(own, robot)] if own else [])]
    return [f"{robot}/{name}" for name in relative]


def _within(robot: str, topic: str) -> list[str]:
    """Return what a model's topic may be called within the namespace `robot`."""
    if topic.startswith(f"{robot}/"):
        return [topic.removeprefix(f"{robot}/")]
    # /front/imu may be a sensor of this robot, or the imu of a robot that is named front.
    parts, depth = topic[1:].split("/"), robot.count("/")
    return [name for name in (topic[1:], "/".join(parts[depth:])) if name]


def _checked(topic: str) -> str:
    try:
        validate_full_topic_name(topic)
    except InvalidTopicNameException:
        raise InputError(f"{brief(topic)} is not a valid name for a ROS topic.") from None
    return topic
