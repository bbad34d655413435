"""Which of the user's speakers, clappers and pieces each split has."""

import logging
import re

from sslbench.core.errors import UserError, refuse
from sslbench.core.grouping import first_connected
from sslbench.core.words import first_names
from sslbench.dataset.leaving_out import LeftOut, without
from sslbench.dataset.splitting import chosen_splits, partition
from sslbench.recipe.schema import Recipe
from sslbench.recipe.sounds import SoundsTable
from sslbench.simulation.sound_sets import SoundSet, group_member, sound_tables
from sslbench.sounds.corpus import Corpus, find_sounds

log = logging.getLogger(__name__)

_GROUPED_BY = {"folder": "one a folder", "file": "one a file"}
# Of `group_by`: the first word, all but the last word, and the first two characters.
_EXAMPLES = ("^([^-_ ]+)[-_ ]", "^(.+)[-_ ]", "^(..)")
_ADVICE = (
    "Add more, let files name the folder that holds one folder a speaker, "
    'set group_by = "file" under [[sounds]] if its files have nothing in common, or '
    "remove a split, as with --set splits.val=none."
)


def gather_sounds(recipe: Recipe, left_out: LeftOut) -> list[SoundSet]:
    """A set for each of `sound_tables`. A speaker is in one split, whichever tables hold them."""
    tables, splits = sound_tables(recipe), recipe.splits.named
    corpora, problems = {}, []
    for place, table in enumerate(tables):
        if not table.files:
            continue
        try:
            corpus = find_sounds(table.files, table.group_by)
            if len(splits) > 1:
                _refuse_loose(table.kind, corpus.loose)
            corpora[place] = corpus
        except UserError as error:
            problems.append(str(error))
    label_of = _shared_labels(list(corpora.values()))
    labels = {place: sorted({label_of[g] for g in c.groups}) for place, c in corpora.items()}
    what = {place: f"speakers or pieces of {tables[place].kind!r}" for place in corpora}
    chosen: dict[str, str] = {}
    if (named := recipe.splits.sounds) and not problems:
        chosen = chosen_splits(named.names, named.fold, label_of, "splits.sounds")
    split_of: dict[str, str] = {}

    def assign(own: list[str], by_split: dict[str, list[str]]) -> None:
        split_of.update(dict.fromkeys(own, "unused"))
        split_of.update({label: split for split in by_split for label in by_split[split]})

    for place, own in labels.items():
        try:
            by_split = partition(
                own,
                splits,
                recipe.seed,
                taken=split_of,
                chosen=chosen,
                what=what[place],
                advice=_ADVICE,
            )
            assign(own, by_split)
        except UserError as error:
            problems.append(str(error))
    refuse("Cannot use the recipe's sounds", problems)

    if left_out:
        gone = {
            label_of[name]
            for place, corpus in corpora.items()
            for name in corpus.groups
            if left_out.covers(group_member(tables[place], corpus, name))
        }
        for place, own in labels.items():
            by_split = {split: [g for g in own if split_of[g] == split] for split in splits}
            assign(own, without(by_split, gone, what[place]))

    sets = []
    for place, table in enumerate(tables):
        names = list(corpora[place].groups) if table.files else []
        pairs = [(label_of[name], name) for name in names]
        groups = {split: [p for p in pairs if split_of[p[0]] == split] for split in splits}
        if names:
            _report(table, names, groups)
        sets.append(SoundSet(table, corpora.get(place), groups))
    return sets


def _report(table: SoundsTable, names: list[str], groups: dict[str, list[tuple[str, str]]]) -> None:
    """Show the groups, as only the user can tell whether they are speakers or, say, words."""
    counts = {split: len(own) for split, own in groups.items()}
    if unused := len(names) - sum(counts.values()):
        counts["unused"] = unused
    log.info(
        "%s: %d groups, %s (%s): %s.",
        table.kind,
        len(names),
        _GROUPED_BY.get(table.group_by, f"by {table.group_by}"),
        first_names(names),
        ", ".join(f"{split} {count}" for split, count in counts.items()),
    )


def _refuse_loose(kind: str, loose: tuple[str, ...]) -> None:
    """Nothing tells whose these files are, so the user is asked, and shown what each way gives."""
    if not loose:
        return
    lines: dict[tuple[str, ...], str] = {}  # by the groups that they give, to show each way once
    for expression in _EXAMPLES:
        found = [match[1] for name in loose if (match := re.search(expression, name))]
        if len(found) == len(loose) and len(groups := tuple(sorted(set(found)))) > 1:
            lines.setdefault(groups, f"group_by = '{expression}'")
    lines[loose] = 'group_by = "file"'
    shown = "".join(
        f"\n      {line}  # makes {len(groups):,}: {first_names(groups)}"
        for groups, line in lines.items()
    )
    raise UserError(
        f"Files of {kind!r} lie in no speaker's folder, so one speaker could be in two splits. "
        "Say what a group is under [[sounds]]: a regular expression whose (group) is the speaker, "
        f'or "file" if the files have nothing in common. For example:{shown}'
    )


def _shared_labels(corpora: list[Corpus]) -> dict[str, str]:
    """A label for each group's name: the first of all that share a folder or a file with it."""
    identities: dict[str, list[str]] = {}
    for corpus in corpora:
        for name in corpus.groups:
            shared = corpus.identities(name) if len(corpora) > 1 else []
            identities.setdefault(name, []).extend(shared)
    names = sorted(identities)
    firsts = first_connected(identities[name] for name in names)
    return {name: names[first] for name, first in zip(names, firsts, strict=True)}
