"""Finding, from the audio, recordings of one sound played from different angles.

Two recordings are lined up by their rise and fall, and then compared by the fine detail of their
spectrograms: the partials, which a room colours but does not move.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft
from scipy.ndimage import uniform_filter1d

from sslbench.recordings.delays import RATE, spectra

LISTENED_S = 8.0

_SIZE, _HOP = 512, 192  # 64 ms and 24 ms
_BINS = slice(8, 168)  # 125 to 2,600 Hz
_FRAMES = int(LISTENED_S * RATE / _HOP)
_LINED_UP, _ALIKE = 0.35, 0.32  # correlations
_EXAMPLES = 4  # of each sound, that later recordings are compared with
_BRIEF_S = 0.35


class Print:
    """What is left of a (channel, sample) sound at `RATE` once the room's colour is taken out.

    A `brief` sound, such as one clap, is mostly the room's answer, and cannot be recognised.
    """

    def __init__(self, sound: np.ndarray) -> None:
        sound = np.pad(sound / max(np.abs(sound).max(), 1e-30), [(0, 0), (_SIZE, _SIZE)])
        power = (np.abs(spectra(sound, _SIZE, _HOP)[:, :_FRAMES, _BINS]) ** 2).sum(axis=0)
        total = power.sum(axis=1)
        self.brief = np.count_nonzero(total > total.max() / 100) * _HOP < _BRIEF_S * RATE
        level = np.log(power + 1e-3 * power.mean() + 1e-20)
        rise = np.diff(level, axis=0, prepend=level[:1]).clip(0).mean(axis=1)
        self.rise = _unit(rise - uniform_filter1d(rise, 15))
        detail = level - uniform_filter1d(level, 9, axis=1)
        loud = level.mean(axis=1, keepdims=True)
        weight = (loud - loud.max() + 6).clip(0)  # pauses hold only noise
        colour = (detail * weight).sum(axis=0) / weight.sum()
        self.detail = _unit((detail - colour) * weight).astype(np.float32)

    def likeness(self, other: "Print", lag: int) -> float:
        """The correlation of the details, where this sound comes `lag` frames after `other`."""
        first, second = self.detail[max(lag, 0) :], other.detail[max(-lag, 0) :]
        return float(np.vdot(first[: len(second)], second[: len(first)]))


def same_sounds(prints: Sequence[Print], azimuths_deg: ArrayLike) -> Iterator[tuple[int, int]]:
    """Pairs of indices that link the recordings of each sound.

    Those from one angle are not compared: they have the room's detail in common in any case.
    """
    azimuth = np.asarray(azimuths_deg)
    size = fft.next_fast_len(2 * max(len(one.rise) for one in prints), real=True)
    rises = np.array([fft.rfft(one.rise.astype(np.float32), size) for one in prints])
    sound, is_example = np.arange(len(prints)), np.zeros(len(prints), bool)
    for index, one in enumerate(prints):
        others = np.flatnonzero(is_example & (azimuth != azimuth[index]))
        correlation = fft.irfft(rises[index] * rises[others].conj(), size)
        lined_up = correlation.max(axis=1) > _LINED_UP
        for other, lag in zip(others[lined_up], correlation[lined_up].argmax(axis=1), strict=True):
            lag = lag - size if lag > size // 2 else lag
            if sound[other] != sound[index] and one.likeness(prints[other], lag) > _ALIKE:
                sound[sound == sound[index]] = sound[other]
                yield int(other), index
        peers = is_example & (sound == sound[index])
        is_example[index] = peers.sum() < _EXAMPLES


def _unit(values: np.ndarray) -> np.ndarray:
    return values / max(float(np.linalg.norm(values)), 1e-30)
