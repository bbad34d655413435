"""The findings of Amouyal and Rainton (1995), held against a window sweep."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sslbench.metrics import paired
from sslbench.metrics.intervals import Resampling
from sslbench.papers.atr_runs import WINDOWS_MS
from sslbench.papers.report import Finding, holds, signed

IAD, ITD, BOTH = range(3)  # the order of `NETWORKS`
_SHORT, _MIDDLE, _LONG = [0, 1], [2, 3], [4, 5]  # places in `WINDOWS_MS`


@dataclass(frozen=True)
class Counts:
    """Windows of each test clip. The last axis of every array is the clip."""

    detected: np.ndarray  # (test window, clip)
    hits: np.ndarray  # (network, training window, test window, clip)
    peak_hits: np.ndarray  # (test window, clip)
    kind: np.ndarray
    draws: Resampling

    def rates(self, hits: np.ndarray, kind: str | None = None) -> np.ndarray:
        """From hits (..., test window, clip) to rates (..., test window, 1 + subset).

        The first on the last axis is the test set's own rate; the others are of its `halves`.
        """
        among = slice(None) if kind is None else self.kind == kind

        def totals(counts: np.ndarray) -> np.ndarray:
            return np.concatenate([half.totals(counts, among) for half in self.halves])

        right, of = (np.apply_along_axis(totals, -1, counts) for counts in (hits, self.detected))
        return right / np.where(of > 0, of, np.nan)

    def interval(self, gaps: np.ndarray) -> tuple[float, float] | None:
        """The paired test's interval for a difference of `rates`; None for too few units."""
        ends = np.cumsum([len(half.row_weights) for half in self.halves])
        return paired.difference_interval(np.split(gaps, ends[:-1]), self.draws.units)

    @cached_property
    def halves(self) -> list[Resampling]:
        """The subsets of the paired test."""
        return paired.halves(self.draws)

    @cached_property
    def matched(self) -> np.ndarray:
        """Hits with the same window in training and test: (network, window, clip)."""
        return np.einsum("nwwc->nwc", self.hits)

    @cached_property
    def kinds(self) -> list[str]:
        """The kinds of sound, sorted."""
        return np.unique(self.kind).tolist()


def findings(counts: Counts) -> list[Finding]:
    """A difference holds or fails only where its 95 % interval leaves out 0."""

    def compared(claim: str, paper: str, ours: str, one: np.ndarray, other: np.ndarray) -> Finding:
        ends = counts.interval(100 * (one - other))
        spread = f"[{ends[0]:+.1f}, {ends[1]:+.1f}]" if ends else "(too few groups for an interval)"
        figures = ours.format(f"{one[0]:.1%}", f"{other[0]:.1%}")
        gap = f"{figures}; difference {100 * (one[0] - other[0]):+.1f} points {spread}"
        return Finding(claim, paper, gap, signed(ends[0] > 0, ends[1] < 0) if ends else "unclear")

    def itd_under(most: float, who: str, paper: str, kind: str | None = None) -> Finding:
        best = np.nanmax(counts.rates(counts.hits[ITD], kind)[..., 0])
        claim = f"{who} stays under {most:.0%}."
        return Finding(claim, f"{paper} {most:.0%}", f"At best {best:.1%}", holds(best <= most))

    iad, matched = counts.rates(counts.hits[IAD]), counts.rates(counts.matched)
    by_training = iad.mean(axis=1)
    # What to compare with is chosen once, on the test set itself, and not anew in each subset.
    single = matched[matched[:BOTH, :, 0].argmax(axis=0), range(len(WINDOWS_MS))]
    gain = matched[BOTH] - single
    found = [
        compared(
            "The IAD network is best trained at 85 to 170 ms.",
            "These are the most stable across test windows",
            "Over all test windows, {} for the better of them and {} for the best of the others",
            _best(by_training[_MIDDLE]),
            _best(by_training[_SHORT + _LONG]),
        ),
        compared(
            "IAD networks trained at 20 or 40 ms do worse on long windows than on their own.",
            "They are unable to generalise to longer windows",
            "{} on their own windows, {} at 340 and 680 ms",
            matched[IAD, _SHORT].mean(axis=0),
            iad[_SHORT][:, _LONG].mean(axis=(0, 1)),
        ),
        compared(
            "The ITD network improves with the window's length.",
            "It does, and about 200 ms is worth its cost",
            "{} at 340 and 680 ms, {} at 20 and 40 ms",
            matched[ITD, _LONG].mean(axis=0),
            matched[ITD, _SHORT].mean(axis=0),
        ),
        itd_under(0.85, "The ITD network", "No result is better than"),
    ]
    if "music" in counts.kinds:
        by_kind = {k: counts.rates(counts.matched[ITD], k).mean(axis=0) for k in counts.kinds}
        music = by_kind.pop("music")
        if by_kind:
            claim = "Music is the hardest sound for the ITD network."
            ours = "{} for the hardest other kind, {} for music"
            hardest = -_best(-np.stack(list(by_kind.values())))
            found.append(compared(claim, "Far harder than claps or speech", ours, hardest, music))
        found.append(itd_under(0.51, "On music the ITD network", "Never above", "music"))
    return [
        *found,
        compared(
            "Both cues together beat either alone.",
            "They do",
            "{} with both, {} with the better single cue at each window",
            matched[BOTH].mean(axis=0),
            single.mean(axis=0),
        ),
        compared(
            "Both cues together help most at short windows.",
            "A significant gain at short windows, a very slight one at long ones",
            "The gain is {} at 20 and 40 ms, {} at 340 and 680 ms",
            gain[_SHORT].mean(axis=0),
            gain[_LONG].mean(axis=0),
        ),
        compared(
            "The ITD network beats picking the cross-correlation's peak.",
            "Noise and reverberation lead peak picking to significant errors",
            "{} for the network, {} for peak picking",
            matched[ITD].mean(axis=0),
            counts.rates(counts.peak_hits).mean(axis=0),
        ),
    ]


def _best(rates: np.ndarray) -> np.ndarray:
    """The row of `rates` (choice, 1 + subset) that is highest on the test set itself."""
    return rates[np.nan_to_num(rates[:, 0], nan=-np.inf).argmax()]
