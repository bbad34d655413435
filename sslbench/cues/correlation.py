"""Cross-correlation between two channels, and the time difference at its peak."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from sslbench.cues.whitening import holds_sound

ITD_BAND_HZ = (200.0, 1500.0)
MAX_ITD_S = 1e-3  # more than any human head gives

_SINC_REACH = 32  # samples on each side that an interpolated lag is made from
_FINEST_LAG_S = 8e-6  # a parabola through lags this close is right to well under a microsecond


def cross_correlation(
    audio: ArrayLike,
    max_lag: int,
    *,
    upsample: int = 1,
    band: tuple[float, float] | None = None,
    whiten: bool = False,
) -> np.ndarray:
    """The sum over n of ``audio[0, n] * audio[1, n + lag]``: it peaks above 0 if channel 0 leads.

    Parameters
    ----------
    audio : (..., 2, sample)
    max_lag : in samples.
    upsample : lags a sample.
    band : the frequencies to keep, as fractions of the sample rate.
    whiten : give the same weight to every frequency that holds sound (the phase transform). Pass a
        clip through `whitening.fade_cuts` first.

    Returns
    -------
    (..., 2 * max_lag * upsample + 1), for lags from `-max_lag` to `max_lag`.
    """
    audio = np.asarray(audio)
    reach = max_lag + (_SINC_REACH if upsample > 1 else 0)
    size = max(audio.shape[-1] + reach, 2 * reach + 1)
    if band is not None and band[0] > 0:
        size = max(size, math.ceil(20 / band[0]))  # short responses need bins at the band's edge
    size = fft.next_fast_len(size, real=True)
    spectra = fft.rfft(audio, size)
    cross = spectra[..., 0, :].conj() * spectra[..., 1, :]
    if band is not None:
        frequency = fft.rfftfreq(size)
        cross[..., (frequency < band[0]) | (frequency > band[1])] = 0
    if whiten:
        cross = unit_magnitude(cross) * holds_sound(np.abs(cross))
    lags = np.arange(-reach, reach + 1)
    correlation = fft.irfft(cross, size)[..., lags]
    if upsample == 1:
        return correlation
    offset = np.arange(-max_lag * upsample, max_lag * upsample + 1) / upsample - lags[:, None]
    window = np.cos(np.pi / 2 * np.clip(offset / _SINC_REACH, -1, 1)) ** 4
    return correlation @ (np.sinc(offset) * window).astype(correlation.dtype)


def unit_magnitude(spectrum: np.ndarray) -> np.ndarray:
    """Keep only the phase. Empty bins stay empty."""
    magnitude = np.abs(spectrum)
    return spectrum * (1 / np.maximum(magnitude, np.finfo(magnitude.dtype).tiny))


def peak_lag(correlation: np.ndarray) -> np.ndarray:
    """How many steps past the middle of the last axis its peak lies, refined by a parabola.

    A correlation that is zero throughout, as in silence, gives 0.
    """
    size = correlation.shape[-1]
    top = correlation.argmax(axis=-1)
    around = np.clip(top[..., None] + [-1, 0, 1], 0, size - 1)
    before, at, after = np.moveaxis(np.take_along_axis(correlation, around, -1), -1, 0)
    bend = before - 2.0 * at + after
    refine = (bend < 0) & (top > 0) & (top < size - 1)
    shift = np.where(refine, (before - after) / np.where(refine, 2 * bend, 1), 0)
    return np.where(correlation.any(axis=-1), top + shift - size // 2, 0.0)


def itd_s(audio: ArrayLike, sample_rate: float, max_s: float = MAX_ITD_S) -> np.ndarray:
    """The interaural time difference: the upsampled cross-correlation's peak at 200–1,500 Hz.

    Parameters
    ----------
    audio : (..., 2, sample), sounds or impulse responses, left ear first.
    max_s : the largest difference to look for.

    Returns
    -------
    (...) in seconds, positive when the left ear leads.
    """
    upsample = math.ceil(1 / (_FINEST_LAG_S * sample_rate))
    band = (ITD_BAND_HZ[0] / sample_rate, ITD_BAND_HZ[1] / sample_rate)
    max_lag = math.ceil(max_s * sample_rate)
    correlation = cross_correlation(audio, max_lag, upsample=upsample, band=band)
    return peak_lag(correlation) / (upsample * sample_rate)
