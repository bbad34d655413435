"""`[room]`: simulated rooms."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from sslbench.acoustics.rooms import shoebox
from sslbench.acoustics.rooms.floor_plan import eyring_box, highest_order
from sslbench.acoustics.rooms.outline import Outline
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
_MOST_CORNERS = 64
_LENGTH_M, _WIDTH_M = Range(min=4, max=10), Range(min=4, max=8)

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


def _simple(corners_m: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """The corners of a floor plan that does not cross itself, with no corner twice in a row."""
    ring = zip(corners_m, corners_m[1:] + corners_m[:1], strict=True)
    corners_m = [corner for corner, following in ring if corner != following]
    if not 3 <= len(corners_m) <= _MOST_CORNERS:
        raise ValueError(f"expected 3 to {_MOST_CORNERS} different corners, each as [x, y]")
    outline = Outline(tuple(corners_m))
    if walls := outline.crossing():
        one, other = ("[{:g}, {:g}]".format(*corners_m[wall]) for wall in walls)
        raise ValueError(
            f"the floor plan crosses or touches itself, in the walls that start at {one} and "
            f"{other}; list the corners in their order round the room"
        )
    if max(outline.extent_m) > limits.MAX_ROOM_M:
        raise ValueError(f"the floor plan is over {limits.MAX_ROOM_M:g} m across; give metres")
    return corners_m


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
    """Simulated rooms: shoeboxes, or one floor plan."""

    alternatives = (
        {"rt60_s", "absorption", "materials"},
        {"corners_m", "length_m"},
        {"corners_m", "width_m"},
    )

    dimensions: Literal[2, 3] = 3
    length_m: _Side = _LENGTH_M
    width_m: _Side = _WIDTH_M
    corners_m: Annotated[list[tuple[Number, Number]], AfterValidator(_simple)] | None = None
    height_m: _Side = 3.0
    rt60_s: Annotated[Banded, within(limits.MIN_RT60_S, limits.MAX_RT60_S)] | None = None
    absorption: Annotated[Banded, within(0, 1)] | None = None
    materials: Materials | None = None
    scattering: Annotated[Quantity, within(0, 1)] | None = None
    air_absorption: bool | None = None
    reflections: Literal["hybrid", "exact"] = "hybrid"
    max_order: Annotated[Whole, Field(ge=0, le=1000)] | None = None
    high_pass_hz: Annotated[Number, Field(ge=0, le=200)] = 20.0
    wall_gap_m: Annotated[Number, Field(ge=0.01)] = 0.5
    count: PerSplit = PerSplit()

    @property
    def outline(self) -> Outline | None:
        """The floor plan, if it has one."""
        return Outline.through(self.corners_m) if self.corners_m else None

    @property
    def sides(self) -> dict[str, Any]:
        """The quantities that give its size, or that of the box round its floor plan, by name."""
        length_m, width_m = self.outline.extent_m if self.outline else (self.length_m, self.width_m)
        sides = {"length_m": length_m, "width_m": width_m}
        return sides | {"height_m": self.height_m} if self.dimensions == 3 else sides

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(x is not None for x in (self.rt60_s, self.absorption, self.materials)) != 1:
            raise ValueError("give one of rt60_s, absorption and materials")
        if self.max_order is not None and self.reflections != "exact":
            raise ValueError('max_order needs reflections = "exact"')
        if self.scattering and self.reflections == "exact":
            raise ValueError('scattering needs reflections = "hybrid"; "exact" has only mirrors')
        return self

    @model_validator(mode="after")
    def _suits_a_floor_plan(self) -> Self:
        if self.outline is None:
            return self
        if (self.length_m, self.width_m) != (_LENGTH_M, _WIDTH_M):
            raise ValueError("give corners_m, or length_m and width_m, not both")
        if self.materials and any(getattr(self.materials, wall) for wall in shoebox.WALLS[:4]):
            raise ValueError("with corners_m, materials takes only walls, floor and ceiling")
        most = highest_order(self.outline, limits.MAX_IMAGES / 10)  # each is dearer than a box's
        if self.reflections == "exact" and (self.max_order is None or self.max_order > most):
            raise ValueError(
                f'with these corners_m, reflections = "exact" needs a max_order of at most {most}, '
                "as each order multiplies the search for visible images"
            )
        return self


def _placed_in_a_room(room: RoomTable | None, receiver: ReceiverTable) -> Iterator[str]:
    if room is None and (receiver.position_m or receiver.centred):
        yield "receiver: position_m and centred need a [room]."
    if room and room.corners_m and receiver.centred:
        yield "receiver.centred: a floor plan has no one centre. Give receiver.position_m."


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


def _steep_sources_fit(
    room: RoomTable | None, source: SourceTable, receiver: ReceiverTable, scored: list[str]
) -> Iterator[str]:
    """Find before any scene is drawn that the highest or lowest has no room."""
    if room is None or room.dimensions == 2 or "elevation" not in scored:
        return
    height_m, farthest_m = extremes(room.height_m)[0], extremes(source.distance_m)[1]
    for elevation_deg in set(extremes(source.elevation_deg)):
        rise_m = farthest_m * math.sin(math.radians(elevation_deg))
        free_m = height_m - 2 * room.wall_gap_m
        if receiver.centred:
            free_m = height_m / 2
        elif receiver.position_m:
            ears_m = receiver.position_m[-1]
            free_m = height_m - ears_m if rise_m > 0 else ears_m
        if abs(rise_m) > max(free_m, 0) + 1e-9:
            yield (
                f"source.elevation_deg: a source at {elevation_deg:g}° and {farthest_m:g} m lies "
                f"{abs(rise_m):.2f} m {'above' if rise_m > 0 else 'below'} the receiver, but a "
                f"room {height_m:g} m high leaves {free_m:.2f} m. Raise room.height_m, or lower "
                "the elevation or source.distance_m."
            )


def _reverberation(room: RoomTable | None, source: SourceTable) -> Iterator[str]:
    """An `rt60_s` that the responses cannot have, as they end too soon or hardly reverberate."""
    if room is None or room.rt60_s is None:
        return
    smallest, largest = zip(*map(extremes, room.sides.values()), strict=True)
    if room.outline:
        smallest = eyring_box(room.outline, smallest)
    shortest_s, longest_s = extremes(room.rt60_s)
    needed = math.ceil(shoebox.reflections_per_s(smallest) * longest_s)
    if room.max_order is not None and room.max_order < needed:
        yield (
            f"room.max_order: found {room.max_order}, which cuts off an rt60_s of {longest_s:g} "
            f"s; that takes {needed} reflections. Remove it, as with --set room.max_order=none, "
            "or give absorption in place of rt60_s."
        )
    rt60_s = longest_s if isinstance(room.rt60_s, Bands) else shortest_s
    for distance_m in extremes(source.distance_m):
        level_db = shoebox.late_level_db(largest, rt60_s, distance_m)
        if level_db < -_T30_DB:
            yield (
                f"room.rt60_s: found {rt60_s:g}, but in a room of "
                f"{' by '.join(f'{side:g}' for side in largest)} m such a decay lies "
                f"{-level_db:.0f} dB below the direct sound from {distance_m:g} m, and no T30 "
                "shows it. Shrink the room, raise rt60_s, or give absorption in its place, as "
                "with --set room.absorption=0.5."
            )
            return


CHECKS = [
    _placed_in_a_room,
    _flat_in_two_dimensions,
    _sources_fit,
    _steep_sources_fit,
    _reverberation,
]
