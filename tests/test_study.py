"""The README and a whole study, as a new user would run them: from a wheel, with an empty cache."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import soundfile
from scenes import ROOM, clips_for

from sslbench.acoustics.receivers.heads import KEMAR

REPOSITORY = Path(__file__).parents[1]
PACKAGES = {
    "sslbench": "sslbench",
    "recipes": "sslbench/recipes",
    "baselines": "sslbench/baselines",
}
DOCS = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]

NETWORK = """
import torch

class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(25, 1)

    def forward(self, audio):
        left, right = torch.fft.rfft(audio).unbind(1)
        lags = torch.fft.irfft((left * right.conj()).sgn()).roll(12, -1)[:, :25]
        return 90 * self.layer(lags / lags.amax(-1, keepdim=True))[:, 0]

def load(setup):
    network = Network()
    network.load_state_dict(torch.load(setup.path("weights.pt")))
    return network
"""
FIT = """
from itertools import islice
import sslbench, torch
from network import Network

torch.manual_seed(0)
network = Network()
optimiser = torch.optim.Adam(network.parameters(), 0.03)
for batch in islice(torch.utils.data.DataLoader(sslbench.stream("study.toml"), batch_size=16), 80):
    optimiser.zero_grad()
    (network(batch["audio"]) - batch["azimuth_deg"]).abs().mean().backward()
    optimiser.step()
torch.save(network.state_dict(), "weights.pt")
"""
RECIPE = """
clip_s = 0.25
splits = { train = 1, test = 120 }
sounds = [{ kind = "speech" }, { kind = "clap" }]
receiver = { head = "my_head.sofa" }
room = { rt60_s = 0.2 }
source = { azimuth_deg = [-60, -30, 0, 30, 60] }
"""
STUDY = """
python fit.py
sslbench evaluate network.py --data study.toml -o study/network
sslbench evaluate network.py --data data/lab -o study/recorded
sslbench evaluate chance --data study.toml -o study/chance
sslbench compare study/network study/chance --format latex > table.tex
sslbench report study/network -o study/report
sslbench submit study/network study/recorded --name "Ours & 100%" --to study/board
sslbench leaderboard build study/board -o study/site
"""


def install_wheel(folder):
    """Build a wheel from a copy of the sources, and install it without its dependencies."""
    source = folder / "source"
    for name in PACKAGES:
        shutil.copytree(
            REPOSITORY / name, source / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    expected = {
        f"{inside}/{path.relative_to(source / name).as_posix()}"
        for name, inside in PACKAGES.items()
        for path in (source / name).rglob("*.*")
    }
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, source)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-deps", "--no-index"]
    subprocess.run(
        [*pip, "wheel", *offline, "--no-build-isolation", "-w", folder, source], check=True
    )
    (wheel,) = folder.glob("*.whl")
    assert expected - set(zipfile.ZipFile(wheel).namelist()) == set()
    subprocess.run([*pip, "install", *offline, "--target", folder / "site", wheel], check=True)
    return folder / "site"


def record(folder):
    for azimuth in (-60, -30, 0, 30, 60):
        source = {"azimuth_deg": azimuth}
        for take, clip in enumerate(clips_for("speech", 5, clip_s=2.0, room=ROOM, source=source)):
            path = folder / f"speech/{azimuth}deg/s{take}.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, clip.audio.T, 16_000)


def test_the_readme_and_a_whole_study(tmp_path):
    site, home = install_wheel(tmp_path), tmp_path / "home"
    record(home / "recordings")
    shutil.copy(KEMAR, home / "my_head.sofa")
    programs = [str(site / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
    environment = os.environ | {"PATH": os.pathsep.join(programs), "PYTHONPATH": str(site)}
    environment |= {"SSLBENCH_CACHE": str(tmp_path / "cache"), "TQDM_DISABLE": "1"}

    def shell(script):
        done = subprocess.run(
            ["bash", "-exc", script], cwd=home, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    assert shell("python -c 'import sslbench; print(sslbench.__file__)'").startswith(str(site))
    readme = (REPOSITORY / "README.md").read_text(encoding="utf-8")
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", readme, re.DOTALL):
        if language == "python":
            name = re.match(r"# (\w+\.py)\n", code)[1]
            (home / name).write_text(code)
        shell(f"python {name}" if language == "python" else code)
    mine = json.loads((home / "results/mine/result.json").read_text())
    assert (mine["track"], mine["metrics"]["mae_deg"]) == ("front10", 50)

    for name, text in {"network.py": NETWORK, "fit.py": FIT, "study.toml": RECIPE}.items():
        (home / name).write_text(text)
    shell(STUDY)
    for result in ("network", "recorded"):
        scores = json.loads((home / f"study/{result}/result.json").read_text())["metrics"]
        assert scores["mae_deg"] < 15  # chance is 48
    assert r"\begin{tabular}" in (home / "table.tex").read_text()
    assert "Ours &amp; 100%" in (home / "study/site/index.html").read_text(encoding="utf-8")
    shutil.rmtree(home)  # a gigabyte, which pytest would keep


@pytest.mark.parametrize("page", DOCS, ids=lambda page: page.name)
def test_links_in_the_manual_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
