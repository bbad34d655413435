"""The ``sslbench`` command.

Command modules import the rest of the package inside their functions, so that help is instant.
"""

import logging
from importlib import import_module
from typing import Any

import click

from sslbench import __version__
from sslbench.core.errors import UserError

# Command name: the module of this package that defines it, and the function's name there.
_COMMANDS = {
    "make-dataset": ("datasets", "make_dataset"),
    "import": ("importing", "import_"),
    "inspect": ("datasets", "inspect"),
    "verify": ("datasets", "verify"),
    "export": ("datasets", "export"),
    "evaluate": ("scores", "evaluate"),
    "compare": ("scores", "compare"),
    "report": ("publishing", "report"),
    "train": ("training", "train"),
    "reproduce": ("papers", "reproduce"),
    "submit": ("publishing", "submit"),
    "leaderboard": ("publishing", "leaderboard"),
    "locate": ("listening", "locate"),
    "live": ("listening", "live"),
    "list": ("catalogue", "list_"),
    "new": ("catalogue", "new"),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, function = _COMMANDS[cmd_name]
        return getattr(import_module(f"sslbench.cli.{module}"), function)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe leaves
        except (UserError, OSError) as error:
            raise click.ClickException(str(error)) from error


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="sslbench")
def main() -> None:
    """Make sound-localisation datasets, score models on them and publish the scores."""
    log = logging.getLogger("sslbench")
    log.handlers = [_Notes()]
    log.setLevel(logging.INFO)
