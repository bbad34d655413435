"""Playing a split to a model: in a shuffled order, without labels, a batch at a time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from tqdm import tqdm

from sslbench.core import angles, seeds
from sslbench.core.errors import UserError
from sslbench.core.positions import Columns, Positions, map_azimuths
from sslbench.dataset.reader import StoredSplit
from sslbench.dataset.steering import receiver_of
from sslbench.models.answers import SOURCES, Answers
from sslbench.models.causal import CausalModel
from sslbench.models.loading import Model
from sslbench.models.setup import Setup
from sslbench.models.windows import RANGE_DB, Estimate, SlidingWindow
from sslbench.scoring.labels import scored_frames

_BATCH_CLIPS, _BATCH_VALUES = 64, 2**20


def setup_for(data: StoredSplit, **others: Any) -> Setup:
    """The setup for a stored split. `others` are further fields."""
    truth = Positions.of(data.labels)
    if truth.by_frame:
        _, others["frames"], others["max_sources"] = truth.azimuth_deg.shape
    return Setup.of(data.manifest, data.responses(), heard_by=receiver_of(data), **others)


def run(
    model: Model,
    data: StoredSplit,
    batch_size: int | None = None,
    order_seed: int | None = None,
    *,
    causal: bool = False,
) -> Columns:
    """The model's predictions for every clip, in the split's order.

    The model hears the clips shuffled: by `order_seed`, or else in one fixed order for each split.
    With `causal`, no answer for a frame hears past that frame's end.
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
    play = _player(model, data, order, causal)
    columns: Answers = {}
    bar = tqdm(total=len(data), desc=model.name, unit="clip", delay=1, leave=False, disable=None)
    with bar:
        for start in range(0, len(data), batch_size):
            clips = order[start : start + batch_size]
            answers = {k: v for k, v in play(clips).items() if k not in SOURCES.values()}
            if columns and set(answers) != set(columns):
                raise UserError(
                    f"{model.name} returned {sorted(columns)} for one batch and {sorted(answers)} "
                    "for another; expected the same keys each time."
                )
            _store(columns, answers, clips, len(data))
            bar.update(len(clips))
    if manifest.frame_s is not None:
        padding = ~scored_frames(data.labels, manifest.frame_s)
        for column in columns.values():
            column[padding] = np.nan
    for name in ("frame_elevation_deg", "frame_distance_m"):
        if name in columns and np.isnan(columns[name]).all():  # the model gives none
            del columns[name]
    return {"clip_id": data.labels["clip_id"], **map_azimuths(columns, angles.wrap)}


def samples_played(model: Model, data: StoredSplit) -> np.ndarray:
    """How much of each clip the model hears: a sliding one is spared the padding."""
    whole = np.full(len(data), data.manifest.samples)
    if data.manifest.frame_s is None or model.frame_wise or "length_s" not in data.labels:
        return whole
    return np.fmin(whole, np.round(data.labels["length_s"] * model.input_rate)).astype(int)


def _player(
    model: Model, data: StoredSplit, order: np.ndarray, causal: bool
) -> Callable[[np.ndarray], Answers]:
    """A function from clips' indices to their answers. It keeps no audio between calls."""
    frame_s = data.manifest.frame_s
    if frame_s is None or (model.frame_wise and not causal):
        return lambda clips: model(data.read(clips), copy=False)
    scored = scored_frames(data.labels, frame_s)
    if model.frame_wise:
        tested = CausalModel(model, frame_s, len(data), np.random.default_rng(order))
        return lambda clips: tested(data.read(clips), scored[clips].sum(axis=1))
    slide, frames = _trailing if causal else _centred, scored.shape[1]
    samples = samples_played(model, data)

    def play(clips: np.ndarray) -> Answers:
        heard = zip(data.read(clips), samples[clips], strict=True)
        found = [slide(model, clip[:, :end], frame_s)[:frames] for clip, end in heard]
        return Positions(
            _table([[each.sources_deg for each in clip] for clip in found], frames),
            _table([[each.elevations_deg for each in clip] for clip in found], frames),
            _table([[each.distances_m for each in clip] for clip in found], frames),
            by_frame=True,
        ).columns()

    return play


def _centred(model: Model, clip: np.ndarray, frame_s: float) -> list[Estimate]:
    """From a window centred on each frame. Silence is judged against the whole clip's level."""
    blocks = np.array_split(clip, math.ceil(clip.size / _BATCH_VALUES), axis=1)
    offset = clip.mean(axis=1, dtype=float, keepdims=True)
    power = sum(np.square(block - offset).sum() for block in blocks) / clip.size
    floor = power * 10 ** (-RANGE_DB / 10)

    def sounds(frame: np.ndarray) -> bool:
        return bool(frame.size and frame.var(1, float).mean() > floor)

    stream = SlidingWindow(model, frame_s, centred=True, range_db=math.inf, gate=sounds)
    return [each for block in blocks for each in stream.feed(block)] + stream.finish()


def _trailing(model: Model, clip: np.ndarray, frame_s: float) -> list[Estimate]:
    """From a window that ends with each frame. Silence is judged against the loudest frame so far.

    Each frame is answered before the next is fed, so not even a batch holds later audio.
    """
    stream, hop = SlidingWindow(model, frame_s), frame_s * model.input_rate
    ends = [round(frame * hop) for frame in range(1, math.ceil(clip.shape[1] / hop))]
    blocks = np.split(clip, ends, axis=1)
    return [each for block in blocks for each in stream.feed(block)] + stream.finish()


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
