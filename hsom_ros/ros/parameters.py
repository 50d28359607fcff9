"""A graph's settings as each node's parameters. Most are read-only."""

from collections.abc import Callable, Sequence
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from hsom_ros.common.errors import InputError
from hsom_ros.common.settings import Definition, dotted_definitions
from hsom_ros.graphs.config import GraphConfig
from hsom_ros.runtime.stage import Stage


class SettingParameters:
    """Declares them. `request` gets each checked value that a user sets."""

    def __init__(
        self, node: Node, stage: Stage, config: GraphConfig, request: Callable[[str, Any], None]
    ) -> None:
        self._node, self._stage, self._request = node, stage, request
        self._definitions = dotted_definitions(type(config))
        self._shown: dict[str, Any] = {}
        self._showing = False
        declared: list[Any] = []
        for path, definition in self._definitions.items():
            *sections, name = path.split(".")
            section: Any = config
            for inner in sections:
                section = getattr(section, inner, None)
            if section and not node.has_parameter(path):
                value = getattr(section, name)
                # ROS cannot tell the type of an empty list, so that is declared as not set.
                value = (list(value) or None) if definition.repeated else value
                declared.append((path, value, _describe(definition, path in stage.adjustable)))
        node.declare_parameters("", declared, ignore_override=True)
        self.follow_stage()
        node.add_on_set_parameters_callback(self._on_set)

    def follow_stage(self) -> None:
        """Show the values in force, which may have been set on another node."""
        if self._stage.adjustable == self._shown:
            return
        self._shown, self._showing = self._stage.adjustable, True
        self._node.set_parameters(
            [
                Parameter(name, Parameter.Type.STRING_ARRAY if value == [] else None, value)
                for name, value in self._shown.items()
            ]
        )
        self._showing = False

    def _on_set(self, parameters: Sequence[Parameter]) -> Any:
        changes = {}
        try:
            for parameter in () if self._showing else parameters:
                if (name := parameter.name) in self._stage.adjustable:
                    value = self._definitions[name].check(parameter.value)
                    # An empty text is how a list is emptied on a command line.
                    changes[name] = list(filter(None, value)) if type(value) is tuple else value
                    self._stage.check_change(name, changes[name])
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        for name, value in changes.items():
            self._request(name, value)
        return SetParametersResult(successful=True)


def _describe(definition: Definition, adjustable: bool) -> Any:
    bounds = {"at least": definition.low, "at most": definition.high}
    limits = [f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None]
    # With a fixed type, rclpy would refuse 1 for 1.0, and could not show a value as not set.
    return ParameterDescriptor(
        description=definition.help,
        additional_constraints=" or ".join(definition.choices) or ", ".join(limits),
        read_only=not adjustable,
        dynamic_typing=True,
    )
