"""A graph as a launch description. Its arguments are the graph's settings."""

import os
import shutil
import sys
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from ament_index_python import get_package_prefix
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, LogInfo, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import TextSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from hsom_ros.common.config_file import read_config
from hsom_ros.common.errors import InputError, suggest
from hsom_ros.common.settings import definition_at, definitions
from hsom_ros.graphs.config import GraphConfig, graph_config
from hsom_ros.graphs.start import find_start
from hsom_ros.ros.isolation import announce, isolating_environment
from hsom_ros.ros.rviz import rviz_command


def launch_description(graph: str) -> LaunchDescription:
    kind = graph_config(graph)
    descriptions = {
        "config": "A YAML file of settings. Arguments win over it.",
        "required": "Whether the whole launch ends with the graph. Set it to false to include this "
        "file in a robot's own. [default: true]",
        **kind.spellings,
        **{name: item.help for name, item in definitions(kind).items() if not item.nested},
        **{path.rpartition(".")[2]: definition_at(kind, path).help for path in kind.lifted},
    }
    arguments = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in descriptions.items()
    ]
    nodes = OpaqueFunction(function=_actions, args=[kind, list(descriptions)])
    return LaunchDescription([*arguments, nodes])


def _actions(context: Any, kind: type[GraphConfig], names: list[str]) -> list[Any]:
    given = {name: value for name in names if (value := context.launch_configurations[name])}
    path = given.pop("config", "")
    required = IfCondition(given.pop("required", "true")).evaluate(context)
    overrides = kind.spell_out(given)
    config = read_config(kind, path, overrides)
    environment = isolating_environment(config)
    start = find_start(config)
    node_names = config.node_names(start.description if start else None)
    notes = [
        announce(config, node_names, environment),
        *config.caveats(),
        *_misspelt(context, names),
    ]
    parameters = {path: _parameter(attrgetter(path)(config)) for path in overrides}
    groups = [node_names] if config.single_process else [[name] for name in node_names]
    nodes = [
        Node(
            executable=_hsom_script(),
            arguments=["node", config.graph, *group, "--parent", str(os.getpid())]
            + (["--config", path] if path else []),
            exec_name=group[0] if len(group) == 1 else config.graph,
            namespace=config.namespace,
            parameters=[parameters] if parameters else None,
            additional_env=environment,
            # Ctrl-C waits until Python is up and can stop without a traceback.
            prefix="env --block-signal=INT" if sys.platform == "linux" else None,
            output="screen",
            on_exit=partial(_end_run, is_source=group is groups[0]) if required else None,
        )
        for group in groups
    ]
    if command := rviz_command(config):  # With no on_exit, so closing it does not end the run.
        nodes.append(ExecuteProcess(cmd=command, additional_env=environment, output="screen"))
    return [*(LogInfo(msg=note) for note in notes), *nodes]


def _parameter(value: Any) -> Any:
    """Launch would read text as YAML, so each value's type is stated."""
    if isinstance(value, tuple):
        return ParameterValue(
            [[TextSubstitution(text=str(item))] for item in value], value_type=list[str]
        )
    return ParameterValue(value, value_type=type(value))


def _misspelt(context: Any, names: list[str]) -> list[str]:
    """Launch accepts any argument. Not an error here: one may be meant for an including file."""
    typed = [argument.partition(":=")[0] for argument in context.argv or []]
    return [f"Ignoring {name}:=. {suggest(name, names)}" for name in typed if name not in names]


def _end_run(event: Any, context: Any, *, is_source: bool) -> Any:
    if context.is_shutdown:
        return None
    if event.returncode:  # Only an exception makes launch itself end in failure.
        raise RuntimeError(f"{event.process_name} exited with status {event.returncode}.")
    # The others leave as soon as the source tells them to, while it may still be writing.
    return Shutdown(reason=f"{event.process_name} has ended") if is_source else None


def _hsom_script() -> str:
    """colcon puts the script in lib/hsom_ros, and pip in bin."""
    prefix = Path(get_package_prefix("hsom_ros"))
    script = shutil.which("hsom", path=f"{prefix / 'lib/hsom_ros'}{os.pathsep}{prefix / 'bin'}")
    if script is None:
        raise InputError(f"There is no hsom script under {prefix}. Build the package again.")
    return script
