import pytest
from matplotlib.figure import Figure

import sslbench
from sslbench.core import angles
from sslbench.core.positions import Positions
from sslbench.reports import result_figures, result_page, sphere_figures
from sslbench.reports.methods import methods
from sslbench.scoring.scores import score

RECIPE = """
sample_rate = 8000
clip_s = 0.3
scored = ["azimuth", "elevation", "distance"]
paired = ["source.distance_m"]
[splits]
test = 6
[[sounds]]
kind = "noise"
[receiver]
{receiver}
[source]
azimuth_deg = {azimuth_deg}
elevation_deg = {elevation_deg}
distance_m = [1, 2]
count = {count}
"""


def answered(folder, **keys):
    """A result whose answers are 10° too high and half as far again, in the opposite order."""
    (folder / "lab.toml").write_text(RECIPE.format(**keys))
    data = sslbench.make_dataset(folder / "lab.toml", folder / "data", workers=1)
    result = sslbench.evaluate("chance", data)
    truth = Positions.of(result.labels)
    places = truth.active_azimuth_deg, truth.elevation_deg + 10, 1.5 * truth.distance_m
    answers = Positions(*(each[..., ::-1] for each in places), by_frame=truth.by_frame)
    predictions = answers.columns() | {"clip_id": result.labels["clip_id"]}
    scores = score(result.labels, result.dataset, predictions)
    return result.model_copy(update=dict(scores)).holding(result.labels, predictions)


@pytest.fixture(scope="module")
def by_clip(tmp_path_factory):
    keys = {"receiver": 'head = "kemar"', "azimuth_deg": 10, "elevation_deg": 20, "count": 1}
    return answered(tmp_path_factory.mktemp("clips"), **keys)


@pytest.fixture(scope="module")
def by_frame(tmp_path_factory):
    ranges = {"azimuth_deg": "[-90, 0, 90]", "elevation_deg": "{ min = -30, max = 30 }"}
    return answered(tmp_path_factory.mktemp("frames"), receiver="ambisonics = 1", count=2, **ranges)


def test_the_map_has_the_error_in_the_sources_cell(by_clip):
    drawing = Figure()
    sphere_figures.error_map(drawing, sphere_figures.pairs(by_clip))
    means = drawing.axes[0].collections[0].get_array()
    assert means.count() == 1
    assert means[7, 6] == pytest.approx(10)  # 15° to 30° up, and 0° to 30° left


def test_each_source_is_plotted_with_its_own_answer(by_frame):
    matched = sphere_figures.pairs(by_frame)
    assert len(matched.truth) == by_frame.labels["frame_active"].sum()
    rise = angles.elevation_of(matched.answer) - angles.elevation_of(matched.truth)
    assert rise == pytest.approx(10)
    assert matched.distances_m[1] == pytest.approx(1.5 * matched.distances_m[0])


def test_tracks_have_a_row_for_each_coordinate(by_frame):
    drawing = Figure()
    result_figures.tracks(drawing, by_frame, 0)
    headings = [axes.get_ylabel() for axes in drawing.axes]
    assert headings == ["Azimuth (°)", "Elevation (°)", "Distance (m)"]


def test_the_figures_and_the_methods_follow_what_is_scored(by_clip, by_frame, monkeypatch):
    monkeypatch.setattr(result_page, "_plot", lambda name, *_: name)
    names = set(result_page._plots(by_frame, None, None))
    assert names >= {"sphere", "elevations", "distances", "distance", "sweep"}
    assert not names & {"polar", "lateral", "quadrants"}
    text = methods(by_clip)
    assert "great-circle" in text
    assert "Distance is scored" in text
    assert "round the circle" not in text
    assert "Middlebrooks (1999)" in text
    assert "Azimuth and elevation are scored every 100 ms" in methods(by_frame)


def test_a_causal_window_is_not_called_centred(by_frame):
    model = by_frame.model.model_copy(update={"causal": True, "window_s": 0.2})
    text = methods(by_frame.model_copy(update={"model": model}))
    assert "0.2 s up to each frame's end" in text
    assert "centred" not in text
