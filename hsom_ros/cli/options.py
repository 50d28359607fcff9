"""Flags that follow from `Settings`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from hsom_ros.common.settings import Definition, Settings, definition_at, definitions

Command = Callable[..., Any]


def settings_options(kind: type[Settings], *names: str) -> Callable[[Command], Command]:
    """Give a command `--config FILE` and a flag for each of `names`, and pass it `settings`.

    A name with dots is a setting in a section, and its flag is the last part. With no names, each
    setting outside a section gets a flag. Flags win over the file.
    """
    paths = names or [name for name, item in definitions(kind).items() if not item.nested]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_settings(config: str | None, **arguments: Any) -> Any:
            from hsom_ros.common.config_file import read_config

            given = {path: arguments.pop(path.rpartition(".")[2]) for path in paths}
            overrides = {path: value for path, value in given.items() if value not in (None, ())}
            return command(settings=read_config(kind, config, overrides), **arguments)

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
