"""Where live audio comes from: a file at real-time pace, a pipe or a sound card."""

import logging
import math
import queue
import threading
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO

import numpy as np

from sslbench.core import limits, tables
from sslbench.core.errors import UserError
from sslbench.live.channels import Wiring, check_rate, open_recording

log = logging.getLogger(__name__)

SAMPLE_BYTES = {"s16": 2, "s24": 3, "s32": 4, "f32": 4}
LOST_AFTER_S = 2.0
STALLED_AFTER_S = 1.0

_QUEUE_S = 20.0  # audio that waits while a slow model works
_CONTAINERS = (b"RIFF", b"RF64", b"fLaC", b"OggS", b"FORM", b"caff", b".snd")

Blocks = Generator[tuple[np.ndarray, float], None, None]


@dataclass(frozen=True)
class AudioInput:
    """Live audio. Nothing is read until the first block is asked for.

    `blocks` gives audio (channel, sample), and the `time.monotonic` at which its answer is due.
    An empty block says that nothing has come for `STALLED_AFTER_S`.
    """

    name: str
    sample_rate: int
    blocks: Blocks
    duration_s: float | None = None  # of a file, whose channels have been checked as well


def from_file(path: str | Path, wiring: Wiring, block_s: float) -> AudioInput:
    """A sound file, given out no faster than it would play."""
    recording = open_recording(path, wiring)
    rate = recording.info.sample_rate

    def blocks() -> Blocks:
        due = time.monotonic()
        for block in recording.blocks(round(block_s * rate)):
            due += block.shape[1] / rate
            time.sleep(max(due - time.monotonic(), 0))
            yield block, due

    return AudioInput(recording.path.name, rate, blocks(), recording.info.frames / rate)


def from_pipe(
    pipe: BinaryIO,
    sample_rate: int,
    sample_format: str,
    count: int,
    wiring: Wiring,
    block_s: float,
) -> AudioInput:
    """Raw little-endian samples, with `count` channels interleaved."""
    name = "Standard input"
    check_rate(name, sample_rate)
    if sample_format not in SAMPLE_BYTES:
        raise UserError(
            f"--sample-format is {sample_format!r}; expected {', '.join(SAMPLE_BYTES)}."
        )
    if not 1 <= count <= limits.MAX_CHANNELS:
        raise UserError(f"--input-channels is {count}; expected 2 to {limits.MAX_CHANNELS}.")
    wiring.check(name, count)
    width = count * SAMPLE_BYTES[sample_format]
    size = width * round(block_s * sample_rate)

    def blocks() -> Blocks:
        waiting: queue.Queue[tuple[bytes, float] | OSError] = queue.Queue(round(_QUEUE_S / block_s))
        # A thread, so that a recorder is never held up. It reads the unbuffered file, because
        # Python cannot exit while a thread holds the lock of a buffered one.
        arguments = getattr(pipe, "raw", pipe), size, block_s, waiting
        threading.Thread(target=_read_pipe, args=arguments, daemon=True).start()
        first = True
        while True:
            try:
                item = waiting.get(timeout=STALLED_AFTER_S)
            except queue.Empty:
                yield wiring.silence(), time.monotonic()
                continue
            if isinstance(item, OSError):
                raise item
            data, due = item
            if first:
                _check_start(data, width)
                first = False
            if len(data) % width:
                log.warning("%s ended within a sample. Are its format and channels right?", name)
            if whole := data[: len(data) - len(data) % width]:
                yield wiring.pick(decode(whole, sample_format).reshape(-1, count).T), due
            if len(data) < size:
                return

    return AudioInput(name, sample_rate, blocks())


