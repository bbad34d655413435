"""The geometry of a floor plan. Points and corners are complex numbers x + iy, in metres."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_TOUCHING_M = 1e-3
_PAIRS_AT_ONCE = 2**15  # of lines and walls


@dataclass(frozen=True)
class Outline:
    """A polygon's (x, y) corners, anticlockwise. Wall n runs from corner n to the next."""

    corners_m: tuple[tuple[float, float], ...]

    @classmethod
    def through(cls, corners_m: list[tuple[float, float]]) -> "Outline":
        """The outline through these corners, whichever way round they go."""
        given = cls(tuple(corners_m))
        return given if given.area_m2 > 0 else cls(given.corners_m[::-1])

    @cached_property
    def starts(self) -> np.ndarray:
        """Of the walls: (wall,)."""
        return flat(np.array(self.corners_m))

    @cached_property
    def ends(self) -> np.ndarray:
        """Of the walls: (wall,)."""
        return np.roll(self.starts, -1)

    @cached_property
    def area_m2(self) -> float:
        """Negative if the corners go clockwise."""
        return float(_cross(self.starts, self.ends).sum() / 2)

    @cached_property
    def perimeter_m(self) -> float:
        """The length of all walls."""
        return float(np.abs(self.ends - self.starts).sum())

    @property
    def extent_m(self) -> list[float]:
        """The length and width of the box that holds it."""
        return np.ptp(self.corners_m, axis=0).tolist()

    def crossing(self) -> tuple[int, int] | None:
        """Two walls that cross, touch or double back on one another, if any do."""
        starts, ends, count = self.starts, self.ends, len(self.starts)
        for wall in range(count):
            apart = _segments_apart(starts, ends, starts[wall], ends[wall])
            after = (wall + 1) % count
            apart[[wall - 1, wall]] = np.inf
            apart[after] = min(
                _from_segment(ends[after], starts[wall], ends[wall]),
                _from_segment(starts[wall], starts[after], ends[after]),
            )
            if apart.min() < _TOUCHING_M:
                return wall, int(apart.argmin())
        return None

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Whether each point is inside, where the walls wind once round it."""
        swept = np.zeros(points.shape)
        for start, end in zip(self.starts, self.ends, strict=True):
            swept += np.angle((end - points) * (start - points).conj())
        return swept > np.pi

    def clearance_m(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """How far each straight line keeps from the nearest wall; 0 if it crosses one."""
        least = np.full(np.broadcast(starts, ends).shape, np.inf)
        step = max(1, _PAIRS_AT_ONCE // least.size)
        for first in range(0, len(self.starts), step):
            walls = self.starts[first : first + step], self.ends[first : first + step]
            apart = _segments_apart(starts[..., None], ends[..., None], *walls)
            least = np.minimum(least, apart.min(axis=-1))
        return least

    def shape(self) -> list[tuple[float, float]]:
        """Each wall's length and the turn after it, alike however the plan is laid or listed."""
        sides = self.ends - self.starts
        turning = np.abs(np.angle(sides / np.roll(sides, 1))) > 1e-6
        corners = self.starts[turning]
        listings = []
        for ring in (corners, corners[::-1].conj()):  # and its mirror image
            sides = np.roll(ring, -1) - ring
            turns_deg = np.degrees(np.angle(np.roll(sides, -1) / sides))
            walls = list(
                zip(abs(sides).round(3).tolist(), turns_deg.round(1).tolist(), strict=True)
            )
            listings += [walls[first:] + walls[:first] for first in range(len(walls))]
        return min(listings)


def flat(points_m: np.ndarray) -> np.ndarray:
    """Points (..., 2 or 3) as they lie on the floor."""
    return points_m[..., 0] + 1j * points_m[..., 1]


def _cross(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (one.conj() * other).imag


def _from_segment(point: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    along, offset = end - start, point - start
    share = (along.conj() * offset).real / np.maximum(abs(along) ** 2, 1e-30)
    return abs(offset - share.clip(0, 1) * along)


def _segments_apart(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    """The distance between the segments from a to b and from c to d."""
    parts_cd = _cross(b - a, c - a) * _cross(b - a, d - a) < -1e-18
    parts_ab = _cross(d - c, a - c) * _cross(d - c, b - c) < -1e-18
    from_cd = np.minimum(_from_segment(a, c, d), _from_segment(b, c, d))
    from_ab = np.minimum(_from_segment(c, a, b), _from_segment(d, a, b))
    return np.where(parts_ab & parts_cd, 0.0, np.minimum(from_ab, from_cd))
