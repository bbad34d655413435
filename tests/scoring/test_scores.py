import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_plan import ToyPlan

from sslbench.core import seeds
from sslbench.core.errors import UserError
from sslbench.scoring.ranking import rank
from sslbench.scoring.scores import score

FULL = ToyPlan().description.model_copy(update={"field_of_view": "full", "azimuths_deg": None})
RNG = np.random.default_rng(0)
TRUTH = RNG.uniform(-180, 180, 400)
NOISE = RNG.normal(0, 6, (3, 400))


def columns(truth, answer, **labels):
    ids = np.array([f"c{index}" for index in range(len(truth))])
    labels = {"clip_id": ids, "azimuth_deg": truth, "group": np.arange(len(ids)) % 40} | labels
    return labels, {"clip_id": ids, "azimuth_deg": answer}


def scored(truth, answer, description=FULL, **labels):
    labels, predictions = columns(truth, answer, **labels)
    return score(labels, description, predictions)


def test_metrics_worked_by_hand():
    assert scored([179, 0, 30, -90], [-179, 5, 150, -75]).metrics == pytest.approx(
        {
            "mae_deg": 35.5,
            "rmse_deg": np.sqrt((4 + 25 + 14_400 + 225) / 4),
            "median_deg": 10,
            "accuracy_5deg": 0.5,
            "accuracy_10deg": 0.5,
            "accuracy_20deg": 0.75,
            "lateral_mae_deg": 5.5,
            "front_back_rate": 0.25,
        }
    )


def test_no_group_is_left_out_of_a_mean():
    scores = scored([0, 0], [10, 90], kind=["speech", "clap"])
    assert scores.metrics["mae_deg"] == 50
    by_kind = {row.label: row.metrics["mae_deg"] for row in scores.breakdowns["kind"]}
    assert by_kind == {"speech": 10, "clap": 90}


def test_missing_unknown_doubled_and_nan_answers_are_all_named():
    labels, _ = columns([0, 0, 0], [])
    predictions = {"clip_id": ["c0", "c0", "c2", "x"], "azimuth_deg": [0, 0, np.nan, 0]}
    with pytest.raises(UserError) as error:
        score(labels, FULL, predictions)
    for part in ["no answer (1): 'c1'", "split (1): 'x'", "twice (1): 'c0'", "answer (1): 'c2'"]:
        assert part in str(error.value)


def test_a_lateral_dataset_is_folded_and_says_so():
    scores = scored([150], [30], FULL.model_copy(update={"field_of_view": "lateral"}))
    assert scores.metrics["mae_deg"] == 0
    assert "front_back_rate" not in scores.metrics
    assert "folded" in scores.notes[0]


@settings(max_examples=5)
@given(st.integers(0, 2**32))
def test_the_order_of_clips_changes_no_digit(seed):
    labels, predictions = columns(
        TRUTH, TRUTH + NOISE[0], room=np.arange(400) // 40, snr_db=NOISE[1]
    )
    one, other = (np.random.default_rng(seed + n).permutation(400) for n in (0, 1))
    shuffled = score(
        {name: column[one] for name, column in labels.items()},
        FULL,
        {name: column[other] for name, column in predictions.items()},
    )
    assert shuffled == score(labels, FULL, predictions)


@settings(max_examples=5)
@given(st.floats(-360, 360), st.sampled_from([1, -1]))
def test_turning_and_mirroring_the_world_changes_no_score(turn, sign):
    answer = TRUTH + 10 * NOISE[0]
    turned = FULL.model_copy(update={"fold_axis_deg": 90 + turn})
    before, after = scored(TRUTH, answer), scored(sign * TRUTH + turn, sign * answer + turn, turned)
    assert after.metrics == pytest.approx(before.metrics)
    assert after.intervals["mae_deg"] == pytest.approx(before.intervals["mae_deg"])


def test_every_clip_is_in_one_row_of_each_breakdown():
    snr = np.linspace(-5, 25, 400)
    snr[1:11], snr[11:14] = np.inf, np.nan
    scores = scored(TRUTH, TRUTH + NOISE[0], snr_db=snr, rt60_s=np.full(400, np.nan))
    assert list(scores.breakdowns) == ["azimuth_deg", "snr_db"]
    for rows in scores.breakdowns.values():
        assert sum(row.clips for row in rows) == 400
        mean = sum(row.clips * row.metrics["mae_deg"] for row in rows) / 400
        assert mean == pytest.approx(scores.metrics["mae_deg"])
    rows = scores.breakdowns["snr_db"]
    assert [row.label for row in rows[:1] + rows[-3:]] == [
        "-5 to 0",
        "20 to 25",
        "clean",
        "unknown",
    ]
    assert rows[0].interval[0] < rows[0].metrics["mae_deg"] < rows[0].interval[1]


