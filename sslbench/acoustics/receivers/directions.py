"""A head's measured directions: which is nearest, and which surround a direction between them."""

from dataclasses import dataclass
from functools import lru_cache

import numba
import numpy as np

_MAX_REACH = np.radians(50)  # from a direction to the measurements that it is interpolated from
_POLES = np.array([[0.0, 0.0, 1.0], [0.0, 0.0, -1.0]])


@dataclass(frozen=True, eq=False)
class Grid:
    """Unit vectors and their triangulation.

    Attributes
    ----------
    vectors : (direction, 3)
    first, neighbours
        Direction i is joined to ``neighbours[first[i]:first[i + 1]]``.
    corners : (triangle, 3)
        Indices past the last direction are poles that close the hull of a flat ring.
    inverses : (triangle, 3, 3)
        Times a vector, its weights on each triangle's corners.
    """

    vectors: np.ndarray
    first: np.ndarray
    neighbours: np.ndarray
    corners: np.ndarray
    inverses: np.ndarray

    def surround(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Three directions round each of (n, 3) vectors, and weights for them that sum to one."""
        return _surround(self.corners, self.inverses, len(self.vectors), vectors)

    def covers(self, vectors: np.ndarray) -> np.ndarray:
        """For (n, 3) unit vectors, whether interpolation gives that direction and not a guess."""
        corners, weights = self.surround(vectors)
        mean = np.einsum("nc,ncx->nx", weights, self.vectors[corners])
        true = np.vecdot(mean, vectors) > np.cos(np.radians(1)) * np.linalg.norm(mean, axis=1)
        near = np.vecdot(self.vectors[corners], vectors[:, None]) >= np.cos(_MAX_REACH)
        return true & (near | (weights < 0.01)).all(axis=1)

    def shares(self, dimensions: int) -> np.ndarray:
        """The part of the sphere (or, in 2-D, of the horizon) that is nearest each direction."""
        return _shares_of(self, dimensions)


@lru_cache(maxsize=256)
def _shares_of(grid: Grid, dimensions: int) -> np.ndarray:
    rings = np.arange(-89.0, 90.0, 2.0) if dimensions == 3 else np.zeros(1)
    return _shares(grid.vectors, grid.first, grid.neighbours, np.radians(rings))


def triangulate(vectors: np.ndarray) -> Grid:
    """Triangulate distinct unit vectors. Raises ValueError if they are too few."""
    from scipy.spatial import ConvexHull, QhullError

    ring = np.ptp(vectors[:, 2]) < 1e-3
    points = np.concatenate([vectors, _POLES]) if ring else vectors
    try:
        corners = ConvexHull(points).simplices
    except QhullError as error:
        raise ValueError(f"its {len(vectors)} directions do not surround the head") from error
    edges = corners[:, [[0, 1], [1, 2], [2, 0], [1, 0], [2, 1], [0, 2]]].reshape(-1, 2)
    edges = np.unique(edges[edges.max(axis=1) < len(vectors)], axis=0)
    corners = corners[np.abs(np.linalg.det(points[corners])) > 1e-9]
    return Grid(
        vectors=np.ascontiguousarray(vectors, dtype=np.float64),
        first=np.searchsorted(edges[:, 0], np.arange(len(vectors) + 1)).astype(np.uint32),
        neighbours=edges[:, 1].astype(np.uint32),
        corners=corners,
        inverses=np.linalg.inv(points[corners]).transpose(0, 2, 1).copy(),
    )


EVERYWHERE = Grid(
    vectors=np.array([[1.0, 0.0, 0.0]]),
    first=np.zeros(2, np.uint32),
    neighbours=np.zeros(0, np.uint32),
    corners=np.zeros((0, 3), np.int32),
    inverses=np.zeros((0, 3, 3)),
)


@numba.njit(cache=True, inline="always")
def nearest(
    vectors: np.ndarray,
    first: np.ndarray,
    neighbours: np.ndarray,
    x: float,
    y: float,
    z: float,
    guess: int,
) -> int:
    """The direction nearest (x, y, z). On a Delaunay graph a greedy walk from `guess` finds it."""
    best = vectors[guess, 0] * x + vectors[guess, 1] * y + vectors[guess, 2] * z
    here = -1
    while here != guess:
        here = guess
        for edge in range(first[here], first[here + 1]):
            other = neighbours[edge]
            closeness = vectors[other, 0] * x + vectors[other, 1] * y + vectors[other, 2] * z
            if closeness > best:
                best, guess = closeness, other
    return guess


@numba.njit(cache=True)
def _shares(
    vectors: np.ndarray, first: np.ndarray, neighbours: np.ndarray, elevations: np.ndarray
) -> np.ndarray:
    shares = np.zeros(len(vectors))
    found = 0
    for elevation in elevations:
        flat, z = np.cos(elevation), np.sin(elevation)
        for degree in range(360):
            azimuth = (degree + 0.3) * np.pi / 180  # off the boundaries of regular grids
            x, y = flat * np.cos(azimuth), flat * np.sin(azimuth)
            found = nearest(vectors, first, neighbours, x, y, z, found)
            shares[found] += flat
    return shares / shares.sum()


@numba.njit(cache=True)
def _surround(
    corners: np.ndarray, inverses: np.ndarray, measured: int, vectors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    found = np.zeros((len(vectors), 3), np.int64)
    weights = np.zeros((len(vectors), 3))
    best = 0
    for n in range(len(vectors)):
        x, y, z = vectors[n, 0], vectors[n, 1], vectors[n, 2]
        start, margin = best, -np.inf  # along a path, the last triangle mostly still holds
        for step in range(len(corners)):
            triangle, least = (start + step) % len(corners), np.inf
            for c in range(3):
                row = inverses[triangle, c]
                least = min(least, row[0] * x + row[1] * y + row[2] * z)
            if least > margin:
                best, margin = triangle, least
                if margin > -1e-9:
                    break
        for c in range(3):
            row = inverses[best, c]
            weight = row[0] * x + row[1] * y + row[2] * z
            if corners[best, c] < measured and weight > 1e-6:
                found[n, c], weights[n, c] = corners[best, c], weight
        total = max(weights[n].sum(), 1e-12)
        for c in range(3):
            weights[n, c] /= total
    return found, weights
