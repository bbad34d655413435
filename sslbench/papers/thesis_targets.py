"""The thesis's first experiment: coordinates against the angle, and both against `dense`."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from sslbench.metrics.direction import within
from sslbench.papers import thesis_scores as scores
from sslbench.papers.measurements import Arrays
from sslbench.papers.report import Finding, Plot, Section, Table, Verdict, holds, signed
from sslbench.papers.thesis_scores import ALPHA, TEST_BATCH, shown, shown_p
from sslbench.training.trained_folder import plain_ticks

# The thesis's table 1: mean and deviation of each loss.
PAPER = {
    "mse_cm2": {
        "coordinates": (4.835, 6.702),
        "angle": (86.253, 83.226),
        "dense": (3884.853, 1985.833),
    },
    "cosine": {"coordinates": (0.019, 0.026), "angle": (0.433, 0.416), "dense": (4.682, 1.543)},
}
_PAPER_T = {"mse_cm2": -20.08, "cosine": -20.26}
_LOSSES = {"mse_cm2": "MSE (cm²)", "cosine": f"Cosine loss, summed over {TEST_BATCH} clips"}


def section(answers: Mapping[str, Arrays]) -> Section:
    """From the answers of "coordinates", "angle" and "dense" to the same clips."""
    losses = {
        "mse_cm2": {name: scores.squared_error_cm2(one) for name, one in answers.items()},
        "cosine": {name: TEST_BATCH * scores.cosine_loss(one) for name, one in answers.items()},
    }
    errors = {name: scores.angle_error_deg(one) for name, one in answers.items()}
    numbers = {
        name: {
            **{loss: losses[loss][name].mean() for loss in losses},
            **{f"{loss}_deviation": scores.batch_deviation(losses[loss][name]) for loss in losses},
            "mae_deg": errors[name].mean(),
            "median_deg": np.median(errors[name]),
            "accuracy_5deg": within(errors[name], 5).mean(),
        }
        for name in answers
    }
    tests = {
        (loss, one, other): stats.ttest_rel(losses[loss][one], losses[loss][other])
        for loss in losses
        for one, other in [("coordinates", "angle"), ("coordinates", "dense"), ("angle", "dense")]
    }

    def verdict(pairs: list[tuple[str, str, str]]) -> Verdict:
        """On the claim that the first network of every pair has the lower loss."""
        clear = np.array([tests[pair].statistic for pair in pairs if tests[pair].pvalue < ALPHA])
        return signed(np.sum(clear < 0) == len(pairs), np.any(clear > 0))

    mse, best = {name: numbers[name]["mse_cm2"] for name in answers}, PAPER["mse_cm2"]
    findings = [
        Finding(
            f"The CNN finds the source to an MSE of {best['coordinates'][0]} cm² or better.",
            f"{best['coordinates'][0]} cm²",
            f"{shown(mse['coordinates'])} cm²",
            holds(mse["coordinates"] <= best["coordinates"][0]),
        )
    ]
    for loss, what in {"mse_cm2": "MSE", "cosine": "cosine loss"}.items():
        pair = loss, "coordinates", "angle"
        test = tests[pair]
        findings.append(
            Finding(
                f"Coordinates beat the angle on the {what}.",
                f"{PAPER[loss]['coordinates'][0]} against {PAPER[loss]['angle'][0]}; "
                f"t = {_PAPER_T[loss]}, p < {ALPHA}",
                f"{shown(numbers['coordinates'][loss])} against {shown(numbers['angle'][loss])}; "
                f"t({test.df}) = {test.statistic:.2f}, {shown_p(test.pvalue)}",
                verdict([pair]),
            )
        )
    findings.append(
        Finding(
            "Both CNNs beat the dense network on both losses.",
            f"The dense network's MSE is {shown(best['dense'][0])} cm²",
            f"The dense network's MSE is {shown(mse['dense'])} cm²",
            verdict([pair for pair in tests if pair[2] == "dense"]),
        )
    )
    rows = []
    for loss, heading in _LOSSES.items():
        ours = [(one[loss], one[f"{loss}_deviation"]) for one in numbers.values()]
        rows += [[heading, *(f"{shown(mean)} ± {shown(spread)}" for mean, spread in ours)]]
        rows += [["… in the thesis", *("{:,} ± {:,}".format(*PAPER[loss][n]) for n in answers)]]
    rows += [
        ["Mean error (°)", *(shown(one["mae_deg"]) for one in numbers.values())],
        ["Median error (°)", *(shown(one["median_deg"]) for one in numbers.values())],
        ["Within 5°", *(f"{one['accuracy_5deg']:.1%}" for one in numbers.values())],
    ]
    spreads = f"Each ± is the deviation over batches of {TEST_BATCH}, as in the thesis."
    caption = (
        "Left: the share of clips within each error. Right: the MSE by the source's azimuth. "
        "The angle network's target jumps from 2π to 0 at 0°."
    )
    return Section(
        "experiment_1",
        "Experiment 1: coordinates or an angle",
        f"Three networks answer the same {len(errors['angle']):,} test tones on a circle of 50 cm. "
        "The MSE is that of x plus that of y, so always answering the centre gives 2,500 cm². "
        "The t-tests pair the clips.",
        findings,
        [Table(spreads, ["", *(name.capitalize() for name in answers)], rows)],
        [Plot(caption, partial(_draw, answers, errors, losses["mse_cm2"]), 3.2)],
        {
            "networks": numbers,
            "paired_t_tests": [
                {"loss": loss, "pair": pair, "t": test.statistic, "df": test.df, "p": test.pvalue}
                for (loss, *pair), test in tests.items()
            ],
            "paper": PAPER,
        },
    )


def _draw(answers: Mapping[str, Arrays], errors: Arrays, squared: Arrays, figure: Figure) -> None:
    left, right = figure.subplots(1, 2)
    limits_deg, edges_deg = np.geomspace(0.01, 180, 150), np.linspace(-180, 180, 38)
    for name, one in answers.items():
        left.plot(limits_deg, 100 * within(errors[name][:, None], limits_deg).mean(0), label=name)
        by_azimuth = stats.binned_statistic(one["true_azimuth_deg"], squared[name], bins=edges_deg)
        right.plot((edges_deg[1:] + edges_deg[:-1]) / 2, by_azimuth.statistic)
    left.set(xscale="log", xlabel="Error (°)", ylabel="Clips (%)")
    right.set(yscale="log", xlabel="Azimuth (°)", ylabel="MSE (cm²)", xticks=range(-180, 181, 90))
    plain_ticks(left.xaxis, "{x:,g}")
    plain_ticks(right.yaxis, "{x:,g}")
    left.legend()
