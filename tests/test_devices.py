"""Three people, each from a simulation to their own device's recordings, by the command line."""

import json

import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve

from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.core import angles
from sslbench.cues.search import Region
from tests.scenes import write_sofa

SCENES = """
scored = ["azimuth", "elevation"]
[[sounds]]
kind = "noise"
[noise]
snr_db = 30
[source]
elevation_deg = { min = -30, max = 60 }
"""
# It takes its audio to be at the rate that it learnt from, as any network does.
PHASES = """
import numpy as np
import torch
from safetensors.torch import load_file

from sslbench.core import angles

def features(audio):
    products = [(audio[:, 1:, lag:] * audio[:, :1, :-lag]).sum(axis=2) for lag in range(1, 12)]
    products += [(audio[:, :1, lag:] * audio[:, 1:, :-lag]).sum(axis=2) for lag in range(1, 12)]
    return np.hstack(products) / np.square(audio).sum(axis=(1, 2))[:, None] * 20

def training(task):
    return {
        "network": torch.nn.Linear(66, 3),
        "features": features,
        "targets": lambda labels: angles.direction(labels["azimuth_deg"], labels["elevation_deg"]),
        "loss": torch.nn.functional.mse_loss,
        "passes": 1,
    }

def load(setup):
    net = torch.nn.Linear(66, 3)
    net.load_state_dict(load_file(setup.path("weights.safetensors")))

    def predict(audio):
        towards = net(torch.from_numpy(features(audio))).detach().numpy()
        return {
            "azimuth_deg": angles.azimuth_of(towards),
            "elevation_deg": angles.elevation_of(towards),
        }

    return predict
"""
INTENSITY = """
import numpy as np

FRAME_WISE = True

def load(setup):
    def predict(audio):
        frames = audio.reshape(len(audio), 4, setup.frames, -1)
        y, z, x = (frames[:, :1] * frames[:, 1:]).sum(axis=3).swapaxes(0, 1)
        return {
            "frame_azimuth_deg": np.degrees(np.arctan2(y, x)),
            "frame_elevation_deg": np.degrees(np.arctan2(z, np.hypot(x, y))),
        }

    return predict
"""
RESPEAKER_M = (0.02285 * np.array([[1, 1, 0], [-1, 1, 0], [-1, -1, 0], [1, -1, 0]])).tolist()
LABELLED = "--pattern a{azimuth}e{elevation}.wav --scored azimuth,elevation --test-only"


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line, **options: cli(*line.split(), **options)


@pytest.fixture
def score(run, tmp_path):
    """The great-circle error of `evaluate`, whose result is left in the folder `into`."""

    def evaluate(line, into="result"):
        run(f"evaluate {line} -o {into} --replace")
        return json.loads((tmp_path / into / "result.json").read_text())["metrics"]["angle_mae_deg"]

    return evaluate


