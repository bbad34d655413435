"""Which heads each split has, and what the manifest says of them."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from sslbench.acoustics.receivers.description import Receiver
from sslbench.acoustics.receivers.info import ReceiverInfo
from sslbench.acoustics.receivers.sadie import SPLIT_OF
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.core import angles
from sslbench.core.credit import Credit
from sslbench.core.errors import UserError, refuse
from sslbench.dataset.leaving_out import LeftOut, without
from sslbench.dataset.manifest import Member
from sslbench.dataset.splitting import chosen_splits, partition
from sslbench.recipe.fields import Range, as_list
from sslbench.recipe.schema import Recipe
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
        """The sizes of the heads."""
        scale = self.recipe.receiver.scale
        if isinstance(scale, Range) and scale.step is None:
            return scale.model_copy(update={"step": _SCALE_STEP})
        return scale

    @property
    def known(self) -> str:
        """The head that models are told of: never a held-out one, unless there is no other."""
        if self.held_out and "train" not in self.heads:
            tested = self.heads.get("test", [])
            trained = [n for n in self.labels if SPLIT_OF.get(n) == "train" and n not in tested]
            if trained:  # the one that train would have first
                return min(trained, key=lambda name: self.head(name).identity)
        return next(iter(self.heads.values()))[0]

    @property
    def channels(self) -> int:
        """Of the array, or of every head."""
        return self.head(self.known).channels

    @cached_property
    def labels(self) -> dict[str, str]:
        """A short name for each head: its file's, with as many folders as tell it from the rest."""
        paths = {name: Path(name) for name in self.recipe.receiver.heads}
        for depth in itertools.count(1):
            labels = {name: "/".join(path.parts[-depth:]) for name, path in paths.items()}
            if len(set(labels.values())) == len(set(paths.values())):
                break
        return labels

    def head(self, name: str) -> Receiver:
        """The receiver of a name in `heads`."""
        return self.recipe.receiver.named(name)

    def receiver(self, name: str, scale: float = 1.0) -> ReceiverTables:
        """What the renderer needs of a name in `heads`, at `scale` times its size."""
        tables = self.head(name).tables(self.recipe.sample_rate, scale)
        return tables if self.recipe.near_field else tables.without_near_field

    def member(self, name: str) -> Member:
        """A head as the manifest lists it under its split."""
        return Member(what="heads", name=self.labels[name], identities=[self.head(name).identity])

    def typical(self) -> ReceiverTables:
        """The known head at its middle size."""
        scale = sorted(self.scale) if isinstance(self.scale, list) else self.scale
        return self.receiver(self.known, float(spread(scale, np.array(0.5))))

    def info(self) -> ReceiverInfo:
        """The manifest's ``receiver``."""
        if self.recipe.measured_rooms and self.recipe.receiver.head is None:
            return self.recipe.receiver.named(None).info  # KEMAR is only a guess
        return self.head(self.known).info

    def swapped(self) -> list[str]:
        """The labels of the heads whose ears were exchanged without the user's asking."""
        return sorted(label for name, label in self.labels.items() if self.head(name).ears_swapped)

    def credits(self) -> list[Credit]:
        """Who measured the heads, the built-in one first."""
        names = sorted(dict.fromkeys(self.recipe.receiver.heads), key=lambda name: name != "kemar")
        credits: list[Credit] = []
        for name in names:
            if name not in SPLIT_OF or self.head(name).credits[0] not in credits:
                credits += self.head(name).credits
        return credits

    def mirror_axis_deg(self) -> float | None:
        """The azimuth of the line whose two sides no receiver of the set can tell apart, if any."""
        table = self.recipe.receiver
        axis_deg = table.first.mirror_axis_deg
        shared = all(table.named(name).mirror_axis_deg == axis_deg for name in table.heads)
        return axis_deg if shared else None


