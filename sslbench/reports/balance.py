"""Where a dataset's splits are lopsided, or cover different conditions."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from sslbench.dataset.manifest import Manifest
from sslbench.metrics.intervals import ENOUGH_UNITS
from sslbench.reports import words
from sslbench.reports.holdout import Labels, names

# Each label's name in a sentence, its unit, and the gap below which two values are always alike.
_COMPARED = {
    "azimuth_deg": ("directions", "°", 1.0),
    "elevation_deg": ("elevations", "°", 1.0),
    "distance_m": ("distances", " m", 0.1),
    "rt60_s": ("RT60s", " s", 0.05),
    "snr_db": ("SNRs", " dB", 1.0),
}
_NEAR = 1 / 12  # of a label's whole span: 15° among frontal directions
_LOPSIDED = 1 / 3  # of a split's clips
_ENOUGH_CLIPS = 30  # fewer leave gaps by chance


def notes(manifest: Manifest, labels: Labels) -> list[str]:
    """A sentence for each thing that a reader of scores on these splits should know."""
    found = [note for label in _COMPARED for note in _uncovered(labels, label)]
    found += _unequal(labels, "kind", "kind")
    if manifest.azimuths_deg is not None:
        found += _unequal(labels, "azimuth_deg", "azimuth")
    if "test" in labels and (groups := len(names(labels["test"], "group"))) < ENOUGH_UNITS:
        found.append(
            f"test has only {words.counted(groups, 'group')}: with fewer than {ENOUGH_UNITS}, "
            "intervals on its scores are rough or missing."
        )
    return found


def spread(values: np.ndarray, unit: str = "") -> str:
    """Such as "0 to 10 dB, and 30 clean clips". A clean clip has an SNR of infinity."""
    parts = [words.span(values, unit)]
    if clean := np.count_nonzero(values == np.inf):
        parts.append(words.counted(clean, "clean clip"))
    return ", and ".join(filter(None, parts))


def _unequal(labels: Labels, label: str, noun: str) -> Iterator[str]:
    counts = {split: Counter(each[label].tolist()) for split, each in labels.items()}
    values = set().union(*counts.values())
    for split, count in counts.items():
        least, most = min(count[value] for value in values), max(count.values())
        if most > 1.25 * least + 1:
            yield f"{split} is unbalanced: from {least:,} to {most:,} clips of each {noun}."


def _uncovered(labels: Labels, label: str) -> Iterator[str]:
    """Compare each later split with the first, which is train where there is one."""
    noun, unit, least_gap = _COMPARED[label]
    known = {s: each[label][~np.isnan(each[label])] for s, each in labels.items() if label in each}
    known = {split: values for split, values in known.items() if len(values)}
    if len(known) < 2:
        return
    every = np.concatenate(list(known.values()))
    finite = every[np.isfinite(every)]
    gap = max(least_gap, _NEAR * np.ptp(finite)) if len(finite) else least_gap
    first, *later = known
    for split in later:
        pairs = [(split, first)]
        if len(known[split]) >= _ENOUGH_CLIPS:
            pairs.append((first, split))
        for these, those in pairs:
            share = _share_far(known[these], known[those], gap, circular=label == "azimuth_deg")
            if share >= _LOPSIDED:
                yield (
                    f"{first} and {split} cover different {noun}: {100 * share:.0f} % of the clips "
                    f"of {these} ({spread(known[these], unit)}) are over {gap:.3g}{unit} from any "
                    f"of {those} ({spread(known[those], unit)})."
                )
                break


def _share_far(values: np.ndarray, others: np.ndarray, gap: float, *, circular: bool) -> float:
    """The share of `values` that have none of `others` within `gap`."""
    others = np.sort(np.concatenate([others - 360, others, others + 360]) if circular else others)
    near = np.searchsorted(others, values + gap, "right") - np.searchsorted(others, values - gap)
    return float(np.mean(near == 0))
