"""Where each clip's sources play: in free field, in a simulated room or in a measured one."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple, TypeAlias

import numpy as np

from sslbench.acoustics.rooms.room import Room
from sslbench.simulation.measured_sets import MeasuredRoomSet
from sslbench.simulation.room_sets import RoomSet
from sslbench.simulation.sampling import Sampler


@dataclass(frozen=True)
class MeasuredResponse:
    """A (channel, tap) response in place of room and receiver. `arrival` is its direct sound."""

    taps: np.ndarray
    arrival: int
    distance_m: float
    rt60_s: float
    elevation_deg: float | None = None  # None where no source of the dataset is off the horizon


Space: TypeAlias = Room | MeasuredResponse | None


class Spaces(NamedTuple):
    """Where some clips play. `rooms` and `names` are made only as they are asked for."""

    rooms: Iterator[Space]
    names: Iterator[str] | None
    number: np.ndarray  # (clip,), of each clip's room
    split_rooms: int | None = None  # how many the split has, if clips share them
    size_m: np.ndarray | None = None  # (clip, side)


def free_field(sampler: Sampler) -> Spaces:
    """No room for any clip."""
    return Spaces(repeat(None), None, sampler.index)


def simulated_spaces(sampler: Sampler, rooms: RoomSet) -> Spaces:
    """A simulated room for each clip."""
    chosen, count = rooms.choose(sampler)
    number, size_m, walls = chosen["room"], chosen["room_size_m"], chosen["walls"]
    scattering = np.nan_to_num(chosen["scattering"])
    made = map(rooms.room, map(tuple, size_m.tolist()), walls.tolist(), scattering.tolist())
    return Spaces(made, (rooms.label(sampler.split, n) for n in number), number, count, size_m)


def measured_spaces(sampler: Sampler, measured: MeasuredRoomSet, position: np.ndarray) -> Spaces:
    """Each clip's response, given its `position` (clip,) among the split's."""
    pairs = measured.positions[sampler.split]
    elevated = any(np.nan_to_num(room.elevation_deg).any() for room in measured.rooms)

    def response(number: int, index: int) -> MeasuredResponse:
        room = measured.rooms[number]
        arrival, distance_m = int(room.arrival[index]), float(room.distance_m[index])
        elevation_deg = float(room.elevation_deg[index]) if elevated else None
        taps = room.responses[index]
        return MeasuredResponse(taps, arrival, distance_m, float(room.rt60_s), elevation_deg)

    names = (measured.rooms[pairs[n][0]].name for n in position)
    return Spaces((response(*pairs[n]) for n in position), names, sampler.index)
