"""Turning a recipe's quantities into values, as a function of a clip's index alone."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from sslbench.core import seeds
from sslbench.recipe.fields import Range, as_list

T = TypeVar("T")

_LONGEST_PERIOD = 2**40


def shuffled_cycle(key: int, index: np.ndarray, size: int) -> np.ndarray:
    """A value below `size` for each index: every run of `size` indices has all, in a new order."""
    if size == 1:
        return np.zeros_like(index)
    runs, run = np.unique(index // size, return_inverse=True)
    salts = seeds.keys(key, runs)[:, None] >> 2
    orders = np.argsort(seeds.keys(key, salts + np.arange(size)), axis=1, kind="stable")
    return orders[run, index % size]


def crossed(key: int, index: np.ndarray, factors: Mapping[str, int]) -> dict[str, np.ndarray]:
    """For each index, a level of each factor, given their numbers of levels.

    The first n indices use each factor's levels equally often for any n: within one for the first
    two factors, within a few for the rest. Every combination comes once before any comes again.
    """
    levels, period, placed = {}, 1, 0
    for name, size in factors.items():
        within, lap = index % period, index // period % size
        start = lap * period
        # Stepping on by one whenever the pattern would repeat visits every combination.
        shift = start + start // math.lcm(period, size)
        if placed >= 2 and size > 1:  # and the shuffle keeps short splits out of step
            whole = within < period - period % size
            within = np.where(whole, shuffled_cycle(seeds.key(key, name), within, size), within)
        order = seeds.permutation(seeds.key(key, name, "order"), size)
        levels[name] = order[(within + shift) % size]
        if size > 1:
            placed += 1
        if period * size <= _LONGEST_PERIOD:
            period *= size
    return levels


def spread(quantity: float | list[Any] | Range, uniform: np.ndarray) -> np.ndarray:
    """The values of a quantity at numbers in [0, 1)."""
    if isinstance(quantity, list):
        return np.array(quantity)[(uniform * len(quantity)).astype(np.int64)]
    if not isinstance(quantity, Range):
        return np.full(uniform.shape, float(quantity))
    if quantity.step is None:
        return quantity.min + (quantity.max - quantity.min) * uniform
    count = count_values(quantity)
    return np.round(quantity.min + quantity.step * np.floor(uniform * count), 9)


def count_values(quantity: float | list[float] | Range) -> float:
    """How many values a quantity can take: infinitely many for a range without steps."""
    if not isinstance(quantity, Range):
        return len(as_list(quantity))
    if quantity.step is None:
        return 1 if quantity.min == quantity.max else math.inf
    return math.floor((quantity.max - quantity.min) / quantity.step + 1e-9) + 1


def all_values(quantity: float | list[float] | Range) -> list[float]:
    """The values of a quantity that has finitely many."""
    count = count_values(quantity)
    return spread(quantity, (np.arange(count) + 0.5) / count).tolist()


def each(kind: Callable[..., T], **fields: Iterable[Any]) -> Iterator[T]:
    """A `kind` for each clip, made when it is asked for, from each field's values by clip."""
    columns = [f.tolist() if isinstance(f, np.ndarray) else f for f in fields.values()]
    for values in zip(*columns, strict=False):  # a field that all clips share repeats for ever
        yield kind(**dict(zip(fields, values, strict=True)))


class Sampler:
    """The random choices for the clips of one split that have these indices, shaped (clip,).

    `factors` is everything that may be a list, by name, in the order in which it is crossed.
    Each scene is played at every combination of the `paired` factors' values, in `versions` clips
    one after another. All else is drawn from `index`, the number of each clip's scene.
    """

    def __init__(
        self,
        seed: int,
        split: str,
        clips: np.ndarray,
        factors: Mapping[str, object],
        paired: Mapping[str, list[Any]] | None = None,
    ) -> None:
        self.seed, self.split, self.clips, self.paired = seed, split, clips, dict(paired or {})
        self._factors = {**factors, **self.paired}
        shape = [len(values) for values in self.paired.values()]
        self.versions = math.prod(shape)
        self.index, version = np.divmod(clips, self.versions)
        lists = {name: len(f) for name, f in factors.items() if isinstance(f, list)}
        sizes = {name: size for name, size in lists.items() if name not in self.paired}
        self.levels = crossed(self.key("lists"), self.index, sizes)
        if self.paired:
            self.levels |= zip(self.paired, np.unravel_index(version, shape), strict=True)
        self.clip_keys = seeds.keys(self.key("clip"), self.index)

    def by_scene(self, values: np.ndarray) -> np.ndarray:
        """For `values` (clip, n, ...) of whole scenes, those of all clips of each clip's scene.

        They are shaped (clip, versions * n, ...).
        """
        joined = values.reshape(-1, self.versions * values.shape[1], *values.shape[2:])
        return joined.repeat(self.versions, axis=0)

    def key(self, *names: str | int) -> int:
        """A key that depends on the seed, the split and `names`."""
        return seeds.key(self.seed, self.split, *names)

    def uniform(self, *names: str | int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """A number in [0, 1) for each of `rows`, independent of those with other `names`."""
        return seeds.uniforms(self.key(*names), self.index[rows])

    def value(
        self, name: str, uniform: np.ndarray | None = None, rows: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """A factor's value in each of `rows`, or NaN if it has none.

        A range takes the numbers in `uniform`, or else numbers of its own.
        """
        factor = self._factors[name]
        if isinstance(factor, list):
            return np.array(factor)[self.levels[name][rows]]
        if isinstance(factor, Range):
            return spread(factor, self.uniform(name, rows=rows) if uniform is None else uniform)
        constant = factor if isinstance(factor, float | int | str) else np.nan
        return np.full(len(self.index[rows]), constant)
