"""The unit of work, one shard. This process, workers and a cluster all run the same function."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from sslbench.core import files
from sslbench.core.errors import UserError
from sslbench.dataset.manifest import Description, Shard
from sslbench.dataset.plan import Clip, Plan
from sslbench.dataset.shards import Damaged, read_shard, shard_name, write_shard

Progress = Callable[[int], object]  # told how many more clips are done
_REPORT_S = 0.1


class Job(NamedTuple):
    """One shard of one split."""

    folder: Path
    split: str
    number: int
    indices: range
    fingerprint: str  # of the split

    @property
    def file(self) -> str:
        """The shard's path within the dataset."""
        return shard_name(self.split, self.number)


class Outcome(NamedTuple):
    """A finished job."""

    shard: Shard
    made: bool  # False if it was there already


def stored(job: Job, description: Description, *, check: bool = True) -> Shard | None:
    """The job's shard, if it is there and undamaged. `check` is `read_shard`'s."""
    path = job.folder / job.file
    if path.is_symlink():  # the reader may refuse it
        return None
    try:
        contents = read_shard(path, description, check=check)
        held = range(contents.first_clip, contents.first_clip + contents.clips)
        if (contents.fingerprint, held) != (job.fingerprint, job.indices):
            return None
    except Damaged:
        return None
    return Shard(file=job.file, clips=contents.clips, checksum=contents.checksum)


class _Overtaken(Exception):
    """Another run finished the shard first."""


def run_job(plan: Plan, job: Job, progress: Progress) -> Outcome:
    """Render and write a shard, unless it is there. Any number of runs may do so at once."""
    description, path = plan.description, job.folder / job.file
    if shard := stored(job, description):
        progress(shard.clips)
        return Outcome(shard, made=False)
    try:
        with threadpool_limits(1), files.replacing(path) as partial:
            clips = _reported(plan, job, progress)
            checksum = write_shard(partial, clips, description, job.indices, job.fingerprint)
            # The other run's copy may be in a manifest by now, and its last bits may differ.
            if stored(job, description):
                raise _Overtaken
    except BrokenPipeError:
        raise  # whoever asked for the shard has gone
    except (OSError, _Overtaken) as error:
        if shard := stored(job, description):
            return Outcome(shard, made=False)
        raise UserError(
            f"{path} could not be made: {error}. Finished shards are kept: remove the cause, and "
            "give the same command again."
        ) from error
    return Outcome(Shard(file=job.file, clips=len(job.indices), checksum=checksum), made=True)


def _reported(plan: Plan, job: Job, progress: Progress) -> Iterator[Clip]:
    done, reported, due = 0, 0, 0.0
    try:
        for clip in plan.clips(job.split, job.indices.start, job.indices.stop):
            yield clip
            done += 1
            now = time.monotonic()
            if now >= due or done == len(job.indices):
                progress(done - reported)
                reported, due = done, now + _REPORT_S
    except Exception as error:
        error.add_note(f"It happened at clip {job.indices.start + done} of the {job.split} split.")
        raise
