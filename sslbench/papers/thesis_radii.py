"""The thesis's second experiment: the distance of the source."""

from collections.abc import Mapping
from functools import partial
from itertools import combinations

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from sslbench.papers import thesis_scores as scores
from sslbench.papers.measurements import Arrays
from sslbench.papers.report import Finding, Plot, Section, Table, holds, signed
from sslbench.papers.thesis_runs import RADII_CM
from sslbench.papers.thesis_scores import ALPHA, listed, shown, shown_p
from sslbench.training.trained_folder import plain_ticks

# The thesis's table 4, by test radius and then training radius; its tables 2 and 3, by pair.
PAPER_MSE_CM2 = np.array(
    [[4.834, 6.257e5, 6.841e7], [6.643e5, 1.068e3, 4.321e7], [7.466e7, 6.821e7, 1.573e5]]
)
_PAPER_F, _PAPER_T = (5.63, 51.03, 21.37), (-16.10, 51.04, -5.31)
_FAILED = 5  # times the rMSE of the radius's own network
_COPED = 2
_RADII = np.array(RADII_CM, float)[:, None]
_NAMES = [f"{radius / 100:g} m" for radius in RADII_CM]


def section(answers: Mapping[str, Arrays]) -> Section:
    """From each network's answers, shaped (test radius, clip); the one for all radii is last."""
    networks = list(answers.values())
    squared = np.stack([scores.squared_error_cm2(one) for one in networks], axis=1)
    from_corner = zip(networks, RADII_CM, strict=False)
    mse = np.stack([scores.squared_error_cm2(*pair).mean(axis=1) for pair in from_corner], axis=1)
    rmse, paper_rmse = np.sqrt(mse) / _RADII, np.sqrt(PAPER_MSE_CM2) / _RADII
    centred = np.sqrt(squared.mean(axis=2)) / _RADII
    mae_deg = np.stack([scores.angle_error_deg(one).mean(axis=1) for one in networks], axis=1)

    # The mean of these is the square of the rMSE, so the tests compare what the tables show.
    relative = [squared[n, n] / radius**2 for n, radius in enumerate(RADII_CM)]
    pairs = list(combinations(range(len(RADII_CM)), 2))
    levene = [stats.levene(relative[a], relative[b]) for a, b in pairs]
    welch = [stats.ttest_ind(relative[a], relative[b], equal_var=False) for a, b in pairs]
    sure = [test.statistic for test in welch if test.pvalue < ALPHA]

    own, mixed = centred.diagonal(), centred[:, -1]
    worse = _others(centred[:, :-1] / own[:, None])
    findings = [
        Finding(
            "A network trained at one radius fails at the others.",
            f"rMSE {shown(_others(paper_rmse).min())} or more",
            f"rMSE {shown(_others(rmse).min())} or more; about the centre, at least "
            f"{shown(worse.min())} times that of the radius's own network",
            holds(worse > _FAILED),
        ),
        Finding(
            "The smaller the radius, the smaller the relative error.",
            f"rMSE {listed(paper_rmse.diagonal(), 3)}",
            f"rMSE {listed(own, 3)}; {len(sure)} of {len(pairs)} pairs differ at p < {ALPHA}",
            signed(len(sure) == len(pairs) and max(sure) < 0, any(t > 0 for t in sure)),
        ),
        Finding(
            f"Can one network learn all three radii, within {_COPED} times the rMSE of their own?",
            "Left open",
            f"rMSE {listed(mixed, 3)} against {listed(own, 3)}",
            "yes" if np.all(mixed <= _COPED * own) else "no",
        ),
    ]
    tests = [
        [
            f"{_NAMES[a]} and {_NAMES[b]}",
            f"{f.statistic:.2f}, {shown_p(f.pvalue)}",
            f"{paper_f:.2f}",
            f"t({t.df:,.0f}) = {t.statistic:.2f}, {shown_p(t.pvalue)}",
            f"{paper_t:.2f}",
        ]
        for (a, b), f, t, paper_f, paper_t in zip(
            pairs, levene, welch, _PAPER_F, _PAPER_T, strict=True
        )
    ]
    cornered = "from the corner. The thesis's is in brackets."
    about_centre = "rMSE about the centre, and the mean error in direction. Guessing gives 90°."
    return Section(
        "experiment_2",
        "Experiment 2: the radius",
        f"One network is trained at each radius, and each answers {squared.shape[2]:,} test tones "
        "at every radius. The rMSE is the root of the MSE divided by the test radius. The thesis "
        "counts x and y from each room's corner, so its errors across radii include the distance "
        f"between the rooms' centres. Here failing means over {_FAILED} times the rMSE of the "
        "radius's own network, about the centre. A fourth network has the same steps for all "
        "three radii together, and its loss is relative to each clip's radius.",
        findings,
        [
            _table(f"MSE in cm², {cornered}", "{} ({})", mse, PAPER_MSE_CM2),
            _table(f"rMSE, {cornered}", "{} ({})", rmse, paper_rmse),
            _table(about_centre, "{}, {}°", centred, mae_deg),
            Table(
                "Tests on each clip's squared error over the squared radius, with each network at "
                f"its own radius. The thesis gives p < {ALPHA} for all of its own.",
                ["Radii", "Levene's F", "Thesis", "Welch's t", "Thesis"],
                tests,
            ),
        ],
        [Plot("Errors about the room's centre.", partial(_draw, centred, mae_deg), 3.2)],
        {
            "radii_cm": RADII_CM,
            "axes": ["test radius", "training radius, then all radii"],
            "mse_cm2": mse,
            "rmse": rmse,
            "rmse_about_centre": centred,
            "mae_deg": mae_deg,
            "pairs_cm": list(combinations(RADII_CM, 2)),
            "levene": [{"f": one.statistic, "p": one.pvalue} for one in levene],
            "welch": [{"t": one.statistic, "df": one.df, "p": one.pvalue} for one in welch],
            "paper": {"mse_cm2": PAPER_MSE_CM2, "rmse": paper_rmse},
        },
    )


def _others(table: np.ndarray) -> np.ndarray:
    return table[~np.eye(len(table), dtype=bool)]


def _table(caption: str, cell: str, first: np.ndarray, second: np.ndarray) -> Table:
    """Two figures in each `cell`, from arrays shaped (test radius, network)."""
    trained = [f"Trained at {name}" for name in [*_NAMES, "all"][: first.shape[1]]]
    rows = [
        [name, *map(cell.format, map(shown, first[n]), map(shown, second[n]))]
        for n, name in enumerate(_NAMES)
    ]
    return Table(caption, ["Tested at", *trained], rows)


def _draw(rmse: np.ndarray, mae_deg: np.ndarray, figure: Figure) -> None:
    panels = {"rMSE": rmse, "Mean error in direction (°)": mae_deg}
    for axes, (label, values) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for column, name in zip(values.T, [*_NAMES, "all"], strict=True):
            axes.plot(_NAMES, column, "o--" if name == "all" else "o-", label=name)
        axes.set(yscale="log", xlabel="Test radius", ylabel=label)
        plain_ticks(axes.yaxis)
    figure.legend(handles=axes.lines, loc="outside right center", title="Trained at")
