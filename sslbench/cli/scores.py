"""``evaluate`` and ``compare``."""

from pathlib import Path
from typing import Any

import click

from sslbench.core.tables import FORMATS, Format


@click.command()
@click.argument("model")
@click.option("--data", metavar="DIR_OR_RECIPE", help="What to score on.  [default: front10]")
@click.option("--split", help="train, val or test.  [default: test]")
@click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change the recipe.")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Write result.json and predictions.csv here.",
)
@click.option("--replace", is_flag=True, help="Write over a result of another model or dataset.")
@click.option("--allow-overlap", is_flag=True, help="Score a model on what it was trained on.")
@click.option("--json", "as_json", is_flag=True, help="Print result.json instead of tables.")
@click.option("--option", "options", multiple=True, metavar="KEY=VALUE", help="For the model.")
@click.option("--device", default="cpu", show_default=True, help="auto, cpu, cuda, cuda:N or mps.")
@click.option("--batch-size", type=click.IntRange(min=1), help="Clips a call.  [default: up to 64]")
@click.option("--window-s", type=float, help="With frame labels: how much the model hears at once.")
@click.option("--dcase", is_flag=True, help="With frame labels: also write DCASE files under DIR.")
@click.option("--name", help="The model's name in tables.")
def evaluate(as_json: bool, **arguments: Any) -> None:
    """Score a model on a dataset.

    MODEL is a baseline's name (see `sslbench list`), a .py file, a folder that `train` wrote, a CSV
    of predictions, or an earlier result, which is scored again on its own data. A model's code is
    run as it is, so evaluate only files that you trust.
    """
    from sslbench.scoring import evaluation
    from sslbench.scoring.summary import summary

    result = evaluation.evaluate(**arguments)
    click.echo(result.to_json() if as_json else summary(result))
    for hint in result.hints if as_json else ():
        click.echo(f"Hint: {hint}", err=True)


@click.command()
@click.argument("results", metavar="RESULT...", nargs=-1, required=True)
@click.option("--format", type=click.Choice(FORMATS), default="text", show_default=True)
@click.option("--metric", help="What to rank by.  [default: mae_deg, or ospa_deg with frames]")
def compare(results: tuple[str, ...], format: Format, metric: str | None) -> None:
    """Rank results, with paired differences.

    Each RESULT is a folder that `evaluate -o` wrote, all on the same data.
    """
    from sslbench.scoring import comparison

    click.echo(comparison.compare(results, metric=metric).render(format))
