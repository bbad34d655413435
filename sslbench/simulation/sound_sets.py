"""Which voices, clappers and pieces each split has, and which of them a clip plays."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from sslbench.core import seeds
from sslbench.core.errors import UserError, refuse
from sslbench.dataset.manifest import Member
from sslbench.dataset.overlap import first_names
from sslbench.dataset.splitting import partition
from sslbench.recipe.schema import Recipe, SoundsTable
from sslbench.simulation.leaving_out import LeftOut, without
from sslbench.simulation.sampling import Sampler, shuffled_cycle
from sslbench.sounds.corpus import Corpus, find_sounds
from sslbench.sounds.synthetic import generate

log = logging.getLogger(__name__)

_GROUPED_BY = {"folder": "one a folder", "file": "one a file"}
# Of `group_by`: the first word, all but the last word, and the first two characters.
_EXAMPLES = ("^([^-_ ]+)[-_ ]", "^(.+)[-_ ]", "^(..)")


@dataclass(frozen=True)
class SoundSet:
    """One `[[sounds]]` table. With files, each split has its groups' (label, name) pairs."""

    table: SoundsTable
    corpus: Corpus | None
    groups: dict[str, list[tuple[str, str]]]

    def choose(
        self, sampler: Sampler, room: np.ndarray, rooms: int | None, slot: int
    ) -> np.ndarray:
        """The number of each clip's group, given its room's number among `rooms`.

        Where there are groups enough, each room has groups of its own, so that a room with its
        sounds is one independent block.
        """
        key = sampler.key("group", self.table.kind)
        given = getattr(self.table.groups, sampler.split)
        count = (
            len(self.groups[sampler.split]) if self.corpus else self.table.groups.of(sampler.split)
        )
        if count is None:
            return sampler.index
        if rooms is None or rooms == 1:
            group = shuffled_cycle(key, sampler.index, count)
        elif count < rooms and (self.corpus or given):
            group = shuffled_cycle(key, room, count)
        else:
            own = np.maximum((count - room + rooms - 1) // rooms, 1)
            group = room + rooms * (seeds.keys(key, sampler.index) % own)
        if not self.corpus:
            return group
        step = 1 + seeds.keys(key + 1, sampler.index) % max(1, (count - 1) // 3)
        return (group + slot * step) % count

    @cached_property
    def speakers(self) -> dict[str, np.ndarray]:
        """A number for each group of each split: the same for one speaker in any table."""
        return {
            split: np.array([seeds.key(label) for label, _ in groups])
            for split, groups in self.groups.items()
        }

    def label(self, split: str, group: int) -> str:
        return self.groups[split][group][0] if self.corpus else f"{self.table.kind}-{split}-{group}"

    def members(self, seed: int, split: str) -> list[Member]:
        """The split's groups. Its built-in voices, which never run out, are one member."""
        if not self.corpus:
            name = f"built-in {self.table.kind} of {split}, seed {seed}"
            identity = f"{seeds.key(self.table.kind, split, seed):x}"
            return [Member(what="sounds", name=name, identities=[identity], unit="built-in voice")]
        return [_member(self.table, self.corpus, name) for _, name in self.groups[split]]

    def sound(
        self, recipe: Recipe, split: str, group: int, slot: int, key: int, frequency_hz: float
    ) -> Callable[[int, int], np.ndarray]:
        """What gives the dry sound: see `Emitter.sound`."""
        rate = recipe.sample_rate
        if self.corpus:
            whole = partial(self.corpus.excerpt, self.groups[split][group][1], key, rate)
        else:
            voice = seeds.key(recipe.seed, split, group, slot)
            pitch = None if np.isnan(frequency_hz) else frequency_hz
            whole = partial(generate, self.table.kind, voice, key, rate, frequency_hz=pitch)
        if self.table.duration_s is None:
            return whole
        return partial(_cut, whole, round(self.table.duration_s * rate))


def _cut(whole: Callable[[int, int], np.ndarray], most: int, before: int, after: int) -> np.ndarray:
    sound = np.zeros(before + after, np.float32)
    sound[before : before + most] = whole(0, min(most, after))
    return sound


def _member(table: SoundsTable, corpus: Corpus, group: str) -> Member:
    unit = table.group_by if table.group_by in _GROUPED_BY else "name"
    return Member(what="sounds", name=group, identities=corpus.identities(group), unit=unit)


def other_speakers(
    supplies: list[SoundSet], split: str, sound: np.ndarray, group: np.ndarray, present: np.ndarray
) -> np.ndarray:
    """`group`, moved on to the next group wherever a clip would mix a speaker with themself.

    The arrays are shaped (clip, source), and `sound` counts `supplies`. Built-in voices are new
    for each source anyway.
    """
    group, speaker = group.copy(), np.full(group.shape, -1)
    for slot in range(group.shape[1]):
        for number, supply in enumerate(supplies):
            if not supply.corpus:
                continue
            speakers = supply.speakers[split]
            rows = np.flatnonzero(present[:, slot] & (sound[:, slot] == number))
            for _ in speakers:
                speaker[rows, slot] = speakers[group[rows, slot]]
                rows = rows[(speaker[rows, :slot] == speaker[rows, slot, None]).any(axis=1)]
                if len(rows) == 0:
                    break
                group[rows, slot] = (group[rows, slot] + 1) % len(speakers)
            else:
                removal = f", or remove the split with --set splits.{split}=none"
                raise UserError(
                    f"Too few speakers or pieces of {supply.table.kind!r}: {split} has "
                    f"{len(set(speakers.tolist()))}, so a clip of several sources would mix one "
                    f"with itself. Add more{removal if split == 'val' else ''}."
                )
    return group


def gather_sounds(recipe: Recipe, left_out: LeftOut) -> list[SoundSet]:
    """The targets' sounds and then the interferers', with the files' groups dealt into splits."""
    tables = recipe.sounds + (recipe.interferers.sounds if recipe.interferers else [])
    splits, corpora, problems = recipe.splits.dealt, {}, []
    for place, table in enumerate(tables):
        try:
            if table.files:
                corpora[place] = find_sounds(table.files, table.group_by)
                if len(splits) > 1:
                    _refuse_loose(table.kind, corpora[place].loose)
        except UserError as error:
            problems.append(str(error))
            corpora.pop(place, None)
    labels = _shared_labels(corpora)
    split_of: dict[str, str] = {}
    for place, label_of in labels.items():
        own = sorted(set(label_of.values()))
        try:
            dealt = partition(
                own,
                splits,
                recipe.seed,
                taken=split_of,
                what=f"speakers or pieces of {tables[place].kind!r}",
                advice="Add more, let files name the folder that holds one folder a speaker, "
                'set group_by = "file" under [[sounds]] if its files have nothing in common, or '
                "remove a split, as with --set splits.val=none.",
            )
        except UserError as error:
            problems.append(str(error))
            continue
        split_of |= dict.fromkeys(own, "unused") | _split_of(dealt)
    refuse("Cannot use the recipe's sounds", problems)

    if left_out:
        gone = {
            label
            for place, label_of in labels.items()
            for name, label in label_of.items()
            if left_out.covers(_member(tables[place], corpora[place], name))
        }
        for place, label_of in labels.items():
            own = sorted(set(label_of.values()))
            dealt = {split: [g for g in own if split_of[g] == split] for split in splits}
            kept = without(dealt, gone, f"speakers or pieces of {tables[place].kind!r}")
            split_of |= dict.fromkeys(own, "unused") | _split_of(kept)

    supplies = []
    for place, table in enumerate(tables):
        pairs = [(label, name) for name, label in labels.get(place, {}).items()]
        groups = {split: [p for p in pairs if split_of[p[0]] == split] for split in splits}
        if pairs:
            _report(table, [name for _, name in pairs], groups)
        supplies.append(SoundSet(table, corpora.get(place), groups))
    return supplies


def _split_of(dealt: dict[str, list[str]]) -> dict[str, str]:
    return {label: split for split, labels in dealt.items() for label in labels}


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


def _shared_labels(corpora: dict[int, Corpus]) -> dict[int, dict[str, str]]:
    """A label for each group of each corpus: one for all that share a name, folder or file."""
    leader: dict[str, str] = {}
    owner: dict[str, str] = {}

    def find(name: str) -> str:
        while leader.get(name, name) != name:
            name = leader[name]
        return name

    for corpus in corpora.values() if len(corpora) > 1 else ():
        for name in corpus.groups:
            for identity in corpus.identities(name):
                first, second = sorted([find(owner.setdefault(identity, name)), find(name)])
                leader[second] = first
    return {place: {g: find(g) for g in corpus.groups} for place, corpus in corpora.items()}
