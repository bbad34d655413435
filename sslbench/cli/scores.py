"""``evaluate`` and ``compare``."""

from typing import Any

import click

from sslbench.cli import options
from sslbench.cli.options import COUNT
from sslbench.core.tables import FORMATS, Format


@click.command()
@click.argument("model")
@options.data(help="What to score on.  [default: front10]")
@click.option("--split", help="train, val or test.  [default: test]")
@options.overrides
@options.output(help="Write result.json and predictions.csv here.")
@options.replace(help="Write over a result of another model or dataset.")
@click.option("--allow-overlap", is_flag=True, help="Score a model on what it was trained on.")
@options.as_json(help="Print result.json instead of tables.")
@options.for_model
@options.device(default="cpu")
@click.option("--batch-size", type=COUNT, help="Clips a call.  [default: up to 64]")
@click.option("--window-s", type=float, help="With frame labels: how much the model hears at once.")
@click.option("--causal", is_flag=True, help="With frame labels: hear nothing past a frame's end.")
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
    if as_json:
        click.echo(result.to_json())
        for hint in result.hints:
            click.echo(f"Hint: {hint}", err=True)
    else:
        click.echo(summary(result))


@click.command()
@options.results
@click.option("--format", type=click.Choice(FORMATS), default="text", show_default=True)
@click.option("--metric", help="What to rank by.  [default: the results' headline]")
def compare(results: tuple[str, ...], format: Format, metric: str | None) -> None:
    """Rank results, with paired differences.

    Each RESULT is a folder that `evaluate -o` wrote, all on the same data.
    """
    from sslbench.scoring import comparison

    click.echo(comparison.compare(results, metric=metric).render(format))
