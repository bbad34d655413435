"""`reproduce`: from a paper's name to a report on its findings."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from sslbench.build.cache import dataset_for
from sslbench.core.errors import refuse
from sslbench.core.files import expand_home
from sslbench.core.outputs import check_writable
from sslbench.papers import atr_report, atr_runs, thesis_report, thesis_runs
from sslbench.papers.measurements import Reproduction
from sslbench.papers.report import Report
from sslbench.recipe.loading import Overrides
from sslbench.training.hardware import choose_device


def reproduce(
    paper: str,
    output: str | Path,
    *,
    budget: str = "quick",
    data: Any = None,
    overrides: Overrides = (),
    experiments: Sequence[int] = (),
    seed: int = 0,
    device: str = "auto",
    workers: int | None = None,
) -> Report:
    """Run a paper's experiments, and write ``report.html`` and ``report.json`` into `output`.

    The same call goes on with an interrupted run, and only writes the report again after a
    finished one.

    Parameters
    ----------
    paper
        "thesis" (Van den Bergh 2019) or "atr" (Amouyal and Rainton 1995).
    output
        A new or empty folder, or that of an earlier call with the same settings.
    budget
        "paper" for the paper's own sizes and schedule, "quick", or for the thesis "long": its
        sizes on a short schedule.
    data
        For "atr": a dataset's folder or a recipe, with a train and a test split. Default: ``atr``.
    overrides
        Changes to that recipe, as for `load_recipe`.
    experiments
        For "thesis": some of 1, 2 and 3; all by default. The report also has those run before.
    seed, device, workers
        As for `train`. The test clips do not depend on `seed`.
    """
    budgets = atr_runs.BUDGETS if paper == "atr" else thesis_runs.BUDGETS
    checks = [
        (paper in ("thesis", "atr"), f"the paper is {paper!r}; expected thesis or atr"),
        (budget in budgets, f"the budget is {budget!r}; expected {' or '.join(budgets)}"),
        (
            set(experiments) <= set(thesis_runs.EXPERIMENTS),
            f"the experiments are {list(experiments)}; expected 1, 2 or 3",
        ),
        (
            paper != "thesis" or (data is None and not overrides),
            "--data and --set are for atr; the thesis varies its own circle",
        ),
        (paper != "atr" or not experiments, "--experiment is for the thesis; atr has one sweep"),
    ]
    refuse("Cannot reproduce that", [text for fine, text in checks if not fine])
    choose_device(device)
    folder = Reproduction(expand_home(output), seed, device, workers)
    check_writable(folder.path)
    asked: dict[str, Any] = {"paper": paper, "budget": budget, "seed": seed}
    if paper == "thesis":
        sizes = thesis_runs.BUDGETS[budget]
        asked["settings"] = asdict(sizes)
        folder.claim(asked)
        thesis_runs.Runs(folder, sizes).measure(experiments or thesis_runs.EXPERIMENTS)
        report = thesis_report.report(folder, sizes, asked)
    else:
        schedule = atr_runs.BUDGETS[budget]
        dataset = dataset_for(data or "atr", ("train", "val", "test"), overrides)
        sweep = atr_runs.WindowSweep(dataset)
        asked |= {"settings": asdict(schedule), "data": sweep.data.fingerprint}
        folder.claim(asked)
        if device == "auto":  # a step of these networks takes less time than sending it to a GPU
            folder = replace(folder, device="cpu")
        sweep.measure(folder, schedule)
        report = atr_report.report(folder, sweep, schedule, asked)
    report.write(folder.path)
    return report
