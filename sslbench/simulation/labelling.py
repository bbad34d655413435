"""The labels that describe a simulated scene."""

import math
from typing import Any

import numpy as np

from sslbench.acoustics.decay import t30
from sslbench.acoustics.rooms.room import Room
from sslbench.core import angles
from sslbench.core.positions import Positions
from sslbench.recipe.schema import Recipe
from sslbench.simulation.render import Rendered
from sslbench.simulation.scene import Scene
from sslbench.simulation.spaces import MeasuredResponse
from sslbench.sounds.activity import active_frames, frame_length

_RT60_TOLERANCE = 0.05
_ACTIVE_SHARE = 0.15  # of a frame, in which a source must sound to count as active


def planned(recipe: Recipe, scene: Scene) -> dict[str, Any]:
    """The first source's place in the middle of the clip, the room's geometry and the SNR."""
    path, room, pose = scene.emitters[0].path, scene.room, scene.pose
    labels: dict[str, Any] = {"azimuth_deg": path.azimuth_deg}
    if recipe.noise:
        labels["snr_db"] = scene.noise.snr_db if scene.noise else math.inf
    if isinstance(room, MeasuredResponse):
        if room.elevation_deg is not None or "elevation" in recipe.scored:
            labels["elevation_deg"] = 0.0 if room.elevation_deg is None else room.elevation_deg
        return labels | {"distance_m": room.distance_m, "rt60_s": room.rt60_s}
    labels |= {"elevation_deg": path.elevation_deg, "distance_m": path.distance_m}
    if set(recipe.source.directivity) != {"omni"}:
        aim = scene.emitters[0].aim
        labels["directivity"] = aim.directivity.name if aim else "omni"
        labels["facing_deg"] = float(angles.wrap(aim.facing_deg)) if aim else math.nan
    if room is None:
        return labels
    if recipe.room and recipe.room.scattering is not None:
        labels["scattering"] = room.scattering
    return labels | {
        "room_size_m": np.array([*room.size_m, 0.0][:3]),
        "head_position_m": pose.position_m,
        "head_yaw_deg": pose.yaw_deg,
        "source_position_m": pose.position_m + path.at(0.0) @ pose.rotation,
    }


def heard(recipe: Recipe, scene: Scene, rendered: Rendered) -> dict[str, Any]:
    """The labels that are measured on the audio: SNR, RT60, and who is active in which frame."""
    labels: dict[str, Any] = {"snr_db": rendered.snr_db} if recipe.noise else {}
    room = scene.room
    if isinstance(room, Room) and (room.max_order is None or room.rt60_s is not None):
        response = rendered.sources[0].response
        labels["rt60_s"] = measured = float(np.nan_to_num(t30(response, recipe.sample_rate)))
        if room.rt60_s is not None:
            labels["rt60_asked_s"] = room.rt60_s
            if not room.exact and abs(measured / room.rt60_s - 1) <= _RT60_TOLERANCE:
                labels["rt60_s"] = room.rt60_s
    if recipe.frames:
        labels |= _frames(recipe, scene, rendered).columns()
    return labels


def _frames(recipe: Recipe, scene: Scene, rendered: Rendered) -> Positions:
    shape, rate = (recipe.frames, max(recipe.source.count)), recipe.sample_rate
    azimuth_deg, elevation_deg, distance_m = np.full((3, *shape), np.nan)
    active = np.zeros(shape, bool)
    edges = np.arange(recipe.frames + 1) * recipe.frame_s * rate
    edges = np.minimum(np.rint(edges).astype(int), scene.samples)
    time_s = ((edges[:-1] + edges[1:]) - scene.samples) / 2 / rate
    for slot, emitter in enumerate(scene.emitters):
        if not emitter.is_target:
            break
        offsets_m = emitter.path.at(time_s)
        heading = angles.azimuth_of(offsets_m)
        azimuth_deg[:, slot] = angles.wrap(np.round(heading - scene.turn_deg_s * time_s, 9))
        elevation_deg[:, slot] = np.round(angles.elevation_of(offsets_m), 9)
        distance_m[:, slot] = np.round(np.linalg.norm(offsets_m, axis=1), 9)
        sounding = active_frames(rendered.sources[slot].dry, rate)
        sounding = sounding.repeat(frame_length(rate))[: edges[-1]]
        active[:, slot] = np.add.reduceat(sounding, edges[:-1]) > _ACTIVE_SHARE * np.diff(edges)
    return Positions(
        azimuth_deg,
        elevation_deg if "elevation" in recipe.scored else None,
        distance_m if "distance" in recipe.scored else None,
        active,
        by_frame=True,
    )
