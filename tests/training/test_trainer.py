import hashlib
import json
import re
import shutil
from itertools import count, islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from sslbench import UserError, load_recipe, open_dataset, train
from sslbench.cues.atr import AtrCues
from sslbench.models.loading import load_model
from sslbench.training import batches, loop, trained_folder
from sslbench.training.data import Clips, open_sources
from sslbench.training.hook import Training
from sslbench.training.trained_folder import read_record
from sslbench.training.weights import read_weights

# Its dropout and augmentation are random. It has batch statistics, and imports a neighbour.
MODEL = """
import torch
from layers import network
from safetensors.torch import load_file

def load(setup):
    model = network()
    model.load_state_dict(load_file(setup.path("weights.safetensors")))
    return model

def training(task, *, rate=0.01, noise=0.001):
    return dict(
        network=network(),
        targets=lambda labels: labels["azimuth_deg"][:, None] / 90,
        loss=torch.nn.functional.mse_loss,
        augment=lambda x, y: (x + noise * torch.randn_like(x), y),
        optimiser=lambda parameters: torch.optim.AdamW(parameters, rate),
        batch_size=8,
        steps=24,
    )
"""
LAYERS = """
from torch import nn

def network():
    return nn.Sequential(
        nn.Flatten(), nn.Linear(1600, 4), nn.BatchNorm1d(4), nn.Dropout(0.2), nn.Linear(4, 1)
    )
"""


@pytest.fixture
def model(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/layers.py").write_text(LAYERS)
    (tmp_path / "code/mine.py").write_text(MODEL)
    return tmp_path / "code/mine.py"


@pytest.fixture
def no_plot(monkeypatch):
    monkeypatch.setattr(trained_folder, "plot_loss", lambda *_: None)


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


def first_batches(data, count, *, endless=True, seed=0, label="azimuth_deg", size=6, overrides=()):
    sources = open_sources(data, overrides)
    training = Training(None, lambda labels: labels[label], None, batch_size=size)
    feed = batches.training_batches(
        Clips(sources, "train"), training, endless=endless, seed=seed, workers=0,
        device=torch.device("cpu"),
    )  # fmt: skip
    return [torch.cat(part) for part in zip(*islice(feed.starting_at(0), count), strict=True)]


def test_the_folder_is_a_model_that_stands_alone(cli, model, dataset, setup, tmp_path):
    output = tmp_path / "out"
    said = cli(
        "train", model, "--data", dataset, "-o", output, "--seed", 3, "--option", "rate=0.02"
    )
    assert "on tiny: 24 steps" in said.stdout
    shutil.rmtree(model.parent)
    names = {"model.py", "layers.py", "weights.safetensors", "training.json", "loss.png"}
    assert set(contents(output)) == names
    assert load_model(output, setup())(open_dataset(dataset).read([0, 1]))["azimuth_deg"].size == 2
    record, splits = read_record(output), open_dataset(dataset).manifest.splits
    assert record["trained_on"][0]["fingerprints"] == {
        split: splits[split].fingerprint for split in ("train", "val")
    }
    assert record["asked"]["options"] == {"rate": 0.02, "noise": 0.001}
    assert (record["asked"]["seed"], record["examples"]) == (3, 24 * 8)


def test_the_manuals_model_file_trains_and_learns(recipe, dataset, setup, tmp_path, no_plot):
    manual = (Path(__file__).parents[2] / "docs/training.md").read_text(encoding="utf-8")
    (tmp_path / "mine.py").write_text(re.search(r"```python\n(# my_model.*?)```", manual, re.S)[1])
    output = train(tmp_path / "mine.py", recipe, tmp_path / "out", steps=60, batch_size=8)
    test = open_dataset(dataset, "test")
    answers = load_model(output, setup())(test.read(range(30)))
    assert np.abs(answers["azimuth_deg"] - test.labels["azimuth_deg"]).mean() < 15


@pytest.mark.parametrize("source", ["recipe", "dataset", "features"])
def test_an_interrupted_run_ends_with_the_same_weights(
    source, model, recipe, dataset, tmp_path, monkeypatch, no_plot
):
    job = ("itd-mlp" if source == "features" else model, recipe if source == "recipe" else dataset)
    whole = train(*job, tmp_path / "whole", steps=24, workers=0)

    monkeypatch.setattr(loop, "CHECKPOINT_S", 0)
    monkeypatch.setattr(loop, "WORK_PER_SAVE", 0)
    step, taken = loop.Run._step, count()

    def fragile(run, *arguments):
        step(run, *arguments)
        if next(taken) == 13:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop.Run, "_step", fragile)
    with pytest.raises(KeyboardInterrupt):
        train(*job, tmp_path / "broken", steps=24, workers=0)
    assert set(contents(tmp_path / "broken")) == {"checkpoint.safetensors", "training.json"}
    with pytest.raises(UserError, match=r"(?s)an unfinished run.*seed: 0 then, 1 now"):
        train(*job, tmp_path / "broken", steps=24, seed=1)
    broken = train(*job, tmp_path / "broken", steps=24, workers=2)

    assert next(taken) == 24 + 1  # only the lost step was taken twice
    assert contents(broken)["weights.safetensors"] == contents(whole)["weights.safetensors"]
    for curve in ("train_loss", "val_score"):
        assert read_record(broken)[curve] == read_record(whole)[curve]


