"""From a recipe's `[room]` to a room model: its bands, its air and what its walls absorb."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from sslbench.acoustics.filters import SPEED_OF_SOUND, TERMS
from sslbench.acoustics.rooms import shoebox
from sslbench.acoustics.rooms.floor_plan import FloorPlan, eyring_box
from sslbench.acoustics.rooms.room import DECAY_60_DB, Room
from sslbench.core import limits
from sslbench.recipe.fields import Bands, Range, extremes
from sslbench.recipe.room import RoomTable


class Walls:
    """The acoustics that all rooms of a recipe share.

    Attributes
    ----------
    quantity
        The RT60 or absorption that sets the walls; None if materials do.
    air : (band,)
        In nepers of energy a metre.
    """

    def __init__(self, table: RoomTable) -> None:
        self.table, self.outline = table, table.outline
        self.quantity: float | list[float] | Range | Bands | None
        self.quantity = table.absorption if table.rt60_s is None else table.rt60_s
        with_air = bool(table.materials) if table.air_absorption is None else table.air_absorption
        self.bands_hz: tuple[float, ...] = (1000.0,)
        if isinstance(self.quantity, Bands):
            given = self.quantity.bands_hz
            if with_air:  # the octaves beyond the given ones then differ too
                low, high = given[0] / 1.5, given[-1] * 1.5
                given = given + [hz for hz in shoebox.OCTAVES_HZ if not low <= hz <= high]
            self.bands_hz = tuple(sorted(given))
        elif with_air or table.materials:
            self.bands_hz = shoebox.OCTAVES_HZ
        bands = len(self.bands_hz)
        self.air = shoebox.air_absorption(self.bands_hz) if with_air else np.zeros(bands)
        self._materials = _material_absorptions(table)

    def room(
        self, size_m: tuple[float, ...], value: float, scattering: float = 0.0
    ) -> shoebox.Shoebox | FloorPlan:
        """The room of this size, where `value` is the one RT60 or absorption drawn for it."""
        table, air_per_s = self.table, self.air * SPEED_OF_SOUND
        box_m = eyring_box(self.outline, size_m) if self.outline else size_m
        rt60_s = None
        if self._materials is not None:
            absorption = self._materials
        elif isinstance(table.absorption, Bands):
            absorption = self._by_band(table.absorption)
        elif table.rt60_s is None:
            absorption = np.array(value)
        elif isinstance(table.rt60_s, Bands):
            decay = DECAY_60_DB / self._by_band(table.rt60_s) - air_per_s
            absorption = shoebox.eyring_absorption(box_m, decay)
        else:  # the air's share is taken at 1 kHz, and `hybrid` fits the rest
            rt60_s = value
            decay = DECAY_60_DB / rt60_s - np.interp(1000, self.bands_hz, air_per_s)
            absorption = shoebox.eyring_absorption(box_m, decay)
        absorption = np.full((len(size_m), 2, len(self.bands_hz)), absorption)
        model = partial(FloorPlan, outline=self.outline) if self.outline else shoebox.Shoebox
        return model(
            size_m=size_m,
            bands_hz=self.bands_hz,
            reflection=np.sqrt(1 - absorption),
            air=self.air,
            decay=shoebox.eyring_decay(box_m, absorption) + air_per_s,
            rt60_s=rt60_s,
            scattering=scattering,
            exact=table.reflections == "exact",
            max_order=table.max_order,
            high_pass_hz=table.high_pass_hz,
        )

    def _by_band(self, bands: Bands) -> np.ndarray:
        return np.interp(np.log(self.bands_hz), np.log(bands.bands_hz), bands.values)


def _material_absorptions(table: RoomTable) -> np.ndarray | None:
    """(axis, 2, band), if the walls are of materials."""
    if not table.materials:
        return None
    known = shoebox.material_absorptions()
    names = [getattr(table.materials, wall) or table.materials.walls for wall in shoebox.WALLS]
    return np.reshape([known[name] for name in names], (3, 2, -1))[: table.dimensions]


def past_limits(walls: Walls, sample_rate: int, channels: int) -> Iterator[str]:
    """Why the liveliest of the rooms cannot be rendered, if it cannot."""
    table = walls.table
    smallest, largest = zip(*map(extremes, table.sides.values()), strict=True)
    least, most = (math.nan, math.nan) if walls.quantity is None else extremes(walls.quantity)
    liveliest = least if table.rt60_s is None else most
    room = walls.room(largest, liveliest)
    if room.reflection.max() > 1:
        band = room.reflection.max(axis=(0, 1)).argmax()
        limit_s = DECAY_60_DB / (walls.air[band] * SPEED_OF_SOUND)
        yield (
            f"room.rt60_s: the air alone keeps it under {limit_s:.2f} s at "
            f"{walls.bands_hz[band]:g} Hz. Lower it there, or set air_absorption = false."
        )
    elif table.max_order is None and room.longest_rt60_s > limits.MAX_RT60_S * 1.1:
        yield (
            f"room: these walls give an RT60 of {room.longest_rt60_s:.3g} s, and the limit is "
            f'{limits.MAX_RT60_S:g} s. Absorb more, or set reflections = "exact" and max_order.'
        )
    elif (values := _response_values(room, sample_rate * channels)) > limits.MAX_RESPONSE_VALUES:
        yield (
            f"room: an impulse response would take {values:,.0f} values, and the limit is "
            f"{limits.MAX_RESPONSE_VALUES:,}. Use a lower RT60 or rate, or fewer channels."
        )
    else:
        room = walls.room(smallest, liveliest)
        count = room.count_images() if isinstance(room, shoebox.Shoebox) else 0
        if room.exact and count > limits.MAX_IMAGES:
            yield (
                f"room: a clip would need about {count:,.0f} image sources, and the limit is "
                f'{limits.MAX_IMAGES:,}. Use reflections = "hybrid", or set max_order.'
            )


def _response_values(room: Room, per_second: int) -> float:
    if not room.exact:
        return per_second * room.longest_rt60_s
    return per_second * room.exact_reach_m / SPEED_OF_SOUND * len(room.bands_hz) * TERMS
