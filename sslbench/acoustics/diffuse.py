"""Noise with a receiver's diffuse-field spectrum and coherence: background, and late reverberation.

It is made frame by frame in the frequency domain, where each bin can have its own mix of the
channels and its own decay.
"""

import math
from functools import lru_cache

import numba
import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from sslbench.acoustics.filters import SPEED_OF_SOUND, fast_size
from sslbench.acoustics.receivers import patterns
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.core import seeds

_FRAME_S = 0.032
_PHASES = np.exp(2j * np.pi * np.arange(256) / 256).astype(np.complex64)


def frame_size(sample_rate: int) -> int:
    """Samples in a frame. Frames overlap by half."""
    return fast_size(round(_FRAME_S * sample_rate))


def covariance(receiver: ReceiverTables, dimensions: int = 3) -> np.ndarray:
    """Cross-spectra (bin, channel, channel) for unit power arriving evenly from all round."""
    size = frame_size(receiver.sample_rate)
    if receiver.is_open:
        from scipy.special import j0

        between = (receiver.points_m[:, None] - receiver.points_m)[..., :dimensions]
        wavenumber = 2 * np.pi * np.fft.rfftfreq(size, SPEED_OF_SOUND / receiver.sample_rate)
        if len(receiver.patterns):
            return patterns.diffuse_covariance(
                receiver.patterns, receiver.points_m, wavenumber, dimensions
            )
        phase = wavenumber[:, None, None] * np.linalg.norm(between, axis=-1)
        return np.sinc(phase / np.pi) if dimensions == 3 else j0(phase)
    folds = math.ceil(receiver.taps / size)  # responses may be longer than a frame
    spectra = scipy.fft.rfft(receiver.table[:, :, 0], size * folds)[..., ::folds].transpose(2, 1, 0)
    return (spectra * receiver.grid.shares(dimensions)) @ spectra.conj().transpose(0, 2, 1)


def _mixing(receiver: ReceiverTables, dimensions: int) -> np.ndarray:
    if dimensions not in receiver.diffuse_mixing:
        receiver.diffuse_mixing[dimensions] = _factors(receiver, dimensions)
    return receiver.diffuse_mixing[dimensions]


def _factors(receiver: ReceiverTables, dimensions: int) -> np.ndarray:
    """Cholesky factors (channel, channel, bin), scaled so that white bins give the right power."""
    cross = covariance(receiver, dimensions).astype(np.complex128)
    power = np.einsum("fcc->f", cross).real[:, None, None]
    factor = np.linalg.cholesky(cross + (1e-6 * power + 1e-20) * np.eye(receiver.channels))
    factor[[0, -1]] = 0
    factor *= np.sqrt(frame_size(receiver.sample_rate) / 2)
    return np.ascontiguousarray(factor.transpose(1, 2, 0), dtype=np.complex64)


def noise(
    receiver: ReceiverTables,
    key: int,
    length: int,
    gain: np.ndarray,
    decay: np.ndarray | None = None,
    dimensions: int = 3,
) -> np.ndarray:
    """Diffuse noise, shaped (channel, length). With unit gain an open microphone has unit power.

    Parameters
    ----------
    gain : (bin,)
        The amplitude at the start, in the bins of a frame.
    decay : (bin,)
        The decay of energy, in nepers a second.
    """
    size = frame_size(receiver.sample_rate)
    hop, bins = size // 2, size // 2 + 1
    shape = (math.ceil(length / hop) + 1, receiver.channels, bins)
    spectra = seeds.white(key, 2 * math.prod(shape)).view(np.complex64).reshape(shape)
    kept = np.ones(bins) if decay is None else np.exp(-0.5 * hop / receiver.sample_rate * decay)
    _colour(
        spectra, _mixing(receiver, dimensions), gain.astype(np.float32), kept.astype(np.float32)
    )
    return _overlap(scipy.fft.irfft(spectra), _window(size), length)


