"""The streaming core: blocks of any size go in, and a model's answer comes out every hop."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sslbench.core import angles
from sslbench.core.errors import UserError
from sslbench.models.answers import Answers
from sslbench.models.loading import Model

HOP_S = 0.1
RANGE_DB = 40.0
_BATCH_VALUES = 2**20


class Estimate(NamedTuple):
    """The answer for one hop. Hop k covers the time from k to k + 1 times `hop_s`."""

    hop: int
    time_s: float  # the middle of the hop
    level_db: float  # its RMS against full scale; −inf in digital silence
    sources_deg: tuple[float, ...]  # strongest first; none in silence
    confidence: float | None  # if the model gives one
    elevations_deg: tuple[float, ...] = ()  # one for each source, if the model gives them
    distances_m: tuple[float, ...] = ()  # likewise

    @property
    def azimuth_deg(self) -> float | None:
        """The strongest direction; None in silence."""
        return self.sources_deg[0] if self.sources_deg else None

    @property
    def elevation_deg(self) -> float | None:
        """That of the strongest direction; None in silence, and if the model gives none."""
        return self.elevations_deg[0] if self.elevations_deg else None


class SlidingWindow:
    """Slides a model's window along audio that arrives piece by piece.

    Every window is `model.window_s` long, with zeros before the start and after the end. Where
    blocks begin and end matters only to `range_db`, and memory stays at a window and a block.

    Parameters
    ----------
    centred : centre each window on its hop. That follows motion best, but the answer comes half a
        window late. Otherwise the window ends with its hop.
    range_db : a hop that is this far below the loudest block so far, such as a whole clip, has no
        direction, and the model is not asked. With infinity, only digital silence has none.
    gate : hears every hop (channel, sample) in order, skipped ones too, and says whether it holds
        sound. One that does not is treated as silence.
    batched : give the model many windows a call. That is faster, but the last bits of a network's
        answer then depend on the blocks.
    """

    def __init__(
        self,
        model: Model,
        hop_s: float = HOP_S,
        *,
        centred: bool = False,
        range_db: float = RANGE_DB,
        gate: Callable[[np.ndarray], bool] | None = None,
        batched: bool = True,
    ) -> None:
        if not 0.001 <= hop_s <= 3600:
            raise UserError(f"The hop is {hop_s} s; expected 0.001 s to an hour.")
        self.model, self.hop_s, self.range_db = model, hop_s, range_db
        self.skipped = 0  # hops that `feed` has passed over
        self._hop = hop_s * model.input_rate  # in samples, and not always whole
        self._window = round(model.window_s * model.input_rate)
        self._ahead = round((self._window - self._hop) / 2) if centred else 0
        self._gate = gate
        windows_that_fit = max(1, _BATCH_VALUES // (model.setup.channels * self._window))
        self._batch = windows_that_fit if batched else 1
        self._next = 0  # the first hop without an answer
        self._heard = 0
        self._loudest_db = -math.inf
        self._start = -self._window  # the place in the stream of the buffer's first sample
        self._pieces = [np.zeros((model.setup.channels, self._window), np.float32)]

    def feed(self, block: np.ndarray, *, most: int | None = None) -> list[Estimate]:
        """Take `block` (channel, sample), and answer for the hops that it completes.

        A caller that has fallen behind can ask for only the newest `most` of them.
        """
        block = np.array(block, np.float32)  # a sound card's driver uses its array again
        if block.ndim != 2 or len(block) != self.model.setup.channels:
            raise UserError(
                f"Found a block of shape {block.shape}; expected ({self.model.setup.channels}, "
                "samples): channels first."
            )
        self._pieces.append(block)
        self._heard += block.shape[1]
        self._loudest_db = max(self._loudest_db, _level_db(block))
        stop = self._next
        while self._edge(stop + 1) + max(self._ahead, 0) <= self._heard:
            stop += 1
        skip = 0 if most is None else max(stop - self._next - most, 0)
        self.skipped += skip
        return self._answer(stop, skip)

    def finish(self) -> list[Estimate]:
        """Answer for the hops that are left when the audio ends, the last of which may be short."""
        stop = self._next
        while self._edge(stop) < self._heard:
            stop += 1
        missing = self._edge(stop) + max(self._ahead, 0) - self._heard
        self._pieces.append(np.zeros((self.model.setup.channels, max(missing, 0)), np.float32))
        return self._answer(stop)

    def _edge(self, hop: int) -> int:
        return round(hop * self._hop)

    def _answer(self, stop: int, skip: int = 0) -> list[Estimate]:
        if stop == self._next:
            return []
        buffer = np.concatenate(self._pieces, axis=1)
        for hop in range(self._next, self._next + skip):
            self._passes(self._audio(buffer, hop))
        estimates = []
        for first in range(self._next + skip, stop, self._batch):
            estimates += self._estimates(buffer, range(first, min(first + self._batch, stop)))
        keep = min(self._edge(stop), self._edge(stop + 1) + self._ahead - self._window, self._heard)
        self._pieces = [buffer[:, keep - self._start :].copy()]
        self._start, self._next = keep, stop
        return estimates

    def _audio(self, buffer: np.ndarray, hop: int) -> np.ndarray:
        start, end = self._edge(hop), min(self._edge(hop + 1), self._heard)
        return buffer[:, start - self._start : end - self._start]

    def _passes(self, audio: np.ndarray) -> bool:
        return self._gate is None or self._gate(audio)

    def _estimates(self, buffer: np.ndarray, hops: range) -> list[Estimate]:
        estimates, windows = {}, {}
        for hop in hops:
            audio, end = self._audio(buffer, hop), self._edge(hop + 1) - self._start
            level = _level_db(audio)
            estimates[hop] = Estimate(hop, round((hop + 0.5) * self.hop_s, 9), level, (), None)
            if self._passes(audio) and level > self._loudest_db - self.range_db:
                windows[hop] = buffer[:, end + self._ahead - self._window : end + self._ahead]
        if windows:
            answers = self.model(np.stack(list(windows.values())), copy=False)
            for row, hop in enumerate(windows):
                answer = {key: values[row] for key, values in answers.items()}
                estimates[hop] = _answered(estimates[hop], answer)
        return list(estimates.values())


def _answered(estimate: Estimate, answer: Answers) -> Estimate:
    """`estimate` with a model's answer for one window."""
    found = np.isfinite(answer["sources_deg"])

    def of_sources(key: str) -> tuple[float, ...]:
        return tuple(answer[key][found].tolist()) if key in answer else ()

    confidence = float(answer.get("confidence", math.nan))
    return estimate._replace(
        sources_deg=tuple(angles.wrap(of_sources("sources_deg")).tolist()),
        elevations_deg=of_sources("sources_elevation_deg"),
        distances_m=of_sources("sources_distance_m"),
        confidence=confidence if math.isfinite(confidence) else None,
    )


def _level_db(audio: np.ndarray) -> float:
    """From the variance, so that a converter's constant offset is not taken for sound."""
    power = audio.var(1, float).mean() if audio.size else 0.0
    return 10 * math.log10(power) if power > 0 else -math.inf
