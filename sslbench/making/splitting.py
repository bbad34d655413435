"""Dealing groups (speakers, rooms, heads) into splits, so that none is in two."""

from collections.abc import Iterable, Mapping, Sequence

from sslbench import seeds
from sslbench.errors import UserError

SHARES = {"train": 7, "val": 1, "test": 2}


def partition(
    groups: Sequence[str],
    splits: Iterable[str],
    seed: int,
    *,
    taken: Mapping[str, str] | None = None,
    what: str = "groups",
    advice: str = "Add more.",
) -> dict[str, list[str]]:
    """Deal `groups` to `splits` as 7:1:2, at least one each, whatever the splits' sizes in clips.

    Parameters
    ----------
    taken
        Groups that already belong to a split, and stay there.
    what, advice
        Words for the refusal when there are too few groups.
    """
    names = [name for name in reversed(SHARES) if name in splits]
    taken = taken or {}
    dealt = {name: [group for group in groups if taken.get(group) == name] for name in names}
    free = sorted((g for g in groups if g not in taken), key=lambda g: seeds.key(seed, "split", g))
    total = sum(SHARES[name] for name in names)
    for place, name in enumerate(names):
        later = names[place + 1 :]
        due = max(1, round(len(groups) * SHARES[name] / total)) - len(dealt[name])
        spare = len(free) - sum(not dealt[other] for other in later)
        count = max(0, min(due, spare)) if later else len(free)
        dealt[name], free = sorted(dealt[name] + free[:count]), free[count:]
    if not all(dealt.values()):
        raise UserError(
            f"Too few {what} to split: found {len(groups)}, and each of "
            f"{', '.join(reversed(names))} needs one of its own. {advice} Or remove a split, "
            "as with --set splits.val=none."
        )
    return dealt
