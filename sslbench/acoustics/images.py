"""The image-source kernel: every path from a source adds the receiver's filter at its delay."""

import math
from typing import NamedTuple

import numba
import numpy as np

from sslbench.acoustics.directions import nearest
from sslbench.acoustics.filters import SPEED_OF_SOUND
from sslbench.acoustics.receivers import Receiver
from sslbench.acoustics.rooms import FAINTEST, Room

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


def _orders(room: Room, reach_m: float) -> list[int]:
    """On each axis, the most reflections that an image which is heard can have."""
    orders = []
    for side, (near, far) in zip(room.size_m, room.reflection, strict=True):
        most = min(reach_m / side + 1, _ANY_ORDER if room.max_order is None else room.max_order)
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
    """The reflections whose paths are shorter than `reach_m`, in each band: (band, channel, tap)."""
    per_metre = receiver.sample_rate / SPEED_OF_SOUND
    rotation = pose.rotation
    points = receiver.points_m @ rotation
    taps = int((reach_m + np.abs(points).sum(axis=1).max()) * per_metre) + receiver.taps + 2
    out = np.zeros((len(room.bands_hz), receiver.channels, taps), np.float32)
    orders = _orders(room, reach_m)
    axes = [
        _axis(side, source_m[i], pose.position_m[i], room.reflection[i], orders[i])
        for i, side in enumerate(room.size_m)
    ]
    if len(axes) == 2:
        axes.append(np.array([[source_m[2] - pose.position_m[2], 0, 1, *np.ones(len(out))]]))
    grid = receiver.grid
    _add_images(
        out, *axes, reach_m, _ANY_ORDER if room.max_order is None else room.max_order, room.air,
        rotation, points, per_metre, receiver.table, grid.vectors, grid.first, grid.neighbours,
    )  # fmt: skip
    return out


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


@numba.njit(cache=True, fastmath=True, inline="always")
def _add_filter(
    out: np.ndarray, row: int, delay: float, gain: float, table: np.ndarray, entry: int
) -> None:
    """Add `table[entry]` (term, tap) to `out[row]`. Unsigned indices let the loop vectorise."""
    whole = int(delay + 0.5)
    x, scale, start = np.float32(delay - whole), np.float32(gain), np.uint64(whole)
    r, e = np.uint64(row), np.uint64(entry)
    for n in range(np.uint64(table.shape[2])):
        high = table[e, 2, n] + x * (table[e, 3, n] + x * table[e, 4, n])
        out[r, start + n] += scale * (table[e, 0, n] + x * (table[e, 1, n] + x * high))


@numba.njit(cache=True, fastmath=True)
def add_filters(
    out: np.ndarray, table: np.ndarray, entries: np.ndarray, delays: np.ndarray, gains: np.ndarray
) -> None:
    """To each row of `out`, add the (row, n) `entries` of a table with their delays and gains."""
    for row in range(len(out)):
        for n in range(entries.shape[1]):
            if gains[row, n] > 0:
                _add_filter(out, row, delays[row, n], gains[row, n], table, entries[row, n])


@numba.njit(cache=True, fastmath=True)
def _add_images(
    out: np.ndarray,
    xs: np.ndarray,
    ys: np.ndarray,
    zs: np.ndarray,
    reach: float,
    max_order: int,
    air: np.ndarray,
    rotation: np.ndarray,
    points: np.ndarray,
    per_metre: float,
    table: np.ndarray,
    vectors: np.ndarray,
    first: np.ndarray,
    neighbours: np.ndarray,
) -> None:
    bands, channels = out.shape[:2]
    ears, taps = table.shape[1], table.shape[3]
    rows = out.reshape(bands * channels, out.shape[2])
    filters = table.reshape(len(table) * ears, table.shape[2], taps)
    delayed = np.zeros((1, taps), np.float32)
    gains = np.zeros(bands, np.float32)
    found = 0
    for i in range(len(xs)):
        for j in range(len(ys)):
            x, y = xs[i, 0], ys[j, 0]
            strongest, order = xs[i, 2] * ys[j, 2], xs[i, 1] + ys[j, 1]
            left = reach * reach - x * x - y * y
            if strongest < FAINTEST or left <= 0:
                continue
            front = rotation[0, 0] * x + rotation[0, 1] * y
            side = rotation[1, 0] * x + rotation[1, 1] * y
            for step in range(len(zs)):
                k = step if j % 2 else len(zs) - 1 - step  # to and fro keeps `found` a good guess
                z = zs[k, 0]
                if z * z >= left or strongest * zs[k, 2] < FAINTEST:
                    continue
                if not 0 < order + zs[k, 1] <= max_order:
                    continue
                found = nearest(vectors, first, neighbours, front, side, z, found)
                for band in range(bands):
                    gains[band] = xs[i, 3 + band] * ys[j, 3 + band] * zs[k, 3 + band]
                    if air[band] > 0:
                        gains[band] *= np.exp(-0.5 * air[band] * np.sqrt(x * x + y * y + z * z))
                for point in range(len(points)):
                    dx, dy, dz = x - points[point, 0], y - points[point, 1], z - points[point, 2]
                    distance = np.sqrt(dx * dx + dy * dy + dz * dz)
                    delay = distance * per_metre
                    for ear in range(ears):
                        channel, entry = point * ears + ear, found * ears + ear
                        if bands == 1:
                            _add_filter(rows, channel, delay, gains[0] / distance, filters, entry)
                            continue
                        whole = int(delay + 0.5)
                        delayed[:] = 0
                        _add_filter(delayed, 0, delay - whole, 1 / distance, filters, entry)
                        for band in range(bands):
                            row, gain = np.uint64(band * channels + channel), gains[band]
                            for n in range(np.uint64(taps)):
                                rows[row, np.uint64(whole) + n] += gain * delayed[0, n]
