"""Which recordings of noise, or which talkers for babble, each split has."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sslbench.core import seeds
from sslbench.core.errors import UserError, refuse
from sslbench.core.words import first_names
from sslbench.dataset.leaving_out import LeftOut, without
from sslbench.dataset.manifest import Member
from sslbench.dataset.splitting import partition
from sslbench.recipe.noise import NoiseTable
from sslbench.recipe.schema import Recipe
from sslbench.simulation.sound_sets import SoundSet
from sslbench.sounds import audio
from sslbench.sounds.corpus import Corpus, find_sounds

log = logging.getLogger(__name__)

_WHAT = "recordings of noise"
_MOST_NAMED = 20
_ADVICE = (
    'Add more, set group_by = "file" under [noise] if the files of one folder have nothing in '
    "common, or remove a split, as with --set splits.val=none."
)


@dataclass(frozen=True)
class NoiseFiles:
    """The user's recordings of noise, and the names of each split's groups."""

    corpus: Corpus
    groups: dict[str, list[str]]

    def members(self, seed: int, split: str) -> list[Member]:
        """The split's recordings."""
        return [_member(self.corpus, name) for name in self.groups[split]]

    def identity(self, split: str) -> object:
        """What a fingerprint must hold of the split's noise, beside the recipe."""
        return self.corpus.identity, self.groups[split]


@dataclass(frozen=True)
class Talkers:
    """Each split's speakers for babble, by their labels. With none, the voices are built in."""

    speakers: dict[str, dict[str, tuple[Corpus, str]]]

    def members(self, seed: int, split: str) -> list[Member]:
        """The split's built-in voices. The user's speakers are members as sounds already."""
        if self.speakers:
            return []
        name = f"built-in babble of {split}, seed {seed}"
        identity = f"{seeds.key('babble', split, seed):x}"
        return [Member(what="sounds", name=name, identities=[identity], unit="built-in voice")]

    def identity(self, split: str) -> object:
        """What a fingerprint must hold of the split's noise, beside the recipe."""
        return list(self.speakers.get(split, ()))


class NoiseSet(NamedTuple):
    """What a recipe's noise is made of. Steady noise needs neither part."""

    files: NoiseFiles | None = None
    talkers: Talkers | None = None

    @property
    def parts(self) -> list[NoiseFiles | Talkers]:
        """Those that it has."""
        return [part for part in (self.files, self.talkers) if part]


def gather_noise(
    recipe: Recipe, table: NoiseTable, sounds: list[SoundSet], left_out: LeftOut
) -> NoiseSet:
    """Find, check and split the recordings, and the talkers for babble."""
    files = None
    if table.files:
        corpus = find_sounds(table.files, table.group_by or "folder")
        _refuse_short(corpus.files, recipe.clip_s)
        files = NoiseFiles(corpus, _split_files(recipe, corpus, sounds, left_out))
    return NoiseSet(files, _talkers(recipe, max(table.babble), sounds) if table.babble else None)


def _member(corpus: Corpus, name: str) -> Member:
    return Member(what="sounds", name=name, identities=corpus.identities(name), unit="noise")


def _refuse_short(paths: list[Path], clip_s: float) -> None:
    """A loop would repeat within the clip, and silence after the file's end would bend the SNR."""
    short = []
    for path in paths:
        info = audio.probe(path)
        if info.frames < round(clip_s * info.sample_rate):
            short.append(f"{path} lasts {info.frames / info.sample_rate:.4g} s.")
    heading = f"Some noise is too short for a clip of {clip_s:g} s. Remove it, or lower clip_s"
    refuse(heading, short, _MOST_NAMED)


def _split_files(
    recipe: Recipe, corpus: Corpus, sounds: list[SoundSet], left_out: LeftOut
) -> dict[str, list[str]]:
    splits = recipe.splits.named
    played = {
        identity: split
        for own in sounds
        for split in splits
        for member in own.members(recipe.seed, split)
        for identity in member.identities
    }
    members = [_member(corpus, name) for name in corpus.groups]
    # A recording that sources play too stays in their split.
    taken = {m.name: played[i] for m in members for i in m.identities if i in played}
    groups = partition(corpus.groups, splits, recipe.seed, taken=taken, what=_WHAT, advice=_ADVICE)
    groups = without(groups, {member.name for member in members if left_out.covers(member)}, _WHAT)
    log.info("noise: %s.", "; ".join(f"{s} has {first_names(groups[s])}" for s in splits))
    return groups


def _talkers(recipe: Recipe, count: int, sounds: list[SoundSet]) -> Talkers:
    """The speakers of the recipe's own files of speech, if it has any."""
    speakers: dict[str, dict[str, tuple[Corpus, str]]] = {}
    for own in sounds:
        if own.corpus and own.table.kind == "speech":
            for split in recipe.splits.sizes:
                groups = {label: (own.corpus, name) for label, name in own.groups[split]}
                speakers.setdefault(split, {}).update(groups)
    if not speakers:
        log.info('babble: built-in voices, as no [[sounds]] of kind "speech" have files.')
    for split, talkers in speakers.items():
        others = len(talkers) - recipe.sources
        if others < 1:
            raise UserError(
                f"Too few speakers for babble: {split} has {len(talkers)}, and babble never holds "
                "a clip's own. Add more, or remove a split, as with --set splits.val=none."
            )
        if others < count:
            log.warning(
                "babble: %s has %d speakers beside a clip's own, so some of the %d talkers are "
                "one speaker saying different things.",
                split,
                others,
                count,
            )
    return Talkers(speakers)
