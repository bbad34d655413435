"""Giving every frequency the same weight, but none to those that hold only leakage.

Cutting a sound, into a clip or into frames, spreads a little of it over all frequencies, with a
phase that is not the source's. Where the sound itself has nothing, plain whitening would give that
leakage a full vote. So the cuts are faded, and what then lies far below the sound is left out.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import fft

FADE_S = 0.032
RANGE_DB = 35.0  # below the mean of the bins; against the strongest, a hum would hide a talker

_END_S = 0.0005
_CUT = 0.05  # an end that reaches this share of the peak beside it has cut through a sound
_EMPTY_DB = 25.0  # a band this far below the mean may hold less than the leakage of a cut


def fade_cuts(audio: np.ndarray, sample_rate: int) -> np.ndarray:
    """A copy of audio (clip, channel, sample), faded at each end whose leakage would show.

    Other ends are left alone, so that a clap just after the start keeps its direct sound. The
    ends lie inside any zeros that pad the audio, as they do a stream's first windows.
    """
    faded = np.array(audio, np.result_type(audio, np.float32))
    length = min(round(FADE_S * sample_rate), audio.shape[-1] // 4)
    if length == 0:
        return faded
    spans = [_first_sound(clip[:, ::step], length) for step in (1, -1) for clip in faded]
    ends = np.stack(spans)
    for end in np.flatnonzero(_is_cut(ends, sample_rate) & _has_empty_bands(ends)):
        spans[end] *= _hann(2 * length + 1)[:length]
    return faded


def holds_sound(power: np.ndarray) -> np.ndarray:
    """Which bins of a power spectrum (..., bin) hold more than leakage, as a mask."""
    return power > 10 ** (-RANGE_DB / 10) * power.mean(axis=-1, keepdims=True)


def _first_sound(clip: np.ndarray, length: int) -> np.ndarray:
    """A view of the first `length` samples of (channel, sample) that follow any zeros."""
    start = 0 if clip[:, 0].any() else int(clip.any(axis=0).argmax())
    start = min(start, clip.shape[1] - length)
    return clip[:, start : start + length]


@lru_cache(maxsize=16)
def _hann(length: int) -> np.ndarray:
    return np.hanning(length)


def _is_cut(span: np.ndarray, sample_rate: int) -> np.ndarray:
    size = np.abs(span).max(axis=-2)
    at_end = size[..., : math.ceil(_END_S * sample_rate)].max(axis=-1)
    return at_end > _CUT * size.max(axis=-1)


def _has_empty_bands(span: np.ndarray) -> np.ndarray:
    spectra = fft.rfft(span * _hann(span.shape[-1]).astype(span.dtype))
    power = np.square(np.abs(spectra)).sum(axis=-2)
    empty = power < 10 ** (-_EMPTY_DB / 10) * power.mean(axis=-1, keepdims=True)
    return empty.mean(axis=-1) > 0.1
