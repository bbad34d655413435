"""The plan of a simulated dataset: every random choice, as a function of seed, split and index."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash

from sslbench.acoustics.motion import Path
from sslbench.acoustics.response import horizontal_responses
from sslbench.acoustics.rooms.images import Pose
from sslbench.acoustics.rooms.shoebox import Room
from sslbench.core import seeds
from sslbench.dataset.manifest import Description, Member
from sslbench.dataset.plan import Clip
from sslbench.recipe.fields import Range
from sslbench.recipe.schema import Recipe
from sslbench.simulation import labelling
from sslbench.simulation.augmentation import Augmentation
from sslbench.simulation.measured_sets import MeasuredRoomSet
from sslbench.simulation.placement import place
from sslbench.simulation.receiver_sets import ReceiverSet
from sslbench.simulation.render import render
from sslbench.simulation.revisions import audio_revisions
from sslbench.simulation.room_sets import RoomSet
from sslbench.simulation.sampling import Sampler, spread
from sslbench.simulation.scene import Emitter, MeasuredResponse, Scene
from sslbench.simulation.sound_sets import SoundSet, other_speakers

# Raise it with any change that makes the same scene sound different: it is in every fingerprint.
AUDIO_VERSION = 1

_LEVEL_DB = Range(min=-45, max=-25)
_LATEST_ARRIVAL = 0.4  # of a clip
_ROWS = 2**17  # clips times moments planned at once
_OF_THE_SOURCE = ("distance_m", "elevation_deg", "path", "speed_m_s", "heading_deg", "count")
Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Simulation:
    """A `Plan` for sounds played in free field, in simulated rooms or in measured ones."""

    recipe: Recipe
    description: Description
    sounds: list[SoundSet]
    receivers: ReceiverSet
    rooms: RoomSet | None
    measured: MeasuredRoomSet | None
    endless = True

    @property
    def sizes(self) -> Mapping[str, int]:
        return self.recipe.splits.sizes

    def responses(self) -> np.ndarray:
        return horizontal_responses(self.receivers.typical())

    def fingerprint(self, split: str) -> str:
        settings = json.dumps(self._settings(split), sort_keys=True)
        hashes: dict[str, xxhash.xxh3_128] = {}
        for columns in self._batches(split, 0, self.sizes[split]):
            for name in ("key", "group", "paths", "position_m", "yaw_deg"):
                column = columns[name]
                if column.dtype.kind == "f":  # sines and cosines differ in their last bit
                    column = np.rint(column * 1e4)
                hashes.setdefault(name, xxhash.xxh3_128()).update(column.astype("<i8").tobytes())
        return xxhash.xxh3_128_hexdigest(
            settings.encode() + b"".join(h.digest() for h in hashes.values())
        )

    def members(self, split: str) -> list[Member]:
        members = [m for supply in self.sounds for m in supply.members(self.recipe.seed, split)]
        if self.measured:  # the head is then part of the rooms' responses
            return members + self.measured.members(split)
        if self.rooms:
            members += self.rooms.members(self.recipe.seed, split)
        return members + [self.receivers.member(n) for n in self.receivers.heads[split] if n]

    def clips(self, split: str, start: int, stop: int) -> Iterator[Clip]:
        for scene, labels in self.scenes(split, start, stop):
            rendered = render(scene)
            yield Clip(rendered.audio, labels | labelling.heard(self.recipe, scene, rendered))

    def scenes(self, split: str, start: int, stop: int) -> Iterator[tuple[Scene, dict[str, Any]]]:
        """Each scene, with the labels that are known before it is rendered."""
        for columns in self._batches(split, start, stop):
            for values in zip(*(column.tolist() for column in columns.values()), strict=True):
                row = dict(zip(columns, values, strict=True))
                scene = self._scene(split, row)
                yield scene, self._names(split, row) | labelling.planned(self.recipe, scene)

    def _settings(self, split: str) -> dict[str, Any]:
        """All that decides a split's audio and scoring, with files named by what they hold."""
        files = {"__all__": {"files"}}
        aside: Any = dict.fromkeys(
            ("name", "splits", "credits", "download", "measured_rooms", "leave_out"), True
        )
        aside |= {"sounds": files, "interferers": {"sounds": files}, "receiver": {"head"}}
        heads = self.receivers.heads[split]
        settings = self.recipe.model_dump(mode="json", exclude_defaults=True, exclude=aside)
        settings["revisions"] = audio_revisions(self.recipe)
        rooms, shapes = self.rooms, None
        if rooms and rooms.shapes and (rooms.restricted or not rooms.drawn):
            shapes = rooms.shapes[split]
        return {key: value for key, value in settings.items() if value != {}} | {
            "version": AUDIO_VERSION,
            "heads": [self.receivers.head(name).identity for name in heads if name],
            "corpora": [(s.corpus.identity, s.groups[split]) for s in self.sounds if s.corpus],
            "shapes": shapes,
            "measured": self.measured
            and [(self.measured.rooms[r].identity, n) for r, n in self.measured.positions[split]],
        }

    def _factors(self, split: str) -> dict[str, object]:
        """What may be a list. The first two are balanced most closely."""
        recipe, source, noise = self.recipe, self.recipe.source, self.recipe.noise
        return {
            "azimuth_deg": self.measured.positions[split] if self.measured else source.azimuth_deg,
            "sound": list(range(len(recipe.sounds))),
            "snr_db": noise.snr_db if noise else math.inf,
            **(self.rooms.factors(split) if self.rooms else {}),
            "head": self.receivers.heads[split],
            "scale": self.receivers.scale,
            **{name: getattr(source, name) for name in _OF_THE_SOURCE},
            "level_db": _LEVEL_DB if source.level_db is None else source.level_db,
            "amplitude": source.amplitude or 1.0,
            "onset_s": source.onset_s,
            "level_ratio_db": source.level_ratio_db,
            "interferers": recipe.interferers.count if recipe.interferers else [0],
            "sir_db": recipe.interferers and recipe.interferers.sir_db,
            "tilt_db_per_octave": noise and noise.tilt_db_per_octave,
            "yaw_deg": recipe.receiver.yaw_deg,
            "turn_deg_s": recipe.receiver.turn_deg_s,
            **{f"hz{n}": supply.table.frequency_hz for n, supply in enumerate(self.sounds)},
            **dict(recipe.variety or {}),
        }

    def _batches(self, split: str, start: int, stop: int) -> Iterator[Columns]:
        size = _ROWS // (500 if self.recipe.moves else 4)
        for first in range(start, stop, size):
            yield self._columns(split, np.arange(first, min(first + size, stop), dtype=np.int64))

    def _columns(self, split: str, index: np.ndarray) -> Columns:
        sampler = Sampler(self.recipe.seed, split, index, self._factors(split))
        own = (
            "snr_db",
            "head",
            "scale",
            "level_db",
            "amplitude",
            "tilt_db_per_octave",
            "turn_deg_s",
        )
        columns = {"index": index, "key": seeds.keys(sampler.key("clip"), index)}
        columns |= {name: sampler.value(name) for name in own}
        if self.recipe.variety:
            columns |= {name: sampler.value(name) for name in Augmentation._fields}
        chosen, rooms = self.rooms.choose(sampler) if self.rooms else ({"room": index}, None)
        columns |= chosen | self._sources(sampler, chosen["room"], rooms)
        if self.measured:
            paths = np.zeros((len(index), 1, len(Path._fields)))
            paths[:, 0, 0] = self.measured.azimuths_deg(split)[sampler.levels["azimuth_deg"]]
            still = {"position_m": np.zeros((len(index), 3)), "yaw_deg": np.zeros(len(index))}
            return columns | still | {"paths": paths, "response": sampler.value("azimuth_deg")}
        view = self.description.field_of_view
        axis_deg = self.description.fold_axis_deg if view == "lateral" else None
        size_m = columns.get("room_size_m")
        placed = place(self.recipe, sampler, columns["present"], size_m, view == "front", axis_deg)
        return columns | placed._asdict()

    def _sources(self, sampler: Sampler, room: np.ndarray, rooms: int | None) -> Columns:
        """Columns shaped (clip, source): the targets first, then the interferers."""
        recipe, count = self.recipe, len(sampler.index)
        targets, own_sounds = max(recipe.source.count), len(recipe.sounds)
        slots = []
        for slot in range(targets + max(recipe.interferers.count if recipe.interferers else [0])):

            def uniform(name: str, slot: int = slot) -> np.ndarray:
                return seeds.uniforms(sampler.key(name, slot), sampler.index)

            if slot < targets:
                present, choices = slot < sampler.value("count"), range(own_sounds)
                ratio_db = sampler.value("level_ratio_db", uniform("ratio"))
            else:
                present = slot - targets < sampler.value("interferers")
                choices = range(own_sounds, len(self.sounds)) or range(own_sounds)
                ratio_db = -sampler.value("sir_db", uniform("ratio"))
            sound = spread(list(choices), uniform("sound")) if slot else sampler.value("sound")
            group, frequency_hz = np.zeros(count, np.int64), np.zeros(count)
            for n in choices:
                group = np.where(
                    sound == n, self.sounds[n].choose(sampler, room, rooms, slot), group
                )
                pitch = sampler.value(f"hz{n}", uniform("hz"))
                frequency_hz = np.where(sound == n, pitch, frequency_hz)
            onset_s = sampler.value("onset_s", uniform("onset"))
            arrival_s = _LATEST_ARRIVAL * recipe.clip_s * uniform("onset")
            slots.append((present, sound, group, frequency_hz, ratio_db, onset_s, arrival_s))
        names = ("present", "sound", "group", "frequency_hz", "ratio_db", "onset_s", "arrival_s")
        by_name = zip(names, zip(*slots, strict=True), strict=True)
        columns = {name: np.stack(values, axis=1) for name, values in by_name}
        chosen = columns["sound"], columns["group"], columns["present"]
        return columns | {"group": other_speakers(self.sounds, sampler.split, *chosen)}

    def _scene(self, split: str, row: dict[str, Any]) -> Scene:
        recipe, source = self.recipe, self.recipe.source
        first = self.sounds[row["sound"][0]]
        # An impulse shows the response as it is: from the moment of emission, at its own level.
        bare = first.corpus is None and first.table.kind == "impulse"
        emitters = []
        for slot in np.flatnonzero(row["present"]).tolist():
            sound = self.sounds[row["sound"][slot]].sound(
                recipe,
                split,
                row["group"][slot],
                slot,
                row["key"] + slot,
                row["frequency_hz"][slot],
            )
            timed = source.onset_s is not None
            onset_s = row["onset_s"][slot] if timed else 0.0 if bare else row["arrival_s"][slot]
            path, is_target = Path(*row["paths"][slot]), slot < max(source.count)
            emitters.append(
                Emitter(sound, path, onset_s, timed or bare, row["ratio_db"][slot], is_target)
            )
        room: Room | MeasuredResponse | None = None
        if self.rooms:
            room = self.rooms.room(tuple(row["room_size_m"]), row["walls"])
        elif self.measured:
            measured, n = self.measured.rooms[row["response"][0]], row["response"][1]
            facts = float(measured.distance_m[n]), float(measured.rt60_s)
            room = MeasuredResponse(measured.responses[n], int(measured.arrival[n]), *facts)
        physical = source.amplitude is not None or (bare and source.level_db is None)
        return Scene(
            key=row["key"],
            samples=recipe.samples,
            receiver=self.receivers.receiver(row["head"], row["scale"]),
            room=room,
            pose=Pose(np.array(row["position_m"]), row["yaw_deg"]),
            turn_deg_s=row["turn_deg_s"],
            emitters=tuple(emitters),
            level_db=math.nan if physical else row["level_db"],
            amplitude=row["amplitude"],
            snr_db=row["snr_db"],
            tilt_db_per_octave=row["tilt_db_per_octave"],
            variation=Augmentation(*map(row.__getitem__, Augmentation._fields))
            if recipe.variety
            else None,
        )

    def _names(self, split: str, row: dict[str, Any]) -> dict[str, Any]:
        """The labels that say which clip, sound, head and room this is."""
        first = self.sounds[row["sound"][0]]
        labels = {
            "clip_id": f"{split}-{row['index']:06d}",
            "kind": first.table.kind,
            "group": first.label(split, row["group"][0]),
        }
        if any(supply.table.frequency_hz for supply in self.sounds):
            labels["frequency_hz"] = row["frequency_hz"][0]
        if row["head"] and not self.measured:
            labels["head"] = self.receivers.labels[row["head"]]
        if self.recipe.receiver.scale != 1:
            labels["head_scale"] = row["scale"]
        if self.rooms:
            labels["room"] = self.rooms.label(split, row["room"])
        elif self.measured:
            labels["room"] = self.measured.rooms[row["response"][0]].name
        return labels
