"""The chosen channels of a recording, read in bounded memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from sslbench.core import limits
from sslbench.core.errors import UserError
from sslbench.corpora import polarity
from sslbench.recipe.recordings import LabelledFiles
from sslbench.sounds import audio


@dataclass(frozen=True)
class AudioFile:
    """Channels, left first, of one file or of several that hold one each."""

    paths: tuple[Path, ...]
    channels: tuple[int, ...]
    sample_rate: int
    lossy: bool
    invert_channel: int | None = None
    gains: tuple[float, ...] = ()  # one for each of the file's channels

    def blocks(self, size: int) -> Iterator[np.ndarray]:
        """All of it, as float32 (channel, `size`) pieces."""
        for parts in zip(*(audio.blocks(path, size) for path in self.paths), strict=False):
            yield self._chosen(parts)

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Float32 (channel, sample)."""
        return self._chosen([audio.read(path, start, stop) for path in self.paths])

    def excerpts(self, spans: Iterable[tuple[int, int]]) -> Iterator[np.ndarray]:
        """`read` for spans whose starts rise. A lossy file is decoded once, not once for each."""
        if not self.lossy:
            yield from (self.read(start, stop) for start, stop in spans)
            return
        blocks = self.blocks(audio.BLOCK)
        held: list[np.ndarray] = []
        first = 0  # the number of the block held first
        for start, stop in spans:
            while True:
                if held and (first + 1) * audio.BLOCK <= start:
                    held, first = held[1:], first + 1
                elif (first + len(held)) * audio.BLOCK >= stop:
                    break
                elif (block := next(blocks, None)) is not None:
                    held.append(block)
                else:
                    break
            offset = first * audio.BLOCK
            empty = np.empty((len(self.channels), 0), np.float32)
            yield np.concatenate([empty, *held], axis=1)[:, start - offset : stop - offset]

    def identity(self) -> str:
        """A hash of the files' bytes and the choice of channels; decoders differ by machine."""
        digest = xxhash.xxh3_128(repr(self.channels).encode())
        if self.invert_channel is not None:
            digest.update(f"inverted {self.invert_channel}".encode())
        for path in self.paths:
            with path.open("rb") as file:
                while chunk := file.read(2**20):
                    digest.update(chunk)
        return digest.hexdigest()

    def _chosen(self, parts: Iterable[np.ndarray]) -> np.ndarray:
        parts = list(parts)
        length = min(part.shape[1] for part in parts)
        whole = parts[0] if len(parts) == 1 else np.concatenate([p[:, :length] for p in parts])
        if len(self.gains) == len(whole):
            whole = whole * np.array(self.gains, np.float32)[:, None]
        if self.channels != tuple(range(len(whole))):
            whole = whole[list(self.channels)]
        if self.invert_channel is None:
            return whole
        return whole * polarity.signs(self.channels, self.invert_channel, str(self.paths[0]))


def open_audio_file(paths: tuple[Path, ...], table: LabelledFiles) -> AudioFile:
    """Check the headers of one file, or of a left and a right one."""
    first, *others = infos = [audio.probe(path) for path in paths]
    if others and (first != others[0] or first.channels != 1):
        found = " and ".join(
            f"{i.channels} × {i.frames:,} samples at {i.sample_rate:,} Hz" for i in infos
        )
        raise UserError(
            f"{paths[0]} and {paths[1].name}: found {found}; expected two mono files of one "
            "length, rate and format."
        )
    if first.sample_rate < limits.MIN_SAMPLE_RATE:
        raise UserError(
            f"{paths[0]}: its rate is {first.sample_rate} Hz; expected at least "
            f"{limits.MIN_SAMPLE_RATE:,} Hz."
        )
    channels = choose_channels(str(paths[0]), first.channels * len(paths), table)
    return AudioFile(paths, channels, first.sample_rate, first.lossy, table.invert_channel)


def choose_channels(where: str, count: int, table: LabelledFiles) -> tuple[int, ...]:
    """Which of a file's `count` channels to keep, in their new order."""
    if count == 1:
        raise UserError(
            f"{where}: it is mono; expected a left and a right channel. If each ear has its own "
            "file, put {ear} in the pattern or a file_right column in the sheet."
        )
    channels = tuple(table.channels or range(count))
    if max(channels) >= count:
        raise UserError(
            f"{where}: it has no channel {max(channels)}. Channels are counted from 0, so choose "
            f"from 0 to {count - 1}."
        )
    if table.swap_channels and len(channels) > 2:
        raise UserError(
            f"{where}: of {len(channels)} channels, no two can be swapped unnamed. Give all in "
            "their right order with --channels (in a recipe, channels)."
        )
    if len(channels) > limits.MAX_CHANNELS:
        raise UserError(f"{where}: it has {count} channels; choose at most {limits.MAX_CHANNELS}.")
    return channels[::-1] if table.swap_channels else channels
