"""The command that imports recordings."""

from pathlib import Path
from typing import Any

import click

from sslbench.cli import options
from sslbench.cli.channels import TakesChannels
from sslbench.cli.datasets import counts
from sslbench.cli.options import PATH


@click.command("import", cls=TakesChannels)
@click.argument("folder", type=PATH)
@options.output(required=True, help="The new dataset.")
@click.option("--labels", type=PATH, metavar="SHEET", help="A CSV with file and azimuth_deg.")
@click.option("--pattern", help="Labels in the paths: '{kind}/{azimuth}deg/{group}.wav'.")
@click.option(
    "--frames", type=PATH, metavar="SHEET", help="A CSV with file, frame, source and azimuth_deg."
)
@click.option("--frame-s", type=float, metavar="SECONDS", help="The length of those frames.")
@click.option(
    "--corpus",
    type=click.Choice(["locata", "starss"], case_sensitive=False),
    help="FOLDER is this public corpus. starss also reads TAU 2019 and 2021.",
)
@click.option("--array", type=str.lower, metavar="NAME", help="Which of its arrays, or foa or mic.")
@click.option(
    "--scored", metavar="LIST", help="Such as azimuth,elevation,distance.  [default: azimuth]"
)
@click.option(
    "--azimuth-positive",
    type=click.Choice(["left", "right"], case_sensitive=False),
    help="The side on which your angles rise.  [default: left]",
)
@click.option(
    "--azimuth-front",
    "azimuth_front_deg",
    type=float,
    metavar="DEG",
    help="Your label for straight ahead.  [default: 0]",
)
@options.receiver_file
@options.receiver
@click.option("--swap-channels", is_flag=True, help="The first channel is the right ear.")
@click.option("--keep-labels", is_flag=True, help="Keep labels that the audio opposes.")
@click.option(
    "--clip-s", type=float, metavar="SECONDS", help="A clip's length.  [default: 1; a corpus's, 10]"
)
@click.option(
    "--cut",
    type=click.Choice(["activity", "onsets", "peaks", "all"]),
    help="Wherever there is sound, one clip a clap, ten a file, or all of it.  [default: activity]",
)
@click.option("--sample-rate", type=int, metavar="HZ", help="[default: the files' lowest]")
@click.option(
    "--group-by", type=click.Choice(["file"]), help="No two files share a speaker or a sentence."
)
@click.option("--test-only", is_flag=True, help="Put everything in the test split.")
@click.option("--skip-unusable", is_flag=True, help="Name faulty files and go on without them.")
@click.option("--seed", type=int, metavar="N", help="Decides each group's split.  [default: 1]")
@options.overrides
@options.workers
def import_(
    folder: Path, output: Path, receiver_file: Path | None, scored: str | None, **settings: Any
) -> None:
    """Make a dataset from recordings at known angles.

    The files in FOLDER are checked against their labels, cut where there is sound, and split so
    that no group is in two splits. Name the groups with {group} or a column, or give --group-by
    file or --test-only. The files are never changed. DIR also gets a recipe.toml to edit, and the
    same command again resumes an interrupted run. A folder made by export needs no options.
    """
    from sslbench.build.importing import import_recordings
    from sslbench.dataset.reader import read_manifest

    targets = scored.replace(",", " ").split() if scored else None
    given = {key: value for key, value in settings.items() if value is not False}
    made = import_recordings(folder, output, receiver=receiver_file, scored=targets, **given)
    click.echo(f"{made}: {counts(read_manifest(made))}")
