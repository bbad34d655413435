"""Freezing a test split as a track, and telling whether the code still makes that split."""

import json
from collections.abc import Iterable
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from sslbench.build.cache import dataset_for
from sslbench.core import outputs, seeds
from sslbench.core.errors import UserError, refuse
from sslbench.core.files import sha256, write_text
from sslbench.core.positions import Columns
from sslbench.dataset.manifest import Description
from sslbench.dataset.plan import Plan
from sslbench.dataset.reader import open_dataset
from sslbench.leaderboard import board as boards
from sslbench.leaderboard.board import Board, Track
from sslbench.leaderboard.changing import changing
from sslbench.leaderboard.records import Signature, TrackRecord, slug, write_record
from sslbench.recipe.loading import built_in_recipes
from sslbench.scoring.labels import by_clip_id, labels_npz, scored_labels
from sslbench.scoring.result import LABELS, DatasetInfo
from sslbench.scoring.task import task_of
from sslbench.scoring.tracks import official_tracks

# Of a clip's norm, so −60 dB. Rounding on another CPU or NumPy lies near −120 dB.
AUDIO_TOLERANCE = 1e-3
_LABEL_TOLERANCE = 1e-3  # in each label's own unit
_CLIPS, _PROJECTIONS = 48, 6
# These are measured on the audio against a threshold, so rounding may flip the odd one.
_MEASURED, _MOST_FLIPPED = ("rt60_s", "frame_active"), 1e-3


def freeze(data: Any, folder: str | Path = boards.DEFAULT_FOLDER, *, version: int = 1) -> Track:
    """Make a recipe's or a dataset's test split a track. A frozen version is never altered.

    On the official board `data` is a built-in recipe, and ``recipes/official.json`` is updated.
    """
    board = boards.open_board(folder, may_be_new=True, pinned=False)
    outputs.check_writable(board.folder)
    recipes = built_in_recipes()
    if board.settings.official and data not in recipes:
        raise UserError(
            f"An official track is a built-in recipe: {', '.join(recipes)}. Found {data}."
        )
    stored = open_dataset(dataset_for(data, "test"), "test")
    dataset = DatasetInfo.of(stored)
    name = slug(dataset.name)
    clips = np.sort(seeds.permutation(seeds.key("signature"), len(stored))[:_CLIPS]).tolist()
    signature = sign(clips, (stored.read([clip])[0] for clip in clips))
    labels = by_clip_id(scored_labels(stored.labels))

    if old := board.tracks.get(name):
        frozen = old.record.version
        changes = _data_changes(old, dataset, dataset.fingerprint, dataset.clips)
        if not changes:
            changes = label_changes(old.labels, labels) + _audio_changes(old, signature)
        if not changes and version <= frozen:
            return _pinned(board, old)
        if version <= frozen:
            refuse(
                f"Version {frozen} of {name} is frozen and was left as it is. Undo the change, or "
                f"give --version {frozen + 1}, which makes all its results stale",
                changes,
            )
        if dataset.fingerprint == old.dataset.fingerprint:
            raise UserError(
                f"A new version of {name} needs a new fingerprint, or old results would pass as "
                "new ones. Change the recipe's seed or, after a change to the renderer, raise that "
                "part's revision in sslbench/simulation/revisions.py."
            )
    if version < 1:
        raise UserError(f"The version is {version}; expected 1 or more.")
    summary = ""
    if isinstance(data, str) and data in recipes:
        summary = recipes[data].read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
    with changing(board.folder) as staged:
        track = write_track(board, staged, name, dataset, labels, version, summary, signature)
    return _pinned(board, Track(board.folder / boards.TRACKS / name, track.record))


def _pinned(board: Board, track: Track) -> Track:
    """`track`, after entering it in ``recipes/official.json`` if it is a new official version."""
    pins, version = official_tracks(), track.record.version
    if board.settings.official and pins.get(track.name, {}).get("version", 0) < version:
        pin = {
            "version": version,
            "fingerprint": track.dataset.fingerprint,
            "sha256": sha256(track.folder / boards.TRACK),
        }
        path = Path(str(resources.files("sslbench.recipes") / "official.json"))
        write_text(path, json.dumps(pins | {track.name: pin}, indent=2) + "\n")
    return track


