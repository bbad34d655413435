"""As in ``docker run --user``. Files stand where folders are needed, which stops root too."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sslbench
from sslbench.core import files

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the home is found through $HOME")

SCRIPT = """
import {first}
import sslbench.acoustics.decay as compiled, sslbench.core.files, matplotlib
print(compiled.__file__, sslbench.core.files.cache_dir(), matplotlib.get_cachedir(), sep="\\n")
"""


@pytest.fixture
def homeless(tmp_path, monkeypatch):
    """The temporary folder of a user whose home cannot be written."""
    (tmp_path / "home").touch()
    (tmp_path / "tmp").mkdir()
    for name in ["SSLBENCH_CACHE", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", *files._LIBRARY_CACHES]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr("tempfile.tempdir", None)
    return tmp_path / "tmp"


@pytest.mark.parametrize("first", ["sslbench", "numba"])
def test_a_read_only_install_needs_no_home(first, homeless, tmp_path):
    package, skipped = tmp_path / "sslbench", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(sslbench.__file__).parent, package, ignore=skipped)
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    command = [sys.executable, "-c", SCRIPT.format(first=first)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr == ""
    module, cache, plots = map(Path, done.stdout.splitlines())
    assert module.is_relative_to(package) and cache.parent == homeless and plots.parent == cache
    assert (cache / "numba").is_dir()


def test_a_temporary_cache_that_others_can_write_to_is_not_used(homeless):
    folder = files.cache_dir()
    assert folder.stat().st_mode & 0o077 == 0
    folder.chmod(0o777)
    with pytest.raises(PermissionError, match="SSLBENCH_CACHE"):
        files.cache_dir()
