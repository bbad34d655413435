"""Where clips come from: stored datasets and recipes. Only train and val are ever opened."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from sslbench.build.cache import cached, dataset_for, is_dataset
from sslbench.build.making import Overrides, plan_of
from sslbench.core import angles
from sslbench.core.errors import UserError, refuse
from sslbench.dataset.manifest import Description, Member
from sslbench.dataset.overlap import find_overlap, first_names
from sslbench.dataset.plan import Plan
from sslbench.dataset.reader import StoredSplit, open_dataset, read_manifest
from sslbench.training.hook import Labels

_SPLITS = ("train", "val")
_MUST_AGREE = ("sample_rate", "channels", "samples", "field_of_view", "fold_axis_deg", "frame_s")


@dataclass(frozen=True)
class TrainingData:
    """A recipe's plan, or a dataset's folder."""

    description: Description
    sizes: dict[str, int]  # of train and, if there is one, val
    place: Plan | Path

    @property
    def endless(self) -> bool:
        """Whether it gives fresh clips past the end of its training split."""
        return not isinstance(self.place, Path) and self.place.endless

    def stored(self) -> "TrainingData":
        """The same clips as a dataset; a recipe's are made once, in the user's cache."""
        return self if isinstance(self.place, Path) else _folder(cached(self.place, _SPLITS))

    def members(self, split: str) -> list[Member] | None:
        """The sounds, rooms and heads of a split. None if its dataset does not list them."""
        if split not in self.sizes:
            return []
        if isinstance(self.place, Path):
            return read_manifest(self.place).splits[split].members
        return self.place.members(split)

    def record(self) -> dict[str, Any]:
        """What a trained model says of it."""
        if isinstance(self.place, Path):
            splits = read_manifest(self.place).splits
            fingerprints = {split: splits[split].fingerprint for split in self.sizes}
        else:
            fingerprints = {split: self.place.fingerprint(split) for split in self.sizes}
        return {
            "name": self.description.name,
            "endless": self.endless,
            "clips": self.sizes,
            "fingerprints": fingerprints,
            "members_known": self.members("train") is not None,
            "recipe": self.description.recipe,
            "credits": [credit.model_dump() for credit in self.description.credits],
        }


def open_sources(data: Any, overrides: Overrides) -> list[TrainingData]:
    """One source for a folder or a recipe, or for each of a list of them."""
    sources = []
    for one in data if isinstance(data, list | tuple) else [data]:
        if isinstance(one, str | Path) and is_dataset(one):
            sources.append(_folder(dataset_for(one, _SPLITS, overrides)))
        else:
            plan = plan_of(one, overrides)
            sizes = {split: plan.sizes[split] for split in _SPLITS if split in plan.sizes}
            sources.append(TrainingData(plan.description, sizes, plan))
        if "train" not in sources[-1].sizes:
            raise UserError(
                f"{sources[-1].description.name} has no train split, and nothing is ever trained "
                "on a test split. Train on other data, then evaluate on this."
            )
    return sources


def _folder(folder: Path) -> TrainingData:
    manifest = read_manifest(folder)
    sizes = {split: manifest.splits[split].clips for split in _SPLITS if split in manifest.splits}
    return TrainingData(manifest, sizes, folder)


def all_members(sources: Sequence[TrainingData]) -> list[Member]:
    """Each sound, room and head that is trained or validated on, once.

    Refuses a mix in which one source trains on what another holds out to validate on.
    """
    trained = [member for source in sources for member in source.members("train") or []]
    validated = []
    for source in sources:
        name, members = source.description.name, source.members("val") or []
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
        if len({getattr(one, name) for one in each}) > 1
    ]
    refuse("These cannot be mixed; make them agree, as with --set", problems)
    discrete = all(one.azimuths_deg is not None for one in each)
    fields = each[0].model_dump(include=set(Description.model_fields)) | {
        "name": " + ".join(dict.fromkeys(one.name for one in each)),
        "azimuths_deg": sorted({a for one in each for a in one.azimuths_deg or []})
        if discrete
        else None,
    }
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

    def __len__(self) -> int:
        return int(self.starts[-1])

    @property
    def clip_bytes(self) -> int:
        """The size of one clip's audio."""
        return 4 * self.data.channels * self.data.samples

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
                found.append({name: column[indices] for name, column in part.labels.items()})
            else:
                found.append(_render(part, self.split, indices, place))
        return out, self.join(found)

    def join(self, parts: Sequence[Labels]) -> Labels:
        """The labels that all `parts` have, end to end, and folded where the data is."""
        shared = [name for name in parts[0] if all(name in part for part in parts)]
        labels = {name: np.concatenate([part[name] for part in parts]) for name in shared}
        if self.data.field_of_view == "lateral":
            for name in labels.keys() & {"azimuth_deg", "frame_azimuth_deg"}:
                labels[name] = angles.fold(labels[name], self.data.fold_axis_deg)
        return labels


def _render(plan: Plan, split: str, indices: np.ndarray, out: np.ndarray) -> Labels:
    runs: Iterable[np.ndarray] = np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1)
    clips = (clip for run in runs for clip in plan.clips(split, int(run[0]), int(run[-1]) + 1))
    rows = []
    for place, clip in zip(out, clips, strict=True):
        place[:] = clip.audio
        rows.append(clip.labels)
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}
