"""The labels that scoring reads, their ``.npz`` file, and lining predictions up with them."""

import io
import zipfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from sslbench.core.errors import UserError, refuse
from sslbench.core.positions import Columns, Positions
from sslbench.metrics import intervals

# A label may be added freely. A stored result or a frozen track is scored by those that it holds.
SCORED_LABELS: dict[str, type] = {
    **dict.fromkeys(["clip_id", "kind", "group", "room", "head", "noise", "scene", "swept"], str),
    **dict.fromkeys(["azimuth_deg", "elevation_deg", "distance_m", "rt60_s", "snr_db"], float),
    **dict.fromkeys(["frame_azimuth_deg", "frame_elevation_deg", "frame_distance_m"], float),
    "frame_active": bool,
    "length_s": float,  # of a recording that was padded to fill its clip
}


class Headings(dict[str, str]):
    """Headings by condition. Any other, such as the key that a recipe sweeps, is its own."""

    def __missing__(self, condition: str) -> str:
        return condition


# Those that scores are broken down by.
CONDITIONS = Headings(
    kind="Kind",
    azimuth_deg="Azimuth (°)",
    elevation_deg="Elevation (°)",
    distance_m="Distance (m)",
    rt60_s="RT60 (s)",
    snr_db="SNR (dB)",
    room="Room",
    head="Head",
    noise="Noise recording",
)
_MOST_NAMED = 5


def scored_labels(labels: Columns) -> dict[str, np.ndarray]:
    """The columns that scoring reads, as plain arrays of text, float64 and bool."""
    known = [name for name in SCORED_LABELS if name in labels]
    return {name: _plain(labels[name], SCORED_LABELS[name]) for name in known}


def scored_frames(labels: Columns, frame_s: float) -> np.ndarray:
    """Which frames count (clip, frame): those that fit whole in ``length_s``, and at least one."""
    clips, frames, _ = Positions.of(labels).azimuth_deg.shape
    length_s = labels.get("length_s", np.full(clips, np.inf))
    if not np.all(length_s > 0):
        bad = labels["clip_id"][~(length_s > 0)].tolist()
        refuse("length_s must be a number of seconds above 0", list_clips("have another", bad))
    fitting = np.maximum(np.floor(length_s / frame_s + 1e-6), 1)
    return np.arange(frames) < fitting[:, None]


def resampling_of(labels: Columns) -> intervals.Resampling:
    """Draws of the independent units that the labels name."""
    room, head, scene = labels.get("room"), labels.get("head"), labels.get("scene")
    return intervals.resampling(labels["group"], room, head, scene)


def labels_npz(labels: Columns) -> bytes:
    """The columns that scoring reads, as one ``.npz`` file."""
    file = io.BytesIO()
    columns: dict[str, Any] = scored_labels(labels)
    np.savez_compressed(file, **columns)
    return file.getvalue()


def load_labels(path: Path) -> Columns:
    """Read a file that holds `labels_npz`."""
    try:
        with np.load(path, allow_pickle=False) as file:
            labels = scored_labels(file)
        lengths = {len(column) for column in labels.values()}
        if len(lengths) == 1 and {"clip_id", "azimuth_deg", "group"} <= set(labels):
            return labels
    except (ValueError, TypeError, EOFError, MemoryError, zipfile.BadZipFile):
        pass
    raise UserError(f"{path} is damaged. Run `sslbench evaluate` again.")


def align(labels: Columns, predictions: Columns) -> tuple[Columns, Columns]:
    """Both in the order of their clip ids. Refuses unless each clip has just one answer."""
    predictions = {name: np.asarray(column) for name, column in predictions.items()}
    predictions["clip_id"] = _plain(predictions["clip_id"], str)
    labels, predictions = by_clip_id(scored_labels(labels)), by_clip_id(predictions)
    wanted, given = labels["clip_id"], predictions["clip_id"]
    problems = []
    if not np.array_equal(wanted, given):
        counts, known = Counter(given.tolist()), set(wanted.tolist())
        problems += list_clips("have no answer", known - set(counts))
        problems += list_clips("are not in the split", set(counts) - known)
        problems += list_clips("are answered twice", (k for k, n in counts.items() if n > 1))
    if "azimuth_deg" in predictions:
        unanswered = given[~np.isfinite(predictions["azimuth_deg"])]
        problems += list_clips("have NaN or infinity as their answer", unanswered.tolist())
    refuse("The predictions do not fit the data; each clip needs one answer", problems)
    return labels, predictions


def by_clip_id(columns: Columns) -> Columns:
    """The columns, with their clips in the order of their ids."""
    ids = columns["clip_id"]
    if np.all(ids[:-1] <= ids[1:]):
        return columns
    order = np.argsort(ids, kind="stable")
    return {name: column[order] for name, column in columns.items()}


def list_clips(fault: str, clip_ids: Iterable[str]) -> list[str]:
    """One line that counts the clips with a fault and names the first few; none if none has it."""
    ids = sorted(clip_ids)
    named = [repr(clip_id[:80]) for clip_id in ids[:_MOST_NAMED]]
    if len(ids) > _MOST_NAMED:
        named.append("…")
    return [f"clips that {fault} ({len(ids):,}): {', '.join(named)}"] if ids else []


def _plain(column: np.ndarray, kind: type) -> np.ndarray:
    column = np.asarray(column)
    if kind is str and column.dtype.kind != "U":
        return np.array(column.tolist(), dtype=str)
    return column.astype(kind, copy=False)
