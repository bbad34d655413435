"""Leaving sounds, rooms and heads out of training, as a recipe's `[leave_out]` asks."""

from collections.abc import Collection, Iterable, Mapping

from sslbench.core.errors import UserError
from sslbench.core.words import first_names
from sslbench.dataset.manifest import Member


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
