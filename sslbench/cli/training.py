"""``train`` and ``reproduce``."""

import shlex
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import click

from sslbench.cli import options


def _tuned_for(device: str) -> AbstractContextManager[None]:
    """Retune the allocator for training on the CPU. Only here is the whole process ours."""
    from sslbench.training import hardware

    return hardware.memory_kept() if hardware.choose_device(device).type == "cpu" else nullcontext()


@click.command()
@click.argument("model")
@options.data(
    multiple=True,
    help="What to train on; give it again to mix.  [default: the model's choice, or front10]",
)
@options.output(help="The folder to write.  [default: trained/MODEL]")
@options.overrides
@options.for_model
@click.option("--steps", type=int, help="Train for this many batches.")
@click.option("--minutes", type=float, help="Train for this long; the schedule fits itself in.")
@click.option("--batch-size", type=int, help="Examples a step.  [default: the model's choice]")
@options.training
@click.option("--float32", is_flag=True, help="Use no bfloat16.")
def train(**arguments: Any) -> None:
    """Train a baseline, or a model file of your own.

    The output folder is then a MODEL for `evaluate`. The same command goes on with a run that was
    interrupted.
    """
    from sslbench.training import trainer
    from sslbench.training.trained_folder import read_record

    with _tuned_for(arguments["device"]):
        folder = trainer.train(**arguments)
    record = read_record(folder)
    names = ", ".join(source["name"] for source in record["trained_on"])
    click.echo(
        f"Trained {record['model']} ({record['parameters']:,} parameters) on {names}: "
        f"{record['steps']:,} steps in {record['seconds']:,.0f} s."
    )
    if record["kept_score"] is None:
        click.echo("There was nothing to validate on, so the last weights were kept.")
    else:
        click.echo(
            f"Kept the weights of step {record['kept_step']:,}, "
            f"with a validation score of {record['kept_score']:.4g}."
        )
    click.echo(f"Score it with: sslbench evaluate {shlex.quote(str(folder))} --data DIR_OR_RECIPE")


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
@options.output(required=True, help="The folder for the networks and the report.")
@options.data(help="For atr: what to run on.  [default: atr]")
@options.overrides
@click.option(
    "--experiment",
    "experiments",
    type=click.IntRange(1, 3),
    multiple=True,
    help="For the thesis: run only this one; give it again for more.",
)
@options.as_json(help="Print report.json instead of the findings.")
@options.training
def reproduce(output: Path, as_json: bool, **arguments: Any) -> None:
    """Repeat a paper's experiments, and say which findings hold.

    thesis is Van den Bergh (2019): a CNN on raw sines. atr is Amouyal and Rainton (1995): small
    networks on ITD and IAD. The same command goes on with a run that was interrupted.
    """
    from sslbench.papers import reproduce as papers
    from sslbench.papers.report import PAGE_FILE

    with _tuned_for(arguments["device"]):
        report = papers.reproduce(output=output, **arguments)
    click.echo(report.to_json() if as_json else report.to_text())
    click.echo(f"Tables and figures: {output / PAGE_FILE}", err=True)
