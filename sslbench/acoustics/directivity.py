"""How a source's level falls off its axis, by octave band. The gain on the axis is one."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numba
import numpy as np

from sslbench.acoustics.filters import SPEED_OF_SOUND, band_weights, fast_size

BANDS_HZ = (125.0, 250.0, 500.0, 1000.0, 2000.0, 4000.0, 8000.0, 16000.0)
COSINES = np.linspace(-1, 1, 257)  # of the angles off the axis at which patterns are tabled

# In each band, the radius of a rigid sphere and that of the cap on it that vibrates, in metres.
CAPS_M = {
    # Fitted to measurements of the front half by benchmarks/voice.py. The rear is the model's.
    "voice": [
        (0.27, 0.001),
        (0.2, 0.043),
        (0.06, 0.001),
        (0.04, 0.001),
        (0.05, 0.045),
        (0.03, 0.021),
        (0.02, 0.0125),
        (0.02, 0.006),
    ],
    # A small two-way cabinet: a 13 cm woofer, and from 4 kHz a 25 mm tweeter.
    "loudspeaker": 5 * [(0.13, 0.065)] + 3 * [(0.13, 0.0125)],
}
_NULL = 1e-3  # a cardioid's least gain, so that no source is ever silent
_PARTS = 3  # principal components of the bands, in which reflections are rendered
_FILTER_S = 0.008
_QUARTER_TURN = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 0]])  # of rows, leftwards, made level


def cap_on_sphere(sphere_m: float, cap_m: float, band_hz: float, cosines: np.ndarray) -> np.ndarray:
    """The far field of a pulsating cap on a rigid sphere, over one octave, against the axis's."""
    from scipy.special import eval_legendre, spherical_jn, spherical_yn

    ka = 2 * np.pi * sphere_m * band_hz / SPEED_OF_SOUND * 2 ** np.linspace(-0.4, 0.4, 5)[:, None]
    n = np.arange(int(ka.max()) + 12)
    rim = math.cos(cap_m / sphere_m)
    velocity = eval_legendre(n - 1, rim) - eval_legendre(n + 1, rim)
    hankel_slope = spherical_jn(n, ka, True) + 1j * spherical_yn(n, ka, True)
    modes = velocity * (-1j) ** n / hankel_slope
    pressure = modes @ eval_legendre(n[:, None], cosines) / modes.sum(axis=1, keepdims=True)
    return np.sqrt(np.mean(np.abs(pressure) ** 2, axis=0))


@dataclass(frozen=True, eq=False)
class Directivity:
    """A pattern at one sample rate, in the forms that each part of a response needs.

    Attributes
    ----------
    gains : (cosine, band)
        The amplitude at `COSINES`, in `bands_hz`.
    filters : (cosine, tap)
        The same as filters of minimum phase, for the direct sound.
    weights, spectra : (cosine, part), (part, band)
        Their product is nearly `gains`, so reflections are rendered in few parts, not in each band.
    """

    name: str
    sample_rate: int
    bands_hz: tuple[float, ...]
    gains: np.ndarray
    filters: np.ndarray
    weights: np.ndarray
    spectra: np.ndarray

    def radiated(self, size: int, dimensions: int) -> np.ndarray:
        """The mean power over the sphere, or in 2-D the circle, in each bin of a real FFT."""
        even = COSINES if dimensions == 3 else -np.arccos(COSINES)
        power = np.trapezoid(self.gains**2, even, axis=0) / np.ptp(even)
        return power @ band_weights(self.bands_hz, size, self.sample_rate)


@lru_cache(maxsize=16)
def prepare_directivity(name: str, sample_rate: int) -> Directivity:
    """Table the pattern of a "cardioid", or of one of `CAPS_M`."""
    if name == "cardioid":
        gains = np.maximum((1 + COSINES[:, None]) / 2, _NULL)
        return Directivity(name, sample_rate, (1000.0,), gains, gains, gains, np.ones((1, 1)))
    bands = zip(CAPS_M[name], BANDS_HZ, strict=True)
    gains = np.stack([cap_on_sphere(*radii_m, hz, COSINES) for radii_m, hz in bands], axis=1)
    taps = round(_FILTER_S * sample_rate)
    nepers = np.log(gains @ band_weights(BANDS_HZ, fast_size(4 * taps), sample_rate))
    filters = np.fft.irfft(minimum_phase(nepers))[:, :taps]
    spectra = np.linalg.svd(gains, full_matrices=False).Vh[:_PARTS]
    return Directivity(name, sample_rate, BANDS_HZ, gains, filters, gains @ spectra.T, spectra)


def minimum_phase(nepers: np.ndarray) -> np.ndarray:
    """The spectra (filter, bin) with least delay whose magnitudes have these logarithms."""
    cepstra = np.fft.irfft(nepers)
    half = cepstra.shape[1] // 2
    cepstra[:, 1:half] *= 2
    cepstra[:, half + 1 :] = 0
    return np.exp(np.fft.rfft(cepstra))


class Aim(NamedTuple):
    """A directional source, turned `facing_deg` to its own left from the receiver's centre."""

    directivity: Directivity
    facing_deg: float

    def axis(self, offset_m: np.ndarray) -> np.ndarray:
        """The unit vectors (..., 3) that sources face, at these offsets from the receiver."""
        ahead = -offset_m / np.sqrt(np.vecdot(offset_m, offset_m))[..., None]
        left = ahead @ _QUARTER_TURN
        left /= np.sqrt(np.vecdot(left, left))[..., None]
        turn = math.radians(self.facing_deg)
        return math.cos(turn) * ahead + math.sin(turn) * left

    def filtered(
        self, paths: np.ndarray, sources_m: np.ndarray, points_m: np.ndarray
    ) -> np.ndarray:
        """Direct paths (n, channel, tap) as they leave (n, 3) sources for a receiver's points."""
        leaving = points_m - sources_m[:, None]
        along = np.vecdot(leaving, self.axis(sources_m)[:, None])
        place = (1 + along / np.sqrt(np.vecdot(leaving, leaving))) * (len(COSINES) - 1) / 2
        below = np.minimum(place.astype(int), len(COSINES) - 2)
        low, high = self.directivity.filters[below], self.directivity.filters[below + 1]
        filters = (low + (place - below)[..., None] * (high - low)).astype(np.float32)
        return _convolve_each(paths, filters)


@numba.njit(cache=True, fastmath=True)
def _convolve_each(paths: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """Each of (n, channel, tap) through its point's filter, of (n, point, tap)."""
    count, channels, taps = paths.shape
    out = np.zeros((count, channels, taps + filters.shape[2] - 1), np.float32)
    for n in range(count):
        for channel in range(channels):
            path = paths[n, channel]
            for delay, gain in enumerate(filters[n, channel * filters.shape[1] // channels]):
                into = out[n, channel, delay:]
                for tap in range(taps):
                    into[tap] += gain * path[tap]
    return out
