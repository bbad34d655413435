"""The plan of a simulated dataset: every random choice, as a function of seed, split and index."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, repeat
from typing import Any, NamedTuple

import numpy as np
import xxhash

from sslbench.acoustics.receivers import direct
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.acoustics.rooms.room import Pose
from sslbench.core.errors import UserError
from sslbench.corpora.measured_rooms import RoomResponses
from sslbench.dataset.manifest import Description, Member
from sslbench.dataset.plan import Clip
from sslbench.recipe.fields import Range
from sslbench.recipe.schema import Recipe
from sslbench.simulation import labelling
from sslbench.simulation.augmentation import draw_augmentation
from sslbench.simulation.keeping import kept_signals
from sslbench.simulation.measured_sets import MeasuredRoomSet
from sslbench.simulation.noise import draw_noise, noise_names
from sslbench.simulation.noise_sets import NoiseSet
from sslbench.simulation.pairing import paired_values, swept_labels
from sslbench.simulation.placement import Placement, place, place_as_measured
from sslbench.simulation.receiver_sets import ReceiverSet
from sslbench.simulation.render import render
from sslbench.simulation.revisions import audio_revisions
from sslbench.simulation.room_sets import RoomSet
from sslbench.simulation.sampling import Sampler, each
from sslbench.simulation.scene import Scene
from sslbench.simulation.sound_sets import SoundSet
from sslbench.simulation.sources import Cast, draw_cast, draw_emitters
from sslbench.simulation.spaces import Spaces, free_field, measured_spaces, simulated_spaces

_LEVEL_DB = Range(min=-45, max=-25)
_ROWS = 2**17  # clips times moments planned at once
_OF_THE_SOURCE = ("distance_m", "elevation_deg", "path", "speed_m_s", "heading_deg", "count")


class _Batch(NamedTuple):
    """The choices for some clips that depend on one another, and so can be refused."""

    sampler: Sampler
    spaces: Spaces
    cast: Cast
    placement: Placement


@dataclass(frozen=True)
class Simulation:
    """A `Plan` for sounds played in free field, in simulated rooms or in measured ones."""

    recipe: Recipe
    description: Description
    sounds: list[SoundSet]
    receivers: ReceiverSet
    rooms: RoomSet | None
    measured: MeasuredRoomSet | None
    noise: NoiseSet
    endless = True

    @property
    def sizes(self) -> Mapping[str, int]:
        return self.recipe.splits.sizes

    def responses(self) -> np.ndarray:
        """The known receiver's responses round the horizon: (360, channel, tap)."""
        return direct.steering(self.tables(), direct.HORIZON)

    def tables(self) -> ReceiverTables:
        """The known receiver over the whole sphere."""
        return self.receivers.typical()

    def fingerprint(self, split: str) -> str:
        """A hash of the split's settings and scenes. Raises UserError for impossible scenes."""
        settings = json.dumps(self._settings(split), sort_keys=True)
        hashes: dict[int, xxhash.xxh3_128] = defaultdict(xxhash.xxh3_128)
        for batch in self._batches(split, 0, self.sizes[split]):
            # Places are rounded, as sines and cosines differ in their last bit between machines.
            places = [np.rint(column * 1e4) for column in batch.placement]
            for number, column in enumerate([batch.sampler.clip_keys, batch.cast.group, *places]):
                hashes[number].update(column.astype("<i8").tobytes())
        digests = b"".join(column.digest() for column in hashes.values())
        return xxhash.xxh3_128_hexdigest(settings.encode() + digests)

    def members(self, split: str) -> list[Member]:
        members = [m for sounds in self.sounds for m in sounds.members(self.recipe.seed, split)]
        for part in self.noise.parts:
            members += part.members(self.recipe.seed, split)
        if self.measured:  # the head is then part of the rooms' responses
            return members + self.measured.members(split)
        if self.rooms:
            members += self.rooms.members(self.recipe.seed, split)
        return members + [self.receivers.member(n) for n in self.receivers.heads[split] if n]

    def clips(self, split: str, start: int, stop: int) -> Iterator[Clip]:
        for scene, labels in self.scenes(split, start, stop):
            rendered = render(scene)
            labels |= labelling.heard(self.recipe, scene, rendered)
            yield Clip(rendered.audio, labels, kept_signals(self.recipe, scene, rendered))

    def scenes(self, split: str, start: int, stop: int) -> Iterator[tuple[Scene, dict[str, Any]]]:
        """Each scene, with the labels that are known before it is rendered."""
        for batch in self._batches(split, start, stop):
            clips = batch.sampler.clips.tolist()
            rows = zip(clips, self._scenes(batch), self._names(batch), strict=False)
            for index, scene, names in islice(rows, max(0, start - clips[0]), stop - clips[0]):
                sound = scene.emitters[0].sound
                labels: dict[str, Any] = {"clip_id": f"{split}-{index:06d}"}
                labels |= {"kind": sound.table.kind, "group": sound.label}
                if any(sounds.table.frequency_hz for sounds in self.sounds):
                    labels["frequency_hz"] = sound.frequency_hz
                yield scene, labels | names | labelling.planned(self.recipe, scene)

    def _settings(self, split: str) -> dict[str, Any]:
        """All that decides a split's audio and scoring, with files named by what they hold."""
        files = {"__all__": {"files"}}
        aside: Any = dict.fromkeys(
            ("name", "splits", "credits", "download", "measured_rooms", "leave_out"), True
        )
        aside |= {"sounds": files, "interferers": {"sounds": files}, "receiver": {"head"}}
        aside["noise"] = {"files"}
        aside["near_field"] = True  # it counts by its revision, where it changes the audio
        heads = self.receivers.heads[split]
        settings = self.recipe.model_dump(mode="json", exclude_defaults=True, exclude=aside)
        settings["revisions"] = audio_revisions(self.recipe)
        if self.noise.parts:
            settings["noise_from"] = [part.identity(split) for part in self.noise.parts]
        rooms, shapes = self.rooms, None
        if rooms and rooms.shapes and (rooms.restricted or not rooms.drawn):
            shapes = rooms.shapes[split]
        measured = None
        if self.measured:
            positions = self.measured.positions[split]
            measured = [(self.measured.rooms[room].identity, n) for room, n in positions]
        return {key: value for key, value in settings.items() if value != {}} | {
            "version": 1,  # of this hash; the renderer's are in "revisions"
            "heads": [self.receivers.head(name).identity for name in heads if name],
            "corpora": [(s.corpus.identity, s.groups[split]) for s in self.sounds if s.corpus],
            "shapes": shapes,
            "measured": measured,
        }

    def factors(self, split: str) -> dict[str, object]:
        """What may be a list, in the order of crossing. The first two are balanced most closely.

        The order decides the scenes, so it is fixed. A new key of `[source]`, `[noise]` or
        `[variety]` needs no line here: it comes last, under its own name.
        """
        recipe, source, noise = self.recipe, self.recipe.source, self.recipe.noise
        factors: dict[str, object] = {
            "azimuth_deg": self.measured.positions[split] if self.measured else source.azimuth_deg,
            "sound": list(range(len(recipe.sounds))),
            "snr_db": noise.snr_db if noise else math.inf,
            **(self.rooms.factors(split) if self.rooms else {}),
            "head": self.receivers.heads[split],
            "scale": self.receivers.scale,
            **{name: getattr(source, name) for name in _OF_THE_SOURCE},
            "level_db": _LEVEL_DB if source.level_db is None else source.level_db,
            "amplitude": 1.0 if source.amplitude is None else source.amplitude,
            "onset_s": source.onset_s,
            "level_ratio_db": source.level_ratio_db,
            "interferers": recipe.interferers.count if recipe.interferers else [0],
            "sir_db": recipe.interferers.sir_db if recipe.interferers else None,
            "tilt_db_per_octave": noise.tilt_db_per_octave if noise else None,
            "yaw_deg": recipe.receiver.yaw_deg,
            "turn_deg_s": recipe.receiver.turn_deg_s,
            **{f"hz{n}": sounds.table.frequency_hz for n, sounds in enumerate(self.sounds)},
        }
        for table in filter(None, (recipe.variety, source, noise)):
            factors |= {name: value for name, value in table if name not in factors}
        factors.pop("files", None)  # a list of patterns, not of choices
        return factors

    def _batches(self, split: str, start: int, stop: int) -> Iterator[_Batch]:
        """Batches of whole scenes, which may begin before `start` and end after `stop`."""
        factors = self.factors(split)
        paired = paired_values(self.recipe, factors)
        versions = math.prod(map(len, paired.values()))
        size = max(1, _ROWS // (500 if self.recipe.moves else 4) // versions**2) * versions
        start, stop = start - start % versions, stop + -stop % versions
        for first in range(start, stop, size):
            clips = np.arange(first, min(first + size, stop), dtype=np.int64)
            yield self._batch(Sampler(self.recipe.seed, split, clips, factors, paired))

    def _batch(self, sampler: Sampler) -> _Batch:
        if self.measured:
            position = sampler.levels["azimuth_deg"]
            spaces = measured_spaces(sampler, self.measured, position)
            cast = draw_cast(self.recipe, sampler, self.sounds, spaces)
            placement = place_as_measured(self.measured.azimuths_deg(sampler.split)[position])
        else:
            spaces = simulated_spaces(sampler, self.rooms) if self.rooms else free_field(sampler)
            cast = draw_cast(self.recipe, sampler, self.sounds, spaces)
            placement = place(self.recipe, self.description, sampler, cast.present, spaces.size_m)
        if sampler.paired and np.ptp(sampler.by_scene(placement.position_m[:, None]), axis=1).any():
            raise UserError(
                f"paired: {' or '.join(self.recipe.paired)} would move the receiver within a "
                "scene. Fix its place with receiver.position_m or receiver.centred."
            )
        return _Batch(sampler, spaces, cast, placement)

    def _scenes(self, batch: _Batch) -> Iterator[Scene]:
        recipe, (sampler, spaces, cast, placement) = self.recipe, batch
        heads, scales = sampler.value("head").tolist(), sampler.value("scale").tolist()
        physical = np.full(len(sampler.index), recipe.source.amplitude is not None)
        if recipe.source.level_db is None:
            physical |= cast.bare
        return each(
            Scene,
            key=sampler.clip_keys,
            samples=repeat(recipe.samples),
            receiver=map(self.receivers.receiver, heads, scales),
            room=spaces.rooms,
            pose=map(Pose, placement.position_m, placement.yaw_deg.tolist()),
            turn_deg_s=sampler.value("turn_deg_s"),
            emitters=draw_emitters(recipe, sampler, self.sounds, cast, placement.paths),
            noise=draw_noise(self.noise, sampler, self._speakers(batch), self._measured(sampler)),
            augmentation=draw_augmentation(recipe.variety, sampler),
            level_db=np.where(physical, np.nan, sampler.value("level_db")),
            amplitude=sampler.value("amplitude"),
        )

    def _speakers(self, batch: _Batch) -> Iterator[set[str]]:
        """The labels of the groups of files that each clip's scene plays."""
        sampler, cast = batch.sampler, batch.cast
        sources = sampler.by_scene(np.stack([cast.present, cast.table, cast.group], axis=-1))
        for scene in sources.tolist():
            played = [(self.sounds[table], group) for present, table, group in scene if present]
            yield {own.groups[sampler.split][group][0] for own, group in played if own.corpus}

    def _measured(self, sampler: Sampler) -> Iterator[RoomResponses | None]:
        """Each clip's measured room, with all its responses."""
        if not self.measured:
            return repeat(None)
        rooms, positions = self.measured.rooms, self.measured.positions[sampler.split]
        return (rooms[positions[number][0]] for number in sampler.levels["azimuth_deg"])

    def _names(self, batch: _Batch) -> Iterator[dict[str, Any]]:
        """The labels that say which head, room, noise and paired values each scene has."""
        sampler = batch.sampler
        names: dict[str, Iterable[Any]] = {}
        if sampler.paired:
            names["scene"] = (f"{sampler.split}-scene-{number:06d}" for number in sampler.index)
            names["swept"] = swept_labels(self.recipe.paired, sampler, self.receivers.labels)
        if self.recipe.receiver.heads and not self.measured:
            names["head"] = (self.receivers.labels[head] for head in sampler.value("head"))
        if self.recipe.receiver.scale != 1:
            names["head_scale"] = sampler.value("scale")
        if self.noise.files:
            names["noise"] = noise_names(self.noise.files, sampler)
        if batch.spaces.names:
            names["room"] = batch.spaces.names
        return each(dict, **names) if names else repeat({})
