"""How well the direct sound in any number of channels matches a receiver's response, by direction.

Each band's covariance is taken at the moments when its level rises, before the room has answered.
What a diffuse field or the microphones' own noise could explain is removed. The *match* is the
cosine between what is left and the same for a lone source: near 1 where it is, and 0 by chance.
"""

import math
from collections.abc import Iterable

import numpy as np

from sslbench.acoustics.filters import SPEED_OF_SOUND
from sslbench.acoustics.receivers.description import Receiver
from sslbench.core import angles
from sslbench.corpora.delays import rise
from sslbench.cues.stft import stft
from sslbench.sounds import audio

_DIRECTIONS = 600  # 8° apart
_BANDS = 32
_FRAME_BINS = 128
_LOWEST_HZ = 150.0
_TOP_HZ = (800.0, 7000.0)
_TOP_WAVELENGTHS = 2.3  # across the receiver; with more, a peak could fall between two directions
_BODY_M = 0.2
_RANGE = 3e-3  # bands weaker than this, against the strongest, have little say
_TINY = 1e-12


class Templates:
    """A receiver's responses from all round, for audio at `sample_rate`.

    Attributes
    ----------
    directions : (direction, 3)
        The unit vectors, of an even grid, to which the receiver's response is known.
    """

    def __init__(self, receiver: Receiver, sample_rate: int) -> None:
        points = receiver.points_m
        across_m = np.linalg.norm(points[:, None] - points, axis=-1).max()
        top_hz = np.clip(_TOP_WAVELENGTHS * SPEED_OF_SOUND / (across_m or _BODY_M), *_TOP_HZ)
        self._given_rate = sample_rate
        self._rate = min(sample_rate, 1000 * math.ceil(2.25 * top_hz / 1000))
        centres_hz = np.arange(_FRAME_BINS) * self._rate / (2 * _FRAME_BINS)
        centres_hz = centres_hz.reshape(_BANDS, -1).mean(axis=1)
        self._used = (centres_hz >= _LOWEST_HZ) & (centres_hz <= 0.45 * self._rate)

        grid = angles.spiral(_DIRECTIONS)
        if receiver.covers(grid).mean() < 0.1:  # it was measured on the horizon alone
            grid = angles.direction(np.arange(0, 360, 5))
        self.directions = grid[receiver.covers(grid)]
        responses = receiver.steering(self.directions, sample_rate)
        turns = np.outer(np.arange(responses.shape[2]) / sample_rate, centres_hz[self._used])
        spectra = responses @ np.exp(-2j * np.pi * turns).astype(np.complex64)
        self._steering = _unit(spectra.transpose(2, 0, 1), -1)  # (band, direction, channel)

        self.channels = spectra.shape[1]
        white = np.eye(self.channels, dtype=np.float32) / math.sqrt(self.channels)
        diffuse = self._steering.mT @ self._steering.conj() / len(self.directions)
        diffuse -= _inner(diffuse, white) * white
        self._unwanted = np.broadcast_to(white, diffuse.shape), _unit(diffuse, (-2, -1))
        explained = sum(_steered(self._steering, each) ** 2 for each in self._unwanted)
        self._sizes = np.sqrt(np.maximum(1 - explained, _TINY).sum(axis=0))

    def covariance(self, excerpts: Iterable[np.ndarray]) -> np.ndarray:
        """(band, channel, channel) at the onsets of (channel, sample) excerpts."""
        total = np.zeros((_BANDS, self.channels, self.channels), np.complex64)
        size = 2 * _FRAME_BINS
        for excerpt in excerpts:
            sound = audio.resample(excerpt, self._given_rate, self._rate)
            sound = sound / max(np.abs(sound).max(), 1e-30)
            sound = np.pad(sound, [(0, 0), (0, max(0, size - sound.shape[1]))])
            spectra = stft(sound, size, size // 4)[..., :_FRAME_BINS]
            weights = rise(np.square(np.abs(spectra)).sum(axis=0))
            cells = (_unit(spectra, 0) * np.sqrt(weights)).transpose(2, 0, 1)
            total += (cells @ cells.conj().mT).reshape(_BANDS, -1, *total.shape[1:]).sum(axis=1)
        level = np.trace(total, axis1=1, axis2=2).real[self._used]
        return total[self._used] / (level + _RANGE * level.max() + _TINY)[:, None, None]

    def match(self, covariance: np.ndarray, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """From −1 to 1 for each of `directions`, or for those that `among` selects."""
        direct = _unit(self._direct(covariance), None)
        return _steered(self._steering[:, among], direct).sum(axis=0) / self._sizes[among]

    def pairings(self, covariance: np.ndarray, direction: int) -> tuple[np.ndarray, np.ndarray]:
        """Two (band, channel, channel) arrays whose inner product is the match with a direction.

        With the first one's channels in another order, it is roughly that order's match.
        """
        steering = self._steering[:, direction]
        expected = self._direct(steering[:, :, None] * steering[:, None].conj())
        size = np.linalg.norm(self._direct(covariance)) + _TINY
        return covariance / size, _unit(expected, None)

    def _direct(self, covariance: np.ndarray) -> np.ndarray:
        return covariance - sum(_inner(covariance, each) * each for each in self._unwanted)


def _unit(values: np.ndarray, axis: int | tuple[int, int] | None) -> np.ndarray:
    size = np.sqrt(np.square(np.abs(values)).sum(axis=axis, keepdims=True))
    return values / (size + _TINY)


def _inner(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (one * other.conj()).real.sum(axis=(-2, -1), keepdims=True)


def _steered(steering: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The power (band, direction) of a covariance in each steering vector."""
    return ((steering.conj() @ covariance) * steering).real.sum(axis=-1)
