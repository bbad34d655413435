"""Cutting a mono excerpt from a sound file, anchored where there is direct sound."""

import math
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sslbench.core import files, seeds
from sslbench.core.errors import UserError
from sslbench.sounds import audio
from sslbench.sounds.activity import frame_length, frame_powers

SILENCE_DB = -70.0  # re full scale; a file whose loudest frame is quieter holds no sound
MEMORY_BYTES = 2**28  # of decoded files, in each process
DISK_BYTES = 2**32  # of decoded lossy files that are too long for memory, in each process

_LONG_S = 30.0  # longer lossless files are seeked
_LONG_BYTES = 2**26  # a larger decoded file is never held in memory
_RANGE = 100.0  # an anchor is within 20 dB of the loudest frame
_RECENT = 30  # frames in which nothing much louder may come before an anchor
_SEGMENT = 100  # frames of a long file that are searched at a time
_SURVEYED = 32  # the most segments that tell a long file's level
_QUIET = 1e-3  # power below which an even sound may be mere room tone
_TRIES = 8
_INAUDIBLE = 1e-6  # of the power, after resampling
_MARGIN_S = 0.03  # holds the onset's search and the resampler's edge


@dataclass(frozen=True)
class SoundFile:
    """What is known of a file. A long lossless one has no `samples`, and not all its `anchors`."""

    path: Path
    rate: int
    length: int
    samples: np.ndarray | None
    threshold: float
    anchors: np.ndarray  # rising frame numbers

    def read(self, start: int, stop: int) -> np.ndarray:
        if self.samples is None:
            return audio.read(self.path, start, stop)
        return np.array(self.samples[:, start:stop], order="C")


_sources: OrderedDict[tuple[Path, int, int, int], SoundFile] = OrderedDict()
_held = {"memory": 0, "disk": 0}
_lock = threading.Lock()


def check(path: Path) -> None:
    """Decode a whole file, and refuse it if it is damaged or silent or holds a NaN."""
    _threshold(path, _all_powers(path, audio.probe(path).sample_rate))


def excerpt(
    path: Path, draws: seeds.Draws, sample_rate: int, before: int, after: int
) -> np.ndarray:
    """Mono float32 (before + after,) whose index `before` is at a rising or steady loud frame."""
    source, best, best_share = sound_file(path), None, 0.0
    for _ in range(_TRIES):
        sound, share = _cut(source, draws, sample_rate, before, after)
        if share > 1 / _RANGE:
            return sound
        if share > best_share:
            best, best_share = sound, share
    if best is None or best_share < _INAUDIBLE:
        raise UserError(
            f"{path}: the sound lies above {sample_rate / 2:g} Hz, so none of it is left at "
            f"{sample_rate} Hz. Raise sample_rate, or remove the file."
        )
    return best


