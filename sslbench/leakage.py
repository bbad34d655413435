"""Whether a model was trained on what it is scored on, as far as its files record that."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sslbench.dataset.manifest import Member
from sslbench.dataset.overlap import find_overlap, first_names
from sslbench.dataset.reader import StoredSplit
from sslbench.errors import UserError
from sslbench.making.build import plan_of
from sslbench.making.replanning import plan_again
from sslbench.scoring.model import baselines_folder
from sslbench.scoring.tracks import track_of

_WEIGHTS, _RECORD = "weights.safetensors", "training.json"  # in a trained folder
_NOT_CHECKED = "Overlap between the training data and this split was not checked"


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
        elif path.name == _WEIGHTS and path.with_name(_RECORD).is_file():
            members, unknown = _trained_members(path.with_name(_RECORD))
            trained += members
            notes += [
                f"{_NOT_CHECKED} for {name}: {path.parent.name} does not record its groups, and "
                "its recipe no longer gives them. Train again to have it checked."
                for name in unknown
            ]
    if not trained:
        return [], notes

    track, _ = track_of(data.manifest.splits[data.split].fingerprint)
    tested = _tested_members(data, track)
    if tested is None:
        return [], [*notes, _by_names(trained, data)]
    overlap = find_overlap(trained, tested, data.manifest.held_out)
    if overlap is None:
        return [], notes
    if data.split != "test":  # to score the splits that it learnt from is no mistake
        return [], [*notes, f"Training or validation used {first_names(overlap.names)} too."]
    if not allow:
        raise UserError(
            f"{overlap.message(track)}\nOr add --allow-overlap, which the result records and the "
            "official board refuses."
        )
    return overlap.names, notes


def _shipped_members(weights: Path) -> list[Member]:
    """A baseline's weights name the built-in recipe that they were trained on."""
    from safetensors import safe_open

    with safe_open(weights, "np") as file:
        plan = plan_of(json.loads(file.metadata()["sslbench"])["data"]["name"])
    return plan.members("train") + plan.members("val")


def _trained_members(path: Path) -> tuple[list[Member], list[str]]:
    """What a folder was trained on, and the names of the datasets whose members are unknown."""
    unknown = []
    try:
        record = json.loads(path.read_bytes())
        members = [Member.model_validate(member) for member in record.get("members", [])]
        for source in record["trained_on"]:
            if source.get("members_known"):
                continue
            planned = _planned_members(source["recipe"], source["fingerprints"])
            if planned is None:
                unknown.append(source["name"])
            else:
                members += planned
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{path} is damaged, so what the model was trained on is unknown. Copy it again, or "
            "delete it to score the model without a check for overlap."
        ) from error
    return members, unknown


def _tested_members(data: StoredSplit, track: str | None) -> list[Member] | None:
    split = data.manifest.splits[data.split]
    if split.members is not None:
        return split.members
    if track:
        return plan_of(track).members(data.split)
    return _planned_members(data.manifest.recipe, {data.split: split.fingerprint})


def _planned_members(recipe: Mapping[str, Any], splits: Mapping[str, str]) -> list[Member] | None:
    """The members of splits that were stored without them. `splits` holds their fingerprints."""
    plan = plan_again(recipe, splits)
    if plan is None:
        return None
    return [member for split in splits for member in plan.members(split)]


def _by_names(trained: list[Member], data: StoredSplit) -> str:
    """A note for a split whose groups are known only by name, which proves nothing either way."""
    note = f"{_NOT_CHECKED}: the dataset does not record its groups' content. Make it again."
    if alike := sorted({member.name for member in trained} & set(data.labels["group"].tolist())):
        note += f" The groups {first_names(alike)} have the names of groups that were trained on."
    return note
