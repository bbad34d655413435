"""Decoding MP3, M4A, chained Ogg and the like with PyAV, from a file's start to its true end.

Only `sounds.audio` imports this, and only when it meets such a file: FFmpeg is slow to load.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from sslbench.core.errors import UserError
from sslbench.sounds import faults

# FFmpeg also knows playlists, which would make it open other files and addresses.
_FORMATS = "aac,ac3,aiff,amr,ape,asf,caf,flac,matroska,mov,mp3,ogg,wav,wv"
_OGG_ORDER = ("FL", "FC", "FR", "SL", "SR", "BL", "BR", "BC", "LFE")
_SLACK_S = 0.1  # encoders pad a sound's ends
_MP3_PADDING = 3 * 1152  # samples: more than an encoder adds at both ends together


def probe(path: Path) -> tuple[int, int, int]:
    """The sample rate, the number of channels, and about how many samples each holds."""
    with _open(path) as container:
        first = next(_frames(container, path), None)  # a header's rate may not be the decoder's
    if first is None:
        raise faults.empty(path)
    with _open(path) as container:
        seconds = sum(_seconds(packet) for packet in _packets(container, path))
    if not seconds:
        raise faults.empty(path)
    return first.sample_rate, len(first.layout.channels), round(seconds * first.sample_rate)


def mp3_outlasts(path: Path, samples: int) -> bool:
    """Whether an MP3 decodes to more than `samples` a channel. It is not decoded to find out."""
    with _open(path) as container:
        stream = container.streams.audio[0]
        seconds = sum(_seconds(packet) for packet in _packets(container, path))
        trimmed = _MP3_PADDING if stream.start_time else 0
        return round(seconds * stream.codec_context.sample_rate) - trimmed > samples


def decode(path: Path, size: int) -> Iterator[tuple[int, np.ndarray]]:
    """All of it as float32 (sample, channel) pieces of `size` or less, each after its place."""
    position = 0
    for piece in _pieces(path, size):
        yield position, piece
        position += len(piece)
    if not position:
        raise faults.empty(path)


def _pieces(path: Path, size: int) -> Iterator[np.ndarray]:
    with _open(path) as container:
        # Interleaved floats, in pieces of one size. Neither the rate nor the channels change.
        converter = av.AudioResampler("flt", frame_size=size)
        order, form = [], None
        for frame in _frames(container, path):
            if form is None:
                order, form = _stored_order(container, frame), _form(frame)
            if _form(frame) != form:
                raise UserError(
                    f"{path}: it changes from {form} to {_form(frame)} on the way. Convert it "
                    "(ffmpeg -i FILE NEW.flac), or cut it into its parts."
                )
            frame.pts = None  # each link of a chained file has its own clock
            yield from (_samples(piece, order) for piece in converter.resample(frame))
        yield from (_samples(piece, order) for piece in converter.resample(None))


@contextmanager
def _open(path: Path) -> Iterator[InputContainer]:
    with path.open("rb") as file:
        try:
            container = av.open(file, "r", container_options={"format_whitelist": _FORMATS})
        except (av.FFmpegError, OSError) as error:
            raise faults.unreadable(path) from error
        with container:
            if not container.streams.audio:
                raise faults.unreadable(path)
            try:
                yield container
            except av.FFmpegError as error:
                raise faults.damaged(path) from error


def _packets(container: InputContainer, path: Path) -> Iterator[av.Packet]:
    stream, seconds = container.streams.audio[0], 0.0
    for packet in container.demux(stream):
        seconds += _seconds(packet)
        yield packet
    # Elsewhere the duration is a guess from the bit rate. An MP3 that states its encoder's delay,
    # as its start time, states its length too.
    name = container.format.name
    stated = name.startswith(("mov", "flac")) or (name == "mp3" and stream.start_time)
    if not (stated and stream.duration and stream.time_base):
        return
    if seconds + _SLACK_S < stream.duration * stream.time_base:
        raise faults.damaged(path)


def _frames(container: InputContainer, path: Path) -> Iterator[av.AudioFrame]:
    """What follows the last sound may be junk or tags; junk before more sound is damage."""
    gap = False
    for packet in _packets(container, path):
        try:
            frames = container.streams.audio[0].decode(packet)
        except av.InvalidDataError:
            gap = True
            continue
        if gap and frames:
            raise faults.damaged(path)
        yield from frames


def _seconds(packet: av.Packet) -> float:
    return float(packet.duration * packet.time_base) if packet.duration else 0.0


def _form(frame: av.AudioFrame) -> str:
    return f"{len(frame.layout.channels)} channels at {frame.sample_rate:,} Hz"


def _stored_order(container: InputContainer, frame: av.AudioFrame) -> list[int]:
    """FFmpeg sorts the channels of Vorbis and Opus as loudspeakers. Ours are microphones."""
    names = [channel.name for channel in frame.layout.channels]
    order = list(range(len(names)))
    codec = container.streams.audio[0].codec_context.name
    if codec.endswith(("vorbis", "opus")) and set(names) <= set(_OGG_ORDER):
        order.sort(key=lambda index: _OGG_ORDER.index(names[index]))
    return order


def _samples(frame: av.AudioFrame, order: list[int]) -> np.ndarray:
    return frame.to_ndarray().reshape(-1, len(order))[:, order]
