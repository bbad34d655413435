"""A shoebox's image sources, listed axis by axis, and which of them are heard."""

import math
from typing import NamedTuple

import numba
import numpy as np

from sslbench.acoustics.filters import SPEED_OF_SOUND, TERMS
from sslbench.acoustics.receivers.receiver import Receiver
from sslbench.acoustics.rooms import kernel
from sslbench.acoustics.rooms.shoebox import FAINTEST, Room

_ANY_ORDER = 2**30
# Image sources decay more slowly than Eyring's formula says, so they are followed for longer.
_RT60S_FOLLOWED = 3.0


class Pose(NamedTuple):
    """Where a receiver stands, and the azimuth in the room that it faces."""

    position_m: np.ndarray
    yaw_deg: float

    @property
    def rotation(self) -> np.ndarray:
        """Turns columns from the room's frame into the receiver's."""
        cos, sin = math.cos(math.radians(self.yaw_deg)), math.sin(math.radians(self.yaw_deg))
        return np.array([[cos, sin, 0.0], [-sin, cos, 0.0], [0.0, 0.0, 1.0]])

    def local(self, point_m: np.ndarray) -> np.ndarray:
        """A point of the room in the receiver's frame."""
        return self.rotation @ (point_m - self.position_m)


def _max_order(room: Room) -> int:
    return _ANY_ORDER if room.max_order is None else room.max_order


def _orders(room: Room, reach_m: float) -> list[int]:
    """On each axis, the most reflections that an image which is heard can have."""
    orders = []
    for side, (near, far) in zip(room.size_m, room.reflection, strict=True):
        most = min(reach_m / side + 1, _max_order(room))
        kept = math.sqrt((near * far).max())
        if kept < 1:
            most = min(most, math.log(FAINTEST) / math.log(max(kept, 1e-9)) + 1)
        orders.append(int(most))
    return orders


def exact_reach_m(room: Room) -> float:
    """The longest path that the `exact` renderer follows."""
    diagonal = math.hypot(*room.size_m)
    reach = diagonal + SPEED_OF_SOUND * _RT60S_FOLLOWED * room.longest_rt60_s
    orders = _orders(room, reach)
    farthest = max(order * side for order, side in zip(orders, room.size_m, strict=True))
    return min(reach, farthest + diagonal)


def count_images(room: Room, reach_m: float) -> float:
    """About how many images are heard: the lesser of a diamond of orders and a ball of paths."""
    dimensions = len(room.size_m)
    diamond = math.prod(2 * n + 1 for n in _orders(room, math.inf)) / math.factorial(dimensions)
    ball = (4 / 3 if dimensions == 3 else 1) * math.pi * reach_m**dimensions
    return min(diamond, ball / math.prod(room.size_m))


def reflections(
    room: Room, receiver: Receiver, pose: Pose, source_m: np.ndarray, reach_m: float
) -> np.ndarray:
    """The reflections with paths under `reach_m`, in each band: (band, channel, tap)."""
    per_metre = receiver.sample_rate / SPEED_OF_SOUND
    rotation = pose.rotation
    points = receiver.points_m @ rotation
    taps = int((reach_m + np.abs(points).sum(axis=1).max()) * per_metre) + receiver.taps + 2
    # Open microphones have one filter for all directions. So their images are only sorted into
    # samples, term by term of the delay's polynomial, and filtered together afterwards.
    terms = TERMS if receiver.is_open else 1
    out = np.zeros((len(room.bands_hz), receiver.channels, taps * terms), np.float32)
    orders = _orders(room, reach_m)
    axes = [
        _axis(side, source_m[i], pose.position_m[i], room.reflection[i], orders[i])
        for i, side in enumerate(room.size_m)
    ]
    if len(axes) == 2:
        axes.append(np.array([[source_m[2] - pose.position_m[2], 0, 1, *np.ones(len(out))]]))
    grid = receiver.grid
    kernel.add_images(
        out, axes[0], axes[1], axes[2], reach_m, _max_order(room), room.air,
        rotation, points, per_metre, receiver.table, grid.vectors, grid.first, grid.neighbours,
    )  # fmt: skip
    if not receiver.is_open:
        return out
    filtered = kernel.filter_terms(out.reshape(-1, taps, TERMS), receiver.table[0, 0])
    return filtered.reshape(len(out), -1, taps)


@numba.njit(cache=True)
def _axis(side: float, source: float, head: float, walls: np.ndarray, order: int) -> np.ndarray:
    """A row an image: its offset from the head, its order, its greatest gain, each band's gain."""
    rows = np.zeros((2 * order + 1, 3 + walls.shape[1]))
    for row in range(len(rows)):
        cell = row - order
        far = abs((cell + 1) // 2)
        rows[row, 0] = cell * side + (side - source if cell % 2 else source) - head
        rows[row, 1] = abs(cell)
        for band in range(walls.shape[1]):
            rows[row, 3 + band] = walls[0, band] ** (abs(cell) - far) * walls[1, band] ** far
            rows[row, 2] = max(rows[row, 2], rows[row, 3 + band])
    return rows
