"""Which simulated rooms each split has, and their acoustics."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sslbench.acoustics.filters import SPEED_OF_SOUND, TERMS
from sslbench.acoustics.rooms import shoebox
from sslbench.acoustics.rooms.room import DECAY_60_DB, Room
from sslbench.core import limits, seeds
from sslbench.core.errors import UserError, refuse
from sslbench.dataset.manifest import Member
from sslbench.dataset.splitting import partition
from sslbench.recipe import schema
from sslbench.recipe.fields import Bands, Range, extremes
from sslbench.simulation.leaving_out import LeftOut, without
from sslbench.simulation.sampling import Sampler, all_values, count_values, shuffled_cycle

_MOST_SIZES = 100_000
Sizes = dict[str, list[tuple[float, ...]]]  # by split


@dataclass(frozen=True)
class RoomSet:
    """The rooms of a recipe.

    Attributes
    ----------
    shapes
        Each split's sizes, where rooms are few enough to come twice. Otherwise all are new.
    drawn
        Whether rooms are drawn, as they are if anything about them is a range.
    restricted
        Whether drawn rooms keep to `shapes`, in place of the whole of their ranges.
    air : (band,)
    absorption : (axis, 2, band)
        Where materials or bands settle it for all rooms.
    """

    table: schema.RoomTable
    shapes: Sizes | None
    drawn: bool
    restricted: bool
    held_out: bool
    bands_hz: tuple[float, ...]
    air: np.ndarray
    absorption: np.ndarray | None

    @property
    def walls(self) -> float | list[float] | Range | Bands | None:
        """The quantity that sets the walls, unless materials do."""
        return self.table.absorption if self.table.rt60_s is None else self.table.rt60_s

    def factors(self, split: str) -> dict[str, object]:
        sizes = (
            {"shape": self.shapes[split]} if self.shapes and not self.drawn else self.table.sides
        )
        return {"walls": self.walls, **sizes}

    def choose(self, sampler: Sampler) -> tuple[dict[str, np.ndarray], int | None]:
        """The columns `room`, `room_size_m` and `walls`, and how many rooms the split has."""
        if self.shapes and not self.drawn:
            columns = {"room": sampler.levels["shape"], "room_size_m": sampler.value("shape")}
            return columns | {"walls": sampler.value("walls")}, len(self.shapes[sampler.split])
        # Lists are crossed with the clips' other lists, so each of their mixes has its own rooms.
        mixes, mix = 1, np.zeros_like(sampler.index)
        for name, factor in self.factors(sampler.split).items():
            if isinstance(factor, list):
                mixes, mix = mixes * len(factor), mix * len(factor) + sampler.levels[name]
        count = self.table.count.of(sampler.split if self.held_out else "test")
        number = sampler.index
        if count is not None:
            count = mixes * math.ceil(count / mixes)
            number = mixes * shuffled_cycle(sampler.key("room"), number, count // mixes) + mix

        def uniform(name: str) -> np.ndarray:
            key = seeds.key(sampler.seed, self.held_out and sampler.split, "room", name)
            return seeds.uniforms(key, number)

        def draw(name: str) -> np.ndarray:
            return sampler.value(name, uniform(name))

        if self.shapes and self.restricted:
            own = self.shapes[sampler.split]
            size_m = np.array([own[int(place)] for place in uniform("shape") * len(own)])
        else:
            size_m = np.stack([draw(name) for name in self.table.sides], axis=1)
        return {"room": number, "room_size_m": size_m, "walls": draw("walls")}, count

    def label(self, split: str, number: int) -> str:
        if self.shapes and not self.drawn:
            return _name(self.shapes[split][number])
        return f"room-{split}-{number}" if self.held_out else f"room-{number}"

    def members(self, seed: int, split: str) -> list[Member]:
        """The split's sizes. Its rooms are one member where they are all new."""
        if self.shapes:
            return [_member(size_m) for size_m in self.shapes[split]]
        name = f"rooms drawn for {split if self.held_out else 'all splits'}, seed {seed}"
        identity = seeds.key(name, repr((self.table.sides, self.walls)))
        return [Member(what="rooms", name=name, identities=[f"{identity:x}"])]

    def room(self, size_m: tuple[float, ...], walls: float) -> shoebox.Shoebox:
        """The room of this size, where `walls` is its one RT60 or absorption."""
        table, air = self.table, self.air * SPEED_OF_SOUND
        one_rt60 = table.rt60_s is not None and not isinstance(table.rt60_s, Bands)
        absorption = self.absorption
        if one_rt60:  # the air's share is taken at 1 kHz, and `hybrid` fits the rest
            decay = DECAY_60_DB / walls - np.interp(1000, self.bands_hz, air)
            absorption = shoebox.eyring_absorption(size_m, decay)
        elif isinstance(table.rt60_s, Bands):
            decay = DECAY_60_DB / _by_band(table.rt60_s, self.bands_hz) - air
            absorption = shoebox.eyring_absorption(size_m, decay)
        elif absorption is None:
            absorption = np.array(walls)
        absorption = absorption * np.ones((len(size_m), 2, len(air)))
        return shoebox.Shoebox(
            size_m=size_m,
            bands_hz=self.bands_hz,
            reflection=np.sqrt(1 - absorption),
            air=self.air,
            decay=shoebox.eyring_decay(size_m, absorption) + air,
            rt60_s=walls if one_rt60 else None,
            exact=table.reflections == "exact",
            max_order=table.max_order,
            high_pass_hz=table.high_pass_hz,
        )


