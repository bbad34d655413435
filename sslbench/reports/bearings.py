"""Where a sample of a dataset's clips sound from, by the receiver's own steering.

This stands in for the ITD and the ILD wherever the receiver is more than a pair of ears.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sslbench.acoustics.receivers.description import Receiver
from sslbench.acoustics.receivers.info import ReceiverInfo
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.core import angles
from sslbench.core.errors import UserError
from sslbench.core.positions import Positions
from sslbench.core.words import counted, listed
from sslbench.corpora.array_check import DOUBT, NEAR_DEG, UNSTATED_DEG, USABLE
from sslbench.corpora.matching import Templates
from sslbench.dataset.manifest import Description
from sslbench.dataset.reader import StoredSplit
from sslbench.dataset.steering import receiver_of
from sslbench.reports.cues import GRID_DEG, NEARLY_ALL, Verdict, sampled_clips
from sslbench.scoring.task import task_of

_MOST_CLIPS = 200
_STILL_S, _MOVING_S = 2.0, 0.3  # that is listened to


class Bearings(NamedTuple):
    """Of the clips with a clear direction. Vectors are folded where the receiver is ambiguous."""

    labelled: np.ndarray  # (clip, 3)
    heard: np.ndarray  # (clip, 3)
    fits: np.ndarray  # (clip,): the label matches the audio nearly as well as any direction
    tried: int  # clips, clear or not
    has_elevation: bool  # the labels give one, and the receiver hears it
    folded: bool


@dataclass(frozen=True)
class _Horizon(Receiver):
    """A head or a device of which a dataset holds only the horizontal responses."""

    split: StoredSplit

    @property
    def info(self) -> ReceiverInfo:
        return self.split.manifest.receiver

    @property
    def channels(self) -> int:
        return self.split.manifest.channels

    def tables(self, sample_rate: int, scale: float = 1.0) -> ReceiverTables:
        raise UserError(f"The dataset holds too little of {self.info.name} to render with it.")

    def covers(self, directions: np.ndarray) -> np.ndarray:
        return directions[:, 2] == 0

    def steering(self, directions: np.ndarray, sample_rate: int) -> np.ndarray:
        azimuth_deg = np.rint(angles.azimuth_of(directions)).astype(int)
        return self.split.responses()[(azimuth_deg - GRID_DEG[0]) % len(GRID_DEG)]


def suits(data: Description) -> bool:
    """Whether the ITD and the ILD would say too little of this receiver."""
    receiver = data.receiver
    return data.channels > 2 or (data.channels == 2 and bool(receiver.ambisonics))


def measure(splits: Mapping[str, StoredSplit]) -> Bearings:
    """The bearings of clips that are drawn at random from all splits."""
    first = next(iter(splits.values()))
    receiver = receiver_of(first) or _Horizon(first)
    templates = Templates(receiver, first.manifest.sample_rate)
    labels, heard, fits = [], [], []
    clips = sampled_clips(splits, _MOST_CLIPS)
    for clip in clips:
        if (alone := _lone_source(clip, first.manifest)) is None:
            continue
        audio, azimuth_deg, elevation_deg = alone
        match = templates.match(templates.covariance([audio]))
        if match.max() < USABLE:
            continue
        stated_deg = UNSTATED_DEG if np.isnan(elevation_deg) else [elevation_deg]
        allowed = angles.direction(azimuth_deg, stated_deg)
        apart_deg = angles.great_circle_deg(templates.directions[:, None], allowed).min(axis=1)
        fits.append(match[apart_deg <= apart_deg.min() + NEAR_DEG].max() >= match.max() - DOUBT)
        labels.append((azimuth_deg, elevation_deg))
        heard.append(templates.directions[match.argmax()])
    azimuths_deg, elevations_deg = np.reshape(labels, (-1, 2)).T
    towards = np.reshape(heard, (-1, 3))
    hears_height = np.ptp(templates.directions[:, 2]) > 0 and receiver.elevation_fold != "cone"
    return Bearings(
        _folded(azimuths_deg, np.nan_to_num(elevations_deg), receiver, first.manifest),
        _folded(angles.azimuth_of(towards), angles.elevation_of(towards), receiver, first.manifest),
        np.array(fits, bool),
        len(clips),
        has_elevation=bool(hears_height and np.isfinite(elevations_deg).all()),
        folded=receiver.mirror_axis_deg is not None or receiver.elevation_fold is not None,
    )


def _lone_source(clip: dict[str, Any], data: Description) -> tuple[np.ndarray, float, float] | None:
    """A stretch in which one labelled source sounds, with its azimuth and elevation (or NaN)."""
    truth, rate = Positions.of(clip), data.sample_rate
    frame, source, start, stop = 0, 0, 0, round(_STILL_S * rate)
    if data.frame_s:
        sounds = np.isfinite(truth.active_azimuth_deg)
        alone = sounds & (sounds.sum(axis=1, keepdims=True) == 1)
        frames = min(len(alone), max(1, round(_MOVING_S / data.frame_s)))
        stretches = np.argwhere(sliding_window_view(alone, frames, axis=0).all(axis=-1))
        if not len(stretches):
            return None
        first, source = stretches[0]
        frame = first + frames // 2
        start, stop = (round(edge * data.frame_s * rate) for edge in (first, first + frames))
    elevation_deg = np.nan if truth.elevation_deg is None else truth.elevation_deg[frame, source]
    return clip["audio"][:, start:stop], truth.azimuth_deg[frame, source], elevation_deg


def _folded(
    azimuth_deg: np.ndarray, elevation_deg: np.ndarray, receiver: Receiver, data: Description
) -> np.ndarray:
    """As scoring would fold them for this receiver, whatever the dataset scores."""
    task = replace(task_of(data), field_of_view="full", fold_elevation=receiver.elevation_fold)
    if (axis_deg := receiver.mirror_axis_deg) is not None:
        task = replace(task, field_of_view="lateral", lateral_axis_deg=axis_deg)
    return task.folded_vectors(Positions(azimuth_deg, elevation_deg))


def verdict(found: Bearings) -> Verdict:
    """Count the clips that match their label nearly as well as any direction."""
    clear, fitting = len(found.fits), np.count_nonzero(found.fits)
    if clear <= found.tried / 4:
        return Verdict(
            "warning",
            f"The labels could not be checked: of {counted(found.tried, 'clip')}, {clear:,} show "
            "one clear direction. Noise, reflections or other sources can do that, and so can "
            "channels in the wrong order.",
        )
    among = f"of the {counted(clear, 'clip')} that show one clear direction ({found.tried:,} tried)"
    if fitting >= NEARLY_ALL * clear:
        unchecked = ["The exact angles"]
        if not found.has_elevation:
            unchecked.append("elevations")
        if found.folded:
            unchecked.append("the directions that this receiver confuses")
        return Verdict(
            "good",
            f"The labels fit the audio in {fitting:,} {among}. {listed(unchecked)} were not "
            "checked.",
        )
    elsewhere = f"{clear - fitting:,} {among} sound from elsewhere"
    if fitting < clear / 2:
        return Verdict(
            "bad",
            f"The audio opposes the labels: {elsewhere}. The labels, the order of the channels or "
            "the receiver may be wrong, unless other sources are louder.",
        )
    return Verdict(
        "warning",
        f"The labels fit only in part: {elsewhere}. Noise, reflections, motion or other sources "
        "can do that, and so can wrong labels or channels.",
    )
