"""Which measured responses each split has."""

from dataclasses import dataclass

import numpy as np
import xxhash

from sslbench.core import angles
from sslbench.core.errors import UserError, refuse
from sslbench.corpora.measured_rooms import RoomResponses, read_room
from sslbench.dataset.leaving_out import LeftOut
from sslbench.dataset.manifest import Member
from sslbench.recipe.fields import Range, as_list
from sslbench.recipe.schema import Recipe
from sslbench.simulation.room_sets import split_rooms

_SAME_DEG = 0.05


@dataclass(frozen=True)
class MeasuredRoomSet:
    """Measured rooms, and each split's (room, response) pairs of indices."""

    rooms: list[RoomResponses]
    positions: dict[str, list[tuple[int, int]]]
    held_out: bool

    @property
    def elevations_deg(self) -> np.ndarray:
        """The elevations of all the rooms' responses, where they are known."""
        every = np.concatenate([room.elevation_deg for room in self.rooms])
        return every[~np.isnan(every)]

    def members(self, split: str) -> list[Member]:
        """The split's rooms."""
        numbers = sorted({room for room, _ in self.positions[split]})
        return [_member(self.rooms[number]) for number in numbers]

    def azimuths_deg(self, split: str) -> np.ndarray:
        """The azimuth of each of the split's responses: (response,)."""
        return np.array([self.rooms[room].azimuth_deg[n] for room, n in self.positions[split]])


def gather_measured(recipe: Recipe, channels: int, left_out: LeftOut) -> MeasuredRoomSet:
    """Read the rooms, keep the responses that `source.azimuth_deg` asks for, and split them."""
    rooms: list[RoomResponses] = []
    chosen, problems = {}, []
    every_elevation = recipe.source.elevation_deg == 0 and "elevation" in recipe.scored
    elevation_deg = None if every_elevation else recipe.source.elevation_deg
    for table in recipe.measured_rooms:
        try:
            room = read_room(table, recipe.sample_rate, recipe.receiver.first, elevation_deg)
            chosen[room.name] = [(len(rooms), int(n)) for n in _asked_for(recipe, room)]
        except UserError as error:
            problems.append(str(error))
            continue
        if room.responses.shape[1] != channels:
            problems.append(
                f"{room.name} has {room.responses.shape[1]} channels and the receiver {channels}. "
                "Choose channels under [[measured_rooms]], or describe the device under [receiver]."
            )
        twins = [other.name for other in rooms if other.identity == room.identity]
        if twins:
            problems.append(f"{room.name} holds the same responses as {twins[0]}; remove one.")
        rooms.append(room)
    refuse("Cannot use the recipe's measured rooms", problems)
    held_out = len(rooms) > 1 if recipe.hold_out is None else "rooms" in recipe.hold_out
    by_split = split_rooms(recipe, [_member(room) for room in rooms], held_out, left_out)
    positions = {
        split: [p for name in names for p in chosen[name]] for split, names in by_split.items()
    }
    return MeasuredRoomSet(rooms, positions, held_out)


def _member(room: RoomResponses) -> Member:
    """Each response counts too, so that a room is known by a part, relabelled or ears swapped."""
    identities = [room.identity]
    for response in room.responses:
        channels = sorted(np.trim_zeros(channel, "b").tobytes() for channel in response)
        identities.append(xxhash.xxh3_64_hexdigest(b"".join(channels)))
    return Member(what="rooms", name=room.name, identities=identities)


def _asked_for(recipe: Recipe, room: RoomResponses) -> np.ndarray:
    asked = recipe.source.azimuth_deg
    if isinstance(asked, Range):
        past_min = (room.azimuth_deg - asked.min + _SAME_DEG) % 360
        matches = (past_min <= asked.max - asked.min + 2 * _SAME_DEG)[None]
    else:
        wanted = np.array(as_list(asked))[:, None]
        matches = np.abs(angles.difference(wanted, room.azimuth_deg)) <= _SAME_DEG
    if not matches.any(axis=1).all():
        has = ", ".join(f"{azimuth:g}" for azimuth in np.unique(room.azimuth_deg.round(2)))
        raise UserError(
            f"{room.name} lacks some of source.azimuth_deg. Choose among {has}, or leave it out."
        )
    return np.flatnonzero(matches.any(axis=0))
