"""Flags that follow from `Settings`, and ROS's own arguments."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import click

from hsom_ros.common.settings import Definition, Settings, definition_at, definitions

Command = Callable[..., Any]


class NodesCommand(click.Command):
    """A command that starts nodes. As any ROS program, it takes `--ros-args ... [--]`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own, for_ros, inside = list[str](), list[str](), False
        for argument in args:
            inside |= argument == "--ros-args"
            (for_ros if inside else own).append(argument)
            inside &= argument != "--"
        ctx.meta["ros_arguments"] = for_ros
        return super().parse_args(ctx, own)

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[--ros-args ...]"]


def ros_arguments() -> list[str]:
    return click.get_current_context().meta.get("ros_arguments", [])


def read_settings(kind: Any, config: str | None, flags: Mapping[str, Any]) -> Any:
    """Return the settings of the file `config`, under any ROS parameters, under the flags."""
    from hsom_ros.common.config_file import read_config

    if not set(ros_arguments()) - {"--ros-args", "--"}:
        return read_config(kind, config, flags)
    from hsom_ros.ros.processes import middleware_log_on_stderr, require_ros

    require_ros()
    from hsom_ros.ros.arguments import with_ros_arguments

    with middleware_log_on_stderr():
        return with_ros_arguments(read_config(kind, config), flags, ros_arguments())


def settings_options(kind: type[Settings], *names: str) -> Callable[[Command], Command]:
    """Give a command `--config FILE` and a flag for each of `names`, and pass it `settings`.

    A name with dots is a setting in a section, and its flag is the last part. With no names, each
    setting outside a section gets a flag. Flags win over the file.
    """
    paths = names or [name for name, item in definitions(kind).items() if not item.nested]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_settings(config: str | None, **arguments: Any) -> Any:
            given = {path: arguments.pop(path.rpartition(".")[2]) for path in paths}
            overrides = {path: value for path, value in given.items() if value not in (None, ())}
            return command(settings=read_settings(kind, config, overrides), **arguments)

        config_option = click.option("--config", metavar="FILE", help="A YAML file of settings.")
        decorated: Command = config_option(with_settings)
        for path in reversed(paths):
            decorated = _option(definition_at(kind, path))(decorated)
        return decorated

    return decorate


def _option(definition: Definition) -> Callable[[Command], Command]:
    flag = definition.name.replace("_", "-")
    if definition.kind is bool:
        return click.option(f"--{flag}/--no-{flag}", default=None, help=definition.help)
    metavar = {int: "N", float: "X", str: "TEXT"}[definition.kind]
    return click.option(
        f"--{flag}",
        metavar="|".join(definition.choices) or metavar,
        multiple=definition.repeated,
        help=definition.help,
    )
