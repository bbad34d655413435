"""Telling sound from silence, whatever the recording's gain.

Real silence is room tone and a recorder's hiss, which may be as loud as another recording's speech.
What marks it is that it is steady and comes from nowhere. So a hop holds sound if it stands out
from the recent background and is not dying away like reverberation, or if the two channels agree
as they do on a source.
"""

import math
from collections import deque
from collections.abc import Callable

import numpy as np
from scipy import fft

from sslbench.acoustics.filters import SPEED_OF_SOUND
from sslbench.acoustics.receivers.description import Receiver
from sslbench.cues.correlation import MAX_ITD_S
from sslbench.cues.stft import stft
from sslbench.live import faint, pairs

BAND_HZ = (250.0, 8000.0)  # below it lie rumble, wind and mains hum
SPAN_S = 0.2  # how far back the channels are compared, at most
BACKGROUND_S = 3.0  # the background is the quietest span of this long
RISE_DB = 9.0
FADE_DB, FADE_S = 10.0, 0.15  # what has fallen this far, for this long, is reverberation

_FRAME_S = 0.025
_HEAD_APART_HZ = 500.0  # above it, two ears hear a diffuse field as unrelated
_LEAST_FIT = 0.13  # the share of the power that must come with one delay
_LEAST_DEVIATIONS = 6.0  # of that share in unrelated noise
_LENIENCE = 0.7
_UNDELAYED = 1.3  # a recorder's channels share some of their hiss, with no delay
_TONE_FIT = 0.85
_STEADY_DB, _STEADY_S = 1.5, 0.1


def max_delay_s(spacing_m: float | None) -> float:
    """More than sound takes between open microphones `spacing_m` apart, or the ears of a head."""
    return MAX_ITD_S if spacing_m is None else 1.1 * spacing_m / SPEED_OF_SOUND


def gate_for(receiver: Receiver, sample_rate: int, window_s: float) -> Callable[[np.ndarray], bool]:
    """A gate for hops (channel, sample). It is open if the `Gate` of any of a few pairs is."""
    gates = {pair: Gate(sample_rate, pair.spacing_m, window_s) for pair in pairs.for_gate(receiver)}

    def holds_sound(audio: np.ndarray) -> bool:
        verdicts = [gate(pair(audio)) for pair, gate in gates.items()]  # each must hear every hop
        return any(verdicts)

    return holds_sound


