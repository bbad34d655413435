import json

import numpy as np
import pytest
from scipy import stats

from sslbench import UserError, reproduce
from sslbench.build.planning import plan_of
from sslbench.papers import thesis_cues, thesis_radii, thesis_runs, thesis_targets
from sslbench.papers import thesis_scores as scores
from sslbench.papers.thesis_runs import Length, ThesisBudget
from sslbench.training import trained_folder as trained_folder

TINY = ThesisBudget("fast", 2e-3, 0.05, 0.02, Length(1050, 2, 4), Length(8050, 2, 2), 25, 8)


def answers(error_deg, radius_m=0.5, clips=200, seed=0):
    """A network that finds the distance, and errs in direction with this deviation."""
    rng = np.random.default_rng(seed)
    truth, distance = np.linspace(-179, 179, clips), np.full(clips, radius_m)
    return {
        "true_azimuth_deg": truth,
        "true_distance_m": distance,
        "azimuth_deg": truth + rng.normal(0, error_deg, clips),
        "distance_m": distance,
    }


def stacked(parts):
    return {name: np.stack([part[name] for part in parts]) for name in parts[0]}


def verdicts(section):
    return [finding.verdict for finding in section.findings]


def test_losses_by_hand():
    one = {"true_azimuth_deg": [0, 170], "true_distance_m": [0.5, 0.5]}
    one |= {"azimuth_deg": [90, -130], "distance_m": [0.5, 0]}
    one = {name: np.array(values, float) for name, values in one.items()}
    assert scores.squared_error_cm2(one) == pytest.approx([5000, 2500])
    assert scores.cosine_loss(one) == pytest.approx([1, 0.5])
    assert scores.batch_deviation(np.repeat([1.0, 3.0, 99.0], [25, 25, 24])) == 1


def test_errors_across_radii_include_the_distance_between_the_centres():
    centre = answers(0, radius_m=5) | {"distance_m": np.zeros(200)}
    # The centres lie 450 cm apart on both axes, and the source 500 cm from its own.
    expected = 2 * 450**2 + 500**2
    assert scores.squared_error_cm2(centre, 50).mean() == pytest.approx(expected, rel=0.01)


def test_the_thesis_cues_by_hand():
    tone = np.pad(np.sin(np.arange(400) * np.pi / 10), 50)
    assert thesis_runs.peak_difference(np.stack([3 * tone, np.roll(tone, 7)])) == pytest.approx(2)
    plan = plan_of("circle", ())
    found = thesis_runs.arrival_difference_s(plan, np.array([0.0, 90]), np.array([0.5, 0.5]))
    assert found == pytest.approx([0, (np.hypot(0.1, 0.39) - np.hypot(0.1, 0.61)) / 343])


@pytest.mark.parametrize(
    ("errors_deg", "expected"),
    [
        ((1, 10, 60), ["holds", "holds", "holds", "holds"]),
        ((10, 1, 60), ["does not hold", "does not hold", "does not hold", "holds"]),
        ((10, 10, 1), ["does not hold", "unclear", "unclear", "does not hold"]),
    ],
)
def test_the_verdicts_of_experiment_1_follow_the_answers(errors_deg, expected):
    names = thesis_runs.EXPERIMENTS[1]
    given = {name: answers(errors_deg[n], seed=n) for n, name in enumerate(names)}
    section = thesis_targets.section(given)
    assert verdicts(section) == expected
    chords = [
        (100 * np.sin(np.radians(one["azimuth_deg"] - one["true_azimuth_deg"]) / 2)) ** 2
        for one in given.values()
    ]
    t = stats.ttest_rel(chords[0], chords[1]).statistic
    assert section.numbers["paired_t_tests"][0]["t"] == pytest.approx(t)


@pytest.mark.parametrize(
    ("own_deg", "others_deg", "mixed_deg", "expected"),
    [
        ((1, 2, 4), 90, 1, ["holds", "holds", "yes"]),
        ((4, 2, 1), 5, 9, ["does not hold", "does not hold", "no"]),
    ],
)
def test_the_verdicts_of_experiment_2_follow_the_answers(own_deg, others_deg, mixed_deg, expected):
    table_deg = [*np.where(np.eye(3, dtype=bool), own_deg, others_deg).tolist(), [mixed_deg] * 3]
    given = {
        name: stacked(
            [answers(e, r, seed=n) for n, (e, r) in enumerate(zip(row, (0.5, 5, 50), strict=True))]
        )
        for name, row in zip(thesis_runs.EXPERIMENTS[2], table_deg, strict=True)
    }
    section = thesis_radii.section(given)
    assert verdicts(section) == expected
    assert section.numbers["rmse"].diagonal() == pytest.approx(np.radians(own_deg), rel=0.1)


def test_the_verdicts_of_experiment_3_follow_the_activations():
    rng = np.random.default_rng(0)

    def network(*weights):
        """In each band the activation mixes the two cues with these weights."""
        bands = []
        for of_itd, of_iid in weights:
            itd, iid = rng.normal(size=(2, 200))
            cues = {"itd_s": itd, "iid": iid, "activation": of_itd * itd + of_iid * iid}
            bands.append(answers(1) | cues)
        return stacked(bands)

    steady, turning = network(*[(2, -1)] * 3), network((1, 0), (1, 1), (0, 1))
    section = thesis_cues.section({"open": steady, "head": turning})
    assert verdicts(section) == ["holds", "holds", "holds", "yes"]
    assert section.numbers["open_microphones"]["itd_s"]["r"] == pytest.approx(0.894, abs=0.04)
    swapped = thesis_cues.section({"open": turning, "head": steady})
    assert verdicts(swapped) == ["does not hold"] * 3 + ["no"]


def test_a_run_goes_on_where_it_stopped_and_says_what_it_cut(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(thesis_runs.BUDGETS, "quick", TINY)
    monkeypatch.setattr(trained_folder, "plot_loss", lambda *_: None)
    command = ["reproduce", "thesis", "-o", tmp_path, "--workers", 0, "--device", "cpu"]
    assert "Not run: experiment 2 and 3." in cli(*command, "--experiment", 1).stdout
    first = (tmp_path / "measurements/angle.npz").stat().st_mtime_ns
    report = json.loads(cli(*command, "--json").stdout)
    assert (tmp_path / "measurements/angle.npz").stat().st_mtime_ns == first
    assert np.shape(report["experiment_2"]["mse_cm2"]) == (3, 3)
    assert len(report["experiment_3"]["head"]["iid"]["r"]) == 3
    assert "Tones last 0.02 s, not 1 s" in report["notes"][0]
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<svg") == 5
    assert "seed: 0 then, 1 now" in cli(*command, "--seed", 1, ok=False).stderr


def test_mistakes_are_named_and_nothing_is_overwritten(tmp_path):
    with pytest.raises(UserError, match=r"(?s)budget is 'huge'.*--data and --set are for atr"):
        reproduce("thesis", tmp_path, budget="huge", data="front10")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="holds other files"):
        reproduce("thesis", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
