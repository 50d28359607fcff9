"""The entry point: it finds the commands, and turns a user's error into one line."""

import logging
import pkgutil
import sys
from importlib import import_module
from typing import Any

import click

from hsom_ros import __version__
from hsom_ros.cli import commands
from hsom_ros.common.errors import InputError, RunFailed
from hsom_ros.common.text import printable, printable_lines

INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return import_module(f"{commands.__name__}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, RunFailed) as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has left.
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            raise click.ClickException(printable(cause)) from None
        except KeyboardInterrupt:
            click.echo("\nStopped.", err=True)
            ctx.exit(INTERRUPTED)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(printable_lines(self.format(record).split("\n")), file=sys.stderr)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Example: hsom tiger --stem 2",
)
@click.version_option(__version__, prog_name="hsom")
def main() -> None:
    """Learn the rhythm of a robot's signals: online, without labels or a GPU."""
    logger = logging.getLogger("hsom_ros")
    logger.handlers = [_StderrHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