class Gate:
    """Call it with each hop (2, sample) in turn, to learn whether that holds sound.

    Parameters
    ----------
    spacing_m : the distance between open microphones; None for a head; 0 for the pressure and a
        dipole at one point, which share a source with either sign.
    window_s : how much the model hears. What came before that does not open the gate.
    """

    def __init__(
        self, sample_rate: int, spacing_m: float | None = None, window_s: float = SPAN_S
    ) -> None:
        delay_s = max_delay_s(spacing_m)
        frame_s = max(_FRAME_S, 4 * delay_s)
        self._step = fft.next_fast_len(round(frame_s * sample_rate / 2), real=True)
        self._step_s = self._step / sample_rate
        self._window = self._count(window_s)
        self._span = self._count(min(SPAN_S, max(window_s, SPAN_S / 2)))

        hz = fft.rfftfreq(2 * self._step, 1 / sample_rate)
        top_hz = min(BAND_HZ[1], 0.45 * sample_rate)
        self._bins = slice(*np.searchsorted(hz, (BAND_HZ[0], top_hz)))
        hz = hz[self._bins]
        apart_hz = 0.4 * SPEED_OF_SOUND / spacing_m if spacing_m else _HEAD_APART_HZ
        low_hz = min(max(apart_hz, _HEAD_APART_HZ), top_hz / 2)
        # Two bands, because a source may fill only one, and a head delays them differently.
        edges = np.searchsorted(hz, (low_hz, math.sqrt(low_hz * top_hz), top_hz))
        self._bands = slice(edges[0], edges[1]), slice(edges[1], edges[2])
        reach = math.ceil(4 * top_hz * delay_s)
        delays_s = np.arange(-reach, reach + 1) / (4 * top_hz)
        self._turns = np.exp(2j * np.pi * np.outer(delays_s, hz))
        self._faint = faint.FaintSource(hz, self._turns)
        if spacing_m == 0:
            self._turns = np.concatenate([self._turns, -self._turns])

        self._rest = np.empty((2, 0), np.float32)
        self._spectra = np.empty((2, 0, len(hz)), complex)  # (channel, frame, bin) over the span
        self._history = self._spectra  # the same over the longer span of a faint source
        self._frames = 0  # so far
        self._backgrounds: deque[tuple[float, float]] = deque()  # (time, power), power rising
        self._peak = (0.0, 0.0)  # the time and power at which the level last began to fall
        self._open = False

    def __call__(self, audio: np.ndarray) -> bool:
        audio = np.concatenate([self._rest, audio], axis=1)
        new = audio.shape[1] // self._step - 1
        self._rest = audio[:, max(new, 0) * self._step :]
        if new > 0:
            spectra = stft(audio, 2 * self._step, self._step)[..., self._bins]
            self._frames += new
            new = min(new, self._window)
            kept = max(new, self._span)
            history = np.concatenate([self._history, spectra], axis=1)
            self._spectra = history[:, -kept:]
            self._history = history[:, -self._count(faint.SPAN_S) :]
            self._open = self._holds_sound(new)
        return self._open

    def _count(self, seconds: float) -> int:
        return max(1, round(seconds / self._step_s))

    def _holds_sound(self, new: int) -> bool:
        now = self._frames * self._step_s
        powers = _frame_powers(self._spectra)
        background = self._background(now, powers)
        if self._is_fading(now, powers, new):
            return self._has_source(1.0)  # a talker's level falls too, but keeps its one delay
        # Averaged over 50 ms, a hiss does not stand out from itself but a clap still does.
        smooth = np.convolve(powers, np.ones(self._count(0.05)) / self._count(0.05))
        rise = smooth.max() / background
        if rise > 10 ** (RISE_DB / 10):
            return True
        # Less agreement will do for a sound that stands out a little, or that was there just now.
        likely = self._open or rise > 10 ** (RISE_DB / 20)
        return self._has_source(_LENIENCE if likely else 1.0) or self._has_faint_source()

    def _background(self, now: float, powers: np.ndarray) -> float:
        queue = self._backgrounds
        if powers.all() and len(powers) >= self._span:  # digital silence is no background
            power = float(powers.mean())
            while queue and queue[-1][1] >= power:
                queue.pop()
            queue.append((now, power))
        while queue and queue[0][0] < now - BACKGROUND_S:
            queue.popleft()
        return queue[0][1] if queue else math.inf

    def _is_fading(self, now: float, powers: np.ndarray, new: int) -> bool:
        size = max(new, self._count(_STEADY_S / 2))
        power = powers[-size:].mean()
        earlier = powers[: -self._count(_STEADY_S)][-size:]
        if not len(earlier) or power >= earlier.mean() * 10 ** (-_STEADY_DB / 10):
            self._peak = now, power
        since, peak = self._peak
        return bool(now - since > FADE_S + self._step_s and power < peak * 10 ** (-FADE_DB / 10))

    def _has_source(self, lenience: float) -> bool:
        cross, both = faint.cross_power(self._spectra)
        frames = np.count_nonzero(self._spectra[0, :, 0])
        if frames < 3 or not both.all():
            return False
        if frames >= self._span / 2 and self._is_tonal(np.abs(cross), both):
            return True
        coherence = cross / both
        for band in self._bands:
            bins = band.stop - band.start
            fits = (self._turns[:, band] @ coherence[band]).real / bins
            needed = lenience * max(_LEAST_FIT, _LEAST_DEVIATIONS / math.sqrt(frames * bins))
            undelayed = abs(fits.argmax() - len(fits) // 2) <= 2
            if fits.max() > needed * (_UNDELAYED if undelayed else 1.0):
                return True
        return False

    def _has_faint_source(self) -> bool:
        powers = _frame_powers(self._history)
        # One loud moment would outweigh the other frames, and agree with some delay by chance.
        steady = powers.max() < powers.mean() * 10 ** (RISE_DB / 10)
        return bool(steady) and self._faint.is_in(self._history, self._spectra)

    def _is_tonal(self, shared: np.ndarray, both: np.ndarray) -> bool:
        """Tones fill too few bins to show a delay, but both channels share their power."""
        if shared.sum() < _TONE_FIT * both.sum():
            return False
        # Close microphones share a low rumble too, but that is wider than a tone's three bins.
        high, top = slice(self._bands[0].start, None), int(both.argmax())
        narrow = both[max(top - 1, 0) : top + 2].sum() > 0.7 * both.sum()
        return bool(narrow or shared[high].sum() > _TONE_FIT * both[high].sum())


def _frame_powers(spectra: np.ndarray) -> np.ndarray:
    return np.vecdot(spectra, spectra).real.sum(axis=0)
