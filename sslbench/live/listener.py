"""A model, the gate and the streaming core, put together in one way for `locate` and `live`."""

import logging
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.acoustics.receivers.description import Receiver
from sslbench.core import angles
from sslbench.core.errors import UserError, refuse
from sslbench.corpora.checking import is_pair
from sslbench.live.gate import gate_for
from sslbench.models.loading import ModelSource, load_model
from sslbench.models.setup import Setup, parse_options
from sslbench.models.windows import HOP_S, Estimate, SlidingWindow
from sslbench.recipe.receiver_file import read_receiver

log = logging.getLogger(__name__)

HEAD_MODEL = "binaural-net"
HEAD_WINDOW_S = 0.15  # with the hop, 250 ms: by then an answer rests on nothing from before a jump
OPEN_MODEL = "srp-phat"  # a network that has learnt heads knows nothing of arrays
OPEN_OPTIONS = {"by_coherence": True}  # a short window cannot spare votes for bands of mere noise


@dataclass(frozen=True)
class Settings:
    """How to listen. These are the keyword arguments that `locate` and `listen` share.

    Attributes
    ----------
    front : every source is in the frontal half.
    head : "kemar", "sphere" or a SOFA file, for models that are steered by the head's responses.
    mic_spacing_m : the channels are two open microphones, this far apart.
    receiver : a SOFA file, or a TOML file with a [receiver] table, for any other device.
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
    receiver: str | Path | None = None

    def __post_init__(self) -> None:
        spacing, problems = self.mic_spacing_m, []
        if spacing is not None and not 0.005 <= spacing <= 5:
            problems.append(f"--mic-spacing is {spacing:g}; expected 0.005 to 5, in metres.")
        if spacing is not None and self.head is not None:
            problems.append(
                "--head is for a head and --mic-spacing for open microphones; give one."
            )
        if self.receiver is not None and (spacing is not None or self.head is not None):
            problems.append("--receiver describes the device; leave out --head and --mic-spacing.")
        if not 0.005 <= self.hop_s <= 10:
            problems.append(f"--hop-s is {self.hop_s:g}; expected 0.005 to 10, in seconds.")
        refuse("Wrong options", problems)

    @cached_property
    def heard_by(self) -> Receiver:
        """What `receiver`, `head` or `mic_spacing_m` describes."""
        if self.receiver is None:
            pair = make_receiver(self.head, mic_spacing_m=self.mic_spacing_m)
            if pair.channels != 2:
                raise UserError(
                    f"--head {self.head}: expected a SOFA file with two channels, the left ear and "
                    f"the right; found {pair.channels}. Give any other device as --receiver FILE."
                )
            return pair
        device = read_receiver(self.receiver)
        if device.channels < 2:
            raise UserError(f"--receiver {self.receiver}: one channel holds no direction.")
        if device.is_tilted:
            raise UserError(
                f"--receiver {self.receiver}: its microphones lie on a tilted line or plane, so "
                "even the azimuth is ambiguous. Give their places in a frame in which it is level."
            )
        if self.front and device.mirror_axis_deg not in (None, 90):
            raise UserError(
                f"--front: the microphones of {self.receiver} cannot tell the two sides of "
                f"{device.mirror_axis_deg:g}° apart, and both may be in front. Leave it out."
            )
        return device

    @property
    def field_of_view(self) -> angles.FieldOfView:
        """The directions that answers are folded into."""
        if self.front:
            return "front"
        mirrors = self.heard_by.info.kind == "array" and self.heard_by.mirror_axis_deg is not None
        return "lateral" if mirrors else "full"

    @property
    def fold_axis_deg(self) -> float:
        """The azimuth of the line about which they are folded."""
        axis_deg = self.heard_by.mirror_axis_deg
        return 90.0 if self.front or axis_deg is None else axis_deg

    @property
    def elevations_deg(self) -> tuple[float, float]:
        """The lowest and highest to search: with over two channels, all that the receiver knows."""
        if self.heard_by.channels == 2:
            return 0.0, 0.0
        tried = np.arange(-90.0, 91.0, 5.0)
        known = tried[self.heard_by.covers(angles.direction(0, tried))]
        return float(known.min(initial=0)), float(known.max(initial=0))


class Listener:
    """Feed it blocks (channel, sample) of any size, and it answers for each hop."""

    def __init__(self, model: ModelSource | None, sample_rate: int, settings: Settings) -> None:
        receiver = settings.heard_by
        if model is None:
            has_ears = receiver.info.kind == "head" and receiver.channels == 2
            if has_ears and receiver.info.channels:  # they may both lie on one side
                has_ears = is_pair(receiver)
            model = HEAD_MODEL if has_ears else OPEN_MODEL
        options = parse_options(settings.options)
        if model == OPEN_MODEL:
            options = OPEN_OPTIONS | options
        setup = Setup.for_stream(
            receiver,
            sample_rate,
            field_of_view=settings.field_of_view,
            fold_axis_deg=settings.fold_axis_deg,
            elevations_deg=settings.elevations_deg,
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
        gate = gate_for(receiver, sample_rate, self.model.window_s)
        self._stream = SlidingWindow(
            self.model,
            settings.hop_s,
            range_db=math.inf,
            gate=gate if settings.gate else None,
            batched=False,  # so that a file and a live stream of it agree to the bit
        )
        if setup.leaves_plane and setup.fold_elevation == "mirror":
            log.info("Note: A flat array cannot tell up from down; elevations are given as upward.")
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
        return [self._folded(each) for each in estimates]

    def _folded(self, estimate: Estimate) -> Estimate:
        """A model is told what the receiver cannot tell apart, but need not heed it."""
        azimuths, elevations = estimate.sources_deg, estimate.elevations_deg
        if self.settings.field_of_view != "full":
            azimuths = tuple(angles.fold(azimuths, self.settings.fold_axis_deg).tolist())
        if self.model.setup.fold_elevation == "mirror":
            elevations = tuple(map(abs, elevations))
        return estimate._replace(sources_deg=azimuths, elevations_deg=elevations)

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
