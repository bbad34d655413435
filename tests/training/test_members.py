"""A trained folder says by content what it has heard."""

import json
import shutil

import pytest
import soundfile

from sslbench import UserError, load_recipe, make_dataset, train, verify
from sslbench.build.cache import dataset_for
from sslbench.build.planning import plan_of
from sslbench.core import seeds
from sslbench.dataset.manifest import Member
from sslbench.training import trained_folder
from sslbench.training.trained_folder import read_record

MODEL = """
import torch

def load(setup):
    return lambda audio: audio[:, 0, 0]

def training(task):
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(1600, 1))
    targets = lambda labels: labels["azimuth_deg"][:, None]
    return dict(network=network, targets=targets, loss=torch.nn.functional.mse_loss, steps=1)
"""


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setattr(trained_folder, "plot_loss", lambda *_: None)
    (tmp_path / "mine.py").write_text(MODEL)
    return tmp_path / "mine.py"


@pytest.fixture
def speakers(tmp_path, recipe):
    """Makes the tiny recipe, on ten speakers' files."""

    def make(name="corpus", seed=0):
        for speaker in range(10):
            path = tmp_path / name / f"{name}{speaker}" / "take.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, 0.1 * seeds.white(seeds.key(name, speaker), 4000), 16_000)
        sounds = [{"kind": "speech", "files": f"{tmp_path / name}/*/*.wav", "group_by": "folder"}]
        return load_recipe(recipe, {"sounds": sounds, "seed": seed})

    return make


def sounds_of(members):
    return {member.name for member in members if member.what == "sounds"}


@pytest.mark.parametrize("form", ["streamed", "stored", "mixed"])
def test_the_record_lists_train_and_val_of_every_source(form, model, speakers, tmp_path):
    recipes = [speakers(), speakers("other")] if form == "mixed" else [speakers()]
    data = list(recipes)
    if form != "streamed":
        data[0] = make_dataset(recipes[0], tmp_path / "data", workers=1)
    record = read_record(train(model, data, tmp_path / "out", workers=0))
    heard = sounds_of(map(Member.model_validate, record["members"]))
    tested = sounds_of(member for one in recipes for member in plan_of(one).members("test"))
    assert tested and not heard & tested
    assert len(heard | tested) == 10 * len(recipes)


def test_a_mix_that_validates_on_what_it_trains_on_is_refused(model, speakers, tmp_path):
    mix = [speakers(seed=seed) for seed in range(3)]
    with pytest.raises(UserError, match=r"validation split of tiny overlaps.*'sounds: .*corpus\d"):
        train(model, mix, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    train(model, mix, tmp_path / "out", overrides=["splits.val=0"], workers=0)


def drop_members(dataset):
    fields = json.loads((dataset / "manifest.json").read_text())
    for split in fields["splits"].values():
        del split["members"]
    (dataset / "manifest.json").write_text(json.dumps(fields))


def test_a_dataset_without_members_is_marked_and_gains_them(model, recipe, dataset, tmp_path):
    drop_members(old := shutil.copytree(dataset, tmp_path / "old"))
    record = read_record(train(model, old, tmp_path / "out", workers=0))
    assert not record["trained_on"][0]["members_known"]
    assert verify(make_dataset(recipe, old, workers=1)) == verify(dataset)


def test_a_cached_dataset_gains_its_members(recipe):
    drop_members(dataset_for(recipe, "val"))
    members = verify(dataset_for(recipe, "val")).splits["val"].members
    assert members == plan_of(recipe).members("val")
