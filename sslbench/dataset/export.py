"""A dataset as WAV files and a sheet of labels, for tools that do not read HDF5."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from tqdm import tqdm

from sslbench.core import files, outputs, tables
from sslbench.dataset.reader import StoredSplit, open_dataset, read_manifest
from sslbench.dataset.shards import clip_bytes
from sslbench.dataset.space import check_space

_UNFINISHED = ".sslbench-export.json"  # says what is being exported, until all of it is there
_FIRST = ("azimuth_deg", "kind", "group", "clip_id")
# In the sheet these would mean the exported file, where a label means the one it was cut from.
_RESERVED = ("file", "split", "start_s", "end_s")
_FRAME_HEADERS = ("file", "frame", "source", "azimuth_deg", "active")


def export(folder: str | Path, output: str | Path, *, split: str | None = None) -> Path:
    """Write one split, or all, as 32-bit float WAV files, and return the path of ``labels.csv``.

    `output` must be new or empty, or hold this same export unfinished, which then goes on. A
    dataset with frame labels also gets ``frames.csv``.
    """
    manifest, output = read_manifest(folder), files.expand_home(output)
    record = output / _UNFINISHED
    outputs.check_folder(output, "unfinished export", owned=outputs.existing(record))
    splits = [open_dataset(folder, name) for name in ([split] if split else manifest.splits)]
    clips = sum(map(len, splits))
    written = sum(path.stat().st_size for path in output.glob("*/*.wav"))
    needed = clips * clip_bytes(manifest) - written
    check_space(output, needed, "Choose another folder, or one --split.")
    asked = {"dataset": manifest.fingerprint, "splits": [stored.split for stored in splits]}
    outputs.claim(record, "unfinished export", asked)
    with tqdm(desc="Exporting", total=clips, unit="clip", delay=1) as bar:
        for stored in splits:
            (output / stored.split).mkdir(exist_ok=True)
            for index in range(len(stored)):
                audio = stored.read([index])[0]
                _write_clip(output / _file(stored, index), audio, manifest.sample_rate)
                bar.update()
    if "frame_azimuth_deg" in splits[0].labels:
        frames = (row for stored in splits for row in _frame_rows(stored))
        _write_sheet(output / "frames.csv", _FRAME_HEADERS, frames)
    columns = [_columns(stored) for stored in splits]
    rows = (row for each in columns for row in zip(*each.values(), strict=True))
    _write_sheet(output / "labels.csv", list(columns[0]), rows)
    record.unlink()  # the files are now the user's to edit, and no export writes over them
    return output / "labels.csv"


def _write_clip(path: Path, audio: np.ndarray, sample_rate: int) -> None:
    """Write (channel, sample) as a WAV file, unless an earlier run has written it to its end."""
    if path.exists() and path.read_bytes().endswith(audio.T.tobytes()):
        return
    sound = io.BytesIO()  # through memory, as libsndfile says only "System error" of a full disk
    soundfile.write(sound, audio.T, sample_rate, "FLOAT", format="WAV")
    with files.naming(path):
        path.write_bytes(sound.getbuffer())


def _file(stored: StoredSplit, index: int) -> str:
    return f"{stored.split}/{stored.split}-{index:06d}.wav"  # a clip_id is not trusted as a path


def _write_sheet(path: Path, headers: Any, rows: Iterator[Any]) -> None:
    files.write_text(path, tables.render(headers, rows, "csv") + "\n")


def _columns(stored: StoredSplit) -> dict[str, list[Any]]:
    """One column for each label, and three for a position or a size."""
    columns = {"file": [_file(stored, index) for index in range(len(stored))]}
    for name in _FIRST:
        columns[name] = stored.labels[name].tolist()
    columns["split"] = [stored.split] * len(stored)
    for name, column in stored.labels.items():
        if column.ndim == 1 and name not in _FIRST:
            columns[f"original_{name}" if name in _RESERVED else name] = column.tolist()
        elif column.ndim == 2:
            for axis, values in zip("xyz", column.T, strict=False):
                columns[f"{name.removesuffix('_m')}_{axis}_m"] = values.tolist()
    return columns


def _frame_rows(stored: StoredSplit) -> Iterator[tuple[Any, ...]]:
    azimuth, active = stored.labels["frame_azimuth_deg"], stored.labels["frame_active"]
    for clip, frame, source in np.argwhere(~np.isnan(azimuth)).tolist():
        at = clip, frame, source
        yield _file(stored, clip), frame, source, azimuth.item(at), int(active[at])
