"""Reading a stored dataset. Its files may come from anyone, so each is checked before use."""

import io
import json
import os
import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError
from tqdm import tqdm

from sslbench.core import limits
from sslbench.core.errors import UserError, refuse
from sslbench.dataset.manifest import FORMAT_VERSION, MANIFEST_FILE, RECEIVER_FILE, SPLITS, Manifest
from sslbench.dataset.shards import (
    AUDIO_DTYPE,
    Contents,
    Damaged,
    checksum,
    read_shard,
    shard_name,
    signal_bytes,
    signal_shapes,
)

REPAIR = "run the command that made it again, which remakes only these files, or copy them again"
_CLOCK_STEP_NS = 2 * 10**9  # of the coarsest file systems' times

Stamp = tuple[int, int, int]  # a file's size and times, which change when it is written to

# Shards that this process has found intact. One command may open a split several times.
_intact: dict[Path, Stamp] = {}


def read_manifest(folder: str | Path) -> Manifest:
    """Read and check a dataset's ``manifest.json``."""
    path = Path(folder) / MANIFEST_FILE
    if not Path(folder).is_dir():
        raise UserError(f"{folder} is not a folder. Give the folder that holds {MANIFEST_FILE}.")
    if not path.is_file():
        raise UserError(
            f"{folder} has no {MANIFEST_FILE}, so it is not a finished dataset. If making it was "
            "interrupted, give the same command again to finish it."
        )
    try:
        fields = json.loads(path.read_bytes())
        version = fields.get("format_version") if isinstance(fields, dict) else None
        if isinstance(version, int) and version != FORMAT_VERSION:
            raise UserError(
                f"{path} has format version {version}, but this sslbench reads version "
                f"{FORMAT_VERSION}. Upgrade sslbench."
            )
        manifest = Manifest.model_validate(fields)
        problems = list(_manifest_problems(manifest))
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:10]]
    except (ValueError, RecursionError) as error:
        problems = [f"it is not JSON ({error})"]
    refuse(f"{path} is not a valid manifest; make or copy the dataset again", problems)
    return manifest


def _manifest_problems(manifest: Manifest) -> Iterator[str]:
    for name, value, low, high in [
        ("sample_rate", manifest.sample_rate, limits.MIN_SAMPLE_RATE, limits.MAX_SAMPLE_RATE),
        ("channels", manifest.channels, 1, limits.MAX_CHANNELS),
        ("channels × samples", manifest.channels * manifest.samples, 1, limits.MAX_CLIP_VALUES),
        ("the number of splits", len(manifest.splits), 1, len(SPLITS)),
    ]:
        if not low <= value <= high:
            yield f"{name} is {value:,}, outside {low:,} to {high:,}"
    for name, split in manifest.splits.items():
        if name not in SPLITS:
            yield f"the split {name!r} is not one of {', '.join(SPLITS)}"
        counts = [shard.clips for shard in split.shards]
        if min(counts, default=0) < 1 or sum(counts) != split.clips:
            yield f"{name} has {split.clips:,} clips, but its shards list {sum(counts):,}"
        for number, shard in enumerate(split.shards):
            if shard.file != (expected := shard_name(name, number)):
                yield f"a shard's path is {shard.file!r}, where {expected!r} was expected"


def _inside(folder: Path, name: str) -> Path:
    path = folder / name
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        raise Damaged("is unsafe: it is a link to a file outside the dataset")
    return path


def listed_shard(
    folder: Path, manifest: Manifest, split: str, number: int, *, check: bool = True
) -> Contents:
    """`read_shard`, which also raises Damaged unless it is the shard that the manifest lists."""
    shard = manifest.splits[split].shards[number]
    contents = read_shard(_inside(folder, shard.file), manifest, check=check)
    if (contents.clips, contents.checksum) != (shard.clips, shard.checksum):
        raise Damaged("is not the shard that the manifest lists (its checksum or length differs)")
    return contents


def stored_array(folder: Path, name: str) -> np.ndarray:
    """Read one of a dataset's ``.npy`` files. Raises Damaged."""
    path = _inside(folder, name)
    if not path.is_file():
        raise Damaged("is missing")
    try:
        # Mapping the file refuses a header that declares more than is there, and never unpickles.
        return np.array(np.lib.format.open_memmap(path, mode="r"))
    except Exception as error:  # NumPy's header parser raises many kinds
        raise Damaged(f"is damaged ({error})") from error


def stored_responses(folder: Path, channels: int, expected_checksum: str) -> np.ndarray:
    """Read the receiver's responses, (360, channel, tap). Raises Damaged."""
    responses = stored_array(folder, RECEIVER_FILE)
    if responses.shape[:-1] != (360, channels):
        raise Damaged(f"is shaped {responses.shape}, where (360, {channels}, taps) was expected")
    if checksum({"responses": responses}) != expected_checksum:
        raise Damaged("is damaged (it does not match its checksum)")
    return responses


