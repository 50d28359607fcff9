"""What follows `--ros-args` on a command line, and the settings that it gives a graph."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.context import Context
from rclpy.node import Node

from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.settings import Definition, dotted_definitions
from hsom_ros.graphs.config import GraphConfig
from hsom_ros.ros.context import BARE_NODE, naming_source
from hsom_ros.ros.isolation import ON_THIS_MACHINE

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")
_ANY_NODE = "hsom"  # No node has this name, so it gets what is meant for all.
_NEAR = 0.85  # How alike a misspelt name is to ours, by difflib's ratio.

logger = logging.getLogger("hsom_ros")


def with_ros_arguments(
    config: GraphConfig, flags: Mapping[str, Any], arguments: Sequence[str]
) -> GraphConfig:
    """Return `config` under the parameters, then `flags`, and in the namespace of any `__ns`.

    All nodes of a graph share their settings, so a parameter of any one of them counts for all.
    """
    base = config
    config = base.overridden({"namespace": flags.get("namespace", base.namespace)})
    with _silent_context(naming_source(arguments, _ANY_NODE)) as context:
        for _ in range(2):  # The parameters may name a namespace or nodes, which have their own.
            probed = config.namespace, config.node_names()
            namespace, given, warnings = _read_parameters(context, config)
            config = base.overridden({**given, **flags})
            if any(argument.startswith("__ns:=") for argument in arguments):
                config = _moved(config, namespace)
            if (config.namespace, config.node_names()) == probed:
                break
    for warning in warnings:
        logger.warning(warning)
    return config


def _moved(config: GraphConfig, namespace: str) -> GraphConfig:
    changes = {"namespace": namespace}
    if getattr(config, "robot_namespace", None) == "":
        changes["robot_namespace"] = namespace.removesuffix("/hsom") or "/"
    return config.overridden(changes)


@contextmanager
def _silent_context(arguments: Sequence[str]) -> Iterator[Context]:
    """Only a node shows its parameters, and those decide whether ours may reach the network."""
    before, context = dict(os.environ), Context()
    os.environ.update(ON_THIS_MACHINE, ROS_AUTOMATIC_DISCOVERY_RANGE="OFF")
    try:
        try:
            context.init(list(arguments), initialize_logging=False)
        except RuntimeError as error:
            raise InputError(f"ROS cannot read its arguments: {error}") from None
        # While one node lives, the others share its DDS participant, which is slow to make.
        first = rclpy.create_node(
            _ANY_NODE, context=context, use_global_arguments=False, **BARE_NODE
        )
        try:
            yield context
        finally:
            first.destroy_node()
            context.shutdown()
    finally:
        os.environ.clear()
        os.environ.update(before)


class _ProbeNode(Node):
    def declare_parameters(
        self, namespace: str, parameters: Any, *more: Any, **options: Any
    ) -> Any:
        """An empty list in a file has no type, which rclpy would refuse to declare."""
        untyped = [(*each[:2], ParameterDescriptor(dynamic_typing=True)) for each in parameters]
        return super().declare_parameters(namespace, untyped, *more, **options)


def _probe(context: Context, name: str, namespace: str) -> tuple[str, dict[str, Any]]:
    """Return the namespace and the parameters that a node of this name would get."""
    node = _ProbeNode(
        name,
        context=context,
        namespace=namespace,
        automatically_declare_parameters_from_overrides=True,
        **BARE_NODE,
    )
    given = {key: node.get_parameter(key).value for key in node.get_parameters_by_prefix("")}
    namespace = node.get_namespace()
    node.destroy_node()
    return namespace, given


def _read_parameters(
    context: Context, config: GraphConfig
) -> tuple[str, dict[str, Any], list[str]]:
    """Return the graph's namespace, its settings among the parameters, and warnings of the rest."""
    known = dotted_definitions(type(config))
    namespace, for_all = _probe(context, _ANY_NODE, config.namespace)
    addressed: dict[str, Any] = {}
    for node in config.node_names():
        for name, value in _probe(context, node, config.namespace)[1].items():
            if name in for_all and value == for_all[name]:
                continue
            if addressed.setdefault(name, value) != value and name in known:
                raise InputError(
                    f"{name} is {brief(value)} for {node} and {brief(addressed[name])} for another "
                    "node. The nodes of a graph share their settings, so give it once."
                )
    settings, warnings = {}, []
    for name, value in (for_all | addressed).items():
        # Every node has use_sim_time, and it is false unless it was given.
        if name in known and (value or name != "use_sim_time"):
            settings[name] = _as_setting(known[name], value)
        elif not name.startswith(_ROS_OWN):
            meant = _meant_by(name, list(known))
            if meant or name in addressed:
                hint = f"Did you mean {meant!r}?" if meant else "There is no such setting."
                warnings.append(f"Ignoring the parameter {brief(name)}. {hint}")
    return namespace, settings, warnings


def _as_setting(definition: Definition, value: Any) -> Any:
    """`ros2 param dump` writes an unset value as null, which ROS reads back as text."""
    if value in (None, "null") and (definition.optional or definition.repeated):
        return None if definition.optional else ()
    return value


def _meant_by(name: str, known: list[str]) -> str:
    """Return the setting that `name` misspells, or is the last part of, or nothing."""
    if name == "model" and "model_file" in known:
        return "model_file"
    paths = {path.rpartition(".")[2]: path for path in known} | {path: path for path in known}
    nearest = get_close_matches(name.lower(), paths, n=1, cutoff=_NEAR)
    return paths[nearest[0]] if nearest else ""
