"""A user's own model: trained for elevation, and kept to the geometry that it learnt."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import sslbench
from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.core.errors import UserError
from sslbench.models.geometry import difference
from sslbench.models.loading import load_model
from sslbench.models.setup import Setup
from sslbench.recipe.loading import load_recipe
from sslbench.training import batches
from sslbench.training.data import Clips, open_sources

SQUARE = np.array([[0.03, 0, 0], [0, 0.03, 0], [-0.03, 0, 0], [0, -0.03, 0]])
RECIPE = """
clip_s = 0.05
scored = ["azimuth", "elevation"]
[splits]
train = 64
test = 16
[[sounds]]
kind = "noise"
[receiver]
ambisonics = 1
[source]
azimuth_deg = { min = -180, max = 180 }
elevation_deg = { min = -60, max = 60 }
"""
MODEL = """
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from sslbench.core import angles

def features(audio):
    products = (audio[:, :1] * audio).sum(axis=2)
    return products[:, 1:] / products[:, :1]

def training(task):
    assert task.data.scored == ["azimuth", "elevation"]
    return {
        "network": torch.nn.Linear(3, 3),
        "features": features,
        "targets": lambda labels: angles.direction(labels["azimuth_deg"], labels["elevation_deg"]),
        "loss": torch.nn.functional.mse_loss,
        "optimiser": lambda parameters: torch.optim.SGD(parameters, 1.0),
        "passes": 40,
    }

def load(setup):
    net = torch.nn.Linear(3, 3)
    net.load_state_dict(load_file(Path(__file__).with_name("weights.safetensors")))

    def predict(audio):
        towards = net(torch.from_numpy(features(audio))).detach().numpy()
        return {
            "azimuth_deg": angles.azimuth_of(towards),
            "elevation_deg": angles.elevation_of(towards),
        }

    return predict
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("elevation")
    (folder / "foa.toml").write_text(RECIPE)
    (folder / "mine.py").write_text(MODEL)
    data = sslbench.make_dataset(folder / "foa.toml", folder / "data", workers=1)
    return sslbench.train(folder / "mine.py", data, folder / "net", workers=0, device="cpu")


def test_a_hook_learns_elevation(trained):
    assert sslbench.evaluate(trained, trained.with_name("data")).metrics["angle_mae_deg"] < 1


def test_a_mix_of_arrays_takes_each_of_them_and_gives_folded_elevations(trained, tmp_path):
    arrays = [SQUARE, 2 * SQUARE]
    recipes = [
        load_recipe(trained.with_name("foa.toml"), {"receiver.mics_m": each}) for each in arrays
    ]
    _, labels = batches.sample(Clips(open_sources(recipes, ()), "train"))
    assert labels["elevation_deg"].min() >= 0 and labels["elevation_deg"].max() > 50
    net = sslbench.train(trained.with_name("mine.py"), recipes, tmp_path, steps=1, workers=0)
    assert not load_model(net, Setup.for_stream(make_receiver(mics_m=arrays[1]), 16_000)).notes
    with pytest.raises(UserError, match="microphone 0 at"):
        load_model(net, Setup.for_stream(make_receiver(mics_m=SQUARE * [3, 1, 1]), 16_000))


def test_a_user_s_folder_is_refused_on_another_geometry_unless_it_takes_any(trained, tmp_path):
    setup = Setup.for_stream(make_receiver(mics_m=SQUARE), 16_000)
    with pytest.raises(UserError, match=r"learnt from ambisonics of order 1.*open microphones"):
        load_model(trained, setup)
    folder = shutil.copytree(trained, tmp_path / "any")
    (folder / "model.py").write_text(f"{MODEL}\nANY_RECEIVER = True")
    assert load_model(folder, setup).notes == []


def test_a_user_s_folder_hears_the_rate_that_it_learnt(trained, tmp_path):
    foa = make_receiver(ambisonics=1)
    assert load_model(trained, Setup.for_stream(foa, 48_000)).setup.sample_rate == 16_000
    with pytest.raises(UserError, match="trained at 16000 Hz"):
        load_model(trained, Setup.for_stream(foa, 8_000))
    (tmp_path / "slow.py").write_text(f"{MODEL}\nSAMPLE_RATE = 8000")
    with pytest.raises(UserError, match="--set sample_rate=8000"):
        sslbench.train(tmp_path / "slow.py", trained.with_name("data"), tmp_path / "net", steps=1)


def test_a_receiver_that_is_only_assumed_gets_a_note(trained):
    (note,) = load_model(trained, Setup.for_stream(make_receiver(), 16_000)).notes
    assert "only assumed" in note


def test_a_mix_that_0_1_0_trained_takes_each_of_its_receivers(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "format_1/cnn", tmp_path / "cnn")
    pair = [[0, 0.1, 0], [0, -0.1, 0]]
    sources = [{"recipe": {"receiver": table}} for table in ({}, {"mics_m": pair})]
    (folder / "training.json").write_text(json.dumps({"trained_on": sources}))
    told = {"samples": 800, "field_of_view": "front"}
    assert not load_model(
        folder, Setup.for_stream(make_receiver(mics_m=pair), 16_000, **told)
    ).notes
    with pytest.raises(UserError, match="another geometry"):
        load_model(folder, Setup.for_stream(make_receiver(mic_spacing_m=0.1), 16_000, **told))


@pytest.mark.parametrize(
    ("learnt", "heard", "same"),
    [
        ({"head": "kemar"}, {"head": "sphere"}, True),
        ({"head": "kemar"}, {"head": "kemar", "channels": [1, 0]}, False),
        ({"head": "kemar", "channels": [1, 0]}, {"head": "sphere", "channels": [1, 0]}, True),
        ({"head": "kemar"}, {"head": "sphere", "channels": [1, 0]}, False),
        ({"head": "kemar"}, {"head": "kemar", "channels": [0, 1]}, True),
        ({"head": "a.sofa", "channels": [0, 2]}, {"head": "b.sofa", "channels": [2, 0]}, False),
        ({"head": "kemar"}, {"mic_spacing_m": 0.18}, False),
        ({"mics_m": SQUARE}, {"mics_m": SQUARE * 1.01 + 0.01}, True),
        ({"mics_m": SQUARE}, {"mics_m": SQUARE * 1.1}, False),
        ({"mics_m": SQUARE}, {"mics_m": SQUARE[::-1]}, False),
        ({"mics_m": SQUARE}, {"mics_m": SQUARE[:3]}, False),
        ({"mics_m": SQUARE}, {"mics_m": SQUARE, "pattern": "omni"}, True),
        ({"mics_m": SQUARE}, {"mics_m": SQUARE, "pattern": "cardioid"}, False),
        ({"mics_m": SQUARE}, {"mics_m": SQUARE, "baffle_radius_m": 0.03}, False),
        ({"ambisonics": 1}, {"ambisonics": 3, "channels": [0, 1, 2, 3]}, True),
        ({"ambisonics": 1}, {"ambisonics": 1, "channels": [0, 3, 1, 2]}, False),
    ],
)
def test_what_counts_as_one_geometry(learnt, heard, same):
    assert (difference(make_receiver(**learnt).info, make_receiver(**heard).info) is None) == same