def _name(size_m: tuple[float, ...]) -> str:
    return "x".join(f"{side:.10g}" for side in size_m) + "m"


def _member(size_m: tuple[float, ...]) -> Member:
    # A room of 4 by 5 m is one of 5 by 4 m, turned.
    unturned = _name((*sorted(size_m[:2]), *size_m[2:]))
    return Member(what="rooms", name=_name(size_m), identities=[unturned])


def _by_band(bands: Bands, bands_hz: tuple[float, ...]) -> np.ndarray:
    return np.interp(np.log(bands_hz), np.log(bands.bands_hz), bands.values)


def gather_rooms(recipe: schema.Recipe, table: schema.RoomTable, left_out: LeftOut) -> RoomSet:
    """Settle the rooms' bands and materials, deal fixed rooms into splits, and check the limits."""
    given = next((q for q in (table.rt60_s, table.absorption) if isinstance(q, Bands)), None)
    with_air = bool(table.materials) if table.air_absorption is None else table.air_absorption
    bands_hz: tuple[float, ...] = shoebox.OCTAVES_HZ if with_air or table.materials else (1000.0,)
    if given:  # with air, the octaves beyond the given ones differ too
        low, high = given.bands_hz[0] / 1.5, given.bands_hz[-1] * 1.5
        beyond = [hz for hz in shoebox.OCTAVES_HZ if with_air and not low <= hz <= high]
        bands_hz = tuple(sorted(given.bands_hz + beyond))
    air = shoebox.air_absorption(bands_hz) if with_air else np.zeros(len(bands_hz))
    absorption = _by_band(given, bands_hz) if given and given is table.absorption else None
    if table.materials:
        known = shoebox.material_absorptions()
        names = [getattr(table.materials, wall) or table.materials.walls for wall in shoebox.WALLS]
        absorption = np.reshape([known[name] for name in names], (3, 2, -1))[: table.dimensions]

    quantities = [*table.sides.values(), table.rt60_s, table.absorption]
    ranges = [quantity for quantity in quantities if isinstance(quantity, Range)]
    sizes = math.prod(map(count_values, table.sides.values()))
    held_out = recipe.hold_out is None or "rooms" in recipe.hold_out
    to_split = held_out and len(recipe.splits.dealt) > 1
    shapes, restricted = None, False
    if math.inf not in map(count_values, ranges):
        if sizes <= _MOST_SIZES:
            if to_split or not ranges:
                held_out = held_out and (sizes > 1 or recipe.hold_out is not None)
            shapes = _split_sizes(recipe, table, held_out, left_out)
            restricted = to_split or any(len(own) < sizes for own in shapes.values())
        elif to_split or not ranges:
            raise UserError(
                f"room: these steps and lists give {sizes:,} sizes, and at most {_MOST_SIZES:,} "
                "can be split. Make one side a range without a step."
            )
    pool = RoomSet(table, shapes, bool(ranges), restricted, held_out, bands_hz, air, absorption)
    refuse("Cannot use the recipe's rooms", list(_past_limits(recipe, pool)))
    return pool


