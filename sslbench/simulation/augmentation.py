"""What sets real sounds, heads and microphones apart from simulated ones, drawn for each clip."""

import math
from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np
import scipy.fft

from sslbench.acoustics.directivity import Aim, minimum_phase
from sslbench.acoustics.filters import convolve, fast_size
from sslbench.acoustics.receivers.tables import ReceiverTables
from sslbench.acoustics.response import aimed_paths
from sslbench.core import seeds
from sslbench.recipe.variety import VarietyTable
from sslbench.simulation.sampling import Sampler, each

_FILTER_S = 0.008
_KNOTS = 32  # of a random spectrum; they reach past any sample rate
_KNOT_HZ = 500 * (2 ** (np.arange(_KNOTS) / 3) - 1)  # a third of an octave apart at the top
_HEAD_HZ = 2000.0  # heads are much alike at wavelengths longer than they are wide
_LOW_PASS_ORDER = 24


class Augmentation(NamedTuple):
    """One clip's values of the recipe's `[variety]` table."""

    colour_db: float
    head_db: float
    head_delay_s: float
    ear_gain_db: float
    ear_delay_s: float
    ear_colour_db: float
    low_pass_hz: float
    sensor_snr_db: float
    clipping_db: float


def draw_augmentation(
    table: VarietyTable | None, sampler: Sampler
) -> Iterator[Augmentation | None]:
    """Each clip's values of the table, if there is one."""
    if table is None:
        return repeat(None)
    return each(Augmentation, **{name: sampler.value(name) for name in Augmentation._fields})


def coloured(sound: np.ndarray, augmentation: Augmentation, key: int, rate: int) -> np.ndarray:
    """A dry sound (sample,) through a random smooth filter."""
    if not augmentation.colour_db:
        return sound
    spectrum = _minimum_phase(augmentation.colour_db * _curves(key, 1), rate)
    return convolve(sound, np.fft.irfft(spectrum), 0, len(sound))[0]


def reshape_head(
    response: np.ndarray,
    receiver: ReceiverTables,
    source_m: np.ndarray,
    aim: Aim | None,
    augmentation: Augmentation,
    key: int,
) -> None:
    """Change the direct sound in `response` (channel, tap) to what another head might hear.

    `source_m` is in the head's frame. Reflections stay as they are: they come from all round, so
    that what one direction gains another loses.
    """
    if not (augmentation.head_db or augmentation.head_delay_s):
        return
    rate, sides = receiver.sample_rate, receiver.sides[:, None]
    leftward = source_m[1] / np.linalg.norm(source_m)
    curves = _curves(key, receiver.channels + 1)
    # Ears differ little in the median plane, and the one in the head's shadow differs most.
    own = 0.4 + np.maximum(-2 * sides * leftward, 0)
    spread_db = augmentation.head_db * _KNOT_HZ / (_KNOT_HZ + _HEAD_HZ)
    spectra = _minimum_phase(spread_db * (curves[0] + own * curves[1:]), rate)
    spectra *= _advance(sides * leftward * augmentation.head_delay_s, rate)
    (start,), (direct,) = aimed_paths(receiver, source_m[None], aim)
    place = response[:, start : start + direct.shape[1]]
    place += _Filters(spectra - 1)(direct)[:, : place.shape[1]]


class Microphones:
    """One clip's imperfect microphones. Audio is shaped (channel, sample) throughout."""

    def __init__(self, augmentation: Augmentation, receiver: ReceiverTables, key: int) -> None:
        rate, sides = receiver.sample_rate, receiver.sides[:, None]
        self.augmentation, self.key, self.rate = augmentation, key, rate
        gains_db = augmentation.ear_colour_db * _curves(key, receiver.channels)
        gains_db = gains_db + augmentation.ear_gain_db * sides
        low_pass = np.hypot(1, (_frequencies(rate) / augmentation.low_pass_hz) ** _LOW_PASS_ORDER)
        delays = _advance(sides * augmentation.ear_delay_s, rate)
        spectra = _minimum_phase(gains_db, rate) * delays / low_pass
        self._ideal = bool((spectra == 1).all())
        self._filters = _Filters(spectra)

    def filtered(self, audio: np.ndarray) -> np.ndarray:
        """Audio through each microphone's response."""
        return audio if self._ideal else self._filters(audio)

    def hiss(self, shape: tuple[int, ...], power: float) -> np.ndarray:
        """Their own white noise, `sensor_snr_db` below a sound whose filtered power is `power`."""
        hiss = seeds.white(seeds.key(self.key, "hiss"), math.prod(shape)).reshape(shape)
        power_gain = 1.0 if self._ideal else float(np.square(self.filtered(hiss)).mean())
        return hiss * math.sqrt(power / power_gain / 10 ** (self.augmentation.sensor_snr_db / 10))

    def limit(self, audio: np.ndarray) -> float:
        """The magnitude at which they clip this filtered audio."""
        return float(np.abs(audio).max()) / 10 ** (self.augmentation.clipping_db / 20)


def _curves(key: int, count: int) -> np.ndarray:
    """Random values (curve, knot) with a standard deviation of one."""
    return seeds.white(key, count * _KNOTS).reshape(count, _KNOTS)


def _frequencies(sample_rate: int) -> np.ndarray:
    return np.fft.rfftfreq(fast_size(round(2 * _FILTER_S * sample_rate)), 1 / sample_rate)


def _minimum_phase(gains_db: np.ndarray, sample_rate: int) -> np.ndarray:
    """The spectra (filter, bin) with least delay that have these gains (filter, knot)."""
    frequency = _frequencies(sample_rate)
    nepers = [np.interp(frequency, _KNOT_HZ, row) for row in gains_db * (math.log(10) / 20)]
    return minimum_phase(np.array(nepers))


def _advance(seconds: np.ndarray, sample_rate: int) -> np.ndarray:
    return np.exp(2j * np.pi * seconds * _frequencies(sample_rate))


class _Filters:
    """Call it to put each channel through its own filter, which may begin before time zero."""

    def __init__(self, spectra: np.ndarray) -> None:
        taps = np.fft.irfft(spectra).astype(np.float32)
        self._half = taps.shape[1] // 2
        self._taps = np.roll(taps, self._half, axis=1)
        self._by_size: dict[int, np.ndarray] = {}  # one clip's parts all need the same transform

    def __call__(self, audio: np.ndarray) -> np.ndarray:
        half, samples = self._half, audio.shape[1]
        size = fast_size(max(samples, half) + half)
        if size not in self._by_size:
            self._by_size[size] = scipy.fft.rfft(self._taps, size)
        product = scipy.fft.rfft(audio, size) * self._by_size[size]
        return scipy.fft.irfft(product, size)[:, half : half + samples]
