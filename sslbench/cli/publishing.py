"""``report``, ``submit`` and ``leaderboard``."""

from pathlib import Path
from typing import Any

import click

from sslbench.cli import options
from sslbench.cli.options import COUNT, PATH

_folder = click.argument("folder", type=PATH, default="leaderboard")


@click.command()
@click.argument("result", type=PATH)
@options.output(help="[default: RESULT/report]")
@click.option("--model", metavar="MODEL", help="Run it again, for error against clip length.")
@options.data(help="The dataset, if it has moved or is gone.")
@options.device(default="cpu")
@options.replace(help="Replace another or a fuller report.")
def report(**arguments: Any) -> None:
    """Write a page and vector figures about one result.

    RESULT is a folder that `evaluate -o` wrote. No model is run unless --model names it.
    """
    from sslbench.reports import result_page

    click.echo(f"Wrote {result_page.report(**arguments)}, with SVG and PDF figures beside it.")


@click.command()
@options.results
@click.option("--to", type=PATH, default="leaderboard", show_default=True, metavar="DIR")
@click.option("--name", help="The entry's name.  [default: the model's]")
@click.option("--authors", help="[default: git's user.name]")
@click.option("--link", metavar="URL", help="To the paper or the code.")
@click.option("--training-data", default="Not stated", help="All that the model learnt from.")
@click.option("--hardware", help="What the model was timed on, such as 'Apple M2, one core'.")
@click.option("--track", help="On a private board, a name for new data.  [default: the dataset's]")
@options.replace(help="Replace your earlier result on the same track.")
@click.option("--previous-authors", help="The entry's authors now, to correct them to --authors.")
def submit(**arguments: Any) -> None:
    """Check results and add them to a leaderboard.

    Each RESULT is a folder that `evaluate -o` wrote. The official board takes only official
    tracks. A new folder after --to becomes a private board, for any dataset.
    """
    from sslbench.leaderboard import entries

    for folder in entries.submit(**arguments):
        click.echo(f"Wrote {folder}")


@click.group()
def leaderboard() -> None:
    """Check a leaderboard, or build its site."""


@leaderboard.command()
@_folder
@click.option("--base", type=PATH, metavar="DIR", help="The board before a submission.")
def check(folder: Path, base: Path | None) -> None:
    """Score every entry again from its predictions.

    It needs no audio and runs no submitted code. With --base, it also fails if anything was done
    besides adding entries and results.
    """
    from sslbench.leaderboard.check import check_leaderboard

    checked = check_leaderboard(folder, base=base)
    click.echo(
        f"{folder} is sound. Entries: {len({each.slug for each in checked})}. Results re-scored: "
        f"{len(checked)}, of which reproduced: {sum(bool(each.mark) for each in checked)}."
    )


@leaderboard.command()
@_folder
@options.output(default="site", show_default=True)
def build(folder: Path, output: Path) -> None:
    """Check the board, write its site and print the headline table."""
    from sslbench.leaderboard import site

    index = site.build_leaderboard(folder, output)
    click.echo(index.with_name(site.HEADLINE).read_text(encoding="utf-8"), nl=False)
    click.echo(f"Wrote {index}", err=True)


@leaderboard.command()
@click.argument("result", type=PATH)
@click.argument("model")
@options.data(help="The dataset of a private track.")
@click.option("--option", "options", multiple=True, metavar="KEY=VALUE", help="Over the entry's.")
@options.device(default="cpu")
def reproduce(**arguments: Any) -> None:
    """For maintainers: rerun a model, and mark its result.

    RESULT is a folder BOARD/entries/ENTRY/TRACK. MODEL's code is run as it is, so read it first.
    """
    from sslbench.leaderboard.reproducing import reproduce_result

    mark = reproduce_result(**arguments)
    how = f"{mark.agreement:.1%} of answers agree"
    if mark.random:
        how = "the model is random, and its score agrees"
    click.echo(f"Marked {arguments['result']} as reproduced: {how}.")


@leaderboard.command()
@click.argument("data", metavar="DIR_OR_RECIPE")
@_folder
@click.option("--version", type=COUNT, default=1, show_default=True)
def freeze(**arguments: Any) -> None:
    """For maintainers: make a test split a track.

    A frozen version is never altered; changed data needs a higher --version.
    """
    from sslbench.leaderboard import freezing

    track = freezing.freeze(**arguments)
    click.echo(f"Version {track.record.version} of {track.name} is frozen in {track.folder}")
