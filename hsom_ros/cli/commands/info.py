"""hsom info"""

import json
from pathlib import Path

import click

from hsom_ros.cli.commands.replay import msg_path_option
from hsom_ros.common.text import printable_lines


@click.command("info", epilog="Example: hsom info my_bag")
@click.argument("path", metavar="INPUT")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@msg_path_option
def command(path: str, as_json: bool, msg_folders: tuple[str, ...]) -> None:
    """Describe a bag, a PX4 log, a table, a saved model or a folder of checkpoints."""
    from hsom_ros.replay.info import describe

    facts, lines = describe(Path(path), msg_folders)
    click.echo(json.dumps(facts) if as_json else printable_lines(lines))
