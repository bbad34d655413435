"""The plan of a dataset that is cut from recordings."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from sslbench.acoustics.receivers.choosing import BUILT_IN_HEADS
from sslbench.acoustics.receivers.description import Receiver
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.core.positions import Positions
from sslbench.corpora import frames
from sslbench.corpora.label_check import convert
from sslbench.corpora.survey import Take
from sslbench.dataset.manifest import Description, Member
from sslbench.dataset.plan import Clip
from sslbench.recipe.recordings import Recordings
from sslbench.sounds import audio
from sslbench.sounds.digests import digest

_CONTEXT_S = 0.02  # read on both sides of a clip, so that resampling leaves its edges true
_FADE_S = 0.005


def _plain(label: Any) -> Any:
    return label.tolist() if isinstance(label, np.ndarray) else label


class Excerpt(NamedTuple):
    """Where one clip lies in its take, in samples at the take's own rate."""

    take: Take
    start: int
    stop: int

    @property
    def length_s(self) -> float:
        """How long it lasts, to a sample; each frame of its `positions` fits whole in that."""
        rate, frame_s = self.take.file.sample_rate, self.take.recording.frame_s
        if not frame_s:
            return (self.stop - self.start) / rate
        count = frames.frames_in(self.stop - self.start + 1, frame_s * rate)
        return max((self.stop - self.start) / rate, round(count * frame_s, 9))

    @property
    def positions(self) -> Positions:
        """The clip's (frame, source). A still source is where it is throughout its take."""
        if not (frame_s := self.take.recording.frame_s):
            return self.take.positions
        hop = frame_s * self.take.file.sample_rate
        first, count = round(self.start / hop), frames.frames_in(self.stop - self.start + 1, hop)
        return frames.window(self.take.positions, first, first + count)


