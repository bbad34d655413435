"""Batches on the device. Each depends only on the seed and its step, so a run can resume."""

from collections import OrderedDict
from collections.abc import Callable, Generator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from sslbench.build.stream import PREFETCH, in_workers
from sslbench.core import seeds
from sslbench.core.errors import UserError
from sslbench.core.positions import clip_azimuths_deg
from sslbench.dataset.reader import StoredSplit
from sslbench.training.data import Clips
from sslbench.training.hardware import send
from sslbench.training.hook import Features, Labels, Training

Batch = tuple[Tensor, Tensor]
Choice = Callable[[int, int], list[np.ndarray]]  # (step, batch size) to each source's own indices

MAX_STEPS = 2**31 - 1
MAX_FEATURE_BYTES = 2**31  # kept in memory; larger features are computed anew for each batch
MAX_VALIDATION_CLIPS = 2048
_MAX_VALIDATION_BYTES = 2**29
_SAMPLE_CLIPS, _SAMPLE_BYTES = 256, 2**27
_READ_BYTES = 2**24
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
        choose = partial(_fresh_clips if endless else _shuffled_clips, clips, seed)
        return Batches(len(clips), partial(_read_batches, clips, choose, training, workers, device))
    inputs, targets = (tensor.to(device) for tensor in held)
    if not len(inputs):
        raise UserError(
            "No example of the train split is left to learn from: the model's `keep` drops all. "
            "For the small networks, lower `--option threshold=...`."
        )

    def starting_at(first: int) -> Generator[Batch, None, None]:
        for step in range(first, MAX_STEPS):
            chosen = _pass(seed, len(inputs), step, training.batch_size)
            rows = send(torch.from_numpy(chosen), device)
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
    first = stored[0].read([0])
    kept_bytes = clips.clip_bytes - first.nbytes
    if (features(first).nbytes + kept_bytes) * len(clips) > MAX_FEATURE_BYTES:
        return None
    inputs = np.concatenate([stored_features(split, features) for split in stored])
    labels = [clips.stored_labels(split, np.arange(len(split))) for split in stored]
    return _examples(training, inputs, clips.join(labels))


def _batch(training: Training, audio: np.ndarray, labels: Labels) -> Batch:
    return _examples(training, training.features(audio) if training.features else audio, labels)


def _examples(training: Training, inputs: np.ndarray, labels: Labels) -> Batch:
    clips = len(clip_azimuths_deg(labels))
    targets = np.asarray(training.targets(labels))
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
    dtype = np.float32 if array.dtype.kind == "f" else None
    return torch.from_numpy(np.ascontiguousarray(array, dtype))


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


def _shuffled_clips(clips: Clips, seed: int, step: int, batch_size: int) -> list[np.ndarray]:
    return clips.locate(_pass(seed, len(clips), step, batch_size))


def _fresh_clips(clips: Clips, seed: int, step: int, batch_size: int) -> list[np.ndarray]:
    """The sources take turns, clip by clip."""
    count = len(clips.parts)
    index, source = np.divmod(step * batch_size + np.arange(batch_size), count)
    firsts = [seeds.key("training", seed, n) % _FIRST_INDICES for n in range(count)]
    return [firsts[n] + index[source == n] for n in range(count)]


def _read_step(clips: Clips, choose: Choice, ring: Tensor, step: int) -> tuple[int, Labels]:
    """Put a step's audio into a slot of `ring`, and answer with the slot and the labels."""
    slot = step % len(ring)
    _, labels = clips.read(choose(step, ring.shape[1]), ring[slot].numpy())
    return slot, labels


def _read_batches(
    clips: Clips, choose: Choice, training: Training, workers: int, device: torch.device, first: int
) -> Generator[Batch, None, None]:
    # Memory that is shared once and used again is much faster than new pages for every batch. At
    # most workers × prefetch steps are under way, so one more slot is safe to read.
    slots = workers * PREFETCH + 1
    ring = torch.empty(slots, training.batch_size, clips.data.channels, clips.data.samples)
    if workers:
        try:
            ring.share_memory_()
        except RuntimeError as error:
            raise UserError(
                f"{workers} workers need {ring.nbytes / 1e6:,.0f} MB of shared memory: "
                f"{error}. Give fewer --workers, or a container more (docker run --shm-size)."
            ) from error
    read = partial(_read_step, clips, choose, ring)
    for slot, labels in in_workers(read, range(first, MAX_STEPS), workers):
        inputs, targets = _batch(training, ring[slot].numpy(), labels)
        yield send(inputs, device), send(targets, device)
