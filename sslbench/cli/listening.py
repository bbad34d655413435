"""``locate`` and ``live``."""

from typing import Any

import click

from sslbench.cli import options
from sslbench.cli.channels import TakesChannels
from sslbench.cli.options import PATH

_COLUMNS = (">9", ">9", ">11", "<11", ">11", ">13")  # of the table of sounds
_WAIT_S = 20.0  # for a file's page: time enough to open it, and a script goes on by itself
_shared = options.together(
    click.option("--model", metavar="MODEL", help="[default: binaural-net; srp-phat for arrays]"),
    click.option("--front", is_flag=True, help="Every source is in the frontal half."),
    options.receiver,
    options.receiver_file,
    options.as_json(help="Print a JSON object for each hop."),
    click.option("--csv", "as_csv", is_flag=True, help="Print a CSV row for each hop."),
    options.output(metavar="FILE", help="A new .csv or .jsonl file."),
    click.option("--hop-s", type=float, help="The time between answers.  [default: 0.1]"),
    click.option("--window-s", type=float, help="How much the model hears at once."),
    click.option("--no-gate", is_flag=True, help="Answer in room tone and hiss too."),
    options.for_model,
    options.device(default="cpu"),
)


def _arguments(as_json: bool, as_csv: bool, no_gate: bool, **given: Any) -> dict[str, Any]:
    """The options as the API takes them."""
    from sslbench.live.records import writer

    if as_json and as_csv:
        raise click.UsageError("Give --json or --csv, not both. -o FILE can take the other.")
    given["receiver"] = given.pop("receiver_file")
    arguments = {name: value for name, value in given.items() if value is not None}
    if as_json or as_csv:
        arguments["on_estimate"] = writer(click.echo, "json" if as_json else "csv")
    return arguments | {"gate": not no_gate}


@click.command(cls=TakesChannels)
@click.argument("file", type=PATH)
@_shared
@click.option("--plot", type=PATH, metavar="FILE", help="Draw a new .png, .svg or .pdf file.")
def locate(**given: Any) -> None:
    """Find the direction of each sound in a recording.

    FILE has the left ear in its first channel and the right in its second, or the channels of
    --receiver. Azimuth is 0° ahead and positive to the left; silence has none. MODEL is a
    baseline's name (see `sslbench list`), a .py file or a folder that `train` wrote.
    """
    from sslbench.live import locate as module

    arguments = _arguments(**given)
    track = module.locate(**arguments)
    if "on_estimate" not in arguments:
        click.echo(track.summary())


@click.command(cls=TakesChannels)
@click.option("--input", metavar="FILE", help="A file to hear in real time; - for raw samples.")
@click.option("--card", metavar="NAME", help="A sound card's number, or part of its name.")
@click.option("--list-cards", is_flag=True, help="List the sound cards, and stop.")
@click.option("--sample-rate", type=int, metavar="HZ", help="Of raw samples, or for the card.")
@click.option(
    "--sample-format",
    type=click.Choice(["s16", "s24", "s32", "f32"]),
    help="Of raw samples, little-endian.  [default: s16]",
)
@click.option(
    "--input-channels", type=int, metavar="N", help="Of raw samples.  [default: the receiver's]"
)
@_shared
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="The display's.  [default: any free one]",
)
@click.option("--no-display", is_flag=True, help="Serve no display.")
def live(list_cards: bool, no_display: bool, port: int, **given: Any) -> None:
    """Follow a sound as it happens, with a display in the browser.

    It listens to the default sound card unless told otherwise, and prints each sound when that has
    ended. The display's address is printed at the start, and only this computer can open it. A
    file waits up to 20 s for that, unless --json or --csv is given.
    """
    from sslbench.live import events, inputs, listen

    if list_cards:
        click.echo(inputs.list_cards())
        return
    arguments = _arguments(**given)
    headed = False

    def show(event: events.Event) -> None:
        nonlocal headed
        cells = event.cells()
        if not headed:
            click.echo("  ".join(map(format, cells.keys(), _COLUMNS)))
        click.echo("  ".join(map(format, cells.values(), _COLUMNS)))
        headed = True

    if "on_estimate" not in arguments:
        arguments |= {"on_event": show, "wait_s": _WAIT_S}
    listen.listen(port=None if no_display else port, **arguments)
