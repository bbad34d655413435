"""What a dataset's splits share and what they do not, in words that claim only what was checked."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from sslbench.core.positions import Columns
from sslbench.core.words import counted, examples, listed
from sslbench.dataset.manifest import Description, Manifest
from sslbench.dataset.overlap import find_overlap
from sslbench.sounds.faults import SUFFIXES

Labels = Mapping[str, Columns]  # by split

LABEL_OF = {"sounds": "group", "rooms": "room", "heads": "head"}
_BY = {
    "voice": "synthetic voice or piece: none is in two splits.",
    "folder": "folder ({}): no folder is in two splits, but a speaker with several folders may be.",
    "file": "file ({}): no file is in two splits, but a speaker with several files may be.",
    "name": "a part of their paths ({}): no such part is in two splits.",
    "group": "group ({}): no group is in two splits, but a speaker in several groups may be.",
}


class Holdout(NamedTuple):
    """Sentences on a dataset's splits."""

    apart: list[str]  # on what is in one split only
    leaks: list[str]  # on what should be, and is not
    notes: list[str]  # on what is shared by design, or could not be checked


def check(manifest: Manifest, labels: Labels) -> Holdout:
    """Compare the splits by their labels and, where the manifest records it, by content."""
    if len(labels) == 1:
        return Holdout([], [], ["There is only one split, so nothing is held out of another."])
    found = Holdout([], [], [])
    for what, label in LABEL_OF.items():
        shared = list(_shared(manifest, labels, what))
        if shared and what in manifest.held_out:
            found.leaks.extend(
                f"{a} and {b} share {_some(both, label)}, though {what} are to be held out."
                for a, b, both in shared
            )
        elif shared:
            anywhere = _some(set().union(*(both for _, _, both in shared)), label)
            found.notes.append(f"{what.capitalize()} are not held out: splits share {anywhere}.")
        elif what == "sounds":
            found.apart.extend(sounds_apart(manifest, labels))
        elif any(names(each, label) for each in labels.values()):
            found.apart.append(_apart(manifest, labels, what))
    recordings = [names(each, "noise") - {"babble"} for each in labels.values()]
    if shared_noise := set().union(*(a & b for a, b in combinations(recordings, 2))):
        sentence = f"Splits share {_some(shared_noise, 'recording')} of noise"
        if "sounds" in manifest.recipe:
            found.leaks.append(f"{sentence}, though they are to be held out.")
        else:  # a column of the user's own
            found.notes.append(f"{sentence}.")
    elif not found.leaks:
        found.apart.extend(noise_apart(manifest))
    if any(split.members is None for split in manifest.splits.values()):
        found.notes.append(
            "The dataset holds no hashes of the files that it was made from, so only their names "
            "were compared."
        )
    return found


def names(labels: Columns, label: str) -> set[str]:
    """The values of a label of text; none if the dataset lacks it."""
    return set(map(str, np.unique(labels.get(label, [])).tolist())) - {""}


def sounds_apart(description: Description, labels: Labels) -> Iterator[str]:
    """What a group of sounds is, for splits that are known to share none."""
    recipe = description.recipe
    if "sounds" not in recipe:
        groups = examples(set().union(*(names(each, "group") for each in labels.values())))
        unit = "file" if recipe.get("recordings", {}).get("group_by") == "file" else "group"
        yield f"Recordings are held out by {_BY[unit].format(groups)}"
        return
    kinds: dict[str, list[str]] = defaultdict(list)
    grouped: dict[str, set[str]] = defaultdict(set)
    for table in recipe["sounds"]:
        own = {
            str(group)
            for each in labels.values()
            for group in np.unique(each["group"][each["kind"] == table["kind"]])
        }
        unit = _unit(table, own)
        kinds[unit].append(table["kind"])
        grouped[unit] |= own
    for unit, of_unit in kinds.items():
        sounds = f"The {listed(list(dict.fromkeys(of_unit)))} sounds are"
        if unit == "same":
            yield f"{sounds} not held out: all splits make them from the same settings."
        else:
            yield f"{sounds} held out by {_BY[unit].format(examples(grouped[unit]))}"


def noise_apart(description: Description) -> Iterator[str]:
    """How recorded noise and babble are held out, for splits that are known to share no sounds."""
    noise = description.recipe.get("noise", {})
    if noise.get("files"):
        yield "No recording of noise is in two splits, but a place that was recorded twice may be."
    if noise.get("babble"):
        yield "Babble is spoken by each split's own speakers or synthetic voices."


def _unit(table: Mapping[str, Any], groups: set[str]) -> str:
    if not table.get("files"):
        return "same" if table["kind"] == "impulse" or "frequency_hz" in table else "voice"
    rule = table.get("group_by", "folder")
    if rule not in ("folder", "file"):
        return "name"
    # A file that lies in no folder is a group of its own.
    loose = any(PurePath(group).suffix.lower() in SUFFIXES for group in groups)
    return "file" if loose else rule


def _shared(manifest: Manifest, labels: Labels, what: str) -> Iterator[tuple[str, str, set[str]]]:
    """Each pair of splits that share something, with its names in the second."""
    for a, b in combinations(labels, 2):
        both = names(labels[a], LABEL_OF[what]) & names(labels[b], LABEL_OF[what])
        first, second = (manifest.splits[split].members or [] for split in (a, b))
        if not both and (overlap := find_overlap(first, second, [what])):
            both = {member.name for member in overlap.tested}
        if what == "rooms":
            known = set(_simulated(manifest, labels[a]).values())
            both |= {name for name, box in _simulated(manifest, labels[b]).items() if box in known}
        if both:
            yield a, b, both


def _simulated(manifest: Manifest, labels: Columns) -> dict[str, tuple[float, ...]]:
    """Each simulated room's sides, turned to one orientation, and what sets its decay."""
    if not {"room", "room_size_m"} <= set(labels):
        return {}
    rooms, first = np.unique(labels["room"], return_index=True)
    sizes = labels["room_size_m"][first]
    facts = [np.sort(sizes[:, :2]), sizes[:, 2]]
    if "rt60_asked_s" in labels:
        facts.append(labels["rt60_asked_s"][first])
    elif _decay_is_drawn(manifest.recipe.get("room", {})):
        return {}  # no label tells two rooms of one size apart
    return dict(zip(rooms.tolist(), map(tuple, np.column_stack(facts).tolist()), strict=True))


def _decay_is_drawn(room: Mapping[str, Any]) -> bool:
    decay = room.get("absorption", room.get("rt60_s"))
    return isinstance(decay, dict) and set(decay) == {"min", "max"}


def _apart(manifest: Manifest, labels: Labels, what: str) -> str:
    some = next(iter(labels.values()))
    if what == "heads":
        return "No head is in two splits."
    if "room_size_m" not in some:
        return "No measured room is in two splits."
    if not _simulated(manifest, some):
        return "Each split draws rooms of its own."
    by = "size and RT60" if "rt60_asked_s" in some else "size"
    return f"No room of one {by} is in two splits."


def _some(shared: set[str], noun: str) -> str:
    return f"{counted(len(shared), noun)} ({examples(shared)})"
