"""Following a sound as it happens."""

import logging
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sslbench.core.errors import UserError, refuse
from sslbench.live import inputs, records
from sslbench.live.channels import Wiring, WiringCheck
from sslbench.live.display import Display
from sslbench.live.events import Event, EventFinder
from sslbench.live.listener import Listener, Settings, one_thread
from sslbench.models.loading import ModelSource
from sslbench.models.windows import Estimate

log = logging.getLogger(__name__)

MAX_LAG_S = 0.3  # a shorter hiccup is made up for, with nothing dropped
_BLOCK_S = 0.1
_CAUGHT_UP_S = 0.05
_PATIENCE_S = 3.0  # how long a stream's channels may be identical, or one of them dead
_REMIND_S = 30.0


@dataclass(frozen=True)
class Summary:
    """How a run went."""

    heard_s: float
    answered: int  # hops, silent ones too
    dropped: int

    def __str__(self) -> str:
        lost = f"dropped {self.dropped:,} of" if self.dropped else "answered all"
        return f"Heard {self.heard_s:.1f} s, and {lost} {self.answered + self.dropped:,} frames."


def listen(
    input: str | Path | None = None,
    model: ModelSource | None = None,
    *,
    card: str | int | None = None,
    channels: Sequence[int] | None = None,
    invert_channel: int | None = None,
    sample_rate: int | None = None,
    sample_format: str | None = None,
    input_channels: int | None = None,
    output: str | Path | None = None,
    port: int | None = 0,
    wait_s: float = 0.0,
    on_estimate: records.Sink | None = None,
    on_event: Callable[[Event], None] | None = None,
    **settings: Any,
) -> Summary:
    """Follow the direction of live sound until it ends or Ctrl-C is pressed.

    Parameters
    ----------
    input : a sound file to hear at real-time pace, "-" for raw samples on standard input, or None
        for a sound card.
    model, channels, invert_channel, settings : as for `locate`.
    card : its number or part of its name. The default is the system's.
    sample_rate : of raw samples, or to ask the card for.
    sample_format, input_channels : of raw samples; the defaults are "s16" and the receiver's.
    output : a new .csv or .jsonl file to log the answers in.
    port : the display's on 127.0.0.1; 0 takes a free one, and None serves no display.
    wait_s : how long a file waits for the display's page to be opened. A page that it has waited
        for is served until it is closed.
    on_estimate, on_event : are called with each hop's answer, and each sound once it has ended.
    """
    how = Settings(**settings)
    if output is not None:
        records.check_log(output)
    block_s = how.hop_s / math.ceil(how.hop_s / _BLOCK_S)
    wiring = Wiring(channels, invert_channel, how.heard_by)
    source = _source(input, card, wiring, sample_rate, sample_format, input_channels, block_s)
    listener = Listener(model, source.sample_rate, how)
    finder, samples, answered = EventFinder(how.hop_s), 0, 0
    sinks = [on_estimate] if on_estimate else []

    def announce(events: list[Event]) -> None:
        if on_event:
            for event in events:
                on_event(event)

    with ExitStack() as stack:
        display = None
        if port is not None:
            display = stack.enter_context(Display(listener, source.name, port, source.duration_s))
        if output is not None:
            sinks.insert(
                0, stack.enter_context(records.open_log(Path(output), Path(output).suffix))
            )
        stack.enter_context(one_thread())
        stack.enter_context(closing(source.blocks))
        waits = source.duration_s is not None and wait_s > 0
        try:
            where = f" The display is at {display.url}" if display else ""
            log.info("Listening with %s; Ctrl-C stops.%s", listener.model.name, where)
            if display and waits:
                display.wait_for_page(wait_s)
            for block, estimates in keep_up(source, listener, wiring):
                samples += block.shape[1]
                answered += len(estimates)
                for estimate in estimates:
                    for sink in sinks:
                        sink(estimate)
                    announce(finder.feed(estimate))
                if display:
                    display.show(block, estimates)
            ending = f"{source.name} has ended."
        except KeyboardInterrupt:
            ending, waits = "Ctrl-C was pressed.", False
        announce(finder.finish())
        tally = Summary(samples / source.sample_rate, answered, listener.dropped)
        log.info("%s", tally)
        if display:
            display.end(ending)
            if waits:
                display.serve_while_open()
    return tally


def keep_up(
    source: inputs.AudioInput, listener: Listener, wiring: Wiring
) -> Iterator[tuple[np.ndarray, list[Estimate]]]:
    """Each block with its answers. Once `MAX_LAG_S` late, it drops hops to catch up."""
    is_file = source.duration_s is not None  # which was checked when it was opened
    check = None if is_file else WiringCheck(source.name, source.sample_rate, wiring)
    behind, stalled, warned_at = False, False, -math.inf
    for block, due in source.blocks:
        if not block.size and not stalled:
            log.warning("No input: %s is sending nothing. Still listening.", source.name)
        stalled = not block.size
        if check and not stalled:
            check.hear(block)
            if check.doubtful_s > _PATIENCE_S:
                check.settle()
        now = time.monotonic()
        behind = now - due > (_CAUGHT_UP_S if behind else MAX_LAG_S)
        estimates = listener.feed(block, drop=behind)
        if behind and listener.dropped and now - warned_at > _REMIND_S:
            warned_at = now
            log.warning(
                "%s is too slow for an answer every %g s, so frames are dropped to keep up. "
                "A longer --hop-s would avoid that.",
                listener.model.name,
                listener.settings.hop_s,
            )
        yield block, estimates
    if check:
        check.settle()
    yield wiring.silence(), listener.finish()


def _source(
    input: str | Path | None,
    card: str | int | None,
    wiring: Wiring,
    sample_rate: int | None,
    sample_format: str | None,
    input_channels: int | None,
    block_s: float,
) -> inputs.AudioInput:
    piped = input == "-"
    problems = []
    if card is not None and input is not None:
        problems.append("--card and --input each name an input; give one.")
    if sample_rate is not None and input is not None and not piped:
        problems.append("--sample-rate: a file states its own.")
    if sample_format is not None and not piped:
        problems.append("--sample-format is for --input - only.")
    if input_channels is not None and not piped:
        problems.append("--input-channels is for --input - only.")
    refuse("Wrong options", problems)
    if input is None:
        return inputs.from_card(card, sample_rate, wiring, block_s)
    if not piped:
        return inputs.from_file(input, wiring, block_s)
    if sample_rate is None:
        raise UserError(
            "--input - needs --sample-rate HZ: raw samples do not state theirs, and a wrong one "
            "gives wrong directions."
        )
    if sys.stdin.isatty():
        raise UserError("--input - expects raw samples from a pipe; found a terminal.")
    count = wiring.receiver.channels if input_channels is None else input_channels
    sample_format = "s16" if sample_format is None else sample_format
    return inputs.from_pipe(sys.stdin.buffer, sample_rate, sample_format, count, wiring, block_s)
