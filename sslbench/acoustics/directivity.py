"""How a source's level falls off its axis, by octave band. The gain on the axis is one."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import scipy.fft

from sslbench.acoustics.filters import SPEED_OF_SOUND, band_weights, fast_size
from sslbench.acoustics.rooms.room import FAINTEST

BANDS_HZ = (125.0, 250.0, 500.0, 1000.0, 2000.0, 4000.0, 8000.0, 16000.0)
COSINES = np.linspace(-1, 1, 257)  # of the angles off the axis at which patterns are tabled

# In each band, the radius of a rigid sphere and that of the cap on it that vibrates, in metres.
CAPS_M = {
    "voice": [],
    # A small two-way cabinet: a 13 cm woofer, and from 4 kHz a 25 mm tweeter.
    "loudspeaker": 5 * [(0.13, 0.065)] + 3 * [(0.13, 0.0125)],
}
_PARTS = 3
_FILTER_S = 0.008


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
