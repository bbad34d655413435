"""Which heads each split has, and what the manifest says of them."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from sslbench.acoustics.receivers.heads import SPHERE_RADIUS_M, Head
from sslbench.acoustics.receivers.receiver import (
    KEMAR_CREDIT,
    Receiver,
    find_head,
    open_array,
    prepare_head,
)
from sslbench.core import angles
from sslbench.core.errors import UserError, refuse
from sslbench.dataset.manifest import Credit, Member, ReceiverInfo
from sslbench.dataset.splitting import partition
from sslbench.recipe.fields import BUILT_IN_HEADS, Range, as_list
from sslbench.recipe.schema import Recipe
from sslbench.simulation.leaving_out import LeftOut, without
from sslbench.simulation.sampling import spread

_SCALE_STEP = 0.01  # each size needs a table of its own, so a range of sizes comes in steps


@dataclass(frozen=True)
class ReceiverSet:
    """The names or paths of each split's heads; for an open array, one empty name."""

    recipe: Recipe
    heads: dict[str, list[str]]
    held_out: bool

    @property
    def scale(self) -> float | list[float] | Range:
        scale = self.recipe.receiver.scale
        if isinstance(scale, Range) and scale.step is None:
            return scale.model_copy(update={"step": _SCALE_STEP})
        return scale

    @property
    def known(self) -> str:
        """The head that models are told of: never a held-out one, unless there is no other."""
        return next(iter(self.heads.values()))[0]

    @property
    def channels(self) -> int:
        return len(self.recipe.receiver.mics_m or self.head(self.known).responses[0])

    @cached_property
    def labels(self) -> dict[str, str]:
        """A short name for each head: its file's, with as many folders as tell it from the rest."""
        paths = {name: Path(name) for name in self.recipe.receiver.heads}
        for depth in itertools.count(1):
            labels = {name: "/".join(path.parts[-depth:]) for name, path in paths.items()}
            if len(set(labels.values())) == len(set(paths.values())):
                break
        return labels

    def head(self, name: str) -> Head:
        return _head(self.recipe, name)

    def receiver(self, name: str, scale: float = 1.0) -> Receiver:
        if self.recipe.receiver.mics_m:
            return open_array(self.recipe.receiver.mics_m, self.recipe.sample_rate)
        return prepare_head(self.head(name), self.recipe.sample_rate, scale)

    def member(self, name: str) -> Member:
        return Member(what="heads", name=self.labels[name], identities=[self.head(name).identity])

    def typical(self) -> Receiver:
        """The known head at its middle size."""
        scale = sorted(self.scale) if isinstance(self.scale, list) else self.scale
        return self.receiver(self.known, float(spread(scale, np.array(0.5))))

    def info(self) -> ReceiverInfo:
        table = self.recipe.receiver
        if table.mics_m:
            return ReceiverInfo(kind="array", name="open microphones", mics_m=table.mics_m)
        assumed = bool(self.recipe.measured_rooms) and table.head is None
        return ReceiverInfo(kind="head", name=Path(self.known).name, assumed=assumed)

    def credits(self) -> list[Credit]:
        names = self.recipe.receiver.heads
        credits = [Credit(**KEMAR_CREDIT)] * ("kemar" in names)
        for name in names:
            if name not in BUILT_IN_HEADS:
                said = self.head(name).attributes
                who = ", ".join(filter(None, [said["Author"], said["Organization"]]))
                credits.append(
                    Credit(
                        what=f"Head-related impulse responses in {Path(name).name}",
                        who=who or "not stated in the file",
                        licence=said["License"] or "not stated in the file",
                    )
                )
        return credits

    def mirror_axis_deg(self) -> float | None:
        """The azimuth of the line whose two sides the receiver cannot tell apart, if any."""
        table = self.recipe.receiver
        if not table.mics_m:
            return 90.0 if set(table.heads) == {"sphere"} else None
        offsets = np.array(table.mics_m)[:, :2] - table.mics_m[0][:2]
        x, y = max(offsets.tolist(), key=lambda offset: math.hypot(*offset))
        if np.abs(offsets @ (y, -x)).max() > 1e-4 * math.hypot(x, y):
            return None
        return round(float(angles.azimuth_of((x, y))), 6) % 180 or (180.0 if x else 90.0)


def _head(recipe: Recipe, name: str) -> Head:
    table = recipe.receiver
    return find_head(
        name,
        recipe.sample_rate,
        radius_m=table.radius_m or SPHERE_RADIUS_M,
        mirrored=table.azimuth_positive == "right",
        swapped=table.swap_channels,
    )


def gather_receivers(recipe: Recipe, left_out: LeftOut) -> ReceiverSet:
    """Read and check the heads, and deal them into splits."""
    splits = recipe.splits.dealt
    by_identity: dict[str, str] = {}  # a copy under another name is the same head
    problems = []
    for name in recipe.receiver.heads:
        try:
            head = _head(recipe, name)
            by_identity.setdefault(head.identity, name)
            problems += _gaps(recipe, name, head)
        except UserError as error:
            problems.append(str(error))
    if len({_head(recipe, name).responses.shape[1] for name in by_identity.values()}) > 1:
        problems.append("The heads differ in their numbers of channels.")
    refuse("Cannot use the recipe's receiver", problems)
    several = len(by_identity) > 1 and len(splits) > 1
    held_out = several if recipe.hold_out is None else "heads" in recipe.hold_out
    heads = dict.fromkeys(splits, [*by_identity.values()] or [""])
    if held_out:
        advice = 'Add heads, or share them with hold_out = ["sounds", "rooms"].'
        dealt = partition(sorted(by_identity), splits, recipe.seed, what="heads", advice=advice)
        heads = {split: [by_identity[identity] for identity in dealt[split]] for split in splits}
    pool = ReceiverSet(recipe, heads, held_out)
    simulated = [] if recipe.measured_rooms else by_identity.values()
    gone = {name for name in simulated if left_out.covers(pool.member(name))}
    return replace(pool, heads=without(heads, gone, "heads"))


def _gaps(recipe: Recipe, name: str, head: Head) -> list[str]:
    """Directions that the recipe needs and the head was not measured in."""
    if recipe.measured_rooms:
        return []
    azimuths, elevations = (
        np.linspace(q.min, q.max, count) if isinstance(q, Range) else np.array(as_list(q))
        for q, count in ((recipe.source.azimuth_deg, 721), (recipe.source.elevation_deg, 13))
    )
    all_round = recipe.room or recipe.moves or recipe.interferers
    if all_round:
        azimuths = np.concatenate([azimuths, np.arange(-179.0, 181.0)])
    vectors = angles.direction(azimuths[:, None], elevations).reshape(-1, 3)
    missing = np.flatnonzero(~head.grid.covers(vectors))
    if len(missing) == 0:
        return []
    azimuth, elevation = divmod(missing[0], len(elevations))
    return [
        f"{name} was not measured round azimuth {azimuths[azimuth]:g}°, elevation "
        f"{elevations[elevation]:g}°. "
        + ("Rooms, motion and interferers need the whole horizon. " if all_round else "")
        + "Choose another head, or keep [source] to the directions that it has."
    ]
