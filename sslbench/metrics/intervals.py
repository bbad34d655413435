"""Uncertainty, from resampling what is independent: sounds, rooms and heads, never single clips."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from sslbench.core import seeds
from sslbench.core.grouping import components

LEVEL = 0.95
DRAWS = 2000
ENOUGH_UNITS = 20  # with fewer, intervals are rough
FEWEST_UNITS = 5  # with fewer, there are none
FEWEST_ROOMS = 5  # with fewer, the rooms are taken as given instead of as a sample of all rooms
# Likewise for heads. Redrawing fewer would leave the paired test too few units to tell any two
# models apart, however many sounds and rooms they heard.
FEWEST_HEADS = 10

# Past these counts, units are split at random into this many bundles. Bundles of independent units
# are independent too, and the work then no longer grows with the data.
_MOST_BLOCKS, _MOST_CROSSED = 256, 64

Method = Literal["groups", "rooms", "blocks", "crossed", "heads"]


@dataclass(frozen=True, eq=False)
class Resampling:
    """Draws of a test set. Each clip lies in one cell of a table; rows and columns are redrawn.

    Unless two factors are crossed, the table has one column and its rows are the blocks.
    """

    method: Method  # for sounds and rooms; "heads" if neither is redrawn, but the heads are
    groups: int
    rooms: int
    units: int  # independent blocks, or the smaller of the two crossed counts
    members: tuple[np.ndarray, ...]  # each clip's block or, if crossed, its row and its column
    cell: np.ndarray  # (clip,)
    row_weights: np.ndarray  # (1 + DRAWS, row): how often each was drawn; the first is all ones
    column_weights: np.ndarray  # (1 + DRAWS, column)
    heads: int = 0  # how many are redrawn; 0 if they are taken as given

    @property
    def crossed(self) -> bool:
        """Whether the columns are redrawn as well as the rows."""
        return self.column_weights.shape[1] > 1

    def totals(self, values: np.ndarray, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The sum of `values` (clip,) over the clips `among`: as it is, and then in each draw."""
        shape = self.row_weights.shape[1], self.column_weights.shape[1]
        table = np.bincount(self.cell[among], values[among], math.prod(shape)).reshape(shape)
        return np.einsum("dc,dc->d", self.row_weights @ table, self.column_weights)

    def units_among(self, among: np.ndarray) -> int:
        """How many independent units hold the clips `among`."""
        return min(int(np.count_nonzero(np.bincount(unit[among]))) for unit in self.members)

    def count(self, among: np.ndarray | slice = slice(None)) -> int:
        """How many of the things that are redrawn, units or bundles, hold the clips `among`."""
        cells = np.flatnonzero(np.bincount(self.cell[among]))
        rows, columns = (len(np.unique(x)) for x in divmod(cells, self.column_weights.shape[1]))
        return min(rows, columns) if self.crossed else rows


def resampling(
    groups: ArrayLike,
    rooms: ArrayLike | None = None,
    heads: ArrayLike | None = None,
    scenes: ArrayLike | None = None,
) -> Resampling:
    """Work out from each clip's group, room and head what is independent, and draw.

    Clips that share a group or a room, directly or through others, form a block. Where that leaves
    too few blocks, groups and rooms are both redrawn (Owen's pigeonhole bootstrap, 2007); otherwise
    many heads join the blocks in the same way. Clips of one of the `scenes` are always drawn
    together. The draws depend on the names alone, not on the clips' order.
    """
    group = _numbered(groups, scenes)
    room = np.zeros_like(group) if rooms is None else _numbered(rooms, scenes)
    head = np.zeros_like(group) if heads is None else _numbered(heads, scenes)
    method: Method
    members: tuple[np.ndarray, ...]
    if _size(room) < FEWEST_ROOMS and _size(group) > 1:
        method, members = "groups", (group,)
    elif _size(group) < FEWEST_ROOMS:
        method, members = "rooms", (room,)
    else:
        members = _blocked_or_crossed(group, room)
        method = "blocks" if len(members) == 1 else "crossed"
    redrawn_heads = 0
    if _size(head) >= FEWEST_HEADS and method != "crossed":
        redrawn_heads = _size(head)
        if _size(members[0]) < FEWEST_UNITS:
            method, members = "heads", (head,)
        else:
            members = _blocked_or_crossed(members[0], head)
    crossed = len(members) == 2
    most = _MOST_CROSSED if crossed else _MOST_BLOCKS
    row, row_weights = _draw(members[0], most, 0)
    column, column_weights = _draw(members[1] if crossed else np.zeros_like(group), most, 1)
    return Resampling(
        method=method,
        groups=_size(group),
        rooms=_size(room),
        units=min(map(_size, members)),
        members=members,
        cell=row * column_weights.shape[1] + column,
        row_weights=row_weights,
        column_weights=column_weights,
        heads=redrawn_heads,
    )


