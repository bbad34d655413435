"""From plans to torch: the endless stream, batches of chosen clips, and workers to render them."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any, TypeVar

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader, Dataset, IterableDataset, get_worker_info

from sslbench.build import workers as processes
from sslbench.build.planning import plan_of
from sslbench.core import seeds
from sslbench.core.errors import UserError, refuse
from sslbench.dataset.plan import Clip, Plan
from sslbench.recipe.loading import Overrides

T = TypeVar("T")

PREFETCH = 2  # how many steps each worker of `in_workers` has under way
_BLOCK = 256  # clips planned at once; every worker of every rank takes blocks in turn
# A seed chooses where to begin among the plan's indices, and each epoch has a stretch of its own.
# Together they stay below 2**60.
_ORIGINS, _EPOCHS, _EPOCH_CLIPS = 2**59, 2**23, 2**36


class Stream(IterableDataset):
    """The clips of one split, without end. See `stream`."""

    def __init__(
        self,
        plan: Plan,
        split: str = "train",
        *,
        seed: int = 0,
        epoch: int = 0,
        start: int = 0,
        batch_size: int = 1,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        problems = []
        if split not in plan.sizes:
            problems.append(f"the recipe has no {split!r} split; it has {', '.join(plan.sizes)}")
        if batch_size < 1 or start < 0 or start % batch_size:
            problems.append(f"start is {start}; give 0 or more whole batches of {batch_size} clips")
        if (rank, world_size) != (None, None) and rank not in range(world_size or 0):
            problems.append(f"rank is {rank} of {world_size}; give both, with the rank from 0")
        refuse("The stream cannot start", problems)
        self.plan, self.split, self.seed = plan, split, seed
        self._resumed_epoch, self._start, self._batch_size = epoch, start, batch_size
        self._place = None if rank is None or world_size is None else (rank, world_size)
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()  # for persistent workers
        self.set_epoch(epoch)

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch that the next iteration serves."""
        if epoch not in range(_EPOCHS):
            refuse("The stream cannot start", [f"epoch is {epoch}, outside 0 to {_EPOCHS - 1:,}"])
        self._epoch.fill_(epoch)

    def __getstate__(self) -> dict[str, Any]:
        # A spawned DataLoader worker is not in the process group, and must be told its rank.
        return {**vars(self), "_place": self._place or _group_place()}

    def __iter__(self) -> Iterator[dict[str, Any]]:
        place = self._place or _group_place()
        if place is None:
            place = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        rank, ranks = place
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        epoch = int(self._epoch)
        served = self._start // self._batch_size if epoch == self._resumed_epoch else 0
        # A DataLoader takes a batch from each worker in turn, and always begins with its first.
        rounds, worker = divmod(worker + served, workers)
        serve = self._fresh if self.plan.endless else self._cycled
        clips = serve(epoch, worker * ranks + rank, workers * ranks, rounds * self._batch_size)
        return (clip.signals | clip.labels for clip in clips)

    def _fresh(self, epoch: int, lane: int, lanes: int, skip: int) -> Iterator[Clip]:
        origin = seeds.key("stream", self.seed) % _ORIGINS if self.seed else 0
        blocks, skip = divmod(skip, _BLOCK)
        for block in count(blocks * lanes + lane, lanes):
            first = origin + epoch * _EPOCH_CLIPS + block * _BLOCK
            yield from self.plan.clips(self.split, first + skip, first + _BLOCK)
            skip = 0

    def _cycled(self, epoch: int, lane: int, lanes: int, skip: int) -> Iterator[Clip]:
        size, shuffled = self.plan.sizes[self.split], None
        for position in count(skip * lanes + lane, lanes):
            cycle, place = divmod(position, size)
            if cycle != shuffled:
                order = seeds.permutation(seeds.key("stream", self.seed, epoch, cycle), size)
                shuffled = cycle
            index = int(order[place])
            yield from self.plan.clips(self.split, index, index + 1)


def _group_place() -> tuple[int, int] | None:
    group = torch.distributed
    joined = group.is_available() and group.is_initialized()
    return (group.get_rank(), group.get_world_size()) if joined else None


def stream(
    recipe: Any = None,
    split: str = "train",
    *,
    overrides: Overrides = (),
    seed: int = 0,
    epoch: int = 0,
    start: int = 0,
    batch_size: int = 1,
    rank: int | None = None,
    world_size: int | None = None,
) -> Stream:
    """Render a recipe's clips without end, as the dicts that `open_dataset` serves.

    Seed 0 and epoch 0 begin with the very clips that ``make-dataset`` stores. Imported recordings,
    of which there are only so many, are repeated in a new order each time round.

    Parameters
    ----------
    recipe, overrides
        As for `make_dataset`.
    seed, epoch
        Each pair gives other clips, always from this split's own sounds, rooms and heads.
    start, batch_size
        To resume `epoch`: how many clips this rank has had, and the DataLoader's batch size.
    rank, world_size
        By default those of ``torch.distributed``, or of ``$RANK`` and ``$WORLD_SIZE``.
    """
    return Stream(
        plan_of(recipe, overrides),
        split,
        seed=seed,
        epoch=epoch,
        start=start,
        batch_size=batch_size,
        rank=rank,
        world_size=world_size,
    )


def render_batch(
    plan: Plan, split: str, indices: np.ndarray, out: np.ndarray | None = None
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The audio, float32 (clip, channel, sample), and the label columns of the clips at `indices`.

    The audio is put into `out` if that is given. Kept arrays are among the columns. An endless
    plan has clips past its split's end.
    """
    if out is None:
        shape = (len(indices), plan.description.channels, plan.description.samples)
        out = np.empty(shape, np.float32)
    runs = np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1)  # each is planned at once
    clips = (clip for run in runs for clip in plan.clips(split, int(run[0]), int(run[-1]) + 1))
    rows = []
    for place, clip in zip(out, clips, strict=True):
        place[:] = clip.audio
        rows.append({**clip.kept, **clip.labels})
    return out, {name: np.array([row[name] for row in rows]) for name in rows[0]}


def in_workers(fetch: Callable[[int], T], steps: Iterable[int], workers: int) -> Iterator[T]:
    """`fetch(step)` for each step in order, from `workers` processes of one thread; 0 for none.

    `fetch` must pickle. The user's script needs no guard, and torch's random state is untouched.
    """
    loader = DataLoader(
        _Steps(fetch),
        batch_size=None,
        sampler=steps,
        num_workers=workers,
        prefetch_factor=PREFETCH if workers else None,
        collate_fn=_unchanged,
        worker_init_fn=_one_thread,
        generator=torch.Generator(),
        multiprocessing_context=processes.START_METHOD if workers else None,
    )
    with processes.main_hidden():
        results = iter(loader)  # starts the workers
    for result in results:
        if isinstance(result, UserError):
            raise result
        yield result


class _Steps(Dataset):
    def __init__(self, fetch: Callable[[int], Any]) -> None:
        self.fetch = fetch

    def __getitem__(self, step: int) -> Any:
        try:
            return self.fetch(step)
        except UserError as error:  # raised in a worker, it would arrive inside a traceback
            return error


def _unchanged(item: Any) -> Any:
    return item


def _one_thread(worker: int) -> None:
    threadpool_limits(1)
