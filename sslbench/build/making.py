"""From a recipe to a folder of shards."""

import logging
import re
import sys
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import xxhash
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from sslbench import __version__
from sslbench.build import claims
from sslbench.build.cluster import run_on_dask
from sslbench.build.jobs import Job, Outcome, stored
from sslbench.build.planning import plan_of
from sslbench.build.workers import run_locally, usable_cores
from sslbench.core.errors import UserError, refuse
from sslbench.core.files import expand_home
from sslbench.core.outputs import check_writable
from sslbench.core.tables import plain
from sslbench.dataset import steering
from sslbench.dataset.manifest import (
    FORMAT_VERSION,
    RECEIVER_FILE,
    SPLITS,
    STEERING_FILE,
    Manifest,
    Shard,
    Split,
)
from sslbench.dataset.plan import Plan
from sslbench.dataset.shards import checksum, clip_bytes
from sslbench.dataset.space import check_space
from sslbench.recipe.loading import Overrides

log = logging.getLogger(__name__)

# Small enough that a small dataset keeps all cores busy, and that an interruption loses little.
_SHARD_BYTES = 32_000_000
_MAX_DEFAULT_SHARD_CLIPS = 2_000
_LABEL_BYTES = 200  # a clip, roughly
_TRIAL_CLIPS, _TRIAL_S = 60, 1.0
_NO_SPACE = (
    "Choose another folder with -o, ask for fewer or shorter clips, or train on "
    "sslbench.stream(), which stores nothing."
)


def make_dataset(
    recipe: Any = None,
    output: str | Path | None = None,
    *,
    overrides: Overrides = (),
    workers: int | None = None,
    shard_clips: int | None = None,
    part: tuple[int, int] | None = None,
    scheduler: str | None = None,
) -> Path:
    """Make a recipe's dataset, or whatever is missing or damaged of it, and return its folder.

    Parameters
    ----------
    recipe
        A built-in recipe's name, a TOML file or a loaded recipe. The default is ``front10``.
    output
        The folder, by default ``data/NAME``. One that holds anything else is refused.
    overrides
        Changes to the recipe: ``["splits.train=100"]`` or ``{"splits.train": 100}``.
    workers
        How many processes render. The default is one for each core.
    shard_clips
        Clips in a shard. The default makes shards of about 32 MB.
    part
        ``(i, n)`` makes the i-th of n shares, counted from 1. The last to end writes the manifest.
    scheduler
        The address of a Dask scheduler whose workers render in place of this machine.
    """
    plan = plan_of(recipe, overrides)
    return build(
        plan, output, workers=workers, shard_clips=shard_clips, part=part, scheduler=scheduler
    )


class Layout(NamedTuple):
    """Where a plan's clips go."""

    folder: Path
    size_bytes: int
    fingerprint: str
    shard_clips: int
    jobs: list[Job]


def split_fingerprints(plan: Plan, splits: Collection[str]) -> tuple[dict[str, str], str]:
    """The fingerprint of each of `splits`, and of them all."""
    each = {split: plan.fingerprint(split) for split in SPLITS if split in splits}
    text = " ".join(f"{split} {plan.sizes[split]} {value}" for split, value in each.items())
    return each, xxhash.xxh3_128_hexdigest(text.encode())


def stored_bytes(plan: Plan, splits: Collection[str]) -> int:
    """About how much disk `splits` take."""
    return sum(plan.sizes[s] for s in splits) * (clip_bytes(plan.description) + _LABEL_BYTES)


