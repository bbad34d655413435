import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from toy_plan import ToyPlan

from sslbench import UserError, open_dataset, verify
from sslbench.build import claims
from sslbench.build.cache import cached, dataset_for
from sslbench.build.making import build, estimate


def snapshot(folder):
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.rglob("*.*")}


def test_workers_and_shard_size_change_no_clip(tmp_path):
    one = verify(build(ToyPlan(), tmp_path / "a", workers=1, shard_clips=4))
    assert verify(build(ToyPlan(), tmp_path / "b", workers=3, shard_clips=4)) == one
    whole = verify(build(ToyPlan(), tmp_path / "c"))
    assert (whole.fingerprint, len(whole.splits["train"].shards)) == (one.fingerprint, 1)
    np.testing.assert_equal(list(open_dataset(tmp_path / "a")), list(open_dataset(tmp_path / "c")))


def test_default_folder_stays_under_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert build(ToyPlan()).as_posix() == "data/toy"
    for name in ["..", "../up", "/root"]:
        assert build(ToyPlan(name=name), workers=1).resolve().parent == tmp_path / "data"


def test_a_repeated_run_writes_nothing_even_to_a_copy_without_hidden_files(tmp_path):
    folder = build(ToyPlan(), tmp_path / "a", shard_clips=5)
    copy = shutil.copytree(folder, tmp_path / "b", ignore=shutil.ignore_patterns(".*"))
    for each in (folder, copy):
        before = snapshot(each)
        build(ToyPlan(), each)
        assert before.items() <= snapshot(each).items()


@pytest.mark.parametrize("finished", [True, False])
@pytest.mark.parametrize(
    ("plan", "options", "message"),
    [
        (ToyPlan(seed=1), {}, "a different dataset"),
        (ToyPlan({"train": 23}), {}, "a different dataset"),
        (ToyPlan(name="other"), {}, "a different dataset"),
        (ToyPlan(), {"shard_clips": 6}, "shards of 5 clips, not 6"),
    ],
)
def test_another_dataset_is_never_touched(tmp_path, finished, plan, options, message):
    build(ToyPlan(), tmp_path, shard_clips=5, workers=1, part=None if finished else (1, 2))
    before = snapshot(tmp_path)
    with pytest.raises(UserError, match=message):
        build(plan, tmp_path, **options)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json", "train/00000.h5", ".env"])
def test_the_users_files_are_never_touched(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = snapshot(tmp_path)
    for output in (tmp_path, tmp_path / name):
        with pytest.raises(UserError, match=r"other files|is a file"):
            build(ToyPlan(), output)
    assert snapshot(tmp_path) == before


def test_clutter_and_an_imports_recipe_do_not_count(tmp_path):
    names = [".DS_Store", "._x", "Thumbs.db", "recipe.toml"]
    for name in names:
        (tmp_path / name).write_text("kept")
    verify(build(ToyPlan(), tmp_path))
    assert all((tmp_path / name).read_text() == "kept" for name in names)


def test_of_two_datasets_that_both_found_the_folder_empty_one_stops(tmp_path):
    claims.claim(tmp_path, "a" * 16, 5)
    with pytest.raises(UserError, match="another run"):
        claims.claim(tmp_path, "b" * 16, 5)
    assert claims.shard_size(tmp_path, "a" * 16, None) == 5


def test_shards_of_another_dataset_or_place_are_remade(tmp_path):
    expected = verify(build(ToyPlan(), tmp_path / "a", shard_clips=5, workers=1))
    build(ToyPlan(seed=1), tmp_path / "b", shard_clips=5, workers=1)
    shutil.copy(tmp_path / "b/test/00000.h5", tmp_path / "a/test/00000.h5")
    shutil.copy(tmp_path / "a/train/00000.h5", tmp_path / "a/train/00001.h5")
    assert verify(build(ToyPlan(), tmp_path / "a", workers=1)) == expected


@pytest.mark.parametrize("parts", [4, 9])
def test_the_last_part_completes_the_dataset(tmp_path, parts):
    expected = verify(build(ToyPlan(), tmp_path / "a", shard_clips=5, workers=1))
    for index in range(parts, 0, -1):
        assert not (tmp_path / "b/manifest.json").exists()
        build(ToyPlan(), tmp_path / "b", shard_clips=5, workers=1, part=(index, parts))
    assert verify(tmp_path / "b") == expected


def test_bad_options_are_all_reported(tmp_path):
    with pytest.raises(UserError, match=r"(?s)workers is 0.*shard_clips is -1.*part is 0/4"):
        build(ToyPlan(), tmp_path, workers=0, shard_clips=-1, part=(0, 4))


@pytest.mark.parametrize("part", ["0/4", "5/4", "1", "a/b"])
def test_a_bad_part_is_explained(cli, part):
    assert "1/4 to 4/4" in cli("make-dataset", "--part", part, ok=False).stderr


def test_a_dataset_larger_than_the_disk_is_refused_before_its_fingerprint(tmp_path, monkeypatch):
    monkeypatch.delattr(ToyPlan, "fingerprint")
    plan = ToyPlan({"train": 10**8}, samples=10**7)
    for attempt in (lambda: build(plan, tmp_path / "out"), lambda: cached(plan, ["train"])):
        with pytest.raises(UserError, match=r"needs 8.00 PB of disk space, but only .* is free"):
            attempt()
    assert not any(tmp_path.iterdir())


def test_finished_shards_need_no_more_space(tmp_path, monkeypatch):
    expected = verify(build(ToyPlan(), tmp_path, workers=1))
    usage = shutil.disk_usage(tmp_path)._replace(free=100)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert verify(build(ToyPlan(), tmp_path, workers=1)) == expected


def test_an_estimate_comes_from_real_clips_and_writes_nothing(tmp_path):
    plan = ToyPlan({"train": 10_000}, samples=16_000, pause_s=0.002)
    layout, workers, seconds = estimate(plan, tmp_path / "out", workers=2)
    assert (layout.shard_clips, len(layout.jobs), workers) == (250, 40, 2)
    assert layout.size_bytes == pytest.approx(1.28e9, rel=0.01)
    assert seconds > 10_000 * 0.002 / 2
    assert not any(tmp_path.iterdir())


def test_the_cache_holds_the_named_splits_of_the_full_dataset(tmp_path):
    full = verify(build(ToyPlan(), tmp_path, workers=1))
    with ThreadPoolExecutor(2) as threads:
        folder, again = threads.map(cached, [ToyPlan()] * 2, [["val", "test"], ["test"]])
    assert folder == again != cached(ToyPlan(seed=1), ["test"])
    assert verify(folder).splits == {"test": full.splits["test"]}
    before = snapshot(folder)
    assert snapshot(cached(ToyPlan(), ["test"])) == before
    with pytest.raises(UserError, match=r"no val split. It has: train, test"):
        cached(ToyPlan(), ["val"])


@pytest.mark.parametrize("lost", ["test/00000.h5", "receiver.npy", "manifest.json"])
def test_the_cache_mends_itself(lost):
    folder = cached(ToyPlan(seed=2), ["test"])
    expected = verify(folder)
    (folder / lost).write_text("damaged")
    assert verify(cached(ToyPlan(seed=2), ["test"])) == expected


def test_a_folder_is_taken_as_it_is(tmp_path):
    assert dataset_for(str(build(ToyPlan(), tmp_path, workers=1)), ["test"]) == tmp_path
    with pytest.raises(UserError, match="--set changes a recipe"):
        dataset_for(tmp_path, ["test"], ["seed=2"])
