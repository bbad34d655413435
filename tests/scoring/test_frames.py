import pytest

import sslbench
from sslbench.core.errors import UserError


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
    expected |= {"f_score_20deg": 0.8, "follow_time_s": 0, "follow_rate": 0.5}
    assert result.metrics == pytest.approx(expected, abs=1e-5)


def test_answers_by_frame_survive_csv(cli, moving, by_frame, tmp_path):
    out = tmp_path / "out"
    model = by_frame("[[90, nan, nan], [nan, nan, nan], [-58, 33, 170]]")
    assert "OSPA" in cli("evaluate", model, "--data", moving, "-o", out).stdout
    metrics = sslbench.load_result(out).metrics
    expected = {"ospa_deg": (30 + 30 + 35 / 3) / 3, "localisation_error_deg": 2.5}
    expected |= {"follow_time_s": 0.05, "follow_rate": 1}
    assert metrics == pytest.approx(
        expected | {"localisation_recall": 2 / 3, "f_score_20deg": 4 / 7}
    )
    assert sslbench.evaluate(out / "predictions.csv").metrics == metrics


def test_a_whole_track_on_every_frame_is_punished(moving, by_frame):
    assert (
        sslbench.evaluate(by_frame("[[10, 20, 30, -60]] * 3"), moving).metrics["ospa_deg"] == 22.5
    )


def test_a_model_that_never_answers_is_scored_not_skipped(moving, by_frame, tmp_path):
    sslbench.evaluate(by_frame("[[], [], []]"), moving, output=tmp_path / "out")
    (result,) = sslbench.compare(tmp_path / "out").results
    nothing = dict.fromkeys(["localisation_recall", "f_score_20deg", "follow_rate"], 0)
    assert result.metrics == {"ospa_deg": 20, **nothing}


def test_the_wrong_number_of_frames_is_explained(moving, by_frame):
    with pytest.raises(UserError, match=r"shape \(4, 2\) .* expected \(4, 3\)"):
        sslbench.evaluate(by_frame("[0, 0]"), moving)
