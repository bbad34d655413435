"""`srp-phat` over the sphere against pyroomacoustics's SRP, and `live` with eight channels."""

import logging
import math
import tempfile
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import soundfile
from pyroomacoustics.doa import SRP

from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.core import angles, tables
from sslbench.cues import steering
from sslbench.live.listen import listen
from sslbench.live.listener import one_thread
from sslbench.models.loading import load_model
from sslbench.models.setup import Setup
from sslbench.models.windows import HOP_S

CUBE_M = [list(corner) for corner in product((-0.05, 0.05), repeat=3)]
RATE, FRAME, BAND_HZ = 16_000, 1024, (100.0, 5000.0)  # the last two are srp-phat's
PEER_STEP_DEG = 2.0  # srp-phat ends at 0.5°, where the peer's tables would need over 10 GB


def plane_waves(directions: np.ndarray, samples: int, rate: int) -> np.ndarray:
    """Noise at the cube, at an SNR of 20 dB: (direction, channel, sample)."""
    random = np.random.default_rng(0)
    dry = np.fft.rfft(random.normal(size=(len(directions), 1, samples)))
    lead_s = (directions @ np.transpose(CUBE_M) / 343)[..., None]
    audio = np.fft.irfft(dry * np.exp(2j * np.pi * lead_s * np.fft.rfftfreq(samples, 1 / rate)))
    return 0.1 * (audio + 0.1 * random.normal(size=audio.shape))


def ours() -> Callable[[np.ndarray], np.ndarray]:
    setup = Setup.for_stream(make_receiver(mics_m=CUBE_M), RATE, elevations_deg=(-90, 90))
    model = load_model("srp-phat", setup)

    def find(clip: np.ndarray) -> np.ndarray:
        answers = model(clip[None])
        return angles.direction(answers["azimuth_deg"][0], answers["elevation_deg"][0])

    return find


def peer() -> Callable[[np.ndarray], np.ndarray]:
    points = round(4 * math.pi / math.radians(PEER_STEP_DEG) ** 2)
    srp = SRP(np.transpose(CUBE_M), RATE, FRAME, dim=3, n_grid=points)

    def find(clip: np.ndarray) -> np.ndarray:
        srp.locate_sources(steering.spectrogram(clip, FRAME).swapaxes(1, 2), freq_range=BAND_HZ)
        return srp.grid.cartesian[:, srp.grid.values.argmax()]

    return find


def timed(find: Callable[[np.ndarray], np.ndarray], clips: int) -> tuple[float, float]:
    """The median processor time for a clip of 1 s, in ms, and the largest error in degrees."""
    truth = angles.direction(137.5 * np.arange(clips), np.linspace(-88, 88, clips))
    seconds, found = [], []
    for clip in plane_waves(truth, RATE, RATE):
        start = time.process_time()
        found.append(find(clip))
        seconds.append(time.process_time() - start)
    return 1000 * float(np.median(seconds)), float(angles.great_circle_deg(found, truth).max())


def live_share(rate: int) -> float:
    """Processor time over audio time at real-time pace, after the first second."""
    marks: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        file, cube = Path(folder, "noise.wav"), Path(folder, "cube.toml")
        # Unbroken sound, so that the gate spares the model no hop.
        soundfile.write(file, plane_waves(angles.direction([40], 25), 5 * rate, rate)[0].T, rate)
        cube.write_text(f"[receiver]\nmics_m = {CUBE_M}\n")
        listen(file, receiver=cube, on_estimate=lambda hop: marks.append(time.process_time()))
    return (marks[-1] - marks[10]) / (HOP_S * (len(marks) - 11))


def main() -> None:
    logging.disable(logging.INFO)
    with one_thread():
        results = {"srp-phat, to 0.5°": timed(ours(), 60)}
        results[f"pyroomacoustics, at {PEER_STEP_DEG:g}°"] = timed(peer(), 3)
    slowest = max(ms for ms, _ in results.values())
    rows = [
        [name, f"{ms:.1f}", f"{slowest / ms:.0f}", f"{miss:.2f}"]
        for name, (ms, miss) in results.items()
    ]
    print(tables.render(["Eight microphones", "ms a clip", "Speed (×)", "Largest error (°)"], rows))
    print()
    for rate in (16_000, 48_000):
        print(f"live, eight channels at {rate:,} Hz: {100 * live_share(rate):.1f} % of a core")


if __name__ == "__main__":
    main()
