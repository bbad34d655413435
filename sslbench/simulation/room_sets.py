"""Which simulated rooms each split has."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from sslbench.acoustics.rooms.outline import Outline
from sslbench.acoustics.rooms.room import Room
from sslbench.core import seeds
from sslbench.core.errors import UserError, refuse
from sslbench.dataset.leaving_out import LeftOut, without
from sslbench.dataset.manifest import Member
from sslbench.dataset.splitting import chosen_splits, partition
from sslbench.recipe.fields import Range
from sslbench.recipe.room import RoomTable
from sslbench.recipe.schema import Recipe
from sslbench.simulation.sampling import Sampler, all_values, count_values, shuffled_cycle
from sslbench.simulation.walls import Walls, past_limits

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
    """

    table: RoomTable
    walls: Walls
    shapes: Sizes | None
    drawn: bool
    restricted: bool
    held_out: bool

    @property
    def _listed(self) -> Sizes | None:
        """`shapes`, where a room is one of them and nothing about it is drawn."""
        return None if self.drawn else self.shapes

    def factors(self, split: str) -> dict[str, object]:
        """The quantities that make a room of the split, for the sampler."""
        sizes = {"shape": self._listed[split]} if self._listed else self.table.sides
        return {"walls": self.walls.quantity, **sizes, "scattering": self.table.scattering}

    def choose(self, sampler: Sampler) -> tuple[dict[str, np.ndarray], int | None]:
        """The columns `room`, `room_size_m`, `walls` and `scattering`, and the split's rooms."""
        if self._listed:
            columns = {"room": sampler.levels["shape"], "room_size_m": sampler.value("shape")}
            columns |= {name: sampler.value(name) for name in ("walls", "scattering")}
            return columns, len(self._listed[sampler.split])
        # Lists are crossed with the clips' other lists, so each of their mixes has its own rooms.
        mixes, mix = 1, np.zeros_like(sampler.index)
        for name, factor in self.factors(sampler.split).items():
            if isinstance(factor, list) and name not in sampler.paired:
                mixes, mix = mixes * len(factor), mix * len(factor) + sampler.levels[name]
        count = self.table.count.of(sampler.split if self.held_out else "test")
        number = sampler.index
        if count is not None:
            count = mixes * math.ceil(count / mixes)
            number = mixes * shuffled_cycle(sampler.key("room"), number, count // mixes) + mix

        def uniform(name: str) -> np.ndarray:
            owner = sampler.split if self.held_out else False
            return seeds.uniforms(seeds.key(sampler.seed, owner, "room", name), number)

        def draw(name: str) -> np.ndarray:
            return sampler.value(name, uniform(name))

        if self.shapes and self.restricted:
            own = self.shapes[sampler.split]
            size_m = np.array([own[int(place)] for place in uniform("shape") * len(own)])
        else:
            size_m = np.stack([draw(name) for name in self.table.sides], axis=1)
        columns = {name: draw(name) for name in ("walls", "scattering")}
        return columns | {"room": number, "room_size_m": size_m}, count

    def label(self, split: str, number: int) -> str:
        """The name of a room that `choose` gave, for the label `room`."""
        if self._listed:
            return _name(self._listed[split][number], self.walls.outline)
        return f"room-{split}-{number}" if self.held_out else f"room-{number}"

    def members(self, seed: int, split: str) -> list[Member]:
        """The split's sizes. Its rooms are one member where they are all new."""
        if self.shapes:
            return [_member(size_m, self.walls.outline) for size_m in self.shapes[split]]
        name = f"rooms drawn for {split if self.held_out else 'all splits'}, seed {seed}"
        identity = seeds.key(name, repr((self.table.sides, self.walls.quantity)))
        if self.walls.outline:
            identity = seeds.key(identity, repr(self.walls.outline.shape()))
        return [Member(what="rooms", name=name, identities=[f"{identity:x}"])]

    def room(self, size_m: tuple[float, ...], walls: float, scattering: float) -> Room:
        """The room of one row of `choose`'s columns."""
        return self.walls.room(size_m, walls, scattering)


def _name(size_m: tuple[float, ...], outline: Outline | None = None) -> str:
    sides = "x".join(f"{side:.10g}" for side in size_m) + "m"
    return f"plan-{sides}" if outline else sides


def _member(size_m: tuple[float, ...], outline: Outline | None) -> Member:
    # A room of 4 by 5 m is one of 5 by 4 m, turned, and a plan with four right angles is a box.
    identity = _name((*sorted(size_m[:2]), *size_m[2:]))
    if outline:
        lengths_m, turns_deg = zip(*outline.shape(), strict=True)
        identity = _name((*lengths_m[:2], *size_m[2:]))
        if turns_deg != (90, 90, 90, 90):
            identity += f"-{seeds.key(repr((lengths_m, turns_deg))):x}"
    return Member(what="rooms", name=_name(size_m, outline), identities=[identity])


def gather_rooms(recipe: Recipe, table: RoomTable, left_out: LeftOut) -> RoomSet:
    """Split the rooms, where they are few enough to come twice, and check the limits."""
    quantities = [*table.sides.values(), table.rt60_s, table.absorption]
    ranges = [quantity for quantity in quantities if isinstance(quantity, Range)]
    sizes = math.prod(map(count_values, table.sides.values()))
    held_out = recipe.hold_out is None or "rooms" in recipe.hold_out
    to_split = held_out and len(recipe.splits.named) > 1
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
    if recipe.splits.rooms and shapes is None:
        raise UserError(
            "splits.rooms: rooms that are drawn from ranges have no names. Give lists or steps "
            "for their sides and walls, or remove the key."
        )
    walls = Walls(table)
    problems = past_limits(walls, recipe.sample_rate, recipe.receiver.channel_count)
    refuse("Cannot use the recipe's rooms", list(problems))
    return RoomSet(table, walls, shapes, bool(ranges), restricted, held_out)


def _split_sizes(recipe: Recipe, table: RoomTable, held_out: bool, left_out: LeftOut) -> Sizes:
    sizes, outline = itertools.product(*map(all_values, table.sides.values())), table.outline
    every = {_name(size_m, outline): size_m for size_m in sizes}
    by_split = split_rooms(
        recipe, [_member(size_m, outline) for size_m in every.values()], held_out, left_out
    )
    return {split: [every[name] for name in names] for split, names in by_split.items()}


def split_rooms(
    recipe: Recipe, members: list[Member], held_out: bool, left_out: LeftOut
) -> dict[str, list[str]]:
    """The names of each split's rooms. Those with the same first identity are one room."""
    twins: dict[str, list[str]] = {}
    for member in members:
        twins.setdefault(member.identities[0], []).append(member.name)
    gone = {n for member in members if left_out.covers(member) for n in twins[member.identities[0]]}
    named = recipe.splits.rooms
    if not (held_out or named):
        every = [member.name for member in members]
        return without(dict.fromkeys(recipe.splits.sizes, every), gone, "rooms")
    names = {min(own): own for own in twins.values()}
    advice = 'Add rooms, or share them with hold_out = ["sounds"].'
    room_of = {name: room for room, own in names.items() for name in own}
    chosen = chosen_splits(named.names, named.fold, room_of, "splits.rooms") if named else None
    by_split = partition(
        list(names), recipe.splits.named, recipe.seed, chosen=chosen, what="rooms", advice=advice
    )
    return {
        split: sorted(name for room in own for name in names[room])
        for split, own in without(by_split, gone, "rooms").items()
    }