def gather_receivers(recipe: Recipe, left_out: LeftOut) -> ReceiverSet:
    """Read and check the heads, and share them out between the splits."""
    splits, named = recipe.splits.named, recipe.splits.heads
    by_identity = _distinct_heads(recipe)
    if named and (recipe.measured_rooms or not by_identity):
        raise UserError(
            "splits.heads: arrays and measured rooms have no heads to split. Remove it."
        )
    if recipe.hold_out is not None:
        held_out = "heads" in recipe.hold_out
    elif named or set(SPLIT_OF) <= set(recipe.receiver.heads):
        held_out = True
    else:
        held_out = len(by_identity) > 1 and len(splits) > 1
    every = list(by_identity.values()) if by_identity else [""]
    receivers = ReceiverSet(recipe, dict.fromkeys(splits, every), held_out)
    if held_out:
        shares = _split_heads(receivers, sorted(by_identity))
        heads = {split: [by_identity[identity] for identity in shares[split]] for split in splits}
        receivers = replace(receivers, heads=heads)
    simulated = [] if recipe.measured_rooms else by_identity.values()
    gone = {name for name in simulated if left_out.covers(receivers.member(name))}
    return replace(receivers, heads=without(receivers.heads, gone, "heads"))


def _split_heads(receivers: ReceiverSet, identities: list[str]) -> dict[str, list[str]]:
    """Each split's identities: as the recipe names them, or as SADIE has them, or by the seed."""
    recipe = receivers.recipe
    identity_of = {label: receivers.head(name).identity for name, label in receivers.labels.items()}
    chosen: dict[str, str] = {}
    if named := recipe.splits.heads:
        chosen = chosen_splits(named.names, named.fold, identity_of, "splits.heads")
    closed = set(chosen.values())
    displaced = "unused" if "train" in closed else "train"
    fixed = {
        identity: displaced if SPLIT_OF[name] in closed else SPLIT_OF[name]
        for name, identity in identity_of.items()
        if name in SPLIT_OF
    }
    advice = 'Add heads, or share them with hold_out = ["sounds", "rooms"].'
    if fixed:
        advice += " SADIE's people keep to their own splits, unless splits.heads names others."
    splits, seed = recipe.splits.named, recipe.seed
    return partition(
        identities, splits, seed, taken=fixed, chosen=chosen, what="heads", advice=advice
    )


def _distinct_heads(recipe: Recipe) -> dict[str, str]:
    """The first name of each head, by its identity: a copy under another name is the same head."""
    by_identity: dict[str, str] = {}
    channels, problems = set(), []
    for name in recipe.receiver.heads:
        head = recipe.receiver.named(name)
        try:
            by_identity.setdefault(head.identity, name)
            channels.add(head.channels)
            problems += _gaps(recipe, name, head)
        except UserError as error:
            problems.append(str(error))
    if len(channels) > 1:
        problems.append("The heads differ in their numbers of channels.")
    refuse("Cannot use the recipe's receiver", problems)
    return by_identity


def _gaps(recipe: Recipe, name: str, head: Receiver) -> list[str]:
    """Directions that the recipe needs and the head was not measured in."""
    if recipe.measured_rooms:
        return []
    azimuths = _probes(recipe.source.azimuth_deg, 721)
    elevations = _probes(recipe.source.elevation_deg, 13)
    all_round = recipe.room or recipe.moves or recipe.interferers
    if all_round:
        azimuths = np.concatenate([azimuths, np.arange(-179.0, 181.0)])
    vectors = angles.direction(azimuths[:, None], elevations).reshape(-1, 3)
    missing = np.flatnonzero(~head.covers(vectors))
    if len(missing) == 0:
        return []
    azimuth, elevation = divmod(missing[0], len(elevations))
    reason = "Rooms, motion and interferers need the whole horizon. " if all_round else ""
    return [
        f"{name} was not measured round azimuth {azimuths[azimuth]:g}°, elevation "
        f"{elevations[elevation]:g}°. {reason}Choose another head, or keep [source] to the "
        "directions that it has."
    ]


def _probes(quantity: float | list[float] | Range, count: int) -> np.ndarray:
    """Every value of a quantity, or `count` across its range."""
    if isinstance(quantity, Range):
        return np.linspace(quantity.min, quantity.max, count)
    return np.array(as_list(quantity))
