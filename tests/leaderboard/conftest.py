import shutil

import pytest

import sslbench

RECIPE = """
name = "lab"
sample_rate = 16000
clip_s = 0.25
[splits]
test = 120
val = 10
[[sounds]]
kind = "noise"
[receiver]
mics_m = [[0, 0.09, 0], [0, -0.09, 0]]
[source]
azimuth_deg = [-60, -20, 20, 60]
[noise]
snr_db = [inf, 10]
"""


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """A small recipe, its dataset, and the results of two baselines on it."""
    folder = tmp_path_factory.mktemp("lab")
    (folder / "lab.toml").write_text(RECIPE)
    sslbench.make_dataset(folder / "lab.toml", folder / "data", workers=1)
    for model in ("chance", "gcc-phat"):
        sslbench.evaluate(model, folder / "data", output=folder / model)
    return folder


@pytest.fixture(scope="session")
def _board(lab):
    sslbench.submit([lab / "chance", lab / "gcc-phat"], lab / "board", authors="Lab")
    return lab / "board"


@pytest.fixture
def board(_board, tmp_path):
    """A private board with those two results, to change at will."""
    return shutil.copytree(_board, tmp_path / "board")


@pytest.fixture(scope="session")
def official(pytestconfig):
    return pytestconfig.rootpath / "leaderboard"


@pytest.fixture
def empty_official(official, tmp_path):
    """A copy of the official board without its entries."""
    ignore = shutil.ignore_patterns("entries", "reproduced.json")
    return shutil.copytree(official, tmp_path / "leaderboard", ignore=ignore)


@pytest.fixture(scope="session")
def snapshot():
    return lambda folder: {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
