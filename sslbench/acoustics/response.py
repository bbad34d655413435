"""Impulse responses from a source to a receiver, in free field and in rooms.

Amplitudes fall as 1/r. Tap `filters.LEAD` is the moment of emission.
"""

import math

import numpy as np

from sslbench.acoustics.filters import join_bands
from sslbench.acoustics.receivers.direct import direct_paths
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.acoustics.rooms.reflections import reflections
from sslbench.acoustics.rooms.room import Pose, Room
from sslbench.acoustics.rooms.tail import with_tail


def impulse_response(
    room: Room | None, receiver: ReceiverTables, pose: Pose, source_m: np.ndarray, key: int = 0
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
    receiver: ReceiverTables,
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
