"""Error against clip length: the model hears ever shorter crops round each clip's clearest onset.

A crop at a fixed or random place may fall between two claps and hold only reverberation, which
says nothing of the source's direction. Reverberation decays, so where the power rises most, direct
sound is arriving, unless the rise is another source's or that of unsteady noise.
"""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sslbench.core.errors import UserError
from sslbench.dataset.reader import StoredSplit
from sslbench.models.loading import ModelSource, load_model
from sslbench.reports.parts import scored_part
from sslbench.scoring.result import Result
from sslbench.scoring.running import run, setup_for
from sslbench.scoring.scores import BreakdownRow
from sslbench.sounds.activity import frame_length, frame_powers

log = logging.getLogger(__name__)

_HALVINGS, _SHORTEST_S = 4, 0.02
_SPAN = 2  # frames of 10 ms that are compared with as many before them
_LEAD = 0.25  # of a crop lies before the onset


class Sweep(NamedTuple):
    """The scores at each length in seconds, and the lengths that the model would not take."""

    rows: list[BreakdownRow]
    refused_s: list[float]


def onset(audio: np.ndarray, sample_rate: int) -> int:
    """The start of the frame at which the power of (channel, sample) audio rises most."""
    powers = frame_powers(audio, sample_rate)
    # What came before the clip is unknown. Its usual power lets a clap at the very start count.
    padded = np.concatenate([np.full(_SPAN, np.median(powers)), powers, np.zeros(_SPAN - 1)])
    sums = np.convolve(padded, np.ones(_SPAN), "valid")
    first = int(np.argmax(sums[_SPAN:] - sums[:-_SPAN]))
    steps = np.diff(padded)[first + _SPAN - 1 :][:_SPAN]
    return (first + int(np.argmax(steps))) * frame_length(sample_rate)


def crop(audio: np.ndarray, sample_rate: int, samples: int) -> np.ndarray:
    """`samples` of (channel, sample) audio, with its clearest onset a quarter of the way in."""
    start = onset(audio, sample_rate) - round(_LEAD * samples)
    start = min(max(start, 0), audio.shape[1] - samples)
    return audio[:, start : start + samples]


class _Cropped(StoredSplit):
    samples: int

    def read(self, indices: ArrayLike, signal: str = "audio") -> np.ndarray:
        clips, rate = super().read(indices, signal), self.manifest.sample_rate
        return np.stack([crop(clip, rate, self.samples) for clip in clips])


def sweep(result: Result, data: StoredSplit, model: ModelSource, device: str) -> Sweep:
    """Score `model` on crops of a half, a quarter, an eighth and a sixteenth of each clip."""
    about, options = result.dataset, result.model.options
    setup = setup_for(data, device=device, options=options)
    whole = load_model(model, setup)
    whole(data.read([0]))  # some models read their weights only now
    recorded = sorted(result.model.files.values())
    if recorded and sorted(whole.hashes().values()) != recorded:
        raise UserError(
            f"{whole.name} is not the model that gave this result: the hashes of its files differ "
            f"from those of {', '.join(result.model.files)}. Name that model, or evaluate again."
        )
    cropped = _Cropped(data.folder, data.split)
    rows, refused_s = [], []
    for halvings in range(_HALVINGS, -1, -1):
        cropped.samples = about.samples >> halvings
        length_s = cropped.samples / about.sample_rate
        if halvings and length_s < _SHORTEST_S:
            continue
        predictions = result.predictions
        if halvings:
            shorter = replace(setup, samples=cropped.samples)
            try:
                predictions = run(load_model(model, shorter), cropped)
            except UserError as error:
                log.info("No score for crops of %.3g s. %s", length_s, error)
                refused_s.append(length_s)
                continue
        rows.append(scored_part(f"{length_s:.3g}", length_s, result.labels, about, predictions))
    return Sweep(rows, refused_s)
