"""The revision of each part of the renderer. A fingerprint holds those that its recipe uses."""

import numpy as np

from sslbench.acoustics.receivers.near_field import FAR_M
from sslbench.recipe.fields import Bands, extremes
from sslbench.recipe.schema import Recipe
from sslbench.simulation.sound_sets import sound_tables

# Raise a part's number with any change to its audio or labels; release 0.1.0 is 0. Code that
# serves several parts, as diffuse noise serves "noise" and "room.tail", raises them all.
REVISIONS = {
    "mix": 0,  # in every recipe
    "heads": 0,
    "arrays": 0,
    "direct": 0,
    "direct.near": 1,
    "motion": 0,
    "frames": 0,
    "noise": 0,
    "noise.recorded": 0,  # files and babble
    "measured_rooms": 0,
    "room.reflections": 0,
    "room.tail": 0,
    "room.scattering": 0,
    "room.floor_plan": 0,
    "room.rt60_label": 1,
    "sounds.files": 0,
    "sounds.speech": 0,
    "sounds.clap": 0,
    "sounds.music": 0,
    "sounds.sine": 0,
    "sounds.noise": 0,
    "sounds.impulse": 0,
    "variety": 0,
    "variety.ratios": 1,
    "variety.sides": 1,
}


def audio_revisions(recipe: Recipe) -> dict[str, int]:
    """The revision of each part that the recipe uses and that has changed since 0.1.0."""
    return {part: REVISIONS[part] for part in _parts(recipe) if REVISIONS[part]}


def _parts(recipe: Recipe) -> list[str]:
    room, simulated = recipe.room, not recipe.measured_rooms
    steady = recipe.noise and recipe.noise.is_steady
    hears = simulated or steady  # in measured rooms the receiver hears only steady noise
    varied = set(recipe.variety.model_dump(exclude_defaults=True)) if recipe.variety else set()
    sided = varied & {"ear_gain_db", "ear_delay_s", "head_db", "head_delay_s"}
    one_rt60 = room and not isinstance(room.rt60_s, Bands | None)
    used = {
        "mix": True,
        "heads": hears and recipe.receiver.heads,
        "arrays": hears and not recipe.receiver.heads,
        "direct": simulated,
        "direct.near": simulated and _hears_near_sources(recipe),
        "motion": recipe.moves,
        "frames": recipe.frames,
        "noise": recipe.noise,
        "noise.recorded": recipe.noise and not steady,
        "measured_rooms": recipe.measured_rooms,
        "room.reflections": room,
        "room.tail": room and room.reflections == "hybrid",
        "room.scattering": room and room.scattering,
        "room.floor_plan": room and room.corners_m,
        "room.rt60_label": room and room.max_order is not None and one_rt60,
        "variety": recipe.variety,
        "variety.ratios": _ratios_depend_on(varied, recipe),
        "variety.sides": sided and not _evenly_from_left_to_right(recipe),
    }
    for table in sound_tables(recipe):
        used["sounds.files" if table.files else f"sounds.{table.kind}"] = True
    if recipe.noise and recipe.noise.babble:
        used["sounds.speech"] = True
    return [part for part, is_used in used.items() if is_used]


def _hears_near_sources(recipe: Recipe) -> bool:
    """Whether a source may come so near a body that its cues change."""
    source, interferers = recipe.source, recipe.interferers
    nearest_m = extremes(source.distance_m)[0]
    if "line" in source.path:
        nearest_m -= max(map(abs, extremes(source.speed_m_s))) * recipe.clip_s / 2
    if interferers and interferers.distance_m is not None:
        nearest_m = min(nearest_m, extremes(interferers.distance_m)[0])
    return recipe.near_field and not recipe.receiver.first.is_open and nearest_m < FAR_M


def _evenly_from_left_to_right(recipe: Recipe) -> bool:
    """Whether the channels' sides follow from their numbers."""
    receiver = recipe.receiver.first
    if not receiver.is_open:
        return receiver.channels == 2
    sides = receiver.tables(recipe.sample_rate).sides
    return np.allclose(sides, np.linspace(0.5, -0.5, len(sides)))


def _ratios_depend_on(varied: set[str], recipe: Recipe) -> bool:
    """Whether these keys of `[variety]` bear on an SNR, or on a ratio between sources."""
    if recipe.noise and varied & {"sensor_snr_db", "clipping_db"}:
        return True
    several = recipe.interferers or max(recipe.source.count) > 1
    mixed = recipe.noise or several or "sensor_snr_db" in varied
    return bool(mixed and varied & {"ear_gain_db", "ear_delay_s", "ear_colour_db", "low_pass_hz"})
