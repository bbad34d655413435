import pytest

import sslbench
from sslbench.errors import UserError


@pytest.fixture
def by_frame(write):
    text = """
        import numpy as np
        from numpy import nan
        FRAME_WISE = True
        def load(setup):
            assert (setup.frames, setup.frame_s, setup.max_sources) == (3, 0.1, 2)
            return lambda audio: np.array([{}] * len(audio))
    """
    return lambda answer: write(text.format(answer))


def test_a_one_answer_model_is_slid_over_the_frames(moving, write):
    model = write("""
        WINDOW_S = 0.25
        def load(setup):
            return lambda audio: 100 * audio[:, 1, setup.samples // 2]
    """)
    result = sslbench.evaluate(model, moving)
    assert (result.headline, result.model.window_s) == ("ospa_deg", 0.25)
    expected = {"ospa_deg": 5, "localisation_error_deg": 0, "localisation_recall": 2 / 3}
    assert result.metrics == pytest.approx(expected | {"f_score_20deg": 0.8}, abs=1e-5)


def test_answers_by_frame_survive_csv_and_dcase(cli, moving, by_frame, tmp_path):
    out = tmp_path / "out"
    model = by_frame("[[90, nan, nan], [nan, nan, nan], [-58, 33, 170]]")
    assert "OSPA" in cli("evaluate", model, "--data", moving, "-o", out, "--dcase").stdout
    metrics = sslbench.load_result(out).metrics
    expected = {"ospa_deg": (30 + 30 + 35 / 3) / 3, "localisation_error_deg": 2.5}
    assert metrics == pytest.approx(
        expected | {"localisation_recall": 2 / 3, "f_score_20deg": 4 / 7}
    )
    # One direction for each source in each frame, and only while it sounds.
    labels = out / "dcase" / "labels"
    assert (labels / "test-000002.csv").read_text() == "1,0,0,20.0,0\n2,0,0,30.0,0\n2,0,1,-60.0,0\n"
    for again in (out / "predictions.csv", out / "dcase" / "predictions"):
        assert sslbench.evaluate(again, moving).metrics == metrics
    perfect = sslbench.evaluate(labels, moving)
    assert (perfect.metrics["ospa_deg"], perfect.metrics["f_score_20deg"]) == (0, 1)
    assert sslbench.compare([out, perfect]).ranking.ranks == [2, 1]


def test_a_whole_track_on_every_frame_is_punished(moving, by_frame):
    assert (
        sslbench.evaluate(by_frame("[[10, 20, 30, -60]] * 3"), moving).metrics["ospa_deg"] == 22.5
    )


def test_a_model_that_never_answers_is_scored_not_skipped(moving, by_frame, tmp_path):
    sslbench.evaluate(by_frame("[[], [], []]"), moving, output=tmp_path / "out")
    (result,) = sslbench.compare(tmp_path / "out").results
    assert result.metrics == {"ospa_deg": 20, "localisation_recall": 0, "f_score_20deg": 0}


def test_the_wrong_number_of_frames_is_explained(moving, by_frame):
    with pytest.raises(UserError, match=r"shape \(4, 2\) .* expected \(4, 3\)"):
        sslbench.evaluate(by_frame("[0, 0]"), moving)


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("\ufeff1,5,20,0\r\n\r\n2,5,30,10\r\n2,7,300,0\r\n", 0),
        ("1,5,0,20,0,150\n2,5,0,30,0,150\n2,7,1,-60,0,90\n", 0),
        ("1,0,0,0.94,0.34,0.0\n", "x, y and z"),
        ("3,0,0,20,0\n", "line 1: found frame 3; expected a whole number, 0 to 2"),
        ("frame,class,source,azimuth,elevation\n", "line 1: found 'frame'"),
        ("1,0,0,20,0\n" * 40, "40 directions"),
    ],
)
def test_dcase_files_of_other_years_are_read_or_explained(moving, write, text, outcome):
    paths = [write(text, f"theirs/test-{n:06d}.csv") for n in range(4)]
    if outcome == 0:
        assert sslbench.evaluate(paths[0].parent, moving).metrics["ospa_deg"] == 0
        paths[3].unlink()
        outcome = "have no row .* 'test-000003'"
    with pytest.raises(UserError, match=outcome):
        sslbench.evaluate(paths[0].parent, moving)
