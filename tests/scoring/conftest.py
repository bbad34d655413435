import textwrap

import pytest
from toy_plan import ToyPlan

from sslbench.making.build import build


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