def _lay_out(
    plan: Plan, output: str | Path | None, splits: Collection[str], shard_clips: int | None
) -> Layout:
    """Decide the shards and refuse whatever can be refused, without writing."""
    description, size = plan.description, stored_bytes(plan, splits)
    if not splits:
        raise UserError("The recipe has no clips. Give at least one split a size above 0.")
    if output is None:
        output = Path("data", re.sub(r"^\.|[^\w.+-]", "_", description.name) or "dataset")
    folder = expand_home(output)
    check_writable(folder)
    # First, as the fingerprint of a huge recipe takes long.
    check_space(folder, size - claims.shard_bytes(folder), _NO_SPACE)
    fingerprints, fingerprint = split_fingerprints(plan, splits)
    # Every size from the largest split's upwards gives the same shards.
    largest = max(plan.sizes[split] for split in splits)
    asked = None if shard_clips is None else min(shard_clips, largest)
    step = claims.shard_size(folder, claims.identity(description, fingerprint), asked)
    if step is None:
        fitting = max(1, _SHARD_BYTES // clip_bytes(description))
        step = min(fitting, _MAX_DEFAULT_SHARD_CLIPS, largest)
    jobs = [
        Job(folder.absolute(), split, number, range(plan.sizes[split])[start : start + step], value)
        for split, value in fingerprints.items()
        for number, start in enumerate(range(0, plan.sizes[split], step))
    ]
    return Layout(folder, size, fingerprint, step, jobs)


def _check_options(
    workers: int | None, shard_clips: int | None, part: tuple[int, int] | None = None
) -> None:
    problems = []
    for name, count in [("workers", workers), ("shard_clips", shard_clips)]:
        if count is not None and count < 1:
            problems.append(f"{name} is {count}; give 1 or more")
    if part is not None and not 1 <= part[0] <= part[1]:
        problems.append(f"the part is {part[0]}/{part[1]}; parts count from 1, as in 1/4 to 4/4")
    refuse("The dataset cannot be made", problems)


def build(
    plan: Plan,
    output: str | Path | None = None,
    *,
    splits: Collection[str] | None = None,
    workers: int | None = None,
    shard_clips: int | None = None,
    part: tuple[int, int] | None = None,
    scheduler: str | None = None,
) -> Path:
    """Store a plan's clips (of `splits` only, if given). The options are `make_dataset`'s."""
    _check_options(workers, shard_clips, part)
    layout = _lay_out(plan, output, plan.sizes if splits is None else splits, shard_clips)
    folder = layout.folder
    index, parts = (1, 1) if part is None else part
    # The splits' short last shards go last, where they even out the workers.
    jobs = sorted(layout.jobs, key=lambda job: -len(job.indices))[index - 1 :: parts]
    total = sum(len(job.indices) for job in jobs)
    claims.claim(folder, claims.identity(plan.description, layout.fingerprint), layout.shard_clips)
    pace_s = 0.1 if sys.stderr.isatty() else 2.0  # a job's log file keeps every redrawing
    name = plain(plan.description.name)
    try:
        with tqdm(desc=name, total=total, unit="clip", smoothing=0.05, mininterval=pace_s) as bar:
            if scheduler is None:
                outcomes = run_locally(plan, jobs, workers or usable_cores(), bar.update)
            else:
                outcomes = run_on_dask(plan, jobs, scheduler, bar.update)
    except BaseException:
        if part is None:
            claims.release(folder)
        raise
    if kept := sum(not outcome.made for outcome in outcomes):
        log.info("Kept %d finished shards and made %d.", kept, len(outcomes) - kept)
    if shards := _all_shards(plan, layout, outcomes):
        _finish(plan, layout, shards)
    else:
        log.info("Part %d/%d is done. The last part to end completes the dataset.", index, parts)
    return folder


def _all_shards(plan: Plan, layout: Layout, outcomes: list[Outcome]) -> dict[str, Shard] | None:
    """Every shard of the dataset by its path, or None while other parts have some to make."""
    shards = {outcome.shard.file: outcome.shard for outcome in outcomes}
    others = [job for job in layout.jobs if job.file not in shards]
    if not all((job.folder / job.file).exists() for job in reversed(others)):
        return None
    for job in others:
        if (shard := stored(job, plan.description, check=False)) is None:
            return None
        shards[job.file] = shard
    return shards


def _finish(plan: Plan, layout: Layout, shards: dict[str, Shard]) -> None:
    responses = plan.responses()
    arrays, steering_checksum = {RECEIVER_FILE: responses}, None
    if steering.is_needed(plan.description):
        arrays[STEERING_FILE] = steering.pack(plan.tables())
        steering_checksum = checksum({"steering": arrays[STEERING_FILE]})
    splits = {
        split: Split(
            clips=plan.sizes[split],
            fingerprint=fingerprint,
            shards=[shards[job.file] for job in layout.jobs if job.split == split],
            members=plan.members(split),
        )
        for split, fingerprint in {job.split: job.fingerprint for job in layout.jobs}.items()
    }
    manifest = Manifest(
        **dict(plan.description),
        format_version=FORMAT_VERSION,
        sslbench_version=__version__,
        fingerprint=layout.fingerprint,
        receiver_checksum=checksum({"responses": responses}),
        splits=splits,
        steering_checksum=steering_checksum,
    )
    claims.finish(layout.folder, manifest, arrays)


class Forecast(NamedTuple):
    """What making a dataset would take."""

    layout: Layout
    workers: int
    seconds: float


def estimate(
    plan: Plan,
    output: str | Path | None = None,
    *,
    workers: int | None = None,
    shard_clips: int | None = None,
) -> Forecast:
    """Refuse what `build` would refuse, and time a few clips. Nothing is written."""
    _check_options(workers, shard_clips)
    layout = _lay_out(plan, output, plan.sizes, shard_clips)
    split = max(plan.sizes, key=plan.sizes.__getitem__)
    times = [time.perf_counter()]
    with threadpool_limits(1):
        for _ in plan.clips(split, 0, min(plan.sizes[split], _TRIAL_CLIPS)):
            times.append(time.perf_counter())
            if len(times) > 3 and times[-1] - times[1] > _TRIAL_S:
                break
    # The first clip also pays for the tables and kernels, which is done once.
    start_s = times[1] - times[0]
    clip_s = (times[-1] - times[1]) / max(1, len(times) - 2)
    workers = min(workers or usable_cores(), len(layout.jobs))
    longest = max(layout.shard_clips, sum(plan.sizes.values()) / workers)
    return Forecast(layout, workers, start_s + clip_s * longest)
