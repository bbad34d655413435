"""Checking what a model returns, and bringing it into one form."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from sslbench.core.errors import UserError, suggest

EXTRA_COLUMNS = ("elevation_deg", "distance_m", "confidence", "time_s")
# For each coordinate of a clip's first source, the key of that coordinate of all its sources.
SOURCES = {
    "azimuth_deg": "sources_deg",
    "elevation_deg": "sources_elevation_deg",
    "distance_m": "sources_distance_m",
}
MAX_AZIMUTH_DEG = 1e9  # far larger numbers no longer say where on the circle they lie
MAX_DIRECTIONS = 32  # in one answer; more are surely a classifier's scores

Answers = dict[str, np.ndarray]


def check_answers(
    returned: Any, clips: int, name: str, *, several: bool = False, frames: int | None = None
) -> Answers:
    """Turn a model's return value into float64 arrays, or say what was expected.

    Parameters
    ----------
    several : whether the model may give any number of directions for a clip, with NaN for none.
    frames : how many frames a clip has, if the model answers by frame.

    Returns
    -------
    By frame: ``frame_azimuth_deg`` and, if given, ``frame_elevation_deg`` and ``frame_distance_m``,
    all (clip, frame, source). Otherwise ``azimuth_deg`` and any of `EXTRA_COLUMNS`, all (clip,) and
    of the first source, with every source's coordinates (clip, source) under the `SOURCES` keys.
    """
    by_frame = frames is not None
    prefix = "frame_" if by_frame else ""
    main, elevation, distance = (prefix + coordinate for coordinate in SOURCES)
    optional = (elevation, distance) if by_frame else EXTRA_COLUMNS
    given = dict(returned) if isinstance(returned, Mapping) else {main: returned}
    if main not in given or set(given) - {main, *optional}:
        known = (main, *optional)
        near = "".join(suggest(str(key), known) for key in given if key not in known)
        raise UserError(
            f"{name} returned a dict with the keys {list(given)}; expected {main} and any of "
            f"{', '.join(optional)}.{near}"
        )

    lead = (clips,) if frames is None else (clips, frames)
    azimuths = _directions(given.pop(main), main, name, lead, several)
    tables = {main: azimuths}
    if elevation in given:
        tables[elevation] = _beside(azimuths, given.pop(elevation), elevation, name)
        if not (np.abs(tables[elevation]) <= MAX_AZIMUTH_DEG)[np.isfinite(azimuths)].all():
            raise UserError(
                f"{name} returned NaN or a boundless number as an elevation. Give one for every "
                "azimuth, in degrees above the horizon."
            )
    if distance in given and (by_frame or _is_by_source(azimuths, given[distance], name)):
        tables[distance] = _beside(azimuths, given.pop(distance), distance, name)
    if by_frame:
        return tables

    answers: Answers = {}
    for key, table in tables.items():
        answers |= {key: table[:, 0], SOURCES[key]: table}
    for key, value in given.items():
        column = _numbers(value, key, name)
        if column.size != clips or column.squeeze().ndim > 1:
            raise UserError(f"{name} returned {key} of shape {column.shape}; expected ({clips},).")
        answers[key] = column.reshape(clips)
    return answers


def _is_by_source(azimuths: np.ndarray, distances: Any, name: str) -> bool:
    """Whether there is a distance for each azimuth, and not only for each clip's first."""
    return _numbers(distances, "distance_m", name).size == azimuths.size


def _beside(azimuths: np.ndarray, value: Any, key: str, name: str) -> np.ndarray:
    """Another coordinate of the same sources, in the azimuths' shape and with their gaps."""
    values = _numbers(value, key, name)
    if values.size == 0 and np.isnan(azimuths).all():
        return azimuths.copy()
    if values.squeeze().shape != azimuths.squeeze().shape:
        raise UserError(
            f"{name} returned {key} of shape {values.shape}; expected one for each azimuth, "
            f"shaped {azimuths.shape}."
        )
    return np.where(np.isnan(azimuths), np.nan, values.reshape(azimuths.shape))


def _directions(
    value: Any, key: str, name: str, lead: tuple[int, ...], several: bool
) -> np.ndarray:
    """Azimuths shaped (*lead, source), where `lead` is (clip,) or (clip, frame)."""
    directions = _numbers(value, key, name)
    found = directions.shape
    if found == lead or (found == () and lead == (1,)):  # a squeezed batch of one clip
        directions = directions.reshape(*lead, 1)
    most = MAX_DIRECTIONS if several else 1
    if directions.shape[:-1] != lead or directions.shape[-1] > most:
        expected = f"{lead}: one azimuth in degrees a {'clip' if len(lead) == 1 else 'frame'}"
        if several:
            expected += f", or ({', '.join(map(str, lead))}, sources) for up to {most} sources"
        raise UserError(
            f"{name} returned {key} of shape {found} for a batch of {lead[0]} clips; "
            f"expected {expected}. Audio is shaped (clip, channel, sample)."
        )
    if directions.shape[-1] == 0:
        directions = np.full((*lead, 1), np.nan)
    if (np.abs(directions) > MAX_AZIMUTH_DEG).any() or (not several and np.isnan(directions).any()):
        raise UserError(
            f"{name} returned NaN or a boundless number as an azimuth. Every clip needs an answer: "
            "none is left out of a score. Look for a division by zero in quiet audio."
        )
    return directions


def _numbers(value: Any, key: str, name: str) -> np.ndarray:
    """A float64 copy, as a model may use its own array again."""
    try:
        array = np.asarray(_without_tensors(value))
    except (TypeError, ValueError):
        array = None
    if array is None or array.dtype.kind not in "fiu":
        raise UserError(
            f"{name} returned {repr(value)[:80]} as {key}; expected real numbers, as many for "
            "each clip, in a list, an array or a tensor."
        )
    return array.astype(np.float64)


def _without_tensors(value: Any) -> Any:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        value = value.detach().cpu()
        return (value.double() if value.is_floating_point() else value).numpy()
    if torch is not None and isinstance(value, list | tuple):
        return [_without_tensors(item) for item in value]
    return value
