import numpy as np
import pytest
import soundfile


@pytest.fixture
def corpus(tmp_path):
    def write(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            noise = np.random.default_rng(list(name.encode())).normal(0, 0.1, 4000)
            soundfile.write(tmp_path / name, noise, 16_000)
        return tmp_path

    return write
