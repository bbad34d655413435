"""The HDF5 layout of one shard. No other module knows it.

A shard is flat: contiguous, uncompressed arrays with one row a clip, and a few attributes. The
large arrays, such as the audio, are signals: each lies at one offset in the file, and is written
and read without going through HDF5. All other arrays are labels, and are read whole.
"""

import io
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import h5py
import numpy as np
import xxhash
from h5py import h5d, h5l, h5o, h5p, h5s, h5t

from sslbench.dataset.manifest import Description
from sslbench.dataset.plan import Clip, response_taps

AUDIO_DTYPE = np.dtype("<f4")
TEXT_LABELS = ("clip_id", "kind", "group")
_BLOCK_BYTES = 2**18  # small enough to be hashed while it is still in the processor's cache
_MAX_TEXT_BYTES = 4096  # in memory a whole column is as wide as its longest value


class Damaged(Exception):
    """A file that must not be read. The message ends a sentence that starts with its name."""


class Contents(NamedTuple):
    """All of a shard but its signals."""

    clips: int
    first_clip: int  # its index in the split
    fingerprint: str  # of the split
    checksum: str  # as the writer recorded it
    offsets: dict[str, int]  # where each signal begins in the file, in bytes
    labels: dict[str, np.ndarray]  # text is still UTF-8 bytes


def shard_name(split: str, number: int) -> str:
    """Where a shard lies in its dataset."""
    return f"{split}/{number:05d}.h5"


def signal_shapes(description: Description) -> dict[str, tuple[int, ...]]:
    """The shape of each signal in one clip, in the order of the checksum."""
    clip = description.channels, description.samples
    taps = response_taps(description.samples, description.sample_rate)
    others = {"sources": (description.kept_sources, *clip), "response": (clip[0], taps)}
    return {name: others.get(name, clip) for name in ("audio", *description.keep)}


def signal_bytes(shape: Sequence[int]) -> int:
    """The size of a signal of this shape."""
    return math.prod(shape) * AUDIO_DTYPE.itemsize


def clip_bytes(description: Description) -> int:
    """The size of one clip's signals."""
    return sum(map(signal_bytes, signal_shapes(description).values()))


