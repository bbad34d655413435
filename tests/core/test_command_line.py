from contextlib import contextmanager

import pytest

from sslbench.training import hardware


def test_train_retunes_the_allocator_while_it_runs(cli, monkeypatch, tmp_path):
    events = []

    @contextmanager
    def memory_kept():
        events.append("kept")
        try:
            yield
        finally:
            events.append("released")

    monkeypatch.setattr(hardware, "memory_kept", memory_kept)
    cli("train", tmp_path / "absent.py", "--device", "cpu", ok=False)
    assert events == ["kept", "released"]


@pytest.mark.parametrize("what", ["recipe", "model"])
def test_new_does_not_write_through_a_dangling_link(cli, tmp_path, what):
    (tmp_path / "link").symlink_to(tmp_path / "elsewhere")
    assert "exists" in cli("new", what, tmp_path / "link", ok=False).stderr
    assert not (tmp_path / "elsewhere").exists()
