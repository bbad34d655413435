"""Scores of a part of a result, or of a variant of it, as rows of a breakdown."""

from sslbench.core.positions import Columns
from sslbench.dataset.manifest import Description
from sslbench.scoring.scores import BreakdownRow, score


def scored_part(
    label: str, value: float | None, labels: Columns, description: Description, predictions: Columns
) -> BreakdownRow:
    """A row for these clips, scored and resampled as if they were the whole split."""
    scores = score(labels, description, predictions)
    return BreakdownRow(
        label=label,
        value=value,
        clips=len(labels["clip_id"]),
        units=scores.uncertainty.units,
        metrics=scores.metrics,
        interval=scores.intervals[scores.headline],
    )