def decode(data: bytes, sample_format: str) -> np.ndarray:
    """Raw samples as float32; full scale is 1."""
    if sample_format == "f32":
        samples = np.frombuffer(data, "<f4")
        if not (np.abs(samples) < 2**32).all():
            raise UserError(
                "Standard input holds a sample that is NaN or huge; expected 32-bit floats. "
                "Check --sample-format."
            )
        return samples
    width = SAMPLE_BYTES[sample_format]
    wide = np.zeros((len(data) // width, 4), np.uint8)
    wide[:, 4 - width :] = np.frombuffer(data, np.uint8).reshape(-1, width)
    return wide.view("<i4")[:, 0].astype(np.float32) / 2**31


def _check_start(data: bytes, width: int) -> None:
    if len(data) < width:
        raise UserError("Standard input holds no samples. Did the program before the pipe fail?")
    if data.startswith(_CONTAINERS):
        raise UserError(
            f"Standard input begins with a file's header ({data[:4].decode()}); expected raw "
            "samples. Give the file as --input FILE, or write raw samples (arecord -t raw, "
            "ffmpeg -f s16le)."
        )


def _read_pipe(pipe: BinaryIO, size: int, block_s: float, waiting: queue.Queue) -> None:
    """Queue blocks of `size` bytes; a shorter one is the last."""
    due, idle = -math.inf, 0.0
    try:
        while True:
            began, data = time.monotonic(), b""
            while len(data) < size and (more := pipe.read(size - len(data))):
                data += more
            now = time.monotonic()
            # A recorder keeps this thread waiting, and its audio is due as it arrives. A program
            # that pours out a file does not, and its audio is due when it would have played.
            idle += 0.1 * (min((now - began) / block_s, 4.0) - idle)
            due = now if idle > 0.5 else max(now, due + block_s)
            waiting.put((data, due))
            if len(data) < size:
                return
    except OSError as error:
        waiting.put(error)


def from_card(
    card: str | int | None, sample_rate: int | None, wiring: Wiring, block_s: float
) -> AudioInput:
    """A sound card, by number or part of its name; None is the system's default input."""
    sounddevice = _sounddevice()
    card = int(card) if isinstance(card, str) and card.isdecimal() else card
    try:
        info = sounddevice.query_devices(card, "input")
    except (ValueError, OverflowError, sounddevice.PortAudioError) as error:
        found = "There is no default input" if card is None else f"--card {card}: {error}"
        raise UserError(f"{found}. {list_cards()}") from error
    name = tables.plain(info["name"])
    label = f"The sound card {name!r}"
    replace(wiring, channels=wiring.chosen).check(label, info["max_input_channels"])
    rate = round(info["default_samplerate"]) if sample_rate is None else sample_rate
    check_rate(label, rate)

    def blocks() -> Blocks:
        waiting: queue.Queue[tuple[np.ndarray, float]] = queue.Queue(round(_QUEUE_S / block_s))
        overrun = threading.Event()

        def take(samples: np.ndarray, frames: int, times: Any, status: Any) -> None:
            if status.input_overflow or waiting.full():
                overrun.set()
            with suppress(queue.Full):
                waiting.put_nowait((wiring.pick(samples.T), time.monotonic()))

        try:
            count = max(wiring.chosen) + 1
            stream = sounddevice.InputStream(
                rate, round(block_s * rate), info["index"], count, "float32", callback=take
            )
            stream.start()
        except sounddevice.PortAudioError as error:
            raise UserError(
                f"{label} cannot be opened at {rate:,} Hz: {error}. Close other programs that use "
                "it, or try another --sample-rate or --card."
            ) from error
        warned = False
        try:
            while True:
                yield waiting.get(timeout=LOST_AFTER_S)
                if overrun.is_set() and not warned:
                    log.warning("%s lost some samples, so time_s now lags the clock.", label)
                    warned = True
        except queue.Empty:
            raise UserError(
                f"{label} was lost: it has sent nothing for {LOST_AFTER_S:g} s. Plug it in again "
                "or restart the sound server, then run this command again."
            ) from None
        finally:
            stream.close(ignore_errors=True)

    return AudioInput(name, rate, blocks())


def list_cards() -> str:
    """The inputs that `from_card` can use, as text."""
    rows = [
        (card["index"], card["name"], card["max_input_channels"], round(card["default_samplerate"]))
        for card in _sounddevice().query_devices()
        if card["max_input_channels"] > 0
    ]
    if not rows:
        return "No sound card with an input was found. Plug one in, or use --input FILE."
    table = tables.render(["Number", "Name", "Channels", "Rate (Hz)"], rows)
    return f"Choose an input with --card NUMBER:\n\n{table}"


def _sounddevice() -> ModuleType:
    try:
        import sounddevice
    except ImportError as error:
        raise UserError(
            "A sound card needs the `live` extra: pip install 'sslbench[live]'. "
            "--input FILE and --input - work without it."
        ) from error
    except OSError as error:
        raise UserError(
            "A sound card needs the PortAudio library, which was not found. On Debian or Ubuntu: "
            "apt install libportaudio2. --input FILE and --input - work without it."
        ) from error
    except Exception as error:  # its own PortAudioError, which cannot be named before the import
        raise UserError(f"PortAudio could not start: {error}") from error
    return sounddevice
