"""Uncertainty, from resampling what is independent: sounds and rooms, never single clips."""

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

# Past these counts, units are split at random into this many bundles. Bundles of independent units
# are independent too, and the work then no longer grows with the data.
_MOST_BLOCKS, _MOST_CROSSED = 256, 64

Method = Literal["groups", "rooms", "blocks", "crossed"]


@dataclass(frozen=True, eq=False)
class Resampling:
    """Draws of a test set. Each clip lies in one cell of a table; rows and columns are redrawn.

    Unless sounds and rooms are crossed, the table has one column and its rows are the blocks.
    """

    method: Method
    groups: int
    rooms: int
    units: int  # independent blocks, or the smaller of the two crossed counts
    members: tuple[np.ndarray, ...]  # each clip's block or, if crossed, its group and its room
    cell: np.ndarray  # (clip,)
    row_weights: np.ndarray  # (1 + DRAWS, row): how often each was drawn; the first is all ones
    column_weights: np.ndarray  # (1 + DRAWS, column)

    def totals(self, values: np.ndarray, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The sum of `values` (clip,) over the clips `among`: as it is, and then in each draw."""
        shape = self.row_weights.shape[1], self.column_weights.shape[1]
        table = np.bincount(self.cell[among], values[among], math.prod(shape)).reshape(shape)
        return np.einsum("dc,dc->d", self.row_weights @ table, self.column_weights)

    def units_among(self, among: np.ndarray) -> int:
        """How many independent units hold the clips `among`."""
        return min(len(np.unique(unit[among])) for unit in self.members)

    def count(self, among: np.ndarray | slice = slice(None)) -> int:
        """How many of the things that are redrawn, units or bundles, hold the clips `among`."""
        cells = np.flatnonzero(np.bincount(self.cell[among]))
        rows, columns = (len(np.unique(x)) for x in divmod(cells, self.column_weights.shape[1]))
        return min(rows, columns) if self.method == "crossed" else rows


def resampling(groups: ArrayLike, rooms: ArrayLike | None = None) -> Resampling:
    """Work out from each clip's group and room what is independent, and draw.

    Clips that share a group or a room, directly or through others, form a block. Where that leaves
    too few blocks, groups and rooms are both redrawn (Owen's pigeonhole bootstrap, 2007). The draws
    depend on the names alone, not on the clips' order.
    """
    group = np.unique(np.asarray(groups), return_inverse=True)[1]
    room = np.zeros_like(group)
    if rooms is not None:
        room = np.unique(np.asarray(rooms), return_inverse=True)[1]
    group_count, room_count = int(group.max()) + 1, int(room.max()) + 1
    method: Method
    row, column = group, np.zeros_like(group)
    if room_count < FEWEST_ROOMS and group_count > 1:
        method = "groups"
    elif group_count < FEWEST_ROOMS:
        method, row = "rooms", room
    else:
        block = _blocks(group, room, group_count, room_count)
        sizes = np.bincount(block)
        nested = len(sizes) == min(group_count, room_count)
        if nested or sizes.sum() ** 2 >= ENOUGH_UNITS * (sizes @ sizes):
            method, row = "blocks", block
        else:
            method, column = "crossed", room
    members = (row, column) if method == "crossed" else (row,)
    units = min(int(unit.max()) + 1 for unit in members)
    most = _MOST_CROSSED if method == "crossed" else _MOST_BLOCKS
    (row, row_weights), (column, column_weights) = _draw(row, most, 0), _draw(column, most, 1)
    cell = row * column_weights.shape[1] + column
    return Resampling(
        method, group_count, room_count, units, members, cell, row_weights, column_weights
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


def _blocks(group: np.ndarray, room: np.ndarray, groups: int, rooms: int) -> np.ndarray:
    """Each clip's connected component, in the graph that joins its group to its room."""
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