@dataclass(frozen=True)
class Recorded:
    """A `Plan`. Each split's pieces are in order of file and time."""

    description: Description
    pieces: dict[str, list[Excerpt]]
    table: Recordings
    receiver: Receiver
    sources: int = 1  # the most in any clip
    uncut: bool = False  # each recording is one clip
    endless: bool = False

    @property
    def sizes(self) -> dict[str, int]:
        return {split: len(pieces) for split, pieces in self.pieces.items()}

    def responses(self) -> np.ndarray:
        return self.receiver.horizontal_responses(self.description.sample_rate)

    def tables(self) -> ReceiverTables:
        return self.receiver.tables(self.description.sample_rate)

    def fingerprint(self, split: str) -> str:
        meaning = {"sample_rate", "samples", "field_of_view", "azimuths_deg", "receiver"}
        recipe = self.description.recipe
        if "scored" in recipe:
            meaning.add("scored")
        if self.description.frame_s:
            meaning.add("frame_s")
        facts = self.description.model_dump_json(include=meaning)
        hashed = xxhash.xxh3_128(facts.encode())
        if "receiver" in recipe:
            hashed.update(self.receiver.identity.encode())
        elif self.table.head not in (None, *BUILT_IN_HEADS):  # a file may change under its name
            hashed.update(self._head().identities[0].encode())
        for piece in self.pieces[split]:
            take, start, stop = piece
            labels = take.recording.name, *map(_plain, self._labels(piece).values())
            hashed.update(ascii((split, take.identity, start, stop, labels)).encode())
        return hashed.hexdigest()

    def members(self, split: str) -> list[Member]:
        """The split's groups, known by their files' bytes, and by their names in their folder."""
        recordings = {piece.take.recording for piece in self.pieces[split]}
        others = (pieces for name, pieces in self.pieces.items() if name != split)
        elsewhere = {path for pieces in others for p in pieces for path in p.take.recording.paths}
        paths = {path for recording in recordings for path in recording.paths}
        digests = {path: digest(str(path)) for path in paths}
        folder = Path(self.table.folder).resolve()
        identities: dict[str, set[bytes]] = defaultdict(set)
        for recording in recordings:
            own = identities[recording.group_name]
            for path in recording.paths:
                if path not in elsewhere:  # else the file's spans lie in several splits
                    own.add(digests[path])
                if recording.spanned:
                    own.add(xxhash.xxh3_64_digest(digests[path] + repr(recording.start_s).encode()))
            if name := recording.speaker or recording.group:
                own.add(xxhash.xxh3_64_digest(os.fsencode(f"{folder}::{name}")))
        unit = (
            "name"
            if any(recording.group or recording.speaker for recording in recordings)
            else "file"
        )
        members = [
            Member(what="sounds", name=name, identities=sorted(d[:6].hex() for d in own), unit=unit)
            for name, own in sorted(identities.items())
        ]
        return [*members, self._head()] if self.names_head else members

    @property
    def names_head(self) -> bool:
        """Whether the recordings are of a head that is known."""
        info = self.description.receiver
        return info.kind == "head" and not info.assumed

    @cached_property
    def _has_padding(self) -> bool:
        """Whether any clip ends in zeros, which its frames' scores must leave out."""
        full_s = (self.description.samples - 1) / self.description.sample_rate
        return any(piece.length_s < full_s for own in self.pieces.values() for piece in own)

    def _labels(self, piece: Excerpt) -> dict[str, Any]:
        """What is known of a clip's sources. The fingerprint hashes their order."""
        recording, whole, by_frame = piece.take.recording, piece.positions, {}
        if recording.frame_s:
            clip_s = self.description.samples / self.description.sample_rate
            shape = frames.frames_in(clip_s, recording.frame_s), self.sources
            by_frame = frames.padded(whole, shape).columns()
            if self._has_padding:
                by_frame["length_s"] = np.array(min(piece.length_s, clip_s))
            whole = self._middle(piece)
        where = {name: column.tolist() for name, column in whole.columns().items()}
        names = {"kind": recording.kind, "group": recording.group_name}
        return {**where, **names, **by_frame, **dict(recording.conditions)}

    def _middle(self, piece: Excerpt) -> Positions:
        """A clip's one label beside those by frame: as given, if every recording is one clip."""
        given, middle = piece.take.recording.middle, frames.middle(piece.positions)
        if not (given and self.uncut):
            return middle
        given = replace(given, azimuth_deg=convert(given.azimuth_deg, self.table))
        return Positions.of(middle.columns() | given.columns())

    def _head(self) -> Member:
        head = self.receiver
        return Member(what="heads", name=head.info.name, identities=[head.identity or ""])

    def clips(self, split: str, start: int, stop: int) -> Iterator[Clip]:
        numbered = enumerate(self.pieces[split][start:stop], start)
        for file, run in groupby(numbered, lambda pair: pair[1].take.file):
            own, context = list(run), self._context(file.sample_rate)
            sounds = file.excerpts(
                (max(0, p.start - context), p.stop + context + 1) for _, p in own
            )
            for (index, piece), sound in zip(own, sounds, strict=True):
                labels = {
                    "clip_id": f"{split}-{index:06d}",
                    **self._labels(piece),
                    "kind": piece.take.recording.kind or "recording",
                    "file": piece.take.recording.name,
                    "start_s": piece.start / file.sample_rate,
                }
                yield Clip(self._fitted(piece, sound, context), labels)

    def _context(self, rate: int) -> int:
        """A number of samples at `rate` that is a whole number at the dataset's rate as well."""
        if rate == self.description.sample_rate:
            return 0
        step = rate // math.gcd(rate, self.description.sample_rate)
        return step * math.ceil(_CONTEXT_S * rate / step)

    def _fitted(self, piece: Excerpt, sound: np.ndarray, context: int) -> np.ndarray:
        """A piece with its context, as a clip of the dataset's rate and length."""
        rate, target = piece.take.file.sample_rate, self.description.sample_rate
        if piece.start < context:
            sound = np.pad(sound, [(0, 0), (context - piece.start, 0)])
        file_goes_on = sound.shape[1] > context + piece.stop - piece.start
        length = min(
            self.description.samples, math.ceil((piece.stop - piece.start) * target / rate)
        )
        kept = audio.resample(sound, rate, target)[:, context * target // rate :][:, :length]
        clip = np.zeros((len(sound), self.description.samples), np.float32)
        clip[:, : kept.shape[1]] = kept
        if file_goes_on and length < clip.shape[1] - 1:
            # A hard edge is a click in both ears at once, which would point straight ahead.
            fade = min(length, round(_FADE_S * target))
            clip[:, length - fade : length] *= np.cos(np.linspace(0, np.pi / 2, fade)) ** 2
        return clip
