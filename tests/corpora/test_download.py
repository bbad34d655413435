import hashlib
import io
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from sslbench.core.credit import Credit
from sslbench.core.errors import UserError
from sslbench.corpora.download import fetch
from sslbench.recipe.recordings import Download

FILES = {"a.wav": b"first", "deep/b.wav": b"second"}


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A list of files, the folder that a server on loopback has them in, and its requests."""
    monkeypatch.setenv("SSLBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("SSLBENCH_DATA", raising=False)
    root, requests = tmp_path / "served", []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=root))
    lines = ["file\tbytes\tsha256\turl"]
    for name, content in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
        url = f"http://127.0.0.1:{server.server_port}/{name}"
        lines.append(f"{name}\t{len(content)}\t{hashlib.sha256(content).hexdigest()}\t{url}")
    (tmp_path / "files.tsv").write_text("\n".join(lines))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield str(tmp_path / "files.tsv"), root, requests
    server.shutdown()
    server.server_close()


def held(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*.*")}


def test_nothing_is_fetched_before_the_user_agrees(served, monkeypatch, capsys):
    sheet, _, requests = served
    credit = Credit(what="Claps", who="The makers", licence="CC0")
    for stdin, message in (io.StringIO("y\n"), "download.agree=true"), (Terminal("n\n"), "Nothing"):
        monkeypatch.setattr("sys.stdin", stdin)
        with pytest.raises(UserError, match=message):
            fetch(Download(files=sheet), [credit])
        shown = capsys.readouterr().err
        assert "2 files (0.0 MB)" in shown
        assert "Claps: The makers (CC0)" in shown
    assert requests == []
    monkeypatch.setattr("sys.stdin", Terminal("y\n"))
    assert held(fetch(Download(files=sheet))) == FILES


def test_only_what_is_missing_or_damaged_is_fetched(served):
    sheet, _, requests = served
    folder = fetch(Download(files=sheet, agree=True))
    assert fetch(Download(files=sheet)) == folder
    (folder / "a.wav").write_bytes(b"wrong")
    assert held(fetch(Download(files=sheet, agree=True))) == FILES
    assert requests == ["/a.wav", "/deep/b.wav", "/a.wav"]


@pytest.mark.parametrize("content", [b"change", None])
def test_a_changed_or_missing_file_is_not_kept(served, tmp_path, content):
    sheet, root, _ = served
    (root / "deep/b.wav").unlink()
    if content:
        (root / "deep/b.wav").write_bytes(content)
    with pytest.raises(UserError, match=r"deep/b\.wav could not be downloaded"):
        fetch(Download(files=sheet, agree=True))
    assert [path.name for path in (tmp_path / "cache").rglob("*") if path.is_file()] == ["a.wav"]


def test_the_users_folder_is_checked_and_its_other_files_stay_out(served, monkeypatch):
    sheet, root, requests = served
    (root / "extra.wav").write_bytes(b"extra")
    assert held(fetch(Download(files=sheet, folder=str(root)))) == FILES
    (root / "a.wav").write_bytes(b"wrong")
    monkeypatch.setenv("SSLBENCH_DATA", str(root))
    with pytest.raises(UserError, match=r"a\.wav: its checksum differs"):
        fetch(Download(files=sheet))
    assert requests == []


@pytest.mark.parametrize("name", ["../a.wav", "/a.wav", "a/../../b", "C:\\a.wav"])
def test_a_list_cannot_name_a_place_outside_the_folder(served, tmp_path, name):
    (tmp_path / "bad.tsv").write_text(f"file\tbytes\tsha256\turl\n{name}\t1\t{'0' * 64}\t")
    with pytest.raises(UserError, match="inside the folder"):
        fetch(Download(files=str(tmp_path / "bad.tsv"), agree=True))
