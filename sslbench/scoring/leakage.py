"""Whether a model was trained on what it is scored on, as far as its files record that."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sslbench.build.planning import plan_of
from sslbench.build.replanning import plan_again
from sslbench.core.errors import UserError
from sslbench.core.words import first_names
from sslbench.dataset.manifest import Member
from sslbench.dataset.overlap import find_overlap
from sslbench.dataset.reader import StoredSplit
from sslbench.models.baselines import baselines_folder
from sslbench.models.geometry import RECORD_FILE, WEIGHTS_FILE
from sslbench.scoring.tracks import track_of

_NOT_CHECKED = "Overlap between the training data and this split was not checked in full"


def check_overlap(
    files: Iterable[Path], data: StoredSplit, *, allow: bool
) -> tuple[list[str], list[str]]:
    """Refuse a test split that holds sounds, rooms or heads of the model's training data.

    `files` are those that the model has read. Returns the overlap that `allow` let through, and
    notes for the result.
    """
    trained: list[Member] = []
    notes = []
    for path in map(Path.resolve, files):
        if path.suffix == ".safetensors" and path.parent == baselines_folder().resolve():
            trained += _shipped_members(path)
        elif path.name == WEIGHTS_FILE and path.with_name(RECORD_FILE).is_file():
            members, doubtful = _trained_members(path.with_name(RECORD_FILE))
            trained += members
            notes += [
                f"{_NOT_CHECKED} for {name}: {path.parent.name} does not record its groups, and "
                "its recipe no longer gives the very same data. Train again to be sure."
                for name in doubtful
            ]
    if not trained:
        return [], notes

    track, _ = track_of(data.manifest.splits[data.split].fingerprint)
    tested, known = _tested_members(data, track)
    if not known:
        notes.append(_by_names(trained, data))
    overlap = find_overlap(trained, tested, data.manifest.held_out)
    if overlap is None:
        return [], notes
    if data.split != "test":  # to score the splits that it learnt from is no mistake
        return [], [*notes, f"Training or validation used {first_names(overlap.names)} too."]
    if not allow:
        otherwise = "Or add --allow-overlap; the result records it, and official boards refuse it."
        raise UserError("\n".join([overlap.message(track), otherwise, *notes]))
    return overlap.names, notes


def _shipped_members(weights: Path) -> list[Member]:
    """A baseline's weights name the built-in recipe that they were trained on."""
    from safetensors import safe_open

    with safe_open(weights, "np") as file:
        plan = plan_of(json.loads(file.metadata()["sslbench"])["data"]["name"])
    return plan.members("train") + plan.members("val")


def _trained_members(path: Path) -> tuple[list[Member], list[str]]:
    """What a folder was trained on, and the names of the datasets whose members are in doubt."""
    doubtful = []
    try:
        record = json.loads(path.read_bytes())
        members = [Member.model_validate(member) for member in record.get("members", [])]
        for source in record["trained_on"]:
            if source.get("members_known"):
                continue
            planned, same = _planned_members(source["recipe"], source["fingerprints"])
            members += planned
            if not same:
                doubtful.append(source["name"])
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{path} is damaged, so what the model was trained on is unknown. Copy it again, or "
            "delete it to score the model without a check for overlap."
        ) from error
    return members, doubtful


def _tested_members(data: StoredSplit, track: str | None) -> tuple[list[Member], bool]:
    """The split's members, and whether they are certain."""
    split = data.manifest.splits[data.split]
    if split.members is not None:
        return split.members, True
    if track:
        return plan_of(track).members(data.split), True
    return _planned_members(data.manifest.recipe, {data.split: split.fingerprint})


def _planned_members(
    recipe: Mapping[str, Any], fingerprints: Mapping[str, str]
) -> tuple[list[Member], bool]:
    """The members that a recipe gives these splits today, and whether they were the same then."""
    plan, same = plan_again(recipe, fingerprints)
    if plan is None:
        return [], False
    splits = [split for split in fingerprints if split in plan.sizes]
    return [member for split in splits for member in plan.members(split)], same


def _by_names(trained: list[Member], data: StoredSplit) -> str:
    """A note for a split whose groups are known only by name, which proves nothing either way."""
    note = f"{_NOT_CHECKED}: the dataset does not record its groups' content. Make it again."
    if alike := sorted({member.name for member in trained} & set(data.labels["group"].tolist())):
        note += f" The groups {first_names(alike)} have the names of groups that were trained on."
    return note
