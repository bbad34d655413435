"""Background noise. A new kind is a class, a member of `Noise` and a case in `draw_noise`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from typing import TypeAlias

import numpy as np

from sslbench.acoustics import diffuse
from sslbench.acoustics.filters import convolve
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.acoustics.rooms.room import Room
from sslbench.core import seeds
from sslbench.corpora.measured_rooms import RoomResponses
from sslbench.simulation.noise_sets import NoiseFiles, NoiseSet, Talkers
from sslbench.simulation.sampling import Sampler, shuffled_cycle
from sslbench.simulation.spaces import Space
from sslbench.sounds.activity import active_power
from sslbench.sounds.corpus import Corpus
from sslbench.sounds.synthetic import generate

_PLACES = 8  # from which a recording is played in a measured room
_BUILD_UP_S = 0.4  # of noise before the clip, at most, whose reverberation reaches into it
_RISE = 64  # taps kept before a measured direct sound; the wait before them is dropped
_VOICES = 64  # built in, for each split's babble
_SPARE = 2**16  # samples that a built-in voice says beyond a clip, so that clips differ
_LONGEST_CACHED = 2**17
_PAUSE = 0.01  # the amplitude below which a built-in voice is silent

Talker: TypeAlias = tuple[Corpus, str] | int  # a group of a corpus, or a built-in voice's key


@dataclass(frozen=True)
class SteadyNoise:
    """Diffuse noise whose spectrum is flat to 100 Hz and tilts above."""

    snr_db: float
    tilt_db_per_octave: float

    def heard(self, receiver: ReceiverTables, room: Space, samples: int, key: int) -> np.ndarray:
        """The noise at the receiver, float32 (channel, sample). The mix sets its level."""
        tilt = self.tilt_db_per_octave
        return diffuse.background(receiver, key, samples, tilt, _dimensions(room))


@dataclass(frozen=True)
class RecordedNoise:
    """A passage from the group `name` of the user's recordings, arriving from all round."""

    snr_db: float
    corpus: Corpus
    name: str
    measured: RoomResponses | None

    def heard(self, receiver: ReceiverTables, room: Space, samples: int, key: int) -> np.ndarray:
        """The noise at the receiver, float32 (channel, sample). The mix sets its level."""
        draws, rate = seeds.Draws(key), receiver.sample_rate
        sound = self.corpus.passage(self.name, draws, rate, samples)
        if len(sound) < samples:  # a lossy file's header may count the encoder's padding
            sound = np.pad(sound, (0, samples - len(sound)), "symmetric")
        if self.measured is None:
            return diffuse.field_of(sound, receiver, draws.key(), _dimensions(room))
        sound = np.pad(sound, (_build_up(self.measured, rate), 0), "symmetric")
        sounds = diffuse.incoherent_copies(sound, _PLACES, rate, draws.key())
        return _played_in(self.measured, sounds, samples, draws)


@dataclass(frozen=True)
class Babble:
    """Equally loud talkers all round."""

    snr_db: float
    talkers: tuple[Talker, ...]
    measured: RoomResponses | None

    def heard(self, receiver: ReceiverTables, room: Space, samples: int, key: int) -> np.ndarray:
        """The noise at the receiver, float32 (channel, sample). The mix sets its level."""
        draws, rate = seeds.Draws(key), receiver.sample_rate
        length = samples + (_build_up(self.measured, rate) if self.measured else 0)
        sounds = np.stack([_talk(talker, draws.key(), rate, length) for talker in self.talkers])
        if self.measured is None:
            return diffuse.field_of(sounds.sum(axis=0), receiver, draws.key(), _dimensions(room))
        return _played_in(self.measured, sounds, samples, draws)


Noise: TypeAlias = SteadyNoise | RecordedNoise | Babble  # every kind has `snr_db` and `heard`


