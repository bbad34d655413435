"""Several results side by side, with paired differences."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sslbench.core import tables
from sslbench.core.errors import UserError, refuse
from sslbench.scoring.ranking import RULE, TOO_FEW, Ranking, rank
from sslbench.scoring.result import PREDICTIONS, Result, load_result
from sslbench.scoring.scores import Scores, score
from sslbench.scoring.summary import data_title, paragraphs
from sslbench.scoring.tallies import METRICS, show_each

_BESIDE = (
    *("angle_mae_deg", "mae_deg", "elevation_mae_deg", "distance_mae_m"),
    *("median_deg", "accuracy_5deg", "accuracy_nearest"),
    *("ospa_deg", "localisation_error_deg", "localisation_recall", "f_score_20deg"),
    "follow_time_s",
)

MIXED = "Only the results marked (causal) were kept from hearing past each frame's end."

_Rows = tuple[list[str], list[list[Any]]]  # a table's headers, and its rows


@dataclass(frozen=True)
class Comparison:
    """Results on the same data. `names` and `results` are in the order that they were given in."""

    names: list[str]
    results: list[Result]
    ranking: Ranking

    def render(self, format: tables.Format = "text") -> str:
        """The table of scores, then the table of differences. CSV has both as rows of one table."""
        if format == "csv":
            return tables.render(*self._long_table(), "csv")
        first, pairs = self.results[0], len(self.ranking.differences)
        parts = [data_title(first), tables.render(*self._scores(), format)]
        remarks = [first.uncertainty.sentence()]
        if self.ranking.untested:
            remarks.append(TOO_FEW)
        elif pairs:
            parts.append(tables.render(*self._differences(), format))
            remarks.append("Differences are paired, and tested by sign flips of whole units.")
            if pairs > 1:
                remarks[-1] += f" Their intervals hold for all {pairs} pairs at once (Bonferroni)."
            remarks.append(RULE)
        if len({result.model.causal for result in self.results}) > 1:
            remarks.append(MIXED)
        shared = [note for note in first.notes if all(note in r.notes for r in self.results)]
        remarks += [f"Note: {note}" for note in shared]
        for name, result in zip(self.names, self.results, strict=True):
            remarks += [f"{name}: {x}" for x in result.notes + result.hints if x not in shared]
        if format == "text":
            return "\n\n".join([tables.plain(parts[0]), *parts[1:], paragraphs(remarks)])
        title, *remarks = (tables.escape(text, format) for text in [parts[0], *remarks])
        if format == "latex":
            return "\n\n".join([f"% {title}", *parts[1:], "\n".join(f"% {x}" for x in remarks)])
        return "\n\n".join([title, *parts[1:], *remarks])

    def __str__(self) -> str:
        return self.render()

    def _scores(self) -> _Rows:
        main = self.ranking.metric
        shown = self.results[0].dataset.task.worth_showing(_BESIDE)
        others = [m for m in shown if m != main and all(m in r.metrics for r in self.results)]
        headers = ["Rank", "Model", METRICS[main].heading, "95 % interval"]
        rows = []
        for place in self.ranking.order:
            result = self.results[place]
            row = [self.ranking.ranks[place], self.names[place]]
            row.append(METRICS[main].show(result.metrics[main]))
            row.append(METRICS[main].show_interval(result.intervals[main]))
            rows.append(row + show_each(result.metrics, others))
            if result.dataset.task.by_frame:
                rows[-1].append(result.model.look_ahead(result.dataset))
        headers += [METRICS[name].heading for name in others]
        if self.results[0].dataset.task.by_frame:
            headers.append("Look-ahead")
        return headers, rows

    def _differences(self) -> _Rows:
        metric = METRICS[self.ranking.metric]
        rows = [
            [
                self.names[pair.worse],
                self.names[pair.better],
                metric.show(pair.difference, "+"),
                metric.show_interval(pair.interval, "+"),
                "worse" if pair.significant else "tie",
            ]
            for pair in self.ranking.differences
        ]
        gap = f"Difference in {metric.heading}"
        return ["Model", "Against", gap, "95 % interval", "Verdict"], rows

    def _long_table(self) -> _Rows:
        rows: list[list[Any]] = []
        for place in self.ranking.order:
            result, name = self.results[place], self.names[place]
            for metric, value in result.metrics.items():
                ends = result.intervals[metric] or (None, None)
                rows.append([name, None, metric, value, *ends, self.ranking.ranks[place], None])
        for pair in self.ranking.differences:
            names = self.names[pair.worse], self.names[pair.better]
            ends = pair.interval or (None, None)
            rows.append(
                [*names, self.ranking.metric, pair.difference, *ends, None, pair.significant]
            )
        return ["model", "against", "metric", "value", "low", "high", "rank", "significant"], rows


def compare(results: Iterable[str | Path | Result], *, metric: str | None = None) -> Comparison:
    """Rank results on the same data. Their folders are enough: the dataset may be gone.

    Parameters
    ----------
    results : folders that ``evaluate -o`` wrote, or what `evaluate` returned.
    metric : what to rank by; the default is the headline.
    """
    given = [results] if isinstance(results, str | Path | Result) else results
    loaded = [load_result(result) for result in given]
    if not loaded:
        raise UserError("Give at least one result: a folder that `sslbench evaluate -o` wrote.")
    names, first = _names(loaded), loaded[0]
    if not all(_same_data(first, result) for result in loaded):
        refuse(
            "These results come from different data, or different versions of it, and cannot be "
            "ranked together. Evaluate each model on the same dataset and split",
            [
                f"{result.folder or name}: {data_title(result)}, {result.dataset.field_of_view}, "
                f"fingerprint {result.dataset.fingerprint[:12]}"
                for name, result in zip(names, loaded, strict=True)
            ],
        )
    loaded = [_scored_again(result) for result in loaded]
    predictions = [result.predictions for result in loaded]
    return Comparison(names, loaded, rank(first.labels, first.dataset, predictions, metric))


def _same_data(one: Result, other: Result) -> bool:
    if one.dataset.identity() != other.dataset.identity():
        return False
    if not np.array_equal(one.labels["clip_id"], other.labels["clip_id"]):
        return False
    first, second = (one.dataset.task.scored_values(result.labels) for result in (one, other))
    return np.allclose(first, second, rtol=0, atol=1e-4, equal_nan=True)


def _scored_again(result: Result) -> Result:
    """The predictions are the result, so no score is taken on trust."""
    scores = score(result.labels, result.dataset, result.predictions)
    stated, derived = result.metrics.get(scores.headline, np.nan), scores.metrics[scores.headline]
    if not np.isclose(stated, derived):
        raise UserError(
            f"{result.folder} states {scores.headline} = {stated:.4f}, but its {PREDICTIONS} gives "
            f"{derived:.4f}: one of them was changed. Run `sslbench evaluate` again."
        )
    fresh = {name: getattr(scores, name) for name in Scores.model_fields if name != "notes"}
    return result.model_copy(update=fresh)


def _names(results: list[Result]) -> list[str]:
    """The models' names; where one recurs, the folders' names, or failing that numbers."""
    models = [result.model.title for result in results]
    names = list(models)
    for place, result in enumerate(results):
        if models.count(result.model.title) > 1 and result.folder:
            names[place] += f" ({result.folder.resolve().name})"
    return [f"{name} #{n}" if names.count(name) > 1 else name for n, name in enumerate(names, 1)]
