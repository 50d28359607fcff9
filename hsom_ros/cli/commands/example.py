"""hsom example"""

import shlex

import click

from hsom_ros.common.text import printable_lines
from hsom_ros.envs.crawler_config import CRAWLER_JOINTS


@click.command("example", epilog="Example: hsom example && hsom replay example_bag")
@click.argument("path", required=False)
@click.option("--healthy", is_flag=True, help="Leave the fault out.")
@click.option(
    "--joint",
    type=click.Choice(CRAWLER_JOINTS.names, case_sensitive=False),
    default="elbow",
    help="The joint that fails. By default, the elbow.",
)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Another run.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier example there.")
def command(path: str | None, healthy: bool, joint: str, seed: int, overwrite: bool) -> None:
    """Write a small bag of a simulated crawler, with a fault in it.

    PATH is the bag's folder. By default it is example_bag, or healthy_bag with --healthy.
    """
    from hsom_ros.replay.example import FAULT_AT, SECONDS, write_example

    path = path or ("healthy_bag" if healthy else "example_bag")
    write_example(path, None if healthy else joint, seed, overwrite)
    fault = f"From {FAULT_AT} s on, its {joint} moves only a quarter as far."
    lines = [
        f"Wrote {path}: {SECONDS} s of a crawler's /joint_states. "
        + ("Nothing goes wrong in it." if healthy else fault),
        f"Next: hsom replay {shlex.quote(path)}",
    ]
    click.echo(printable_lines(lines))
