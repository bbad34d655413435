"""Checks that set one table of a recipe against another."""

import math
from collections.abc import Iterator

import numpy as np

from sslbench.core import angles, limits
from sslbench.recipe.fields import Bands, Range, as_list, extremes
from sslbench.recipe.schema import ReceiverTable, Recipe, RoomTable, SourceTable

Problem = tuple[str, str]  # the top-level keys involved, separated by spaces, and the message

_SPEED_OF_SOUND = 340.0  # a little slow, to be safe
_HEARD_S = 0.002  # of direct sound in every clip, at least
_FIT = 0.95  # of a room's diagonal, so that directions which fit are not too rare to draw
_PARALLAX_DEG = 2.0  # between a label and the direction from an array that is off its origin
_WIDEST_ARRAY_M = 5.0
_T30_DB = 35.0  # the fall at which T30's fit ends


def problems(recipe: Recipe) -> Iterator[Problem]:
    """All that is wrong between the tables of a recipe whose values are each in order."""
    yield from _sizes(recipe)
    yield from _sources(recipe)
    yield from _fit(recipe)
    yield from (("receiver source", text) for text in _microphones(recipe))
    if recipe.room and recipe.room.rt60_s is not None:
        yield from (("room source", text) for text in _reverberation(recipe.room, recipe.source))
    yield from _measured(recipe)


def is_frontal(source: SourceTable) -> bool:
    """Whether every azimuth that the table can give lies within ±90°."""
    azimuth = source.azimuth_deg
    if isinstance(azimuth, Range):
        return angles.is_frontal(np.linspace(azimuth.min, azimuth.max, 9))
    return angles.is_frontal(azimuth)


def array_radius_m(receiver: ReceiverTable) -> float:
    """How far from the receiver's centre its farthest microphone is, seen from above."""
    return max((math.hypot(x, y) for x, y, _ in receiver.mics_m or []), default=0.0)


def _sizes(recipe: Recipe) -> Iterator[Problem]:
    values = recipe.samples * len(recipe.receiver.mics_m or "LR")
    if values > limits.MAX_CLIP_VALUES:
        yield (
            "clip_s sample_rate receiver",
            (
                f"clip_s: a clip would hold {values:,} values, and the limit is "
                f"{limits.MAX_CLIP_VALUES:,}. Shorten it, or use a lower rate or fewer channels."
            ),
        )
    for sound in recipe.sounds + (recipe.interferers.sounds if recipe.interferers else []):
        if sound.frequency_hz and extremes(sound.frequency_hz)[1] >= recipe.sample_rate / 2:
            yield (
                "sounds sample_rate",
                (
                    f"sounds.frequency_hz: found {extremes(sound.frequency_hz)[1]:g}; expected "
                    f"less than half of sample_rate, {recipe.sample_rate / 2:g}."
                ),
            )


def _sources(recipe: Recipe) -> Iterator[Problem]:
    source = recipe.source
    count = max(source.count) + (max(recipe.interferers.count) if recipe.interferers else 0)
    if count > limits.MAX_SOURCES:
        yield (
            "source interferers",
            (
                f"source.count: with interferers there are {count} sources; "
                f"expected at most {limits.MAX_SOURCES}."
            ),
        )
    if recipe.field_of_view == "front" and not recipe.measured_rooms and not is_frontal(source):
        yield (
            "source field_of_view",
            (
                'field_of_view: found "front", but source.azimuth_deg goes beyond ±90°. '
                'Narrow it, or choose "full" or "lateral".'
            ),
        )
    impulse = any(sound.kind == "impulse" and not sound.files for sound in recipe.sounds)
    if source.onset_s is not None or impulse:
        arrival_s = extremes(source.onset_s or 0.0)[1]
        arrival_s += extremes(source.distance_m)[1] / _SPEED_OF_SOUND
        if arrival_s + _HEARD_S > recipe.clip_s and not recipe.measured_rooms:
            yield (
                "source clip_s",
                (
                    f"clip_s: the sound may arrive after {arrival_s:.3f} s, and the clip lasts "
                    f"{recipe.clip_s:g} s. Lengthen it, or lower onset_s or distance_m."
                ),
            )


def _fit(recipe: Recipe) -> Iterator[Problem]:
    room, receiver = recipe.room, recipe.receiver
    if room is None:
        if receiver.position_m or receiver.centred:
            yield "room receiver", "receiver: position_m and centred need a [room]."
        return
    if room.dimensions == 2 and recipe.source.elevation_deg != 0:
        yield "room source", "source.elevation_deg: a 2-D room has no elevation; remove it."
    if receiver.position_m or receiver.centred or receiver.yaw_deg is not None:
        return  # such scenes are checked one by one as they are planned
    smallest = [extremes(side)[0] for side in room.sides.values()]
    radius = array_radius_m(receiver)
    free = [side - 2 * room.wall_gap_m - 2 * radius for side in smallest[:2]]
    flattest = 0 if isinstance(recipe.source.elevation_deg, Range) else None
    if flattest is None:
        flattest = min(map(abs, as_list(recipe.source.elevation_deg)))
    farthest = extremes(recipe.source.distance_m)[1] * math.cos(math.radians(flattest))
    most = _FIT * math.hypot(*free) + radius if min(free) >= 0 else 0
    if farthest > most:
        yield (
            "room source receiver",
            (
                f"source.distance_m: found {extremes(recipe.source.distance_m)[1]:g}, but in the "
                f"smallest room, {smallest[0]:g} by {smallest[1]:g} m, at most {most:.2f} m fits "
                f"with {room.wall_gap_m:g} m to the walls. Enlarge the room, or lower the distance "
                "or room.wall_gap_m."
            ),
        )


