from functools import cache

import numpy as np
import pytest
import soundfile

import sslbench
from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.sounds.synthetic import generate

RATE = 16000


@cache
def _kemar(rate):
    return make_receiver("kemar").horizontal_responses(rate)


@cache
def _sound(kind, number, rate, seconds):
    sound = generate(kind, number, number, rate, 0, round(seconds * rate))
    return 0.1 * sound / np.abs(sound).max()


@pytest.fixture(scope="session")
def hear():
    """Sound `number` as KEMAR hears it from an azimuth: (2, sample)."""

    def run(azimuth, number=0, kind="speech", rate=RATE, seconds=1.2):
        sound = _sound(kind, number, rate, seconds) if isinstance(number, int) else number
        ears = _kemar(rate)[(round(azimuth) + 179) % 360]
        heard = np.array([np.convolve(sound, ear)[: len(sound)] for ear in ears])
        noise = np.random.default_rng([round(azimuth) % 360, len(sound)]).normal(size=heard.shape)
        return (heard + 1e-5 * noise).astype(np.float32)

    return run


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "recordings"


@pytest.fixture
def put(folder):
    """Save (channel, sample) audio in the folder of recordings."""

    def run(name, sound, rate=RATE, **options):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, np.transpose(sound), rate, **options)

    return run


@pytest.fixture
def sheet(tmp_path):
    def run(*lines):
        (tmp_path / "labels.csv").write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / "labels.csv"

    return run


@pytest.fixture
def imported(folder, tmp_path):
    """Import the folder into a new one, and open its test split."""
    outputs = (tmp_path / f"out-{n}" for n in range(100))

    def run(source=folder, **settings):
        settings = {"test_only": True, "workers": 1} | settings
        return sslbench.open_dataset(
            sslbench.import_recordings(source, next(outputs), **settings), "test"
        )

    return run
