"""Filter tables that give a response at any fractional delay, and octave-band crossovers."""

from functools import lru_cache

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

SPEED_OF_SOUND = 343.0  # m/s
LEAD = 40  # samples by which every response starts early, to hold the sinc's first half
TERMS = 5  # of the polynomial in the delay; its error is −47 dB at Nyquist and far less below
_EDGE_S = 0.001  # longer than any delay between ears
_EARLIEST_S = 0.01  # before time zero, where a wrapped response may start


def delay_table(responses: np.ndarray, stretch: float = 1.0) -> np.ndarray:
    """Prepare responses for fractional delays, as a polynomial in the delay (Farrow's structure).

    Parameters
    ----------
    responses : (..., tap)
    stretch
        Output samples for each input sample. The frequency response keeps its gain.

    Returns
    -------
    (..., TERMS, tap) float32
        Summed with weights 1, x, x², …, the response delayed by `LEAD` + x samples, |x| ≤ ½.
    """
    taps = responses.shape[-1]
    length = 16 * -(-(round((taps - 1) * stretch) + 2 * LEAD + 1) // 16)
    nodes = 0.5 * np.cos(np.pi * (np.arange(TERMS) + 0.5) / TERMS)
    time = np.arange(length) - LEAD - stretch * np.arange(taps)[:, None] - nodes[:, None, None]
    near = np.abs(time) < LEAD + 0.5
    # When the rate falls, the cut-off stays clear of Nyquist so that nothing aliases.
    cutoff = 1 / stretch if stretch >= 1 else 0.96
    sinc = np.zeros_like(time)
    window = np.cos(np.pi * time[near] / (2 * LEAD + 1)) ** 2
    sinc[near] = cutoff * np.sinc(cutoff * time[near]) * window
    terms = np.tensordot(np.linalg.inv(np.vander(nodes, increasing=True)), sinc, 1)
    operator = terms.transpose(1, 0, 2).reshape(taps, -1).astype(np.float32)
    table = responses.reshape(-1, taps).astype(np.float32) @ operator
    return table.reshape(*responses.shape[:-1], TERMS, length)


@lru_cache(maxsize=64)
def band_weights(bands_hz: tuple[float, ...], size: int, sample_rate: int) -> np.ndarray:
    """The share of each band in each bin of a real FFT of `size` samples: (band, bin).

    Shares sum to one. A band is flat round its centre and fades over half the way to the next.
    """
    octave = np.log2(np.maximum(np.fft.rfftfreq(size, 1 / sample_rate), 1e-3))
    place = np.interp(octave, np.log2(bands_hz), np.arange(len(bands_hz)))
    ramp = np.clip(1.5 - 2 * np.abs(place - np.arange(len(bands_hz))[:, None]), 0, 1)
    return (np.sin(np.pi / 2 * ramp) ** 2).astype(np.float32)


def join_bands(by_band: np.ndarray, bands_hz: tuple[float, ...], sample_rate: int) -> np.ndarray:
    """Keep each band's own part of (band, channel, tap) and add the parts up, without delay."""
    if len(by_band) == 1:
        return by_band[0]
    taps = by_band.shape[-1]
    size = fast_size(taps + sample_rate // 40)  # room for the crossovers to ring
    spectra = scipy.fft.rfft(by_band, size)
    spectra *= band_weights(bands_hz, size, sample_rate)[:, None]
    return np.ascontiguousarray(scipy.fft.irfft(spectra.sum(axis=0), size)[:, :taps])


def wrapped_taps(responses: np.ndarray, sample_rate: float) -> int:
    """How many of the last taps of (..., tap) responses belong before their first; mostly 0.

    An inverse FFT puts what comes before time zero at the end. Then both ends are loud, and the
    true start is a quiet place shortly before the end.
    """
    taps = responses.shape[-1]
    edge = min(round(_EDGE_S * sample_rate), taps // 8)
    if edge == 0:
        return 0
    flat = responses.reshape(-1, taps)
    energy = np.einsum("nt,nt->t", flat, flat, dtype=np.float64)
    runs = sliding_window_view(energy, edge).sum(axis=1)
    last = runs[-min(round(_EARLIEST_S * sample_rate), taps // 2) :]
    loud_ends = min(runs[0], runs[-1]) > 1e-3 * runs.max()
    if loud_ends and last.min() < 1e-2 * runs[-1]:
        return len(last) - int(last.argmin()) + edge // 2
    return 0


def fast_size(least: int) -> int:
    """An FFT size of at least `least`, from so few sizes that the FFT's plans stay cached."""
    unit = 1 << max(least.bit_length() - 4, 1)
    return next(unit * n for n in (8, 9, 10, 12, 15, 16) if unit * n >= least)


def convolve(sound: np.ndarray, response: np.ndarray, start: int, length: int) -> np.ndarray:
    """Samples `start` to `start + length` of a mono sound through a (channel, tap) response."""
    stop = start + length
    response = response[:, :stop]  # later taps reach no sample that is kept
    channels, taps = response.shape
    skip = max(0, start - taps + 1)
    sound, start, stop = sound[skip:stop], start - skip, stop - skip
    block = fast_size(4 * taps)
    if length >= 4 * block:
        return _convolve_in_blocks(sound, response, start, length, block)
    # The convolution may wrap round into the samples before `start`, which are dropped.
    size = fast_size(max(stop, len(sound) + taps - 1 - start))
    # pocketfft transforms four rows at once in the time of two single ones.
    rows = np.zeros((4 if channels == 2 else channels + 1, size), np.float32)
    rows[:channels, :taps] = response
    rows[channels, : len(sound)] = sound
    spectra = scipy.fft.rfft(rows)
    spectra[:channels] *= spectra[channels]
    return np.ascontiguousarray(scipy.fft.irfft(spectra[:channels], size)[:, start:stop])


def _convolve_in_blocks(
    sound: np.ndarray, response: np.ndarray, start: int, length: int, size: int
) -> np.ndarray:
    """Overlap-save, for a short response: small FFTs run side by side and stay in the cache."""
    past = response.shape[1] - 1
    step = size - past
    padded = np.zeros(past + step * -(-length // step), np.float32)
    padded[past - start :][: len(sound)] = sound
    spectra = scipy.fft.rfft(sliding_window_view(padded, size)[::step])
    filters = scipy.fft.rfft(response.astype(np.float32, copy=False), size)
    blocks = scipy.fft.irfft(spectra * filters[:, None], size)[..., past:]
    return np.ascontiguousarray(blocks.reshape(len(response), -1)[:, :length])
