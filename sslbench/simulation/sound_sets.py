"""Which voice, clapper or piece each source plays."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sslbench.acoustics.filters import SPEED_OF_SOUND
from sslbench.core import seeds
from sslbench.core.errors import UserError
from sslbench.dataset.manifest import Member
from sslbench.recipe.fields import extremes
from sslbench.recipe.schema import Recipe
from sslbench.recipe.sounds import SoundsTable
from sslbench.simulation.sampling import Sampler, shuffled_cycle
from sslbench.sounds.corpus import Corpus
from sslbench.sounds.synthetic import generate


@dataclass(frozen=True)
class Sound:
    """One source's dry sound: from the group `name` of a corpus, or else from a built-in voice."""

    table: SoundsTable
    label: str  # of its group
    key: int  # picks the utterance, train of claps or passage
    sample_rate: int
    frequency_hz: float  # NaN unless the recipe gives it
    corpus: Corpus | None = None
    name: str = ""
    voice_key: int = 0
    # Samples to make before and after the onset, however few are asked for. The passage that is
    # chosen depends on them, and a paired scene must play the same one at any distance or RT60.
    span: tuple[int, int] = (0, 0)

    def __call__(self, before: int, after: int) -> np.ndarray:
        """Its samples, float32 (before + after,), with sound at index `before`."""
        if self.table.duration_s is None:
            lead, rest = max(before, self.span[0]), max(after, self.span[1])
            return self._whole(lead, rest)[lead - before : lead + after]
        length = min(round(self.table.duration_s * self.sample_rate), after)
        return np.pad(self._whole(0, length), (before, after - length))

    def _whole(self, before: int, after: int) -> np.ndarray:
        rate = self.sample_rate
        if self.corpus:
            return self.corpus.excerpt(self.name, self.key, rate, before, after)
        pitch_hz = None if math.isnan(self.frequency_hz) else self.frequency_hz
        return generate(self.table.kind, self.voice_key, self.key, rate, before, after, pitch_hz)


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
        split = sampler.split
        given = getattr(self.table.groups, split)
        count = len(self.groups[split]) if self.corpus else self.table.groups.of(split)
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

    def members(self, seed: int, split: str) -> list[Member]:
        """The split's groups. Its built-in voices, which never run out, are one member."""
        if not self.corpus:
            name = f"built-in {self.table.kind} of {split}, seed {seed}"
            identity = f"{seeds.key(self.table.kind, split, seed):x}"
            return [Member(what="sounds", name=name, identities=[identity], unit="built-in voice")]
        return [group_member(self.table, self.corpus, name) for _, name in self.groups[split]]

    def sound(
        self, recipe: Recipe, split: str, group: int, slot: int, key: int, frequency_hz: float
    ) -> Sound:
        """The sound that `key` picks from the split's group with this number."""
        table, rate = self.table, recipe.sample_rate
        span = _span(recipe) if recipe.paired else (0, 0)
        if self.corpus:
            label, name = self.groups[split][group]
            return Sound(table, label, key, rate, frequency_hz, self.corpus, name, span=span)
        label = f"{table.kind}-{split}-{group}"
        voice_key = seeds.key(recipe.seed, split, group, slot)
        return Sound(table, label, key, rate, frequency_hz, voice_key=voice_key, span=span)


def _span(recipe: Recipe) -> tuple[int, int]:
    """More samples than any clip of the recipe takes from before a sound's onset, and after it."""
    flight_s = extremes(recipe.source.distance_m)[1] / SPEED_OF_SOUND
    before_s, after_s = 0.4 * recipe.clip_s + 0.5, recipe.clip_s + flight_s + 0.1
    return round(before_s * recipe.sample_rate), round(after_s * recipe.sample_rate)


def sound_tables(recipe: Recipe) -> list[SoundsTable]:
    """The targets' tables and then the interferers'."""
    return recipe.sounds + recipe.interferers.sounds if recipe.interferers else recipe.sounds


def group_member(table: SoundsTable, corpus: Corpus, group: str) -> Member:
    """A group of files, as a manifest records it."""
    unit = table.group_by if table.group_by in ("folder", "file") else "name"
    return Member(what="sounds", name=group, identities=corpus.identities(group), unit=unit)


def other_speakers(
    sets: list[SoundSet], split: str, table: np.ndarray, group: np.ndarray, present: np.ndarray
) -> np.ndarray:
    """`group`, moved on to the next group wherever a clip would mix a speaker with themself.

    The arrays are shaped (clip, source), and `table` counts `sets`. Built-in voices are new
    for each source anyway.
    """
    group, speaker = group.copy(), np.full(group.shape, -1)
    for slot in range(group.shape[1]):
        for number, sounds in enumerate(sets):
            if not sounds.corpus:
                continue
            speakers = sounds.speakers[split]
            rows = np.flatnonzero(present[:, slot] & (table[:, slot] == number))
            for _ in speakers:
                speaker[rows, slot] = speakers[group[rows, slot]]
                rows = rows[(speaker[rows, :slot] == speaker[rows, slot, None]).any(axis=1)]
                if len(rows) == 0:
                    break
                group[rows, slot] = (group[rows, slot] + 1) % len(speakers)
            else:
                removal = f", or remove the split with --set splits.{split}=none"
                raise UserError(
                    f"Too few speakers or pieces of {sounds.table.kind!r}: {split} has "
                    f"{len(set(speakers.tolist()))}, so a clip of several sources would mix one "
                    f"with itself. Add more{removal if split == 'val' else ''}."
                )
    return group