def write_track(
    board: Board,
    staged: Path,
    name: str,
    dataset: DatasetInfo,
    labels: Columns,
    version: int = 1,
    summary: str = "",
    signature: Signature | None = None,
) -> Track:
    """Write a track into `staged`, a change to `board`. Nothing tells where its files lay."""
    if not (board.folder / boards.SETTINGS).exists():
        write_record(staged / boards.SETTINGS, board.settings)
    folder = staged / boards.TRACKS / name
    outputs.write_files(folder, {LABELS: labels_npz(labels)})
    record = TrackRecord(
        version=version,
        summary=summary,
        dataset=dataset.model_copy(update={"location": "", "recipe": {}}),
        labels_sha256=sha256(folder / LABELS),
        signature=signature,
    )
    write_record(folder / boards.TRACK, record)
    return Track(folder, record)


def drift(track: Track, plan: Plan) -> list[str]:
    """How what `plan` makes today differs from a frozen track. Only a few clips are rendered."""
    split, signature = track.dataset.split, track.record.signature
    changes = _data_changes(track, plan.description, plan.fingerprint(split), plan.sizes[split])
    if changes or signature is None:
        return changes
    clips = [next(plan.clips(split, index, index + 1)) for index in signature.clips]
    labels = {name: np.array([clip.labels[name] for clip in clips]) for name in clips[0].labels}
    rows = np.searchsorted(track.labels["clip_id"], labels["clip_id"]) % track.dataset.clips
    frozen = {name: column[rows] for name, column in track.labels.items()}
    heard = sign(signature.clips, (clip.audio for clip in clips))
    return label_changes(frozen, scored_labels(labels)) + _audio_changes(track, heard)


def sign(clips: list[int], audio: Iterable[np.ndarray]) -> Signature:
    """Project each clip (channel, sample) onto fixed white noise.

    A change to the audio moves each projection by about the change's own norm, whatever it is: a
    delay, a gain, swapped ears or other noise.
    """
    norms, projections = [], []
    for clip, samples in zip(clips, audio, strict=True):
        flat = samples.astype(np.float64).ravel()
        noises = (seeds.white(seeds.key("sign", clip, n), flat.size) for n in range(_PROJECTIONS))
        norms.append(float(f"{np.linalg.norm(flat):.7g}"))
        projections.append([float(f"{flat @ noise:.7g}") for noise in noises])
    return Signature(clips=clips, norms=norms, projections=projections)


def label_changes(frozen: Columns, found: Columns) -> list[str]:
    """The frozen columns that differ by more than rounding. Both are in the same order of clips.

    A column that was not frozen is no change.
    """
    changes = [f"the label {name} was removed" for name in sorted({*frozen} - {*found})]
    for name in sorted({*frozen} & {*found}):
        old, new = frozen[name], found[name]
        if old.shape != new.shape:
            changes.append(f"{name} is shaped {new.shape}, and was {old.shape}")
            continue
        same = old == new
        if old.dtype.kind == "f":
            same = np.isclose(old, new, rtol=0, atol=_LABEL_TOLERANCE, equal_nan=True)
        count = np.count_nonzero(~same)
        allowed = _MOST_FLIPPED * same.size if name in _MEASURED else 0
        if count > allowed:
            changes.append(f"{name} differs in {count:,} of {same.size:,} values")
    return changes


def _data_changes(track: Track, found: Description, fingerprint: str, clips: int) -> list[str]:
    old = track.dataset
    fields = set(Description.model_fields) - {"recipe", "credits", "name"}
    stated = old.model_dump(include=fields, exclude_unset=True)
    now = found.model_dump(include=fields)
    changes = [f"{name} differs" for name in sorted(stated) if _differs(stated[name], now[name])]
    if not changes and task_of(found) != old.task:
        changes.append("what is scored differs")
    if (fingerprint, clips) != (old.fingerprint, old.clips):
        changes.append(
            f"the scenes differ: {clips:,} clips with the fingerprint {fingerprint[:12]}, in place "
            f"of {old.clips:,} with {old.fingerprint[:12]}"
        )
    return changes


def _differs(stated: Any, found: Any) -> bool:
    """Compare only what a track states, as its record lacks the fields that are newer than it."""
    if isinstance(stated, dict) and isinstance(found, dict):
        return any(_differs(value, found.get(key)) for key, value in stated.items())
    return bool(stated != found)


def _audio_changes(track: Track, found: Signature) -> list[str]:
    if (old := track.record.signature) is None:
        return []
    gaps = np.abs(np.subtract(found.projections, old.projections)).max(axis=1)
    count = np.count_nonzero(gaps > AUDIO_TOLERANCE * np.array(old.norms))
    if count == 0:
        return []
    return [f"the audio differs in {count} of {len(gaps)} clips that were compared"]
