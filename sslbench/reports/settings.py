"""A stored recipe's settings in words. A key that has no phrase here is quoted as it stands."""

import json
import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any, get_args

import numpy as np
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from sslbench.acoustics.rooms.outline import Outline
from sslbench.core.words import exact, listed, number
from sslbench.dataset.manifest import SPLITS
from sslbench.recipe.fields import Table
from sslbench.recipe.recordings import ImportRecipe
from sslbench.recipe.schema import Recipe

# What the rest of the methods say from the split itself, and what only says where files lie.
TOLD_ELSEWHERE = {
    *("name", "sample_rate", "clip_s", "frame_s", "field_of_view", "credits", "download"),
    *("scored", "recordings.frame_s"),
    *("receiver.head", "recordings.head", "recordings.test_only"),
    *("sounds.kind", "sounds.files", "measured_rooms.name"),
    *("recordings.folder", "recordings.labels", "recordings.pattern"),
    *("measured_rooms.sofa", "measured_rooms.folder"),
    *("measured_rooms.labels", "measured_rooms.pattern"),
}

# By the key's full name, or else by its last part.
_PHRASES = {
    "seed": "seed {}",
    **{f"splits.{split}": f"{{}} clips in {split}" for split in SPLITS},
    **{f"sounds.groups.{split}": f"{{}} groups in {split}" for split in SPLITS},
    **{f"room.count.{split}": f"{{}} in {split}" for split in SPLITS},
    **{
        f"splits.{what}.{split}": f"of the {what}, {{}} in {split}"
        for what in ("sounds", "rooms", "heads")
        for split in SPLITS
    },
    **{
        f"splits.{what}.fold": f"of the {what}, number {{}} alone in test (by name, from 0)"
        for what in ("sounds", "rooms", "heads")
    },
    "keep": "the audio stored with its parts ({}), which scoring does not use",
    "paired": "each scene played at every value of {}",
    "near_field": "sources within 1 m of a head given the responses of distant ones",
    "hold_out": "asked to hold out {}",
    "leave_out.groups": "the groups {}",
    "leave_out.tracks": "all that is held out for the test in {}",
    "leave_out.datasets": "all that is held out for the test in the datasets {}",
    "group_by": "grouped by {}",
    "frequency_hz": "a frequency of {} Hz",
    "duration_s": "ending {} s after its onset",
    "mics_m": "microphones at {} m (ahead, left, up)",
    "receiver.pattern": "{} patterns that point outwards",
    "baffle_radius_m": "set in a rigid sphere of radius {} m",
    "ambisonics": "ambisonics of order {} (ACN, SN3D)",
    "receiver.channels": "only its channels {} (from 0)",
    "scale": "the head scaled by {}",
    "radius_m": "a sphere of radius {} m",
    "azimuth_positive": "the files' angles taken to rise to the {}",
    "azimuth_front_deg": "the files' {}° taken as straight ahead",
    "swap_channels": "the files' channels swapped",
    "channels": "channels {} of the files",
    "invert_channel": "channel {} of the files inverted",
    "keep_labels": "labels kept even where the audio opposes them",
    "position_m": "placed at {} m",
    "centred": "at the room's centre",
    "yaw_deg": "facing {}° in the room",
    "turn_deg_s": "turning at {}°/s",
    "dimensions": "{} dimensions",
    "length_m": "{} m long",
    "width_m": "{} m wide",
    "corners_m": "a floor plan with corners at {}, with each source in sight of the receiver",
    "scattering": "a share of {} of each reflection's energy diffuse",
    "height_m": "{} m high",
    "rt60_s": "an RT60 of {} s",
    "absorption": "an energy absorption of {}",
    "reflections": "{} reflections",
    "max_order": "image sources up to order {}",
    "high_pass_hz": "reflections high-passed at {} Hz",
    "wall_gap_m": "places at least {} m from the walls",
    "azimuth_deg": "azimuth {}°",
    "elevation_deg": "elevation {}°",
    "distance_m": "distance {} m",
    "directivity": "the directivity {}",
    "facing_deg": "turned by {}° from facing the receiver",
    "level_db": "a level of {} dBFS at the receiver",
    "amplitude": "an amplitude of {} at 1 m",
    "onset_s": "emitted {} s into the clip",
    "source.count": "{} in a clip",
    "interferers.count": "{} in a clip",
    "min_separation_deg": "at least {}° apart",
    "level_ratio_db": "further sources at {} dB against the first",
    "path": "motion {}",
    "speed_m_s": "a speed of {} m/s",
    "heading_deg": "heading {}°",
    "sir_db": "a signal-to-interferer ratio of {} dB",
    "interferers.sounds.kind": "of the kind {}",
    "interferers.sounds.files": "from sound files",
    "snr_db": "an SNR of {} dB",
    "noise.files": "from recordings",
    "babble": "babble of {} talkers",
    "tilt_db_per_octave": "tilted by {} dB an octave",
    "colour_db": "the sound coloured at random by {} dB",
    "head_db": "the direct sound coloured at each ear by {} dB",
    "head_delay_s": "the ITD at 90° changed by {} s",
    "ear_gain_db": "the left side louder by {} dB",
    "ear_delay_s": "the left side earlier by {} s",
    "ear_colour_db": "each microphone coloured by {} dB",
    "low_pass_hz": "low-passed at {} Hz",
    "sensor_snr_db": "sensor noise at an SNR of {} dB",
    "clipping_db": "clipped {} dB below the peak",
    "mic_spacing_m": "microphones {} m apart",
    "recordings.frames": "labelled frame by frame",
    "corpus": "read with their makers' labels, in the layout of {}",
    "recordings.array": "the array {}",
    "conditions": "labelled with the conditions {}",
    "continuous": "azimuths taken as continuous: {}",
    "elevations_deg": "the range of elevations widened to take in {}°",
    "cut": "clips cut by {}",
    "skip_unusable": "unusable files left out",
}
# Other lists hold alternatives.
_ALL_AT_ONCE = {
    *("hold_out", "channels", "mics_m", "groups", "tracks", "datasets", *SPLITS),
    *("keep", "paired", "conditions", "elevations_deg"),
}
_TITLES = {
    "": "General",
    "source": "Sources",
    "room": "Rooms",
    "variety": "Augmentation",
    "leave_out": "Left out of train and val",
}