class StoredSplit:
    """One split of a stored dataset, and a map-style dataset for torch's DataLoader.

    No file stays open between reads, so it is safe in threads and in forked or spawned processes.

    Attributes
    ----------
    manifest : Manifest
    labels : dict of ndarray
        Each label's whole column, one row a clip.
    """

    def __init__(self, folder: str | Path, split: str, *, check: bool = True) -> None:
        self.folder, self.split, self._check = Path(folder).absolute(), split, check
        self.manifest = read_manifest(folder)
        if split not in self.manifest.splits:
            present = ", ".join(self.manifest.splits)
            raise UserError(f"{folder} has no split {split!r}. It has: {present}.")
        shards = self.manifest.splits[split].shards
        self._paths = [str(self.folder / shard.file) for shard in shards]
        self._opened: dict[int, tuple[dict[str, int], Stamp]] = {}  # a shard's offsets, as of when
        found: list[Contents] = []
        problems = []
        bar = tqdm(shards, f"Checking {split}", unit="shard", delay=1, leave=False, disable=None)
        for number, shard in enumerate(bar):
            try:
                found.append(self._open(number))
                if _schema(found[-1]) != _schema(found[0]):
                    raise Damaged("has other labels than the shards before it")
            except Damaged as error:
                problems.append(f"{shard.file} {error}")
        refuse(f"{folder} cannot be read; {REPAIR}", problems)
        self.labels = {name: _join([c.labels[name] for c in found]) for name in found[0].labels}
        self._shapes = signal_shapes(self.manifest)
        self._bytes = {name: signal_bytes(shape) for name, shape in self._shapes.items()}
        self._starts = list(accumulate((shard.clips for shard in shards), initial=0))

    def _open(self, shard: int) -> Contents:
        """Check a shard, and note where its signals lie. Raises Damaged."""
        path, now_ns = Path(self._paths[shard]), time.time_ns()
        if not path.is_file():
            raise Damaged("is missing")
        status = path.stat()
        check = self._check and _intact.get(path) != _stamp(status)
        contents = listed_shard(self.folder, self.manifest, self.split, shard, check=check)
        # A file that is newer than this could be written to again and keep its stamp.
        if check and now_ns - status.st_ctime_ns > _CLOCK_STEP_NS:
            _intact[path] = _stamp(status)
        self._opened[shard] = contents.offsets, _stamp(status)
        return contents

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> dict[str, Any]:
        """One clip: ``audio``, float32 (channel, sample), any kept arrays, and its labels."""
        index = range(self._starts[-1])[index]
        shard, item = bisect_right(self._starts, index) - 1, {}
        for name, shape in self._shapes.items():
            item[name] = np.empty(shape, AUDIO_DTYPE)
            self._fill(item[name], name, shard, [(index, 0)])
        for name, column in self.labels.items():
            item[name] = column.item(index) if column.ndim == 1 else column[index].copy()
        return item

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self[index] for index in range(len(self)))

    def read(self, indices: ArrayLike, signal: str = "audio") -> np.ndarray:
        """The audio or a kept array at `indices`, in that order: float32, one row a clip."""
        if signal not in self._shapes:
            raise UserError(
                f"{self.folder} has no {signal!r}, only {', '.join(self._shapes)}. "
                "A recipe's `keep` stores more."
            )
        wanted = np.asarray(indices).reshape(-1)
        places = sorted(zip(wanted.tolist(), range(len(wanted)), strict=True))
        whole = wanted.dtype.kind in "iu"
        if places and not (whole and places[0][0] >= 0 and places[-1][0] < len(self)):
            raise IndexError(f"indices must be whole numbers from 0 to {len(self) - 1}")
        out, done = np.empty((len(places), *self._shapes[signal]), AUDIO_DTYPE), 0
        while done < len(places):
            shard = bisect_right(self._starts, places[done][0]) - 1
            stop = bisect_left(places, (self._starts[shard + 1], 0), done)
            self._fill(out, signal, shard, places[done:stop])
            done = stop
        return out

    def _fill(
        self, out: np.ndarray, signal: str, shard: int, places: list[tuple[int, int]]
    ) -> None:
        """Read clips of one shard; each place is a clip's index and its row in `out`."""
        path, size, target = self._paths[shard], self._bytes[signal], out.data.cast("B")
        try:
            with io.FileIO(path) as file:
                if _stamp(os.fstat(file.fileno())) != self._opened[shard][1]:
                    self._open(shard)
                origin = self._opened[shard][0][signal] - self._starts[shard] * size
                for index, row in places:
                    file.seek(origin + index * size)
                    at, end = row * size, (row + 1) * size
                    while at < end:
                        count = file.readinto(target[at:end])
                        if not count:
                            raise Damaged("is cut short")
                        at += count
        except (Damaged, FileNotFoundError) as error:
            reason = error if isinstance(error, Damaged) else "is missing"
            raise UserError(
                f"{path} changed after it was opened, and {reason}; {REPAIR}."
            ) from error

    def responses(self) -> np.ndarray:
        """The receiver's free-field responses at −179°, −178°, … 180°: (360, channel, tap)."""
        manifest = self.manifest
        try:
            return stored_responses(self.folder, manifest.channels, manifest.receiver_checksum)
        except Damaged as error:
            raise UserError(
                f"{self.folder} cannot be read; {REPAIR}:\n  - {RECEIVER_FILE} {error}"
            ) from error


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _schema(contents: Contents) -> dict[str, tuple[bool, tuple[int, ...]]]:
    return {name: (a.dtype.kind == "S", a.shape[1:]) for name, a in contents.labels.items()}


def _join(parts: list[np.ndarray]) -> np.ndarray:
    column = np.concatenate(parts)
    if column.dtype.kind != "S":
        return column
    codes = column.view(np.uint8)
    if codes.max(initial=0) < 128:  # ASCII only needs widening, which is far quicker than decoding
        return codes.astype(np.uint32).view(f"U{column.itemsize}")
    return np.strings.decode(column, "utf-8", "replace")


def open_dataset(folder: str | Path, split: str = "train", *, check: bool = True) -> StoredSplit:
    """Open one split of the dataset in `folder`. Missing, damaged or unsafe shards are refused.

    Checking the checksums reads the whole split once. ``check=False`` spares that, for a very large
    dataset that `verify` has passed.
    """
    return StoredSplit(folder, split, check=check)
