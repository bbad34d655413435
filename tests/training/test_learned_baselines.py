import json
from pathlib import Path

import numpy as np
import pytest
import torch

from sslbench import UserError, load_recipe, open_dataset, train
from sslbench.build.cache import dataset_for
from sslbench.core import angles, seeds
from sslbench.models.loading import load_model, model_file
from sslbench.models.setup import Setup
from sslbench.sounds.audio import resample
from sslbench.training import atr, thesis, trained_folder
from sslbench.training.data import describe, open_sources
from sslbench.training.hook import TrainingTask
from sslbench.training.weights import read_tensors, read_weights

SAVED = Path(__file__).parent / "format_1"
TEN = list(range(-90, 91, 20))


@pytest.fixture(scope="module", autouse=True)
def no_plot():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trained_folder, "plot_loss", lambda *_: None)
        yield


@pytest.fixture(scope="module")
def mlp(dataset, tmp_path_factory):
    return train("itd-iad-mlp", dataset, tmp_path_factory.mktemp("mlp"), options={"passes": 8})


def answers_on(model, data, split="test", **options):
    clips = open_dataset(data, split)
    loaded = load_model(model, Setup.of(clips.manifest, clips.responses(), **options))
    answers = loaded(clips.read(range(len(clips))))
    return answers, np.abs(angles.difference(clips.labels["azimuth_deg"], answers["azimuth_deg"]))


def task_of(recipe, labels=None, **changes):
    data = describe(open_sources(recipe, ())).model_copy(update=changes)
    return TrainingTask(data, lambda: (np.array([[[1.0, 5.0]]]), labels or {}))


@pytest.mark.parametrize(
    ("name", "inputs"), [("iad-mlp", 32), ("itd-mlp", 111), ("itd-iad-mlp", 143)]
)
def test_the_small_networks_have_the_reports_sizes(recipe, name, inputs):
    run = atr.training(
        name, task_of(recipe, sample_rate=48_000, azimuths_deg=TEN), schedule="paper"
    )
    shapes = [tuple(tensor.shape) for tensor in run.network.parameters()]
    assert shapes == [(30, inputs), (30,), (10, 30), (10,)]
    rule = run.optimiser(run.network.parameters()).defaults
    assert (rule["lr"], rule["momentum"], run.passes, run.schedule(0.9)) == (0.01, 0.9, 32, 1)
    assert run.loss(torch.zeros(1, 10), torch.eye(10)[:1]) == 0.5 * 10 * 0.5**2


@pytest.mark.parametrize(
    ("name", "options"), [("itd-mlp", {"schedule": "paper", "passes": 2}), ("iad-mlp", {})]
)
def test_a_single_cue_finds_three_positions(name, options, dataset, tmp_path):
    assert answers_on(train(name, dataset, tmp_path, options=options), dataset)[1].max() == 0


def test_continuous_azimuths_get_a_grid(recipe, tmp_path):
    data = load_recipe(recipe, ["source.azimuth_deg={min=-90,max=90}", "splits.train=150"])
    model = train("itd-iad-mlp", data, tmp_path, options={"grid_deg": 10})
    assert read_weights(model / "weights.safetensors").settings["azimuths_deg"] == [
        *range(-90, 91, 10)
    ]
    assert answers_on(model, dataset_for(data, "test"))[1].mean() < 6


def test_front_and_back_share_an_output_in_lateral_data(recipe):
    task = task_of(recipe, field_of_view="lateral", azimuths_deg=[-150, -30, 30, 150, 180])
    assert atr.training("itd-mlp", task).settings["azimuths_deg"] == [-30, 0, 30]


def test_small_networks_take_higher_rates_and_any_window(mlp, dataset, setup):
    clips = open_dataset(dataset, "test")
    audio, truth = clips.read(range(30)), clips.labels["azimuth_deg"].tolist()
    faster = load_model(mlp, setup(sample_rate=44_100, samples=2205))
    assert faster(resample(audio, 16_000, 44_100))["azimuth_deg"].tolist() == truth
    live = load_model(mlp, setup(samples=None, azimuths_deg=None, field_of_view="full"))
    for window in (audio[..., -300:], np.tile(audio, 7)):
        assert live(window)["azimuth_deg"].tolist() == truth


