"""The split of each recording, by the groups and speakers that the user states."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from sslbench.core import seeds
from sslbench.core.errors import UserError, refuse
from sslbench.core.grouping import first_connected
from sslbench.core.words import first_names
from sslbench.corpora.listing import spelling
from sslbench.corpora.recording import Recording
from sslbench.corpora.survey import Take, names_by_content
from sslbench.dataset.manifest import SPLITS
from sslbench.dataset.splitting import partition
from sslbench.recipe.recordings import ImportRecipe, Recordings

log = logging.getLogger(__name__)

_NAME_GROUPS = "Name the speaker, piece or take with {group} in the pattern, or in a group column."
_TEST_ONLY = "To put everything in test, use --test-only (in a recipe, test_only = true)."


def split_takes(takes: Sequence[Take], recipe: ImportRecipe) -> list[str]:
    """Each take's split. No group, no speaker and no copy of a file is in two."""
    table, recordings = recipe.recordings, [take.recording for take in takes]
    _check_stated(recordings, table)
    if table.test_only:
        return ["test"] * len(takes)
    ties = _ties(takes)
    if recordings[0].split:
        _refuse_leaks(recordings, ties)
        return [recording.split for recording in recordings]
    blocks = _blocks(recordings, ties, recipe.seed)
    names = sorted(set(blocks))
    advice = f"{_NAME_GROUPS} {_TEST_ONLY}"
    if len(names) < len({recording.group_name for recording in recordings}):
        advice = (
            "Groups that share a speaker or a file's copy count as one. To hold out speakers "
            f"alone, remove the group column. {_TEST_ONLY}"
        )
    groups_of = partition(names, SPLITS, recipe.seed, advice=advice)
    split_of = {name: split for split, own in groups_of.items() for name in own}
    return [split_of[block] for block in blocks]


def _check_stated(recordings: Sequence[Recording], table: Recordings) -> None:
    """Only the user knows which recordings have a speaker or a sentence in common."""
    named = recordings[0].group or recordings[0].speaker
    if named and table.group_by:
        raise UserError(
            "The labels name groups, and so does --group-by file (in a recipe, group_by). "
            "Leave one of them out."
        )
    names = sorted({recording.group_name for recording in recordings})
    if not (named or table.group_by or table.test_only or recordings[0].split):
        raise UserError(
            "The recordings have no groups, so one speaker or sentence could be both trained and "
            f"tested on. {_NAME_GROUPS} If no two of the {len(names):,} files have one in common, "
            f'use --group-by file (in a recipe, group_by = "file"). {_TEST_ONLY}'
        )
    what = "Groups" if named else "Each file is a group of its own"
    log.info("%s: %d (%s).", what, len(names), first_names(names))


def _ties(takes: Sequence[Take]) -> list[list[str]]:
    """For each take, in words, what must not be in another split than its own."""
    copies = names_by_content(takes)
    ties = []
    for take in takes:
        recording, own = take.recording, []
        if recording.speaker:
            own.append(f"the speaker {recording.speaker!r}")
        if recording.group or not recording.speaker:
            own.append(f"the group {recording.group_name!r}")
        if len(copies[take.identity]) > 1:
            own.append(f"a copy of {min(copies[take.identity])!r}")
        ties.append(own)
    return ties


def _blocks(recordings: Sequence[Recording], ties: list[list[str]], seed: int) -> list[str]:
    """For each recording, one name that stands for all the recordings that are tied to it."""
    tied = first_connected(ties)
    names = [spelling(each.speaker or each.group) or each.name for each in recordings]
    # The name that `partition` puts last, so that a new tie moves nothing towards test.
    in_order = sorted(range(len(recordings)), key=lambda n: seeds.key(seed, "split", names[n]))
    last = {tied[index]: names[index] for index in in_order}
    return [last[first] for first in tied]


def _refuse_leaks(recordings: Sequence[Recording], ties: list[list[str]]) -> None:
    by_split: dict[str, dict[str, Recording]] = defaultdict(dict)
    for recording, own in zip(recordings, ties, strict=True):
        for what in own:
            by_split[what].setdefault(recording.split, recording)
    problems = []
    for what, examples in by_split.items():
        if len(examples) > 1:
            places = " and ".join(f"{split} ({one})" for split, one in examples.items())
            problems.append(f"{what} is in {places}")
    refuse(
        "The given splits leak: a model would be tested on what it was trained on. Put each group "
        "in one split, or leave the splits out. Without a group column, each file is a group",
        problems,
    )
