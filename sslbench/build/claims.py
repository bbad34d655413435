"""The output folder: whether it may be written to, and what finishes it.

Nothing here takes a lock, since shared file systems often have none. An empty marker file, whose
name says what is being made, claims the folder in one atomic step.
"""

import io
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from sslbench.core import files, outputs, seeds
from sslbench.core.errors import UserError
from sslbench.dataset.manifest import MANIFEST_FILE, SPLITS, Description, Manifest
from sslbench.dataset.reader import read_manifest

_MARKER = re.compile(r"\.sslbench-(?P<identity>[0-9a-f]{16})-(?P<shard_clips>[1-9][0-9]*)")
_RECIPE_FILE = "recipe.toml"  # `import` writes it into the folder first
# Other fields are no part of an identity while they have their defaults.
_ALWAYS_STATED = {"fold_axis_deg", "azimuths_deg", "frame_s"}
_ONLY_TOLD = {"recipe", "swapped_heads"}  # the fingerprint covers what they do to the clips


def identity(description: Description, fingerprint: str) -> str:
    """What tells one dataset from another. The recipe's paths may differ between machines."""
    fields = Description.model_fields
    unused = {
        name
        for name, field in fields.items()
        if name not in _ALWAYS_STATED and getattr(description, name) == field.default
    }
    meaning = description.model_dump_json(include=set(fields) - unused - _ONLY_TOLD)
    return f"{seeds.key(fingerprint, meaning):016x}"


def shard_bytes(folder: Path) -> int:
    """The size of the shards that are in `folder` already."""
    return sum(path.stat().st_size for path in _in_splits(folder, "[0-9]*.h5"))


def _in_splits(folder: Path, pattern: str) -> Iterable[Path]:
    return (path for split in SPLITS for path in (folder / split).glob(pattern) if path.is_file())


def _markers(folder: Path) -> list[re.Match[str]]:
    return [match for path in folder.glob("*") if (match := _MARKER.fullmatch(path.name))]


def _occupied(folder: Path, what: str) -> UserError:
    return UserError(
        f"{folder} already holds {what}, and was left as it is. Choose another folder with -o, "
        "or delete this one."
    )


def _holder(folder: Path) -> tuple[str, int] | None:
    """The identity and shard size of the dataset in `folder`; None if it is free."""
    names = outputs.contents(folder)  # first, as another run may claim the folder at any time
    if markers := _markers(folder):
        return markers[0]["identity"], int(markers[0]["shard_clips"])
    if MANIFEST_FILE in names:  # a copy that left out hidden files
        with suppress(UserError):
            manifest = read_manifest(folder)
            largest = max(split.shards[0].clips for split in manifest.splits.values())
            return identity(manifest, manifest.fingerprint), largest
    outputs.refuse_others(folder, "dataset", [name for name in names if name != _RECIPE_FILE])
    return None


def shard_size(folder: Path, wanted: str, asked: int | None) -> int | None:
    """The shard size to go on with. Refuses a folder that holds anything but dataset `wanted`."""
    holder = _holder(folder)
    if holder is None:
        return asked
    held, shard_clips = holder
    if held != wanted:
        raise _occupied(folder, "a different dataset (its recipe, sounds or seed differ)")
    if asked not in (None, shard_clips):
        raise UserError(
            f"{folder} holds this dataset in shards of {shard_clips} clips, not {asked}. Leave out "
            "--shard-clips, or choose another folder with -o."
        )
    return shard_clips


def claim(folder: Path, wanted: str, shard_clips: int) -> None:
    """Mark the folder as this dataset's. Of two different runs that start at once, one stops."""
    folder.mkdir(parents=True, exist_ok=True)
    marker = folder / f".sslbench-{wanted}-{shard_clips}"
    with suppress(FileExistsError):
        marker.touch(exist_ok=False)
        if len(_markers(folder)) > 1:
            marker.unlink()
            raise _occupied(folder, "a different dataset, which another run has just begun")


def release(folder: Path) -> None:
    """After a failure, free a folder that no shard has reached, for a corrected recipe."""
    with suppress(OSError):
        if not (folder / MANIFEST_FILE).exists():
            for split in SPLITS:
                with suppress(FileNotFoundError):
                    (folder / split).rmdir()
            for marker in _markers(folder):
                (folder / marker[0]).unlink()


def _lacks(path: Path, data: bytes) -> bool:
    return path.is_symlink() or not path.is_file() or path.read_bytes() != data


def _npy(array: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()


def finish(folder: Path, manifest: Manifest, arrays: Mapping[str, np.ndarray]) -> None:
    """Write the receiver's files and, last, the manifest, unless they are as they should be."""
    text = manifest.model_dump_json(indent=1) + "\n"
    wanted = {name: _npy(array) for name, array in arrays.items()} | {MANIFEST_FILE: text.encode()}
    try:
        outputs.write_files(
            folder, {n: data for n, data in wanted.items() if _lacks(folder / n, data)}
        )
    except FileNotFoundError:
        if not (folder / MANIFEST_FILE).is_file():
            raise  # otherwise another run finished first, and swept our partial file away
    # No run needs a partial file any more: one that still lives will find its shard finished.
    pattern = f".*{files.PARTIAL_SUFFIX}"
    for partial in [*folder.glob(pattern), *_in_splits(folder, pattern)]:
        if not partial.name.startswith(f".{_RECIPE_FILE}."):
            with suppress(OSError):
                partial.unlink()