def medians(values: np.ndarray, draws: Resampling) -> np.ndarray:
    """The median of `values` (clip,): as it is, and then in each draw.

    Woodruff's method spares sorting every draw: the share of a draw that lies below the median is
    turned back into a value by the quantiles of the whole.
    """
    ordered = np.sort(values)
    median = np.median(ordered)
    below = draws.totals((values < median) + 0.5 * (values == median))
    with np.errstate(invalid="ignore"):
        share = below / draws.totals(np.ones(len(values)))
    places = (0.5 + share[0] - share) * (len(values) - 1)
    return np.append(median, np.interp(places[1:], np.arange(len(values)), ordered))


def interval(
    estimates: np.ndarray, units: int, high: float = math.inf
) -> tuple[float, float] | None:
    """The 95 % interval for ``estimates[0]``, from the draws that follow it; None for few units.

    Plain percentiles are too narrow when units are few, so they are stretched about the estimate
    as Student's t stretches a normal interval. It ends no higher than `high`, and no lower than
    the least of the draws: errors have their long tail upwards, and a stretch would reach 0.
    """
    estimate, drawn = estimates[0], estimates[1:][np.isfinite(estimates[1:])]
    if units < FEWEST_UNITS or not len(drawn):
        return None
    tail = (1 - LEVEL) / 2
    student = special.stdtrit(units - 1, 1 - tail) * math.sqrt(units / (units - 1))
    stretch = student / special.ndtri(1 - tail)
    ends = estimate + stretch * (np.quantile(drawn, [tail, 1 - tail]) - estimate)
    low = min(max(ends[0], drawn.min()), estimate)
    return float(low), float(np.clip(ends[1], estimate, high))


def _size(unit: np.ndarray) -> int:
    return int(unit.max()) + 1


def _numbered(names: ArrayLike, scenes: ArrayLike | None = None) -> np.ndarray:
    """A number from 0 for each clip's name. Names that meet in a scene get the same."""
    unit = np.unique(np.asarray(names), return_inverse=True)[1]
    return unit if scenes is None else _blocks(unit, _numbered(scenes))


def _blocked_or_crossed(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, ...]:
    """The blocks that two factors form or, if those are too few, both factors."""
    block = _blocks(one, other)
    sizes = np.bincount(block)
    nested = len(sizes) == min(_size(one), _size(other))
    if nested or sizes.sum() ** 2 >= ENOUGH_UNITS * (sizes @ sizes):
        return (block,)
    return one, other


def _blocks(group: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Each clip's connected component, in the graph that joins its group to its room."""
    groups, rooms = _size(group), _size(room)
    links = np.unique(group * rooms + room)
    if len(links) == groups:
        return room
    if len(links) == rooms:
        return group
    return components(groups + rooms, links // rooms, groups + links % rooms)[group]


def _draw(unit: np.ndarray, most: int, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Each clip's unit after bundling, and the units' weights (1 + DRAWS, unit)."""
    count = int(unit.max()) + 1
    if count > most:
        bundle = seeds.permutation(seeds.key("bundles", axis), count) % most
        unit, count = bundle[unit], most
    places = np.arange(DRAWS * count)
    picks = seeds.keys(seeds.key("bootstrap", axis), places) % count
    weights = np.bincount(places - places % count + picks, minlength=len(places))
    return unit, np.vstack([np.ones(count), weights.reshape(DRAWS, count)])
