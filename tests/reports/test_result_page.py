import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

import sslbench
from sslbench.core import seeds
from sslbench.core.errors import UserError
from sslbench.reports import crops, pages, result_figures, result_page
from sslbench.reports.methods import methods
from sslbench.reports.result_page import noise_parts
from sslbench.scoring.scores import BreakdownRow

SMALL = ["splits.test=60", "noise.snr_db=[inf, 5]", "clip_s=0.5"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    splits = ["splits.train=1", "splits.val=1"]
    return sslbench.make_dataset("front10", folder, overrides=SMALL + splits, workers=1)


@pytest.fixture(scope="module")
def always_left(data):
    return sslbench.evaluate(lambda audio: [90.0] * len(audio), data, name="<b>$left$</b>")


def test_the_page_in_a_browser(cli, data, tmp_path, page):
    cli("evaluate", "gcc-phat", "--data", data, "-o", tmp_path, "--name", "<script>x</script>")
    cli("report", tmp_path, "--model", "gcc-phat")
    names = {"polar", "confusion", "tolerance", "snr", "rt60", "kind", "length"}
    for name in names:
        assert (
            ElementTree.parse(tmp_path / f"report/figures/{name}.svg").getroot().tag[-3:] == "svg"
        )
        pdf = (tmp_path / f"report/figures/{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF")
        assert b"/Subtype /Image" not in pdf

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((tmp_path / "report/index.html").as_uri())
    assert set(page.eval_on_selector_all("figure", "all => all.map(f => f.id)")) == names
    assert page.locator("h1").inner_text() == "<script>x</script>"
    assert "Clean and noisy clips" in page.locator("h2").all_inner_texts()
    page.wait_for_function("[...document.querySelectorAll('audio')].every(a => a.duration == 0.5)")
    assert page.locator("audio").count() == 6
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert str(tmp_path.parent) not in page.content()


def test_it_needs_neither_dataset_nor_model(cli, data, tmp_path):
    copy, model = shutil.copytree(data, tmp_path / "data"), tmp_path / "model.py"
    model.write_text("def load(setup):\n    return lambda audio: [0.0] * len(audio)\n")
    sslbench.evaluate(model, copy, output=tmp_path / "result")
    shutil.rmtree(copy)
    model.write_text("raise SystemExit('it was run')")
    text = sslbench.report(tmp_path / "result", tmp_path / "out").read_text("utf-8")
    assert "<audio" not in text
    for words in ["--data DIR_OR_RECIPE", "--model MODEL", "90° off: truth"]:
        assert words in text

    report = ["report", tmp_path / "result", "-o", tmp_path / "out"]
    assert "needs the dataset" in cli(*report, "--model", "chance", ok=False).output
    said = cli(*report, "--model", "chance", "--data", data, ok=False).output
    assert "not the model that gave this result" in said
    assert "no part of an earlier report" in cli(*report, "-o", tmp_path, ok=False).output


def test_a_new_result_takes_the_earlier_report_away_and_nothing_else(data, tmp_path):
    report = sslbench.report(sslbench.evaluate("chance", data, output=tmp_path)).parent
    (report / "notes.txt").write_text("mine")
    sslbench.evaluate("gcc-phat", data, output=tmp_path, replace=True)
    assert [path.name for path in report.rglob("[!.]*.*")] == ["notes.txt"]
    assert "gcc-phat" in sslbench.report(tmp_path).read_text("utf-8")


def test_the_polar_plot_has_the_left_on_the_left(always_left):
    with pages.figure() as drawing:
        result_figures.polar(drawing, always_left, 90 - always_left.labels["azimuth_deg"])
        drawing.draw_without_rendering()
        (axes,) = drawing.axes
        bars = {
            round(np.degrees(b.get_x() + b.get_width() / 2)): b.get_height() for b in axes.patches
        }
        left, front = axes.transData.transform([(np.pi / 2, 100), (0, 100)])
    assert bars == {azimuth: 90 - azimuth for azimuth in range(-90, 91, 20)}
    assert left[0] < front[0]
    assert left[1] < front[1]


def test_the_confusion_matrix_has_a_row_for_each_answer(always_left):
    with pages.figure() as drawing:
        result_figures.confusion(drawing, always_left)
        shares = drawing.axes[0].collections[0].get_array().filled(0)
    assert shares.tolist() == [[0] * 10] * 9 + [[100] * 10]


def test_clean_and_noisy_parts(always_left):
    labels = always_left.labels
    clean, noisy = noise_parts(labels, always_left.dataset, always_left.predictions)
    errors = 90 - labels["azimuth_deg"]
    assert (clean.clips, noisy.clips) == (30, 30)
    assert clean.metrics["mae_deg"] == pytest.approx(errors[labels["snr_db"] == np.inf].mean())
    assert noisy.metrics["mae_deg"] == pytest.approx(errors[labels["snr_db"] == 5].mean())


def test_methods_give_the_data_and_its_credits(always_left):
    text = methods(always_left)
    for words in ["60 clips of 0.5 s at 16 kHz", "synthetic", "simulated rooms", "Gardner"]:
        assert words in text
    assert "10 azimuths from −90 to 90°" in text
    assert "this is not the test split of the official track front10" in text


@pytest.mark.parametrize("start", [0, 70, 4000, 9130, 15700])
def test_a_crop_holds_the_clap_and_not_just_its_reverberation(start):
    """The reverberation has far more energy than the clap, and the clip begins in another's."""
    time_s = np.arange(16000) / 16000
    noise = [seeds.white(seed, 32000).reshape(2, -1) for seed in range(3)]
    audio = 0.05 * noise[0] + 0.2 * noise[1] * np.exp(-7 * time_s)
    envelope = np.where(time_s < 0.003, 1.5, 0.5 * np.exp(-1.4 * 3 * time_s))
    audio[:, start:] += (noise[2] * envelope)[:, : 16000 - start]
    audio[0, start] = 1.2345
    for samples in (500, 1000, 4000):
        cropped = crops.crop(audio, 16000, samples)
        assert cropped.shape == (2, samples)
        assert 1.2345 in cropped


def test_lengths_that_a_model_refuses_are_named(data, tmp_path):
    (tmp_path / "picky.py").write_text(
        "def load(setup):\n"
        "    assert setup.samples >= 4000\n"
        "    return lambda audio: [90.0 * (audio.shape[2] < 8000)] * len(audio)\n"
    )
    result = sslbench.evaluate(tmp_path / "picky.py", data)
    found = crops.sweep(result, sslbench.open_dataset(data, "test"), tmp_path / "picky.py", "cpu")
    assert [(row.value, row.metrics["mae_deg"]) for row in found.rows] == [(0.25, 90), (0.5, 50)]
    assert found.refused_s == [1 / 32, 1 / 16, 1 / 8]


def test_tracks_are_plotted_with_the_answers(tmp_path):
    result = sslbench.evaluate("gcc-phat", "tracking", overrides=["splits.test=2", "clip_s=1"])
    text = sslbench.report(result, tmp_path).read_text("utf-8")
    assert "True and estimated tracks" in text
    sounding = result.labels["frame_azimuth_deg"][result.labels["frame_active"]]
    span = f"azimuths from {sounding.min():z.3g} to {sounding.max():z.3g}°"
    assert span.replace("-", "−") in methods(result)
    assert len(list(tmp_path.glob("figures/tracks-*.svg"))) == 2
    with pages.figure() as drawing:
        result_figures.tracks(drawing, result, 0)
        lines = {line.get_label(): line.get_xydata() for line in drawing.axes[0].lines}
    active = result.labels["frame_active"][0, :, 0]
    assert lines["Source 1"][:, 0] == pytest.approx(np.arange(10) / 10 + 0.05)
    truth = result.labels["frame_azimuth_deg"][0, active, 0]
    assert lines["Source 1"][active, 1] == pytest.approx(truth)
    assert np.isnan(lines["Source 1"][~active, 1]).all()
    answers = result.predictions["frame_azimuth_deg"][0].ravel()
    np.testing.assert_allclose(lines["Answers"][:, 1], answers, atol=1e-9)


def test_a_report_loses_nothing_unasked(data, tmp_path, monkeypatch):
    length = result_page.DrawnPlot("length", "", "<svg/>", b"")
    monkeypatch.setattr(crops, "sweep", lambda *_: crops.Sweep([], []))
    monkeypatch.setattr(result_page, "_plots", lambda _, __, sweep: [length] if sweep else [])
    copy, out = shutil.copytree(data, tmp_path / "data"), tmp_path / "out"
    result = sslbench.evaluate("chance", copy)

    def refused(result, words):
        before = {path: path.read_bytes() for path in out.rglob("*.*")}
        with pytest.raises(UserError, match=f"(?s){words}.*--replace"):
            sslbench.report(result, out)
        assert {path: path.read_bytes() for path in out.rglob("*.*")} == before
        sslbench.report(result, out, replace=True)
        sslbench.report(result, out)

    sslbench.report(result, out, model="chance")
    refused(result, "clip length")
    (out / "methods.txt").write_text("As adapted for my paper.")
    refused(result, "your changes to methods.txt")
    shutil.rmtree(copy)
    refused(result, "clips to listen to")
    refused(sslbench.evaluate("chance", data, name="other"), '"chance" then, "other" now')


@pytest.mark.parametrize(
    "name", ["read speech from many audio books {}", "とても長い名前の拍手の音{}"]
)
def test_long_names_do_not_overlap(name):
    rows = [
        BreakdownRow(
            label=name.format(n), value=None, clips=9, metrics={"mae_deg": 5}, interval=None
        )
        for n in range(3)
    ]
    with pages.figure(4.2, 3.3) as drawing:
        axes = result_figures.against(drawing, rows, "mae_deg", "Kind")
        pages.svg(drawing, "")
        labels = axes.get_xticklabels()
    assert len({label.get_text() for label in labels}) == 3
    assert all(label.get_rotation() == 45 for label in labels)
    assert axes.get_position().height > 0.4
