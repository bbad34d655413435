"""The late reverberation of a `hybrid` room: diffuse noise that decays."""

import math

import numba
import numpy as np

from sslbench.acoustics import diffuse
from sslbench.acoustics.decay import energy_step, stepped_energy, t30_of_energy
from sslbench.acoustics.filters import LEAD, SPEED_OF_SOUND, band_weights
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.acoustics.rooms.room import DECAY_60_DB, Room, diffuse_power


def with_tail(
    early: np.ndarray,
    room: Room,
    receiver: ReceiverTables,
    reach_m: float,
    key: int,
    radiated: np.ndarray | None = None,
) -> np.ndarray:
    """Continue a (channel, tap) response, whose paths end at `reach_m`, with noise from `key`.

    `radiated` is the source's power in each bin of a `diffuse` frame, against that of a source
    that radiates evenly at 1.
    """
    rate = receiver.sample_rate
    start_s = reach_m / SPEED_OF_SOUND
    start = LEAD + receiver.latency + round(start_s * rate)
    rings_s = room.longest_rt60_s if room.rt60_s is None else max(room.longest_rt60_s, room.rt60_s)
    length = max(round(rings_s * rate), early.shape[1] - start)
    decay = room.decay @ band_weights(room.bands_hz, diffuse.frame_size(rate), rate)
    slowest = decay.min()
    power = diffuse_power(room.volume, room.dimensions, start_s)
    gain = math.sqrt(power / rate) * np.exp(-0.5 * start_s * decay)
    if radiated is not None:
        gain *= np.sqrt(radiated)
    tail = diffuse.noise(receiver, key, length, gain, decay - slowest, room.dimensions)
    if room.dimensions == 2:
        tail /= np.sqrt(1 + np.arange(length, dtype=np.float32) / (start_s * rate))
    if room.rt60_s is not None:
        step = energy_step(rate)
        energies = stepped_energy(early, step), stepped_energy(tail, step)
        slowest = _fit_decay(*energies, round(start / step), step / rate, slowest, room.rt60_s)
    out = np.zeros((len(early), start + length), np.float32)
    out[:, : early.shape[1]] = early
    _add_decaying(out, tail, start, 0.5 * slowest / rate)
    return out


@numba.njit(cache=True)
def _fit_decay(
    early: np.ndarray, tail: np.ndarray, start: int, step_s: float, decay: float, rt60_s: float
) -> float:
    """The decay of the tail at which the whole response has the T30 that was asked for.

    The early reflections follow the room's shape, not Eyring's formula, and count towards T30.
    """
    low, high = max(decay - 0.4 * DECAY_60_DB / rt60_s, 0.0), decay + 1.5 * DECAY_60_DB / rt60_s
    energy = np.zeros(max(len(early), start + len(tail)))
    for _ in range(12):
        energy[:] = 0
        energy[: len(early)] = early
        fall = math.exp(-decay * step_s)
        level = math.sqrt(fall)
        for n in range(len(tail)):
            energy[start + n] += level * tail[n]
            level *= fall
        ratio = t30_of_energy(energy, step_s) / rt60_s
        if not abs(ratio - 1) > 0.003:
            break
        low, high = (decay, high) if ratio > 1 else (low, decay)
        decay = decay * ratio if low < decay * ratio < high else (low + high) / 2
    return decay


@numba.njit(cache=True, fastmath=True)
def _add_decaying(out: np.ndarray, tail: np.ndarray, start: int, per_sample: float) -> None:
    run = 256
    shape = np.empty(run, np.float32)
    for n in range(run):
        shape[n] = math.exp(-per_sample * n)
    for channel in range(len(tail)):
        for first in range(0, tail.shape[1], run):
            level = np.float32(math.exp(-per_sample * first))
            part, into = tail[channel, first : first + run], out[channel, start + first :]
            for n in range(len(part)):
                into[n] += level * shape[n] * part[n]
