"""Impulse responses from a source to a receiver, in free field and in rooms.

Amplitudes fall as 1/r. Tap `filters.LEAD` is the moment of emission.
"""

import math

import numba
import numpy as np

from sslbench.acoustics import diffuse
from sslbench.acoustics.decay import energy_step, stepped_product, t30_of_energy
from sslbench.acoustics.filters import LEAD, SPEED_OF_SOUND, band_weights, join_bands
from sslbench.acoustics.receivers.receiver import Receiver
from sslbench.acoustics.rooms import images, kernel
from sslbench.acoustics.rooms.images import Pose
from sslbench.acoustics.rooms.shoebox import DECAY_60_DB, Room, diffuse_power, early_s
from sslbench.core import angles

_FAR_M = 1000.0


def direct_paths(receiver: Receiver, sources_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Free-field responses to (n, 3) sources in the receiver's frame, without leading zeros.

    Between a head's measured directions the neighbours are shifted to a common onset and then
    mixed, so the interaural delay is that of the true direction.

    Returns
    -------
    starts, responses : (n,), (n, channel, tap)
    """
    distance = np.linalg.norm(sources_m[:, None] - receiver.points_m, axis=-1, keepdims=True)
    delays = distance * (receiver.sample_rate / SPEED_OF_SOUND)
    if receiver.is_open:
        entries, gains = np.zeros(delays.shape, np.int64), 1 / distance
    else:
        corners, weights = (a[:, None] for a in receiver.grid.surround(sources_m / distance[:, 0]))
        entries = corners * receiver.channels + np.arange(receiver.channels)[:, None]
        onsets = receiver.onsets.ravel()[entries]
        shifts = np.vecdot(onsets, weights)[..., None] - onsets
        delays = np.maximum(delays + shifts * (weights > 0), 0)
        gains = np.repeat(weights / distance, receiver.channels, axis=1)
    starts = delays.min(axis=(1, 2)).astype(np.int64)
    delays -= starts[:, None, None]
    out = np.zeros((len(starts), receiver.channels, int(delays.max()) + receiver.taps + 1), "f4")
    flat = [array.reshape(-1, array.shape[-1]) for array in (out, entries, delays, gains)]
    kernel.add_filters(flat[0], receiver.table.reshape(-1, *receiver.table.shape[2:]), *flat[1:])
    return starts, out


def horizontal_responses(receiver: Receiver) -> np.ndarray:
    """Responses to a distant source at −179°, −178°, … 180°: (360, channel, tap), gain near one.

    A head that was measured only in front is silent behind.
    """
    vectors = angles.direction(np.arange(-179, 181))
    heard = np.flatnonzero(receiver.hears(vectors))
    starts, paths = direct_paths(receiver, _FAR_M * vectors[heard])
    starts -= starts.min()
    out = np.zeros((360, receiver.channels, starts.max() + paths.shape[2]), np.float32)
    for row, start, path in zip(heard, starts, paths, strict=True):
        out[row, :, start : start + paths.shape[2]] = _FAR_M * path
    return out


def impulse_response(
    room: Room | None, receiver: Receiver, pose: Pose, source_m: np.ndarray, key: int = 0
) -> np.ndarray:
    """The whole response, shaped (channel, tap). `key` decides the noise of a `hybrid` tail."""
    (start,), (direct,) = direct_paths(receiver, pose.local(source_m)[None])
    if room is None:
        return np.pad(direct, [(0, 0), (start, 0)])
    distance = math.dist(source_m, pose.position_m)
    reach_m = images.exact_reach_m(room) if room.exact else early_reach_m(room, distance)
    response = specular(room, receiver, pose, source_m, reach_m, start, direct)
    return response if room.exact else _with_tail(response, room, receiver, reach_m, key)


def early_reach_m(room: Room, distance_m: float) -> float:
    """The longest path that counts as early."""
    return distance_m + SPEED_OF_SOUND * early_s(room.longest_rt60_s)


def specular(
    room: Room,
    receiver: Receiver,
    pose: Pose,
    source_m: np.ndarray,
    reach_m: float,
    start: int,
    direct: np.ndarray,
) -> np.ndarray:
    """The direct sound, and the reflections with paths under `reach_m`: (channel, tap).

    `start` and `direct` are the source's row of `direct_paths`.
    """
    rate = receiver.sample_rate
    if room.air.any():
        kept = np.exp(-0.5 * math.dist(source_m, pose.position_m) * room.air).astype(np.float32)
        direct = join_bands(kept[:, None, None] * direct, room.bands_hz, rate)
    by_band = images.reflections(room, receiver, pose, source_m, reach_m)
    ring = int(rate / max(room.high_pass_hz, 10)) if room.high_pass_hz else 0
    out = np.zeros((len(direct), max(by_band.shape[2] + ring, start + direct.shape[1])), np.float32)
    out[:, : by_band.shape[2]] = join_bands(by_band, room.bands_hz, rate)
    if ring:  # images are all positive, and pile up to an offset that no real source radiates
        _high_pass(out, math.tan(math.pi * room.high_pass_hz / rate))
    out[:, start : start + direct.shape[1]] += direct
    return out


@numba.njit(cache=True, fastmath=True)
def _high_pass(signal: np.ndarray, warped: float) -> None:
    """A causal second-order Butterworth filter, in place."""
    norm = 1 / (1 + math.sqrt(2) * warped + warped * warped)
    a1, a2 = 2 * (warped * warped - 1) * norm, (1 - math.sqrt(2) * warped + warped * warped) * norm
    for row in signal:
        x1 = x2 = y1 = y2 = 0.0
        for n in range(len(row)):
            x = np.float64(row[n])
            y = (norm * (x - 2 * x1 + x2) - a2 * y2) - a1 * y1
            x1, x2, y1, y2 = x, x1, y, y1
            row[n] = y if abs(y) > 1e-20 else 0.0


def _with_tail(
    early: np.ndarray, room: Room, receiver: Receiver, reach_m: float, key: int
) -> np.ndarray:
    """Continue the early part of a response with decaying diffuse noise."""
    rate, dimensions = receiver.sample_rate, len(room.size_m)
    start_s = reach_m / SPEED_OF_SOUND
    start = LEAD + receiver.latency + round(start_s * rate)
    length = max(round(max(room.longest_rt60_s, room.rt60_s or 0) * rate), early.shape[1] - start)
    decay = room.decay @ band_weights(room.bands_hz, diffuse.frame_size(rate), rate)
    slowest = decay.min()
    gain = math.sqrt(diffuse_power(room.size_m, start_s) / rate) * np.exp(-0.5 * start_s * decay)
    tail = diffuse.noise(receiver, key, length, gain, decay - slowest, dimensions)
    if dimensions == 2:
        tail /= np.sqrt(1 + np.arange(length, dtype=np.float32) / (start_s * rate))
    if room.rt60_s is not None:
        step = energy_step(rate)
        energies = stepped_product(early, early, step), stepped_product(tail, tail, step)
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
