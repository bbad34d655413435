"""The thesis's third experiment: the dense layer's mean activation against ITD and IID."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from sslbench.papers import thesis_scores as scores
from sslbench.papers.measurements import Arrays
from sslbench.papers.report import Finding, Plot, Section, Table, holds
from sslbench.papers.thesis_runs import BANDS_HZ
from sslbench.papers.thesis_scores import ALPHA, listed, shown

PAPER_R = {"itd_s": (0.75, 0.74, 0.76), "iid": (-0.34, -0.23, -0.26)}
_CUES = {"itd_s": "ITD", "iid": "IID", "corner": "x + y from the corner"}
_SHIFT = 0.1  # the least change of |r| from the low band to the high that counts
_MOST_POINTS = 500  # in a panel; each is an element of the page
_BANDS = [f"{low:,}–{high:,} Hz" for low, high in BANDS_HZ.values()]


def section(answers: Mapping[str, Arrays]) -> Section:
    """From the answers with open microphones and with a head, each shaped (band, clip)."""
    open_, head = (_correlations(one) for one in answers.values())
    findings = [
        Finding(
            f"The mean activation correlates with the {_CUES[cue]} in every band.",
            f"r = {listed(PAPER_R[cue], 2)}",
            f"r = {listed(open_[cue]['r'], 2)}",
            holds(open_[cue]["p"] < ALPHA, open_[cue]["r"] * PAPER_R[cue] > 0),
        )
        for cue in PAPER_R
    ]
    findings += [
        Finding(
            "Unlike a listener, the network does not turn from ITD to IID at high frequencies.",
            _shifts(PAPER_R["itd_s"], PAPER_R["iid"]),
            _shifts(open_["itd_s"]["r"], open_["iid"]["r"]),
            holds(np.isfinite(open_["itd_s"]["r"]), not _turns(open_)),
        ),
        Finding(
            "Does a head between the microphones make it turn from ITD to IID?",
            "Left open",
            _shifts(head["itd_s"]["r"], head["iid"]["r"]),
            "yes" if _turns(head) else "no",
        ),
    ]
    rows, plots = [], []
    receivers = zip(("Open microphones", "KEMAR"), answers.values(), (open_, head), strict=True)
    for who, arrays, found in receivers:
        caption = f"{who}: up to {_MOST_POINTS} tones a band."
        plots.append(Plot(caption, partial(_draw, arrays, found), 5))
        for cue, name in _CUES.items():
            rows += [[f"{who}: r with {name}", *map(_marked, found[cue]["r"], found[cue]["p"])]]
            if found is open_ and cue in PAPER_R:
                rows += [["… in the thesis", *(f"{r:.2f}*" for r in PAPER_R[cue])]]
        rows += [[f"{who}: mean error (°)", *map(shown, found["mae_deg"])]]
    clips = next(iter(answers.values()))["iid"].shape[1]
    return Section(
        "experiment_3",
        "Experiment 3: what the network has learned",
        f"The mean of the dense layer after its ReLU is set against the cues of {clips:,} tones a "
        "band. ITD is how much later the direct sound reaches the left than the right; IID is the "
        "mean of the left peaks less the right ones. Turning from ITD to IID means that from the "
        f"low band to the high |r| falls by {_SHIFT} for ITD and rises by as much for IID. A "
        "second network is trained with a KEMAR head at the circle's centre. As a control, the "
        "mean is also set against x + y from the room's corner. A layer that has to give x and y "
        "follows their sum, and so correlates by about 0.71 with anything that follows x, whatever "
        "cue it has used.",
        findings,
        [Table(f"Pearson's r; * marks p < {ALPHA}.", ["", *_BANDS], rows)],
        plots,
        {"bands_hz": BANDS_HZ, "open_microphones": open_, "head": head, "paper": PAPER_R},
    )


def _correlations(arrays: Arrays) -> dict[str, Any]:
    """Each cue's r and p by band. They are NaN for a network whose units have all died."""
    front, left = np.moveaxis(scores.position_cm(arrays, "true_"), -1, 0)
    columns = arrays | {"corner": front - left}
    found: dict[str, Any] = {"mae_deg": scores.angle_error_deg(arrays).mean(axis=1)}
    for cue in _CUES:
        test = stats.pearsonr(arrays["activation"].astype(np.float64), columns[cue], axis=1)
        found[cue] = {"r": test.statistic, "p": test.pvalue}
    return found


def _marked(r: float, p: float) -> str:
    return f"{r:.2f}*" if p < ALPHA else f"{r:.2f}"


def _turns(found: Mapping[str, Any]) -> bool:
    itd, iid = (np.abs(found[cue]["r"]) for cue in PAPER_R)
    return bool(itd[0] - itd[-1] >= _SHIFT and iid[-1] - iid[0] >= _SHIFT)


def _shifts(itd: Any, iid: Any) -> str:
    ends = [f"{abs(r[0]):.2f} to {abs(r[-1]):.2f}" for r in (itd, iid)]
    return (
        f"From the low band to the high, |r| goes from {ends[0]} for ITD and from {ends[1]} for IID"
    )


def _draw(arrays: Arrays, found: Mapping[str, Any], figure: Figure) -> None:
    grid = figure.subplots(2, len(_BANDS), sharex=True, sharey="row")
    cues = [("itd_s", 1e6, "ITD (µs)"), ("iid", 1, "IID (amplitude)")]
    for row, (cue, scale, label) in zip(grid, cues, strict=True):
        for band, axes in enumerate(row):
            x, y = arrays["activation"][band], scale * arrays[cue][band]
            axes.plot(x[:_MOST_POINTS], y[:_MOST_POINTS], f"C{band}.", ms=3, mew=0)
            axes.set_title(f"{_BANDS[band]}: r = {found[cue]['r'][band]:.2f}", fontsize=9)
        row[0].set_ylabel(label)
    for axes in grid[-1]:
        axes.set_xlabel("Mean activation")
