"""Where clips come from: stored datasets and recipes. Only train and val are ever opened."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from sslbench.build.cache import cached, dataset_for, is_dataset
from sslbench.build.planning import plan_of
from sslbench.build.stream import render_batch
from sslbench.core import angles
from sslbench.core.errors import UserError, refuse
from sslbench.core.positions import map_azimuths
from sslbench.core.words import first_names
from sslbench.dataset.manifest import Description, Member
from sslbench.dataset.overlap import find_overlap
from sslbench.dataset.plan import Plan
from sslbench.dataset.reader import StoredSplit, open_dataset, read_manifest
from sslbench.dataset.shards import clip_bytes, signal_shapes
from sslbench.recipe.loading import Overrides
from sslbench.training.hook import Labels

_SPLITS = ("train", "val")
_MUST_AGREE = (
    "sample_rate",
    "channels",
    "samples",
    "field_of_view",
    "fold_axis_deg",
    "frame_s",
    "scored",
    "fold_elevation",
)


@dataclass(frozen=True)
class TrainingData:
    """A recipe's plan, or a dataset's folder."""

    place: Plan | Path
    description: Description
    sizes: dict[str, int]  # of train and, if there is one, val
    fingerprints: dict[str, str]
    members: dict[str, list[Member] | None]  # None where a dataset does not list them

    @property
    def endless(self) -> bool:
        """Whether it gives fresh clips past the end of its training split."""
        return not isinstance(self.place, Path) and self.place.endless

    def stored(self) -> "TrainingData":
        """The same clips as a dataset; a recipe's are made once, in the user's cache."""
        return self if isinstance(self.place, Path) else _of_folder(cached(self.place, _SPLITS))

    def record(self) -> dict[str, Any]:
        """What a trained model says of it."""
        return {
            "name": self.description.name,
            "endless": self.endless,
            "clips": self.sizes,
            "fingerprints": self.fingerprints,
            "members_known": self.members["train"] is not None,
            "recipe": self.description.recipe,
            "credits": [credit.model_dump() for credit in self.description.credits],
        }


def open_sources(data: Any, overrides: Overrides) -> list[TrainingData]:
    """One source for a folder or a recipe, or for each of a list of them."""
    sources = []
    for one in data if isinstance(data, list | tuple) else [data]:
        if isinstance(one, str | Path) and is_dataset(one):
            sources.append(_of_folder(dataset_for(one, _SPLITS, overrides)))
        else:
            sources.append(_of_plan(plan_of(one, overrides)))
        if "train" not in sources[-1].sizes:
            raise UserError(
                f"{sources[-1].description.name} has no train split, and nothing is ever trained "
                "on a test split. Train on other data, then evaluate on this."
            )
    return sources


def _of_folder(folder: Path) -> TrainingData:
    manifest = read_manifest(folder)
    splits = {name: manifest.splits[name] for name in _SPLITS if name in manifest.splits}
    sizes = {name: split.clips for name, split in splits.items()}
    fingerprints = {name: split.fingerprint for name, split in splits.items()}
    members = {name: split.members for name, split in splits.items()}
    return TrainingData(folder, manifest, sizes, fingerprints, members)


def _of_plan(plan: Plan) -> TrainingData:
    sizes = {name: plan.sizes[name] for name in _SPLITS if name in plan.sizes}
    fingerprints = {name: plan.fingerprint(name) for name in sizes}
    members: dict[str, list[Member] | None] = {name: plan.members(name) for name in sizes}
    return TrainingData(plan, plan.description, sizes, fingerprints, members)


def all_members(sources: Sequence[TrainingData]) -> list[Member]:
    """Each sound, room and head that is trained or validated on, once.

    Refuses a mix in which one source trains on what another holds out to validate on.
    """
    trained = [member for source in sources for member in source.members["train"] or []]
    validated = []
    for source in sources:
        name, members = source.description.name, source.members.get("val") or []
        if overlap := find_overlap(trained, members, source.description.held_out):
            raise UserError(
                f"The validation split of {name} overlaps the training data "
                f"({first_names(overlap.names)}), so it would favour weights that learnt them by "
                "heart. Give recipes that share sounds, rooms or heads the same `seed`, or make "
                "this one with --set splits.val=0."
            )
        validated += members
    return list({member.model_dump_json(): member for member in trained + validated}.values())


def describe(sources: Sequence[TrainingData]) -> Description:
    """What is true of the clips of all `sources`."""
    each = [source.description for source in sources]
    problems = [
        f"{name} is " + ", ".join(f"{getattr(one, name)} in {one.name}" for one in each)
        for name in _MUST_AGREE
        if any(getattr(one, name) != getattr(each[0], name) for one in each)
    ]
    refuse("These cannot be mixed; make them agree, as with --set", problems)
    fields = each[0].model_dump(include=set(Description.model_fields))
    fields["name"] = " + ".join(dict.fromkeys(one.name for one in each))
    positions = [one.azimuths_deg for one in each if one.azimuths_deg is not None]
    discrete = len(positions) == len(each)
    fields["azimuths_deg"] = sorted(set().union(*positions)) if discrete else None
    if any(one.leaves_plane for one in each):
        lowest, highest = zip(*(one.elevation_range_deg for one in each), strict=True)
        fields["elevations_deg"] = min(lowest), max(highest)
    shapes = [signal_shapes(one).items() for one in each]
    shared = {name for name, shape in shapes[0] if all((name, shape) in own for own in shapes)}
    fields["keep"] = [name for name in each[0].keep if name in shared]
    return Description.model_validate(fields)


class Clips:
    """One split of several sources, end to end. It is pickled and sent to workers."""

    def __init__(self, sources: Sequence[TrainingData], split: str) -> None:
        self.split = split
        self.data = describe(sources)
        present = [source for source in sources if split in source.sizes]
        self.parts: list[Plan | StoredSplit] = [
            open_dataset(one.place, split) if isinstance(one.place, Path) else one.place
            for one in present
        ]
        self.starts = np.cumsum([0, *(source.sizes[split] for source in present)])
        self.clip_bytes = clip_bytes(self.data)

    def __len__(self) -> int:
        return int(self.starts[-1])

    def locate(self, indices: np.ndarray) -> list[np.ndarray]:
        """Each source's share of `indices`, as sorted indices of its own."""
        indices = np.sort(indices)
        return [indices[(a <= indices) & (indices < b)] - a for a, b in pairwise(self.starts)]

    def read(
        self, shares: Sequence[np.ndarray], out: np.ndarray | None = None
    ) -> tuple[np.ndarray, Labels]:
        """The audio (clip, channel, sample) and labels at each source's own indices."""
        if out is None:
            shape = (sum(map(len, shares)), self.data.channels, self.data.samples)
            out = np.empty(shape, np.float32)
        found, at = [], 0
        for part, indices in zip(self.parts, shares, strict=True):
            if not len(indices):
                continue
            place, at = out[at : at + len(indices)], at + len(indices)
            if isinstance(part, StoredSplit):
                place[:] = part.read(indices)
                found.append(self.stored_labels(part, indices))
            else:
                _, columns = render_batch(part, self.split, indices, place)
                unshared = set(part.description.keep) - set(self.data.keep)
                found.append({name: columns[name] for name in columns if name not in unshared})
        return out, self.join(found)

    def stored_labels(self, part: StoredSplit, indices: np.ndarray) -> Labels:
        """The labels at a stored source's `indices`, with the arrays that all sources keep."""
        kept = {name: part.read(indices, name) for name in self.data.keep}
        return kept | {name: column[indices] for name, column in part.labels.items()}

    def join(self, parts: Sequence[Labels]) -> Labels:
        """The labels that all `parts` have, end to end, and folded where the data is."""
        shared = [name for name in parts[0] if all(name in part for part in parts)]
        labels = {name: np.concatenate([part[name] for part in parts]) for name in shared}
        for prefix in ("", "frame_"):
            azimuth, elevation = f"{prefix}azimuth_deg", f"{prefix}elevation_deg"
            if elevation in labels and self.data.fold_elevation == "mirror":
                labels[elevation] = np.abs(labels[elevation])
            elif elevation in labels and self.data.fold_elevation == "cone":  # down to the horizon
                towards = angles.direction(labels[azimuth], labels[elevation])
                labels[azimuth] = angles.wrap(angles.fold_cone(towards, self.data.fold_axis_deg))
                labels[elevation] = np.where(np.isnan(labels[azimuth]), np.nan, 0.0)
        if self.data.field_of_view == "lateral":
            return map_azimuths(labels, partial(angles.fold, axis_deg=self.data.fold_axis_deg))
        return labels
