"""Choosing where a recording is cut into clips. Every clip holds direct sound."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from sslbench.corpora.levels import Levels
from sslbench.recipe.recordings import Cut

PEAK_FRAMES = 10  # as in Amouyal and Rainton (1995)

# Lengths are in frames of 10 ms.
_LEAD = 2  # kept before the sound begins
_HOLD = 30  # reverberation falls by more than 6 dB in this time, if RT60 is under 3 s
_RISE = 12  # an onset stands above this much of its past, and no second one follows within it
_SECOND = 100
_LEAST_FILLED = 0.75  # of a clip that runs past the end


@dataclass(frozen=True)
class Span:
    """A labelled stretch of a recording, from the sample `start` up to `stop`, and its levels."""

    start: int
    stop: int
    levels: Levels

    def sample(self, frames: np.ndarray) -> np.ndarray:
        """Where frames of `levels` begin in the recording."""
        hop = self.levels.hop
        return (frames + math.ceil(self.start / hop)) * hop

    def direct(self) -> np.ndarray:
        """Where the frames begin that are loud and not the decay of an earlier sound."""
        power = self.levels.power
        return self.sample(np.flatnonzero(_loud(power, 25) & (power >= _past(power, _HOLD) / 4)))


def cut(span: Span, length: int, method: Cut) -> list[tuple[int, int]]:
    """The first and end sample of each clip. One shorter than `length` is to be padded."""
    if method == "all":
        return [(n, min(n + length, span.stop)) for n in range(span.start, span.stop, length)]
    if method == "peaks":
        return _round_peaks(span, length)
    lead = min(_LEAD * span.levels.hop, length // 4)
    if method == "onsets":
        return _on_onsets(span, length, lead)
    return _on_activity(span, length, lead)


def _on_activity(span: Span, length: int, lead: int) -> list[tuple[int, int]]:
    direct = span.direct()
    clips: list[tuple[int, int]] = []
    free = span.start
    while (index := np.searchsorted(direct, free)) < len(direct):
        start = max(free, min(int(direct[index]) - lead, span.stop - length))
        if clips and span.stop - start < _LEAST_FILLED * length:
            break
        free = min(start + length, span.stop)
        clips.append((start, free))
    return clips


def _on_onsets(span: Span, length: int, lead: int) -> list[tuple[int, int]]:
    power = span.levels.power
    # An attack may straddle two frames, so each is set against the past of the one before it.
    before = np.concatenate([[0.0], _past(power, _RISE)[:-1]])
    rising = np.flatnonzero(_loud(power, 15) & (power > 5 * before))
    onsets = rising[np.diff(rising, prepend=-2 * _RISE) > _RISE]
    starts = np.maximum(span.sample(onsets) - lead, span.start).tolist()
    ends = [*starts[1:], span.stop]  # the next clap is kept out
    return [(start, min(start + length, end)) for start, end in zip(starts, ends, strict=False)]


def _round_peaks(span: Span, length: int) -> list[tuple[int, int]]:
    levels = span.levels
    frames = np.arange(len(levels.peak))
    direct = np.isin(span.sample(frames), span.direct())
    starts: list[int] = []
    peak, peak_at = levels.peak, levels.peak_at
    for part in np.array_split(frames, PEAK_FRAMES):
        candidates = part[direct[part]]
        if len(candidates):
            best = candidates[peak[candidates].argmax()]
            centre = int(span.sample(best) + peak_at[best])
            start = max(span.start, min(centre - length // 2, span.stop - length))
            if not starts or start - starts[-1] > min(length // 2, _LEAD * levels.hop):
                starts.append(start)  # or one peak on the border of two parts would count twice
    return [(start, min(start + length, span.stop)) for start in starts]


def _past(power: np.ndarray, frames: int) -> np.ndarray:
    """The greatest power in the `frames` before each frame."""
    held = maximum_filter1d(power, frames, mode="constant", origin=(frames - 1) // 2)
    return np.concatenate([[0.0], held[:-1]])


def _loud(power: np.ndarray, within_db: float) -> np.ndarray:
    """Frames within `within_db` of the recording's usual peaks, and clear of its noise."""
    floor = np.quantile(power[power > power.max() * 1e-12], 0.1)
    peaks = np.maximum.reduceat(power, np.arange(0, len(power), _SECOND))
    clear = peaks[peaks > 30 * floor]
    # Not the very loudest, or one slammed door would make the rest of an hour count as silence.
    usual = np.quantile(clear if len(clear) else peaks, 0.9, method="higher")
    # A steady sound is its own floor, so whatever is near the peaks counts in any case.
    return power >= max(usual * 10 ** (-within_db / 10), min(10 * floor, usual / 4))
