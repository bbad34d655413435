"""Synthetic instruments: band-limited wavetables with envelopes, and drums."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit

from sslbench.core import seeds
from sslbench.sounds.resonators import strike

VARIANTS = 8  # timbres of each instrument

_BITS = 11
_SIZE = 2**_BITS
_HARMONICS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 22, 27, 33, 40, 50, 64, 80, 100)
_TABLE_FOR = [max((h for h in _HARMONICS if h <= n), default=0) for n in range(_HARMONICS[-1] + 1)]
_BLOCK_S = 0.004


@dataclass(frozen=True)
class Layer:
    """A harmonic tone; a note is the sum of its instrument's layers.

    The harmonics are level up to number `knee`, then fall as their number to the power `-slope`.
    """

    knee: float
    slope: float
    decay_s: float
    gain: float = 1.0
    ratio: float = 1.0  # to the note's frequency
    even: float = 1.0  # the gain of even harmonics


@dataclass(frozen=True)
class Instrument:
    """`lowest` is a MIDI note number, and `vibrato` a share of the frequency."""

    lowest: int
    attack_s: float
    release_s: float
    layers: tuple[Layer, ...]
    vibrato: float = 0.0
    breath: float = 0.0


_HELD, _PURE = 30.0, 40.0
INSTRUMENTS = {
    "piano": Instrument(52, 0.003, 0.04, (Layer(2, 2.6, 0.7), Layer(5, 2.2, 0.12, 0.6, 1.002))),
    "guitar": Instrument(48, 0.002, 0.05, (Layer(2, 2.0, 0.45), Layer(7, 1.5, 0.06, 0.6))),
    "harpsichord": Instrument(53, 0.002, 0.03, (Layer(5, 1.3, 0.3, 0.8),)),
    "pizzicato": Instrument(
        50, 0.005, 0.05, (Layer(1.5, 2.2, 0.12, 1.4), Layer(5, 1.8, 0.03, 0.5))
    ),
    "marimba": Instrument(
        57, 0.002, 0.08, (Layer(1, _PURE, 0.2, 1.4), Layer(1, 3, 0.05, 0.6, 3.93))
    ),
    "bell": Instrument(67, 0.002, 0.12, (Layer(1, 5, 0.6), Layer(1, 2, 0.18, 0.45, 2.76, 0.5))),
    "organ": Instrument(53, 0.015, 0.02, (Layer(2, 1.9, _HELD, 0.6, even=1.4),)),
    "strings": Instrument(
        53, 0.06, 0.05, (Layer(3, 1.5, _HELD, 0.5), Layer(4, 1.7, _HELD, 0.4, 1.005)), 0.006
    ),
    "violin": Instrument(62, 0.04, 0.03, (Layer(4, 1.6, _HELD, 0.7),), 0.011, 0.015),
    "flute": Instrument(65, 0.04, 0.025, (Layer(1.3, 2.8, _HELD, 0.7),), 0.005, 0.03),
    "clarinet": Instrument(53, 0.025, 0.02, (Layer(3, 2.4, _HELD, 0.7, even=0.15),), 0.001, 0.01),
    "trumpet": Instrument(56, 0.02, 0.02, (Layer(5, 3.2, 2.0, 0.7),), 0.003, 0.008),
    "saxophone": Instrument(50, 0.025, 0.02, (Layer(4, 1.8, 3.0, 0.7),), 0.007, 0.02),
    "singer": Instrument(55, 0.05, 0.04, (Layer(2, 2.1, _HELD, 0.7),), 0.025, 0.02),
    "synthesiser": Instrument(55, 0.005, 0.02, (Layer(1, 1.1, 0.8, 0.7),)),
    "plucked bass": Instrument(31, 0.006, 0.02, (Layer(2, 2.3, 0.5, 1.2),)),
    "bowed bass": Instrument(36, 0.04, 0.03, (Layer(3, 1.7, _HELD, 0.7),), 0.004),
}

# Three resonators and an envelope, as `strike` takes them.
_STROKES = {
    "kick": (((90, 80, 1.5), (900, 1500, 0.15), (3000, 3000, 0.1)), (3e-4, 0.004, 0.01, 0.1)),
    "snare": (((240, 150, 1), (1800, 2500, 0.4), (6000, 7000, 0.2)), (3e-4, 0.015, 0.04, 0.5)),
    "tom": (((200, 120, 1.5), (700, 700, 0.4), (3000, 3000, 0.1)), (3e-4, 0.008, 0.02, 0.2)),
    "hat": (((4200, 2000, 0.05), (7500, 3500, 0.12), (11e3, 6e3, 0.1)), (2e-4, 0.008, 0.02, 0.5)),
    "ride": (((3300, 500, 0.08), (5600, 2500, 0.06), (9e3, 7e3, 0.05)), (2e-4, 0.01, 0.09, 0.5)),
    "shaker": (((3e3, 2e3, 0.06), (6e3, 3e3, 0.12), (9e3, 6e3, 0.08)), (6e-3, 0.015, 0.02, 0.3)),
    "block": (((1100, 90, 4), (2300, 250, 2), (4500, 3000, 0.3)), (1e-4, 0.0015, 0.01, 0.03)),
}
_DRUMHEADS = {"kick": (58, 0.07), "snare": (190, 0.03), "tom": (125, 0.08)}  # Hz, and decay in s
_SINE = np.sin(2 * np.pi * np.arange(_SIZE + 1) / _SIZE).astype(np.float32)


class Player:
    """Adds notes and drum strokes to `sound`. Times are in seconds from its first sample."""

    def __init__(self, sound: np.ndarray, rate: float, clip: seeds.Draws) -> None:
        self.sound, self.rate, self.clip = sound, rate, clip
        self._noise = np.empty(0, np.float32)

    def note(
        self, name: str, variant: int, pitch: float, start_s: float, held_s: float, level: float
    ) -> None:
        """Play the MIDI note `pitch`, which may be fractional."""
        instrument, rate = INSTRUMENTS[name], self.rate
        attack_s, release_s, vibrato = instrument.attack_s, instrument.release_s, instrument.vibrato
        if start_s * rate >= len(self.sound) or start_s + held_s + 5 * release_s < 0:
            return
        frequency = 440 * 2 ** ((pitch - 69) / 12)
        while frequency > 0.4 * rate:
            frequency /= 2
        phase = self.clip.uniform()
        for place, layer in enumerate(instrument.layers):
            tone = frequency * layer.ratio
            harmonics = int(min(0.49 * rate, 20_000) / (tone * (1 + vibrato)))
            if harmonics:
                table = _table(name, place, variant, _TABLE_FOR[min(harmonics, _HARMONICS[-1])])
                envelope = (start_s, attack_s, layer.decay_s, held_s, release_s)
                wobble = (vibrato, 4.5 + 2 * phase + place, 0.0)
                _play(self.sound, table, rate, tone, level * layer.gain, phase, envelope, wobble)
        if instrument.breath:
            modes = ((frequency, 200.0, 2.0), (2500.0, 2500.0, 1.0), (7000.0, 7000.0, 0.4))
            self._strike(start_s, level * instrument.breath, modes, (0.01, 0.03, 0.05, 0.6))

    def drum(self, name: str, tuning: float, start_s: float, level: float) -> None:
        """Strike a drum whose frequencies are scaled by `tuning`."""
        modes, envelope = _STROKES[name]
        tuned = tuple([(f * tuning, b * tuning, float(g)) for f, b, g in modes])
        self._strike(start_s, level, tuned, envelope)
        if name in _DRUMHEADS:
            head_hz, decay_s = _DRUMHEADS[name]
            shape, bend = (start_s, 0.002, decay_s, 1.0, 1.0), (0.0, 0.0, 0.6)
            _play(self.sound, _SINE, self.rate, head_hz * tuning, level, 0.0, shape, bend)

    def _strike(self, start_s: float, level: float, modes: tuple, envelope: tuple) -> None:
        start, length = int(start_s * self.rate), int(5 * envelope[2] * self.rate)
        if -length < start < len(self.sound):
            if not len(self._noise):
                self._noise = seeds.white(self.clip.key(), int(0.6 * self.rate))
            first = self.clip.integer(len(self._noise) - length)
            noise = self._noise[first : first + length]
            strike(self.sound, start, noise, self.rate, level, modes, envelope)


@cache
def _partials(name: str, place: int, variant: int) -> np.ndarray:
    """A layer's complex spectrum from DC upward. The lower variants are the duller."""
    layer, most = INSTRUMENTS[name].layers[place], _HARMONICS[-1]
    draws = seeds.uniforms(seeds.key(name, place, variant), np.arange(2 * most + 2))
    knee, slope = layer.knee * (0.75 + 0.6 * draws[-1]), layer.slope * (0.85 + 0.3 * draws[-2])
    above = np.arange(1, most + 1) / knee
    sizes = (1 + above**4) ** (-slope / 4) * 3 ** draws[:most]
    sizes /= 1 + (above / (2 * 1.4**variant)) ** 3
    sizes[1::2] *= layer.even
    return np.append(0, sizes / np.linalg.norm(sizes) * np.exp(2j * np.pi * draws[most:-2]))


