"""Causal scoring, look-ahead, the time to follow, and padding after a recording's end."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
from toy_plan import ToyPlan

import sslbench
from sslbench.build.making import build
from sslbench.core import angles
from sslbench.core.errors import UserError
from sslbench.dataset.plan import Clip
from sslbench.leaderboard.reproducing import reproduce_result
from sslbench.metrics.following import follow_times_s
from sslbench.models.causal import resample_causally
from sslbench.scoring import task as tasks
from sslbench.scoring.ranking import rank
from sslbench.scoring.scores import score

FRAMES, HOP = 12, 1600
TRACK = np.repeat([-60.0, 40.0], 6)[:, None]


@dataclass
class JumpPlan(ToyPlan):
    """The source jumps at frame 6. Channel 1 holds its azimuth, in hundreds of degrees."""

    future_gain: float = 1.0  # of the noise in channel 0, from that frame on
    padding: int = 0  # frames

    @property
    def description(self):
        return super().description.model_copy(update={"frame_s": 0.1, "azimuths_deg": None})

    def clip(self, split, index):
        audio, labels, *_ = ToyPlan(samples=FRAMES * HOP).clip(split, index)
        audio[0, 6 * HOP :] *= self.future_gain
        audio[1] = np.repeat(TRACK, HOP) / 100
        track = np.pad(TRACK, [(0, self.padding), (0, 0)], constant_values=np.nan)
        labels |= {"frame_azimuth_deg": track, "frame_active": np.isfinite(track)}
        if self.padding:
            labels["length_s"] = FRAMES / 10
        return Clip(np.pad(audio, [(0, 0), (0, self.padding * HOP)]), labels)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    def make(padding=0, **changes):
        folder, samples = tmp_path_factory.mktemp("jump") / "data", (FRAMES + padding) * HOP
        build(JumpPlan({"test": 3}, samples=samples, padding=padding, **changes), folder, workers=1)
        return folder

    return make


@pytest.fixture(scope="module")
def jump(made):
    return made()


@pytest.fixture(scope="module")
def louder_later(made):
    return made(future_gain=1e4)


# Each answer changes with any sample that it hears.
SLIDING = """
    SAMPLE_RATE = {rate}
    def load(setup):
        return lambda audio: 1000 * audio[:, 0].sum(axis=1, dtype=float)
"""
WHOLE = """
    import numpy as np
    FRAME_WISE, SAMPLE_RATE = True, {rate}
    def load(setup):
        ends = np.round(np.arange(1, setup.frames + 1) * setup.frame_s * setup.sample_rate)
        def predict(audio):
            x = audio[:, 0].astype(float)
            return 10 * ({sums})[:, ends.astype(int) - 1]
        return predict
"""
LATE = """
    WINDOW_S = 0.7
    def load(setup):
        return lambda audio: 100 * audio[:, 1, -1 - {frames} * 1600]
