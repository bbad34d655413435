"""When measured responses start, and what that tells of where their microphones were."""

import numpy as np
import scipy.fft

from sslbench.acoustics.filters import SPEED_OF_SOUND

_NULL_DB = -35.0  # against the channel's loudest direction; a head's shadow is not so deep
_DETOUR = 1.1  # how much the way round a sphere lengthens delays, over all directions


def nulls(responses: np.ndarray) -> np.ndarray:
    """Where channels of (direction, channel, tap) hear next to nothing: (direction, channel)."""
    energy = np.vecdot(responses, responses)
    return energy < 10 ** (_NULL_DB / 10) * energy.max(axis=0)


def find_onsets_s(responses: np.ndarray, sample_rate: float, vectors: np.ndarray) -> np.ndarray:
    """The onsets (direction, channel) of responses to the unit `vectors` (direction, 3).

    A null holds only noise, so it takes its onset from the nearest directions that are heard.
    """
    onsets_s = _first_rise_s(responses, sample_rate)
    for channel, null in enumerate(nulls(responses).T):
        nearest = np.argsort(-vectors[null] @ vectors[~null].T, axis=1)[:, :2]
        onsets_s[null, channel] = onsets_s[~null, channel][nearest].mean(axis=1)
    return onsets_s


def fit_ears_m(onsets_s: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The places (channel, 3) on a sphere that explain the onsets. Files often misstate them."""
    lead_m = SPEED_OF_SOUND * (onsets_s.mean(axis=0) - onsets_s)
    return np.linalg.lstsq(vectors - vectors.mean(axis=0), lead_m, rcond=0.1)[0].T / _DETOUR


def _first_rise_s(responses: np.ndarray, sample_rate: float) -> np.ndarray:
    """When each response, smoothed to about 3 kHz, first reaches a third of its peak."""
    margin = round(sample_rate / 1000)
    padded = np.pad(responses, [(0, 0), (0, 0), (margin, margin)])
    size = scipy.fft.next_fast_len(padded.shape[-1], real=True)
    smooth = np.exp(-((np.fft.rfftfreq(size, 1 / sample_rate) / 3500) ** 2)).astype(np.float32)
    fine = size * int(np.ceil(44100 / sample_rate))
    level = np.abs(scipy.fft.irfft(scipy.fft.rfft(padded, size) * smooth, fine))
    level /= np.maximum(level.max(axis=-1, keepdims=True), 1e-30) / 3
    index = np.maximum((level >= 1).argmax(axis=-1, keepdims=True), 1)
    above, below = (np.take_along_axis(level, i, axis=-1) for i in (index, index - 1))
    crossing = index - np.clip((above - 1) / np.maximum(above - below, 1e-9), 0, 1)
    return (crossing[..., 0] * size / fine - margin) / sample_rate
