"""The options that several commands share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]

PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)

# Each command adds its own help or default to these: ``@options.data(help="What to score on.")``.
output = partial(click.option, "-o", "--output", type=PATH, metavar="DIR")
data = partial(click.option, "--data", metavar="DIR_OR_RECIPE")
as_json = partial(click.option, "--json", "as_json", is_flag=True)
replace = partial(click.option, "--replace", is_flag=True)
device = partial(
    click.option, "--device", show_default=True, help="auto, cpu, cuda, cuda:N or mps."
)


def together(*options: Decorator) -> Decorator:
    """One decorator that adds all of `options`, in their order."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


results = click.argument("results", metavar="RESULT...", nargs=-1, required=True)
overrides = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a key of the recipe."
)
for_model = click.option(
    "--option", "options", multiple=True, metavar="KEY=VALUE", help="For the model."
)
workers = click.option(
    "--workers", type=COUNT, metavar="N", help="Processes.  [default: one a core]"
)
training = together(
    click.option("--seed", default=0, show_default=True, help="Decides first weights and batches."),
    device(default="auto"),
    click.option("--workers", type=int, help="Processes that make clips; 0 for none."),
)
receiver_file = click.option(
    "--receiver",
    "receiver_file",
    type=PATH,
    metavar="FILE",
    help="What recorded: a SOFA file, or a TOML file with a [receiver] table.",
)
# What made a recording, and which of its channels to hear.
receiver = together(
    click.option(
        "--channels",
        type=int,
        nargs=2,
        metavar="N N...",
        help="The input's channels to use, from 0: left and right, or in the receiver's order.",
    ),
    click.option(
        "--invert-channel", type=int, metavar="N", help="Turn back a channel of reversed polarity."
    ),
    click.option("--head", metavar="NAME", help="kemar, sphere, sadie-NNN or a SOFA file."),
    click.option(
        "--mic-spacing",
        "mic_spacing_m",
        type=float,
        metavar="METRES",
        help="Two open microphones, this far apart.",
    ),
)
