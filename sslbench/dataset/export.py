"""A dataset as WAV files and a sheet of labels, for tools that do not read HDF5."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import tomli_w
from tqdm import tqdm

from sslbench.core import files, outputs, tables
from sslbench.core.positions import Positions
from sslbench.dataset.manifest import Manifest
from sslbench.dataset.reader import StoredSplit, open_dataset, read_manifest
from sslbench.dataset.shards import clip_bytes
from sslbench.dataset.space import check_space

LABELS_FILE, FRAMES_FILE, SETTINGS_FILE = "labels.csv", "frames.csv", "import.toml"
_UNFINISHED = ".sslbench-export.json"  # says what is being exported, until all of it is there
_PLACING = ("scale", "position_m", "centred", "yaw_deg", "turn_deg_s")  # keys of [receiver]
# In the sheet these would mean the exported file, where a label means the one it was cut from.
_RESERVED = ("file", "split", "start_s", "end_s")


def export(folder: str | Path, output: str | Path, *, split: str | None = None) -> Path:
    """Write one split, or all, as 32-bit float WAV files, and return the path of ``labels.csv``.

    `output` must be new or empty, or hold this same export unfinished, which then goes on. A
    dataset with frame labels also gets ``frames.csv``. ``import.toml`` holds what else
    `import_recordings` needs to make the dataset again.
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
                if "length_s" in stored.labels:  # the rest is padding
                    audio = audio[
                        :, : round(stored.labels["length_s"][index] * manifest.sample_rate)
                    ]
                _write_clip(output / _file(stored, index), audio, manifest.sample_rate)
                bar.update()
    if Positions.of(splits[0].labels).by_frame:
        _write_sheet(output / FRAMES_FILE, [_frame_columns(stored) for stored in splits])
    _write_sheet(output / LABELS_FILE, [_clip_columns(stored) for stored in splits])
    if manifest.recipe:
        files.write_text(output / SETTINGS_FILE, tomli_w.dumps(_settings(manifest, splits[0])))
    record.unlink()  # the files are now the user's to edit, and no export writes over them
    return output / LABELS_FILE


def _settings(manifest: Manifest, stored: StoredSplit) -> dict[str, Any]:
    """The recipe by which the exported files become the same clips with the same labels."""
    recipe = manifest.recipe
    recordings: dict[str, Any] = {"folder": ".", "labels": LABELS_FILE, "cut": "all"}
    if manifest.frame_s:
        recordings |= {"frames": FRAMES_FILE, "frame_s": manifest.frame_s}
    elif manifest.azimuths_deg is None:
        recordings["continuous"] = True
    if manifest.leaves_plane:
        recordings["elevations_deg"] = manifest.elevation_range_deg
    own = {"clip_id", "kind", "group", "length_s", *_RESERVED}
    own |= Positions.of_clips(stored.labels).columns().keys()
    plain = (name for name, column in stored.labels.items() if column.ndim == 1)
    if conditions := sorted({*plain} - own):
        recordings["conditions"] = conditions
    # The loudest source may rightly not be the labelled one, and recordings were checked whole.
    kept = any(table.get("keep_labels") for table in recipe.get("measured_rooms", []))
    if kept or recipe.get("interferers") or "recordings" in recipe:
        recordings["keep_labels"] = True
    settings = manifest.model_dump(mode="json", include={"name", "field_of_view", "scored"})
    settings |= {"clip_s": manifest.samples / manifest.sample_rate, "recordings": recordings}
    if receiver := _receiver(manifest):
        settings["receiver"] = receiver
    credits = [credit.model_dump(mode="json", exclude_none=True) for credit in manifest.credits]
    return settings | {"credits": credits}


def _receiver(manifest: Manifest) -> dict[str, Any]:
    """The ``[receiver]`` table of what the dataset's models are steered with, if it is known."""
    recipe, info = manifest.recipe, manifest.receiver
    if info.assumed:
        return {}
    stated = recipe.get("receiver", {})
    table = {key: value for key, value in stated.items() if key not in _PLACING}
    if info.kind == "head":
        heads = stated.get("head") or [recipe.get("recordings", {}).get("head", "kemar")]
        table["head"] = next((head for head in heads if Path(head).name == info.name), info.name)
    elif "recordings" in recipe and not table:
        table["mics_m"] = info.mics_m
    return table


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


def _write_sheet(path: Path, splits: list[dict[str, list[Any]]]) -> None:
    rows = (row for columns in splits for row in zip(*columns.values(), strict=True))
    files.write_text(path, tables.render(list(splits[0]), rows, "csv") + "\n")


def _clip_columns(stored: StoredSplit) -> dict[str, list[Any]]:
    """One column for each label, and three for a position or a size."""
    azimuths = Positions(Positions.of_clips(stored.labels).azimuth_deg).columns()
    first = [*azimuths, "kind", "group", "clip_id"]
    columns = {"file": [_file(stored, index) for index in range(len(stored))]}
    columns |= {name: stored.labels[name].tolist() for name in first}
    columns["split"] = [stored.split] * len(stored)
    for name, column in stored.labels.items():
        if column.ndim == 1 and name not in first:
            columns[f"original_{name}" if name in _RESERVED else name] = column.tolist()
        elif column.ndim == 2:
            for axis, values in zip("xyz", column.T, strict=False):
                columns[f"{name.removesuffix('_m')}_{axis}_m"] = values.tolist()
    return columns


def _frame_columns(stored: StoredSplit) -> dict[str, list[Any]]:
    """A row for each source that is present in each frame, and one of NaN for a clip with none."""
    positions = Positions.of(stored.labels)
    listed = ~np.isnan(positions.azimuth_deg)
    listed[~listed.any(axis=(1, 2)), 0, 0] = True
    present = np.nonzero(listed)
    clips, frames, sources = (axis.tolist() for axis in present)
    columns: dict[str, list[Any]] = {"file": [_file(stored, clip) for clip in clips]}
    columns |= {"frame": frames, "source": sources}
    for name, column in positions.columns().items():
        values = column[present].astype(int) if column.dtype == bool else column[present]
        columns[name.removeprefix("frame_")] = values.tolist()
    return columns
