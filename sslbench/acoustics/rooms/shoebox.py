"""Shoebox rooms: their walls, their air and how fast sound decays in them."""

import math
from dataclasses import dataclass

import numpy as np

from sslbench.acoustics.filters import SPEED_OF_SOUND
from sslbench.acoustics.rooms.room import (
    DECAY_60_DB,
    FAINTEST,
    Axes,
    Paths,
    Pose,
    Room,
    diffuse_power,
    early_s,
)

OCTAVES_HZ = (125.0, 250.0, 500.0, 1000.0, 2000.0, 4000.0, 8000.0)
WALLS = ("west", "east", "south", "north", "floor", "ceiling")  # at x = 0, x = length, y = 0, …
_ANY_ORDER = 2**30
# Image sources decay more slowly than Eyring's formula says, so they are followed for longer.
_RT60S_FOLLOWED = 3.0


@dataclass(frozen=True, kw_only=True)
class Shoebox(Room):
    """A box with a corner at the origin.

    Attributes
    ----------
    reflection : (axis, 2, band)
        The amplitude that the near and the far wall on each axis give back.
    """

    reflection: np.ndarray

    @property
    def volume(self) -> float:
        return math.prod(self.size_m)

    @property
    def highest_order(self) -> int:
        """`max_order`, or a number that no image reaches."""
        return _ANY_ORDER if self.max_order is None else self.max_order

    @property
    def exact_reach_m(self) -> float:
        diagonal = math.hypot(*self.size_m)
        reach = diagonal + SPEED_OF_SOUND * _RT60S_FOLLOWED * self.longest_rt60_s
        orders = self._orders(reach)
        farthest = max(order * side for order, side in zip(orders, self.size_m, strict=True))
        return min(reach, farthest + diagonal)

    def count_images(self) -> float:
        """About how many `exact` renders: the lesser of a diamond of orders and a ball of paths."""
        cells = math.prod(2 * order + 1 for order in self._orders(math.inf))
        ball = (
            (4 / 3 if self.dimensions == 3 else 1) * math.pi * self.exact_reach_m**self.dimensions
        )
        return min(cells / math.factorial(self.dimensions), ball / self.volume)

    def paths(self, pose: Pose, source_m: np.ndarray, reach_m: float) -> Paths:
        from sslbench.acoustics.rooms import images  # spares numba where a recipe is only read

        return images.list_paths(self.lattice(pose, source_m, reach_m), reach_m, self.highest_order)

    def lattice(self, pose: Pose, source_m: np.ndarray, reach_m: float) -> Axes:
        """The images along x, y and z: see `images.lattice`."""
        from sslbench.acoustics.rooms import images

        mirrored = self.reflection * math.sqrt(1 - self.scattering)
        return images.lattice(self.size_m, mirrored, self._orders(reach_m), pose, source_m)

    def unscattered(self, pose: Pose, source_m: np.ndarray, reach_m: float) -> Axes:
        from sslbench.acoustics.rooms import images

        return images.lattice(self.size_m, self.reflection, self._orders(reach_m), pose, source_m)

    def _orders(self, reach_m: float) -> list[int]:
        """On each axis, the most reflections that an image which is heard can have."""
        orders = []
        for side, (near, far) in zip(self.size_m, self.reflection, strict=True):
            most = min(reach_m / side + 1, self.highest_order)
            kept = math.sqrt((near * far).max())
            if kept < 1:
                most = min(most, math.log(FAINTEST) / math.log(max(kept, 1e-9)) + 1)
            orders.append(int(most))
        return orders


def reflections_per_s(size_m: tuple[float, ...]) -> float:
    """How often a ray meets a wall, on average: c over the mean free path."""
    factor = 4 if len(size_m) == 3 else math.pi
    return SPEED_OF_SOUND * 2 * sum(1 / side for side in size_m) / factor


def eyring_absorption(size_m: tuple[float, ...], wall_decay: np.ndarray | float) -> np.ndarray:
    """The absorption, the same on all walls, that makes energy decay at `wall_decay` a second."""
    return -np.expm1(-wall_decay / reflections_per_s(size_m))


def eyring_decay(size_m: tuple[float, ...], absorption: np.ndarray) -> np.ndarray:
    """The decay in nepers a second that walls of (axis, 2, band) absorption cause."""
    areas = math.prod(size_m) / np.array(size_m)  # of one wall on each axis; in 2-D, its length
    mean = areas @ absorption.mean(axis=1) / areas.sum()
    return -np.log1p(-np.minimum(mean, 1 - 1e-9)) * reflections_per_s(size_m)


def late_level_db(size_m: tuple[float, ...], rt60_s: float, distance_m: float) -> float:
    """The energy that comes after the early reflections, against the direct sound's."""
    start_s = distance_m / SPEED_OF_SOUND + early_s(rt60_s)
    power = diffuse_power(math.prod(size_m), len(size_m), start_s)
    undecayed = power * rt60_s / DECAY_60_DB * distance_m**2
    return 10 * math.log10(undecayed) - 60 * start_s / rt60_s


def material_absorptions() -> dict[str, np.ndarray]:
    """pyroomacoustics's materials, in `OCTAVES_HZ`."""
    from pyroomacoustics.parameters import materials_absorption_table

    return {
        name: np.interp(
            np.log(OCTAVES_HZ), np.log(entry.get("center_freqs", [1000])), entry["coeffs"]
        )
        for name, entry in materials_absorption_table.items()
    }


def air_absorption(bands_hz: tuple[float, ...]) -> np.ndarray:
    """pyroomacoustics's default air (20 °C, 30 to 50 % humidity), in nepers of energy a metre."""
    from pyroomacoustics.parameters import Physics

    air = Physics().get_air_absorption()
    return np.interp(np.log(bands_hz), np.log(air["center_freqs"]), air["coeffs"])
