"""Reverberation time."""

import numba
import numpy as np

_STEP_S = 0.001
_BLOCK_S = 0.01  # over which a measured decay is smoothed
_NEGLIGIBLE = 1e-5  # of the energy: noise that lifts the end of T30's range by 0.1 dB


def t30(response: np.ndarray, sample_rate: float) -> float:
    """Broadband T30 of the channels' summed energy, in seconds; NaN if it cannot be measured.

    A line is fitted to Schroeder's decay curve between −5 and −35 dB (ISO 3382).

    Parameters
    ----------
    response : (channel, tap)
    """
    step = energy_step(sample_rate)
    response = np.ascontiguousarray(np.atleast_2d(response), dtype=np.float32)
    return t30_of_energy(stepped_energy(response, step), step / sample_rate)


def t30_above_noise(response: np.ndarray, sample_rate: float) -> float:
    """`t30` of a measured (channel, tap) response, which may sink into steady noise.

    As in Lundeby's method, the noise's level and the late decay are found in turn. The
    noise is subtracted, and from where the two meet the decay is continued in its place. NaN if
    under 10 dB of decay stand clear of the noise.
    """
    response = np.ascontiguousarray(response, dtype=np.float32)
    step = energy_step(sample_rate)
    energy = np.trim_zeros(stepped_energy(response, step), "b")
    energy = energy[energy.argmax() :]
    size = round(_BLOCK_S / _STEP_S)
    blocks = energy[: len(energy) // size * size].reshape(-1, size).mean(axis=1)
    quiet_from = len(blocks) // 2
    for _ in range(5):
        reaches_noise = 0 < quiet_from < 0.9 * len(blocks)
        noise = float(np.median(blocks[quiet_from:])) if reaches_noise else 0.0
        if noise * len(blocks) <= _NEGLIGIBLE * blocks.sum():
            return t30(response, sample_rate)
        slope_db, start_db = _late_decay(blocks / noise)
        if not slope_db < 0:
            return np.nan
        quiet_from = int((start_db + 10) / -slope_db)
    if start_db < 13:
        return np.nan
    meeting = min(round(size * start_db / -slope_db), len(energy))
    beyond = np.arange(meeting, meeting + size * 60 / -slope_db)
    continued = noise * 10 ** ((start_db + slope_db * beyond / size) / 10)
    return t30_of_energy(np.append(energy[:meeting] - noise, continued), step / sample_rate)


def _late_decay(blocks: np.ndarray) -> tuple[float, float]:
    """The slope and start, in dB, of a line through the blocks 5 to 30 dB above a noise of 1."""
    clear = blocks > 3
    # Neither a gap before the first reflection nor a knock in the noise moves the decay's end.
    end = np.cumsum(np.where(clear, 1, -1)).argmax()
    late = np.flatnonzero(clear & (blocks < 1000))
    late = late[(late > 0) & (late <= end)]  # the first block holds the direct sound
    if len(late) < 3:
        return np.nan, np.nan
    slope_db, start_db = np.polyfit(late + 0.5, 10 * np.log10(blocks[late] - 1), 1)
    return slope_db, start_db


def energy_step(sample_rate: float) -> int:
    """The number of samples over which energy is summed: about a millisecond."""
    return round(_STEP_S * sample_rate)


@numba.njit(cache=True, fastmath=True)
def stepped_energy(signal: np.ndarray, step: int) -> np.ndarray:
    """The energy of a (channel, sample) signal in each run of `step` samples, over all channels."""
    sums = np.zeros(-(-signal.shape[1] // step))
    for channel in range(len(signal)):
        for run in range(len(sums)):
            part = signal[channel, run * step : (run + 1) * step]
            total = np.float32(0)
            for n in range(len(part)):
                total += part[n] * part[n]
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
