"""Noticing answers that follow another convention. They are scored as given all the same."""

from collections.abc import Callable

import numpy as np

from sslbench.core import seeds
from sslbench.core.positions import Positions
from sslbench.metrics.direction import error_deg
from sslbench.scoring.task import Task

_MOST_ANSWERS, _FEWEST_ANSWERS = 4000, 4
_AZIMUTH = "Azimuth is in degrees, 0 ahead and positive to the left; channel 0 is the left ear."
_ELEVATION = "Elevation is in degrees above the horizon: 90 is straight up."

# sign, turn, and what an answer looks like if sign * answer + turn repairs it
_AZIMUTH_MISTAKES = [
    (1, 0, ""),
    (-1, 0, "mirrored left to right"),
    (1, -90, "turned by 90°, with 0 at the right"),
    (1, 90, "turned by 90°, with 0 at the left"),
    (1, 180, "turned by 180°, with 0 behind"),
    (-1, 90, "mirrored and turned by 90°, as if x and y were swapped"),
    (-1, -90, "mirrored and turned by 90°, with 0 at the right"),
    (-1, 180, "mirrored front to back"),
]
_ELEVATION_MISTAKES = [
    (1, 0, ""),
    (-1, 0, "of the wrong sign, positive downwards"),
    (-1, 90, "measured from the zenith"),
    (1, -90, "measured from straight below"),
]


def hints(labels: Positions, answers: Positions, task: Task) -> list[str]:
    """Name each likely mistake, if repairing it gains more than luck could on so many clips."""

    def azimuth_error(truth: np.ndarray, answer: np.ndarray) -> np.ndarray:
        return error_deg(truth, answer, task.fold_axis_deg)

    def elevation_error(truth: np.ndarray, answer: np.ndarray) -> np.ndarray:
        if task.fold_elevation == "mirror":
            truth, answer = np.abs(truth), np.abs(answer)
        return np.abs(answer - truth)

    found = []
    azimuths = labels.active_azimuth_deg
    if mistake := _likely(azimuths, answers.azimuth_deg, _AZIMUTH_MISTAKES, azimuth_error):
        found.append(f"The answers seem to be {mistake} {_AZIMUTH}")
    audible = task.on_sphere and task.fold_elevation != "cone"
    if audible and labels.elevation_deg is not None and answers.elevation_deg is not None:
        elevations = np.where(np.isnan(azimuths), np.nan, labels.elevation_deg)
        mistake = _likely(elevations, answers.elevation_deg, _ELEVATION_MISTAKES, elevation_error)
        if mistake:
            found.append(f"The elevations seem to be {mistake} {_ELEVATION}")
    if "distance_m" in task.coordinates and _far_too_far(labels.distance_m, answers.distance_m):
        found.append("The distances seem to be in centimetres or millimetres. Give them in metres.")
    return found


def _far_too_far(truth_m: np.ndarray | None, answer_m: np.ndarray | None) -> bool:
    if truth_m is None or answer_m is None or np.isnan(truth_m).all() or np.isnan(answer_m).all():
        return False
    return bool(np.nanmedian(answer_m) > 30 * np.nanmedian(truth_m))


def _likely(
    truth_deg: np.ndarray,
    answer_deg: np.ndarray,
    mistakes: list[tuple[int, int, str]],
    error: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> str:
    """The mistake in one angle (clip, frame, source) and what it costs; "" if none is likely."""
    clips, _, sources = truth_deg.shape
    truth_deg, answer_deg = truth_deg.reshape(-1, sources), answer_deg[..., 0].ravel()
    usable = np.flatnonzero(np.isfinite(answer_deg) & np.isfinite(truth_deg).any(axis=1))
    if len(usable) < _FEWEST_ANSWERS:
        return ""
    usable = usable[seeds.permutation(seeds.key("hints"), len(usable))[:_MOST_ANSWERS]]
    truth, answer = truth_deg[usable], answer_deg[usable]

    def mean_error(given: np.ndarray) -> float:
        return float(np.nanmin(error(truth, given[:, None]), axis=1).mean())

    units = [(answer, "")]
    if np.abs(answer).max() <= 2 * np.pi + 1e-3:
        units.append((np.degrees(answer), "in radians"))
    candidates = [
        (sign * degrees + turn, " and ".join(filter(None, [unit, mistake])))
        for degrees, unit in units
        for sign, turn, mistake in mistakes
    ]
    errors = np.round([mean_error(repaired) for repaired, _ in candidates], 6)
    # The first, and so the simplest, of near equals: a model that always answers in front is as
    # well repaired by turning it round as by mirroring it.
    best = np.argmax(errors <= 1.2 * errors.min())
    repaired, mistake = candidates[best]
    # A constant or a guess can also be turned to a better place, but it does not follow the truth.
    blind = np.mean([mean_error(np.roll(repaired, shift)) for shift in (1, 2, 3)])
    # On hard data, even a right model has two thirds of the error of a guess.
    share = np.clip(1 - 5 / np.sqrt(clips), 0.5, 0.8)
    if errors[best] >= share * errors[0] or errors[best] >= max(share, 0.6) * blind:
        return ""
    return (
        f"{mistake}: corrected, their mean error would be about {errors[best]:.1f}° instead of "
        f"{errors[0]:.1f}°. They were scored as given."
    )
