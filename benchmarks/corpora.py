"""Time and peak memory of `import --corpus` as a corpus grows. Each row has a process."""

import logging
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import soundfile
from tabulate import tabulate

from sslbench.build.importing import import_recordings
from sslbench.core import angles

RATE, EVENT_S = 24_000, 3
ROWS = {"1 of 3 min": (1, 180), "10 of 3 min": (10, 180), "1 of 30 min": (1, 1800)}


def record(root: Path, recordings: int, seconds: int) -> None:
    """Ambisonics in STARSS's layout: noise from a new azimuth every few seconds."""
    noise = np.random.default_rng(0).normal(0, 3000, (EVENT_S * RATE, 1))
    for folder in "foa_dev", "metadata_dev":
        (root / folder / "dev-test-tau").mkdir(parents=True)
    for number in range(recordings):
        name, rows = f"dev-test-tau/fold4_room2_mix{number:03d}", []
        with soundfile.SoundFile(root / f"foa_dev/{name}.wav", "w", RATE, 4) as file:
            for event in range(seconds // EVENT_S):
                azimuth = (37 * event + number) % 360 - 180
                x, y, z = angles.direction(azimuth, 10)
                file.write((noise * [1, y, z, x]).astype(np.int16))
                frames = range(10 * EVENT_S * event, 10 * EVENT_S * (event + 1))
                rows += [f"{frame},0,{event},{azimuth},10,200\n" for frame in frames]
        (root / f"metadata_dev/{name}.csv").write_text("".join(rows))


def measure(recordings: int, seconds: int) -> tuple[float, float, float]:
    """Seconds of CPU, times real time, and the process's peak memory in MB."""
    logging.disable(logging.WARNING)
    for size in (1, EVENT_S), (recordings, seconds):  # the first loads the kernels
        with tempfile.TemporaryDirectory() as scratch:
            record(Path(scratch, "in"), *size)
            start = time.process_time()
            import_recordings(Path(scratch, "in"), Path(scratch, "out"), corpus="starss", workers=1)
            taken = time.process_time() - start
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return taken, recordings * seconds / taken, peak_mb


def main() -> None:
    """Print the table."""
    rows = []
    for name, size in ROWS.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            rows.append([name, *pool.submit(measure, *size).result()])
    headers = ["Recordings, 4 channels at 24 kHz", "CPU, s", "× real time", "Peak, MB"]
    print(tabulate(rows, headers, "github", floatfmt=("", ".1f", ".0f", ".0f")))


if __name__ == "__main__":
    main()
