"""The checks of the package's own shape see what they are meant to see."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import sslbench

ROOT = Path(__file__).parents[2]
LINT = "from importlinter.cli import lint_imports_command; lint_imports_command()"


@pytest.mark.parametrize(
    ("imported", "its_text", "verdict"),
    [
        ("acoustics.receivers.heads", "", "KEPT"),
        ("acoustics.receivers.heads", "import sslbench.acoustics.rooms.images", "BROKEN"),
        ("sounds.audio", "import sslbench.acoustics.rooms.images", "BROKEN"),
        (
            "acoustics.rooms.kernel",
            "def f(): from sslbench.acoustics.rooms import images",
            "BROKEN",
        ),
    ],
)
def test_the_contract_finds_cycles_across_packages_and_within_functions(
    tmp_path, imported, its_text, verdict
):
    pytest.importorskip("importlinter")
    modules = {"acoustics.rooms.images": f"import sslbench.{imported}", imported: its_text}
    for name, text in modules.items():
        path = Path("sslbench", *name.split(".")).with_suffix(".py")
        (tmp_path / path.parent).mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
        for package in path.parents[:-1]:
            (tmp_path / package / "__init__.py").touch()
    options = ["--config", ROOT / "pyproject.toml", "--contract", "cycles", "--no-cache"]
    command = [sys.executable, "-c", LINT, *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert f"No cycles between modules {verdict}" in done.stdout


def test_every_public_name_has_its_real_type(tmp_path):
    pytest.importorskip("mypy")
    stub = ROOT / "sslbench/__init__.pyi"
    modules = re.findall(r"^from \.(\S+) import", stub.read_text(), re.MULTILINE)
    sources = {stub.parent / f"{module.replace('.', '/')}.py" for module in modules}
    script = "import sslbench\n" + "".join(f"reveal_type(sslbench.{n})\n" for n in sslbench.__all__)
    (tmp_path / "script.py").write_text(script)
    # Only the modules that define the names are read: torch's types alone would take a minute.
    options = ["--follow-imports=skip", "--no-site-packages", "--cache-dir", tmp_path / "cache"]
    command = [sys.executable, "-m", "mypy", *options, tmp_path / "script.py", stub, *sources]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    revealed = re.findall(r'script\.py:\d+: note: Revealed type is "(.*)"', report)
    for name, kind in zip(sslbench.__all__, revealed, strict=True):
        assert kind.startswith("def ("), name
        if name != "UserError":
            first_parameter = next(iter(getattr(sslbench, name).__annotations__))
            assert kind.startswith(f"def ({first_parameter}:"), name


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = [path.parent.relative_to(ROOT) for path in ROOT.glob("sslbench/**/__init__.py")]
    assert {".".join(folder.parts) for folder in folders} <= set(listed)
