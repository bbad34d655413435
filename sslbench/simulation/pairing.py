"""Paired sweeps: the lists at whose every value each scene is played."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sslbench.core.errors import refuse, suggest
from sslbench.recipe.fields import Range, Table
from sslbench.recipe.schema import Recipe
from sslbench.simulation.sampling import Sampler, all_values, count_values

_TABLES = ("source", "interferers", "noise", "room", "receiver", "variety")
_FACTORS = {"room.rt60_s": "walls", "room.absorption": "walls", "interferers.count": "interferers"}
# The other keys of these tables belong to the scene, and some share a name with one of the source.
_ONLY = {"room": ("rt60_s", "absorption", "scattering"), "interferers": ("count", "sir_db")}


def factor_name(key: str) -> str:
    """The sampler's name for a dotted key of the recipe."""
    return _FACTORS.get(key, key.rpartition(".")[2])


def paired_values(recipe: Recipe, factors: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The distinct values of each paired factor, by the sampler's name for it."""
    paired = {}
    for name in map(factor_name, recipe.paired):
        factor = factors[name]
        values = all_values(factor) if isinstance(factor, Range) else factor
        paired[name] = list(dict.fromkeys(values))
    return paired


def swept_labels(keys: Sequence[str], sampler: Sampler, heads: Mapping[str, str]) -> Iterator[str]:
    """Each clip's values, as "noise.snr_db=10" or "room.rt60_s, noise.snr_db=0.3, 10".

    `heads` gives each head's label, which holds no path.
    """
    columns = [sampler.value(factor_name(key)).tolist() for key in keys]
    for values in zip(*columns, strict=True):
        shown = [heads.get(v, v) if isinstance(v, str) else f"{v:.10g}" for v in values]
        yield f"{', '.join(keys)}={', '.join(shown)}"


def check_paired(recipe: Recipe, split: str, factors: Mapping[str, Any]) -> None:
    """Refuse what cannot be paired, and a split that would end within a scene."""
    problems = [_problem(recipe, key, split, factors) for key in recipe.paired]
    refuse("Cannot pair the recipe's scenes", [problem for problem in problems if problem])
    clips = recipe.splits.sizes[split]
    counts = [count_values(factors[factor_name(key)]) for key in recipe.paired]
    if all(count <= clips for count in counts):  # or else they may be too many to list
        counts = [len(values) for values in paired_values(recipe, factors).values()]
    versions = int(math.prod(counts))
    if clips % versions:
        problem = (
            f"splits.{split}: found {clips}; each scene gives {versions} clips there, so expected "
            f"a multiple of {versions}, such as {versions * math.ceil(clips / versions)}."
        )
        refuse("Cannot pair the recipe's scenes", [problem])


def _problem(recipe: Recipe, key: str, split: str, factors: Mapping[str, Any]) -> str | None:
    tables: dict[str, Table] = {n: getattr(recipe, n) for n in _TABLES if getattr(recipe, n)}
    given = {f"{name}.{own}": value for name in tables for own, value in tables[name]}
    if key not in given:
        example = suggest(key, given) or " Expected a table and a key, as in noise.snr_db."
        return f"paired: the recipe has no {key}.{example}"
    if given[key] is None:
        return f"paired: the recipe does not give {key}. Make it a list of two or more."
    table, _, name = key.partition(".")
    if factor_name(key) not in factors or (table in _ONLY and name not in _ONLY[table]):
        return f"paired: {key} cannot change while the scene stays the same. Take it out."
    if name in ("azimuth_deg", "elevation_deg") and recipe.measured_rooms:
        return f"paired: in measured rooms, {key} chooses the room too. Take it out."
    if key == "source.count" and recipe.interferers:
        return f"paired: {key} would change who the interferers are. Take one of them out."
    if need := _unmet_need(recipe, key):
        return f"paired: {key} changes nothing without {need}. Add that, or take it out."
    factor = factors[factor_name(key)]
    if isinstance(factor, list):
        count: float = len(set(factor))
    else:
        count = count_values(factor) if isinstance(factor, Range) else 1
    if count == math.inf:
        return f"paired: {key} is a range without a step. Give it one, or make it a list."
    if count == 1:
        return f"paired: {key} has one value in {split}. Make it a list of two or more."
    return None


def _unmet_need(recipe: Recipe, key: str) -> str | None:
    """What the recipe lacks for this key to be heard at all."""
    if key == "source.level_ratio_db" and max(recipe.source.count) == 1:
        return "a source.count above 1"
    if key == "source.heading_deg" and "line" not in recipe.source.path:
        return 'source.path = "line"'
    if key == "receiver.yaw_deg" and not recipe.room:
        return "a [room]"
    return None
