"""Whether sources and microphones stay inside a floor plan, and in sight of one another.

`position_m` (clip, 3) is the receiver's. `tracks` and `ears` are offsets from it in the room.
"""

import numpy as np

from sslbench.acoustics.rooms.outline import Outline, flat

_OFF_THE_WALL_M = 1e-3  # a point on a wall would have no image in it


def stay_inside(
    outline: Outline, position_m: np.ndarray, tracks: np.ndarray, gap_m: float = _OFF_THE_WALL_M
) -> np.ndarray:
    """Whether (clip, point, time, 3) offsets from `position_m` stay `gap_m` inside the walls."""
    at = flat(position_m[:, None, None] + tracks)
    before = np.concatenate([at[..., :1], at[..., :-1]], axis=2)
    clear = outline.clearance_m(before, at) >= gap_m + _bulge_m(at)
    return clear.all(axis=(1, 2)) & outline.contains(at[..., 0]).all(axis=1)


def stay_in_sight(
    outline: Outline, position_m: np.ndarray, ears: np.ndarray, tracks: np.ndarray
) -> np.ndarray:
    """Whether the receiver's centre and every microphone see every source at every moment.

    A floor plan has no pillars, so a source that is `stay_inside` cannot hide between two moments.
    """
    centre = flat(position_m)[:, None, None]
    sources = centre + flat(tracks)
    margin_m = _OFF_THE_WALL_M + _bulge_m(sources)
    seen = (outline.clearance_m(centre, sources) >= margin_m).all(axis=(1, 2))
    for mic in np.moveaxis(centre + flat(ears), 1, 0):
        if seen.any():
            seen &= (outline.clearance_m(mic[:, None], sources) >= margin_m).all(axis=(1, 2))
    return seen


def _bulge_m(tracks: np.ndarray) -> np.ndarray:
    """At most how far each arc of (clip, point, time) strays from the lines between its moments."""
    return np.abs(np.diff(tracks, 2)).max(axis=2, keepdims=True, initial=0) / 4
