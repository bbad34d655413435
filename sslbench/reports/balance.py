"""Where a dataset's splits are lopsided, or cover different conditions."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from sslbench.core import words
from sslbench.dataset.manifest import Manifest
from sslbench.metrics.intervals import ENOUGH_UNITS
from sslbench.reports.holdout import Labels, names
from sslbench.reports.quantities import AZIMUTH, DISTANCE, ELEVATION, RT60, SNR, Quantity, spread

_NEAR = 1 / 12  # of a label's whole span: 15° among frontal directions
_LOPSIDED = 1 / 3  # of a split's clips
_ENOUGH_CLIPS = 30  # fewer leave gaps at random


def notes(manifest: Manifest, labels: Labels) -> list[str]:
    """A sentence for each thing that a reader of scores on these splits should know."""
    compared = AZIMUTH, ELEVATION, DISTANCE, RT60, SNR
    found = [note for quantity in compared for note in _uncovered(labels, quantity)]
    found += _unequal({split: each["kind"] for split, each in labels.items()}, "kind")
    if manifest.azimuths_deg is not None:
        found += _unequal({split: AZIMUTH.read(each) for split, each in labels.items()}, "azimuth")
    if "test" in labels and (groups := len(names(labels["test"], "group"))) < ENOUGH_UNITS:
        found.append(
            f"test has only {words.counted(groups, 'group')}: with fewer than {ENOUGH_UNITS}, "
            "intervals on its scores are rough or missing."
        )
    return found


def _unequal(columns: Mapping[str, np.ndarray], noun: str) -> Iterator[str]:
    counts = {split: Counter(column.tolist()) for split, column in columns.items()}
    values = set().union(*counts.values())
    for split, count in counts.items():
        least, most = min(count[value] for value in values), max(count.values())
        if most > 1.25 * least + 1:
            yield f"{split} is unbalanced: from {least:,} to {most:,} clips of each {noun}."


def _uncovered(labels: Labels, quantity: Quantity) -> Iterator[str]:
    """Compare each later split with the first, which is train where there is one."""
    noun, unit, least_gap = quantity.plural, quantity.unit, quantity.least_gap
    known = {split: quantity.known(each) for split, each in labels.items()}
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
            share = _share_far(known[these], known[those], gap, circular=quantity is AZIMUTH)
            if share >= _LOPSIDED:
                by_frame = len(known[these]) > len(labels[these]["clip_id"])
                counted = "frame labels" if by_frame else "clips"
                yield (
                    f"{first} and {split} cover different {noun}: {100 * share:.0f} % of the "
                    f"{counted} of {these} ({spread(known[these], unit)}) are over {gap:.3g}{unit} "
                    f"from any of {those} ({spread(known[those], unit)})."
                )
                break


def _share_far(values: np.ndarray, others: np.ndarray, gap: float, *, circular: bool) -> float:
    """The share of `values` that have none of `others` within `gap`."""
    others = np.sort(np.concatenate([others - 360, others, others + 360]) if circular else others)
    near = np.searchsorted(others, values + gap, "right") - np.searchsorted(others, values - gap)
    return float(np.mean(near == 0))
