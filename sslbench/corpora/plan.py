"""The plan of a dataset that is cut from recordings."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from sslbench.acoustics.receivers.receiver import find_head, load_head, open_array
from sslbench.acoustics.response import horizontal_responses
from sslbench.corpora.survey import Take
from sslbench.dataset.manifest import Description, Member
from sslbench.dataset.plan import Clip
from sslbench.recipe.recordings import Recordings
from sslbench.sounds import audio
from sslbench.sounds.digests import digest

_CONTEXT_S = 0.02  # read on both sides of a clip, so that resampling leaves its edges true
_FADE_S = 0.005


class Excerpt(NamedTuple):
    """Where one clip lies in its take, in samples at the take's own rate."""

    take: Take
    start: int
    stop: int


@dataclass(frozen=True)
class Recorded:
    """A `Plan`. Each split's pieces are in order of file and time."""

    description: Description
    pieces: dict[str, list[Excerpt]]
    table: Recordings
    endless: bool = False

    @property
    def sizes(self) -> dict[str, int]:
        return {split: len(pieces) for split, pieces in self.pieces.items()}

    def responses(self) -> np.ndarray:
        rate, mics_m = self.description.sample_rate, self.description.receiver.mics_m
        return horizontal_responses(
            open_array(mics_m, rate) if mics_m else load_head(self.table.head or "kemar", rate)
        )

    def fingerprint(self, split: str) -> str:
        meaning = {"sample_rate", "samples", "field_of_view", "azimuths_deg", "receiver"}
        hashed = xxhash.xxh3_128(self.description.model_dump_json(include=meaning).encode())
        if self.table.head not in (None, "kemar", "sphere"):  # a file may change under its name
            hashed.update(self._head().identities[0].encode())
        for take, start, stop in self.pieces[split]:
            labels = take.entry.name, take.azimuth_deg, take.entry.kind, take.entry.group_name
            hashed.update(ascii((split, take.identity, start, stop, labels)).encode())
        return hashed.hexdigest()

    def members(self, split: str) -> list[Member]:
        """The split's groups, known by their files' bytes, and by their names in their folder."""
        entries = {piece.take.entry for piece in self.pieces[split]}
        others = (pieces for name, pieces in self.pieces.items() if name != split)
        elsewhere = {path for pieces in others for p in pieces for path in p.take.entry.paths}
        digests = {path: digest(str(path)) for path in {p for e in entries for p in e.paths}}
        folder = Path(self.table.folder).resolve()
        identities: dict[str, set[bytes]] = defaultdict(set)
        for entry in entries:
            own = identities[entry.group_name]
            for path in entry.paths:
                if path not in elsewhere:  # else the file's spans lie in several splits
                    own.add(digests[path])
                if entry.spanned:
                    own.add(xxhash.xxh3_64_digest(digests[path] + repr(entry.start_s).encode()))
            if name := entry.speaker or entry.group:
                own.add(xxhash.xxh3_64_digest(os.fsencode(f"{folder}::{name}")))
        unit = "name" if any(entry.group or entry.speaker for entry in entries) else "file"
        members = [
            Member(what="sounds", name=name, identities=sorted(d[:6].hex() for d in own), unit=unit)
            for name, own in sorted(identities.items())
        ]
        return [*members, self._head()] if self.table.head else members

    def _head(self) -> Member:
        head = find_head(self.table.head or "kemar", self.description.sample_rate)
        return Member(what="heads", name=self.description.receiver.name, identities=[head.identity])

    def clips(self, split: str, start: int, stop: int) -> Iterator[Clip]:
        numbered = enumerate(self.pieces[split][start:stop], start)
        for track, run in groupby(numbered, lambda pair: pair[1].take.track):
            own, context = list(run), self._context(track.sample_rate)
            sounds = track.excerpts(
                (max(0, p.start - context), p.stop + context + 1) for _, p in own
            )
            for (index, piece), sound in zip(own, sounds, strict=True):
                labels = {
                    "clip_id": f"{split}-{index:06d}",
                    "azimuth_deg": piece.take.azimuth_deg,
                    "kind": piece.take.entry.kind or "recording",
                    "group": piece.take.entry.group_name,
                    "file": piece.take.entry.name,
                    "start_s": piece.start / track.sample_rate,
                }
                yield Clip(self._fitted(piece, sound, context), labels)

    def _context(self, rate: int) -> int:
        """A number of samples at `rate` that is a whole number at the dataset's rate as well."""
        step = rate // math.gcd(rate, self.description.sample_rate)
        return (
            0
            if rate == self.description.sample_rate
            else step * math.ceil(_CONTEXT_S * rate / step)
        )

    def _fitted(self, piece: Excerpt, sound: np.ndarray, context: int) -> np.ndarray:
        """A piece with its context, as a clip of the dataset's rate and length."""
        rate, target = piece.take.track.sample_rate, self.description.sample_rate
        if piece.start < context:
            sound = np.pad(sound, [(0, 0), (context - piece.start, 0)])
        file_goes_on = sound.shape[1] > context + piece.stop - piece.start
        length = min(
            self.description.samples, math.ceil((piece.stop - piece.start) * target / rate)
        )
        kept = audio.resample(sound, rate, target)[:, context * target // rate :][:, :length]
        clip = np.zeros((2, self.description.samples), np.float32)
        clip[:, : kept.shape[1]] = kept
        if file_goes_on and length < clip.shape[1] - 1:
            # A hard edge is a click in both ears at once, which would point straight ahead.
            fade = min(length, round(_FADE_S * target))
            clip[:, length - fade : length] *= np.cos(np.linspace(0, np.pi / 2, fade)) ** 2
        return clip
