"""Checks that set one table of a recipe against another."""

import math
from collections.abc import Iterator

import numpy as np

from sslbench import angles, limits
from sslbench.recipe.fields import Range, as_list, extremes
from sslbench.recipe.schema import Receiver, Recipe, Source

Problem = tuple[str, str]  # the top-level keys involved, separated by spaces, and the message

_SPEED_OF_SOUND = 340.0  # a little slow, to be safe
_HEARD_S = 0.002  # of direct sound in every clip, at least
_FIT = 0.95  # of a room's diagonal, so that directions which fit are not too rare to draw


def problems(recipe: Recipe) -> Iterator[Problem]:
    """All that is wrong between the tables of a recipe whose values are each in order."""
    yield from _sizes(recipe)
    yield from _sources(recipe)
    yield from _fit(recipe)
    yield from _measured(recipe)


def is_frontal(source: Source) -> bool:
    """Whether every azimuth that the table can give lies within ±90°."""
    azimuth = source.azimuth_deg
    if isinstance(azimuth, Range):
        return angles.is_frontal(np.linspace(azimuth.min, azimuth.max, 9))
    return angles.is_frontal(azimuth)


def array_radius_m(receiver: Receiver) -> float:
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
