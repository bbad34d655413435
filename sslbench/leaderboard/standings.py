"""Checked results in ranked tables, and those tables as files to download."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sslbench import __version__
from sslbench.core import tables
from sslbench.leaderboard.board import Board, Track
from sslbench.leaderboard.check import Checked
from sslbench.reports.result_page import noise_parts
from sslbench.scoring.ranking import rank
from sslbench.scoring.result import CAUSAL
from sslbench.scoring.scores import BreakdownRow
from sslbench.scoring.tallies import METRICS, show_each

OVERLAP = "(trained on test data)"

_BESIDE = (
    *("elevation_mae_deg", "quadrant_error_rate", "distance_mae_m"),
    *("median_deg", "accuracy_5deg", "accuracy_nearest", "front_back_rate"),
    *("localisation_error_deg", "localisation_recall", "f_score_20deg"),
)


@dataclass(frozen=True, eq=False)
class Place:
    """One row of a track's table."""

    result: Checked
    rank: int
    shared: bool  # another row has the same rank
    ties: list[Checked]  # the results that the data cannot tell from this one
    breakdowns: dict[str, list[BreakdownRow]]  # the scores' own, after the clean and the noisy part

    @property
    def value(self) -> float:
        """The headline score."""
        return self.result.scores.metrics[self.result.scores.headline]

    @property
    def interval(self) -> tuple[float, float] | None:
        """The headline score's 95 % interval."""
        return self.result.scores.intervals[self.result.scores.headline]

    @property
    def warning(self) -> str:
        """What every table must say beside the score; mostly nothing."""
        claim = self.result.claim
        marks = {OVERLAP: claim.allowed_overlap, CAUSAL: claim.model.causal}
        return " ".join(mark for mark, applies in marks.items() if applies)

    @property
    def score_text(self) -> str:
        """The score with its interval and any warning."""
        metric = METRICS[self.result.scores.headline]
        parts = metric.show(self.value), metric.show_interval(self.interval), self.warning
        return " ".join(filter(None, parts))

    @property
    def rank_text(self) -> str:
        """Such as "3", or "3=" if it is shared."""
        return f"{self.rank}=" if self.shared else str(self.rank)


@dataclass(frozen=True, eq=False)
class Standings:
    """A track's results, best first."""

    track: Track
    places: list[Place]
    untested: bool  # the track has too few units for a paired test

    @property
    def headline(self) -> str:
        """The metric that it is ranked by."""
        return self.track.dataset.task.headline

    @property
    def beside(self) -> list[str]:
        """The other metrics that its table has room for."""
        found = {name for place in self.places for name in place.result.scores.metrics}
        if self.track.dataset.field_of_view == "front":  # it has no back to be confused with
            found.discard("front_back_rate")
        return [name for name in self.track.dataset.task.worth_showing(_BESIDE) if name in found]

    @property
    def notes(self) -> list[str]:
        """What scoring says of all entries alike, and then of single ones, by name."""
        each = [(place.result.about.name, place.result.scores.notes) for place in self.places]
        shared = [note for note in each[0][1] if all(note in notes for _, notes in each)]
        own = [f"{name}: {note}" for name, notes in each for note in notes if note not in shared]
        return shared + own

    def place_of(self, slug: str) -> Place | None:
        """An entry's row, by the name of its folder."""
        return next((place for place in self.places if place.result.slug == slug), None)


def standings(board: Board, checked: Sequence[Checked]) -> list[Standings]:
    """Rank each track's results by `ranking.RULE`."""
    ranked = []
    for track in board.tracks.values():
        results = [each for each in checked if each.track.name == track.name]
        ranking = rank(track.labels, track.dataset, [each.predictions for each in results])
        ties = {frozenset((d.better, d.worse)) for d in ranking.differences if not d.significant}
        places = []
        for n in ranking.order:
            parts = noise_parts(track.labels, track.dataset, results[n].predictions)
            places.append(
                Place(
                    results[n],
                    ranking.ranks[n],
                    shared=ranking.ranks.count(ranking.ranks[n]) > 1,
                    ties=[results[other] for other in ranking.order if {n, other} in ties],
                    breakdowns=({"part": parts} if parts else {}) | results[n].scores.breakdowns,
                )
            )
        ranked.append(Standings(track, places, ranking.untested))
    return ranked


