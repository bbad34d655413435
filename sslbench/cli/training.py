"""The ``train`` command."""

import shlex
from pathlib import Path
from typing import Any

import click


@click.command()
@click.argument("model")
@click.option(
    "--data",
    multiple=True,
    metavar="DIR_OR_RECIPE",
    help="What to train on; give it again to mix.  [default: the model's choice, or front10]",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="The folder to write.  [default: trained/MODEL]",
)
@click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change the recipe.")
@click.option("--option", "options", multiple=True, metavar="KEY=VALUE", help="For the model.")
@click.option("--steps", type=int, help="Train for this many batches.")
@click.option("--minutes", type=float, help="Train for this long; the schedule fits itself in.")
@click.option("--batch-size", type=int, help="Examples a step.  [default: the model's choice]")
@click.option("--seed", default=0, show_default=True, help="Decides first weights and batches.")
@click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda, cuda:N or mps.")
@click.option("--workers", type=int, help="Processes that make clips; 0 for none.")
@click.option("--float32", is_flag=True, help="Use no bfloat16.")
def train(model: str, data: tuple[str, ...], output: Path | None, **others: Any) -> None:
    """Train a baseline, or a model file of your own.

    The output folder is then a MODEL for `evaluate`. The same command goes on with a run that was
    interrupted.
    """
    from sslbench.training import trainer
    from sslbench.training.trained_folder import read_record

    folder = trainer.train(model, data, output, **others)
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
