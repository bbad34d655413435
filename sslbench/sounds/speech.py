"""Synthetic speech: glottal pulses and noise through moving formants, in nonsense syllables."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numba import njit

from sslbench.core import seeds
from sslbench.sounds.phones import INDEX, SHAPES, VOWELS
from sslbench.sounds.resonators import articulate

_ONSETS = (*"mnnlrwyvzssfhpttkbddg---", "sh")  # "-" is none
_CODAS = (*"mnnlrvzssfttkd", "ng", "sh")
_PLOSIVES = {"p": "p", "t": "t", "k": "k", "b": "p", "d": "t", "g": "k"}  # and the burst of each
_SIBILANTS = ("s", "sh", "f")
_CLEAR = 0.5  # the least level of the syllable at the anchor; the loudest is 1.3

_TAPS, _PHASES = 32, 64
_TIMES = np.arange(_TAPS) - (_TAPS // 2 - 1) - np.arange(_PHASES + 1)[:, None] / _PHASES
_PULSES = 0.9 * np.sinc(0.9 * _TIMES) * np.cos(np.pi * _TIMES / _TAPS) ** 2
"""A band-limited pulse at each fraction of a sample, (phase, tap)."""


@dataclass(frozen=True)
class Voice:
    """What stays the same in all that one speaker says."""

    pitch_hz: float
    melody: float  # how far the pitch moves, in octaves
    pace: float  # a factor on all durations
    jitter: float
    soft_hz: float  # above this the glottal spectrum falls by a further 6 dB an octave
    tract: np.ndarray  # factors on the phones' shapes, (4, 7)


@lru_cache(maxsize=4096)
def voice(group: int) -> Voice:
    """The voice of a group: from a low, long tract to a child's high, short one."""
    draw = seeds.Draws(group).uniform
    size = draw()
    pitch_hz = 88 * 3 ** (0.85 * size + draw(0, 0.15))
    scale = 0.92 + 0.28 * size + draw(-0.04, 0.06)
    frequencies = scale * np.array([1, *(draw(1 - d, 1 + d) for d in (0.04,) * 3 + (0.08,) * 3)])
    frequencies[0] = pitch_hz * draw(1.0, 1.4) / SHAPES[0, 0, 0]
    brightness_db = draw(-6, 6) * np.array([-0.5, 0, 0.5, 0.8, 1, 1, 1])
    gains = 10 ** ((brightness_db + [draw(-3, 3) for _ in range(7)]) / 20)
    breathiness = draw(0.6, 1.6)
    bandwidths = np.full(7, scale * (0.55 + 0.4 * breathiness))
    tract = np.array([frequencies, bandwidths, gains, gains**0.5])
    tract[3] *= breathiness * 10 ** draw(-0.2, 0.2)
    melody, pace, jitter = draw(0.15, 0.55), draw(0.8, 1.25), draw(0.004, 0.02)
    return Voice(pitch_hz, melody, pace, jitter, 500 * 6 ** draw(), tract)


class _Utterance:
    """A growing list of knots: (time in s, phone, level, pitch in octaves, shift of formants)."""

    def __init__(self, speaker: Voice, clip: seeds.Draws) -> None:
        self.speaker, self.clip = speaker, clip
        self.pace = speaker.pace * clip.uniform(0.88, 1.12)
        self.time_s, self.level, self.pitch, self.shift = 0.0, 1.0, 0.0, 1.0
        self.knots: list[float] = []
        self.phrase = 3 + clip.integer(10)
        self.place = clip.integer(self.phrase)
        self.reach("silence", 0.0)

    def reach(self, phone: str, after_s: float, level: float = 1.0) -> None:
        self.time_s += after_s
        self.knots += (self.time_s, INDEX[phone], self.level * level, self.pitch, self.shift)

    def syllable(self) -> tuple[float, float]:
        """Say one syllable, and return when its vowel is reached and how long that is held."""
        draw, choose = self.clip.uniform, self.clip.choice
        if self.place == self.phrase:
            self.reach("silence", 0.06)
            self.reach("silence", draw(0.08, 0.55))
            self.phrase, self.place = 3 + self.clip.integer(10), 0
        self.place += 1
        stress, progress = draw(), self.place / self.phrase
        self.level = (0.25 + stress * stress) * (1.1 - 0.45 * progress)
        self.shift = draw(0.95, 1.05)
        self.consonant(choose(_ONSETS))

        vowel = choose(VOWELS) if stress > 0.2 else choose(("schwa", "hid"))
        drawl_s = 0.07 if progress == 1 else 0.0  # a phrase's last vowel is longer
        held_s = self.pace * (0.035 + 0.1 * stress * draw(0.5, 1.3) + drawl_s)
        self.pitch = self.speaker.melody * (stress - progress + draw(-0.2, 0.2))
        self.reach(vowel, 0.035 * self.pace)
        start_s = self.time_s
        self.pitch += self.speaker.melody * draw(-0.55, 0.35)
        self.shift = draw(0.95, 1.05)
        self.reach(choose(VOWELS) if held_s > 0.08 and draw() < 0.5 else vowel, held_s, 0.7)
        if draw() < 0.45:
            self.consonant(choose(_CODAS))
        return start_s, held_s

    def consonant(self, name: str) -> None:
        length_s = self.pace * self.clip.uniform(0.03, 0.06)
        if name in _PLOSIVES:
            burst = _PLOSIVES[name]
            closure, level = ("silence", 1.0) if name == burst else ("voice bar", 0.6)
            self.reach(closure, 0.025)
            self.reach(closure, 0.8 * length_s, 0.5)
            self.reach(burst, 0.001, 1.5 * level)
            self.reach(burst, 0.012, 0.4 * level)
            if name == burst:
                self.reach("h", 0.5 * length_s, 0.7)
        elif name != "-":
            self.reach(name, 0.035 * self.pace)
            self.reach(name, length_s * (1.5 if name in _SIBILANTS else 0.8))