def test_clips_below_the_threshold_get_an_answer_without_confidence(mlp, dataset, setup):
    audio = open_dataset(dataset, "test").read([0, 1, 2])
    audio[1], audio[2, 1] = 0, 0
    answers = load_model(mlp, setup())(audio)
    assert set(answers["azimuth_deg"]) <= {-60, 0, 60}
    assert answers["confidence"][0] > 0.8 and answers["confidence"][1:].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("itd-iad-mlp", {"azimuths_deg": [0, 45]}, "such as 45°, and they know only 3 positions"),
        ("itd-iad-mlp", {"azimuths_deg": None}, "only 3 positions"),
        ("cnn", {"samples": 900}, "clips last 0.05625 s, and they take 0.05 s"),
        ("cnn", {"samples": None}, "cannot follow a stream"),
        ("cnn", {"azimuths_deg": None, "field_of_view": "full"}, "only a front field of view"),
    ],
)
def test_weights_that_do_not_fit_name_the_command(setup, name, changes, message):
    with pytest.raises(UserError, match=f"(?s){message}.*`sslbench train {name} --data "):
        load_model(SAVED / name, setup(**changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"channels": 4}, "from 2 channels, and hears 4"), ({"sample_rate": 8000}, "at 8000 Hz")],
)
def test_other_channels_or_a_lower_rate_name_the_command(setup, changes, message):
    with pytest.raises(UserError, match=f"{message}.*`sslbench train MODEL --data "):
        load_model(SAVED / "itd-iad-mlp", setup(**changes))


def test_another_kind_of_receiver_is_refused(setup):
    with pytest.raises(UserError, match="cnn was trained on another geometry"):
        load_model(SAVED / "cnn", setup("array"))


@pytest.mark.parametrize("name", ["cnn", "cnn-angle", "dense"])
def test_baselines_without_weights_name_the_command(setup, name):
    with pytest.raises(UserError, match=f"has no weights.*`sslbench train {name} --data "):
        load_model(name, setup())


@pytest.mark.parametrize("name", ["cnn", "cnn-angle", "dense", "itd-iad-mlp"])
def test_folders_of_format_1_give_the_answers_that_they_always_gave(setup, name):
    answers = load_model(SAVED / name, setup())(0.03 * seeds.white(1, 4800).reshape(3, 2, 800))
    for column, values in json.loads((SAVED / "answers.json").read_text())[name].items():
        np.testing.assert_allclose(answers[column], values, atol=1e-3)


def test_targets_by_hand(recipe):
    labels = {"azimuth_deg": np.array([90.0, -90.0]), "distance_m": np.array([0.5, 2.0])}
    unknown = labels | {"distance_m": np.array([np.nan, np.nan])}

    def targets(name, labels, view="full", **options):
        task = task_of(recipe, labels, field_of_view=view)
        return thesis.training(name, task, width=0.02, **options).targets(labels).round(6).tolist()

    assert targets("cnn", labels, schedule="paper") == [[0, 50], [0, -200]]
    assert targets("cnn", labels) == [[0, 0.25], [0, -1]]
    assert targets("dense", unknown) == [[0, 1], [0, -1]]
    assert targets("cnn-angle", labels) == [[1.570796], [4.712389]]
    assert targets("cnn-angle", labels, "front") == [[4.712389], [1.570796]]  # the jump is behind


@pytest.mark.parametrize(("name", "float32"), [("cnn", False), ("cnn", True), ("cnn-angle", True)])
def test_the_cnn_learns_with_and_without_bfloat16(name, float32, dataset, tmp_path):
    options = {"width": 0.15, "learning_rate": 0.005}
    model = train(name, dataset, tmp_path, options=options, steps=120, float32=float32, workers=0)
    answers, errors = answers_on(model, dataset)
    assert errors.mean() < 10  # always answering 0° gives 40°
    if name == "cnn":
        assert np.median(answers["distance_m"]) == pytest.approx(2, abs=0.3)


def test_the_cnn_shows_its_dense_units_and_takes_higher_rates(dataset):
    weights = read_weights(SAVED / "cnn/weights.safetensors")
    audio = resample(open_dataset(dataset).read(range(20)), 16_000, 48_000)
    units = thesis.Localiser(weights, 48_000).activations(torch.from_numpy(audio))
    direct = torch.from_numpy(resample(audio, 48_000, 16_000))
    assert units.shape == (20, 25) and units.min() == 0  # 500 at a width of 0.05
    torch.testing.assert_close(units, thesis.Localiser(weights).activations(direct))


def test_of_the_shipped_networks_both_cues_together_are_best():
    data = dataset_for("front10", "val", ["splits.val=300"])
    errors = {name: answers_on(name, data, "val")[1].mean() for name in atr.INPUTS}
    assert errors["itd-iad-mlp"] < min(errors["itd-mlp"], errors["iad-mlp"])
    assert max(errors.values()) < 25  # always answering 10° gives 50°


@pytest.mark.parametrize("name", atr.INPUTS)
def test_shipped_weights_come_from_the_documented_command_and_todays_front10(name):
    asked = read_tensors(model_file(name).with_suffix(".safetensors"))[1]["asked"]
    mend = "train them again, as docs/training.md says"
    today = open_sources("front10", ())[0].record()["fingerprints"]
    assert [source["fingerprints"] for source in asked["data"]] == [today], mend
    assert asked["options"] == atr.training.__kwdefaults__, mend
    assert (asked["seed"], asked["steps"], asked["minutes"]) == (0, None, None), mend
