"""Elevation and distance as scored targets."""

from itertools import permutations

import numpy as np
import pytest
from scipy.io import loadmat
from toy_plan import ToyPlan

import sslbench
from sslbench.acoustics.receivers.ambisonics import Ambisonics
from sslbench.build.making import build
from sslbench.core import angles
from sslbench.core.errors import UserError
from sslbench.dataset.plan import Clip
from sslbench.leaderboard.board import open_board
from sslbench.leaderboard.check import check_leaderboard
from sslbench.leaderboard.entries import submit
from sslbench.leaderboard.standings import standings
from sslbench.metrics.tracking import Pairing
from sslbench.models.answers import check_answers
from sslbench.scoring.predictions import read_predictions
from sslbench.scoring.scores import score
from sslbench.scoring.task import task_of

NAN = np.nan
SCORED = {"scored": ["azimuth", "elevation", "distance"], "azimuths_deg": None}
SPHERE = ToyPlan().description.model_copy(update=SCORED | {"field_of_view": "full"})
HEAD = SPHERE.receiver.model_copy(update={"kind": "head"})


def columns(places):
    """From (azimuth, elevation[, distance]), shaped (clip, 3) or (clip, frame, source, 3)."""
    table = np.moveaxis(np.array(places, float), -1, 0)
    prefix = "frame_" if table.ndim == 4 else ""
    names = [prefix + name for name in ("azimuth_deg", "elevation_deg", "distance_m")]
    ids = np.array([f"c{index:03d}" for index in range(len(places))])
    return {"clip_id": ids, **dict(zip(names, table, strict=False))}


def scored(truth, answer, **changes):
    labels = columns(truth)
    labels["group"] = labels["clip_id"]
    changes["scored"] = SCORED["scored"][: np.shape(truth)[-1]]
    changes["frame_s"] = 0.1 if np.ndim(truth) == 4 else None
    return score(labels, SPHERE.model_copy(update=changes), columns(answer))


def test_errors_worked_by_hand():
    # Over the pole; along the horizon; straight up; and (½, ½, √½) against (1, 0, 0).
    truth = [(0, 80, 1), (179, 0, 2), (40, -10, 3), (0, 0, 4)]
    answer = [(180, 80, 1), (-179, 0, 2.5), (40, 20, 3), (45, 45, 2.5)]
    scores = scored(truth, answer)
    expected = {
        "angle_mae_deg": (20 + 2 + 30 + 60) / 4,
        "mae_deg": (180 + 2 + 0 + 45) / 4,
        "elevation_mae_deg": (0 + 0 + 30 + 45) / 4,
        "median_deg": 25,
        "accuracy_20deg": 0.5,
        "distance_mae_m": 0.5,
    }
    assert scores.headline == "angle_mae_deg"
    assert {name: scores.metrics[name] for name in expected} == pytest.approx(expected)
    for condition, errors in {"elevation_deg": [30, 31, 20], "distance_m": [20, 2, 30, 60]}.items():
        rows = scores.breakdowns[condition]
        assert [row.metrics["angle_mae_deg"] for row in rows] == pytest.approx(errors)


def test_on_the_horizon_the_sphere_is_the_circle():
    truth, answer = np.random.default_rng(0).uniform(-180, 180, (2, 200, 1))
    circle = scored(truth, answer).metrics
    sphere = scored(np.pad(truth, [(0, 0), (0, 1)]), np.pad(answer, [(0, 0), (0, 1)])).metrics
    assert {name: sphere[name] for name in circle} == pytest.approx(circle)
    assert sphere["angle_mae_deg"] == pytest.approx(circle["mae_deg"])


def test_a_flat_array_folds_up_and_down_and_a_line_its_whole_cone():
    flat = scored([(30, -40), (0, 10)], [(30, 40), (0, -14)], fold_elevation="mirror")
    assert flat.metrics["angle_mae_deg"] == pytest.approx(2)
    assert "up and down were folded" in " ".join(flat.notes)
    line = scored([(90, 60)], [(150, 0)], fold_elevation="cone", field_of_view="lateral")
    assert line.metrics["angle_mae_deg"] == pytest.approx(0, abs=1e-9)
    assert "elevation_mae_deg" not in line.metrics
    assert "angle from the line" in " ".join(line.notes)
    level = scored([(90, 60)], [(30,)], fold_elevation="cone", field_of_view="lateral")
    assert "Give elevation_deg" not in " ".join(level.notes)


def test_a_split_without_a_source_says_what_its_scores_mean():
    nobody = [[[(NAN, NAN)]]]
    assert "false alarms alone" in " ".join(scored(nobody, nobody).notes)