def test_a_baselines_folder_has_one_import_and_a_run_of_0_1_0_goes_on(dataset, tmp_path, no_plot):
    output = train("itd-iad-mlp", dataset, tmp_path / "out", steps=2)
    code, weights = (output / "model.py").read_text(), contents(output)["weights.safetensors"]
    assert re.findall(r"sslbench\.[\w.]+", code) == ["sslbench.baselines.itd_iad_mlp"]

    released = Path(__file__).parent / "format_1/itd-iad-mlp/model.py"
    asked = read_record(output)["asked"]
    asked["code"] = {"model.py": hashlib.sha256(released.read_bytes()).hexdigest()}
    trained_folder.write_record(output, {"finished": False, "asked": asked})
    train("itd-iad-mlp", dataset, output, steps=2)
    assert read_record(output)["finished"] and contents(output)["weights.safetensors"] == weights


def test_validation_picks_the_weights_and_test_is_never_opened(
    model, dataset, setup, tmp_path, no_plot
):
    shutil.copytree(dataset, tmp_path / "data", ignore=shutil.ignore_patterns("test"))
    # The rate climbs without end, so the last weights are the worst.
    model.write_text(MODEL.replace("steps=24", "steps=24, schedule=lambda done: 1000 * done**8"))
    output = train(model, tmp_path / "data", tmp_path / "out")
    record, val = read_record(output), open_dataset(dataset, "val")
    assert record["kept_step"] < 24
    assert record["kept_score"] == min(score for _, score in record["val_score"])
    answers = load_model(output, setup())(val.read(range(15)))["azimuth_deg"]
    score = np.mean((answers - val.labels["azimuth_deg"] / 90) ** 2)
    assert score == pytest.approx(record["kept_score"], rel=1e-4)


def test_without_validation_the_last_weights_are_kept(model, recipe, tmp_path, no_plot):
    record = read_record(
        train(model, recipe, tmp_path / "out", overrides=["splits.val=0"], steps=3)
    )
    assert (record["kept_step"], record["kept_score"]) == (3, None)


def test_the_schedule_anneals_within_a_time_budget(model, dataset, tmp_path, monkeypatch, no_plot):
    now, factors, step = [0.0], [], loop.Run._step

    def slow(run, inputs, targets, factor):
        now[0] += 1
        factors.append(factor)
        step(run, inputs, targets, factor)

    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(loop.Run, "_step", slow)
    record = read_record(train(model, dataset, tmp_path / "out", minutes=0.5, steps=1000))
    assert (record["steps"], record["seconds"]) == (30, 30)
    assert max(factors) == 1 and factors[-1] < 0.01


def test_nothing_is_overwritten(model, dataset, tmp_path, no_plot):
    before = contents(model.parent)
    with pytest.raises(UserError, match="holds other files"):
        train(model, dataset, model.parent)
    assert contents(model.parent) == before

    output = train(model, dataset, tmp_path / "out", steps=2)
    before = contents(output)
    assert train(model, dataset, output, steps=2) == output
    with pytest.raises(UserError, match=r"(?s)a trained model.*steps: 2 then, 3 now"):
        train(model, dataset, output, steps=3)
    model.with_name("layers.py").write_text(LAYERS.replace("0.2", "0.3"))
    with pytest.raises(UserError, match="code: other than then"):
        train(model, dataset, output, steps=2)
    assert contents(output) == before


