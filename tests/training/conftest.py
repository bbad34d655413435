import numpy as np
import pytest

from sslbench import make_dataset
from sslbench.models.setup import Setup, SetupReceiver

RECIPE = """
name = "tiny"
sample_rate = 16000
clip_s = 0.05
[splits]
train = 60
val = 15
test = 30
[[sounds]]
kind = "noise"
[receiver]
head = "sphere"
[source]
azimuth_deg = [-60, 0, 60]
distance_m = 2
onset_s = 0
"""


@pytest.fixture(scope="session")
def recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "tiny.toml"
    path.write_text(RECIPE)
    return path


@pytest.fixture(scope="session")
def dataset(recipe):
    return make_dataset(recipe, recipe.with_name("data"), workers=1)


@pytest.fixture
def setup():
    """Makes the setup of the tiny recipe, with changes."""

    def make(kind="head", **changes):
        fields = {"sample_rate": 16_000, "channels": 2, "samples": 800, "field_of_view": "front"}
        fields |= {"azimuths_deg": [-60, 0, 60]} | changes
        return Setup(
            receiver=SetupReceiver(kind=kind, name="any", responses=np.ones((360, 2, 1))), **fields
        )

    return make
