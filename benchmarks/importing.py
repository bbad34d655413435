"""How fast `sslbench import` is on one core, and how much memory it takes, for 48 kHz WAV."""

import logging
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from sslbench.acoustics.filters import convolve
from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.build.importing import import_recordings
from sslbench.sounds.synthetic import generate

RATE = 48_000
SENTENCE_S = 5
SENTENCES = 20
AZIMUTHS = range(-90, 91, 20)
HOUR_S = 3600


def record(folder: Path) -> None:
    """Twenty sentences from ten angles, and one file of an hour."""
    responses = make_receiver("kemar").horizontal_responses(RATE)
    for number in range(SENTENCES):
        dry = generate("speech", number, number, RATE, 0, SENTENCE_S * RATE)
        for azimuth in AZIMUTHS:
            heard = convolve(0.1 * dry / np.abs(dry).max(), responses[azimuth + 179], 0, len(dry)).T
            (folder / f"short/{azimuth}").mkdir(parents=True, exist_ok=True)
            soundfile.write(folder / f"short/{azimuth}/s{number}.wav", heard, RATE, "PCM_24")
    (folder / "long").mkdir()
    with soundfile.SoundFile(folder / f"long/{azimuth}.wav", "w", RATE, 2, "PCM_24") as file:
        for _ in range(HOUR_S // SENTENCE_S):
            file.write(heard)


def measure(folder: Path, settings: dict[str, Any], trace: bool = False) -> tuple[float, ...]:
    """Seconds by the clock, seconds of CPU, and the most megabytes allocated (with `trace`)."""
    with tempfile.TemporaryDirectory() as output:
        if trace:
            tracemalloc.start()
        wall, cpu = time.perf_counter(), time.process_time()
        import_recordings(folder, output, workers=1, **settings)
        taken = time.perf_counter() - wall, time.process_time() - cpu
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
    return *taken, peak


def main() -> None:
    logging.disable(logging.WARNING)
    short_s, grouped = SENTENCES * len(AZIMUTHS) * SENTENCE_S, {"pattern": "{azimuth}/{group}.wav"}
    cases: list[tuple[str, str, int, dict[str, Any]]] = [
        ("200 files of 5 s", "short", short_s, grouped),
        ("the same, to 16 kHz", "short", short_s, grouped | {"sample_rate": 16_000}),
        ("one file of an hour", "long", HOUR_S, {"pattern": "{azimuth}.wav", "test_only": True}),
    ]
    rows = []
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        record(Path(scratch))
        measure(Path(scratch, "short"), grouped)  # loads the kernels
        for name, folder, seconds, settings in cases:
            wall, cpu, _ = measure(Path(scratch, folder), settings)
            peak = measure(Path(scratch, folder), settings, trace=True)[2]
            rows.append((name, seconds / wall, seconds / cpu, peak))
    print(tabulate(rows, ["Input", "× real time", "by CPU time", "Arrays (MB)"], floatfmt=".0f"))


if __name__ == "__main__":
    main()
