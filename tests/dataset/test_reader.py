import json
import os
import shutil
import subprocess
import sys

import h5py
import numpy as np
import psutil
import pytest
from toy_plan import ToyPlan

from sslbench import UserError, open_dataset, verify
from sslbench.build.making import build


def edit_manifest(folder, change):
    fields = json.loads((folder / "manifest.json").read_text())
    change(fields)
    (folder / "manifest.json").write_text(json.dumps(fields))


def test_a_shard_stands_alone_in_plain_h5py(folder):
    clips = list(ToyPlan().clips("train", 5, 10))
    with h5py.File(folder / "train/00001.h5") as file:
        assert file.attrs["sample_rate"] == 16_000
        assert file["audio"].dtype == np.float32
        np.testing.assert_array_equal(file["audio"], [clip.audio for clip in clips])
        assert list(file["group"].asstr()) == [clip.labels["group"] for clip in clips]
        assert list(file["azimuth_deg"]) == [30, -30, 0, 30, -30]


def test_items_are_the_planned_clips(folder):
    data = open_dataset(folder, "train")
    for item, clip in zip(data, ToyPlan().clips("train", 0, 23), strict=True):
        np.testing.assert_equal(item, {"audio": clip.audio, **clip.labels})
    assert (type(item["kind"]), type(item["azimuth_deg"])) == (str, float)
    assert data[-1]["clip_id"] == data.labels["clip_id"][22] == "train-000022"
    np.testing.assert_array_equal(data.responses(), ToyPlan().responses())
    with pytest.raises(IndexError):
        data[23]


def test_read_keeps_the_order_asked(folder):
    data, order = open_dataset(folder, "train"), [22, 0, 5, 4, 22, 13]
    expected = [ToyPlan().clip("train", index).audio for index in order]
    np.testing.assert_array_equal(data.read(order), expected)
    assert data.read([]).shape == (0, 2, 400)
    for bad in ([23], [-1], [0.5], [True]):
        with pytest.raises(IndexError):
            data.read(bad)


def test_reading_leaves_no_file_open_and_survives_a_change_of_directory(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    data = open_dataset("toy", "train")
    monkeypatch.chdir(folder / "test")
    assert data.read(range(23)).any()
    assert not [file for file in psutil.Process().open_files() if file.path.endswith(".h5")]


def test_a_locked_shard_is_read(folder):
    fcntl = pytest.importorskip("fcntl")
    with (folder / "test/00000.h5").open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert open_dataset(folder, "test")[0]["clip_id"] == "test-000000"


def test_reading_needs_no_torch(folder):
    code = (
        "import sslbench, sys; sslbench.open_dataset(sys.argv[1])[0]; print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, folder], text=True) == "False\n"


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_dataloader_workers_serve_the_same_items(folder, method):
    from torch.utils.data import DataLoader

    data = open_dataset(folder, "train")
    assert data[0]["audio"].any()
    loader = DataLoader(data, 4, num_workers=2, multiprocessing_context=method)
    for batch, alone in zip(loader, DataLoader(data, 4), strict=True):
        assert batch["clip_id"] == alone["clip_id"]
        assert batch["audio"].equal(alone["audio"])
        assert batch["frame_active"].equal(alone["frame_active"])
    assert batch["audio"].shape == (3, 2, 400)


def test_every_missing_shard_is_named_and_no_namesake_is_read(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))
    (folder / "train/00001.h5").unlink()
    (folder / "train/00003.h5").unlink()
    with pytest.raises(
        UserError, match=r"(?s)train/00001.h5 is missing.*train/00003.h5 is missing"
    ):
        open_dataset(folder, "train")
    assert len(open_dataset(folder, "test")) == 10


def test_swapped_and_truncated_shards_are_named(folder):
    shutil.copy(folder / "train/00000.h5", folder / "test/00000.h5")
    os.truncate(folder / "test/00001.h5", 9_000)
    with pytest.raises(UserError, match=r"(?s)00000.h5 is not the shard.*00001.h5 is damaged"):
        open_dataset(folder, "test")


def test_a_dataset_replaced_while_open_is_not_mixed_in(folder):
    data = open_dataset(folder, "test")
    shutil.rmtree(folder)
    with pytest.raises(UserError, match=r"00000.h5 changed after it was opened, and is missing"):
        data[0]
    build(ToyPlan(seed=1), folder, workers=1, shard_clips=5)
    with pytest.raises(UserError, match="not the shard"):
        data[0]


def external_link(file, name, other):
    file[name] = h5py.ExternalLink(str(other), name)


def soft_link(file, name, other):
    file[name] = h5py.SoftLink("/snr_db")


def external_storage(file, name, other):
    file.create_dataset(name, (5, 2, 400), "f4", external=[(str(other), 0, 16_000)])


def virtual(file, name, other):
    layout = h5py.VirtualLayout((5, 2, 400), "f4")
    layout[:] = h5py.VirtualSource(str(other), "audio", (5, 2, 400))
    file.create_virtual_dataset(name, layout)


def terabytes(file, name, other):
    file.create_dataset(name, (5, 2, 10**11), "f4")


def compressed(file, name, other):
    file.create_dataset(name, data=np.zeros((5, 2, 400), "f4"), compression="gzip")


def subgroup(file, name, other):
    file.create_group(name)["inner"] = h5py.ExternalLink(str(other), "audio")


@pytest.mark.parametrize("name", ["audio", "azimuth_deg"])
@pytest.mark.parametrize(
    "plant", [external_link, soft_link, external_storage, virtual, terabytes, compressed, subgroup]
)
def test_unsafe_arrays_are_refused(folder, plant, name):
    with h5py.File(folder / "test/00001.h5", "r+") as file:
        del file[name]
        plant(file, name, folder / "train/00000.h5")
    with pytest.raises(UserError, match=f"test/00001.h5 is unsafe: '{name}'"):
        open_dataset(folder, "test")


def test_a_size_forged_in_the_header_is_refused(folder):
    path = folder / "test/00001.h5"
    shape, forged = (np.array(s, "<u8").tobytes() for s in [(5, 2, 400), (5, 2, 10**11)])
    assert shape in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(shape, forged))
    with pytest.raises(UserError, match=r"test/00001.h5 (declares|is damaged)"):
        open_dataset(folder, "test")


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("kind", None, "has no kind"),
        ("kind", np.zeros(5, "S5000"), "over 4,096 bytes"),
        ("kind", np.zeros(5), "not one text a clip"),
        ("azimuth_deg", np.zeros(4), "4 values of azimuth_deg for 5 clips"),
        ("audio", np.zeros((5, 2, 400)), "float64 audio"),
        ("snr_db", None, "other labels"),
    ],
)
def test_malformed_labels_are_refused(folder, name, values, message):
    with h5py.File(folder / "test/00001.h5", "r+") as file:
        del file[name]
        if values is not None:
            file[name] = values
    with pytest.raises(UserError, match=message):
        open_dataset(folder, "test", check=False)


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_shard_that_is_open_in_h5py_is_read(folder, mode):
    with h5py.File(folder / "test/00000.h5", mode) as shard:
        np.testing.assert_array_equal(open_dataset(folder, "test").read(range(5)), shard["audio"])
        assert verify(folder).name == "toy"


