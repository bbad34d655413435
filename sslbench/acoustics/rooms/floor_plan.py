"""Rooms with any floor plan, upright walls and a level ceiling.

pyroomacoustics finds the visible images in the walls. Seen from above, a path is the same however
often it meets floor and ceiling, so each of those images stands for a column of them.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from sslbench.acoustics.filters import SPEED_OF_SOUND
from sslbench.acoustics.rooms.outline import Outline, flat
from sslbench.acoustics.rooms.room import FAINTEST, Axes, Paths, Pose, Room

_CANDIDATES = 20_000  # images that a search of the early paths may try, roughly
_SAME_IMAGE_M = 1e-4
_LEAST_EARLY_M = 1.0


@dataclass(frozen=True, kw_only=True)
class FloorPlan(Room):
    """A room in the frame of its `outline`, with its floor at 0.

    Attributes
    ----------
    reflection : (axis, 2, band)
        As a shoebox's. All upright walls are alike.
    """

    outline: Outline
    reflection: np.ndarray

    @property
    def volume(self) -> float:
        return self.outline.area_m2 * math.prod(self.size_m[2:])

    @property
    def exact_reach_m(self) -> float:
        return (self._highest_order + 1) * math.hypot(*self.size_m)

    @property
    def _highest_order(self) -> int:
        """In the upright walls."""
        return (
            highest_order(self.outline, _CANDIDATES) if self.max_order is None else self.max_order
        )

    def early_reach_m(self, distance_m: float) -> float:
        """Cut short where longer paths would meet more walls than can be searched."""
        if self.exact:  # it has no paths but those that are searched
            return super().early_reach_m(distance_m)
        searched_m = (self._highest_order - 1) * _free_path_m(self.outline)
        return min(super().early_reach_m(distance_m), max(searched_m, distance_m + _LEAST_EARLY_M))

    def paths(self, pose: Pose, source_m: np.ndarray, reach_m: float) -> Paths:
        from sslbench.acoustics.rooms.images import GAINS, OFFSET, ORDER

        offsets, leaving, _ = self._in_walls(pose, source_m, reach_m)
        walls, _, heights = self.unscattered(pose, source_m, reach_m)
        orders = walls[:, None, ORDER] + heights[:, ORDER]
        lengths_m = np.hypot(walls[:, None, OFFSET], heights[:, OFFSET])
        gains = walls[:, None, GAINS:] * heights[:, GAINS:]
        gains *= math.sqrt(1 - self.scattering) ** orders[..., None]
        heard = (orders > 0) & (lengths_m < reach_m) & (gains.max(axis=2) >= FAINTEST)
        if self.max_order is not None:
            heard &= orders <= self.max_order
        image, row = np.nonzero(heard)
        lengths_m, offsets = lengths_m[heard], offsets[image]
        across, up = offsets / lengths_m, heights[row, OFFSET] / lengths_m
        away, rising = leaving[image] * abs(across), np.where(heights[row, ORDER] % 2, up, -up)
        arrivals = np.stack([across.real, across.imag, up], axis=1)
        departures = np.stack([away.real, away.imag, rising], axis=1)
        return Paths(lengths_m / SPEED_OF_SOUND, gains[heard], arrivals, departures)

    def unscattered(self, pose: Pose, source_m: np.ndarray, reach_m: float) -> Axes:
        """The first axis holds the images in the walls, by their distance; the second is idle."""
        from sslbench.acoustics.rooms import images

        offsets, _, orders = self._in_walls(pose, source_m, reach_m)
        gains = self.reflection[0, 0] ** orders[:, None]
        walls = np.column_stack([abs(offsets), orders, gains.max(axis=1), gains])
        rows = [int(reach_m / height_m) + 1 for height_m in self.size_m[2:]]
        _, idle, heights = images.lattice(
            self.size_m, self.reflection, [0, 0, *rows], pose, source_m
        )
        idle[:, images.OFFSET] = 0
        return walls, idle, heights

    def _in_walls(self, pose: Pose, source_m: np.ndarray, reach_m: float) -> tuple[np.ndarray, ...]:
        ends = complex(flat(source_m)), complex(flat(pose.position_m))
        return _visible_images(self.outline, *ends, reach_m, self._highest_order, self.exact)


def highest_order(outline: Outline, candidates: float) -> int:
    """The order up to which there are this many images to try. About half the walls mirror each."""
    return int(math.log(candidates) / math.log(max(len(outline.corners_m) / 2, 2)))


def eyring_box(outline: Outline, size_m: tuple[float, ...]) -> tuple[float, ...]:
    """A shoebox with as much wall and floor for its volume, and so the same decay by Eyring."""
    side_m = 4 * outline.area_m2 / outline.perimeter_m
    return (side_m, side_m, *size_m[2:])


def _free_path_m(outline: Outline) -> float:
    """The mean distance between walls, seen from above."""
    return math.pi * outline.area_m2 / outline.perimeter_m


@lru_cache(maxsize=8)
def _visible_images(
    outline: Outline, source: complex, receiver: complex, reach_m: float, highest: int, exact: bool
) -> tuple[np.ndarray, ...]:
    """Each image's offset from the receiver, its direction of departure and its order: (image,).

    The work multiplies with each order, so the search ends with the first whose images leave no
    time for another reflection: less than half a free path of the reach.
    """
    from pyroomacoustics import libroom

    origin = outline.starts[0]  # it computes in float32
    source, receiver = source - origin, receiver - origin
    walls, free_path_m = _walls(outline), _free_path_m(outline)
    order = highest if exact else min(math.ceil(reach_m / free_path_m) + 1, highest)
    while True:
        # The last five arguments are for ray tracing, which is off.
        search = libroom.Room(
            walls, range(len(walls)), [], SPEED_OF_SOUND, order, 0, 0, 1, 1, False
        )
        search.add_mic([receiver.real, receiver.imag, 0])
        search.image_source_model([source.real, source.imag, 0])
        offsets = flat(search.sources.T.astype(float)) - receiver
        if order == highest or order not in search.orders[abs(offsets) < reach_m - free_path_m / 2]:
            break
        order += 1
    # A path into a corner is found twice, once by each wall.
    again = np.tril(abs(offsets[:, None] - offsets) < _SAME_IMAGE_M, -1).any(axis=1)
    near = (abs(offsets) < reach_m) & ~again
    leaving = flat(search.source_directions.T.astype(float))
    return offsets[near], leaving[near], search.orders[near]


@lru_cache(maxsize=8)
def _walls(outline: Outline) -> list[Any]:
    """Upright walls without floor or ceiling, as pyroomacoustics is giving up its 2-D rooms."""
    from pyroomacoustics import libroom

    rings = np.stack([outline.starts, outline.ends, outline.ends, outline.starts], axis=1)
    rings -= outline.starts[0]
    walls = [np.array([ring.real, ring.imag, [-1, -1, 1, 1]]) for ring in rings]
    if len(walls) == 3:  # it wants four; this one lies overhead, faces up and mirrors nothing
        walls.append(np.array([[0, 0, 1], [0, 1, 0], [2, 2, 2]]))
    return [libroom.Wall(corners_m) for corners_m in walls]
