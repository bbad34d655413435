"""Each clip's sources: what they play, when, and how loud beside the first."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, repeat
from typing import NamedTuple

import numpy as np

from sslbench.acoustics.directivity import Aim, prepare_directivity
from sslbench.acoustics.motion import Path
from sslbench.recipe.schema import Recipe
from sslbench.simulation.sampling import Sampler, each, spread
from sslbench.simulation.sound_sets import Sound, SoundSet, other_speakers
from sslbench.simulation.spaces import Spaces

_LATEST_ARRIVAL = 0.4  # of a clip


@dataclass(frozen=True)
class Emitter:
    """One source of a scene."""

    sound: Sound
    path: Path
    onset_s: float  # when the sound leaves the source if `from_emission`, and else when it arrives
    from_emission: bool
    ratio_db: float  # its level at the receiver, against the first source's
    is_target: bool
    aim: Aim | None = None  # None where it radiates evenly


class Cast(NamedTuple):
    """Who plays in some clips. Arrays are shaped (clip, source), with the targets first."""

    present: np.ndarray
    table: np.ndarray  # the number of its `SoundSet`
    group: np.ndarray  # the number of its speaker or piece there
    bare: np.ndarray  # (clip,): an impulse, which shows the response at its own time and level


def draw_cast(recipe: Recipe, sampler: Sampler, sounds: list[SoundSet], spaces: Spaces) -> Cast:
    """How many sources each clip has, and whose sounds they play."""
    targets = max(recipe.source.count)
    interferers = max(recipe.interferers.count) if recipe.interferers else 0
    shape = len(sampler.index), targets + interferers
    present, table, group = np.zeros(shape, bool), np.zeros(shape, int), np.zeros(shape, int)
    for slot in range(targets + interferers):
        choices = list(range(len(recipe.sounds)))
        if slot < targets:
            present[:, slot] = slot < sampler.value("count")
        else:
            present[:, slot] = slot - targets < sampler.value("interferers")
            if len(sounds) > len(choices):  # the interferers have sounds of their own
                choices = list(range(len(choices), len(sounds)))
        if slot == 0:
            table[:, slot] = sampler.value("sound")
        else:
            table[:, slot] = spread(choices, sampler.uniform("sound", slot))
        for number in choices:
            chosen = sounds[number].choose(sampler, spaces.number, spaces.split_rooms, slot)
            group[:, slot] = np.where(table[:, slot] == number, chosen, group[:, slot])
    impulses = np.array([not own.corpus and own.table.kind == "impulse" for own in sounds])
    group = other_speakers(sounds, sampler.split, table, group, present)
    return Cast(present, table, group, impulses[table[:, 0]])


def draw_emitters(
    recipe: Recipe, sampler: Sampler, sounds: list[SoundSet], cast: Cast, paths: np.ndarray
) -> Iterator[tuple[Emitter, ...]]:
    """Each clip's sources, on `paths` (clip, source, field of `Path`)."""
    slots = []
    for slot in range(cast.present.shape[1]):
        is_target = slot < max(recipe.source.count)
        ratio, onset = sampler.uniform("ratio", slot), sampler.uniform("onset", slot)
        if is_target:
            ratio_db = sampler.value("level_ratio_db", ratio)
        else:
            ratio_db = -sampler.value("sir_db", ratio)
        timed = recipe.source.onset_s is not None
        arrival_s = np.where(cast.bare, 0.0, _LATEST_ARRIVAL * recipe.clip_s * onset)
        emitters = each(
            Emitter,
            sound=_draw_sounds(recipe, sampler, sounds, cast, slot),
            path=map(Path._make, paths[:, slot].tolist()),
            onset_s=sampler.value("onset_s", onset) if timed else arrival_s,
            from_emission=cast.bare | timed,
            ratio_db=ratio_db,
            is_target=repeat(is_target),
            aim=_draw_aims(recipe, sampler, slot),
        )
        slots.append(emitters)
    for present, *own in zip(cast.present.tolist(), *slots, strict=True):
        yield tuple(compress(own, present))


def _draw_aims(recipe: Recipe, sampler: Sampler, slot: int) -> Iterator[Aim | None]:
    """The first source's lists are crossed with the others; further sources draw from them."""
    names, facing = recipe.source.directivity, recipe.source.facing_deg
    if recipe.interferers and slot >= max(recipe.source.count):
        names, facing = recipe.interferers.aimed_like(recipe.source)
    if slot == 0:
        chosen, facings_deg = sampler.value("directivity"), sampler.value("facing_deg")
    else:
        chosen = spread(names, sampler.uniform("directivity", slot))
        facings_deg = spread(facing, sampler.uniform("facing_deg", slot))
    for name, facing_deg in zip(chosen.tolist(), facings_deg.tolist(), strict=True):
        if name == "omni":
            yield None
        else:
            yield Aim(prepare_directivity(name, recipe.sample_rate), facing_deg)


def _draw_sounds(
    recipe: Recipe, sampler: Sampler, sounds: list[SoundSet], cast: Cast, slot: int
) -> Iterator[Sound]:
    pitch = sampler.uniform("hz", slot)
    pitches_hz = [sampler.value(f"hz{number}", pitch) for number in range(len(sounds))]
    for clip, key in enumerate(sampler.clip_keys.tolist()):
        number, group = int(cast.table[clip, slot]), int(cast.group[clip, slot])
        frequency_hz = float(pitches_hz[number][clip])
        yield sounds[number].sound(recipe, sampler.split, group, slot, key + slot, frequency_hz)