"""


@pytest.mark.parametrize("rate", [16000, 8000, 22050])
@pytest.mark.parametrize("text", [SLIDING, WHOLE], ids=["sliding", "whole"])
def test_another_future_leaves_the_answers_as_they_are(jump, louder_later, write, text, rate):
    model = write(text.format(rate=rate, sums="x.cumsum(1)"))
    one, other = (
        sslbench.evaluate(model, data, causal=True).predictions["frame_azimuth_deg"]
        for data in (jump, louder_later)
    )
    assert np.isfinite(one).all()
    assert np.array_equal(one[:, :6], other[:, :6])
    assert (one[:, 6] != other[:, 6]).all()


def test_without_causal_a_loud_future_silences_the_past(louder_later, write):
    result = sslbench.evaluate(write(SLIDING.format(rate=16000)), louder_later)
    assert np.isnan(result.predictions["frame_azimuth_deg"][:, :6]).all()


@pytest.mark.parametrize(
    "sums",
    [
        "np.pad(x, [(0, 0), (0, 1)]).cumsum(1)[:, 1:]",  # by one sample
        "x.cumsum(1) / x.std(1, keepdims=True)",
        "x.cumsum(1) / np.abs(x).max(1, keepdims=True)",
        "x[:, ::-1].cumsum(1)[:, ::-1]",
    ],
)
def test_a_whole_clip_model_that_looks_ahead_is_stopped(jump, write, tmp_path, sums):
    model = write(WHOLE.format(rate=16000, sums=sums))
    with pytest.raises(UserError, match=r"looks ahead.* frame \d+, which ends at"):
        sslbench.evaluate(model, jump, causal=True, output=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    result = sslbench.evaluate(model, jump)
    assert (result.look_ahead_s, result.model.look_ahead(result.dataset)) == (1.2, "whole clip")


def test_a_random_whole_clip_model_cannot_be_tested(jump, write):
    text = WHOLE.format(rate=16000, sums="np.random.rand(*x.shape)") + "    RANDOM = True"
    with pytest.raises(UserError, match="change from call to call"):
        sslbench.evaluate(write(text), jump, causal=True)


@pytest.mark.parametrize(("rate", "new_rate"), [(48000, 16000), (16000, 44100)])
def test_causal_resampling_only_delays_a_tone(rate, new_rate):
    def tone(rate, delay_s):
        return np.sin(2 * np.pi * 5000 * (np.arange(rate // 10) / rate - delay_s))

    found = resample_causally(tone(rate, 0).astype(np.float32), rate, new_rate)
    assert found[200:] == pytest.approx(tone(new_rate, 24 / 16000)[200:], abs=1e-3)


@pytest.mark.parametrize("frames", [0, 1, 4])
def test_the_time_to_follow_is_a_known_delay(jump, write, frames):
    metrics = sslbench.evaluate(write(LATE.format(frames=frames)), jump, causal=True).metrics
    assert metrics["follow_time_s"] == pytest.approx(frames / 10)
    assert metrics["follow_rate"] == 1


def test_which_sources_are_new_and_when_they_are_followed():
    truth, answer = np.full((2, 1, 80, 2), np.nan)
    truth[0, :5, 0] = truth[0, 10:15, 1] = 0  # there from the start, and back after a pause
    truth[0, 26:28, 0], answer[0, 29, 1] = 0, 20  # after over a second; answered when it is over
    truth[0, 30:50, 1], answer[0, 35, 0] = np.arange(60, 160, 5), 100  # met on its way
    truth[0, 55:, 0], answer[0, 76:, 0] = -90, -90  # too late
    clips, times_s = follow_times_s(angles.direction(truth), angles.direction(answer), 0.1)
    assert clips.tolist() == [0, 0, 0]
    assert times_s == pytest.approx([0.3, 0.5, np.nan], nan_ok=True)


def test_causal_results_are_told_apart_and_reproduced(cli, jump, write, tmp_path):
    model, board = write(LATE.format(frames=1), "late.py"), tmp_path / "board"
    centred, causal = tmp_path / "centred", tmp_path / "causal"
    told = cli("evaluate", model, "--data", jump, "-o", centred).stdout
    assert "Look-ahead past a frame's end: 0.3 s" in told
    told = cli("evaluate", model, "--data", jump, "-o", causal, "--causal").stdout
    assert "Look-ahead past a frame's end: none" in told
    assert json.loads((causal / "result.json").read_text())["look_ahead_s"] == 0
    with pytest.raises(UserError, match="--replace"):
        sslbench.evaluate(model, jump, output=centred, causal=True)
    assert sslbench.evaluate(causal).look_ahead_s is None

    comparison = sslbench.compare([centred, causal])
    assert comparison.names == ["late", "late (causal)"]
    assert "Look-ahead" in str(comparison)

    sslbench.submit(centred, board, authors="Lab")
    (folder,) = sslbench.submit(causal, board, name="live", authors="Lab")
    assert reproduce_result(folder, model, data=jump).agreement == 1
    site = sslbench.build_leaderboard(board, tmp_path / "site").parent
    assert (site / "tracks/toy.html").read_text().count("(causal)") == 1
    assert "live (causal)" in (site / "tracks/toy.tex").read_text()
    (track,) = json.loads((site / "leaderboard.json").read_text())["tracks"]
    assert {r["name"]: r["look_ahead_s"] for r in track["results"]} == {"late": 0.3, "live": 0}


def test_causal_needs_frames_and_a_model(toy, jump, tmp_path):
    with pytest.raises(UserError, match="--causal needs a dataset with frame labels"):
        sslbench.evaluate("chance", toy, causal=True)
    sslbench.evaluate("chance", jump, output=tmp_path / "out")
    with pytest.raises(UserError, match="nothing can show what they heard"):
        sslbench.evaluate(tmp_path / "out", causal=True)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("text", [LATE, WHOLE], ids=["sliding", "whole"])
def test_padding_counts_for_nothing(made, jump, write, tmp_path, text, causal):
    model = write(text.format(frames=2, rate=16000, sums="x.cumsum(1)"))
    out = tmp_path / "out"
    padded = sslbench.evaluate(model, made(padding=9), causal=causal, output=out)
    assert padded.metrics == pytest.approx(sslbench.evaluate(model, jump, causal=causal).metrics)
    with (out / "predictions.csv").open("a") as sheet:
        sheet.write("test-000000,12,40\n")
    assert sslbench.compare(out).results[0].metrics == pytest.approx(padded.metrics)


def test_a_clip_played_and_scored_in_pieces_scores_the_same(jump, write, monkeypatch):
    model = write(SLIDING.format(rate=16000))
    whole = sslbench.evaluate(model, jump).metrics
    monkeypatch.setattr(tasks, "_PAIRS_AT_ONCE", 5)
    monkeypatch.setattr("sslbench.scoring.running._BATCH_VALUES", 5000)
    assert sslbench.evaluate(model, jump).metrics == pytest.approx(whole)


@pytest.mark.parametrize("scored", [["azimuth"], ["azimuth", "elevation", "distance"]])
@pytest.mark.parametrize("empty", [3, 6])
def test_clips_without_a_source_count_their_false_alarms(scored, empty):
    track = np.tile(TRACK, (6, 1, 1))
    track[:empty] = np.nan
    ids = np.arange(6).astype(str)
    labels = {"clip_id": ids, "group": ids, "azimuth_deg": track[:, 0, 0]}
    labels |= {"frame_azimuth_deg": track, "frame_active": np.isfinite(track)}
    labels |= {"frame_elevation_deg": 0 * track, "frame_distance_m": 0 * track + 1}
    data = JumpPlan().description.model_copy(update={"scored": scored})
    answers = {"clip_id": ids, "frame_azimuth_deg": np.tile(TRACK, (6, 1, 1))}
    assert score(labels, data, answers).metrics["ospa_deg"] == pytest.approx(5 * empty)
    assert rank(labels, data, [answers, answers]).ranks == [1, 1]