def settings(recipe: Mapping[str, Any]) -> list[str]:
    """A sentence for each table of a manifest's recipe, with every key that is off its default."""
    schema = ImportRecipe if "recordings" in recipe else Recipe
    phrases: dict[str, list[str]] = {}
    for title, key, value in _stated(recipe, schema, _always(recipe)):
        phrases.setdefault(title, []).append(_phrase(key, value))
    return [f"{title}: {'; '.join(said)}." for title, said in phrases.items()]


def table_of(annotation: Any) -> type[Table] | None:
    """The table that a field holds, alone or in a list; None if it holds a value."""
    if isinstance(annotation, type):
        return annotation if issubclass(annotation, Table) else None
    kinds = [kind for kind in get_args(annotation) if kind is not type(None)]
    return table_of(kinds[0]) if len(kinds) == 1 else None


def _always(recipe: Mapping[str, Any]) -> set[str]:
    """The keys that a reader needs even at their defaults."""
    keys = {"seed", "interferers.count", "interferers.sir_db", "noise.tilt_db_per_octave"}
    if not {"frames", "corpus"} & set(recipe.get("recordings", {})):  # these keep every frame
        keys.add("recordings.cut")
    source, room = recipe.get("source", {}), recipe.get("room", {})
    if "corners_m" not in room:  # beside a floor plan, the sides are stored but not used
        keys |= {"room.length_m", "room.width_m"}
    if set(source.get("directivity", [])) - {"omni"}:
        keys.add("source.facing_deg")
    if room.get("dimensions") == 3:
        keys.add("room.height_m")
    if set(source.get("path", [])) - {"still"}:
        keys.add("source.speed_m_s")
    if max(source.get("count", [1])) > 1:
        keys |= {"source.min_separation_deg", "source.level_ratio_db"}
    return keys


