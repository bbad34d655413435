"""The plan of a dataset that is cut from recordings."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import xxhash

from sslbench.acoustics.receivers import load_head, open_array
from sslbench.acoustics.response import horizontal_responses
from sslbench.dataset.manifest import Description
from sslbench.making.plan import Clip
from sslbench.recordings.survey import Take
from sslbench.sounds import audio

_CONTEXT_S = 0.02  # read on both sides of a clip, so that resampling leaves its edges true
_FADE_S = 0.005


class Piece(NamedTuple):
    """Where one clip lies in its take, in samples at the take's own rate."""

    take: Take
    group: str
    start: int
    stop: int


@dataclass(frozen=True)
class Recorded:
    """A `Plan`. Each split's pieces are in order of file and time; `head` is a name or a file."""

    description: Description
    pieces: dict[str, list[Piece]]
    head: str
    endless: bool = False

    @property
    def sizes(self) -> dict[str, int]:
        return {split: len(pieces) for split, pieces in self.pieces.items()}

    def responses(self) -> np.ndarray:
        rate, mics_m = self.description.sample_rate, self.description.receiver.mics_m
        return horizontal_responses(
            open_array(mics_m, rate) if mics_m else load_head(self.head, rate)
        )

    def fingerprint(self, split: str) -> str:
        meaning = {"sample_rate", "samples", "field_of_view", "azimuths_deg", "receiver"}
        digest = xxhash.xxh3_128(self.description.model_dump_json(include=meaning).encode())
        for take, group, start, stop in self.pieces[split]:
            labels = take.entry.name, take.azimuth_deg, take.entry.kind, group
            digest.update(ascii((split, take.identity, start, stop, labels)).encode())
        return digest.hexdigest()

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
                    "group": piece.group,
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

    def _fitted(self, piece: Piece, sound: np.ndarray, context: int) -> np.ndarray:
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
