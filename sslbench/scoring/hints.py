"""Noticing answers that follow another convention. They are scored as given all the same."""

import numpy as np

from sslbench.core import seeds
from sslbench.core.positions import Positions
from sslbench.metrics.direction import error_deg

_MOST_ANSWERS, _FEWEST_ANSWERS = 4000, 4
_CONVENTION = "Azimuth is in degrees, 0 ahead and positive to the left; channel 0 is the left ear."

# sign, turn, and what an answer looks like if sign * answer + turn repairs it
_MISTAKES = [
    (1, 0, ""),
    (-1, 0, "mirrored left to right"),
    (1, -90, "turned by 90°, with 0 at the right"),
    (1, 90, "turned by 90°, with 0 at the left"),
    (1, 180, "turned by 180°, with 0 behind"),
    (-1, 90, "mirrored and turned by 90°, as if x and y were swapped"),
    (-1, -90, "mirrored and turned by 90°, with 0 at the right"),
    (-1, 180, "mirrored front to back"),
]


def hints(labels: Positions, answers: Positions, fold_axis_deg: float | None) -> list[str]:
    """Name the likely mistake, if repairing one gains more than luck could on so many clips."""
    clips, _, sources = labels.azimuth_deg.shape
    truth_deg = labels.active_azimuth_deg.reshape(-1, sources)
    answer_deg = answers.azimuth_deg[..., 0].ravel()
    usable = np.flatnonzero(np.isfinite(answer_deg) & np.isfinite(truth_deg).any(axis=1))
    if len(usable) < _FEWEST_ANSWERS:
        return []
    usable = usable[seeds.permutation(seeds.key("hints"), len(usable))[:_MOST_ANSWERS]]
    truth, answer = truth_deg[usable], answer_deg[usable]

    def mean_error(given: np.ndarray) -> float:
        return float(np.nanmin(error_deg(truth, given[:, None], fold_axis_deg), axis=1).mean())

    units = [(answer, "")]
    if np.abs(answer).max() <= 2 * np.pi + 1e-3:
        units.append((np.degrees(answer), "in radians"))
    candidates = [
        (sign * degrees + turn, " and ".join(filter(None, [unit, mistake])))
        for degrees, unit in units
        for sign, turn, mistake in _MISTAKES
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
        return []
    return [
        f"The answers seem to be {mistake}: corrected, their mean error would be about "
        f"{errors[best]:.1f}° instead of {errors[0]:.1f}°. They were scored as given. {_CONVENTION}"
    ]
