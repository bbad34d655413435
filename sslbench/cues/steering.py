"""From differences between channels to directions, by a receiver's own free-field responses."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import fft, ndimage

from sslbench.core import angles
from sslbench.cues.correlation import cross_correlation, peak_lag, unit_magnitude
from sslbench.cues.stft import stft
from sslbench.cues.whitening import fade_cuts, holds_sound

AZIMUTHS_DEG = np.arange(-179.0, 181.0)  # of the responses
FRAME_S = 0.064

_VALUES_AT_ONCE = 2**18  # spectra of this size stay in the processor's cache
# Squared coherences. Above the first, the noise is a room's, whose diffuse bass would win the vote.
_FAINT, _FULL_VOTE = 0.4, 0.1
# A symmetric head sounds the same from 0° and 180°. The front wins, where rounding would decide.
_BEHIND_HANDICAP = 1e-5
_TINY = np.finfo(np.float32).tiny


def in_view(field_of_view: angles.FieldOfView, fold_axis_deg: float = 90.0) -> np.ndarray:
    """Which of `AZIMUTHS_DEG` a model need look at, as a mask."""
    if field_of_view == "full":
        return np.ones(len(AZIMUTHS_DEG), bool)
    axis = fold_axis_deg if field_of_view == "lateral" else 90.0
    return np.isclose(angles.fold(AZIMUTHS_DEG, axis), AZIMUTHS_DEG)


def in_view_of_delays(
    field_of_view: angles.FieldOfView, fold_axis_deg: float, channels: int
) -> np.ndarray:
    """`in_view` for a model that hears only delays. One delay cannot tell front from back."""
    lone = channels == 2 and field_of_view == "full"
    return in_view("lateral" if lone else field_of_view, fold_axis_deg)


def usable_band(band_hz: tuple[float, float], sample_rate: int) -> tuple[float, float]:
    """The part of a band, in Hz, that lies below the edge of an anti-aliasing filter."""
    return band_hz[0], min(band_hz[1], 0.47 * sample_rate)


def longest_lag(responses: np.ndarray) -> int:
    """More samples than a sound from any direction takes between channel 0 and another."""
    lags = peak_lag(cross_correlation(against_first(responses[::5]), responses.shape[-1]))
    return math.ceil(1.3 * np.abs(lags).max()) + 2


def frame_length(sample_rate: int, responses: np.ndarray) -> int:
    """About 64 ms, or more for an array so wide that its channels' frames would hardly overlap."""
    least = max(round(FRAME_S * sample_rate), 8 * longest_lag(responses))
    return fft.next_fast_len(least, real=True)


def spectrogram(audio: np.ndarray, length: int) -> np.ndarray:
    """Spectra (..., frame, bin) of Hann frames that overlap by half and cover every sample."""
    hop = length // 2
    padded = np.zeros((*audio.shape[:-1], hop + audio.shape[-1] + length), audio.dtype)
    padded[..., hop:-length] = audio
    return stft(padded, length, hop)


def heard_bins(spectra: np.ndarray) -> np.ndarray:
    """Which bins of spectra (..., channel, frame, bin) hold more than leakage: (..., bin)."""
    parts = spectra.view(spectra.real.dtype)  # real and imaginary by turns, with no copy
    squares = np.einsum("...cfb,...cfb->...b", parts, parts)
    return holds_sound(squares[..., ::2] + squares[..., 1::2])


