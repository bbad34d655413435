"""Where each clip's sources and receiver stand.

The first source's azimuth is never drawn again, so labels stay as balanced as the recipe asks.
The receiver is turned and moved round it instead, until everything fits.
"""

from typing import NamedTuple

import numpy as np

from sslbench.acoustics.motion import Path, turned
from sslbench.core import angles
from sslbench.core.errors import UserError
from sslbench.dataset.manifest import Description
from sslbench.recipe.fields import Range
from sslbench.recipe.schema import Recipe
from sslbench.simulation.sampling import Sampler, count_values, spread
from sslbench.simulation.sight import stay_in_sight, stay_inside

_EASY_ATTEMPTS, _ATTEMPTS = 20, 2000
_ATTEMPTS_AS_DRAWN = 50  # after these, a moving source's distance and motion are drawn again too
_EAR_HEIGHT_M = Range(min=1.2, max=1.8)
_CLEARANCE_M = 0.05  # between a source and a microphone or the head's surface
_ON_THE_WALL_M = 1e-9

# Why a source cannot be placed.
_TOO_NEAR = f"it comes within {_CLEARANCE_M:g} m of the receiver. Raise source.distance_m."
_TOO_CLOSE = "another comes too close. Lower source.min_separation_deg, or widen the azimuths."
_BEHIND = 'it leaves the front. Lower its speed, or set field_of_view = "full".'
_MIC_OUTSIDE = "a microphone lies outside the room or on a wall. Move receiver.position_m."
_SOURCE_OUTSIDE = "it lies outside the room. Lower source.distance_m, or move the receiver."
_TOO_BIG = (
    "it does not fit with the receiver. "
    "Enlarge the room, or lower the distance, the speed or room.wall_gap_m."
)
_TOO_STEEP = (
    "it does not fit between floor and ceiling. "
    "Raise room.height_m, or lower the elevation, the distance or room.wall_gap_m."
)
_HIDDEN = (
    "a wall hides it. Change its azimuth, lower the distance or the speed, or move the receiver."
)


class Placement(NamedTuple):
    """`paths` is (clip, source, field of `Path`); `position_m` (clip, 3); `yaw_deg` (clip,)."""

    paths: np.ndarray
    position_m: np.ndarray
    yaw_deg: np.ndarray


def place_as_measured(azimuth_deg: np.ndarray) -> Placement:
    """One source a clip, in a measured room: only its azimuth (clip,) is of use."""
    placement = _unplaced(len(azimuth_deg), 1)
    placement.paths[:, 0, 0] = azimuth_deg
    return placement


def _unplaced(clips: int, sources: int) -> Placement:
    paths = np.zeros((clips, sources, len(Path._fields)))
    return Placement(paths, np.zeros((clips, 3)), np.zeros(clips))


