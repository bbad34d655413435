"""Dividing a test set by kind, place, acoustics and head. Every clip lands in one part."""

import math
import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sslbench.core.positions import Columns, Positions
from sslbench.scoring.labels import CONDITIONS
from sslbench.scoring.task import Task

_MOST_POSITIONS, _MOST_VALUES, _MOST_BINS = 72, 12, 8
_MOST_NAMES = {"kind": 100, "head": 100, "room": 12, "noise": 12}
_SECTOR_DEG = 30


class Subset(NamedTuple):
    """Some clips that are alike in one condition."""

    label: str
    value: float | None  # the number that they share, or the middle of their range
    clips: np.ndarray  # their indices


def divide(labels: Columns, task: Task) -> dict[str, list[Subset]]:
    """The parts for each condition that is known and takes more than one value."""
    divisions = {}
    for name, most in _MOST_NAMES.items():
        if name in labels:
            texts, index = np.unique(labels[name], return_inverse=True)
            if len(texts) <= most:
                divisions[name] = [
                    Subset(str(text) or "unknown", None, np.flatnonzero(index == place))
                    for place, text in enumerate(texts)
                ]
    if not task.by_frame:
        most = _MOST_POSITIONS if task.azimuths_deg else _MOST_VALUES
        divisions["azimuth_deg"] = _by_number(labels["azimuth_deg"], most, _SECTOR_DEG)
    truth = Positions.of(labels)
    # Also where it is not scored, as sources out of the plane spoil many models' azimuths.
    if truth.elevation_deg is not None:
        divisions["elevation_deg"] = _by_number(_mean(truth, truth.elevation_deg), _MOST_VALUES)
    if truth.distance_m is not None and "distance_m" in task.coordinates:
        divisions["distance_m"] = _by_number(_mean(truth, truth.distance_m), _MOST_VALUES)
    for name in ("rt60_s", "snr_db"):
        if name in labels:
            divisions[name] = _by_number(labels[name], _MOST_VALUES)
    varied = {name: divisions[name] for name in CONDITIONS if len(divisions.get(name, ())) > 1}
    return _by_swept(labels["swept"]) | varied if "swept" in labels else varied


def _mean(truth: Positions, values: np.ndarray) -> np.ndarray:
    """Each clip's mean of `values` (clip, frame, source) over the sources that sound, or NaN."""
    active = np.isfinite(truth.active_azimuth_deg)
    with np.errstate(invalid="ignore"):
        return np.sum(values, axis=(1, 2), where=active) / active.sum(axis=(1, 2))


def _by_swept(column: np.ndarray) -> dict[str, list[Subset]]:
    """A part for each value of a paired sweep, under its key. The labels read "KEY=VALUE"."""
    parts = []
    for text in np.unique(column).tolist():
        key, _, label = text.partition("=")
        is_number = re.fullmatch(r"-?\d+(\.\d+)?(e[-+]?\d+)?", label)
        value = float(label) if is_number else None
        parts.append(Subset(label, value, np.flatnonzero(column == text)))
    return {key: sorted(parts, key=lambda part: math.inf if part.value is None else part.value)}


def _by_number(column: np.ndarray, most_values: int, step: float | None = None) -> list[Subset]:
    values = np.round(np.asarray(column, float), 4) + 0.0  # float32's 0.3 is 0.3, and −0 is 0
    finite = np.isfinite(values)
    distinct = np.unique(values[finite])
    if len(distinct) <= most_values:
        parts = [Subset(f"{x:g}", float(x), np.flatnonzero(values == x)) for x in distinct]
    else:
        if step is None:
            step = _round_step(distinct[-1] - distinct[0])
        first, last = math.floor(distinct[0] / step), math.ceil(distinct[-1] / step)
        edges = np.round(np.arange(first, last + 1) * step, 6)
        index = np.where(finite, np.searchsorted(edges[1:-1], values, side="right"), -1)
        parts = [
            Subset(f"{low:g} to {high:g}", round(low + high, 6) / 2, np.flatnonzero(index == place))
            for place, (low, high) in enumerate(pairwise(edges.tolist()))
        ]
    parts.append(Subset("clean", None, np.flatnonzero(values == np.inf)))
    parts.append(Subset("unknown", None, np.flatnonzero(~finite & (values != np.inf))))
    return [part for part in parts if len(part.clips)]


def _round_step(span: float) -> float:
    """The least of 1, 2 and 5 times a power of ten that cuts `span` into few enough bins."""
    power = 10.0 ** math.floor(math.log10(span / _MOST_BINS))
    return next(power * factor for factor in (1, 2, 5, 10) if span / power / factor <= _MOST_BINS)
