"""Planning a stored dataset again from its recipe, to learn what was not stored with it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from sslbench.build.planning import make_plan
from sslbench.core import angles
from sslbench.core.errors import UserError
from sslbench.dataset.plan import Plan
from sslbench.dataset.reader import StoredSplit
from sslbench.recipe.loading import AnyRecipe


def plan_again(
    recipe: Mapping[str, Any], fingerprints: Mapping[str, str]
) -> tuple[Plan | None, bool]:
    """The plan of a dumped recipe, if it still has one, and whether it has these `fingerprints`.

    A record may come from anyone, so it never starts a download.
    """
    if recipe.get("download"):
        return None, False
    try:
        plan = make_plan(TypeAdapter(AnyRecipe).validate_python(recipe))
        found = {split: plan.fingerprint(split) for split in fingerprints if split in plan.sizes}
    except (UserError, ValidationError, OSError):  # its files have moved, or it is refused today
        return None, False
    return plan, found == fingerprints


def frame_elevations_deg(data: StoredSplit) -> np.ndarray:
    """Each source's elevation in the middle of each frame: (clip, frame, source).

    Unless it scores elevation, a dataset stores only the first source's, in the middle of the clip.
    """
    from sslbench.simulation.plan import Simulation

    if "frame_elevation_deg" in data.labels:
        return data.labels["frame_elevation_deg"]
    manifest = data.manifest
    clips, frames, slots = data.labels["frame_active"].shape
    elevation_deg = np.zeros((clips, frames, slots))
    if not manifest.recipe.get("source", {}).get("elevation_deg"):
        return elevation_deg
    plan, same = plan_again(manifest.recipe, {data.split: manifest.splits[data.split].fingerprint})
    if not same or not isinstance(plan, Simulation):
        raise UserError(
            f"DCASE labels need each source's elevation in each frame, which {data.folder} does "
            "not store and its recipe no longer gives. Put back the files that the recipe names, "
            "make the dataset again, or leave out --dcase."
        )
    clip_s = manifest.samples / manifest.sample_rate
    edges_s = np.minimum(np.arange(frames + 1) * plan.recipe.frame_s, clip_s)
    time_s = (edges_s[:-1] + edges_s[1:] - clip_s) / 2
    for clip, (scene, _) in enumerate(plan.scenes(data.split, 0, clips)):
        for slot, emitter in enumerate(scene.emitters[:slots]):
            elevation_deg[clip, :, slot] = angles.elevation_of(emitter.path.at(time_s))
    return elevation_deg.round(9)
