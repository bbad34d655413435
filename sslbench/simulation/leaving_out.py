"""Leaving sounds, rooms and heads out of training, as a recipe's `[leave_out]` asks."""

from collections.abc import Collection, Iterable, Mapping

from sslbench.core.errors import UserError, suggest
from sslbench.dataset.manifest import Member
from sslbench.dataset.overlap import first_names
from sslbench.dataset.reader import read_manifest
from sslbench.recipe.leave_out import LeaveOut
from sslbench.recipe.loading import built_in_recipes, load_recipe
from sslbench.sounds.finding import composed


class LeftOut:
    """What train and val must not hold: members with these `names`, or like one of `tested`."""

    def __init__(self, names: Iterable[str] = (), tested: Iterable[Member] = ()) -> None:
        self._names = set(names)
        self._identities = {(m.what, identity) for m in tested for identity in m.identities}
        self._unknown = set(self._names)  # the names that no member has had so far

    def __bool__(self) -> bool:
        return bool(self._names or self._identities)

    def covers(self, member: Member) -> bool:
        """Whether this member is left out."""
        self._unknown.discard(member.name)
        return member.name in self._names or any(
            (member.what, identity) in self._identities for identity in member.identities
        )

    def refuse_unknown(self) -> None:
        """Refuse the names that `covers` has not met, once it has seen every member."""
        if self._unknown:
            raise UserError(
                f"leave_out.groups: no group, room or head is called "
                f"{first_names(sorted(self._unknown))}. Correct or remove the name."
            )


def read_leave_out(table: LeaveOut | None) -> LeftOut:
    """Find what the table's tracks and datasets hold out in their test splits."""
    from sslbench.simulation.planning import make_plan

    if table is None:
        return LeftOut()
    tested: list[Member] = []
    for track in table.tracks:
        if track not in (known := built_in_recipes()):
            raise UserError(
                f"leave_out.tracks: {track!r} is not one of {', '.join(known)}. A dataset's folder "
                f"goes in leave_out.datasets.{suggest(track, known)}"
            )
        plan = make_plan(load_recipe(known[track]))
        if "test" in plan.sizes:
            tested += [m for m in plan.members("test") if m.what in plan.description.held_out]
    for folder in table.datasets:
        manifest = read_manifest(folder)
        test = manifest.splits.get("test")
        if test is None or test.members is None:
            raise UserError(
                f"leave_out.datasets: {folder} has no test split, or was stored by 0.1.0, which "
                "recorded no groups. Make it again, or name its groups in leave_out.groups."
            )
        tested += [member for member in test.members if member.what in manifest.held_out]
    return LeftOut(map(composed, table.groups), tested)


def without(
    by_split: Mapping[str, list[str]], gone: Collection[str], what: str
) -> dict[str, list[str]]:
    """Each split's groups, with `gone` taken out of train and val. Test stays as it is."""
    kept = {
        split: [group for group in groups if split == "test" or group not in gone]
        for split, groups in by_split.items()
    }
    if kept.get("val") == [] and len(kept.get("train", [])) > 1:
        kept["val"].append(kept["train"].pop())
    if empty := [split for split, groups in kept.items() if not groups]:
        raise UserError(f"leave_out leaves no {what} for {' and '.join(empty)}. Add others.")
    return kept