def add_speech(sound: np.ndarray, group: int, clip: seeds.Draws, rate: float, before: int) -> None:
    """Fill silent `sound` with an utterance that is early in a loud vowel at index `before`."""
    speaker = voice(group)
    utterance = _Utterance(speaker, clip)
    start_s, held_s = utterance.syllable()
    while start_s < before / rate or utterance.level < _CLEAR:
        start_s, held_s = utterance.syllable()
    origin_s = start_s + clip.uniform(-0.005, 0.3 * held_s) - before / rate
    while utterance.time_s <= origin_s + len(sound) / rate:
        utterance.syllable()

    times_s, phones, levels, pitches, shifts = np.array(utterance.knots).reshape(-1, 5).T
    knots = np.ceil((times_s - origin_s) * rate).astype(np.int64)
    knots[0] = min(knots[0], 0)
    shapes = SHAPES[phones.astype(np.intp)] * speaker.tract
    shapes[:, 0, 1:4] *= shifts[:, None]
    shapes[:, 2:] *= levels[:, None, None]
    # The formants win back most of what the soft source loses, but the valleys and the top do not.
    shapes[:, 2, 1:5] *= (1 + (shapes[:, 0, 1:5] / speaker.soft_hz) ** 2) ** 0.3
    shapes[:, 3] *= 0.35 * math.sqrt(rate / 16_000)  # the same noise density at every rate
    periods = rate / speaker.pitch_hz * np.exp2(-pitches)
    # Enough draws for the pulses come first, so that they are the same at every rate.
    spare = 2 * int(len(sound) / rate * 1000 + 2)
    noise = seeds.white(clip.key(), spare + len(sound))
    _add_pulses(sound, rate, knots, periods, speaker.jitter, noise[:spare], _PULSES)
    articulate(sound, noise[spare:], rate, speaker.soft_hz, knots, shapes)


@njit(cache=True, fastmath={"contract"})
def _add_pulses(
    sound: np.ndarray,
    rate: float,
    knots: np.ndarray,
    periods: np.ndarray,
    jitter: float,
    draws: np.ndarray,
    pulses: np.ndarray,
) -> None:
    """Add glottal closures, whose period in samples is given at the knots.

    Each is a continuous function of its time, so rounding cannot move one by a sample.
    """
    time, k = 0.001 * rate, 0
    for draw in range(0, len(draws), 2):
        if time >= len(sound):
            break
        while k < len(knots) - 2 and knots[k + 1] <= time:
            k += 1
        share = (time - knots[k]) / max(1, knots[k + 1] - knots[k])
        period = periods[k] + share * (periods[k + 1] - periods[k])
        height = math.sqrt(period * rate) * 0.012 * (1 + 4 * jitter * draws[draw])
        first, place = int(time) - (_TAPS // 2 - 1), (time - int(time)) * _PHASES
        row, part = int(place), place - int(place)
        for tap in range(max(0, -first), min(_TAPS, len(sound) - first)):
            value = pulses[row, tap] + part * (pulses[row + 1, tap] - pulses[row, tap])
            sound[first + tap] += height * value
        time += period * (1 + jitter * draws[draw + 1])
