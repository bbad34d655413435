"""From a simulation's recipe to its plan."""

from collections.abc import Callable
from itertools import combinations
from pathlib import Path
from typing import TypeVar

import numpy as np

from sslbench.core import angles
from sslbench.core.errors import UserError
from sslbench.core.words import first_names
from sslbench.dataset.leaving_out import LeftOut
from sslbench.dataset.manifest import Description
from sslbench.dataset.overlap import find_overlap
from sslbench.recipe.fields import Range
from sslbench.recipe.loading import in_folder
from sslbench.recipe.schema import Recipe
from sslbench.simulation.measured_sets import MeasuredRoomSet, gather_measured
from sslbench.simulation.noise_sets import NoiseSet, gather_noise
from sslbench.simulation.pairing import check_paired
from sslbench.simulation.plan import Simulation
from sslbench.simulation.receiver_sets import ReceiverSet, gather_receivers
from sslbench.simulation.room_sets import RoomSet, gather_rooms
from sslbench.simulation.sound_splits import gather_sounds

T = TypeVar("T")


def plan_simulation(recipe: Recipe, left_out: LeftOut, folder: Path | None = None) -> Simulation:
    """Find and check all that a recipe needs, and split its sounds, heads and rooms.

    `folder` holds the files of the recipe's `[download]`, if it has one.
    """
    as_given, problems = recipe, []
    if folder:
        recipe = in_folder(recipe, folder)

    def attempt(gather: Callable[..., T], *more: object) -> T | None:
        try:
            return gather(recipe, *more, left_out)
        except UserError as error:
            problems.append(str(error))
            return None

    sounds, receivers = attempt(gather_sounds), attempt(gather_receivers)
    rooms = attempt(gather_rooms, recipe.room) if recipe.room else None
    measured = None
    if recipe.measured_rooms and receivers:
        measured = attempt(gather_measured, receivers.channels)
    noise = attempt(gather_noise, recipe.noise, sounds) if recipe.noise and sounds else None
    if problems or sounds is None or receivers is None:
        raise UserError("\n".join(problems))
    description = _describe(as_given, receivers, rooms, measured)
    plan = Simulation(recipe, description, sounds, receivers, rooms, measured, noise or NoiseSet())
    _check_members(plan, left_out)
    for split in plan.sizes:
        check_paired(recipe, split, plan.factors(split))
    return plan


def _check_members(plan: Simulation, left_out: LeftOut) -> None:
    """Make sure that `held_out` and `leave_out` are true of what the scenes are drawn from."""
    members = {split: plan.members(split) for split in plan.sizes}
    for first, second in combinations(members, 2):
        if found := find_overlap(members[first], members[second], plan.description.held_out):
            raise UserError(
                f"{first} and {second} would share {first_names(found.names)}, as "
                f"{first_names([member.name for member in found.trained])}. Remove one of each."
            )
    training = members.get("train", []) + members.get("val", [])
    kept = [member.name for member in training if left_out.covers(member)]
    if kept:
        raise UserError(f"leave_out cannot take {first_names(kept)} out. Change the seed instead.")
    left_out.refuse_unknown()


def _elevation_fold(recipe: Recipe, field_of_view: str) -> str | None:
    """What none of the receivers can tell of elevation, where that is scored."""
    table = recipe.receiver
    if "elevation" not in recipe.scored:
        return None
    fold = table.first.elevation_fold
    if any(table.named(name).elevation_fold != fold for name in table.heads):
        return None
    return "mirror" if fold == "cone" and field_of_view == "full" else fold


def _describe(
    recipe: Recipe, receivers: ReceiverSet, rooms: RoomSet | None, measured: MeasuredRoomSet | None
) -> Description:
    azimuths: np.ndarray | None = None
    if measured:
        azimuths = np.concatenate([measured.azimuths_deg(split) for split in measured.positions])
    elif not (recipe.moves or isinstance(recipe.source.azimuth_deg, Range)):
        azimuths = np.atleast_1d(angles.wrap(recipe.source.azimuth_deg))
    frontal = recipe.source.is_frontal if azimuths is None else angles.is_frontal(azimuths)
    if recipe.field_of_view == "front" and not frontal:
        raise UserError(
            'field_of_view: found "front", but the measured rooms have sources behind. '
            "Leave those out with source.azimuth_deg = { min = -90, max = 90 }."
        )
    axis_deg = receivers.mirror_axis_deg()
    frontal = frontal and not recipe.moves
    if recipe.field_of_view:
        field_of_view = recipe.field_of_view
    elif axis_deg is not None and (not recipe.receiver.heads or not frontal):
        field_of_view = "lateral"
    else:
        field_of_view = "front" if frontal else "full"
    up_deg = measured.elevations_deg if measured else np.zeros(0)
    space = measured if measured else rooms
    held_out = {"sounds": True, "rooms": space and space.held_out, "heads": receivers.held_out}
    return Description.model_validate(
        {
            "name": recipe.name,
            "sample_rate": recipe.sample_rate,
            "channels": receivers.channels,
            "samples": recipe.samples,
            "field_of_view": field_of_view,
            "fold_axis_deg": 90.0 if axis_deg is None else axis_deg,
            "fold_elevation": _elevation_fold(recipe, field_of_view),
            "azimuths_deg": None if azimuths is None else np.unique(azimuths).tolist(),
            "elevations_deg": (up_deg.min(), up_deg.max()) if up_deg.any() else None,
            "frame_s": recipe.frame_s if recipe.frames else None,
            "scored": recipe.scored,
            "keep": recipe.keep,
            "kept_sources": recipe.sources if "sources" in recipe.keep else 0,
            "receiver": receivers.info(),
            "swapped_heads": receivers.swapped(),
            "held_out": [what for what, held in held_out.items() if held],
            "credits": [*recipe.credits, *receivers.credits()],
            "recipe": recipe.model_dump(mode="json", exclude_none=True),
        }
    )
