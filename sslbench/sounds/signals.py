"""Synthetic test signals: sines and coloured noise."""

import math

import numpy as np
from numba import njit

from sslbench.core import seeds
from sslbench.core.errors import UserError

SINE_RANGE_HZ = (100.0, 20_000.0)
SLOPES_DB_PER_OCTAVE = (-6.0, 1.5)
_LOW_CUT_HZ = 20.0
_SHELVES_HZ = (50.0, 250.0, 1250.0, 6250.0)  # each shelf starts here and ends within 5 times this


def add_sine(
    sound: np.ndarray, clip: seeds.Draws, sample_rate: float, frequency_hz: float | None
) -> None:
    """Add a sine of amplitude 1 that starts at phase 0."""
    if frequency_hz is None:
        low, high = SINE_RANGE_HZ
        frequency_hz = low * (min(high, 0.45 * sample_rate) / low) ** clip.uniform()
    if not 0 < frequency_hz < sample_rate / 2:
        raise UserError(
            f"A sine of {frequency_hz:g} Hz cannot be sampled at {sample_rate:g} Hz; expected a "
            f"frequency above 0 and below {sample_rate / 2:g} Hz. Change frequency_hz or "
            "sample_rate."
        )
    # sin(a + b) from the angles of whole rows and those within a row, so no error builds up.
    step, width = 2 * math.pi * frequency_hz / sample_rate, math.isqrt(len(sound)) + 1
    rows, columns = step * np.arange(0, len(sound), width), step * np.arange(width)
    square = np.array([np.sin(rows), np.cos(rows)]).T @ np.array([np.cos(columns), np.sin(columns)])
    sound[:] = square.ravel()[: len(sound)]


def noise_slope(group: int) -> float:
    """The slope of a group's spectrum in dB an octave: 0 is white, -3 pink and -6 brown."""
    return seeds.Draws(group).uniform(*SLOPES_DB_PER_OCTAVE)


def add_noise(sound: np.ndarray, group: int, clip: seeds.Draws, sample_rate: float) -> None:
    """Add steady noise with the group's slope."""
    corners = np.array(_SHELVES_HZ)
    ratio = 5 ** (-noise_slope(group) / 6.02)
    poles = np.exp(-2 * np.pi / sample_rate * np.append(corners, _LOW_CUT_HZ))
    zeros = np.exp(-2 * np.pi / sample_rate * np.append(corners * ratio, 0.0))
    _shelve(sound, seeds.white(clip.key(), len(sound)), tuple(poles), tuple(zeros))


@njit(cache=True, fastmath={"contract"})
def _shelve(sound: np.ndarray, noise: np.ndarray, poles: tuple, zeros: tuple) -> None:
    """Five first-order sections in a row."""
    x0 = x1 = x2 = x3 = x4 = x5 = 0.0
    for n in range(len(sound)):
        y0 = 0.1 * noise[n]
        y1 = y0 - zeros[0] * x0 + poles[0] * x1
        y2 = y1 - zeros[1] * x1 + poles[1] * x2
        y3 = y2 - zeros[2] * x2 + poles[2] * x3
        y4 = y3 - zeros[3] * x3 + poles[3] * x4
        y5 = y4 - zeros[4] * x4 + poles[4] * x5
        x0, x1, x2, x3, x4, x5 = y0, y1, y2, y3, y4, y5
        sound[n] = y5
