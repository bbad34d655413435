import base64
import io

import numpy as np
import pytest
import soundfile
from toy_plan import ToyPlan

from sslbench import inspect
from sslbench.build.making import build
from sslbench.reports import pages

ROOM = {
    "room_size_m": np.array([6.0, 5.0, 3.0]),
    "head_position_m": np.array([2.0, 2.0, 1.5]),
    "source_position_m": np.array([4.0, 3.0, 1.5]),
    "head_yaw_deg": 20.0,
    "rt60_s": 0.4,
}


def test_counts_come_from_the_labels(tmp_path, cli):
    text = cli("inspect", build(ToyPlan(), tmp_path, workers=1, shard_clips=5)).stdout
    rows = [line.split() for line in text.splitlines()]
    for row in ["clips 23 10", "shards 5 2", "groups 6 6", "clap 11 5", "-30° 8 4", "30° 7 3"]:
        assert row.split() in rows
    assert "no group is in two splits" in text
    assert "No leakage" not in text
    assert "unbalanced" not in text


def test_a_leak_is_named_and_fails_the_command(tmp_path, cli):
    build(ToyPlan(changes={"group": "anna", "head": "kemar"}), tmp_path, workers=1)
    text = cli("inspect", tmp_path, ok=False).stdout
    assert "LEAK: train and test share 1 group (anna)" in text
    assert "Heads are not held out: splits share 1 head (kemar)" in text
    assert "is in two splits" not in text


class Skewed(ToyPlan):
    def clip(self, split, index):
        clip = super().clip(split, index)
        clip.labels.update(azimuth_deg=180.0 - index, kind="clap" if index < 3 else "speech")
        return clip


def test_imbalance_is_noted_and_many_angles_are_counted_by_sector(tmp_path):
    found = inspect(build(Skewed({"train": 360}), tmp_path))
    assert "train is unbalanced: from 3 to 357 clips of each kind." in found.notes
    sectors = found.tables[-1].rows
    assert (sectors[0][0], sectors[-1][0]) == ("-180° to -150°", "150° to 180°")
    assert [row[1] for row in sectors] == ["30"] * 12


def test_html_overwrites_nothing_but_a_page(tmp_path, cli):
    manifest = build(ToyPlan(), tmp_path, workers=1) / "manifest.json"
    assert "not a page" in cli("inspect", tmp_path, "--html", manifest, ok=False).stderr
    cli("verify", tmp_path)


def test_a_player_keeps_the_level_difference():
    audio = np.outer([0.002, 0.001, 0.5], np.sin(np.arange(800))).astype(np.float32)
    source = pages.audio_tag(audio, 8000, "").split("base64,")[1].split('"')[0]
    sound, rate = soundfile.read(io.BytesIO(base64.b64decode(source)))
    assert rate == 8000
    assert np.abs(sound).max(axis=0) == pytest.approx([0.7, 0.35], abs=1e-3)


def test_the_page_plays_fits_a_phone_fetches_nothing_and_keeps_text_as_text(tmp_path, page):
    hostile = '"><img src=x onerror=alert(1)> $\\bad{$'
    plan = ToyPlan(name=hostile, changes=ROOM | {"room": hostile, "kind": hostile})
    assert "\x1b" not in str(inspect(build(ToyPlan(name="\x1b[2J"), tmp_path / "a", workers=1)))
    inspect(build(plan, tmp_path / "b", workers=1), tmp_path / "page.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((tmp_path / "page.html").as_uri())
    assert page.inner_text("h1") == hostile
    assert page.locator("img, script").count() == 0
    for name in ["ITD (µs) against", "ILD (dB) against", "Plan of", "Azimuth (°) in each split"]:
        assert page.get_by_role("img", name=name).count() == 1
    page.wait_for_function("[...document.querySelectorAll('audio')].every(a => a.readyState)")
    assert page.evaluate("document.querySelector('audio').duration") == pytest.approx(0.025)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
