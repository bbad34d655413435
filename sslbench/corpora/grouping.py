"""The split of each recording, by the groups and speakers that the user states."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from scipy.cluster.hierarchy import DisjointSet

from sslbench.core import seeds
from sslbench.core.errors import UserError, refuse
from sslbench.corpora.listing import Entry, spelling
from sslbench.corpora.survey import Take
from sslbench.dataset.manifest import SPLITS
from sslbench.dataset.overlap import first_names
from sslbench.dataset.splitting import partition
from sslbench.recipe.recordings import ImportRecipe, Recordings

log = logging.getLogger(__name__)

_NAME_GROUPS = "Name the speaker, piece or take with {group} in the pattern, or in a group column."
_TEST_ONLY = "To put everything in test, use --test-only (in a recipe, test_only = true)."


def split_takes(takes: Sequence[Take], recipe: ImportRecipe) -> list[str]:
    """Each take's split. No group, no speaker and no copy of a file is in two."""
    table, entries = recipe.recordings, [take.entry for take in takes]
    _check_stated(entries, table)
    if table.test_only:
        return ["test"] * len(takes)
    ties = _ties(takes)
    if entries[0].split:
        _refuse_parted(entries, ties)
        return [entry.split for entry in entries]
    blocks = _blocks(entries, ties, recipe.seed)
    names = sorted(set(blocks))
    advice = f"{_NAME_GROUPS} {_TEST_ONLY}"
    if len(names) < len({entry.group_name for entry in entries}):
        advice = (
            "Groups that share a speaker or a file's copy count as one. To hold out speakers "
            f"alone, remove the group column. {_TEST_ONLY}"
        )
    groups_of = partition(names, SPLITS, recipe.seed, advice=advice)
    split_of = {name: split for split, own in groups_of.items() for name in own}
    return [split_of[block] for block in blocks]


def _check_stated(entries: Sequence[Entry], table: Recordings) -> None:
    """Only the user knows which recordings have a speaker or a sentence in common."""
    named = entries[0].group or entries[0].speaker
    if named and table.group_by:
        raise UserError(
            "The labels name groups, and so does --group-by file (in a recipe, group_by). "
            "Leave one of them out."
        )
    names = sorted({entry.group_name for entry in entries})
    if not (named or table.group_by or table.test_only or entries[0].split):
        raise UserError(
            "The recordings have no groups, so one speaker or sentence could be both trained and "
            f"tested on. {_NAME_GROUPS} If no two of the {len(names):,} files have one in common, "
            f'use --group-by file (in a recipe, group_by = "file"). {_TEST_ONLY}'
        )
    what = "Groups" if named else "Each file is a group of its own"
    log.info("%s: %d (%s).", what, len(names), first_names(names))


def _ties(takes: Sequence[Take]) -> dict[str, list[int]]:
    """The indices of takes that belong in one split, under words for what they have in common."""
    copies = defaultdict(set)
    for take in takes:
        copies[take.identity].add(take.entry.name)
    ties = defaultdict(list)
    for index, take in enumerate(takes):
        if take.entry.speaker:
            ties[f"the speaker {take.entry.speaker!r}"].append(index)
        if take.entry.group or not take.entry.speaker:
            ties[f"the group {take.entry.group_name!r}"].append(index)
        if len(copies[take.identity]) > 1:
            ties[f"a copy of {min(copies[take.identity])!r}"].append(index)
    return ties


def _blocks(entries: Sequence[Entry], ties: dict[str, list[int]], seed: int) -> list[str]:
    """For each entry, one name that stands for all the entries that are tied to it."""
    tied = DisjointSet(range(len(entries)))
    for indices in ties.values():
        for index in indices:
            tied.merge(indices[0], index)
    names = [spelling(entry.speaker or entry.group) or entry.name for entry in entries]
    # The name that `partition` puts last, so that a new tie moves nothing towards test.
    in_order = sorted(range(len(entries)), key=lambda n: seeds.key(seed, "split", names[n]))
    last = {tied[index]: names[index] for index in in_order}
    return [last[tied[index]] for index in range(len(entries))]


def _refuse_parted(entries: Sequence[Entry], ties: dict[str, list[int]]) -> None:
    problems = []
    for what, indices in ties.items():
        examples: dict[str, Entry] = {}
        for index in indices:
            examples.setdefault(entries[index].split, entries[index])
        if len(examples) > 1:
            places = " and ".join(f"{split} ({entry})" for split, entry in examples.items())
            problems.append(f"{what} is in {places}")
    refuse(
        "The given splits leak: a model would be tested on what it was trained on. Put each group "
        "in one split, or leave the splits out. Without a group column, each file is a group",
        problems,
    )