def place(
    recipe: Recipe,
    description: Description,
    sampler: Sampler,
    present: np.ndarray,
    size_m: np.ndarray | None,
) -> Placement:
    """Place the sources that are `present` (clip, source) in rooms of `size_m` (clip, side)."""
    out, time_s = _unplaced(*present.shape), np.zeros(1)
    if recipe.moves:
        steps = int(np.clip(recipe.clip_s * 20, 2, 500))
        time_s = np.linspace(-0.5, 0.5, steps + 1) * recipe.clip_s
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
            heard = turned(points, -turn_deg[rows, None]) if recipe.moves else points
            faults = _between_sources(recipe, description, heard, here)
            position_m, yaw_deg = np.zeros((len(rows), 3)), np.zeros(len(rows))
            if size_m is not None:
                yaw_deg = tried.yaw_deg()
                points = sampler.by_scene(points)  # one place serves all of a scene's versions
                position_m, walls = tried.position_m(size_m[rows], points, yaw_deg, turn_deg[rows])
                faults |= walls
            bad = np.any(list(faults.values()), axis=0)
            for column, values in zip(out, (paths, position_m, yaw_deg), strict=True):
                column[rows] = values
            if attempt == _ATTEMPTS - 1 and bad.any():
                reason = next(text for text, at in faults.items() if at[bad.argmax()])
                raise UserError(f"Cannot place {_describe(out, size_m, rows[bad][0])}: {reason}")
            rows = rows[sampler.by_scene(bad[:, None]).any(axis=1)]
        return rows

    left = settle(np.arange(len(present)), range(_EASY_ATTEMPTS))
    # A few go first, so that a hopeless recipe is refused quickly.
    few = 16 * sampler.versions
    for rows in (left[:few], left[few:]):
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
        return self.sampler.uniform("place", self.attempt, *names, rows=self.rows)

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
            elevation_draw = self.sampler.uniform("elevation_deg", rows=self.rows)
            kind = self.value("path", False)
        else:
            kind = spread(source.path, self.uniform(slot))
            if interferers and slot >= max(source.count):
                quantities = [interferers.azimuth_deg, *quantities[1:3], 0.0, 0.0]
                if interferers.distance_m is not None:
                    quantities[2] = interferers.distance_m
            values = [spread(q, self.uniform(slot, n)) for n, q in enumerate(quantities)]
            elevation_draw = self.uniform(slot, 1)
        azimuth, elevation, distance, speed, heading = values
        swept = slot == 0 and "elevation_deg" in self.sampler.paired
        evenly = "elevation" in self.recipe.scored and not swept
        if evenly and isinstance(source.elevation_deg, Range):
            elevation = _even_on_the_sphere(source.elevation_deg, elevation_draw)
        arc, line = np.where(kind == "arc", speed, 0), np.where(kind == "line", speed, 0)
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
        outline = self.recipe.room.outline if self.recipe.room else None
        tracks = turned(points, yaw_deg[:, None, None])
        ears = turned(receiver.first.points_m[:, None], (yaw_deg[:, None] + turn_deg)[:, None])
        sources, mics = (own.reshape(len(points), -1, 3)[..., :sides] for own in (tracks, ears))
        position_m, corner_m = np.zeros((len(points), 3)), np.zeros(sides)
        if outline:
            corner_m[:2] = np.min(outline.corners_m, axis=0)
        if receiver.position_m or receiver.centred:
            given_m = receiver.position_m
            position_m[:, :sides] = given_m[:sides] if given_m else size_m / 2
            half, at = size_m[:, None] / 2, (position_m[:, :sides] - corner_m - size_m / 2)[:, None]
            mic_out = (np.abs(at + mics) > half - _ON_THE_WALL_M).any(axis=(1, 2))
            source_out = (np.abs(at + sources) > half + _ON_THE_WALL_M).any(axis=(1, 2))
            faults = {_MIC_OUTSIDE: mic_out, _SOURCE_OUTSIDE: source_out}
            if outline:
                faults[_MIC_OUTSIDE] |= ~stay_inside(outline, position_m, ears)
                faults[_SOURCE_OUTSIDE] |= ~stay_inside(outline, position_m, tracks)
                faults[_HIDDEN] = ~stay_in_sight(outline, position_m, ears, tracks)
            return position_m, faults
        everything = np.concatenate([sources, mics], axis=1)
        gap_m = self.recipe.room.wall_gap_m if self.recipe.room else 0
        low, high = gap_m - everything.min(axis=1), size_m - gap_m - everything.max(axis=1)
        for axis in range(2):
            position_m[:, axis] = low[:, axis] + (high - low)[:, axis] * self.uniform("at", axis)
        if sides == 3:
            height_m = spread(_EAR_HEIGHT_M, self.uniform("height"))
            position_m[:, 2] = np.clip(height_m, low[:, 2], high[:, 2])
        faults = {_TOO_STEEP: (low > high)[:, 2:].any(axis=1), _TOO_BIG: (low > high).any(axis=1)}
        if outline:
            position_m[:, :sides] += corner_m
            for own in (ears, tracks):
                faults[_TOO_BIG] |= ~stay_inside(outline, position_m, own, gap_m)
            faults[_HIDDEN] = ~stay_in_sight(outline, position_m, ears, tracks)
        return position_m, faults


def _even_on_the_sphere(elevation_deg: Range, uniform: np.ndarray) -> np.ndarray:
    """Elevations at numbers in [0, 1), each as likely as its share of the sphere's area."""
    if count_values(elevation_deg) == 1:
        return spread(elevation_deg, uniform)
    low, high = elevation_deg.min, elevation_deg.max
    if elevation_deg.step:  # each value stands for the belt round it
        low -= elevation_deg.step / 2
        high = low + elevation_deg.step * count_values(elevation_deg)
    sines = np.sin(np.radians(np.clip([low, high], -90, 90)))
    drawn = np.degrees(np.arcsin(sines[0] + (sines[1] - sines[0]) * uniform))
    return spread(elevation_deg, np.clip((drawn - low) / (high - low), 0, 1 - 1e-12))


def _between_sources(
    recipe: Recipe, description: Description, heard: np.ndarray, present: np.ndarray
) -> dict[str, np.ndarray]:
    """What is wrong with sources at `heard` (clip, source, time, 3), in the receiver's frame."""
    nearest_m = recipe.receiver.body_radius_m + _CLEARANCE_M
    faults = {_TOO_NEAR: np.zeros(len(heard), bool)}
    for mic_m in recipe.receiver.first.points_m:
        faults[_TOO_NEAR] |= (((heard - mic_m) ** 2).sum(axis=-1) < nearest_m**2).any(axis=(1, 2))
    if description.field_of_view == "front" and recipe.moves:
        ahead_m = heard[:, : max(recipe.source.count), :, 0]
        faults[_BEHIND] = np.asarray((ahead_m < -_ON_THE_WALL_M).any(axis=(1, 2)))
    if present.shape[1] > 1:
        azimuth = angles.azimuth_of(heard)
        if description.field_of_view == "lateral":
            azimuth = angles.fold(azimuth, description.fold_axis_deg)
        one, other = np.triu_indices(present.shape[1], 1)
        if "elevation" in recipe.scored:
            elevation, fold = angles.elevation_of(heard), description.fold_elevation
            towards = angles.direction(azimuth, abs(elevation) if fold == "mirror" else elevation)
            apart = angles.great_circle_deg(towards[:, one], towards[:, other])
            if fold == "cone":
                cone = angles.great_circle_deg(towards, angles.direction(description.fold_axis_deg))
                apart = np.abs(cone[:, one] - cone[:, other])
        else:
            apart = np.abs(angles.difference(azimuth[:, one], azimuth[:, other]))
        close = apart.min(axis=2) < recipe.source.min_separation_deg - 1e-6
        faults[_TOO_CLOSE] = (close & present[:, one] & present[:, other]).any(axis=1)
    return faults
