"""A shoebox's image sources. They lie on a lattice, so each axis is listed on its own."""

import numba
import numpy as np

from sslbench.acoustics.filters import SPEED_OF_SOUND
from sslbench.acoustics.rooms.room import FAINTEST, Axes, Paths, Pose

# The columns of an axis: an image's offset from the receiver, its number of reflections, its
# greatest gain, and from there on its gain in each band.
OFFSET, ORDER, STRONGEST, GAINS = range(4)


def lattice(
    size_m: tuple[float, ...],
    reflection: np.ndarray,
    orders: list[int],
    pose: Pose,
    source_m: np.ndarray,
) -> Axes:
    """The (image, column) tables of x, y and z. An image is one row of each."""
    # A 2-D room has no floor or ceiling, so its z axis holds the source alone.
    if len(size_m) == 2:
        size_m, orders, reflection = (*size_m, 0.0), [*orders, 0], reflection[[0, 1, 1]]
    xs, ys, zs = map(_axis, size_m, source_m, pose.position_m, reflection, orders)
    return xs, ys, zs


@numba.njit(cache=True)
def _axis(side: float, source: float, receiver: float, walls: np.ndarray, order: int) -> np.ndarray:
    rows = np.zeros((2 * order + 1, GAINS + walls.shape[1]))
    for row in range(len(rows)):
        cell = row - order
        far = abs((cell + 1) // 2)
        rows[row, OFFSET] = cell * side + (side - source if cell % 2 else source) - receiver
        rows[row, ORDER] = abs(cell)
        for band in range(walls.shape[1]):
            rows[row, GAINS + band] = walls[0, band] ** (abs(cell) - far) * walls[1, band] ** far
            rows[row, STRONGEST] = max(rows[row, STRONGEST], rows[row, GAINS + band])
    return rows


def list_paths(axes: Axes, reach_m: float, max_order: int) -> Paths:
    """The paths of the images that are near enough, strong enough and of a low enough order."""
    x, y, z = axes[0][:, None, None], axes[1][:, None], axes[2]
    order = x[..., ORDER] + y[..., ORDER] + z[..., ORDER]
    near = x[..., OFFSET] ** 2 + y[..., OFFSET] ** 2 + z[..., OFFSET] ** 2 < reach_m**2
    strong = x[..., STRONGEST] * y[..., STRONGEST] * z[..., STRONGEST] >= FAINTEST
    heard = np.nonzero(near & strong & (order > 0) & (order <= max_order))
    images = np.stack([axis[rows] for axis, rows in zip(axes, heard, strict=True)], axis=1)
    lengths_m = np.linalg.norm(images[..., OFFSET], axis=1)
    arrivals = images[..., OFFSET] / lengths_m[:, None]
    # Sound travels against its direction of arrival, and each wall reverses it along one axis.
    departures = np.where(images[..., ORDER] % 2, arrivals, -arrivals)
    return Paths(lengths_m / SPEED_OF_SOUND, images[..., GAINS:].prod(axis=1), arrivals, departures)