@lru_cache(maxsize=8)
def _window(size: int) -> np.ndarray:
    """Its square overlaps to one, so independent frames add up to a steady power."""
    return np.sin(np.pi * (np.arange(size) + 0.5) / size).astype(np.float32)


@numba.njit(cache=True, fastmath=True)
def _colour(spectra: np.ndarray, mixing: np.ndarray, gain: np.ndarray, kept: np.ndarray) -> None:
    frames, channels, bins = spectra.shape
    mixed = np.zeros(bins, np.complex64)
    for frame in range(frames):
        for channel in range(channels - 1, -1, -1):  # last first, as the factor is triangular
            mixed[:] = 0
            for other in range(channel + 1):
                for f in range(bins):
                    mixed[f] += mixing[channel, other, f] * spectra[frame, other, f]
            for f in range(bins):
                spectra[frame, channel, f] = mixed[f] * gain[f]
        for f in range(bins):
            gain[f] = gain[f] * kept[f] if gain[f] > 1e-12 else 0  # denormals are slow


@numba.njit(cache=True, fastmath=True)
def _overlap(frames: np.ndarray, window: np.ndarray, length: int) -> np.ndarray:
    hop = len(window) // 2
    out = np.empty((frames.shape[1], length), np.float32)
    rise, fall = window[:hop], window[hop:]
    for channel in range(len(out)):
        for frame in range(len(frames) - 1):
            part = out[channel, frame * hop : (frame + 1) * hop]
            old, new = frames[frame, channel, hop:], frames[frame + 1, channel]
            for n in range(len(part)):
                part[n] = fall[n] * old[n] + rise[n] * new[n]
    return out


def background(
    receiver: ReceiverTables, key: int, length: int, tilt_db_per_octave: float, dimensions: int = 3
) -> np.ndarray:
    """Steady diffuse noise, (channel, length), from sources flat to 100 Hz and tilted above."""
    frequency = np.fft.rfftfreq(frame_size(receiver.sample_rate), 1 / receiver.sample_rate)
    gain = 10 ** (tilt_db_per_octave / 20 * np.log2(np.maximum(frequency / 100, 1)))
    return noise(receiver, key, length, gain, dimensions=dimensions)


def field_of(
    sound: np.ndarray, receiver: ReceiverTables, key: int, dimensions: int = 3
) -> np.ndarray:
    """A mono sound (sample,) arriving evenly from all round: (channel, sample).

    Each frame keeps the sound's magnitude in each bin, and so its spectrum and its ups and downs.
    The phases are new, as those of countless paths added up would be.
    """
    size = frame_size(receiver.sample_rate)
    spectra = _with_random_phases(sound, receiver.channels, size, key)
    unchanged = np.ones(size // 2 + 1, np.float32)
    _colour(spectra, _mixing(receiver, dimensions), unchanged.copy(), unchanged)
    return _overlap(scipy.fft.irfft(spectra), _window(size), len(sound))


def incoherent_copies(sound: np.ndarray, copies: int, sample_rate: int, key: int) -> np.ndarray:
    """Independent sounds (copy, sample) with the spectrum and the ups and downs of a mono one."""
    size = frame_size(sample_rate)
    spectra = _with_random_phases(sound, copies, size, key)
    return _overlap(scipy.fft.irfft(spectra), _window(size), len(sound))


def _with_random_phases(sound: np.ndarray, copies: int, size: int, key: int) -> np.ndarray:
    """Spectra (frame, copy, bin) of frames that are timed as `_overlap` takes them."""
    hop = size // 2
    padded = np.pad(sound, (hop, hop + -len(sound) % hop), "reflect")
    magnitude = np.abs(scipy.fft.rfft(sliding_window_view(padded, size)[::hop] * _window(size)))
    shape = (len(magnitude), copies, hop + 1)
    spectra = _PHASES.take(seeds.octets(key, math.prod(shape))).reshape(shape)
    spectra *= magnitude[:, None]
    return spectra
