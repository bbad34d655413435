"""The ``reproduce`` command."""

from pathlib import Path
from typing import Any

import click


@click.command()
@click.argument("paper", type=click.Choice(["thesis", "atr"]))
@click.option(
    "--budget",
    type=click.Choice(["quick", "long", "paper"]),
    default="quick",
    show_default=True,
    help="quick: within 20 minutes on two cores. paper: its own sizes and schedule. long: the "
    "thesis's sizes, on a short schedule.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    required=True,
    metavar="DIR",
    help="The folder for the networks and the report.",
)
@click.option("--data", metavar="DIR_OR_RECIPE", help="For atr: what to run on.  [default: atr]")
@click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change that recipe.")
@click.option(
    "--experiment",
    "experiments",
    type=click.IntRange(1, 3),
    multiple=True,
    help="For the thesis: run only this one; give it again for more.",
)
@click.option("--json", "as_json", is_flag=True, help="Print report.json instead of the findings.")
@click.option("--seed", default=0, show_default=True, help="Decides first weights and batches.")
@click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda, cuda:N or mps.")
@click.option("--workers", type=int, help="Processes that make clips; 0 for none.")
def reproduce(output: Path, as_json: bool, **arguments: Any) -> None:
    """Repeat a paper's experiments, and say which findings hold.

    thesis is Van den Bergh (2019): a CNN on raw sines. atr is Amouyal and Rainton (1995): small
    networks on ITD and IAD. The same command goes on with a run that was interrupted.
    """
    from sslbench.papers import reproduce as papers
    from sslbench.papers.report import PAGE_FILE

    report = papers.reproduce(output=output, **arguments)
    click.echo(report.to_json() if as_json else report.to_text())
    click.echo(f"Tables and figures: {output / PAGE_FILE}", err=True)