@pytest.mark.parametrize("condition", ["snr_db", "rt60_s"])
@pytest.mark.parametrize("finite", [np.full(400, 0.5), np.linspace(0.2, 1.2, 400)])
def test_clips_without_a_finite_value_keep_their_rows(condition, finite):
    values = np.concatenate([np.repeat([np.inf, np.nan, -np.inf], [30, 20, 10]), finite[60:]])
    rows = scored(TRUTH, TRUTH + NOISE[0], **{condition: values}).breakdowns[condition]
    assert [(row.label, row.clips) for row in rows[-2:]] == [("clean", 30), ("unknown", 30)]
    assert sum(row.clips for row in rows) == 400


def test_a_row_shows_its_units_and_too_few_give_no_interval():
    room = np.arange(400) // 10
    rt60_s = np.where(room < 4, 0.2, 0.6)
    by_room = scored(TRUTH, TRUTH + NOISE[0], group=room, room=room, rt60_s=rt60_s)
    few, many = by_room.breakdowns["rt60_s"]
    assert (few.units, few.interval, many.units) == (4, None, 36)
    assert many.interval[0] > 0

    kind = np.where(np.arange(400) < 3, "clap", "speech")
    few, many = scored(TRUTH, TRUTH + NOISE[0], group=np.arange(400), kind=kind).breakdowns["kind"]
    assert (few.units, few.interval, many.units) == (3, None, 397)  # not the count of bundles


def test_a_whole_split_of_three_groups_has_no_interval_and_says_why():
    scores = scored(TRUTH, TRUTH + NOISE[0], group=np.arange(400) % 3)
    assert set(scores.intervals.values()) == {None}
    assert "3 sound groups are too few" in scores.uncertainty.sentence()


def test_few_groups_and_few_rooms_are_said():
    assert scored(TRUTH, TRUTH).notes == []
    assert (
        "Only 8 independent sound groups" in scored(TRUTH, TRUTH, group=np.arange(400) % 8).notes[0]
    )
    assert "these 2 rooms only" in scored(TRUTH, TRUTH, room=np.arange(400) // 200).notes[0]
    assert "Only 10 independent rooms" in scored(TRUTH, TRUTH, room=np.arange(400) // 40).notes[0]


@pytest.mark.parametrize("truth", [TRUTH, TRUTH / 2], ids=["full", "front"])
@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (np.radians, "be in radians:"),
        (np.negative, "be mirrored left to right:"),
        (lambda x: x + 90, "be turned by 90°, with 0 at the right"),
        (lambda x: x - 90, "be turned by 90°, with 0 at the left"),
        (lambda x: 90 - x, "x and y were swapped"),
        (lambda x: np.radians(-x % 360), "in radians and mirrored"),
    ],
)
def test_another_convention_is_scored_as_given_with_a_hint(truth, mistake, words):
    scores = scored(truth, mistake(truth + NOISE[0]))
    assert scores.metrics["mae_deg"] > 30
    assert words in scores.hints[0]


@pytest.mark.parametrize("answer", [TRUTH / 2 + NOISE[0], TRUTH[::-1], 0 * TRUTH, 0 * TRUTH + 180])
def test_good_models_guesses_and_constants_get_no_hint(answer):
    assert scored(TRUTH / 2, answer).hints == []


def test_ties_share_a_rank_and_pairing_finds_a_small_steady_gap():
    sound_matters = np.arange(400) % 40 + 30.0
    answers = [sound_matters + 3 + NOISE[0] / 9, sound_matters + NOISE[1], sound_matters + NOISE[2]]
    labels, _ = columns(0 * TRUTH, [])
    predictions = [columns(TRUTH, answer)[1] for answer in answers]
    ranking = rank(labels, FULL, predictions)
    assert ranking.ranks == [3, 1, 1]
    assert ranking.order[2] == 0
    worst, best = (score(labels, FULL, predictions[n]).intervals["mae_deg"] for n in (0, 1))
    assert worst[0] < best[1]  # their own intervals overlap
    assert rank(labels, FULL, predictions[:1] * 2).ranks == [1, 1]


@pytest.mark.parametrize(
    ("mistake", "words"), [(np.negative, "be mirrored left to right:"), (np.radians, "in radians:")]
)
def test_a_model_that_confuses_front_and_back_gets_its_hint_too(mistake, words):
    truth = np.linspace(-179, 180, 2400)
    frontal = np.degrees(np.arcsin(np.sin(np.radians(truth))))
    answer = frontal + 25 * seeds.white(1, len(truth))
    assert scored(truth, answer).hints == []
    assert words in scored(truth, mistake(answer)).hints[0]
