"""The page of commands and launch files."""

from collections.abc import Iterator
from typing import get_type_hints

import click

from docs.generate.markdown import codes, joined, plain, table
from docs.generate.settings import declared_by, graphs, link, reachable
from hsom_ros.cli.main import main
from hsom_ros.common.settings import definitions

INTRODUCTION = """\
`hsom COMMAND --help` prints the same. `python -m hsom_ros` works in place of `hsom`. A flag
that is a [setting](settings.md) is described there, and one that is true or false also has a
`--no-` form."""

LAUNCH = """\
`ros2 launch hsom_ros FILE NAME:=VALUE`, and `-s` lists the arguments. Each file takes
`config:=FILE`, `params_file:=FILE`, [`required`](ros.md#in-a-robots-launch-file), and each setting
of its tables that is not a section."""


def all_commands() -> dict[str, click.Command]:
    context = click.Context(main)
    return {name: main.get_command(context, name) for name in main.list_commands(context)}


def page() -> str:
    commands = all_commands()
    index = [
        (f"[`hsom {name}`](#hsom-{name})", plain(command.get_short_help_str(200)))
        for name, command in commands.items()
    ]
    sections = [part for name, command in commands.items() for part in _section(name, command)]
    launch = ["## Launch files", LAUNCH, table(["File", "Tables", "Also"], _launch_rows())]
    return joined("Commands", [INTRODUCTION, table(["Command", "Job"], index), *sections, *launch])


def _section(name: str, command: click.Command) -> Iterator[str]:
    context = click.Context(command)
    yield f"## hsom {name}"
    usage = " ".join(["hsom", name, *command.collect_usage_pieces(context)])
    yield f"`{usage}`"
    yield plain(command.help.partition("\n\n")[2])
    examples = command.epilog.partition("Example:")[2].splitlines()
    yield "\n".join(["```bash", *map(str.strip, examples), "```"])

    kind = get_type_hints(command.callback).get("settings")
    tables = {
        (item.name, item.help): declared_by(owner, item.name)
        for owner in (reachable(kind) if kind else ())
        for item in definitions(owner).values()
    }
    own, derived = [], {}
    for option in command.params:
        if isinstance(option, click.Option):
            if owner := tables.get((option.name, option.help)):
                derived.setdefault(owner, []).append(option.opts[0])
            else:
                own.append((f"`{option.get_help_record(context)[0]}`", plain(option.help)))
    own += [
        (codes(flags), f"See {link(owner, 'settings.md')}.") for owner, flags in derived.items()
    ]
    yield table(["Flag", "Meaning"], own)


def _launch_rows() -> Iterator[tuple[str, str, str]]:
    for graph, kind in graphs().items():
        owners = dict.fromkeys(declared_by(kind, name) for name in reversed(definitions(kind)))
        lifted = codes(path.rpartition(".")[2] for path in kind.lifted)
        more = [f"`{name}`: {plain(meaning)}" for name, meaning in kind.spellings.items()]
        more += [f"From its sections: {lifted}."] * bool(lifted)
        links = ", ".join(link(owner, "settings.md") for owner in owners)
        yield f"`{graph}.launch.py`", links, " ".join(more)