def entry_order(ranked: Sequence[Standings]) -> list[Checked]:
    """One result of each entry: those of the first track as ranked, then the next one's others."""
    first: dict[str, Checked] = {}
    for table in ranked:
        for place in table.places:
            first.setdefault(place.result.slug, place.result)
    return list(first.values())


def headline_table(ranked: Sequence[Standings]) -> str:
    """Each entry's headline score on each track, as Markdown."""
    headers = ["Entry", *(f"{t.track.name}: {METRICS[t.headline].heading}" for t in ranked)]
    rows = []
    for entry in entry_order(ranked):
        places = [table.place_of(entry.slug) for table in ranked]
        rows.append([entry.about.name, *(place.score_text if place else None for place in places)])
    return tables.render(headers, rows, "markdown") + "\n"


def as_latex(table: Standings) -> str:
    """A track's table for a paper."""
    main, others = METRICS[table.headline], table.beside
    headers = ["Rank", "Entry", main.heading, "95 % interval"]
    headers += [METRICS[name].heading for name in others]
    rows = []
    for place in table.places:
        name = f"{place.result.about.name} {place.warning}".strip()
        score = main.show(place.value), main.show_interval(place.interval)
        rows.append([place.rank, name, *score, *show_each(place.result.scores.metrics, others)])
    return tables.render(headers, rows, "latex") + "\n"


def as_csv(ranked: Sequence[Standings]) -> str:
    """A row for each result, with every metric and the ends of its interval."""
    found = {name for t in ranked for place in t.places for name in place.result.scores.metrics}
    names = [name for name in METRICS if name in found]
    headers = ["track", "version", "rank", "name", "authors", "link", "training_data", "status"]
    headers += ["parameters", "seconds_per_audio_s", "device", "hardware"]
    headers += [name + end for name in names for end in ("", "_low", "_high")]
    headers += ["allowed_overlap", "causal", "look_ahead_s"]
    rows = []
    for table in ranked:
        for place in table.places:
            result, model, scores = place.result, place.result.claim.model, place.result.scores
            row: list[Any] = [table.track.name, table.track.record.version, place.rank]
            row += [result.about.name, result.about.authors, result.about.link]
            row += [result.claim.training_data, result.status, model.parameters]
            row += [model.seconds_per_audio_s, model.device, result.claim.hardware]
            for name in names:
                row += [scores.metrics.get(name), *(scores.intervals.get(name) or (None, None))]
            row.append("; ".join(result.claim.allowed_overlap))
            rows.append([*row, model.causal, model.look_ahead_s(table.track.dataset)])
    return tables.render(headers, rows, "csv") + "\n"


def as_json(board: Board, ranked: Sequence[Standings]) -> str:
    """Everything that the site shows."""
    tracks = [
        {
            "name": table.track.name,
            "version": table.track.record.version,
            "official": table.track.official,
            "headline": table.headline,
            "dataset": table.track.dataset.model_dump(exclude={"location", "recipe"}),
            "results": [_as_dict(place) for place in table.places],
        }
        for table in ranked
    ]
    whole = {"title": board.settings.title, "sslbench_version": __version__, "tracks": tracks}
    return json.dumps(whole, ensure_ascii=False) + "\n"


def _as_dict(place: Place) -> dict[str, Any]:
    result = place.result
    return {
        **result.about.model_dump(),
        "rank": place.rank,
        "tied_with": [other.about.name for other in place.ties],
        "status": result.status,
        "look_ahead_s": result.claim.model.look_ahead_s(result.track.dataset),
        "reproduced": result.mark.model_dump() if result.mark else None,
        **result.claim.model_dump(exclude={"track_version", "fingerprint"}),
        **result.scores.model_dump(include={"metrics", "intervals", "uncertainty"}),
        "breakdowns": {k: [row.model_dump() for row in v] for k, v in place.breakdowns.items()},
    }