def test_middlebrooks_errors_worked_by_hand():
    def place(lateral, polar):
        ring, polar = np.cos(np.radians(lateral)), np.radians(polar)
        vector = ring * np.cos(polar), np.sin(np.radians(lateral)), ring * np.sin(polar)
        return angles.azimuth_of(vector), angles.elevation_of(vector)

    trials = [
        ((0, 0), (10, 30)),  # local
        ((40, 170), (30, 210)),  # local, across the back; the answer's lateral angle decides
        ((-20, 10), (-20, 170)),  # a quadrant error
        ((20, 0), (50, 180)),  # too lateral for the polar angle
        ((0, 0), (70, 0)),  # too lateral for any
    ]
    truth, answer = ([place(*trial[side]) for trial in trials] for side in (0, 1))
    metrics = scored(truth, answer, receiver=HEAD).metrics
    assert metrics["lateral_rmse_deg"] == pytest.approx(np.sqrt((100 + 100 + 0 + 900) / 4))
    assert metrics["polar_rmse_deg"] == pytest.approx(np.sqrt((900 + 1600) / 2))
    assert metrics["quadrant_error_rate"] == pytest.approx(1 / 3)
    assert metrics["lateral_mae_deg"] == pytest.approx(120 / 5)
    array = HEAD.model_copy(update={"kind": "array"})
    assert "polar_rmse_deg" not in scored(truth, answer, receiver=array).metrics


def test_what_a_model_leaves_out_is_said():
    scores = scored([(10, 40, 1), (20, -20, 2)], [(10,), (20,)])
    assert scores.metrics["angle_mae_deg"] == pytest.approx(30)
    assert "distance_mae_m" not in scores.metrics
    assert "scored at 0°" in " ".join(scores.notes)
    assert "no distance error" in " ".join(scores.notes)
    with pytest.raises(UserError, match=r"(?s)every direction needs one.*c001"):
        scored([(10, 40), (20, -20)], [(10, 40), (20, NAN)])
    with pytest.raises(UserError, match="not every source is labelled"):
        scored([(10, 40), (20, NAN)], [(10, 40), (20, 0)])


@pytest.mark.parametrize(
    ("change", "hint"),
    [
        (lambda up, far: (up, far), None),
        (lambda up, far: (0 * up, far), None),
        (lambda up, far: (90 - up, far), "elevations seem to be measured from the zenith"),
        (lambda up, far: (np.radians(up), far), "elevations seem to be in radians:"),
        (lambda up, far: (np.radians(90 - up), far), "in radians and measured from the zenith"),
        (lambda up, far: (-up, far), "of the wrong sign"),
        (lambda up, far: (up, 100 * far), "centimetres"),
    ],
)
def test_likely_mistakes_are_named(change, hint):
    rng = np.random.default_rng(1)
    truth = rng.uniform((-180, -30, 1), (180, 60, 3), (60, 3))
    answer = truth + rng.normal(0, (3, 5, 0.1), truth.shape)
    answer[:, 1], answer[:, 2] = change(answer[:, 1].copy(), answer[:, 2].copy())
    hints = scored(truth, answer).hints
    assert [hint in each for each in hints] == ([True] if hint else [])


def test_frames_are_matched_on_the_sphere():
    # Two sources that only elevation tells apart, answered in the other order; then one is missed.
    truth = [[[(0, 0, 1), (0, 50, 3)], [(0, 80, 1), (90, 0, 2)]]]
    answer = [[[(0, 44, 2.5), (0, 2, 1)], [(180, 85, 2), (NAN, NAN, NAN)]]]
    metrics = scored(truth, answer).metrics
    assert metrics["ospa_deg"] == pytest.approx(((6 + 2) / 2 + (15 + 30) / 2) / 2)
    assert metrics["localisation_error_deg"] == pytest.approx((6 + 2 + 15) / 3)
    assert metrics["elevation_mae_deg"] == pytest.approx((6 + 2 + 5) / 3)
    assert metrics["distance_mae_m"] == pytest.approx((0.5 + 0 + 1) / 3)


@pytest.mark.parametrize("sources", [2, 5])
def test_totals_follow_the_best_of_all_pairings(sources):
    rng = np.random.default_rng(2)
    pairing = Pairing.on_sphere(*rng.normal(size=(2, 10, sources, 3)))
    values = rng.uniform(size=pairing.errors_deg.shape)
    ways = np.array(list(permutations(range(sources))))
    costs, sums = (each[:, range(sources), ways].sum(2) for each in (pairing.errors_deg, values))
    assert pairing.total(values) == pytest.approx(sums[range(10), costs.argmin(axis=1)])


