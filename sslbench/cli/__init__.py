"""The ``sslbench`` command.

Command modules import the rest of the package inside their functions, so that help is instant.
"""

import logging
from typing import Any

import click

from sslbench import __version__
from sslbench.cli import catalogue, datasets, importing, listening, publishing, scores, training
from sslbench.core.errors import UserError

_COMMANDS = [
    datasets.make_dataset,
    importing.import_,
    datasets.inspect,
    datasets.verify,
    datasets.export,
    scores.evaluate,
    scores.compare,
    publishing.report,
    training.train,
    training.reproduce,
    publishing.submit,
    publishing.leaderboard,
    listening.locate,
    listening.live,
    catalogue.list_,
    catalogue.new,
]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of a study, not of the alphabet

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


@click.group(
    cls=_Commands, commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="sslbench")
def main() -> None:
    """Make sound-localisation datasets, score models on them and publish the scores."""
    log = logging.getLogger("sslbench")
    log.handlers = [_Notes()]
    log.setLevel(logging.INFO)
