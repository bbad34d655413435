"""Moving sources and turning heads.

Only what changes is computed again: the direct path every few millimetres, the early reflections
a dozen times a second, and the rest of the response once. Between two such moments the filtered
sounds are cross-faded, so nothing clicks and the changing delay gives the Doppler shift.
"""

import math
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import ArrayLike

from sslbench.acoustics.directivity import Aim
from sslbench.acoustics.filters import convolve
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.acoustics.response import aimed_paths, specular
from sslbench.acoustics.rooms.room import Pose, Room
from sslbench.core import angles

_FINE_M = 0.002  # how far a path may change between direct filters: an error of −75 dB at 1 kHz
_FINE_S = 0.01
_COARSE_S = 0.08
_HEAD_M = 0.1
_KNOTS_AT_ONCE = 1024


class Path(NamedTuple):
    """Where a source is heard from, about the head as it faces at time 0.

    The fields may be arrays that broadcast. An arc keeps its distance from the head. A line's
    heading is 0° away from the head and 90° to the left.
    """

    azimuth_deg: ArrayLike
    elevation_deg: ArrayLike
    distance_m: ArrayLike
    arc_m_s: ArrayLike = 0.0
    line_m_s: ArrayLike = 0.0
    heading_deg: ArrayLike = 0.0

    def at(self, time_s: ArrayLike) -> np.ndarray:
        """Positions, shaped (..., 3)."""
        azimuth, elevation, distance, arc, line, heading = map(np.asarray, self)
        swept = np.degrees(arc * time_s / (distance * np.cos(np.radians(elevation))))
        place = distance[..., None] * angles.direction(azimuth + swept, elevation)
        return place + (line * time_s)[..., None] * angles.direction(azimuth + heading)


def turned(points_m: np.ndarray, by_deg: ArrayLike) -> np.ndarray:
    """Points (..., 3) turned to the left about the vertical."""
    flat = (points_m[..., 0] + 1j * points_m[..., 1]) * np.exp(1j * np.radians(by_deg))
    return np.stack(np.broadcast_arrays(flat.real, flat.imag, points_m[..., 2]), axis=-1)


def convolve_moving(
    sound: np.ndarray,
    response: np.ndarray,
    start: int,
    length: int,
    room: Room | None,
    receiver: ReceiverTables,
    pose: Pose,
    path: Path,
    turn_deg_s: float,
    aim: Aim | None = None,
) -> np.ndarray:
    """As `filters.convolve`, for a scene that has `response` and `pose` in the clip's middle."""
    rate = receiver.sample_rate

    def times(hop: int) -> np.ndarray:
        return np.minimum(np.arange(0, length + hop, hop), length + 1) / rate - length / rate / 2

    def heard(time_s: np.ndarray) -> np.ndarray:
        return turned(path.at(time_s), -turn_deg_s * time_s)

    longest = round(_FINE_S * rate)
    step_m = _greatest_step_m(receiver, heard(times(longest)))
    hop = max(1, int(longest / max(1, step_m / _FINE_M)))
    fine = heard(np.arange(0, length + hop, hop) / rate - length / rate / 2)
    out = np.zeros((receiver.channels, length), np.float32)
    for first in range(0, len(fine), _KNOTS_AT_ONCE):
        starts, filters = aimed_paths(receiver, fine[first : first + _KNOTS_AT_ONCE], aim)
        _fade_filters(out, sound, start - starts, filters[..., ::-1].copy(), first, hop)
    if room is None:
        return out

    reach_m = room.early_reach_m(float(np.asarray(path.distance_m)))
    hop = round(_COARSE_S * rate)
    moments = np.append(times(hop), 0.0)  # the knots, and then the clip's middle
    sources_m = pose.position_m + turned(path.at(moments), pose.yaw_deg)
    delays, directs = aimed_paths(receiver, heard(moments), aim)

    def early(n: int) -> np.ndarray:
        now = Pose(pose.position_m, pose.yaw_deg + turn_deg_s * moments[n])
        return specular(room, receiver, now, sources_m[n], reach_m, delays[n], directs[n], aim)

    middle = early(-1)
    late = np.pad(response, [(0, 0), (0, max(0, middle.shape[1] - response.shape[1]))])
    late[:, : middle.shape[1]] -= middle
    out += convolve(sound, late, start, length)
    fade = np.cos(np.pi / 2 * np.arange(-hop, hop, dtype=np.float32) / hop) ** 2
    for knot, delay in enumerate(delays[:-1]):
        rest = early(knot)
        rest[:, delay : delay + directs.shape[2]] -= directs[knot]
        low, high = max(0, (knot - 1) * hop), min(length, (knot + 1) * hop)
        part = convolve(sound, rest, start + low, high - low)
        out[:, low:high] += part * fade[low - (knot - 1) * hop :][: high - low]
    return out


def _greatest_step_m(receiver: ReceiverTables, points_m: np.ndarray) -> float:
    """The most that the path to any ear or microphone changes from one point to the next."""
    ranges = np.linalg.norm(points_m[:, None] - receiver.points_m, axis=-1)
    step = np.abs(np.diff(ranges, axis=0)).max()
    if receiver.is_open:
        return step
    return step + _HEAD_M * math.sqrt(3) * np.abs(np.diff(points_m / ranges, axis=0)).max()


@numba.njit(cache=True, fastmath=True)
def _fade_filters(
    out: np.ndarray,
    sound: np.ndarray,
    offsets: np.ndarray,
    backwards: np.ndarray,
    first: int,
    hop: int,
) -> None:
    """Add each knot's filtered sound under a triangle that peaks at sample `hop` × its number."""
    taps = backwards.shape[2]
    for knot in range(len(backwards)):
        centre = (first + knot) * hop
        for n in range(max(0, centre - hop + 1), min(out.shape[1], centre + hop)):
            oldest = n + offsets[knot] - taps + 1
            low, high = max(0, -oldest), min(taps, len(sound) - oldest)
            weight = np.float32(1 - abs(n - centre) / hop)
            for channel in range(len(out)):
                total = np.float32(0)
                for tap in range(max(0, high - low)):
                    k = np.uint64(low + tap)
                    total += backwards[knot, channel, k] * sound[np.uint64(oldest + low + tap)]
                out[channel, n] += weight * total
