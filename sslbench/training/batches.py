"""Batches on the device. Each depends only on the seed and its step, so a run can resume."""

from collections import OrderedDict
from collections.abc import Callable, Generator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from sslbench.build import workers as pool
from sslbench.core import seeds
from sslbench.core.errors import UserError
from sslbench.dataset.reader import StoredSplit
from sslbench.training.data import Clips
from sslbench.training.hardware import send
from sslbench.training.hook import Features, Labels, Training

Batch = tuple[Tensor, Tensor]

MAX_STEPS = 2**31 - 1
MAX_FEATURE_BYTES = 2**31  # kept in memory; larger features are computed anew for each batch
MAX_VALIDATION_CLIPS = 2048
_MAX_VALIDATION_BYTES = 2**29
_SAMPLE_CLIPS, _SAMPLE_BYTES = 256, 2**27
_READ_BYTES = 2**24
_PREFETCH = 2
_FIRST_INDICES = 2**59  # a seed chooses where among a recipe's endless clips the run begins

_features: OrderedDict[Any, np.ndarray] = OrderedDict()


class Batches(NamedTuple):
    """The training batches of one run."""

    examples: int  # in one pass, if the clips are not endless
    starting_at: Callable[[int], Generator[Batch, None, None]]


def stored_features(split: StoredSplit, features: Features) -> np.ndarray:
    """`features` of a whole split. Equal functions share one read-only result within a process."""
    key = (tuple(shard.checksum for shard in split.manifest.splits[split.split].shards), features)
    if key not in _features:
        step = max(1, _READ_BYTES // split.read([0]).nbytes)
        starts = tqdm(range(0, len(split), step), "Features", leave=False, delay=1, disable=None)
        parts = [features(split.read(np.arange(at, min(at + step, len(split))))) for at in starts]
        _features[key] = np.concatenate(parts)
        _features[key].flags.writeable = False
    _features.move_to_end(key)
    found = _features[key]
    while sum(array.nbytes for array in _features.values()) > MAX_FEATURE_BYTES:
        _features.popitem(last=False)
    return found


def sample(clips: Clips) -> tuple[np.ndarray, Labels]:
    """Some clips from every source, the same for every seed."""
    each = max(1, min(_SAMPLE_CLIPS, _SAMPLE_BYTES // clips.clip_bytes) // len(clips.parts))
    return clips.read([_spread(int(size), each) for size in np.diff(clips.starts)])


def training_batches(
    clips: Clips,
    training: Training,
    *,
    endless: bool,
    seed: int,
    workers: int,
    device: torch.device,
) -> Batches:
    """Fresh clips if `endless`, and otherwise passes over the clips, each in a new order."""
    held = _all_features(clips, training)
    if held is None:
        draw = _Draw(clips, training.batch_size, seed, endless)
        return Batches(len(clips), partial(_read_batches, draw, training, workers, device))
    inputs, targets = (tensor.to(device) for tensor in held)
    if not len(inputs):
        raise UserError(
            "No example of the train split is left to learn from: the model's `keep` drops all. "
            "For the small networks, lower `--option threshold=...`."
        )

    def starting_at(first: int) -> Generator[Batch, None, None]:
        for step in range(first, MAX_STEPS):
            rows = send(
                torch.from_numpy(_pass(seed, len(inputs), step, training.batch_size)), device
            )
            yield inputs[rows], targets[rows]

    return Batches(len(inputs), starting_at)


def validation_batches(clips: Clips, training: Training, device: torch.device) -> list[Batch]:
    """The validation split, or a fixed part of a large one, ready on the device."""
    if not len(clips):
        return []
    held = _all_features(clips, training)
    if held is not None:
        size = max(training.batch_size, 512)
        batches = list(zip(held[0].split(size), held[1].split(size), strict=True))
    else:
        most = min(MAX_VALIDATION_CLIPS, max(1, _MAX_VALIDATION_BYTES // clips.clip_bytes))
        chosen = _spread(len(clips), most)
        groups = np.split(chosen, range(training.batch_size, len(chosen), training.batch_size))
        read = (clips.read(clips.locate(group)) for group in groups)
        batches = [_batch(training, audio, labels) for audio, labels in read]
    return [(inputs.to(device), targets.to(device)) for inputs, targets in batches if len(inputs)]


def _spread(size: int, count: int) -> np.ndarray:
    """`count` of the numbers below `size`, or all of them, in order."""
    among = min(size, 2**20)  # a huge split's beginning is as good as any part
    return np.sort(seeds.permutation(seeds.key("spread"), among)[:count])


def _all_features(clips: Clips, training: Training) -> Batch | None:
    """Every example of stored clips, if the model has features and they are small enough."""
    features = training.features
    stored = [part for part in clips.parts if isinstance(part, StoredSplit)]
    if features is None or len(stored) < len(clips.parts):
        return None
    if features(stored[0].read([0])).nbytes * len(clips) > MAX_FEATURE_BYTES:
        return None
    inputs = np.concatenate([stored_features(split, features) for split in stored])
    return _examples(training, inputs, clips.join([split.labels for split in stored]))


def _batch(training: Training, audio: np.ndarray, labels: Labels) -> Batch:
    return _examples(training, training.features(audio) if training.features else audio, labels)


def _examples(training: Training, inputs: np.ndarray, labels: Labels) -> Batch:
    clips, targets = len(labels["azimuth_deg"]), np.asarray(training.targets(labels))
    if targets.shape[:1] != (clips,) or len(inputs) % clips:
        raise UserError(
            f"For {clips} clips the model gave targets shaped {targets.shape} and inputs shaped "
            f"{inputs.shape}; expected one target, and equally many inputs, for each clip."
        )
    targets = np.repeat(targets, len(inputs) // clips, axis=0)
    if training.keep is not None:
        kept = training.keep(inputs)
        inputs, targets = inputs[kept], targets[kept]
    return _tensor(inputs), _tensor(targets)


def _tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array, "f4" if array.dtype.kind == "f" else None))


@lru_cache(maxsize=2)
def _order(seed: int, size: int, number: int) -> np.ndarray:
    return seeds.permutation(seeds.key("training pass", seed, number), size)


def _pass(seed: int, size: int, step: int, batch_size: int) -> np.ndarray:
    """The indices of one step's batch. A pass that ends within a batch runs on into the next."""
    start, stop = step * batch_size, (step + 1) * batch_size
    return np.concatenate(
        [
            _order(seed, size, number)[max(start - number * size, 0) : stop - number * size]
            for number in range(start // size, (stop - 1) // size + 1)
        ]
    )


class _Draw(Dataset):
    """Puts a step's audio into a slot of `ring`, and answers with the slot and the labels."""

    ring: Tensor

    def __init__(self, clips: Clips, batch_size: int, seed: int, endless: bool) -> None:
        self.clips, self.batch_size, self.seed, self.endless = clips, batch_size, seed, endless

    def __getitem__(self, step: int) -> tuple[int, Labels] | UserError:
        clips, count = self.clips, len(self.clips.parts)
        if self.endless:  # the sources take turns
            turns = step * self.batch_size + np.arange(self.batch_size)
            firsts = [seeds.key("training", self.seed, n) % _FIRST_INDICES for n in range(count)]
            shares = [firsts[n] + turns[turns % count == n] // count for n in range(count)]
        else:
            shares = clips.locate(_pass(self.seed, len(clips), step, self.batch_size))
        slot = step % len(self.ring)
        try:
            return slot, clips.read(shares, self.ring[slot].numpy())[1]
        except UserError as error:  # raised in a worker, it would arrive inside a traceback
            return error


def _read_batches(
    draw: _Draw, training: Training, workers: int, device: torch.device, first: int
) -> Generator[Batch, None, None]:
    # Memory that is shared once and used again is much faster than new pages for every batch. The
    # loader has at most workers × prefetch steps under way, so one more slot is safe to read.
    data = draw.clips.data
    draw.ring = torch.empty(workers * _PREFETCH + 1, draw.batch_size, data.channels, data.samples)
    if workers:
        try:
            draw.ring.share_memory_()
        except RuntimeError as error:
            raise UserError(
                f"{workers} workers need {draw.ring.nbytes / 1e6:,.0f} MB of shared memory: "
                f"{error}. Give fewer --workers, or a container more (docker run --shm-size)."
            ) from error
    loader = DataLoader(
        draw,
        batch_size=None,
        sampler=range(first, MAX_STEPS),
        num_workers=workers,
        prefetch_factor=_PREFETCH if workers else None,
        collate_fn=_unchanged,
        worker_init_fn=_one_thread,
        generator=torch.Generator(),  # or else the loader would draw from the run's own
        multiprocessing_context=pool.START_METHOD if workers else None,
    )
    with pool.main_hidden():
        steps = iter(loader)  # starts the workers
    for drawn in steps:
        if isinstance(drawn, UserError):
            raise drawn
        inputs, targets = _batch(training, draw.ring[drawn[0]].numpy(), drawn[1])
        yield send(inputs, device), send(targets, device)


def _unchanged(item: Any) -> Any:
    return item


def _one_thread(worker: int) -> None:
    threadpool_limits(1)
