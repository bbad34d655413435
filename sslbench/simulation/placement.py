"""Where each clip's sources and receiver stand.

The first source's azimuth is never drawn again, so labels stay as balanced as the recipe asks.
The receiver is turned and moved round it instead, until everything fits.
"""

from typing import Any, NamedTuple

import numpy as np

from sslbench.acoustics.motion import Path, turned
from sslbench.core import angles, seeds
from sslbench.core.errors import UserError
from sslbench.recipe.fields import Range
from sslbench.recipe.schema import Recipe
from sslbench.simulation.sampling import Sampler, spread

_EASY_ATTEMPTS, _ATTEMPTS = 20, 2000
_ATTEMPTS_AS_DRAWN = 50  # after these, a moving source's distance and motion are drawn again too
_EAR_HEIGHT_M = Range(min=1.2, max=1.8)
_CLEARANCE_M = 0.05  # between a source and a microphone or the head's surface
_HEAD_M = 0.1
_ON_THE_WALL_M = 1e-9


class Placement(NamedTuple):
    """`paths` is (clip, source, field of `Path`); `position_m` (clip, 3); `yaw_deg` (clip,)."""

    paths: np.ndarray
    position_m: np.ndarray
    yaw_deg: np.ndarray


def place(
    recipe: Recipe,
    sampler: Sampler,
    present: np.ndarray,
    size_m: np.ndarray | None,
    front_only: bool,
    fold_axis_deg: float | None,
) -> Placement:
    """Place the sources that are `present` (clip, source) in rooms of `size_m` (clip, side)."""
    count = len(present)
    out = Placement(np.zeros((*present.shape, 6)), np.zeros((count, 3)), np.zeros(count))
    moments = int(np.clip(recipe.clip_s * 20, 2, 500)) if recipe.moves else 0
    time_s = np.linspace(-0.5, 0.5, moments + 1) * recipe.clip_s * bool(moments)
    turn_deg = sampler.value("turn_deg_s")[:, None] * time_s

    def settle(rows: np.ndarray, attempts: range) -> np.ndarray:
        """Place the clips in `rows`, and return those that are left."""
        for attempt in attempts:
            if len(rows) == 0:
                break
            tried = _Attempt(recipe, sampler, rows, attempt)
            paths = np.stack([tried.path(slot) for slot in range(present.shape[1])], axis=1)
            here = present[rows]
            paths = np.where(here[..., None], paths, paths[:, :1])  # the absent hide in the first
            points = Path(*np.moveaxis(paths, -1, 0)[..., None]).at(time_s)
            heard = turned(points, -turn_deg[rows, None]) if moments else points
            faults = _between_sources(recipe, heard, here, front_only, fold_axis_deg)
            position_m, yaw_deg = np.zeros((len(rows), 3)), np.zeros(len(rows))
            if size_m is not None:
                yaw_deg = tried.yaw_deg()
                position_m, walls = tried.position_m(size_m[rows], points, yaw_deg, turn_deg[rows])
                faults |= walls
            bad = np.any(list(faults.values()), axis=0)
            for column, values in zip(out, (paths, position_m, yaw_deg), strict=True):
                column[rows] = values
            if attempt == _ATTEMPTS - 1 and bad.any():
                reason = next(text for text, at in faults.items() if at[bad.argmax()])
                raise UserError(f"Cannot place {_describe(out, size_m, rows[bad][0])}: {reason}")
            rows = rows[bad]
        return rows

    left = settle(np.arange(count), range(_EASY_ATTEMPTS))
    # A few go first, so that a hopeless recipe is refused quickly.
    for rows in (left[:16], left[16:]):
        settle(rows, range(_EASY_ATTEMPTS, _ATTEMPTS))
    return out


def _describe(placement: Placement, size_m: np.ndarray | None, row: int) -> str:
    azimuth_deg, _, distance_m = placement.paths[row, 0, :3]
    source = f"a source at {azimuth_deg:.4g}° and {distance_m:.3g} m"
    if size_m is None:
        return source
    return f"{source} in a room of {' by '.join(f'{side:.3g}' for side in size_m[row])} m"