def _microphones(recipe: Recipe) -> Iterator[str]:
    """Arrays of whose audio a label, which is a direction from the origin, would not be true."""
    if not recipe.receiver.mics_m:
        return
    mics = np.array(recipe.receiver.mics_m)
    centre = mics.mean(axis=0)
    radius, off = np.linalg.norm(mics - centre, axis=1).max(), np.linalg.norm(centre)
    # Measured rooms bring their own labels and distances.
    nearest = math.inf if recipe.measured_rooms else extremes(recipe.source.distance_m)[0]
    if 2 * radius > min(_WIDEST_ARRAY_M, max(nearest, 1.0)):
        advice = "" if 2 * radius > _WIDEST_ARRAY_M else ", or raise source.distance_m above that"
        yield (
            f"receiver.mics_m: the array is {2 * radius:.3g} m across. If these are centimetres, "
            f"give metres: mics_m = {_listed((mics - centre) / 100)}{advice}."
        )
    elif off > max(1.001 * radius, nearest * math.sin(math.radians(_PARALLAX_DEG))):
        yield (
            f"receiver.mics_m: the array's centre is {off:.3g} m from the origin, about which "
            f"angles are measured. Give mics_m = {_listed(mics - centre)}; an array is placed in "
            "a room with position_m."
        )
    if len(mics) > 1 and np.ptp(mics[:, :2], axis=0).max() < 0.001:
        yield (
            "receiver.mics_m: the microphones stand above one another, so every azimuth sounds "
            "the same. x is front, y left and z up: a left and a right one are "
            f"mics_m = {_listed(np.array([[0, radius, 0], [0, -radius, 0]]))}."
        )
    elif recipe.variety and not np.ptp(mics[:, 1]):
        for key in ("ear_gain_db", "ear_delay_s"):
            if extremes(getattr(recipe.variety, key)) != (0, 0):
                yield f"variety.{key}: no microphone lies to the left of another. Remove it."


def _listed(points_m: np.ndarray) -> list[list[float]]:
    return (points_m.round(5) + 0.0).tolist()


def _reverberation(room: RoomTable, source: SourceTable) -> Iterator[str]:
    """An `rt60_s` that the responses cannot have, as they end too soon or hardly reverberate."""
    from sslbench.acoustics.rooms import shoebox

    assert room.rt60_s is not None
    smallest, largest = zip(*map(extremes, room.sides.values()), strict=True)
    shortest_s, longest_s = extremes(room.rt60_s)
    needed = math.ceil(shoebox.reflections_per_s(smallest) * longest_s)
    if room.max_order is not None and room.max_order < needed:
        yield (
            f"room.max_order: found {room.max_order}, which cuts off an rt60_s of {longest_s:g} "
            f"s; that takes {needed} reflections. Remove max_order, or give absorption in place "
            "of rt60_s."
        )
    rt60_s = longest_s if isinstance(room.rt60_s, Bands) else shortest_s
    for distance_m in extremes(source.distance_m):
        level_db = shoebox.late_level_db(largest, rt60_s, distance_m)
        if level_db < -_T30_DB:
            yield (
                f"room.rt60_s: found {rt60_s:g}, but in a room of "
                f"{' by '.join(f'{side:g}' for side in largest)} m such a decay lies "
                f"{-level_db:.0f} dB below the direct sound from {distance_m:g} m, and no T30 "
                "shows it. Shrink the room, raise rt60_s, or give absorption in its place."
            )
            return


def _measured(recipe: Recipe) -> Iterator[Problem]:
    if not recipe.measured_rooms:
        return
    involved = "measured_rooms room source receiver interferers"
    if recipe.room:
        yield involved, "room: give [room] or [[measured_rooms]], not both."
    names = [room.name for room in recipe.measured_rooms]
    if len(set(names)) < len(names):
        yield involved, "measured_rooms: two rooms have the same name; rename one."
    free = {"azimuth_deg", "level_db", "amplitude", "onset_s"}
    fixed = [
        f"source.{k}" for k in recipe.source.model_dump(exclude_defaults=True) if k not in free
    ]
    posed = recipe.receiver.model_dump(
        include={"scale", "yaw_deg", "turn_deg_s"}, exclude_defaults=True
    )
    fixed += [f"receiver.{key}" for key in posed] + ["interferers"] * bool(recipe.interferers)
    if fixed or len(recipe.receiver.heads) > 1:
        yield (
            involved,
            (
                f"{', '.join(fixed) or 'receiver.head'}: measured rooms have one still source "
                "and the one receiver that they were measured with. Remove it."
            ),
        )
