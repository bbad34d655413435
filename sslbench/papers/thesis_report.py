"""The report on Van den Bergh (2019), from whichever experiments a folder has measured."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from sslbench.papers import thesis_cues, thesis_radii, thesis_targets
from sslbench.papers.measurements import Reproduction
from sslbench.papers.report import Plot, Report, Section, Table, panel_rows, panels
from sslbench.papers.thesis_runs import BUDGETS, EXPERIMENTS, ThesisBudget
from sslbench.training.trained_folder import plain_ticks

_SECTIONS = {1: thesis_targets.section, 2: thesis_radii.section, 3: thesis_cues.section}


def report(folder: Reproduction, budget: ThesisBudget, asked: Mapping[str, Any]) -> Report:
    """Experiments that are not measured yet are left out, and named in the notes."""
    done = [number for number, names in EXPERIMENTS.items() if all(map(folder.has, names))]
    measured = {name: folder.read(name) for number in done for name in EXPERIMENTS[number]}
    sections = [
        _SECTIONS[number]({name: measured[name].arrays for name in EXPERIMENTS[number]})
        for number in done
    ]
    records = {name.removesuffix("-bands"): one.training for name, one in measured.items()}
    notes = _cuts(budget)
    notes += [
        "Each network is trained once, and the weights that did best on validation tones are kept. "
        "The tests of significance cover the choice of test clips, not that of the training seed.",
        "Every clip starts at emission, so the time of flight alone gives the position away.",
    ]
    for name, record in records.items():
        length = budget.far if name in EXPERIMENTS[2] else budget.near
        if record["steps"] < length.steps:
            notes += [
                f"Time ran out for {name} after {record['steps']:,} of {length.steps:,} steps."
            ]
    if left := [str(number) for number in EXPERIMENTS if number not in done]:
        notes += [f"Not run: experiment {' and '.join(left)}."]
    title = "Van den Bergh (2019), Sound Source Localisation in a Simulated Environment"
    return Report(title, asked, notes, [*sections, _training(records)])


def _cuts(budget: ThesisBudget) -> list[str]:
    paper = BUDGETS["paper"]
    if budget == paper:
        return ["The budget is the thesis's own: its networks, tones, batches, steps and tests."]
    lengths = [
        f"{ours.steps:,} batches of {ours.batch_size} clips of {ours.samples:,} samples in "
        f"{where}, not {whole.steps:,} of {whole.batch_size} of {whole.samples:,}"
        for where, ours, whole in [
            ("experiments 1 and 3", budget.near, paper.near),
            ("experiment 2", budget.far, paper.far),
        ]
    ]
    steady = f"The CNN's dense layer is given {budget.steady:.0%} of each feature's mean over time."
    return [
        "The budget is cut, but the networks and tones have the thesis's sizes."
        if (budget.tone_s, budget.width) == (paper.tone_s, paper.width)
        else f"The budget is cut. Tones last {budget.tone_s:g} s, not {paper.tone_s:g} s, and "
        f"hidden layers have {budget.width:.0%} of the thesis's width.",
        f"Training is {'; and '.join(lengths)}.",
        f"The rate rises to {budget.learning_rate:g} and falls again, gradients are clipped, and "
        f"coordinates are in radii. The thesis keeps {paper.learning_rate:g} and counts in cm.",
        *([steady] if budget.steady < 1 else []),
        f"Tests have {budget.test_clips:,} tones, not {paper.test_clips:,}, and "
        f"{budget.band_clips:,} a band, not {paper.band_clips:,}.",
    ]


def _training(records: Mapping[str, Mapping[str, Any]]) -> Section:
    counts = ("parameters", "steps", "examples", "kept_step", "seconds")
    rows = [
        [name, *(f"{one[key]:,.0f}" for key in counts), f"{one['device']}, {one['precision']}"]
        for name, one in records.items()
    ]
    headers = ["Network", "Parameters", "Steps", "Clips", "Step kept", "Seconds", "Device"]
    caption = "Each network's own loss on the training batches (line) and in validation (dots)."
    return Section(
        "training",
        "Training",
        "Every batch is freshly rendered.",
        tables=[Table("The runs.", headers, rows)],
        plots=[Plot(caption, partial(_draw, records), 2.2 * panel_rows(len(records)))],
        numbers={"networks": records},
    )


def _draw(records: Mapping[str, Mapping[str, Any]], figure: Figure) -> None:
    for axes, (name, record) in zip(panels(figure, len(records)), records.items(), strict=True):
        axes.plot(*zip(*record["train_loss"], strict=True), lw=1)
        axes.plot(*zip(*record["val_score"], strict=True), ".")
        low, high = axes.dataLim.intervaly
        axes.set(title=name, xlabel="Step", yscale="log" if high > 30 * low else "linear")
        plain_ticks(axes.yaxis)
        axes.locator_params("x", nbins=3)
