"""Impulse responses from a source to a receiver, in free field and in rooms.

Amplitudes fall as 1/r. Tap `filters.LEAD` is the moment of emission.
"""

import math

import numpy as np

from sslbench.acoustics.filters import SPEED_OF_SOUND, join_bands
from sslbench.acoustics.receivers.receiver import Receiver
from sslbench.acoustics.rooms import kernel
from sslbench.acoustics.rooms.reflections import reflections
from sslbench.acoustics.rooms.room import Pose, Room
from sslbench.acoustics.rooms.tail import with_tail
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
    reach_m = room.exact_reach_m if room.exact else room.early_reach_m(distance)
    response = specular(room, receiver, pose, source_m, reach_m, start, direct)
    return response if room.exact else with_tail(response, room, receiver, reach_m, key)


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
    out = reflections(room, receiver, pose, source_m, reach_m)
    if out.shape[1] < start + direct.shape[1]:
        out = np.pad(out, [(0, 0), (0, start + direct.shape[1] - out.shape[1])])
    out[:, start : start + direct.shape[1]] += direct
    return out
