"""What was simulated, in words, where a recipe's key alone would leave a reader guessing."""

from collections.abc import Iterator

import numpy as np

from sslbench.acoustics.receivers.near_field import FAR_M
from sslbench.core.positions import Columns
from sslbench.core.words import counted
from sslbench.dataset.manifest import Description
from sslbench.reports.holdout import names
from sslbench.reports.quantities import DISTANCE

_DIRECTIVITIES = {
    "voice": (
        "A voice radiates as a cap on a rigid sphere, fitted by octave to the front-half levels of "
        "Monson, Hunter and Story (2012) and the directivity indices of Chu and Warnock (2002); "
        "its rear is modelled, not measured."
    ),
    "loudspeaker": "The loudspeaker is a model of a small two-way one, fitted to no measurement.",
}


def array_name(data: Description) -> str:
    """Such as "4 microphones in a rigid sphere", for a receiver that is no head."""
    receiver = data.receiver
    if receiver.ambisonics:
        return f"{counted(data.channels, 'channel')} of ambisonics of order {receiver.ambisonics}"
    if receiver.baffle_radius_m:
        return f"{counted(data.channels, 'microphone')} in a rigid sphere"
    return counted(data.channels, f"{receiver.pattern or 'open'} microphone")


def sentences(data: Description, labels: Columns) -> Iterator[str]:
    """On the heads, sources and noise of a simulated split; none for recordings."""
    if "sounds" not in data.recipe:
        return
    if not data.recipe.get("measured_rooms"):
        yield from _heads(data, labels)
        yield from _sources(data)
    if "noise" in data.recipe:
        yield _noise(data, labels)


def _heads(data: Description, labels: Columns) -> Iterator[str]:
    recipe = data.recipe
    if any(head.startswith("sadie-") for head in names(labels, "head")):
        yield (
            "The SADIE heads are people of SADIE I (Kearney G., The SADIE Virtual Loudspeaker "
            "Database, White Paper, University of York, 2016, http://www.sadie-project.co.uk)."
        )
    moves_nearer = "line" in recipe.get("source", {}).get("path", [])
    near = moves_nearer or np.any(DISTANCE.known(labels) < FAR_M)
    if near and data.receiver.kind == "head" and recipe.get("near_field"):
        yield (
            "Where a source is within 1 m, its direct sound changes as at a rigid sphere (Duda and "
            "Martens, 1998), unless the head was measured at such distances."
        )


def _sources(data: Description) -> Iterator[str]:
    source, interferers = (data.recipe.get(table, {}) for table in ("source", "interferers"))
    if "elevation" in data.scored and isinstance(source.get("elevation_deg"), dict):
        yield "Within their range, elevations are drawn evenly over the sphere's area."
    used = [*source.get("directivity", []), *interferers.get("directivity", [])]
    yield from (sentence for name, sentence in _DIRECTIVITIES.items() if name in used)


def _noise(data: Description, labels: Columns) -> str:
    noise, kinds = data.recipe["noise"], []
    if noise.get("files"):
        recordings = names(labels, "noise") - {"babble"}
        kinds.append(f"taken from {counted(len(recordings), 'recording')}")
    if noise.get("babble"):
        kinds.append("babble")
    if not kinds:
        return "The noise is steady, and a diffuse field at the recipe's receiver."
    what = f"The noise is {' or is '.join(kinds)}"
    if data.recipe.get("measured_rooms"):
        return f"{what}, played through the room's own responses."
    return f"{what}, as a diffuse field that keeps its spectrum and its changes of level."