def _stated(
    table: Mapping[str, Any],
    schema: type[BaseModel],
    always: Collection[str],
    prefix: str = "",
    title: str = _TITLES[""],
) -> Iterator[tuple[str, str, Any]]:
    """The title of its table, the dotted name and the value of each key that is to be told."""
    for name, value in table.items():
        key, field = prefix + name, schema.model_fields.get(name)
        if key in TOLD_ELSEWHERE:
            continue
        if field and (inner := table_of(field.annotation)):
            for entry in value if isinstance(value, list) else [value]:
                own = title if prefix else _title(name, entry)
                yield from _stated(entry, inner, always, f"{key}.", own)
        elif field is None or key in always or value != _stored_default(field):
            yield title, key, value


def _stored_default(field: FieldInfo) -> Any:
    default = None if field.is_required() else field.get_default(call_default_factory=True)
    return "inf" if default == np.inf else to_jsonable_python(default, exclude_none=True)


def _title(name: str, table: Mapping[str, Any]) -> str:
    if name == "sounds":
        return f"The {table['kind']} sounds"
    if name == "measured_rooms":
        return f"Room {table['name']}"
    return _TITLES.get(name, name.replace("_", " ").capitalize())


def _phrase(key: str, value: Any) -> str:
    name = key.rpartition(".")[2]
    text = _text(value, "and" if name in _ALL_AT_ONCE else "or")
    if name == "position_m":
        text = _point(value)
    elif name == "corners_m":
        text += f" m ({number(Outline.through([*map(tuple, value)]).area_m2)} m²)"
    elif name == "corpus":
        text = text.upper()
    elif name == "cut" and value == "all":
        return "clips cut one after another, with sound or without"
    elif name == "babble" and isinstance(value, list) and 0 in value:
        return f"babble of {text} talkers, where 0 stands for the recordings"
    elif name == "group_by":
        text = str(value)  # a regular expression may look like a path
    return _PHRASES.get(key, _PHRASES.get(name, f"{key} = {{}}")).format(text)


def _text(value: Any, last: str = "or") -> str:
    match value:
        case {"min": low, "max": high, "step": step}:
            return _stepped(low, high, step, last)
        case {"min": low, "max": high}:
            return f"{exact(low)} to {exact(high)}"
        case {"bands_hz": bands_hz, "values": values}:
            return f"(at {_text(bands_hz, 'and')} Hz) {listed([*map(exact, values)])}"
        case [list(), *_]:
            return listed([*map(_point, value)])
        case [float(), _, _, _, *_] if step := _even_step(value):
            return _stepped(value[0], value[-1], step, last)
        case list():
            times = Counter(map(_text, value))
            return listed([text if n == 1 else f"{text} (×{n})" for text, n in times.items()], last)
        case bool() | dict():
            return json.dumps(value, ensure_ascii=False)
        case float():
            return exact(value)
        case str() if PurePosixPath(value).is_absolute() or PureWindowsPath(value).is_absolute():
            return PureWindowsPath(value).name  # the folders of one machine mean nothing to others
    return "∞" if value == "inf" else str(value)


def _stepped(low: float, high: float, step: float, last: str) -> str:
    steps = math.floor((high - low) / step + 1e-9)
    shown = [exact(round(low + n * step, 9)) for n in sorted({0, min(1, steps), steps})]
    if steps > 2:
        shown.insert(2, "…")
    return listed(shown, last)


def _point(point: list[Any]) -> str:
    return f"({', '.join(map(_text, point))})"


def _even_step(values: list[Any]) -> float | None:
    if "inf" in values:
        return None
    steps = np.unique(np.diff(values).round(9))
    return float(steps[0]) if len(steps) == 1 and steps[0] > 0 else None
