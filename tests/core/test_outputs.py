import errno
import os

import pytest

from sslbench.core import files, outputs
from sslbench.core.errors import UserError


def held(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("name", [".DS_Store", "._page.html", "Thumbs.db", ".a.csv.0f.partial"])
def test_a_folder_that_holds_only_clutter_is_empty(tmp_path, name):
    (tmp_path / name).touch()
    assert outputs.check_folder(tmp_path, "report") == set()


@pytest.mark.parametrize("name", ["notes.txt", ".git", "download.partial"])
def test_someone_elses_folder_is_refused(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match=f"other files .{name}"):
        outputs.write_folder(tmp_path, "report", {"index.html": "new"})
    assert held(tmp_path) == {name: b"mine"}


def test_writing_again_replaces_our_files_and_no_others(tmp_path):
    (tmp_path / ".sslbench-report").write_text("a.txt\nold/b.txt\n")  # as 0.1.0 lists them
    outputs.write_files(tmp_path, {"a.txt": "1", "old/b.txt": "2", "notes.txt": "mine"})
    outputs.write_folder(tmp_path, "report", {"a.txt": "3"})
    assert held(tmp_path) == {".sslbench-report": b"a.txt\n", "a.txt": b"3", "notes.txt": b"mine"}
    with pytest.raises(UserError, match=r"notes\.txt"):
        outputs.write_folder(tmp_path, "report", {"notes.txt": "ours"})


@pytest.mark.parametrize("room", [0, 1, 2])
def test_a_full_disk_leaves_the_old_files_and_names_the_path(tmp_path, monkeypatch, room):
    outputs.write_folder(tmp_path, "result", {"a.csv": "old", "b.json": "old"})
    before, written = held(tmp_path), []

    def filling(descriptor):
        written.append(descriptor)
        if len(written) > room:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", filling)
    with pytest.raises(OSError, match=f"No space.*{tmp_path.name}"):
        outputs.write_folder(tmp_path, "result", {"a.csv": "new", "b.json": "new"})
    assert held(tmp_path) == before


def test_a_file_is_on_the_disk_before_it_has_its_name(tmp_path, monkeypatch):
    path, seen = tmp_path / "manifest.json", []
    monkeypatch.setattr(os, "fsync", lambda fd: seen.append((os.fstat(fd).st_size, path.exists())))
    files.write_text(path, "whole")
    assert seen == [(5, False)]


def test_a_place_that_cannot_be_written_is_found_at_once(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="Nothing can be written in"):
        outputs.check_folder(tmp_path / "file" / "result", "result")
    with pytest.raises(UserError, match="is a file; expected a folder"):
        outputs.check_file(tmp_path / "file" / "page.html")


def test_a_file_is_replaced_only_when_asked(tmp_path):
    (page := tmp_path / "page.html").touch()
    with pytest.raises(UserError, match="add --replace"):
        outputs.check_file(page, replace=False)
    outputs.check_file(page, replace=True)


def test_the_same_run_goes_on_and_another_is_refused(tmp_path):
    record = tmp_path / "run" / "asked.json"
    for _ in range(2):
        outputs.claim(record, "export", {"splits": ("train",), "seed": 1})
    with pytest.raises(UserError, match="seed: 1 then, 2 now"):
        outputs.claim(record, "export", {"splits": ("train",), "seed": 2})
