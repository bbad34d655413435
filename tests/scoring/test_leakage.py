"""A model is not scored on sounds, rooms or heads that it was trained on."""

import json
import shutil
import textwrap

import pytest
import soundfile

import sslbench
from sslbench.build.planning import plan_of
from sslbench.core import seeds
from sslbench.core.errors import UserError
from sslbench.recipe.loading import load_recipe

RECIPE = """
    sample_rate = 8000
    clip_s = 0.1
    splits = { train = 12, test = 12 }
    sounds = [{ kind = "speech", files = "corpus/*/*.wav" }]
    receiver = { mics_m = [[0, 0.09, 0], [0, -0.09, 0]] }
    source = { azimuth_deg = [-40, 40] }
"""
MODEL = """
    import torch
    from safetensors.torch import load_file
    def training(task):
        return {
            "network": torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(1600, 1)),
            "targets": lambda labels: labels["azimuth_deg"][:, None],
            "loss": torch.nn.functional.mse_loss,
            "steps": 1,
        }
    def load(setup):
        bias = load_file(setup.path("weights.safetensors"))["1.bias"]
        return lambda audio: bias.repeat(len(audio))
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Six speakers, a model that was trained on some, and datasets that test on others and all."""
    root = tmp_path_factory.mktemp("study")
    for speaker in range(6):
        (root / f"corpus/s{speaker}").mkdir(parents=True)
        soundfile.write(root / f"corpus/s{speaker}/a.wav", 0.1 * seeds.white(speaker, 4000), 8000)
    recipe, model = root / "recipe.toml", root / "net.py"
    recipe.write_text(textwrap.dedent(RECIPE))
    model.write_text(textwrap.dedent(MODEL))
    sslbench.make_dataset(recipe, root / "fair", workers=1)
    sslbench.make_dataset(recipe, root / "leaky", overrides=["splits.train=none"], workers=1)
    sslbench.train(model, root / "fair", root / "trained", workers=0)
    return root


@pytest.fixture
def older(study, tmp_path):
    """Copies a dataset or a trained folder as release 0.1.0 stored it, without members."""

    def copy(name, *, sounds_gone=False):
        folder = shutil.copytree(study / name, tmp_path / name)
        path = folder / ("training.json" if name == "trained" else "manifest.json")
        text = path.read_text().replace("corpus/", "gone/" if sounds_gone else "corpus/")
        record = json.loads(
            text, object_hook=lambda keys: {k: v for k, v in keys.items() if "members" not in k}
        )
        path.write_text(json.dumps(record))
        return folder

    return copy


def trained_speakers(study):
    return sorted(set(sslbench.open_dataset(study / "fair", "train").labels["group"].tolist()))


def test_an_overlap_is_refused_with_its_names_and_the_key_that_mends_it(cli, study):
    fair = sslbench.evaluate(study / "trained", study / "fair")
    assert fair.allowed_overlap == []
    assert "verlap" not in " ".join(fair.notes)
    refusal = cli("evaluate", study / "trained", "--data", study / "leaky", ok=False).stderr
    assert all(speaker in refusal for speaker in trained_speakers(study))
    assert "leave_out.groups = [" in refusal
    assert "--allow-overlap" in refusal


def test_an_allowed_overlap_is_recorded_and_survives_rescoring(cli, study, tmp_path):
    arguments = [study / "trained", "--data", study / "leaky", "-o", tmp_path / "first"]
    assert "Overlap: " in cli("evaluate", *arguments, "--allow-overlap").stdout
    allowed = sslbench.load_result(tmp_path / "first").allowed_overlap
    assert {f"sounds: {speaker}" for speaker in trained_speakers(study)} <= set(allowed)
    sslbench.evaluate(tmp_path / "first", output=tmp_path / "second")
    assert sslbench.evaluate(tmp_path / "second/predictions.csv").allowed_overlap == allowed


@pytest.mark.parametrize(
    "body",
    [
        "load_file(setup.options['weights']) and (lambda audio: [0] * len(audio))",
        "lambda audio: [len(open(setup.options['weights'][::-1], 'rb').read())] * len(audio)",
    ],
)
def test_a_file_that_loads_a_trained_folders_weights_is_checked_too(study, write, body):
    model = write(f"from safetensors.numpy import load_file\nload = lambda setup: {body}")
    weights = str(study / "trained/weights.safetensors")
    options = {"weights": weights[::-1] if "open" in body else weights}  # known only when called
    with pytest.raises(UserError, match="overlaps the training data"):
        sslbench.evaluate(model, study / "leaky", options=options)


def test_the_training_split_may_be_scored_with_a_note(study):
    result = sslbench.evaluate(study / "trained", study / "fair", split="train")
    assert "Training or validation used" in result.notes[0]


def test_what_was_stored_without_members_is_checked_by_its_recipe(study, older):
    model = older("trained")
    with pytest.raises(UserError, match="overlaps the training data"):
        sslbench.evaluate(model, older("leaky"))
    assert "not checked" not in " ".join(sslbench.evaluate(model, older("fair")).notes)


def test_where_nothing_can_be_checked_the_result_says_so(study, older):
    result = sslbench.evaluate(older("trained", sounds_gone=True), study / "leaky")
    assert "was not checked" in result.notes[0]
    result = sslbench.evaluate(study / "trained", older("leaky", sounds_gone=True))
    assert "was not checked" in result.notes[0]
    assert trained_speakers(study)[0] in result.notes[0]


def test_a_recipe_that_gives_other_clips_today_still_shows_an_overlap(study, older):
    record = older("trained") / "training.json"
    fingerprint = sslbench.open_dataset(study / "fair").manifest.splits["train"].fingerprint
    record.write_text(record.read_text().replace(fingerprint, "earlier"))
    with pytest.raises(UserError, match=r"(?s)overlaps the training data.*not checked in full"):
        sslbench.evaluate(record.parent, study / "leaky")
    assert "not checked in full" in sslbench.evaluate(record.parent, study / "fair").notes[0]


def test_a_damaged_record_of_training_is_named(study, older):
    folder = older("trained")
    (folder / "training.json").write_text("[]")
    with pytest.raises(UserError, match=r"training\.json is damaged"):
        sslbench.evaluate(folder, study / "fair")


def test_a_shipped_baseline_is_not_scored_on_its_own_head_as_an_unseen_one():
    changes = {"receiver.head": ["kemar", "sphere"], "splits": {"train": 2, "test": 2}}
    recipes = (load_recipe("front10", changes | {"room": None, "seed": n}) for n in range(20))
    unseen = next(r for r in recipes if plan_of(r).members("test")[-1].name == "kemar")
    with pytest.raises(UserError, match=r"heads \('kemar'\)"):
        sslbench.evaluate("itd-mlp", unseen)
