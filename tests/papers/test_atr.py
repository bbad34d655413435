import json

import numpy as np
import pytest
import soundfile
from scenes import clips_for

from sslbench import UserError, import_recordings, reproduce
from sslbench.metrics.intervals import resampling
from sslbench.papers import atr_runs
from sslbench.papers.atr_findings import Counts, findings
from sslbench.training import trained_folder as trained_folder

CLIPS = 90
KIND = np.tile(["clap", "music", "speech"], CLIPS // 3)


def verdicts(rates, peak_rate, music_factor):
    """For a sweep with these rates (network, training window, test window)."""
    rng, windows = np.random.default_rng(0), 100
    factor = np.where(KIND == "music", music_factor, 1)
    counts = Counts(
        np.full((6, CLIPS), windows),
        rng.binomial(windows, rates[..., None] * factor),
        rng.binomial(windows, np.full((6, 1), peak_rate) * factor),
        KIND,
        resampling(np.arange(CLIPS), None),
    )
    return [finding.verdict for finding in findings(counts)]


def test_a_sweep_like_the_reports_holds_and_its_opposite_does_not():
    iad = np.full((6, 6), 0.6)
    iad[2:4], iad[:2, 4:] = 0.7, 0.4
    itd = np.tile(np.linspace(0.5, 0.8, 6), (6, 1))
    assert set(verdicts(np.stack([iad, itd, np.full((6, 6), 0.9)]), 0.3, 0.5)) == {"holds"}
    opposite = np.stack([1 - iad, itd[:, ::-1] + 0.1, np.full((6, 6), 0.2)])
    assert set(verdicts(opposite, 0.9, 1.1)) == {"does not hold"}


def test_no_difference_is_unclear():
    found = verdicts(np.full((3, 6, 6), 0.45), 0.45, 1)
    assert [found[n] for n in (1, 2, 8)] == ["unclear"] * 3


def test_the_sweep_learns_from_imported_recordings(tmp_path, monkeypatch, page):
    monkeypatch.setitem(atr_runs.BUDGETS, "quick", atr_runs.AtrBudget("fast", 40))
    monkeypatch.setattr(trained_folder, "plot_loss", lambda *_: None)
    for azimuth in (-50, 0, 50):
        for take, clip in enumerate(clips_for("speech", 5, source={"azimuth_deg": azimuth})):
            path = tmp_path / f"in/<speech>/{azimuth}/{take}.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, clip.audio.T, 16_000)
    pattern = "{kind}/{azimuth}/{group}.wav"
    data = import_recordings(tmp_path / "in", tmp_path / "data", pattern=pattern, clip_s=0.5)
    report = reproduce("atr", tmp_path / "out", data=data)
    assert "Windows of 680 ms are cut to the clip's 500 ms." in report.notes

    rates = json.loads((tmp_path / "out/report.json").read_bytes())["sweep"]["recognition"]
    assert np.shape(rates["iad-mlp"]) == (6, 6)
    assert min(np.mean(one) for one in rates.values()) > 0.9  # free field; chance is a third
    page.goto((tmp_path / "out/report.html").as_uri())
    assert page.locator(".finding").count() == len(report.findings)
    assert page.get_by_text("<speech>", exact=True).count() >= 1


def test_data_without_a_training_split_is_refused(tmp_path):
    with pytest.raises(UserError, match="it has no train split"):
        reproduce("atr", tmp_path / "out", overrides={"splits": {"test": 1}, "clip_s": 0.1})
    assert not (tmp_path / "out").exists()