class Analysis:
    """A clip's spectra within a band, and the weight of each frequency in the vote.

    With `by_coherence`, and where noise is the stronger in every band, each is weighted by how much
    the channels share there. A faint source is then not outvoted by the bands that it leaves empty.
    """

    def __init__(
        self,
        responses: np.ndarray,
        sample_rate: int,
        band_hz: tuple[float, float],
        by_coherence: bool = False,
    ) -> None:
        self.sample_rate, self._by_coherence = sample_rate, by_coherence
        self.length = frame_length(sample_rate, responses)
        # No source's phase turns by more than a quarter of a circle over this many bins.
        self._band_bins = self.length // (4 * longest_lag(responses))
        hz = fft.rfftfreq(self.length, 1 / sample_rate)
        self.bins = slice(*np.searchsorted(hz, band_hz))
        self.hz = hz[self.bins]

    def __call__(self, audio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Spectra (clip, channel, frame, bin) and weights (clip, bin) of a batch of audio."""
        spectra = spectrogram(fade_cuts(audio, self.sample_rate), self.length)[..., self.bins]
        return spectra, self._weights(spectra)

    def each(self, audio: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The same, a clip at a time."""
        for clip in audio:
            spectra, weights = self(clip[None])
            yield spectra[0], weights[0]

    def _weights(self, spectra: np.ndarray) -> np.ndarray:
        heard = heard_bins(spectra)
        if not self._by_coherence:
            return heard
        cross = (spectra[:, 1:] * spectra[:, :1].conj()).sum(axis=2)
        powers = np.square(np.abs(spectra)).sum(axis=2)
        coherence = cross / np.maximum(np.sqrt(powers[:, 1:]) * np.sqrt(powers[:, :1]), _TINY)
        shared = ndimage.uniform_filter1d(coherence * heard[:, None], self._band_bins)
        share = np.square(np.abs(shared)).mean(axis=1)
        faint = share.max(axis=1, keepdims=True) < _FAINT
        return heard * np.where(faint, np.minimum(share, _FULL_VOTE), 1)


class SteeredPower:
    """SRP-PHAT on the horizon: how well the phases between channels fit those of each direction.

    Cross-spectra are summed over the whole clip and only then whitened, so that at each frequency
    the loud moments decide, not the pauses.
    """

    def __init__(
        self,
        responses: np.ndarray,
        sample_rate: int,
        view: np.ndarray,
        band_hz: tuple[float, float],
        by_coherence: bool = False,
    ) -> None:
        self.azimuths_deg = AZIMUTHS_DEG[view]
        self._analysis = Analysis(responses, sample_rate, band_hz, by_coherence)
        length, bins = self._analysis.length, self._analysis.bins
        longer = math.ceil(responses.shape[-1] / length)  # no tap is cut off
        spectra = fft.rfft(responses[view].astype(np.float32), longer * length)[..., ::longer]
        self._phases = unit_magnitude(spectra[..., bins])  # (direction, channel, bin)

    def __call__(self, audio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How well audio (clip, channel, sample) fits each direction.

        Returns
        -------
        fit : (clip, direction), 1 at best and 0 for noise.
        weights : (clip, bin), how much it rests on each frequency.
        """
        step = max(1, _VALUES_AT_ONCE // audio[0].size)
        fits, weights = [], []
        for start in range(0, len(audio), step):
            spectra, heard = self._analysis(audio[start : start + step])
            weights.append(heard)
            fits.append(self._fit(spectra, heard))
        fit = np.concatenate(fits)
        fit[:, np.abs(self.azimuths_deg) > 90] -= _BEHIND_HANDICAP
        return fit, np.concatenate(weights)

    def strongest_peaks(
        self,
        fit: np.ndarray,
        weights: np.ndarray,
        count: int,
        floors: tuple[float, float],
        apart_deg: float,
    ) -> np.ndarray:
        """Up to `count` directions (clip, count), strongest first, with NaN for none.

        The fit that a lone source would give is taken out before the next is sought, so that its
        side lobes and its mirror image behind the head are not taken for sources.

        Parameters
        ----------
        fit, weights : what a call gave.
        floors : the least fit of the first source, and of each further one.
        apart_deg : the least angle between two sources.
        """
        first_floor, further_floor = floors
        found, alive = np.full((len(fit), count), np.nan), np.ones(len(fit), bool)
        for place in range(count):
            best, height = fit.argmax(axis=1), fit.max(axis=1)
            alive &= height >= (first_floor if place == 0 else further_floor)
            found[alive, place] = self.azimuths_deg[best[alive]]
            gaps_deg = angles.difference(self.azimuths_deg[best, None], self.azimuths_deg)
            lone = self._fit(self._phases[best, :, None], weights)
            fit = fit - np.maximum(height, 0)[:, None] * lone
            fit[np.abs(gaps_deg) < apart_deg] = -np.inf
        return found

    def _fit(self, spectra: np.ndarray, weights: np.ndarray) -> np.ndarray:
        clips, channels = spectra.shape[:2]
        fit = np.zeros((clips, len(self._phases)), np.float32)
        for first in range(channels - 1):  # pairs are made as needed: 64 channels have 2,016
            cross = (spectra[:, first + 1 :] * spectra[:, first, None].conj()).sum(axis=2)
            ideal = self._phases[:, first + 1 :] * self._phases[:, first, None].conj()
            fit += _as_real(unit_magnitude(cross) * weights[:, None]) @ _as_real(ideal).T
        votes = weights.sum(axis=1, keepdims=True) * math.comb(channels, 2)
        return fit / np.maximum(votes, _TINY)


def against_first(audio: np.ndarray) -> np.ndarray:
    """(n, channel, sample) as the pairs (n, channel - 1, 2, sample) of channel 0 and another."""
    if audio.shape[1] == 2:
        return audio[:, None]
    return np.stack(np.broadcast_arrays(audio[:, :1], audio[:, 1:]), axis=2)


def _as_real(values: np.ndarray) -> np.ndarray:
    """Complex rows as real ones, whose dot product is the real part of the complex one."""
    return np.ascontiguousarray(values, np.complex64).reshape(len(values), -1).view(np.float32)
