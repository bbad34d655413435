"""From a recipe of recordings to its plan."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from sslbench.core import angles, limits
from sslbench.core.errors import UserError
from sslbench.core.positions import COORDINATES, Positions
from sslbench.corpora.adapters import public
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
    if table.corpus:
        recipe = public.completed(recipe)
    if table.corpus or table.frames:  # the stored recipe says how the clips were truly cut
        table = table.model_copy(update={"cut": "all"})
        recipe = recipe.model_copy(update={"recordings": table})
    receiver = recipe.heard_by
    if table.head and receiver.channels != 2:
        raise UserError(
            f"{table.head} does not have two channels, so it is not a head. Give it as --receiver."
        )
    if "elevation" in (recipe.scored or ()) and receiver.is_tilted:
        raise UserError(
            "scored: the microphones lie in a tilted plane or line, so the directions that they "
            'confuse cannot be folded. Remove "elevation".'
        )
    takes = _with_same_columns(survey(recipe))
    _check_scored(recipe, takes)
    splits = split_takes(takes, recipe)
    pieces: dict[str, list[Excerpt]] = {split: [] for split in SPLITS if split in splits}
    for take, split in zip(takes, splits, strict=True):
        pieces[split] += [Excerpt(take, start, stop) for start, stop in take.clips]
    description = _describe(recipe, takes)
    _summarise(description, takes, pieces)
    sources = max(piece.positions.azimuth_deg.shape[1] for own in pieces.values() for piece in own)
    uncut = all(len(take.clips) == 1 for take in takes)
    plan = Recorded(description, pieces, table, receiver, max(sources, 1), uncut)
    return _without(plan, left_out) if recipe.leave_out else plan


def _with_same_columns(takes: list[Take]) -> list[Take]:
    """Where only some recordings have a label, such as the distance, the rest get NaN."""
    names = {name for take in takes for name in take.positions.columns()}
    filled = []
    for take in takes:
        unknown = np.full_like(take.positions.azimuth_deg, np.nan)
        lacking = dict.fromkeys(names - take.positions.columns().keys(), unknown)
        if lacking and take.positions.by_frame:
            take = replace(take, positions=Positions.of(take.positions.columns() | lacking))
        filled.append(take)
    return filled


def _check_scored(recipe: ImportRecipe, takes: Sequence[Take]) -> None:
    """Refuse to score what is not labelled for every source."""
    for target, column in COORDINATES.items():
        if target not in (recipe.scored or ()):
            continue
        for take in takes:
            values = getattr(take.positions, column)
            if values is None or np.isnan(values[~np.isnan(take.positions.azimuth_deg)]).any():
                advice = f"Give a column {column}, or {{{target}}} in the pattern."
                if recipe.recordings.corpus:
                    advice = "Take it out of --scored."
                raise UserError(
                    f"The {target} is to be scored, but {take.recording} has none. {advice}"
                )


def _without(plan: Recorded, left_out: LeftOut) -> Recorded:
    """The plan with what is left out taken from train and val."""
    members = [member for split in plan.sizes for member in plan.members(split)]
    gone = {member.name for member in members if left_out.covers(member)}
    left_out.refuse_unknown()
    if plan.names_head and plan.description.receiver.name in gone:
        raise UserError("leave_out takes out the head of all the recordings. Train without them.")
    pieces = {
        split: [p for p in own if split == "test" or p.take.recording.group_name not in gone]
        for split, own in plan.pieces.items()
    }
    if pieces.get("train") == []:
        raise UserError("leave_out leaves no recordings for train. Add others.")
    return replace(plan, pieces={split: own for split, own in pieces.items() if own})


def _describe(recipe: ImportRecipe, takes: Sequence[Take]) -> Description:
    receiver = recipe.heard_by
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
    axis_deg = receiver.mirror_axis_deg if receiver.info.kind == "array" else None
    if frontal and axis_deg in (None, 90) and not recipe.recordings.corpus:
        needed = "front"
    else:
        needed = "full" if axis_deg is None else "lateral"
    field_of_view, scored = recipe.field_of_view or needed, recipe.scored or ["azimuth"]
    fold = receiver.elevation_fold if "elevation" in scored else None
    frame_s = takes[0].recording.frame_s
    discrete = len(azimuths) <= _MOST_POSITIONS and not (frame_s or recipe.recordings.continuous)
    credits = [*recipe.credits]  # and the receiver's, whose responses are stored for steering
    credits += [credit for credit in receiver.credits if credit not in credits]
    return Description.model_validate(
        {
            "name": recipe.name,
            "sample_rate": rate,
            "channels": receiver.channels,
            "samples": samples,
            "field_of_view": field_of_view,
            "fold_axis_deg": 90.0 if axis_deg is None else axis_deg,
            "fold_elevation": "mirror" if fold == "cone" and field_of_view == "full" else fold,
            "azimuths_deg": azimuths if discrete else None,
            "elevations_deg": _elevation_range(takes, recipe.recordings.elevations_deg),
            "frame_s": frame_s,
            "scored": scored,
            "receiver": receiver.info,
            "swapped_heads": [receiver.info.name] if receiver.ears_swapped else [],
            "held_out": [] if recipe.recordings.corpus else ["sounds"],  # its makers split it
            "credits": credits,
            "recipe": recipe.model_dump(mode="json", exclude_none=True),
        }
    )


def _azimuths(takes: Iterable[Take]) -> set[float]:
    columns = (take.positions.azimuth_deg for take in takes)
    return {azimuth for column in columns for azimuth in column[~np.isnan(column)].tolist()}


def _elevation_range(
    takes: Sequence[Take], stated: tuple[float, float] | None
) -> tuple[float, float] | None:
    """The lowest and highest of the labels' elevations and the `stated` ones."""
    places = [place for take in takes for place in (take.positions, take.recording.middle) if place]
    known = [place.elevation_deg.ravel() for place in places if place.elevation_deg is not None]
    every = np.concatenate([*known, stated or ()])
    if np.isnan(every).all():
        return None
    return float(np.nanmin(every)), float(np.nanmax(every))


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