def record(folder, receiver, places, rate):
    folder.mkdir()
    random = np.random.default_rng(0)
    for azimuth, elevation in places:
        dry = np.pad(0.05 * random.normal(size=(1, rate // 4)), [(0, 0), (rate // 20, 0)])
        response = receiver.steering(angles.direction([azimuth], elevation), rate)[0]
        sound = fftconvolve(dry, response, axes=1).T
        sound += 1e-4 * random.normal(size=sound.shape)
        soundfile.write(folder / f"a{azimuth}e{elevation}.wav", sound, rate, "FLOAT")


def directions(result):
    hops = [json.loads(line) for line in result.stdout.splitlines()]
    heard = [hop for hop in hops if hop["azimuth_deg"] is not None]
    return angles.direction(*np.array([(h["azimuth_deg"], h["elevation_deg"]) for h in heard]).T)


def test_a_hearing_aid_study(run, score, tmp_path):
    mics_m = 0.0875 * angles.direction([85, 100, 115, -85, -100, -115], [30, 18, 0] * 2)
    aid, grid = make_receiver(mics_m=mics_m, baffle_radius_m=0.0875), Region().grid(15)
    places = np.c_[angles.azimuth_of(grid), angles.elevation_of(grid), np.full(len(grid), 1.5)]
    write_sofa(tmp_path / "aid.sofa", aid.steering(grid, 8000), places, 8000)
    device = '[receiver]\nhead = "aid.sofa"\nchannels = [0, 2, 3, 5]\n'
    splits = "[splits]\ntrain = 16\ntest = 4\n"
    (tmp_path / "aid.toml").write_text(f"clip_s = 0.1\nsample_rate = 8000{SCENES}{device}{splits}")
    (tmp_path / "phases.py").write_text(PHASES)
    run("make-dataset aid.toml -o simulated --workers 1")
    run("train phases.py --data simulated -o net --workers 0 --device cpu")
    assert score("srp-phat --data simulated") < 5

    record(tmp_path / "lab", aid, [(20, 10), (-140, 45)], 16_000)
    chosen = "--receiver aid.toml --channels 0 2 3 5"
    run(f"import lab {LABELLED} {chosen} --clip-s 0.25 -o fast")
    run(f"import lab {LABELLED} {chosen} --clip-s 0.25 --sample-rate 8000 -o slow")
    assert score("srp-phat --data slow") < 5
    assert score("net --data fast") == pytest.approx(score("net --data slow"), abs=1)
    found = directions(run(f"locate lab/a20e10.wav {chosen} --json"))
    assert np.median(angles.great_circle_deg(found, angles.direction(20, 10))) < 5

    (tmp_path / "copy.sofa").write_bytes((tmp_path / "aid.sofa").read_bytes())
    refused = run("locate lab/a20e10.wav --receiver copy.sofa --model net", ok=False)
    assert "learnt from 4 channels, and hears 6" in refused.stderr
    (tmp_path / "left.toml").write_text(device.replace(", 3, 5", ""))
    one_ear = "locate lab/a20e10.wav --receiver left.toml --channels 0 2"
    assert "by srp-phat" in run(one_ear).stdout
    assert "a left and a right ear" in run(f"{one_ear} --model binaural-net", ok=False).stderr
    (tmp_path / "swapped.toml").write_text(f"{device}swap_channels = true")
    assert "for two ears" in run("locate lab/a20e10.wav --receiver swapped.toml", ok=False).stderr


def test_a_robot_s_flat_array(run, score, tmp_path):
    rest = f"[receiver]\nmics_m = {RESPEAKER_M}\n[splits]\ntest = 4\n"
    (tmp_path / "robot.toml").write_text(f"clip_s = 0.1{SCENES}{rest}")
    assert score("srp-phat --data robot.toml") < 3

    record(tmp_path / "lab", make_receiver(mics_m=RESPEAKER_M), [(160, -40), (-70, -40)], 16_000)
    run(f"import lab {LABELLED} --receiver robot.toml --clip-s 0.25 -o real")
    run("export real -o files")
    run("import files -o again")
    assert score("srp-phat --data again") == score("srp-phat --data real") < 2
    run("submit result --to board")
    assert "srp-phat" in run("leaderboard build board -o site").stdout
    located = run("locate lab/a160e-40.wav --receiver robot.toml --json")
    assert angles.great_circle_deg(directions(located), angles.direction(160, 40)).max() < 3
    assert run("live --input lab/a160e-40.wav --receiver robot.toml --json").stdout

    # The one elevation of the labels is not told to the model, which would then be right for free.
    (tmp_path / "lab/a-70e-40.wav").rename(tmp_path / "lab/a-70e-50.wav")
    (tmp_path / "lab/a160e-40.wav").rename(tmp_path / "lab/a160e-50.wav")
    run(f"import lab {LABELLED} --receiver robot.toml --clip-s 0.25 --keep-labels -o askew")
    assert score("srp-phat --data askew") == pytest.approx(10, abs=1)


def test_real_recordings_that_passed_with_doubts_come_back_from_an_export(
    run, cli, score, real_data, tmp_path
):
    (tmp_path / "robot.toml").write_text(f"[receiver]\nmics_m = {RESPEAKER_M}")
    labelled = "--pattern */*/a{azimuth}e{elevation}_*.wav --test-only --scored azimuth,elevation"
    options = f"{labelled} --receiver robot.toml -o real".split()
    cli("import", real_data / "recordings/respeaker", *options)
    run("export real -o files")
    run("import files -o again")
    assert score("srp-phat --data again") == score("srp-phat --data real")


def test_a_dcase_entry(run, score, tmp_path):
    rest = 'path = "line"\n[receiver]\nambisonics = 1\n[splits]\ntest = 2\n'
    (tmp_path / "foa.toml").write_text(f"clip_s = 0.6\nsample_rate = 8000{SCENES}{rest}")
    (tmp_path / "intensity.py").write_text(INTENSITY)
    run("make-dataset foa.toml -o foa --workers 1")
    error_deg = score("intensity.py --data foa --causal --dcase", "mine")
    assert error_deg < 2
    assert score("mine/dcase/predictions --data foa") == pytest.approx(error_deg, abs=0.01)
    run("export foa -o files")
    run("import files -o again")
    assert score("intensity.py --data again") == pytest.approx(error_deg)

    capsules = 0.042 * angles.direction([45, -45, 135, -135], [35, -35, -35, 35])
    tetrahedron = rest.replace(
        "ambisonics = 1", f"mics_m = {capsules.tolist()}\nbaffle_radius_m = 0.042"
    )
    (tmp_path / "mic.toml").write_text(f"clip_s = 0.6\nsample_rate = 8000{SCENES}{tetrahedron}")
    assert score("srp-phat --data mic.toml") < 5
