"""Playing a split to a model: in a shuffled order, without labels, a batch at a time."""

from typing import Any

import numpy as np
from tqdm import tqdm

from sslbench.core import angles, seeds
from sslbench.core.errors import UserError
from sslbench.core.positions import Columns, Positions, map_azimuths
from sslbench.dataset.reader import StoredSplit
from sslbench.dataset.steering import receiver_of
from sslbench.models.answers import SOURCES, Answers
from sslbench.models.loading import Model
from sslbench.models.setup import Setup
from sslbench.models.windows import SlidingWindow

_BATCH_CLIPS, _BATCH_VALUES = 64, 2**20


def setup_for(data: StoredSplit, **others: Any) -> Setup:
    """The setup for a stored split. `others` are further fields."""
    truth = Positions.of(data.labels)
    if truth.by_frame:
        _, others["frames"], others["max_sources"] = truth.azimuth_deg.shape
    return Setup.of(data.manifest, data.responses(), heard_by=receiver_of(data), **others)


def run(
    model: Model, data: StoredSplit, batch_size: int | None = None, order_seed: int | None = None
) -> Columns:
    """The model's predictions for every clip, in the split's order.

    The model hears the clips shuffled: by `order_seed`, or else in one fixed order for each split.
    """
    manifest = data.manifest
    if batch_size is None:
        fitting = _BATCH_VALUES // (manifest.channels * manifest.samples)
        batch_size = min(max(fitting, 1), _BATCH_CLIPS)
    elif batch_size < 1:
        raise UserError(f"The batch size is {batch_size}; expected 1 or more.")
    fingerprint = manifest.splits[data.split].fingerprint
    key = seeds.key("order", fingerprint if order_seed is None else order_seed)
    order = seeds.permutation(key, len(data))
    model.put_on_trial()
    columns: Answers = {}
    bar = tqdm(total=len(data), desc=model.name, unit="clip", delay=1, leave=False, disable=None)
    with bar:
        for start in range(0, len(data), batch_size):
            clips = order[start : start + batch_size]
            audio = data.read(clips)
            if manifest.frame_s is None or model.frame_wise:
                answers = model(audio, copy=False)
                answers = {key: answers[key] for key in answers if key not in SOURCES.values()}
            else:
                frames = Positions.of(data.labels).azimuth_deg.shape[1]
                answers = _slide(model, audio, manifest.frame_s, frames).columns()
            if columns and set(answers) != set(columns):
                raise UserError(
                    f"{model.name} returned {sorted(columns)} for one batch and {sorted(answers)} "
                    "for another; expected the same keys each time."
                )
            _store(columns, answers, clips, len(data))
            bar.update(len(clips))
    for name in ("frame_elevation_deg", "frame_distance_m"):
        if name in columns and np.isnan(columns[name]).all():  # the model gives none
            del columns[name]
    return {"clip_id": data.labels["clip_id"], **map_azimuths(columns, angles.wrap)}


def _slide(model: Model, audio: np.ndarray, frame_s: float, frames: int) -> Positions:
    """The answers by frame, from a window centred on each frame."""
    found = []
    for clip in audio:
        stream = SlidingWindow(model, frame_s, centred=True)
        found.append((stream.feed(clip) + stream.finish())[:frames])
    return Positions(
        _table([[each.sources_deg for each in clip] for clip in found], frames),
        _table([[each.elevations_deg for each in clip] for clip in found], frames),
        _table([[each.distances_m for each in clip] for clip in found], frames),
        by_frame=True,
    )


def _table(clips: list[list[tuple[float, ...]]], frames: int) -> np.ndarray:
    """(clip, frame, source), with NaN in unused places."""
    most = max(len(sources) for clip in clips for sources in clip)
    table = np.full((len(clips), frames, max(most, 1)), np.nan)
    for rows, clip in zip(table, clips, strict=True):
        for row, sources in zip(rows, clip, strict=False):
            row[: len(sources)] = sources
    return table


def _store(columns: Answers, answers: Answers, clips: np.ndarray, size: int) -> None:
    for name, values in answers.items():
        if name not in columns:
            columns[name] = np.full((size, *values.shape[1:]), np.nan)
        if values.ndim == 1:
            columns[name][clips] = values
            continue
        more = values.shape[2] - columns[name].shape[2]  # a batch may have any number of directions
        if more > 0:
            columns[name] = np.pad(
                columns[name], [(0, 0), (0, 0), (0, more)], constant_values=np.nan
            )
        columns[name][clips, :, : values.shape[2]] = values
