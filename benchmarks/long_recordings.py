"""Peak memory and time of scoring long four-channel recordings whole.

Run it with ``python -m benchmarks.long_recordings``. The model costs next to nothing, so the
figures are those of reading, playing and scoring.
"""

import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import sslbench
from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.build.making import build
from sslbench.core import tables
from sslbench.dataset.manifest import Description, Member
from sslbench.dataset.plan import Clip

RATE, CHANNELS, FRAME_S = 16_000, 4, 0.1
ARRAY = make_receiver(mics_m=[(0.05, 0, 0), (0, 0.05, 0), (-0.05, 0, 0), (0, -0.05, 0)])
CASES = [(1, 5), (1, 10), (3, 10)]  # recordings, and the minutes of each


@dataclass
class LongPlan:
    """Noise, labelled with two sources that jump every five seconds."""

    sizes: dict[str, int]
    minutes: int
    endless = False

    @property
    def description(self) -> Description:
        return Description(
            name="long",
            sample_rate=RATE,
            channels=CHANNELS,
            samples=60 * self.minutes * RATE,
            field_of_view="full",
            frame_s=FRAME_S,
            receiver=ARRAY.info,
            held_out=[],
            credits=[],
            recipe={},
        )

    def responses(self) -> np.ndarray:
        return ARRAY.horizontal_responses(RATE)

    def tables(self) -> ReceiverTables:
        return ARRAY.tables(RATE)

    def fingerprint(self, split: str) -> str:
        return f"{self.sizes[split]}{self.minutes}"

    def members(self, split: str) -> list[Member]:
        return []

    def clips(self, split: str, start: int, stop: int) -> Iterator[Clip]:
        for index in range(start, stop):
            rng = np.random.default_rng(index)
            track = rng.uniform(-180, 180, (12 * self.minutes, 2)).repeat(50, axis=0)
            labels: dict[str, object] = {
                "clip_id": str(index),
                "kind": "noise",
                "group": str(index),
            }
            labels |= {"azimuth_deg": 0.0, "frame_azimuth_deg": track}
            yield Clip(rng.random((CHANNELS, self.description.samples), np.float32), labels)


def ahead(audio: np.ndarray) -> np.ndarray:
    return np.zeros(len(audio))


def measure(data: Path, causal: bool) -> tuple[str, str]:
    """Peak MB of Python's and NumPy's allocations, and CPU seconds while they are traced."""
    tracemalloc.start()
    start = time.process_time()
    sslbench.evaluate(ahead, data, causal=causal)
    seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.0f}", f"{seconds:.1f}"


def main() -> None:
    rows = []
    for recordings, minutes in CASES:
        with tempfile.TemporaryDirectory() as folder:
            data = Path(folder) / "data"
            build(LongPlan({"test": recordings}, minutes), data, workers=1)
            clip_mb = f"{4 * CHANNELS * 60 * minutes * RATE / 1e6:.0f}"
            rows.append([recordings, minutes, clip_mb, *measure(data, False), *measure(data, True)])
    headers = ["Recordings", "Minutes each", "One clip (MB)", "Peak (MB)", "CPU (s)"]
    print(tables.render([*headers, "Causal: peak (MB)", "Causal: CPU (s)"], rows))


if __name__ == "__main__":
    main()
