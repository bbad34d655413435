"""From any recipe to its plan, once what it downloads and what it leaves out are known."""

from typing import Any

from sslbench.core.errors import UserError, suggest
from sslbench.dataset.leaving_out import LeftOut
from sslbench.dataset.manifest import Member
from sslbench.dataset.plan import Plan
from sslbench.dataset.reader import read_manifest
from sslbench.recipe.leave_out import LeaveOut
from sslbench.recipe.loading import AnyRecipe, Overrides, built_in_recipes, load_recipe
from sslbench.recipe.schema import Recipe
from sslbench.sounds.finding import composed


def plan_of(recipe: Any, overrides: Overrides = ()) -> Plan:
    """Load and plan a recipe: a built-in name, a TOML file, a loaded recipe or None."""
    return make_plan(load_recipe(recipe, overrides))


def make_plan(recipe: AnyRecipe) -> Plan:
    """Find and check all that a loaded recipe needs, and decide its clips and splits."""
    # The planners load numba and SciPy, which scoring a stored dataset need not wait for.
    if not isinstance(recipe, Recipe):
        from sslbench.corpora.planning import plan_recordings

        return plan_recordings(recipe, read_leave_out(recipe.leave_out))
    from sslbench.simulation.planning import plan_simulation

    downloaded = None
    if recipe.download:
        from sslbench.corpora.download import fetch

        downloaded = fetch(recipe.download, recipe.credits)
    return plan_simulation(recipe, read_leave_out(recipe.leave_out), downloaded)


def read_leave_out(table: LeaveOut | None) -> LeftOut:
    """The table's groups, and what its tracks and datasets hold out in their test splits."""
    if table is None:
        return LeftOut()
    tested = [member for track in table.tracks for member in _held_out_by_track(track)]
    tested += [member for folder in table.datasets for member in _held_out_by_dataset(folder)]
    return LeftOut(map(composed, table.groups), tested)


def _held_out_by_track(track: str) -> list[Member]:
    known = built_in_recipes()
    if track not in known:
        raise UserError(
            f"leave_out.tracks: {track!r} is not one of {', '.join(known)}. A dataset's folder "
            f"goes in leave_out.datasets.{suggest(track, known)}"
        )
    plan = plan_of(known[track])
    if "test" not in plan.sizes:
        return []
    return [member for member in plan.members("test") if member.what in plan.description.held_out]


def _held_out_by_dataset(folder: str) -> list[Member]:
    manifest = read_manifest(folder)
    test = manifest.splits.get("test")
    if test is None or test.members is None:
        raise UserError(
            f"leave_out.datasets: {folder} has no test split, or was stored by 0.1.0, which "
            "recorded no groups. Make it again, or name its groups in leave_out.groups."
        )
    return [member for member in test.members if member.what in manifest.held_out]