def draw_noise(
    material: NoiseSet,
    sampler: Sampler,
    speakers: Iterator[set[str]],
    measured: Iterator[RoomResponses | None],
) -> Iterator[Noise | None]:
    """Each clip's noise: None where its SNR is infinite.

    `speakers` holds the labels of each clip's own groups, and `measured` its room if it is one.
    """
    files, talkers = material
    for snr_db, tilt, name, babble, room in zip(
        sampler.value("snr_db").tolist(),
        sampler.value("tilt_db_per_octave").tolist(),
        noise_names(files, sampler) if files else repeat(""),
        _draw_talkers(talkers, sampler, speakers) if talkers else repeat(()),
        measured,
        strict=False,
    ):
        if snr_db == math.inf:
            yield None
        elif babble:
            yield Babble(snr_db, babble, room)
        elif files:
            yield RecordedNoise(snr_db, files.corpus, name, room)
        else:
            yield SteadyNoise(snr_db, tilt)


def noise_names(files: NoiseFiles, sampler: Sampler) -> list[str]:
    """The group of each clip's recording, or "babble" where it has that instead."""
    names = np.array(files.groups[sampler.split])
    chosen = names[shuffled_cycle(sampler.key("noise"), sampler.index, len(names))]
    return list(np.where(sampler.value("babble") > 0, "babble", chosen).tolist())


def _draw_talkers(
    talkers: Talkers, sampler: Sampler, speakers: Iterator[set[str]]
) -> Iterator[tuple[Talker, ...]]:
    """Each clip's talkers: all different, as far as the split has others than the clip's own."""
    everyone: list[tuple[str, Talker]]
    if talkers.speakers:
        everyone = list(talkers.speakers[sampler.split].items())
    else:
        everyone = [("", sampler.key("babble voice", number)) for number in range(_VOICES)]
    keys, counts = seeds.keys(sampler.key("babble"), sampler.index), sampler.value("babble")
    for key, count, own in zip(keys.tolist(), counts.tolist(), speakers, strict=True):
        order = seeds.permutation(key, len(everyone))[: count + len(own)].tolist()
        others = [everyone[n][1] for n in order if everyone[n][0] not in own]
        yield tuple(others[n % len(others)] for n in range(count))


def _talk(talker: Talker, key: int, rate: int, length: int) -> np.ndarray:
    """`length` samples of one talker, who goes on to another file where one ends."""
    draws = seeds.Draws(key)
    if isinstance(talker, int):
        say = _monologue if length <= _LONGEST_CACHED else _monologue.__wrapped__
        speech = say(talker, rate, length + _SPARE)
        start = draws.integer(_SPARE)
        in_a_pause = np.abs(speech[start : start + length : 16]).max() < _PAUSE
        return speech[:length] if in_a_pause else speech[start : start + length]
    corpus, name = talker
    passages, left = [], length
    while left > 0:
        passages.append(corpus.passage(name, draws, rate, max(left, rate // 10)))
        left -= len(passages[-1])
    return np.concatenate(passages)[:length]


@lru_cache(maxsize=2 * _VOICES)
def _monologue(voice: int, rate: int, length: int) -> np.ndarray:
    """Speech of unit active power that begins with a loud vowel."""
    sound = generate("speech", voice, 0, rate, 0, length)
    return sound / np.float32(math.sqrt(active_power(sound, rate)))


def _played_in(
    room: RoomResponses, sounds: np.ndarray, samples: int, draws: seeds.Draws
) -> np.ndarray:
    """The last `samples` of `sounds` (source, sample), from places spread over the room."""
    spacing = len(room.responses) / len(sounds)
    places = ((draws.uniform() + np.arange(len(sounds))) * spacing).astype(int)
    heard = np.zeros((room.responses.shape[1], samples), np.float32)
    for sound, place in zip(sounds, places, strict=True):
        response = room.responses[place, :, max(0, room.arrival[place] - _RISE) :]
        heard += convolve(sound, response, len(sound) - samples, samples)
    return heard


def _build_up(room: RoomResponses, rate: int) -> int:
    return min(room.responses.shape[2], round(_BUILD_UP_S * rate))


def _dimensions(room: Space) -> int:
    return len(room.size_m) if isinstance(room, Room) else 3
