"""What listening costs, how soon it follows a jump, and its memory over an hour (on Linux).

Give a model's name to use it for the hour too, which takes longer.
"""

import logging
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import fftconvolve

from sslbench.build.planning import make_plan
from sslbench.core import angles, tables
from sslbench.live.listen import listen
from sslbench.live.listener import Listener, Settings, one_thread
from sslbench.live.locate import locate
from sslbench.models.windows import HOP_S, Estimate
from sslbench.recipe.loading import load_recipe
from sslbench.recipe.schema import Recipe
from sslbench.sounds.synthetic import generate

RATE = 48_000
MODELS = ("binaural-net", "atr-device", "srp-phat")
AZIMUTHS_DEG = [-60, -30, 0, 30, 60]
JUMPS = 30


def room() -> dict[int, np.ndarray]:
    """Responses of one room with an RT60 of 0.4 s, at 1.5 m, by azimuth."""
    keys = {
        "sample_rate": RATE,
        "clip_s": 0.5,
        "splits": {"test": len(AZIMUTHS_DEG)},
        "sounds": [{"kind": "impulse"}],
        "room": {"length_m": 6, "width_m": 5, "height_m": 3, "rt60_s": 0.4},
        "source": {"azimuth_deg": AZIMUTHS_DEG, "distance_m": 1.5},
    }
    plan = make_plan(load_recipe(Recipe.model_validate(keys)))
    clips = plan.clips("test", 0, len(AZIMUTHS_DEG))
    return {round(clip.labels["azimuth_deg"]): clip.audio for clip in clips}


def heard(dry: np.ndarray, response: np.ndarray) -> np.ndarray:
    return fftconvolve(dry[None], response, axes=1)[:, : len(dry)].astype(np.float32)


def follow_ms(model: str, responses: dict[int, np.ndarray]) -> list[float]:
    """For each jump of a talker in mid-speech: the audio until the first answer within 15°."""
    delays = []
    for jump in range(JUMPS):
        before, after = [(-60, 0), (-30, 30), (0, 60), (60, 0), (30, -30), (0, -60)][jump % 6]
        at = round((0.5 + HOP_S * jump / JUMPS) * RATE)
        dry = generate("speech", jump, jump, RATE, at, RATE // 2)
        moved = np.arange(len(dry)) >= at
        audio = heard(dry * ~moved, responses[before]) + heard(dry * moved, responses[after])
        ends_s = [
            each.time_s + HOP_S / 2 - at / RATE
            for each in Listener(model, RATE, Settings(front=True)).feed(audio)
            if each.sources_deg and abs(angles.difference(after, each.sources_deg[0])) <= 15
        ]
        delays.append(1000 * min((end for end in ends_s if end > 0), default=np.inf))
    return delays


def live_share(file: Path, model: str, watched: bool) -> float:
    """Processor time over audio time at real-time pace, after the first second."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    marks: list[float] = []

    def watch() -> None:
        with socket.create_connection(("127.0.0.1", port)) as viewer:
            viewer.sendall(b"GET /events HTTP/1.0\r\nHost: localhost\r\n\r\n")
            while viewer.recv(65536):
                pass

    def mark(estimate: Estimate) -> None:
        if watched and not marks:
            threading.Thread(target=watch).start()
        marks.append(time.process_time())

    listen(file, model, port=port, on_estimate=mark)
    return (marks[-1] - marks[10]) / (HOP_S * (len(marks) - 11))


def locate_speed(file: Path, model: str) -> float:
    """Audio time over processor time, without the loading."""
    marks: list[float] = []
    track = locate(file, model, on_estimate=lambda estimate: marks.append(time.process_time()))
    first = int(2**16 / RATE / HOP_S)  # the first block's answers arrive together
    return (track.duration_s - first * HOP_S) / (marks[-1] - marks[0])


def hour_mib(audio: np.ndarray, model: str) -> list[float]:
    """The resident memory of `live` after 5, 30 and 60 minutes of raw samples."""
    command = [sys.executable, "-m", "sslbench", "live", "--input", "-", "--json"]
    command += ["--sample-rate", str(RATE), "--model", model]
    piece, sizes = (audio.T * 2**15).astype("<i2").tobytes(), []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as live:
        for minute in range(1, 61):
            for _ in range(round(60 * RATE / audio.shape[1])):
                live.stdin.write(piece)  # type: ignore[union-attr]
            if minute in (5, 30, 60):
                pages = int(Path(f"/proc/{live.pid}/statm").read_text().split()[1])
                sizes.append(pages * os.sysconf("SC_PAGE_SIZE") / 2**20)
    return sizes


def main() -> None:
    logging.disable(logging.INFO)
    responses, rows = room(), []
    # Unbroken sound, so that the gate spares the model no hop.
    audio = heard(np.random.default_rng(0).normal(size=4 * RATE), responses[30])
    audio *= 0.5 / np.abs(audio).max()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "noise.wav")
        soundfile.write(file, audio.T, RATE)
        for model in MODELS:
            shares = [f"{100 * live_share(file, model, watched):.1f}" for watched in (False, True)]
            with one_thread():
                delays = np.percentile(follow_ms(model, responses), [50, 90], method="higher")
            rows.append([model, *shares, round(locate_speed(file, model)), *delays.round()])
        headers = ["Model", "Live (% of a core)", "With a viewer", "Locate (× real time)"]
        print(tables.render([*headers, "Jump: median (ms)", "90 %"], rows))

        idle = Path(folder, "idle.py")
        idle.write_text("def load(setup):\n    return lambda audio: [0.0] * len(audio)\n")
        model = sys.argv[1] if sys.argv[1:] else str(idle)
        sizes = ", ".join(f"{size:.1f}" for size in hour_mib(audio, model))
        print(f"\nMemory after 5, 30 and 60 minutes with {Path(model).stem}: {sizes} MiB")


if __name__ == "__main__":
    main()
