"""Which models the data can tell apart."""

from collections.abc import Sequence
from itertools import combinations, pairwise

from sslbench.dataset.manifest import Description, Record
from sslbench.errors import UserError, suggest
from sslbench.metrics import intervals
from sslbench.scoring.scores import Interval, align
from sslbench.scoring.tallies import METRICS, Columns, headline, tallies


class Difference(Record):
    """Two models on the same clips. `better` and `worse` are places in the list that was given."""

    better: int
    worse: int
    difference: float  # the worse model's score minus the better one's
    interval: Interval | None  # corrected for the number of pairs
    significant: bool  # the interval leaves out 0


class Ranking(Record):
    """Models in the order of one metric."""

    metric: str
    order: list[int]  # places in the list that was given, best first
    ranks: list[int]  # as given: 1 + the number significantly better, never falling along `order`
    differences: list[Difference]


def rank(
    labels: Columns,
    description: Description,
    predictions: Sequence[Columns],
    metric: str | None = None,
) -> Ranking:
    """Compare every pair of models in the same resampled test sets. Statistical ties share a rank.

    `labels` and each of `predictions` are as `scores.score` takes them. The default metric is the
    headline.
    """
    metric = metric or headline(description)
    estimates, draws = [], None
    for answers in predictions:
        labels, answers = align(labels, answers)
        draws = draws or intervals.resampling(labels["group"], labels.get("room"))
        counted = tallies(labels, description, answers)
        if metric not in counted:
            raise UserError(
                f"Not every result has the metric {metric!r}; choose one of "
                f"{', '.join(counted)}.{suggest(metric, counted)}"
            )
        estimates.append(counted[metric].estimates(draws))
    sign, units = -1 if METRICS[metric].higher_is_better else 1, draws.count() if draws else 0
    order = sorted(range(len(estimates)), key=lambda place: sign * estimates[place][0])
    pairs = list(combinations(order, 2))
    ranks, differences = [1] * len(order), []
    for better, worse in pairs:
        gaps = estimates[worse] - estimates[better]
        ends = intervals.difference_interval(gaps, units, len(pairs))
        # Scores that differ only by rounding have an interval just as tiny.
        significant = ends is not None and (ends[0] > 1e-9 or ends[1] < -1e-9)
        ranks[worse] += significant
        differences.append(
            Difference(
                better=better,
                worse=worse,
                difference=gaps[0],
                interval=ends,
                significant=significant,
            )
        )
    for above, below in pairwise(order):  # a noisy model must not outrank one with a better score
        ranks[below] = max(ranks[below], ranks[above])
    return Ranking(metric=metric, order=order, ranks=ranks, differences=differences)