@cache  # of a few thousand tables at most
def _table(name: str, place: int, variant: int, harmonics: int) -> np.ndarray:
    """One period of a layer with its first `harmonics` only, and the first sample again."""
    period = np.fft.irfft(_partials(name, place, variant)[: harmonics + 1], _SIZE) * (_SIZE / 2)
    return np.append(period, period[0]).astype(np.float32)


@njit(cache=True, fastmath={"contract"})
def _play(
    sound: np.ndarray,
    table: np.ndarray,
    rate: float,
    frequency: float,
    level: float,
    phase: float,
    envelope: tuple,
    wobble: tuple,
) -> None:
    """Add a tone read from `table`, starting `phase` periods in.

    `envelope` holds the start, attack, decay, time held and release in seconds. `wobble` holds the
    vibrato's depth and its rate in Hz, and how much higher the tone starts than it ends.
    """
    start_s, attack_s, decay_s, held_s, release_s = envelope
    depth, speed_hz, bend = wobble
    block = int(min(_BLOCK_S, attack_s) * rate)
    start = int(start_s * rate)
    # The tone ends, on a ramp to zero, once it has fallen by 43 dB.
    stop = start + int(min(5 * decay_s, held_s + 5 * release_s) * rate)
    seconds = block / rate
    swing, angle = 1.0 + 0j, 2 * math.pi * speed_hz * seconds
    turn = complex(math.cos(angle), math.sin(angle))
    decay, release = math.exp(-seconds / decay_s), math.exp(-seconds / release_s)
    settle = math.exp(-seconds / 0.02)
    gain = 0.0
    for begin in range(start, min(stop, len(sound)), block):
        age_s = (begin + block - start) / rate
        level *= decay * release if age_s > held_s else decay
        swing, bend = swing * turn, bend * settle
        goal = level * min(1.0, age_s / attack_s) * (1 + 8 * depth * swing.real)
        if begin + block >= stop:
            goal = 0.0
        step = frequency * (1 + depth * swing.imag + bend) / rate
        skip = max(0, -begin)
        part = sound[begin + skip : max(0, begin + block)]
        # The phase is held in 32 bits, whose highest index the table.
        place, stride = np.uint32((phase + skip * step) % 1 * 2**32), np.uint32(step * 2**32)
        slope = np.float32((goal - gain) / block)
        now = np.float32(gain + skip * slope)
        for n in range(len(part)):
            index = np.uint32(place >> np.uint32(32 - _BITS))
            share = np.float32(np.int32(place & np.uint32(2 ** (32 - _BITS) - 1)))
            low, high = table[index], table[np.uint32(index + np.uint32(1))]
            part[n] += now * (low + (high - low) * share * np.float32(2.0 ** (_BITS - 32)))
            now += slope
            place = np.uint32(place + stride)
        gain, phase = goal, (phase + block * step) % 1
