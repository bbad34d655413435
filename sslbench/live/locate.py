"""Direction over time in a sound file."""

import math
from array import array
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from sslbench.core import outputs
from sslbench.core.errors import UserError
from sslbench.core.files import replacing
from sslbench.live import records
from sslbench.live.channels import Wiring, open_recording
from sslbench.live.events import EventFinder
from sslbench.live.listener import Listener, Settings, one_thread
from sslbench.live.timeline import PLOT_SUFFIXES, Timeline
from sslbench.models.loading import ModelSource
from sslbench.models.windows import Estimate


def locate(
    file: str | Path,
    model: ModelSource | None = None,
    *,
    channels: Sequence[int] | None = None,
    invert_channel: int | None = None,
    output: str | Path | None = None,
    plot: str | Path | None = None,
    on_estimate: records.Sink | None = None,
    **settings: Any,
) -> Timeline:
    """Follow the direction of the sound in a file, which is read piece by piece.

    Parameters
    ----------
    model : as for `evaluate`. The default is binaural-net, or srp-phat for an array.
    channels : the file's, counted from 0, in the receiver's order: for a head, left and right.
    invert_channel : the file's channel whose polarity is reversed.
    output : a new .csv or .jsonl file for the answers.
    plot : a new .png, .svg or .pdf file.
    on_estimate : is called with each hop's answer as soon as it is known.
    settings : the fields of `listener.Settings`, such as ``front=True``.
    """
    how = Settings(**settings)
    if output is not None:
        records.check_log(output)
    if plot is not None:
        outputs.check_file(Path(plot))
        if Path(plot).suffix.lower() not in PLOT_SUFFIXES:
            raise UserError(f"--plot {plot}: expected a name ending in {', '.join(PLOT_SUFFIXES)}.")
    recording = open_recording(file, Wiring(channels, invert_channel, how.heard_by))
    rate = recording.info.sample_rate
    listener = Listener(model, rate, how)
    sinks = [on_estimate] if on_estimate else []
    values = array("d")  # a row of `records.COLUMNS` for each hop, compactly
    finder, events, samples = EventFinder(how.hop_s), [], 0

    def keep(estimates: list[Estimate]) -> None:
        for estimate in estimates:
            row = records.record(estimate).values()
            values.extend(math.nan if value is None else value for value in row)
            events.extend(finder.feed(estimate))
            for sink in sinks:
                sink(estimate)

    with ExitStack() as stack:
        if output is not None:
            partial = stack.enter_context(replacing(Path(output)))
            sinks.append(stack.enter_context(records.open_log(partial, Path(output).suffix)))
        stack.enter_context(one_thread())
        bar = tqdm(
            total=recording.info.frames,
            bar_format="{l_bar}{bar}| {remaining} left",
            delay=1,
            leave=False,
            disable=None,
        )
        stack.enter_context(bar)
        for block in recording.blocks():
            keep(listener.feed(block))
            samples += block.shape[1]
            bar.update(block.shape[1])
        keep(listener.finish())

    columns = np.reshape(values, (-1, len(records.COLUMNS))).T
    track = Timeline(
        name=recording.path.name,
        model=listener.model.name,
        duration_s=samples / rate,
        field_of_view=how.field_of_view,
        events=(*events, *finder.finish()),
        **dict(zip(records.COLUMNS, columns, strict=True)),
    )
    if plot is not None:
        track.plot(plot)
    return track