def checksum(arrays: Mapping[str, np.ndarray], digest: xxhash.xxh3_128 | None = None) -> str:
    """Hash named arrays, after whatever `digest` has seen."""
    digest = xxhash.xxh3_128() if digest is None else digest
    for name, array in sorted(arrays.items()):
        digest.update(f"\0{name}\0{array.dtype.str}\0{array.shape}\0".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _shard_checksum(signals: Iterable[xxhash.xxh3_128], labels: Mapping[str, np.ndarray]) -> str:
    """Hash the audio, the hash of each further signal, and the labels."""
    audio, *others = signals
    for other in others:
        audio.update(other.digest())
    return checksum(labels, audio)


class _Output(io.FileIO):
    """A file that hides failed writes from HDF5, which cannot close a file after seeing one."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        whole = rest = memoryview(data).cast("B")
        try:
            while rest and self.failure is None:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return 0


def write_shard(
    path: Path, clips: Iterable[Clip], description: Description, indices: range, fingerprint: str
) -> str:
    """Write the clips that have these `indices`, one at a time, and return the checksum."""
    shapes = signal_shapes(description)
    digests = {name: xxhash.xxh3_128() for name in shapes}
    rows: list[Mapping[str, Any]] = []
    with _Output(path, "w+") as output:
        with h5py.File(output, "w") as file:
            ends = {name: _reserve(file, name, (len(indices), *shapes[name])) for name in shapes}
            for _, clip in zip(indices, clips, strict=True):
                clip_id = clip.labels["clip_id"]
                if rows and clip.labels.keys() != rows[0].keys():
                    raise ValueError(f"{clip_id} has other labels than the clips before")
                rows.append(clip.labels)
                for name, shape in shapes.items():
                    signal = np.ascontiguousarray(clip.signals[name], dtype=AUDIO_DTYPE)
                    if signal.shape != shape or not np.isfinite(signal).all():
                        raise ValueError(f"{clip_id} is not finite {name} shaped {shape}")
                    output.seek(ends[name])
                    ends[name] += output.write(signal)
                    digests[name].update(signal.data)
                if output.failure:
                    raise output.failure
            columns = {name: _column([row[name] for row in rows]) for name in rows[0]}
            for name, column in columns.items():
                file.create_dataset(name, data=column)
            total = _shard_checksum(digests.values(), columns)
            file.attrs.update(
                sample_rate=description.sample_rate,
                first_clip=indices.start,
                fingerprint=_column([fingerprint])[0],
                checksum=_column([total])[0],
            )
        if output.failure:
            raise output.failure
    return total


def _reserve(file: h5py.File, name: str, shape: tuple[int, ...]) -> int:
    """Make room for a signal without filling it, and return its offset."""
    layout = h5p.create(h5p.DATASET_CREATE)
    layout.set_alloc_time(h5d.ALLOC_TIME_EARLY)
    layout.set_fill_time(h5d.FILL_TIME_NEVER)
    layout.set_obj_track_times(False)
    space = h5s.create_simple(shape)
    return h5d.create(file.id, name.encode(), h5t.IEEE_F32LE, space, layout).get_offset()


def _column(values: Sequence[Any]) -> np.ndarray:
    if not isinstance(values[0], str):
        return np.array(values)
    # Text of fixed length needs no heap in the file, which HDF5 would follow blindly when damaged.
    text = [value.encode(errors="backslashreplace") for value in values]
    return np.array(text, dtype=h5py.string_dtype("utf-8", max(1, *map(len, text))))


def read_shard(path: Path, description: Description, *, check: bool = True) -> Contents:
    """Read a shard's labels, after checking its structure and its checksum. Raises Damaged.

    The checksum covers the signals too. Without `check` it is not worked out, and none is read.
    """
    if not path.is_file():
        raise Damaged("is missing")
    try:
        # Given a file object, HDF5 takes no lock (network file systems often have none) and does
        # not mind that the shard is open elsewhere in this process.
        with path.open("rb") as source:
            with h5py.File(source, "r") as file:
                contents = _contents(file, description, os.fstat(source.fileno()).st_size)
            if check and _stored_checksum(source, contents, description) != contents.checksum:
                raise Damaged("is damaged (its arrays do not match their checksum)")
    except PermissionError:
        raise
    except (OSError, KeyError, OverflowError, RuntimeError, TypeError, ValueError) as error:
        raise Damaged(f"is damaged ({error})") from error
    return contents


def _stored_checksum(source: BinaryIO, contents: Contents, description: Description) -> str:
    digests = []
    for name, shape in signal_shapes(description).items():
        digests.append(xxhash.xxh3_128())
        size = contents.clips * signal_bytes(shape)
        source.seek(contents.offsets[name])
        for done in range(0, size, _BLOCK_BYTES):
            digests[-1].update(source.read(min(_BLOCK_BYTES, size - done)))
    return _shard_checksum(digests, contents.labels)


def _contents(file: h5py.File, description: Description, file_bytes: int) -> Contents:
    shapes = signal_shapes(description)
    arrays = {name.decode(): _plain_array(file, name) for name in file.id}
    if absent := {*shapes, "azimuth_deg", *TEXT_LABELS} - set(arrays):
        raise Damaged(f"has no {', '.join(sorted(absent))}")
    declared = sum(math.prod(shape) * dtype.itemsize for _, shape, dtype in arrays.values())
    if declared > file_bytes:
        raise Damaged(f"declares {declared:,} bytes of arrays in a file of {file_bytes:,}")
    clips = arrays["audio"][1][0]
    offsets = {}
    for name in shapes:
        array, shape, dtype = arrays.pop(name)
        expected = (clips, *shapes[name])
        if (shape, dtype) != (expected, AUDIO_DTYPE):
            raise Damaged(
                f"has {dtype} {name} shaped {shape}, where float32 {expected} was expected"
            )
        offsets[name] = array.get_offset()
        if offsets[name] + signal_bytes(shape) > file_bytes:
            raise Damaged("is cut short")
    if (rate := int(file.attrs["sample_rate"])) != description.sample_rate:
        raise Damaged(f"has a sample rate of {rate}, where {description.sample_rate} was expected")
    labels = {}
    for name, (array, shape, dtype) in arrays.items():
        if shape[0] != clips:
            raise Damaged(f"has {shape[0]} values of {name} for {clips} clips")
        if name in TEXT_LABELS and (dtype.kind != "S" or len(shape) != 1):
            raise Damaged(f"has a {name} that is not one text a clip")
        if name == "azimuth_deg" and (dtype.kind not in "iuf" or len(shape) != 1):
            raise Damaged(f"has an {name} that is not one number a clip")
        labels[name] = np.empty(shape, dtype)
        array.read(h5s.ALL, h5s.ALL, labels[name])
    fingerprint, total = (str(file.attrs[name], "utf-8") for name in ("fingerprint", "checksum"))
    return Contents(clips, int(file.attrs["first_clip"]), fingerprint, total, offsets, labels)


def _plain_array(file: h5py.File, name: bytes) -> tuple[h5d.DatasetID, tuple[int, ...], np.dtype]:
    """Open an array whose bytes all lie in this file, with its shape and type."""
    if file.id.links.get_info(name).type != h5l.TYPE_HARD:
        raise Damaged(f"is unsafe: {name.decode()!r} is a link, which could lead to any file")
    array = h5o.open(file.id, name)
    # HDF5 gives an offset only for data that is contiguous, written and inside the file.
    if not isinstance(array, h5d.DatasetID) or array.get_offset() is None:
        raise Damaged(
            f"is unsafe: {name.decode()!r} is not a contiguous array inside the file (it is "
            "external, virtual, chunked, or declared and never written)"
        )
    if array.get_create_plist().get_external_count():
        raise Damaged(f"is unsafe: {name.decode()!r} has external storage")
    shape, dtype = array.shape, array.dtype
    if not shape or dtype.kind not in "biufS":
        raise Damaged(f"has a {name.decode()!r} that is not rows of numbers or fixed-length text")
    if dtype.itemsize > _MAX_TEXT_BYTES:
        raise Damaged(f"has a {name.decode()!r} of over {_MAX_TEXT_BYTES:,} bytes a value")
    return array, shape, dtype
