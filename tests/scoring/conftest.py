import textwrap

import numpy as np
import pytest
from toy_plan import ToyPlan

from sslbench.build.making import build
from sslbench.dataset.plan import Clip

# Three frames: nobody; one source; that source further on, and a second.
TRACK = np.array([[10.0, -60.0], [20.0, -60.0], [30.0, -60.0]])
ACTIVE = np.array([[False, False], [True, False], [True, True]])


class FramePlan(ToyPlan):
    """Channel 1 holds the first source's azimuth, in hundreds of degrees."""

    @property
    def description(self):
        return super().description.model_copy(update={"frame_s": 0.1, "azimuths_deg": None})

    def clip(self, split, index):
        audio, labels, *_ = super().clip(split, index)
        audio[0, :1600], audio[1] = 0, np.repeat(TRACK[:, 0], 1600) / 100
        return Clip(audio, labels | {"frame_azimuth_deg": TRACK, "frame_active": ACTIVE})


@pytest.fixture(scope="session")
def moving(tmp_path_factory):
    folder = tmp_path_factory.mktemp("moving") / "data"
    build(FramePlan(sizes={"test": 4}, samples=4800), folder, workers=1)
    return folder


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """30 test clips of noise at −30°, 0° and 30°, whose right channel lags 1 sample for 7.5°."""
    folder = tmp_path_factory.mktemp("toy") / "data"
    build(ToyPlan(sizes={"val": 6, "test": 30}), folder, workers=1, shard_clips=8)
    return folder


@pytest.fixture
def write(tmp_path):
    def write_file(text, name="my_model.py"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    return write_file


@pytest.fixture
def oracle(write):
    """Writes a model that is right on `toy`, until `change` is made to its `answer`."""
    text = """
        import numpy as np
        def load(setup):
            def predict(audio):
                fits = [(np.roll(audio[:, 0], k, 1) * audio[:, 1]).sum(1) for k in (-4, 0, 4)]
                answer = 30.0 * (np.argmax(fits, axis=0) - 1)
                return {}
            return predict
    """
    return lambda change="answer", name="oracle.py": write(text.format(change), name)
