"""The commands that make, check and export datasets."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sslbench.cli import options
from sslbench.cli.options import COUNT, PATH

if TYPE_CHECKING:
    from sslbench.dataset.manifest import Manifest

_folder = click.argument("folder", type=PATH, metavar="DIR")


def _part(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f"{text!r} is not I/N with I from 1 to N, as in 1/4 to 4/4.")
    return int(match[1]), int(match[2])


def counts(manifest: "Manifest") -> str:
    """The clips and shards of a dataset, in a phrase."""
    sizes = {name: split.clips for name, split in manifest.splits.items()}
    shards = sum(len(split.shards) for split in manifest.splits.values())
    noun = "shard" if shards == 1 else "shards"
    return f"{sum(sizes.values()):,} clips ({_each(sizes)}) in {shards:,} {noun}"


def _each(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{split} {clips:,}" for split, clips in sizes.items())


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{max(1, seconds):.0f} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:,.0f} h"


@click.command()
@click.argument("recipe", required=False)
@options.output(help="The folder.  [default: data/NAME]")
@options.overrides
@options.workers
@click.option("--shard-clips", type=COUNT, metavar="N", help="Clips a shard.  [default: 32 MB]")
@click.option("--dry-run", is_flag=True, help="Print clips, size and time, and write nothing.")
@click.option("--part", callback=_part, metavar="I/N", help="Make share I of N (I from 1 to N).")
@click.option("--scheduler", metavar="ADDRESS", help="Render on this Dask scheduler's workers.")
def make_dataset(
    dry_run: bool, part: tuple[int, int] | None, scheduler: str | None, **arguments: Any
) -> None:
    """Make a dataset from a recipe.

    RECIPE is a built-in name (see `sslbench list`) or a TOML file; the default is front10. The same
    command again resumes an interrupted run, and remakes missing or damaged shards.
    """
    from sslbench.build import making
    from sslbench.dataset.manifest import MANIFEST_FILE
    from sslbench.dataset.reader import read_manifest

    if dry_run:
        _dry_run(**arguments)
        return
    folder = making.make_dataset(part=part, scheduler=scheduler, **arguments)
    if (folder / MANIFEST_FILE).exists():
        click.echo(f"{folder}: {counts(read_manifest(folder))}")


def _dry_run(recipe: str | None, overrides: tuple[str, ...], **arguments: Any) -> None:
    from sslbench.build.making import estimate
    from sslbench.build.planning import plan_of
    from sslbench.dataset.space import size_text

    plan = plan_of(recipe, overrides)
    layout, workers, seconds = estimate(plan, **arguments)
    about = plan.description
    click.echo(
        f"Recipe  {about.name} (fingerprint {layout.fingerprint[:12]})\n"
        f"Clips   {sum(plan.sizes.values()):,} ({_each(plan.sizes)})\n"
        f"Audio   {about.channels} channels, {about.samples / about.sample_rate:g} s "
        f"at {about.sample_rate:,} Hz\n"
        f"Size    {size_text(layout.size_bytes)} in {len(layout.jobs):,} shard(s), "
        f"in {layout.folder}\n"
        f"Time    about {_duration(seconds)} with {workers} worker(s)"
    )


@click.command()
@_folder
@click.option("--html", type=PATH, metavar="FILE", help="Also write a page with plots and clips.")
@options.replace(help="Write over a FILE that is there already.")
def inspect(folder: Path, html: Path | None, replace: bool) -> None:
    """Show a dataset's counts, balance and leakage.

    The exit status is 1 if two splits share something that the dataset claims to hold out.
    """
    from sslbench.reports import inspection

    found = inspection.inspect(folder, html, replace=replace)
    click.echo(found)
    if found.leaks:
        raise click.ClickException(f"{folder} leaks: {' '.join(found.leaks)}")


@click.command()
@_folder
def verify(folder: Path) -> None:
    """Name each missing or damaged shard of a dataset."""
    from sslbench.dataset.verify import verify

    click.echo(f"{folder} is intact: {counts(verify(folder))}")


@click.command()
@_folder
@options.output(required=True, help="A new folder.")
@click.option("--split", metavar="NAME", help="Export only this split.  [default: all]")
def export(folder: Path, output: Path, split: str | None) -> None:
    """Write a dataset as WAV files and a sheet of labels."""
    from sslbench.dataset.export import export

    click.echo(export(folder, output, split=split))
