"""From a recipe of recordings to its plan."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sslbench.core import angles, limits
from sslbench.core.errors import UserError
from sslbench.corpora.grouping import split_takes
from sslbench.corpora.plan import Excerpt, Recorded
from sslbench.corpora.survey import Take, survey
from sslbench.dataset.leaving_out import LeftOut
from sslbench.dataset.manifest import SPLITS, Description
from sslbench.recipe.recordings import ImportRecipe

log = logging.getLogger(__name__)

_MOST_POSITIONS = 72  # more different angles than this are taken as continuous


def plan_recordings(recipe: ImportRecipe, left_out: LeftOut) -> Recorded:
    """Check the recordings and their labels, and decide every clip and its split."""
    table = recipe.recordings
    if table.head and table.receiver.channels != 2:
        raise UserError(f"{table.head} does not have two channels, so it is not a head.")
    takes = survey(recipe)
    splits = split_takes(takes, recipe)
    pieces: dict[str, list[Excerpt]] = {split: [] for split in SPLITS if split in splits}
    for take, split in zip(takes, splits, strict=True):
        pieces[split] += [Excerpt(take, start, stop) for start, stop in take.clips]
    description = _describe(recipe, takes)
    _summarise(description, takes, pieces)
    plan = Recorded(description, pieces, table)
    return _without(plan, left_out) if recipe.leave_out else plan


def _without(plan: Recorded, left_out: LeftOut) -> Recorded:
    """The plan with what is left out taken from train and val."""
    members = [member for split in plan.sizes for member in plan.members(split)]
    gone = {member.name for member in members if left_out.covers(member)}
    left_out.refuse_unknown()
    if plan.table.head and plan.description.receiver.name in gone:
        raise UserError("leave_out takes out the head of all the recordings. Train without them.")
    pieces = {
        split: [p for p in own if split == "test" or p.take.recording.group_name not in gone]
        for split, own in plan.pieces.items()
    }
    if pieces.get("train") == []:
        raise UserError("leave_out leaves no recordings for train. Add others.")
    return replace(plan, pieces={split: own for split, own in pieces.items() if own})


def _describe(recipe: ImportRecipe, takes: Sequence[Take]) -> Description:
    receiver = recipe.recordings.receiver
    lowest = min(take.file.sample_rate for take in takes)
    rate = recipe.sample_rate or min(lowest, limits.MAX_SAMPLE_RATE)
    samples = round(recipe.clip_s * rate)
    most = limits.MAX_CLIP_VALUES // receiver.channels
    if samples > most:
        raise UserError(
            f"A clip would have {samples:,} samples; at most {most:,}. "
            "Lower --clip-s or --sample-rate."
        )
    azimuths = sorted(_azimuths(takes))
    frontal = angles.is_frontal(azimuths)
    if recipe.field_of_view == "front" and not frontal:
        raise UserError('field_of_view: found "front", but some labels are behind. Remove the key.')
    all_round = "lateral" if receiver.is_open else "full"
    needed = "front" if frontal else all_round
    credits = [*recipe.credits, *receiver.credits]  # its responses are stored for steering
    return Description.model_validate(
        {
            "name": recipe.name,
            "sample_rate": rate,
            "channels": receiver.channels,
            "samples": samples,
            "field_of_view": recipe.field_of_view or needed,
            "azimuths_deg": azimuths if len(azimuths) <= _MOST_POSITIONS else None,
            "receiver": receiver.info,
            "held_out": ["sounds"],
            "credits": credits,
            "recipe": recipe.model_dump(mode="json", exclude_none=True),
        }
    )


def _azimuths(takes: Iterable[Take]) -> set[float]:
    return {azimuth for take in takes for azimuth in take.positions.azimuth_deg.ravel().tolist()}


def _summarise(
    description: Description, takes: Sequence[Take], pieces: dict[str, list[Excerpt]]
) -> None:
    """Say what was decided for the user, and what the splits lack."""
    rate = description.sample_rate
    if others := sorted({take.file.sample_rate for take in takes} - {rate}):
        log.info("Files at %s Hz are resampled to %d Hz.", ", ".join(map(str, others)), rate)
    short = sum(
        (stop - start + 1) * rate < (description.samples - 1) * take.file.sample_rate
        for take in takes
        for start, stop in take.clips
    )
    if short:
        log.info("%d clips are longer than their sound, and end in zeros.", short)
    if description.receiver.assumed:
        log.info("No head is named (--head), so steered baselines will assume KEMAR.")
    for split, own in pieces.items():
        kinds = {take.recording.kind for take in takes} - {
            piece.take.recording.kind for piece in own
        }
        azimuths = {*(description.azimuths_deg or ())} - _azimuths(piece.take for piece in own)
        if lacking := [*sorted(kinds), *(f"{azimuth:g}°" for azimuth in sorted(azimuths))]:
            note = "The %s split has no group with %s. Another --seed gives other splits."
            log.warning(note, split, ", ".join(lacking))
