"""Time to make or cut 1.4 s of sound, to measure active power, and to plan a large corpus."""

import io
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from tabulate import tabulate

from sslbench.sounds.activity import active_power
from sslbench.sounds.corpus import Corpus, find_sounds
from sslbench.sounds.synthetic import KINDS, generate

CLIPS = 500
GROUPS = 100
FILES = 100_000


def milliseconds(job: Callable[[int], object]) -> float:
    """Mean processor time of a call, after a round that compiles and fills the caches."""
    for clip in range(CLIPS):
        job(clip)
    start = time.process_time()
    for clip in range(CLIPS, 2 * CLIPS):
        job(clip)
    return 1000 * (time.process_time() - start) / CLIPS


def synthetic(kind: str, rate: int, clip: int) -> np.ndarray:
    return generate(kind, clip % GROUPS, clip, rate, int(0.4 * rate), rate)


def power(audio: np.ndarray, _: int) -> float:
    return active_power(audio, audio.shape[1])


def excerpt(corpus: Corpus, rate: int, clip: int) -> np.ndarray:
    return corpus.excerpt(corpus.groups[0], clip, rate, int(0.4 * rate), rate)


def planning_s(root: Path) -> tuple[float, float]:
    """The first time, when every byte is read, and again, when the hashes are in the cache."""
    wav = io.BytesIO()
    soundfile.write(wav, synthetic("noise", 4000, 0)[-200:], 4000, format="WAV")
    for number in range(FILES):
        folder = root / str(number // 100)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.wav").write_bytes(wav.getvalue()[:-4] + number.to_bytes(4))
    time.sleep(4)  # the hashes of files that have only just changed are not kept
    start = time.process_time()
    find_sounds(root)
    between = time.process_time()
    find_sounds(root)
    return between - start, time.process_time() - between


def main() -> None:
    rates = (16_000, 48_000)
    rows = [[kind, *(milliseconds(partial(synthetic, kind, r)) for r in rates)] for kind in KINDS]
    clips = [np.stack([synthetic("speech", rate, 0)[:rate]] * 2) for rate in rates]
    rows.append(["active power, 2 x 1 s", *(milliseconds(partial(power, c)) for c in clips)])
    with tempfile.TemporaryDirectory() as folder:
        for name, length_s in (("10 s.flac", 10), ("600 s.flac", 600), ("60 s.mp3", 60)):
            path = Path(folder, name)
            soundfile.write(
                path, generate("speech", 0, 0, 44_100, 0, length_s * 44_100) / 2, 44_100
            )
            corpus = find_sounds(path)
            rows.append([name, *(milliseconds(partial(excerpt, corpus, r)) for r in rates)])
        first_s, later_s = planning_s(Path(folder, "corpus"))
        print(f"Planning {FILES:,} files: {first_s:.1f} s at first, and then {later_s:.1f} s\n")
    print(tabulate(rows, ["ms a clip", "16 kHz", "48 kHz"], floatfmt=".3f"))


if __name__ == "__main__":
    main()