class _Attempt(NamedTuple):
    """One try at the geometry of the clips in `rows`."""

    recipe: Recipe
    sampler: Sampler
    rows: np.ndarray
    attempt: int

    def uniform(self, *names: str | int) -> np.ndarray:
        key = self.sampler.key("place", self.attempt, *names)
        return seeds.uniforms(key, self.sampler.index[self.rows])

    def value(self, name: str, again: bool) -> np.ndarray:
        """A factor's value as first drawn or, if it is a range, drawn `again`."""
        return self.sampler.value(name, self.uniform(name) if again else None, self.rows)

    def path(self, slot: int) -> np.ndarray:
        source, interferers = self.recipe.source, self.recipe.interferers
        names = ("azimuth_deg", "elevation_deg", "distance_m", "speed_m_s", "heading_deg")
        quantities = [getattr(source, name) for name in names]
        if slot == 0:
            again = self.recipe.moves and self.attempt >= _ATTEMPTS_AS_DRAWN
            values = [self.value(name, again and name in names[2:]) for name in names]
            kind = self.value("path", False)
        else:
            kind = np.array(source.path)[(self.uniform(slot) * len(source.path)).astype(int)]
            if interferers and slot >= max(source.count):
                distance_m = interferers.distance_m or source.distance_m
                quantities = [interferers.azimuth_deg, source.elevation_deg, distance_m, 0.0, 0.0]
            values = [spread(q, self.uniform(slot, n)) for n, q in enumerate(quantities)]
        azimuth, elevation, distance, speed, heading = values
        arc, line = speed * (kind == "arc"), speed * (kind == "line")
        return np.stack([angles.wrap(azimuth), elevation, distance, arc, line, heading], axis=1)

    def yaw_deg(self) -> np.ndarray:
        receiver = self.recipe.receiver
        if receiver.yaw_deg is not None:
            return angles.wrap(self.value("yaw_deg", True))
        fixed = receiver.position_m or receiver.centred
        return np.zeros(len(self.rows)) if fixed else 180 - 360 * self.uniform("yaw")

    def position_m(
        self, size_m: np.ndarray, points: np.ndarray, yaw_deg: np.ndarray, turn_deg: np.ndarray
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """A place for the receiver, even among all that fit, and what is wrong if none does."""
        receiver, sides = self.recipe.receiver, size_m.shape[1]
        sources = turned(points, yaw_deg[:, None, None]).reshape(len(points), -1, 3)[..., :sides]
        mics = np.array(receiver.mics_m or [(0.0, 0.0, 0.0)])[:, None]
        mics = turned(mics, (yaw_deg[:, None] + turn_deg)[:, None]).reshape(len(points), -1, 3)
        mics = mics[..., :sides]
        position_m = np.zeros((len(points), 3))
        if receiver.position_m or receiver.centred:
            position_m[:, :sides] = (receiver.position_m or ())[:sides] or size_m / 2
            half, at = size_m[:, None] / 2, (position_m[:, :sides] - size_m / 2)[:, None]
            return position_m, {
                "a microphone lies outside the room or on a wall. Move receiver.position_m.": (
                    np.abs(at + mics) > half - _ON_THE_WALL_M
                ).any(axis=(1, 2)),
                "it lies outside the room. Lower source.distance_m, or move the receiver.": (
                    np.abs(at + sources) > half + _ON_THE_WALL_M
                ).any(axis=(1, 2)),
            }
        everything = np.concatenate([sources, mics], axis=1)
        gap_m = self.recipe.room.wall_gap_m if self.recipe.room else 0
        low, high = gap_m - everything.min(axis=1), size_m - gap_m - everything.max(axis=1)
        for axis in range(2):
            position_m[:, axis] = low[:, axis] + (high - low)[:, axis] * self.uniform("at", axis)
        if sides == 3:
            height_m = spread(_EAR_HEIGHT_M, self.uniform("height"))
            position_m[:, 2] = np.clip(height_m, low[:, 2], high[:, 2])
        advice = "Enlarge the room, or lower the distance, the speed or room.wall_gap_m."
        return position_m, {
            f"it does not fit with the receiver. {advice}": (low > high).any(axis=1)
        }


def _between_sources(
    recipe: Recipe,
    heard: np.ndarray,
    present: np.ndarray,
    front_only: bool,
    fold_axis_deg: float | None,
) -> dict[str, np.ndarray]:
    """What is wrong with sources at `heard` (clip, source, time, 3), in the receiver's frame."""
    receiver = recipe.receiver
    radius_m = 0 if receiver.mics_m else receiver.radius_m or _HEAD_M
    near = np.zeros(len(heard), bool)
    for mic in receiver.mics_m or [(0.0, 0.0, 0.0)]:
        near |= (((heard - mic) ** 2).sum(axis=-1) < (radius_m + _CLEARANCE_M) ** 2).any(
            axis=(1, 2)
        )
    faults: dict[str, Any] = {
        f"it comes within {_CLEARANCE_M:g} m of the receiver. Raise source.distance_m.": near
    }
    if front_only and recipe.moves:
        faults['it leaves the front. Lower its speed, or set field_of_view = "full".'] = (
            heard[:, : max(recipe.source.count), :, 0] < -_ON_THE_WALL_M
        ).any(axis=(1, 2))
    if present.shape[1] > 1:
        azimuth = angles.azimuth_of(heard)
        azimuth = azimuth if fold_axis_deg is None else angles.fold(azimuth, fold_axis_deg)
        one, other = np.triu_indices(present.shape[1], 1)
        apart = np.abs(angles.difference(azimuth[:, one], azimuth[:, other])).min(axis=2)
        close = apart < recipe.source.min_separation_deg - 1e-6
        faults[
            "another comes too close. Lower source.min_separation_deg, or widen the azimuths."
        ] = (close & present[:, one] & present[:, other]).any(axis=1)
    return faults
