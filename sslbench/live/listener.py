"""A model, the gate and the streaming core, put together in one way for `locate` and `live`."""

import logging
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.acoustics.receivers.description import Receiver
from sslbench.core import angles
from sslbench.core.errors import UserError, refuse
from sslbench.live.gate import Gate
from sslbench.models.loading import ModelSource, load_model
from sslbench.models.setup import Setup, parse_options
from sslbench.models.windows import HOP_S, Estimate, SlidingWindow

log = logging.getLogger(__name__)

HEAD_MODEL = "binaural-net"
HEAD_WINDOW_S = 0.15  # with the hop, 250 ms: by then an answer rests on nothing from before a jump
OPEN_MODEL = "srp-phat"  # a network that has learnt heads knows nothing of open microphones
OPEN_OPTIONS = {"by_coherence": True}  # a short window cannot spare votes for bands of mere noise


@dataclass(frozen=True)
class Settings:
    """How to listen. These are the keyword arguments that `locate` and `listen` share.

    Attributes
    ----------
    front : every source is in the frontal half.
    head : "kemar", "sphere" or a SOFA file, for models that are steered by the head's responses.
    mic_spacing_m : the channels are two open microphones, this far apart.
    hop_s : the time between answers.
    window_s : how much the model hears at once, in place of its own ``WINDOW_S``.
    gate : give no direction in room tone and hiss. Digital silence never gets one.
    options, device : for the model.
    """

    front: bool = False
    head: str | Path | None = None
    mic_spacing_m: float | None = None
    hop_s: float = HOP_S
    window_s: float | None = None
    gate: bool = True
    options: Sequence[str] | Mapping[str, Any] = ()
    device: str = "cpu"

    def __post_init__(self) -> None:
        spacing, problems = self.mic_spacing_m, []
        if spacing is not None and not 0.005 <= spacing <= 5:
            problems.append(f"--mic-spacing is {spacing:g}; expected 0.005 to 5, in metres.")
        if spacing is not None and self.head is not None:
            problems.append(
                "--head is for a head and --mic-spacing for open microphones; give one."
            )
        if not 0.005 <= self.hop_s <= 10:
            problems.append(f"--hop-s is {self.hop_s:g}; expected 0.005 to 10, in seconds.")
        refuse("Wrong options", problems)

    @property
    def receiver(self) -> Receiver:
        """What `head` and `mic_spacing_m` describe."""
        return make_receiver(self.head, mic_spacing_m=self.mic_spacing_m)

    @property
    def field_of_view(self) -> angles.FieldOfView:
        """The directions that answers are folded into."""
        if self.front:
            return "front"
        return "lateral" if self.receiver.is_open else "full"


class Listener:
    """Feed it blocks (2, sample) of any size, and it answers for each hop."""

    def __init__(self, model: ModelSource | None, sample_rate: int, settings: Settings) -> None:
        receiver = settings.receiver
        if receiver.channels != 2:
            raise UserError(
                f"--head {settings.head}: expected a SOFA file with two channels, the left ear and "
                f"the right; found {receiver.channels}. Save those two as a file of their own, or "
                "use --head kemar, --head sphere or --mic-spacing METRES."
            )
        if model is None:
            model = OPEN_MODEL if receiver.is_open else HEAD_MODEL
        options = parse_options(settings.options)
        if model == OPEN_MODEL:
            options = OPEN_OPTIONS | options
        setup = Setup.for_stream(
            receiver,
            sample_rate,
            field_of_view=settings.field_of_view,
            device=settings.device,
            options=options,
        )
        self.settings, self.sample_rate = settings, sample_rate
        window_s = settings.window_s
        if window_s is None and model == HEAD_MODEL:
            window_s = HEAD_WINDOW_S
        self.model = load_model(model, setup, window_s=window_s)
        self._said = 0
        self._checked_options = False
        gate = Gate(sample_rate, receiver.info.spacing_m, self.model.window_s)
        self._stream = SlidingWindow(
            self.model,
            settings.hop_s,
            range_db=math.inf,
            gate=gate if settings.gate else None,
            batched=False,  # so that a file and a live stream of it agree to the bit
        )
        self._pass_on_notes()

    @property
    def dropped(self) -> int:
        """The hops that have gone without an answer."""
        return self._stream.skipped

    def feed(self, block: np.ndarray, *, drop: bool = False) -> list[Estimate]:
        """Answer for the hops that `block` completes, or with `drop` only take it in."""
        return self._tidied(self._stream.feed(block, most=0 if drop else None))

    def finish(self) -> list[Estimate]:
        """Answer for what is left when the audio ends."""
        return self._tidied(self._stream.finish())

    def _tidied(self, estimates: list[Estimate]) -> list[Estimate]:
        self._pass_on_notes()
        if not self._checked_options and any(each.sources_deg for each in estimates):
            self._checked_options = True  # a model may read its options as late as its first call
            if unread := self.model.unread_options():
                name, listed = self.model.name, ", ".join(unread)
                log.warning("%s has not read the option %s; check the spelling.", name, listed)
        if self.settings.field_of_view == "full":
            return estimates
        # A model is told the field of view, but need not heed it.
        return [
            each._replace(sources_deg=tuple(angles.fold(each.sources_deg).tolist()))
            for each in estimates
        ]

    def _pass_on_notes(self) -> None:
        for note in self.model.notes[self._said :]:
            log.info("Note: %s", note)
        self._said = len(self.model.notes)


@contextmanager
def one_thread() -> Iterator[None]:
    """Compute on one thread. One window is too little to share, and idle threads spin."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        stack.enter_context(threadpool_limits(1))
        yield
