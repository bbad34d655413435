"""How long a model takes to follow a new source."""

import numpy as np

from sslbench.core import angles
from sslbench.metrics.direction import within
from sslbench.metrics.tracking import DETECTION_DEG

QUIET_S = 1.0  # so that a pause between words starts no new source
LONGEST_S = 2.0


def follow_times_s(
    reference: np.ndarray, estimate: np.ndarray, frame_s: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each new source's clip, and the seconds until it is followed; NaN if over `LONGEST_S`.

    A source is new in a frame if it sounds there, and none sounded within `DETECTION_DEG` of it in
    the `QUIET_S` before. In a clip's first frame none is, as it may have begun earlier. It is
    followed once an answer lies within `DETECTION_DEG` of where it last sounded: at 0 s if that is
    in the very frame in which it starts.

    Parameters
    ----------
    reference, estimate : unit vectors (clip, frame, source, 3), with NaN for none.
    """
    clip, frame, source = _new_sources(reference, max(1, round(QUIET_S / frame_s)))
    place = reference[clip, frame, source]
    times_s = np.full(len(clip), np.nan)
    for lag in range(min(round(LONGEST_S / frame_s) + 1, reference.shape[1])):
        now = np.minimum(frame + lag, reference.shape[1] - 1)
        moved = reference[clip, now, source]
        place = np.where(np.isnan(moved), place, moved)
        times_s[np.isnan(times_s) & _any_near(place, estimate[clip, now])] = lag * frame_s
    return clip, times_s


def _new_sources(reference: np.ndarray, quiet_frames: int) -> np.ndarray:
    """Their clips, frames and places on the source axis: (3, new source)."""
    found = np.argwhere(np.isfinite(reference[..., 0]))
    found = found[found[:, 1] > 0]
    for lag in range(1, quiet_frames + 1):
        clip, frame, source = found.T
        before = reference[clip, np.maximum(frame - lag, 0)]
        found = found[~_any_near(reference[clip, frame, source], before)]
    return found.T


def _any_near(place: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each of (n, 3), whether one of its `others` (n, direction, 3) is near."""
    errors_deg = angles.great_circle_deg(place[:, None], others)
    return np.asarray(within(errors_deg, DETECTION_DEG).any(axis=1))
