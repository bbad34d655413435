"""Labels by frame: cutting them with their audio, and finding where one source sounds alone."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from sslbench.core import angles
from sslbench.core.positions import Positions
from sslbench.corpora.cutting import Span

_SLACK = 0.01  # of a frame, for rounding to whole samples
_LONE_S = (0.25, 2.0)  # the shortest and the longest stretch that the label check hears
_STILL_DEG = 20.0  # how far a source may move within one


def frames_in(seconds: float, frame_s: float) -> int:
    """The number of frame labels of a clip: those that fit whole, and at least one."""
    return max(1, math.floor(seconds / frame_s + 1e-6))


def _each(positions: Positions, change: Callable[[np.ndarray], np.ndarray]) -> Positions:
    return Positions.of({name: change(column) for name, column in positions.columns().items()})


def cut(hop: float, span: Span, length: int) -> list[tuple[int, int]]:
    """First and end samples of clips that hold each whole frame once. A frame is `hop` samples."""
    first, stop = math.ceil(span.start / hop - _SLACK), frames_in(span.stop + 1, hop)
    starts = (round(frame * hop) for frame in range(first, stop, frames_in(length + 1, hop)))
    return [(start, min(start + length, span.stop)) for start in starts]


def window(positions: Positions, first: int, stop: int) -> Positions:
    """The frames from `first` up to `stop` of (frame, source), with the sources present in them."""
    present = ~np.isnan(positions.azimuth_deg[first:stop]).all(axis=0)
    return _each(positions, lambda column: column[first:stop, present])


def padded(positions: Positions, shape: tuple[int, int]) -> Positions:
    """`positions` filled up to (frame, source) with absent sources. Present ones are active."""

    def fill(column: np.ndarray) -> np.ndarray:
        filled = np.full(shape, False if column.dtype == bool else np.nan)
        filled[: column.shape[0], : column.shape[1]] = column
        return filled

    return _each(replace(positions, active=~np.isnan(positions.active_azimuth_deg)), fill)


def middle(positions: Positions) -> Positions:
    """The first source's place in the frame nearest the middle that has it; NaN without one."""
    if not positions.azimuth_deg.size:
        return replace(padded(window(positions, 0, 0), (1, 1)), active=None, by_frame=False)
    present = np.flatnonzero(~np.isnan(positions.azimuth_deg[:, 0]))
    frame = present[np.abs(present - (len(positions.azimuth_deg) - 1) / 2).argmin()]
    one = _each(positions, lambda column: column[frame : frame + 1, :1])
    return replace(one, active=None, by_frame=False)


def lone_stretches(positions: Positions, frame_s: float) -> Iterator[tuple[int, int, Positions]]:
    """The first and end frame, and the place, wherever one source sounds alone and hardly moves."""
    vectors = positions.vectors
    sounding = ~np.isnan(vectors[..., 0])
    lone = np.where(sounding.sum(axis=1, keepdims=True) == 1, np.nansum(vectors, axis=1), np.nan)
    first = 0
    while first < len(lone):
        ahead = lone[first : first + frames_in(_LONE_S[1], frame_s)]
        stays = angles.great_circle_deg(ahead, lone[first]) <= _STILL_DEG
        stop = first + int(np.cumprod(stays).sum())
        if (stop - first) * frame_s >= _LONE_S[0]:
            frame = (first + stop) // 2
            source = sounding[frame].argmax()
            place = _each(positions, lambda column: column[frame, source].reshape(1, 1))  # noqa: B023
            yield first, stop, place
        first = max(stop, first + 1)