def test_two_runs_cannot_share_a_folder(model, dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(trained_folder, "LOCK_WAIT_S", 0)
    with (
        trained_folder.claimed(tmp_path / "out", {}),
        pytest.raises(UserError, match="Another run"),
    ):
        train(model, dataset, tmp_path / "out")


def test_a_fault_is_shown_in_the_users_lines_and_can_be_mended(model, dataset, tmp_path, no_plot):
    model.write_text(MODEL.replace("randn_like(x)", "randn(7)"))
    with pytest.raises(UserError, match=r"mine.py failed in training:\n  mine.py, line \d+"):
        train(model, dataset, tmp_path / "out")
    model.write_text(MODEL)
    with pytest.raises(UserError, match="loss became nan by step 1"):
        train(model, dataset, tmp_path / "out", options=["noise=inf"])
    assert read_record(train(model, dataset, tmp_path / "out", steps=2))["finished"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gcc-phat", "cannot be trained"),
        ("cnn --option widht=2", "Did you mean 'width'?"),
        ("cnn --option width=wide", "width is 'wide'; expected a number"),
        ("cnn --option width=0", "width is 0; expected above 0"),
        ("cnn --option steady=0", "steady is 0; expected above 0"),
        ("dense --option steady=0.5", "steady is for the networks with convolutions"),
        ("cnn --option schedule=slow", "expected one of fast, paper"),
        ("itd-mlp --option frames=2.5", "expected a whole number"),
        ("itd-mlp --steps 0", "steps is 0"),
        ("itd-mlp --minutes nan", "minutes is nan"),
        ("itd-mlp --batch-size -1", "the batch size is -1"),
        ("itd-mlp --device abacus", "--device abacus cannot be used"),
        ("itd-mlp --set splits.train=0", "has no train split"),
        ("itd-mlp --data front10", "samples is 16000 in front10, 800 in tiny"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(cli, recipe, tmp_path, arguments, message):
    said = cli("train", *arguments.split(), "--data", recipe, "-o", tmp_path / "out", ok=False)
    assert message in said.output
    assert not (tmp_path / "out").exists()


def test_a_pass_serves_every_clip_once_with_its_own_label(dataset):
    audio, azimuths = first_batches(dataset, 15, endless=False, size=8)
    split = open_dataset(dataset)
    place = {clip.tobytes(): n for n, clip in enumerate(split.read(range(60)))}
    served = [place[clip.numpy().tobytes()] for clip in audio]
    assert sorted(served) == sorted(2 * list(range(60)))
    assert len(set(served[:56])) == 56 and served[:56] != served[60:116]
    assert azimuths.tolist() == split.labels["azimuth_deg"][served].tolist()


def test_the_stream_is_fresh_and_follows_the_seed(recipe):
    first, again, other = (first_batches(recipe, 12, seed=seed)[0] for seed in (0, 0, 1))
    assert torch.equal(first, again)
    assert len(torch.cat([first, other]).unique(dim=0)) == 2 * 72


def test_mixed_recipes_take_turns(recipe):
    mix = [load_recipe(recipe, [f"source.distance_m={metres}"]) for metres in (1, 2, 3)]
    _, distances = first_batches(mix, 3, label="distance_m", size=4)
    assert sorted(distances.round().tolist()) == [1] * 4 + [2] * 4 + [3] * 4


def test_lateral_labels_come_folded(recipe):
    changes = ["field_of_view=lateral", "source.azimuth_deg=[150, -120]"]
    assert set(first_batches(recipe, 1, overrides=changes)[1].tolist()) == {30, -60}


def test_cues_are_computed_once_for_all_passes_and_networks(
    dataset, tmp_path, monkeypatch, no_plot
):
    clips, compute = [], AtrCues.__call__
    monkeypatch.setattr(AtrCues, "__call__", lambda c, a: clips.append(len(a)) or compute(c, a))
    for name in ("itd-mlp", "iad-mlp"):
        train(name, dataset, tmp_path / name, options={"window_s": 0.011, "passes": 3})
    assert sorted(n for n in clips if n > 1) == [15, 60]  # one clip is tried first, for its size


def test_damaged_and_newer_weights_are_refused(tmp_path):
    from safetensors.torch import save_file

    path = tmp_path / "weights.safetensors"
    path.write_bytes(b"\x80\x04 a pickle")
    with pytest.raises(UserError, match="is damaged"):
        read_weights(path)
    save_file({}, path, {"sslbench": json.dumps({"format_version": 99})})
    with pytest.raises(UserError, match="has format 99"):
        read_weights(path)
