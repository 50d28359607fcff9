"""A graph as a launch description. Its arguments are the graph's settings.

Launch runs under the system's Python, so this imports nothing but the settings. Our process checks
them: an exception here would end the launch of the whole robot.
"""

import inspect
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from ament_index_python import get_package_prefix
from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    LogInfo,
    OpaqueFunction,
    Shutdown,
)
from launch.conditions import IfCondition
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.actions import Node

from hsom_ros.common.config_file import read_config
from hsom_ros.common.errors import InputError, suggest
from hsom_ros.common.settings import definition_at, definitions
from hsom_ros.graphs.config import GraphConfig, checked_namespace, graph_config


def launch_description(graph: str) -> LaunchDescription:
    kind = graph_config(graph)
    descriptions = {
        "config": "A YAML file of settings. Parameters and arguments win over it.",
        "params_file": "A ROS parameter file. Arguments win over it.",
        "required": "Whether the whole launch ends with the graph. [default: only if it is alone]",
        **kind.spellings,
        **{name: item.help for name, item in definitions(kind).items() if not item.nested},
        **{path.rpartition(".")[2]: definition_at(kind, path).help for path in kind.lifted},
    }
    arguments = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in descriptions.items()
    ]
    nodes = OpaqueFunction(function=_actions, args=[kind, list(descriptions)])
    # In a group of their own, the empty defaults do not reach a file that includes this one.
    return LaunchDescription([GroupAction([*arguments, nodes])])


def _actions(context: Any, kind: type[GraphConfig], names: list[str]) -> list[Any]:
    include = _own_include()
    passed = [
        perform_substitutions(context, normalize_to_list_of_substitutions(name))
        for name, _ in (include.launch_arguments if include else [(name, "") for name in names])
    ]
    given = {name: context.launch_configurations[name] for name in passed if name in names}
    given = {name: value for name, value in given.items() if value}
    path, params_file = given.pop("config", ""), given.pop("params_file", "")
    required = IfCondition(given.pop("required", str(_is_alone(context, include))))
    config, namespace = kind(), None
    with suppress(InputError):
        config = read_config(kind, path)
        # Launch puts a relative one under the namespace that the robot's file has pushed.
        wanted = given.get("namespace", config.namespace[1:])
        namespace = checked_namespace("namespace", wanted)[0 if wanted.startswith("/") else 1 :]
    pushed = context.launch_configurations.get("ros_namespace") or "/"
    robot = {"robot_namespace": getattr(config, "robot_namespace", "") or pushed}
    process = Node(
        executable=_hsom_script(),
        arguments=["node", kind.graph, f"--parent={os.getpid()}"]
        + [f"--config={path}"] * bool(path)
        + [f"--set={name}:={value}" for name, value in given.items()],
        exec_name=f"hsom_{kind.graph}",
        namespace=namespace,
        parameters=[robot, *filter(None, [params_file])],
        # Launch only warns of a missing file. ROS itself refuses it.
        ros_arguments=["--params-file", params_file] if params_file else None,
        # Ctrl-C waits until Python is up and can stop without a traceback.
        prefix="env --block-signal=INT" if sys.platform == "linux" else None,
        output="screen",
        on_exit=_end_launch if required.evaluate(context) else None,
    )
    notes = [f"Ignoring {name}:=. {suggest(name, names)}" for name in passed if name not in names]
    return [*(LogInfo(msg=note) for note in notes), process]


def _own_include() -> Any:
    """Return the action that is including our file, whose arguments are the ones meant for us.

    Launch keeps all files' arguments in one table, where a robot's `namespace` or `config` would
    pass for ours. Only the call stack tells who gave which.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        for value in frame.f_locals.values():
            if isinstance(value, IncludeLaunchDescription):
                return value
    return None


def _is_alone(context: Any, include: Any) -> bool:
    """`ros2 launch` wraps the file that it is given in a description with that one include."""
    root = getattr(context.get_locals_as_dict().get("event"), "launch_description", None)
    return root is not None and list(root.entities) == [include]


def _end_launch(event: Any, context: Any) -> Any:
    if context.is_shutdown:
        return None
    if event.returncode:  # Only an exception makes launch itself end in failure.
        raise RuntimeError(f"{event.process_name} exited with status {event.returncode}.")
    return Shutdown(reason=f"{event.process_name} has ended")


def _hsom_script() -> str:
    """colcon puts the script in lib/hsom_ros, and pip in bin."""
    prefix = Path(get_package_prefix("hsom_ros"))
    script = shutil.which("hsom", path=f"{prefix / 'lib/hsom_ros'}{os.pathsep}{prefix / 'bin'}")
    if script is None:
        raise InputError(f"There is no hsom script under {prefix}. Build the package again.")
    return script
