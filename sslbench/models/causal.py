"""Holding a whole-clip model to the past: resampling with no look-ahead, and a test for it."""

import math
from dataclasses import replace

import numpy as np

from sslbench.core.errors import UserError
from sslbench.models.answers import Answers
from sslbench.models.loading import Model
from sslbench.models.repeatability import tables_differ

_FEWEST_CUTS = 48  # in a split; every clip gets at least one
_CUTS_A_TIE = 200  # one cut, and one more in as many, may tip a near tie by rounding alone
_LOUDER = 10
_DELAY_SAMPLES = 24  # of the resampling filter, at the lower rate


class CausalModel:
    """Plays clips to a FRAME_WISE model, and stops it if an answer hears past its frame's end.

    Each clip is played again with all that follows the end of a random frame replaced. The audio
    keeps its shape, so a causal model does the same arithmetic up to there.
    """

    def __init__(self, model: Model, frame_s: float, clips: int, rng: np.random.Generator) -> None:
        self._model, self._frame_s, self._rng = model, frame_s, rng
        self._at_own_rate = replace(model, input_rate=model.setup.sample_rate)
        self._at_own_rate.put_on_trial()
        self._cuts_a_clip = math.ceil(_FEWEST_CUTS / clips)
        self._ties = 1 + self._cuts_a_clip * clips // _CUTS_A_TIE
        self._rounds = self._cuts = self._changed = 0

    def __call__(self, audio: np.ndarray, frames: np.ndarray) -> Answers:
        """Answer for `audio` (clip, channel, sample), of which `frames` (clip,) are scored."""
        before = self._at_own_rate.seconds
        answers = self._ask(audio)
        self._model.seconds += self._at_own_rate.seconds - before
        for _ in range(self._cuts_a_clip):
            kept = self._rng.integers(1, np.maximum(frames, 2))
            changed = _differ(answers, self._ask(self._with_other_future(audio, kept)))
            changed &= np.arange(changed.shape[1]) < kept[:, None]
            self._cuts += len(audio)
            self._changed += int(changed.any(axis=1).sum())
            if self._changed > self._ties:
                clip, frame = np.argwhere(changed)[0]
                repeats = not _differ(answers, self._ask(audio)).any()
                raise UserError(self._refusal(frame, kept[clip], repeats=repeats))
        return answers

    def _ask(self, audio: np.ndarray) -> Answers:
        rate, own_rate = self._model.input_rate, self._at_own_rate.input_rate
        return self._at_own_rate(resample_causally(audio, rate, own_rate))

    def _with_other_future(self, audio: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """After `kept` frames: silence, loud noise, or the clip backwards with channels moved."""
        other = audio.copy()
        for row, clip in enumerate(audio):
            future = other[row, :, round(kept[row] * self._frame_s * self._model.input_rate) :]
            kind = (self._rounds + row) % 3
            if kind == 0:
                future[:] = 0
            elif kind == 1:
                future[:] = self._rng.standard_normal(future.shape, np.float32)
                future *= _LOUDER * clip.std()
            else:
                future[:] = _LOUDER * np.roll(clip[:, : future.shape[1]], 1, axis=0)[:, ::-1]
        self._rounds += 1
        return other

    def _refusal(self, frame: int, kept: int, *, repeats: bool) -> str:
        if not repeats:
            return (
                f"{self._model.name} cannot be scored with --causal: its answers to a whole clip "
                "change from call to call, so it cannot be tested for looking ahead. Seed its "
                "random numbers in each call, or let it hear windows, without FRAME_WISE."
            )
        return (
            f"{self._model.name} looks ahead, so it cannot be scored with --causal: its answer for "
            f"frame {frame}, which ends at {(frame + 1) * self._frame_s:g} s, changed when the "
            f"audio from {kept * self._frame_s:g} s on was replaced ({self._changed} of "
            f"{self._cuts} such cuts changed an earlier answer). Look for a centred STFT or "
            "convolution, a bidirectional layer, attention without a mask, or normalisation over "
            "the whole clip. Or leave out --causal."
        )


def resample_causally(audio: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    """Change the rate along the last axis, so that no sample depends on a later one.

    That delays all channels by 24 samples of the lower rate. Gives float32.
    """
    if rate == new_rate:
        return audio
    from scipy.signal import firwin, upfirdn

    common = math.gcd(rate, new_rate)
    up, down = new_rate // common, rate // common
    period = max(up, down)
    taps = up * firwin(2 * _DELAY_SAMPLES * period + 1, 0.9 / period, window=("kaiser", 8.0))
    length = round(audio.shape[-1] * new_rate / rate)
    return upfirdn(taps.astype(np.float32), audio, up, down)[..., :length]


def _differ(first: Answers, second: Answers) -> np.ndarray:
    """Whether any coordinate of any source differs, shaped (clip, frame)."""
    shared = first.keys() & second.keys()
    return np.any([tables_differ(first[key], second[key]) for key in shared], axis=0)
