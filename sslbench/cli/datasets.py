"""The commands that make, check and export datasets."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from sslbench.dataset.manifest import Manifest

_PATH = click.Path(path_type=Path)


def _part(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f"{text!r} is not I/N with I from 1 to N, as in 1/4 to 4/4.")
    return int(match[1]), int(match[2])


def counts(manifest: "Manifest") -> str:
    """The clips and shards of a dataset, in a phrase."""
    splits = manifest.splits
    each = ", ".join(f"{name} {split.clips:,}" for name, split in splits.items())
    shards = sum(len(split.shards) for split in splits.values())
    total = sum(split.clips for split in splits.values())
    return f"{total:,} clips ({each}) in {shards:,} shard{'s' * (shards > 1)}"


@click.command()
@click.argument("recipe", required=False)
@click.option("-o", "--output", type=_PATH, metavar="DIR", help="The folder.  [default: data/NAME]")
@click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a key of the recipe."
)
@click.option(
    "--workers", type=click.IntRange(1), metavar="N", help="Processes.  [default: one a core]"
)
@click.option(
    "--shard-clips", type=click.IntRange(1), metavar="N", help="Clips a shard.  [default: 32 MB]"
)
@click.option("--dry-run", is_flag=True, help="Print clips, size and time, and write nothing.")
@click.option("--part", callback=_part, metavar="I/N", help="Make share I of N (I from 1 to N).")
@click.option("--scheduler", metavar="ADDRESS", help="Render on this Dask scheduler's workers.")
def make_dataset(
    recipe: str | None,
    output: Path | None,
    overrides: tuple[str, ...],
    workers: int | None,
    shard_clips: int | None,
    dry_run: bool,
    part: tuple[int, int] | None,
    scheduler: str | None,
) -> None:
    """Make a dataset from a recipe.

    RECIPE is a built-in name (see `sslbench list`) or a TOML file; the default is front10. The same
    command again resumes an interrupted run, and remakes missing or damaged shards.
    """
    from sslbench.build import making
    from sslbench.dataset.manifest import MANIFEST_FILE
    from sslbench.dataset.reader import read_manifest

    if dry_run:
        _dry_run(recipe, output, overrides, workers, shard_clips)
        return
    folder = making.make_dataset(
        recipe,
        output,
        overrides=overrides,
        workers=workers,
        shard_clips=shard_clips,
        part=part,
        scheduler=scheduler,
    )
    if (folder / MANIFEST_FILE).exists():
        click.echo(f"{folder}: {counts(read_manifest(folder))}")


def _dry_run(
    recipe: str | None,
    output: Path | None,
    overrides: tuple[str, ...],
    workers: int | None,
    shard_clips: int | None,
) -> None:
    from sslbench.build.making import estimate, plan_of
    from sslbench.dataset.space import size_text

    plan = plan_of(recipe, overrides)
    layout, workers, seconds = estimate(plan, output, workers=workers, shard_clips=shard_clips)
    about = plan.description
    each = ", ".join(f"{split} {clips:,}" for split, clips in plan.sizes.items())
    unit, length = ("s", 1) if seconds < 120 else ("min", 60) if seconds < 7200 else ("h", 3600)
    click.echo(
        f"Recipe  {about.name} (fingerprint {layout.fingerprint[:12]})\n"
        f"Clips   {sum(plan.sizes.values()):,} ({each})\n"
        f"Audio   {about.channels} channels, {about.samples / about.sample_rate:g} s "
        f"at {about.sample_rate:,} Hz\n"
        f"Size    {size_text(layout.size_bytes)} in {len(layout.jobs):,} shard(s), "
        f"in {layout.folder}\n"
        f"Time    about {max(1, seconds / length):,.0f} {unit} with {workers} worker(s)"
    )


@click.command()
@click.argument("folder", type=_PATH, metavar="DIR")
@click.option("--html", type=_PATH, metavar="FILE", help="Also write a page with plots and clips.")
@click.option("--replace", is_flag=True, help="Write over a FILE that is there already.")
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
@click.argument("folder", type=_PATH, metavar="DIR")
def verify(folder: Path) -> None:
    """Name each missing or damaged shard of a dataset."""
    from sslbench.dataset.verify import verify

    click.echo(f"{folder} is intact: {counts(verify(folder))}")


@click.command()
@click.argument("folder", type=_PATH, metavar="DIR")
@click.option("-o", "--output", type=_PATH, required=True, metavar="DIR", help="A new folder.")
@click.option("--split", metavar="NAME", help="Export only this split.  [default: all]")
def export(folder: Path, output: Path, split: str | None) -> None:
    """Write a dataset as WAV files and a sheet of labels."""
    from sslbench.dataset.export import export

    click.echo(export(folder, output, split=split))