def _split_sizes(
    recipe: schema.Recipe, table: schema.RoomTable, held_out: bool, left_out: LeftOut
) -> Sizes:
    every = {_name(s): s for s in itertools.product(*map(all_values, table.sides.values()))}
    dealt = split_rooms(recipe, [_member(size_m) for size_m in every.values()], held_out, left_out)
    return {split: [every[name] for name in names] for split, names in dealt.items()}


def split_rooms(
    recipe: schema.Recipe, members: list[Member], held_out: bool, left_out: LeftOut
) -> dict[str, list[str]]:
    """The names of each split's rooms. Those with the same first identity are one room."""
    twins: dict[str, list[str]] = {}
    for member in members:
        twins.setdefault(member.identities[0], []).append(member.name)
    gone = {n for member in members if left_out.covers(member) for n in twins[member.identities[0]]}
    if not held_out:
        every = [member.name for member in members]
        return without(dict.fromkeys(recipe.splits.sizes, every), gone, "rooms")
    names = {min(own): own for own in twins.values()}
    advice = 'Add rooms, or share them with hold_out = ["sounds"].'
    dealt = partition(list(names), recipe.splits.dealt, recipe.seed, what="rooms", advice=advice)
    return {
        split: sorted(name for room in own for name in names[room])
        for split, own in without(dealt, gone, "rooms").items()
    }


def _past_limits(recipe: schema.Recipe, pool: RoomSet) -> Iterator[str]:
    table = pool.table
    smallest, largest = zip(*map(extremes, table.sides.values()), strict=True)
    least, most = (math.nan, math.nan) if pool.walls is None else extremes(pool.walls)
    liveliest = least if table.rt60_s is None else most
    room = pool.room(largest, liveliest)
    if room.reflection.max() > 1:
        band = room.reflection.max(axis=(0, 1)).argmax()
        limit_s = DECAY_60_DB / (pool.air[band] * SPEED_OF_SOUND)
        yield (
            f"room.rt60_s: the air alone keeps it under {limit_s:.2f} s at "
            f"{pool.bands_hz[band]:g} Hz. Lower it there, or set air_absorption = false."
        )
    elif table.max_order is None and room.longest_rt60_s > limits.MAX_RT60_S * 1.1:
        yield (
            f"room: these walls give an RT60 of {room.longest_rt60_s:.3g} s, and the limit is "
            f'{limits.MAX_RT60_S:g} s. Absorb more, or set reflections = "exact" and max_order.'
        )
    elif (values := _response_values(recipe, room)) > limits.MAX_RESPONSE_VALUES:
        yield (
            f"room: an impulse response would take {values:,.0f} values, and the limit is "
            f"{limits.MAX_RESPONSE_VALUES:,}. Use a lower RT60 or rate, or fewer channels."
        )
    else:
        room = pool.room(smallest, liveliest)
        count = room.count_images()
        if room.exact and count > limits.MAX_IMAGES:
            yield (
                f"room: a clip would need about {count:,.0f} image sources, and the limit is "
                f'{limits.MAX_IMAGES:,}. Use reflections = "hybrid", or set max_order.'
            )


def _response_values(recipe: schema.Recipe, room: Room) -> float:
    per_second = recipe.sample_rate * len(recipe.receiver.mics_m or "LR")
    if not room.exact:
        return per_second * room.longest_rt60_s
    return per_second * room.exact_reach_m / SPEED_OF_SOUND * len(room.bands_hz) * TERMS
