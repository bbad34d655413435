"""Running the checks that set one table of a recipe against another.

Each table's module lists its own in `CHECKS`. A check yields a message for each problem. Its
parameters are named for the recipe's top-level keys, and it is given their values.
"""

import inspect
from collections.abc import Iterator

from sslbench.recipe import noise, receiver, recordings, room, sounds, source, splits, variety
from sslbench.recipe.schema import Recipe


def problems(recipe: Recipe, faulty: set[str]) -> Iterator[str]:
    """All that is wrong between the tables, but for checks that would read a `faulty` key."""
    for module in (splits, sounds, source, receiver, room, noise, variety, recordings):
        for check in module.CHECKS:
            keys = inspect.signature(check).parameters
            if faulty.isdisjoint(keys):
                yield from check(*(getattr(recipe, key) for key in keys))
