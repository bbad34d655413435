"""Reverberation time."""

import numba
import numpy as np

_STEP_S = 0.001


def t30(response: np.ndarray, sample_rate: float) -> float:
    """Broadband T30 of the channels' summed energy, in seconds; NaN if it cannot be measured.

    A line is fitted to Schroeder's decay curve between −5 and −35 dB (ISO 3382).

    Parameters
    ----------
    response : (channel, tap)
    """
    step = energy_step(sample_rate)
    response = np.ascontiguousarray(np.atleast_2d(response), dtype=np.float32)
    return t30_of_energy(stepped_product(response, response, step), step / sample_rate)


def energy_step(sample_rate: float) -> int:
    """The number of samples over which energy is summed: about a millisecond."""
    return round(_STEP_S * sample_rate)


@numba.njit(cache=True, fastmath=True)
def stepped_product(first: np.ndarray, second: np.ndarray, step: int) -> np.ndarray:
    """Sum the product of two (channel, sample) arrays over channels and runs of `step` samples."""
    sums = np.zeros(-(-first.shape[1] // step))
    for channel in range(len(first)):
        for run in range(len(sums)):
            a = first[channel, run * step : (run + 1) * step]
            b = second[channel, run * step : (run + 1) * step]
            total = np.float32(0)
            for n in range(len(a)):
                total += a[n] * b[n]
            sums[run] += total
    return sums


@numba.njit(cache=True)
def t30_of_energy(energy: np.ndarray, step_s: float) -> float:
    """T30 from the energy in successive steps of time."""
    total = left = energy.sum()
    n = sum_x = sum_y = sum_xx = sum_xy = 0.0
    for x in range(len(energy)):
        if left <= total * 10**-3.5:
            break
        if left <= total * 10**-0.5:
            y = 10 * np.log10(left)
            n, sum_x, sum_y = n + 1, sum_x + x, sum_y + y
            sum_xx, sum_xy = sum_xx + x * x, sum_xy + x * y
        left -= energy[x]
    fall = sum_x * sum_y - n * sum_xy
    if n < 3 or fall <= 0:
        return np.nan
    return 60 * step_s * (n * sum_xx - sum_x * sum_x) / fall