def _cut(
    source: SoundFile, draws: seeds.Draws, sample_rate: int, before: int, after: int
) -> tuple[np.ndarray, float]:
    """An excerpt, and the share of the power at its anchor that the change of rate has left."""
    rate, frame = source.rate, frame_length(source.rate)
    lead, rest = (math.ceil((n / sample_rate + _MARGIN_S) * rate) for n in (before, after))
    anchor = frame * _choose(source, draws, (source.length - rest) // frame)
    start = max(0, anchor - lead - 2 * frame)
    window = source.read(start, anchor + rest + frame)
    window -= window.mean(axis=1, keepdims=True)
    near = slice(max(0, anchor - start - 2 * frame), anchor - start + frame)
    mono = _mono(window, near)
    # A clap's loudest frame may follow its onset, so go back to where the sound first stands out.
    sizes = np.abs(mono[near])
    onset = near.start + int(np.argmax(sizes >= 0.2 * sizes.max()))
    resampled, place = audio.resample(mono, rate, sample_rate), int(onset * sample_rate / rate)
    kept = resampled[max(0, place - before) : place + after]
    sound = np.zeros(before + after, np.float32)
    sound[max(0, before - place) :][: len(kept)] = kept
    if sample_rate >= rate:
        return sound, 1.0
    left, whole = resampled[place:][: 2 * frame_length(sample_rate)], mono[onset:][: 2 * frame]
    return sound, float(left @ left / sample_rate) / max(float(whole @ whole / rate), 1e-30)


def _mono(window: np.ndarray, near: slice) -> np.ndarray:
    """The channels' mean or, where that loses over 6 dB, the channel loudest at the anchor."""
    if len(window) == 1:
        return window[0]
    mean = window.mean(axis=0)
    for part in (near, slice(None)):
        if 4 * mean[part] @ mean[part] < np.vecdot(window[:, part], window[:, part]).mean():
            return window[np.vecdot(window[:, near], window[:, near]).argmax()]
    return mean


def _choose(source: SoundFile, draws: seeds.Draws, last: int) -> int:
    """An anchor no later than frame `last`, so that the file fills the clip; or else the first."""
    anchors = source.anchors
    if source.samples is None and last > 0:
        for _ in range(_TRIES):
            first = draws.integer(last)
            found = _search(source.path, source.rate, first)
            fresh = _anchors(*found, source.threshold)
            if len(fresh) and fresh[0] <= last:
                anchors = fresh
                break
    return int(anchors[draws.integer(max(1, int(np.searchsorted(anchors, last, "right"))))])


def _powers(samples: np.ndarray, rate: int) -> np.ndarray:
    """Frames' powers about their own means: an offset or a rumble is not a sound."""
    starts = np.arange(0, samples.shape[1], frame_length(rate))
    lengths = np.diff(starts, append=samples.shape[1])
    means = np.add.reduceat(samples, starts, axis=1) / lengths.astype(np.float32)
    return frame_powers(samples - np.repeat(means, lengths, axis=1), rate)


def _blocks(path: Path, rate: int) -> Iterator[np.ndarray]:
    return audio.blocks(path, 500 * frame_length(rate))


def _all_powers(path: Path, rate: int) -> np.ndarray:
    return np.concatenate([_powers(block, rate) for block in _blocks(path, rate)])


def _search(path: Path, rate: int, first: int) -> tuple[np.ndarray, int]:
    """Powers of the segment at frame `first`, after those of the frames that lead up to it."""
    frame, start = frame_length(rate), max(0, first - _RECENT)
    powers = _powers(audio.read(path, start * frame, (first + _SEGMENT) * frame), rate)
    return np.pad(powers, (_RECENT - (first - start), 0)), first


def _anchors(powers: np.ndarray, first: int, threshold: float) -> np.ndarray:
    """The frames that are loud and not in a decay; `powers[_RECENT]` is frame `first`."""
    recent = np.lib.stride_tricks.sliding_window_view(powers, _RECENT + 1).max(axis=1)
    return first + np.flatnonzero(powers[_RECENT:] >= np.maximum(0.8 * recent, threshold))


def _threshold(path: Path, powers: np.ndarray) -> float:
    """The least power of an anchor: near the loudest frame, and clear of the room tone."""
    loudest, floor = powers.max(), np.sort(powers)[len(powers) // 10]
    if loudest < 10 ** (SILENCE_DB / 10):
        raise UserError(
            f"{path}: the file is silent; expected at least 10 ms above {SILENCE_DB:g} dB re full "
            "scale. Remove it, or amplify it if it does hold a sound."
        )
    return float(max(loudest / _RANGE, min(math.sqrt(loudest * floor), 10 * floor, loudest)))


def _survey(path: Path, info: audio.Info) -> SoundFile:
    """Learn a long file's level from a few segments; read it all only if they may be room tone."""
    rate = info.sample_rate
    last = max(0, info.frames // frame_length(rate) - _SEGMENT)
    count = min(_SURVEYED, 2 + last // (6 * _SEGMENT))
    found = [_search(path, rate, last * n // (count - 1)) for n in range(count)]
    powers = np.concatenate([segment[_RECENT:] for segment, _ in found])
    if powers.max() < max(10 ** (SILENCE_DB / 10), min(_QUIET, _RANGE * np.median(powers))):
        powers = _all_powers(path, rate)
        found = [(np.pad(powers, (_RECENT, 0)), 0)]
    threshold = _threshold(path, powers)
    anchors = np.unique(np.concatenate([_anchors(*segment, threshold) for segment in found]))
    if not len(anchors):  # all that was seen is the decay of something louder
        anchors = np.array(
            [max(0, f + s.argmax() - _RECENT) for s, f in found if s.max() >= threshold]
        )
    return SoundFile(path, rate, info.frames, None, threshold, np.sort(anchors))


def _decode(path: Path, info: audio.Info) -> SoundFile:
    rate = info.sample_rate
    if 4 * info.frames * info.channels <= _LONG_BYTES:
        samples = audio.read(path)
        powers = _powers(samples, rate)
    else:
        # A lossy file cannot be seeked, so it is decoded once into a file that vanishes with us.
        files.cache_dir().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=files.cache_dir()) as spill:
            parts = []
            for block in _blocks(path, rate):
                spill.write(block.T.tobytes())
                parts.append(_powers(block, rate))
            spill.flush()
            samples = np.memmap(spill, np.float32, "r").reshape(-1, info.channels).T
        powers = np.concatenate(parts)
    threshold = _threshold(path, powers)
    anchors = _anchors(np.pad(powers, (_RECENT, 0)), 0, threshold)
    return SoundFile(path, rate, samples.shape[1], samples, threshold, anchors)


def sound_file(path: Path) -> SoundFile:
    """A file from the cache, which forgets the least recently used when it is full."""
    if not path.is_file():
        audio.probe(path)  # names the missing file
    status = path.stat()
    key = (path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    with _lock:
        if key in _sources:
            _sources.move_to_end(key)
            return _sources[key]
        info = audio.probe(path)
        long = info.frames > min(_LONG_S * info.sample_rate, _LONG_BYTES / 4 / info.channels)
        source = _survey(path, info) if long and not info.lossy else _decode(path, info)
        _count(source, 1)
        while _sources and (_held["memory"] > MEMORY_BYTES or _held["disk"] > DISK_BYTES):
            _count(_sources.popitem(last=False)[1], -1)
        _sources[key] = source
        return source


def _count(source: SoundFile, sign: int) -> None:
    _held["memory"] += sign * (source.anchors.nbytes + 1024)
    if source.samples is not None:
        place = "disk" if isinstance(source.samples, np.memmap) else "memory"
        _held[place] += sign * source.samples.nbytes