@pytest.mark.parametrize("task", [3, 4])
def test_srp_dnns_answers_on_locata_get_its_authors_errors(real_data, task):
    folder = real_data / "corpora/locata-scores"
    saved = loadmat(folder / f"IDL_unkNum_DOA_task{task}_1.mat")
    published = loadmat(folder / "unkNum_metric.mat")

    def places(doa, active):
        both = np.stack([doa[:, :, 1], 90 - doa[:, :, 0]], axis=-1)
        return np.where(active[..., None], both, NAN)

    truth = places(saved["DOA"], saved["VAD"] > 2 / 3)
    answer = places(saved["DOA_pred"], saved["VAD_pred"] > published["vad_TH"].item())
    metrics = scored(truth, answer).metrics
    column = published["task"].ravel().tolist().index(task)
    accuracy, _, _, elevation_deg, azimuth_deg = published["metric"][:5, 0, column]
    assert metrics["gated_recall"] == pytest.approx(accuracy, abs=1e-6)
    assert metrics["gated_azimuth_mae_deg"] == pytest.approx(azimuth_deg, abs=0.01)
    assert metrics["gated_elevation_mae_deg"] == pytest.approx(elevation_deg, abs=0.01)


def test_elevations_and_distances_must_fit_the_azimuths():
    given = {"azimuth_deg": [[10, NAN]], "elevation_deg": [[5, 7]], "distance_m": [2]}
    answers = check_answers(given, 1, "mine", several=True)
    np.testing.assert_equal(answers["sources_elevation_deg"], [[5, NAN]])
    assert (answers["elevation_deg"].tolist(), answers["distance_m"].tolist()) == ([5], [2])
    for elevations, fault in [([5], "one for each azimuth"), ([[NAN, 7]], "NaN")]:
        with pytest.raises(UserError, match=fault):
            check_answers(given | {"elevation_deg": elevations}, 1, "mine", several=True)


@pytest.mark.parametrize(
    "text",
    [
        "clip_id,azimuth_deg,elevation_deg\nc000,10,-20.5\n",
        "\ufeffElevation (deg);Clip ID;Azimuth (deg)\r\n-20,5;c000;10\r\n",
        "clip_id\tazimuth_deg\televation\nc000\t10\t\u221220.5\n\n",
    ],
)
def test_sheets_as_people_save_them(write, text):
    answers = read_predictions(write(text, "mine.csv"), task_of(SPHERE), columns([(0, 0)]))
    assert answers["elevation_deg"].tolist() == [-20.5]


class RaisedPlan(ToyPlan):
    """One source, at 20° of azimuth, 30° of elevation and 2 m, in three frames."""

    @property
    def description(self):
        changes = {"frame_s": 0.1, "receiver": Ambisonics(1).info, "channels": 4}
        return super().description.model_copy(update=SCORED | changes)

    def responses(self):
        return super().responses().repeat(2, axis=1)

    def clip(self, split, index):
        audio, labels, *_ = super().clip(split, index)
        audio = audio.repeat(2, axis=0)
        place = {"frame_azimuth_deg": 20.0, "frame_elevation_deg": 30.0, "frame_distance_m": 2.0}
        frames = {name: np.full((3, 1), value) for name, value in place.items()}
        return Clip(audio, labels | frames | {"frame_active": np.ones((3, 1), bool)})


def test_a_slid_model_goes_through_files_and_onto_a_board(tmp_path):
    def model(audio):
        place = {"azimuth_deg": 20, "elevation_deg": 34, "distance_m": 2.5}
        return {name: np.full(len(audio), value) for name, value in place.items()}

    data, first = tmp_path / "data", tmp_path / "first"
    build(RaisedPlan(sizes={"test": 3}, samples=4800), data, workers=1)
    result = sslbench.evaluate(model, data, output=first, dcase=True, name="mine")
    assert (result.metrics["ospa_deg"], result.metrics["distance_mae_m"]) == pytest.approx((4, 0.5))
    assert sslbench.evaluate(first).metrics == result.metrics
    assert "Distance MAE" in str(sslbench.compare([first]))

    files = first / "dcase/predictions"
    with pytest.raises(UserError, match="distance_m or distance_cm"):
        sslbench.evaluate(files)
    again = sslbench.evaluate(files, options=["columns=frame,class,source,x,y,z,distance_m"])
    assert again.metrics == pytest.approx(result.metrics, abs=1e-9)

    submit([first], to=tmp_path / "board", name="mine", authors="Us")
    (entry,) = check_leaderboard(tmp_path / "board")
    assert entry.scores.metrics == result.metrics

    level = sslbench.evaluate(lambda audio: np.full(len(audio), 20), data, name="level")
    assert level.metrics["ospa_deg"] == pytest.approx(30)
    submit([level], to=tmp_path / "board", authors="Us")
    board = open_board(tmp_path / "board")
    (table,) = standings(board, check_leaderboard(board.folder))
    assert [note[:26] for note in table.notes if "at 0°" in note] == ["level: Elevation is scored"]