def test_a_shard_linked_from_outside_is_refused(folder, tmp_path):
    (folder / "test/00000.h5").symlink_to((folder / "test/00000.h5").rename(tmp_path / "moved.h5"))
    with pytest.raises(UserError, match="outside the dataset"):
        open_dataset(folder, "test")
    (tmp_path / "alias").symlink_to(folder)
    assert len(open_dataset(tmp_path / "alias", "train")) == 23
    assert len(open_dataset(build(ToyPlan(), folder, workers=1), "test")) == 10


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m["splits"]["test"]["shards"][0].update(file="../toy/test/00000.h5"), r"'\.\./"),
        (lambda m: m["splits"]["test"]["shards"][0].update(file="/test/00000.h5"), "path is '/"),
        (lambda m: m["splits"].update({"..": m["splits"]["test"]}), "split '..'"),
        (lambda m: m["splits"]["test"].update(clips=10**12), "shards list 10"),
        (lambda m: m.update(samples=10**12), "channels × samples"),
        (lambda m: m.update(sample_rate=48_000), "sample rate of 16000"),
        (lambda m: m.update(format_version=2, splits=None), "format version 2.*Upgrade"),
        (lambda m: m.pop("receiver"), "receiver: Field required"),
    ],
)
def test_a_bad_manifest_is_refused(folder, change, message):
    edit_manifest(folder, change)
    with pytest.raises(UserError, match=message):
        open_dataset(folder, "test")


@pytest.mark.parametrize("text", ["", "[]", '{"name": ', "[" * 100_000])
def test_a_manifest_that_is_no_json_object_is_refused(folder, text):
    (folder / "manifest.json").write_text(text)
    with pytest.raises(UserError, match="not a valid manifest"):
        open_dataset(folder, "test")


def test_a_pickled_receiver_is_refused(folder):
    np.save(folder / "receiver.npy", np.array([print], dtype=object))
    with pytest.raises(UserError, match=r"receiver.npy is damaged"):
        open_dataset(folder, "test").responses()


def test_wrong_folders_and_splits_are_explained(folder):
    for where, split, message in [
        (folder, "val", "no split 'val'. It has: train, test"),
        (folder / "train", "train", "not a finished dataset"),
        (folder / "nothing", "train", "not a folder"),
    ]:
        with pytest.raises(UserError, match=message):
            open_dataset(where, split)
