"""Impulse responses from a source to a receiver, in free field and in rooms.

Amplitudes fall as 1/r. Tap `filters.LEAD` is the moment of emission.
"""

import math

import numpy as np

from sslbench.acoustics.diffuse import frame_size
from sslbench.acoustics.directivity import Aim
from sslbench.acoustics.filters import join_bands
from sslbench.acoustics.receivers.direct import direct_paths
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.acoustics.rooms.reflections import reflections
from sslbench.acoustics.rooms.room import Pose, Room
from sslbench.acoustics.rooms.scattering import with_scattered
from sslbench.acoustics.rooms.tail import with_tail


def impulse_response(
    room: Room | None,
    receiver: ReceiverTables,
    pose: Pose,
    source_m: np.ndarray,
    key: int = 0,
    aim: Aim | None = None,
) -> np.ndarray:
    """The whole response, shaped (channel, tap). `key` decides the noise of a `hybrid` tail."""
    (start,), (direct,) = aimed_paths(receiver, pose.local(source_m)[None], aim)
    if room is None:
        return np.pad(direct, [(0, 0), (start, 0)])
    distance = math.dist(source_m, pose.position_m)
    reach_m = room.exact_reach_m if room.exact else room.early_reach_m(distance)
    response = specular(room, receiver, pose, source_m, reach_m, start, direct, aim)
    if room.exact:
        return response
    size = frame_size(receiver.sample_rate)
    radiated = aim.directivity.radiated(size, room.dimensions) if aim else None
    response = with_scattered(response, room, receiver, pose, source_m, reach_m, key, radiated)
    return with_tail(response, room, receiver, reach_m, key, radiated)


def aimed_paths(
    receiver: ReceiverTables, sources_m: np.ndarray, aim: Aim | None
) -> tuple[np.ndarray, np.ndarray]:
    """`direct_paths`, from sources that may be directional."""
    starts, paths = direct_paths(receiver, sources_m)
    return starts, aim.filtered(paths, sources_m, receiver.points_m) if aim else paths


def through_air(sound: np.ndarray, room: Room, distance_m: float, rate: int) -> np.ndarray:
    """What the room's air leaves of (channel, sample) after this distance."""
    if not room.air.any():
        return sound
    kept = np.exp(-0.5 * distance_m * room.air).astype(np.float32)
    return join_bands(kept[:, None, None] * sound, room.bands_hz, rate)


def specular(
    room: Room,
    receiver: ReceiverTables,
    pose: Pose,
    source_m: np.ndarray,
    reach_m: float,
    start: int,
    direct: np.ndarray,
    aim: Aim | None = None,
) -> np.ndarray:
    """The direct sound, and the reflections with paths under `reach_m`: (channel, tap).

    `start` and `direct` are the source's row of `aimed_paths`.
    """
    direct = through_air(direct, room, math.dist(source_m, pose.position_m), receiver.sample_rate)
    out = reflections(room, receiver, pose, source_m, reach_m, aim)
    if out.shape[1] < start + direct.shape[1]:
        out = np.pad(out, [(0, 0), (0, start + direct.shape[1] - out.shape[1])])
    out[:, start : start + direct.shape[1]] += direct
    return out
