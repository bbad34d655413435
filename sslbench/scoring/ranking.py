"""Which models the data can tell apart."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from sslbench.core.errors import UserError, suggest
from sslbench.core.positions import Columns
from sslbench.dataset.manifest import Description, Record
from sslbench.metrics import intervals, paired
from sslbench.scoring.labels import align, resampling_of
from sslbench.scoring.scores import Interval
from sslbench.scoring.tallies import METRICS, Tally
from sslbench.scoring.task import task_of

# True of every table that `rank` gives, also where A ties with B and B with C while A beats C.
RULE = (
    "Going down the table, a model shares the rank above it unless a model of that rank beats it; "
    "then its rank is the number of its row. So no model beats another of its own rank, but two of "
    "different ranks may still tie."
)
TOO_FEW = (
    f"The data has fewer than {paired.FEWEST_UNITS} independent sound groups or rooms, so no test "
    "can tell two models apart, and all share a rank."
)
_ROUNDING = 1e-9  # scores that differ only by rounding have an interval just as tiny


class Difference(Record):
    """Two models on the same clips. `better` and `worse` are places in the list that was given."""

    better: int
    worse: int
    difference: float  # the worse model's score minus the better one's
    interval: Interval | None  # corrected for the number of pairs; None if the units are too few
    significant: bool  # the interval leaves out 0


class Ranking(Record):
    """Models in the order of one metric."""

    metric: str
    order: list[int]  # places in the list that was given, best first
    ranks: list[int]  # as given; see `RULE`
    differences: list[Difference]

    @property
    def untested(self) -> bool:
        """Whether there are models to compare, but too few units to do so."""
        return any(pair.interval is None for pair in self.differences)


def rank(
    labels: Columns,
    description: Description,
    predictions: Sequence[Columns],
    metric: str | None = None,
) -> Ranking:
    """Compare every pair of models in a paired test, and rank them by `RULE`.

    `labels` and each of `predictions` are as `scores.score` takes them. The default metric is the
    headline.
    """
    task = task_of(description)
    metric = metric or task.headline
    if not predictions:
        return Ranking(metric=metric, order=[], ranks=[], differences=[])
    models = []
    for answers in predictions:
        labels, answers = align(labels, answers)
        counted = task.tallies(labels, answers)
        if metric not in counted:
            raise UserError(
                f"Not every result has the metric {metric!r}; choose one of "
                f"{', '.join(counted)}.{suggest(metric, counted)}"
            )
        models.append(counted[metric])
    values = [model.value() for model in models]
    order = sorted(
        range(len(models)), key=values.__getitem__, reverse=METRICS[metric].higher_is_better
    )
    pairs = list(combinations(order, 2))
    draws = resampling_of(labels)
    found = gap_intervals(models, pairs, paired.halves(draws))
    differences = [
        Difference(
            better=better,
            worse=worse,
            difference=values[worse] - values[better],
            interval=ends,
            significant=ends is not None and (ends[0] > _ROUNDING or ends[1] < -_ROUNDING),
        )
        for (better, worse), ends in zip(pairs, found, strict=True)
    ]
    wins = {(pair.better, pair.worse) for pair in differences if pair.significant}
    return Ranking(metric=metric, order=order, ranks=ranks_of(order, wins), differences=differences)


def gap_intervals(
    models: Sequence[Tally],
    pairs: Sequence[tuple[int, int]],
    halves: Sequence[intervals.Resampling],
) -> list[Interval | None]:
    """For each pair of places in `models`, the interval of the second's score minus the first's."""
    estimates = [[model.estimates(subsets) for subsets in halves] for model in models]
    found, units = [], min(subsets.count() for subsets in halves)
    for first, second in pairs:
        gaps = list(map(np.subtract, estimates[second], estimates[first]))
        found.append(paired.difference_interval(gaps, units, len(pairs)))
    return found


def ranks_of(order: Sequence[int], wins: set[tuple[int, int]]) -> list[int]:
    """Each place's rank by `RULE`, from the places best first and the pairs (winner, loser)."""
    ranks, top = [1] * len(order), 0  # `top` is the first row of the current rank
    for row, place in enumerate(order):
        if any((above, place) in wins for above in order[top:row]):
            top = row
        ranks[place] = top + 1
    return ranks
