"""Splitting groups (speakers, rooms, heads) so that none is in two splits."""

from collections.abc import Iterable, Mapping, Sequence

from sslbench.core import seeds
from sslbench.core.errors import UserError, suggest
from sslbench.core.words import first_names

SHARES = {"train": 7, "val": 1, "test": 2}

_FEWEST_WITH_SPARE = 5  # groups; of fewer, one left unused would cost too much


def chosen_splits(
    names: Mapping[str, list[str]], fold: int | None, group_of: Mapping[str, str], key: str
) -> dict[str, str]:
    """The split of each group that a recipe's table `key` names, for `partition`.

    Parameters
    ----------
    names
        What each split is to have.
    fold
        Test is to have the group with this number, in the order of their names.
    group_of
        The group of every name that there is. Names that must stay together have the same one.
    """
    if fold is not None:
        first_name = {group: name for name, group in sorted(group_of.items(), reverse=True)}
        if fold >= len(first_name):
            raise UserError(
                f"{key}.fold: found {fold}, but there are {len(first_name)} to leave out in turn, "
                "counted from 0."
            )
        names = {**names, "test": [sorted(first_name.values())[fold]]}
    chosen: dict[str, str] = {}
    for split, own in names.items():
        for name in own:
            if name not in group_of:
                known = first_names(sorted(group_of)) if group_of else "none"
                raise UserError(
                    f"{key}.{split}: nothing is called {name!r}. The recipe has {known}."
                    f"{suggest(name, list(group_of))}"
                )
            if chosen.setdefault(group_of[name], split) != split:
                raise UserError(
                    f"{key}: {name!r} would be in both {chosen[group_of[name]]} and {split}, under "
                    "this name or another. Keep it in one."
                )
    return chosen


def partition(
    groups: Sequence[str],
    splits: Iterable[str],
    seed: int,
    *,
    taken: Mapping[str, str] | None = None,
    chosen: Mapping[str, str] | None = None,
    what: str = "groups",
    advice: str = "Add more, or remove a split, as with --set splits.val=none.",
) -> dict[str, list[str]]:
    """Each split's groups: 7:1:2 and at least one each, whatever the splits' sizes in clips.

    The groups stand in an order that depends on `seed` and on each one's name alone. Test takes
    the first, val the next and train the rest. A group that comes or goes moves the others by one
    place at most, so none crosses val from train into test. Where there is no val, one group is
    left unused in its place. Where there is no train, test does not grow into its share.

    Parameters
    ----------
    taken
        Groups that already belong to a split, and stay there.
    chosen
        The split that the user gave some groups. A split with any of them gets no others.
    what, advice
        Words for the refusal when there are too few groups.
    """
    names = [name for name in reversed(SHARES) if name in splits]
    taken = {} if taken is None else taken
    if chosen and not chosen.keys().isdisjoint(groups):
        closed = {chosen[group] for group in groups if group in chosen}
        placed = {**taken, **chosen}
        rest = [group for group in groups if group not in chosen]
        others = [name for name in names if name not in closed]
        filled = {n: sorted(g for g in groups if placed.get(g) == n) for n in names if n in closed}
        return filled | partition(rest, others, seed, taken=taken, what=what, advice=advice)
    shares = {name: [group for group in groups if taken.get(group) == name] for name in names}
    free = sorted((g for g in groups if g not in taken), key=lambda g: seeds.key(seed, "split", g))
    total = sum(SHARES[name] for name in {*names, "train"})
    for place, name in enumerate(names):
        later = names[place + 1 :]
        due = max(1, round(len(groups) * SHARES[name] / total)) - len(shares[name])
        available = len(free) - sum(not shares[other] for other in later)
        count = max(0, min(due, available)) if later else len(free)
        shares[name], free = sorted(shares[name] + free[:count]), free[count:]
        lacks_val = name == "test" and later == ["train"]
        if lacks_val and len(groups) >= _FEWEST_WITH_SPARE and len(free) > 1:
            free = free[1:]
    if not all(shares.values()):
        raise UserError(
            f"Too few {what} to split: found {len(groups)}, and each of "
            f"{', '.join(reversed(names))} needs one of its own. {advice}"
        )
    return shares
