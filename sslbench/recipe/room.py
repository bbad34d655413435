"""`[room]`: simulated rooms."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from sslbench.acoustics.rooms import shoebox
from sslbench.core import limits
from sslbench.core.errors import suggest
from sslbench.recipe.fields import (
    Banded,
    Bands,
    Number,
    Quantity,
    Range,
    Table,
    Whole,
    as_list,
    extremes,
    within,
)
from sslbench.recipe.receiver import ReceiverTable
from sslbench.recipe.source import SourceTable
from sslbench.recipe.splits import PerSplit

_FIT = 0.95  # of a room's diagonal, so that directions which fit are not too rare to draw
_T30_DB = 35.0  # the fall at which T30's fit ends

_Side = Annotated[Quantity, within(0.1, limits.MAX_ROOM_M)]


def _material(name: str) -> str:
    known = shoebox.material_absorptions()
    if name not in known:
        raise ValueError(
            "pyroomacoustics has no such material; `sslbench list materials` shows them."
            + suggest(name, known)
        )
    return name


_Material = Annotated[str, AfterValidator(_material)]


class Materials(Table):
    """pyroomacoustics's materials. `walls` covers every surface that is not named."""

    walls: _Material
    floor: _Material | None = None
    ceiling: _Material | None = None
    west: _Material | None = None
    east: _Material | None = None
    south: _Material | None = None
    north: _Material | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_for_all(cls, value: Any) -> Any:
        return {"walls": value} if isinstance(value, str) else value


class RoomTable(Table):
    """Simulated shoeboxes."""

    alternatives = ({"rt60_s", "absorption", "materials"},)

    dimensions: Literal[2, 3] = 3
    length_m: _Side = Range(min=4, max=10)
    width_m: _Side = Range(min=4, max=8)
    height_m: _Side = 3.0
    rt60_s: Annotated[Banded, within(limits.MIN_RT60_S, limits.MAX_RT60_S)] | None = None
    absorption: Annotated[Banded, within(0, 1)] | None = None
    materials: Materials | None = None
    air_absorption: bool | None = None
    reflections: Literal["hybrid", "exact"] = "hybrid"
    max_order: Annotated[Whole, Field(ge=0, le=1000)] | None = None
    high_pass_hz: Annotated[Number, Field(ge=0, le=200)] = 20.0
    wall_gap_m: Annotated[Number, Field(ge=0.01)] = 0.5
    count: PerSplit = PerSplit()

    @property
    def sides(self) -> dict[str, Any]:
        """The quantities that give its size, by name."""
        names = ("length_m", "width_m", "height_m")[: self.dimensions]
        return {name: getattr(self, name) for name in names}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(x is not None for x in (self.rt60_s, self.absorption, self.materials)) != 1:
            raise ValueError("give one of rt60_s, absorption and materials")
        if self.max_order is not None and self.reflections != "exact":
            raise ValueError('max_order needs reflections = "exact"')
        return self


def _placed_in_a_room(room: RoomTable | None, receiver: ReceiverTable) -> Iterator[str]:
    if room is None and (receiver.position_m or receiver.centred):
        yield "receiver: position_m and centred need a [room]."


def _flat_in_two_dimensions(room: RoomTable | None, source: SourceTable) -> Iterator[str]:
    if room and room.dimensions == 2 and source.elevation_deg != 0:
        yield "source.elevation_deg: a 2-D room has no elevation; remove it."


def _sources_fit(
    room: RoomTable | None, source: SourceTable, receiver: ReceiverTable
) -> Iterator[str]:
    if room is None or receiver.position_m or receiver.centred or receiver.yaw_deg is not None:
        return  # a posed receiver's scenes are checked one by one as they are planned
    smallest = [extremes(side)[0] for side in room.sides.values()]
    radius = max(math.hypot(x, y) for x, y, _ in receiver.first.points_m)
    free = [side - 2 * room.wall_gap_m - 2 * radius for side in smallest[:2]]
    most = _FIT * math.hypot(*free) + radius if min(free) >= 0 else 0
    elevation = source.elevation_deg
    flattest_deg = 0 if isinstance(elevation, Range) else min(map(abs, as_list(elevation)))
    farthest = extremes(source.distance_m)[1]
    if farthest * math.cos(math.radians(flattest_deg)) > most:
        yield (
            f"source.distance_m: found {farthest:g}, but in the smallest room, {smallest[0]:g} by "
            f"{smallest[1]:g} m, at most {most:.2f} m fits with {room.wall_gap_m:g} m to the "
            "walls. Enlarge the room, or lower the distance or room.wall_gap_m."
        )


def _reverberation(room: RoomTable | None, source: SourceTable) -> Iterator[str]:
    """An `rt60_s` that the responses cannot have, as they end too soon or hardly reverberate."""
    if room is None or room.rt60_s is None:
        return
    smallest, largest = zip(*map(extremes, room.sides.values()), strict=True)
    shortest_s, longest_s = extremes(room.rt60_s)
    needed = math.ceil(shoebox.reflections_per_s(smallest) * longest_s)
    if room.max_order is not None and room.max_order < needed:
        yield (
            f"room.max_order: found {room.max_order}, which cuts off an rt60_s of {longest_s:g} "
            f"s; that takes {needed} reflections. Remove max_order, or give absorption in place "
            "of rt60_s."
        )
    rt60_s = longest_s if isinstance(room.rt60_s, Bands) else shortest_s
    for distance_m in extremes(source.distance_m):
        level_db = shoebox.late_level_db(largest, rt60_s, distance_m)
        if level_db < -_T30_DB:
            yield (
                f"room.rt60_s: found {rt60_s:g}, but in a room of "
                f"{' by '.join(f'{side:g}' for side in largest)} m such a decay lies "
                f"{-level_db:.0f} dB below the direct sound from {distance_m:g} m, and no T30 "
                "shows it. Shrink the room, raise rt60_s, or give absorption in its place."
            )
            return


CHECKS = [_placed_in_a_room, _flat_in_two_dimensions, _sources_fit, _reverberation]
