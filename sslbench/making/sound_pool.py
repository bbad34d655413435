"""Which voices, clappers and pieces each split has, and which of them a clip plays."""

import logging
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from sslbench import seeds
from sslbench.dataset.manifest import Member
from sslbench.errors import UserError, refuse
from sslbench.making.sampling import Sampler, shuffled_cycle
from sslbench.making.splitting import partition
from sslbench.recipe.schema import Recipe, Sounds
from sslbench.sounds.audio import SUFFIXES
from sslbench.sounds.corpus import Corpus, find_sounds
from sslbench.sounds.finding import suffix
from sslbench.sounds.synthetic import generate

log = logging.getLogger(__name__)

_FIRST_WORD = re.compile(r"^([^-_ ]+)[-_ ]")


@dataclass(frozen=True)
class Supply:
    """One `[[sounds]]` table. With files, each split has its groups' (label, name) pairs."""

    table: Sounds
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
        return (group + slot * step) % count  # further sources are other speakers

    def label(self, split: str, group: int) -> str:
        return self.groups[split][group][0] if self.corpus else f"{self.table.kind}-{split}-{group}"

    def members(self, seed: int, split: str) -> list[Member]:
        """The split's groups. Its built-in voices, which never run out, are one member."""
        if not self.corpus:
            name = f"built-in {self.table.kind} of {split}, seed {seed}"
            identity = f"{seeds.key(self.table.kind, split, seed):x}"
            return [Member(what="sounds", name=name, identities=[identity], unit="built-in voice")]
        unit = self.table.group_by if self.table.group_by in ("folder", "file") else "name"
        return [
            Member(what="sounds", name=name, identities=self.corpus.identities(name), unit=unit)
            for _, name in self.groups[split]
        ]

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


def gather_sounds(recipe: Recipe) -> list[Supply]:
    """The targets' sounds and then the interferers', with the files' groups dealt into splits."""
    tables = recipe.sounds + (recipe.interferers.sounds if recipe.interferers else [])
    splits, corpora, problems = recipe.splits.dealt, {}, []
    for place, table in enumerate(tables):
        try:
            if table.files:
                corpora[place] = find_sounds(table.files, table.group_by)
                if len(splits) > 1 and table.group_by == "folder":
                    problems += _side_by_side(table.kind, corpora[place])
        except UserError as error:
            problems.append(str(error))
    labels = _shared_labels(corpora)
    taken: dict[str, str] = {}
    supplies = []
    for place, table in enumerate(tables):
        label_of = labels.get(place, {})
        try:
            dealt = partition(
                sorted(set(label_of.values())),
                splits if label_of else [],
                recipe.seed,
                taken=taken,
                what=f"speakers or pieces of {table.kind!r}",
                advice="Add more, let files name the folder that holds one folder a speaker, or "
                'set group_by = "file" under [[sounds]] if its files have nothing in common.',
            )
        except UserError as error:
            problems.append(str(error))
            continue
        taken |= {label: split for split, members in dealt.items() for label in members}
        groups = {
            split: [(label, name) for name, label in label_of.items() if taken[label] == split]
            for split in dealt
        }
        if len(dealt) > 1:
            shares = ", ".join(f"{split} {len(dealt[split])}" for split in splits)
            log.info("%s: groups such as %r are dealt: %s.", table.kind, min(label_of), shares)
        supplies.append(Supply(table, corpora.get(place), groups))
    refuse("Cannot use the recipe's sounds", problems)
    return supplies


def _side_by_side(kind: str, corpus: Corpus) -> list[str]:
    """The problem, if files that would each be a group are named like several speakers' takes."""
    loose = [group for group in corpus.groups if suffix(group) in SUFFIXES]
    words = Counter(found[1] for name in loose if (found := _FIRST_WORD.match(name)))
    shared = [word for word, count in words.items() if count > 1]
    if len(shared) < 2 or 2 * sum(words[word] for word in shared) <= len(loose):
        return []
    return [
        f"The files of {kind!r} lie in one folder, and many begin alike ({shared[0]!r}, "
        f"{shared[1]!r}), so one speaker could be in two splits. Say what a group is under "
        f"[[sounds]]: group_by = '{_FIRST_WORD.pattern}' for that first word, another regular "
        'expression, or "file" if the files have nothing in common.'
    ]


def _shared_labels(corpora: dict[int, Corpus]) -> dict[int, dict[str, str]]:
    """A label for each group of each corpus: one for all that share a name, folder or file."""
    leader: dict[str, str] = {}
    owner: dict[str | int, str] = {}

    def find(name: str) -> str:
        while leader.get(name, name) != name:
            name = leader[name]
        return name

    for corpus in corpora.values() if len(corpora) > 1 else ():
        for name in corpus.groups:
            for mark in corpus.marks(name):
                first, second = sorted([find(owner.setdefault(mark, name)), find(name)])
                leader[second] = first
    return {place: {g: find(g) for g in corpus.groups} for place, corpus in corpora.items()}
