"""The direct sound's delay between two channels, and how clearly the audio shows it.

The peak of a plain cross-correlation often belongs to a reflection or to one strong note. Here each
frequency votes with its phase at the moments when its level rises, before the room has answered.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import fft

from sslbench.cues.correlation import peak_lag, unit_magnitude
from sslbench.cues.stft import stft

RATE = 8000
_BAND_HZ = (150.0, 3600.0)
_POLARITY_HZ = (90.0, 1200.0)  # above this, a head shifts the phase by more than its delay
_UPSAMPLE = 8
_RANGE = 1e-5  # frequencies weaker than this, against the strongest, have no vote
_LEAKAGE = 0.08  # of the level of a bin; it falls as one over the distance in bins
_LOBE_S = 0.3e-3


class Delay(NamedTuple):
    """The delay between two channels.

    Attributes
    ----------
    seconds
        Positive when the left leads.
    clarity
        From 0 (a guess) to about 1.
    polarity
        The correlation's highest peak less the depth of its deepest trough, at any lag. It is
        negative where one channel is reversed, and near 0 for a tone, which cannot show that.
    """

    seconds: float
    clarity: float
    polarity: float = 0.0


def direct_delay(excerpts: Iterable[np.ndarray], max_s: float) -> Delay:
    """The delay, up to `max_s`, that (2, sample) excerpts at `RATE` have in common."""
    size = max(256, 2 ** math.ceil(math.log2(8 * max_s * RATE)))
    votes, weights = np.zeros(size // 2 + 1, complex), np.zeros(size // 2 + 1)
    level = np.zeros_like(weights)
    for excerpt in excerpts:
        sound = excerpt / max(np.abs(excerpt).max(), 1e-30)
        sound = np.pad(sound, [(0, 0), (0, max(0, size - sound.shape[1]))])
        left, right = stft(sound, size, size // 4, symmetric=True)
        power = np.abs(left) ** 2 + np.abs(right) ** 2
        rising = rise(power)
        votes += (rising * unit_magnitude(left.conj() * right)).sum(axis=0)
        weights += rising.sum(axis=0)
        level += np.sqrt(power).sum(axis=0)
    agreement = votes / (weights + weights.max() * math.sqrt(_RANGE) + 1e-30)
    reach = math.ceil(max_s * RATE * _UPSAMPLE)
    lags = np.arange(-reach, reach + 1)
    correlation = _correlation(agreement, _BAND_HZ)[lags]
    lag = float(peak_lag(correlation))
    rival = correlation[np.abs(lags - lag) > _LOBE_S * RATE * _UPSAMPLE].max(initial=0.0)
    # A tone that arrives in antiphase leaks that phase into other bins, which must not count.
    bins = np.arange(len(level))
    apart = np.maximum(np.abs(bins - bins[:, None]), 4)
    leakage = _LEAKAGE * (level / apart).max(axis=1)
    low = _correlation(votes / (weights + leakage + 1e-30), _POLARITY_HZ)
    return Delay(
        seconds=lag / (RATE * _UPSAMPLE),
        clarity=float(correlation.max() - rival),
        polarity=float(low.max() + low.min()),
    )


def rise(power: np.ndarray) -> np.ndarray:
    """The amplitude by which each (frame, bin) of `power` stands above twice its recent past."""
    held = np.zeros_like(power)
    for back in range(2, 9):
        np.maximum(held[back:], power[:-back], out=held[back:])
    rising = np.sqrt(np.maximum(power - 2 * held, 0))
    rising[:2] *= 0.1  # an excerpt may begin in the midst of a sound
    return rising


def _correlation(agreement: np.ndarray, band_hz: tuple[float, float]) -> np.ndarray:
    """A band's circular correlation at `_UPSAMPLE` lags a sample; 1 where all its bins agree."""
    size = 2 * (len(agreement) - 1)
    frequency = fft.rfftfreq(size, 1 / RATE)
    band = (frequency >= band_hz[0]) & (frequency <= band_hz[1])
    return fft.irfft(band * agreement, size * _UPSAMPLE, norm="forward") / (2 * band.sum())
