"""The three small networks of Amouyal and Rainton (1995)."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sslbench.core import angles
from sslbench.core.errors import refuse
from sslbench.core.positions import Positions, clip_azimuths_deg
from sslbench.cues.atr import HEIGHT, IAD, ITD, AtrCues
from sslbench.models.setup import Setup
from sslbench.sounds.audio import resample
from sslbench.training.hook import Labels, Training, TrainingTask, constant
from sslbench.training.weights import Weights, check_fit, find_weights, view_deg

INPUTS = {"itd-mlp": ITD, "iad-mlp": IAD, "itd-iad-mlp": slice(IAD.start, None)}


class CueNetwork(nn.Module):
    """From rows of `AtrCues`, through sigmoid units, to each output before its own sigmoid."""

    def __init__(self, baseline: str, cues: AtrCues, hidden: int, positions: int) -> None:
        super().__init__()
        self.inputs = INPUTS[baseline]
        self.hidden = nn.Linear(len(range(cues.size)[self.inputs]), hidden)
        self.output = nn.Linear(hidden, positions)

    def forward(self, rows: Tensor) -> Tensor:
        return self.output(self.hidden(rows[..., self.inputs]).sigmoid())


class CueLocaliser:
    """A trained network with its cues. Call it with audio (clip, 2, sample) at `sample_rate`."""

    def __init__(self, weights: Weights, sample_rate: int | None = None) -> None:
        settings = weights.settings
        self.sample_rate = sample_rate or weights.data.sample_rate
        self.cues = AtrCues(weights.data.sample_rate, settings["window_s"], settings["frames"])
        self.threshold: float = settings["threshold"]
        self.azimuths_deg = np.array(settings["azimuths_deg"])
        self.network = CueNetwork(
            settings["baseline"], self.cues, settings["hidden"], len(self.azimuths_deg)
        )
        self.network.load_state_dict(weights.state)
        self.parameter_count = sum(tensor.numel() for tensor in self.network.parameters())

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        """Outputs (..., position), 0 to 1, for rows (..., cue) from windows of any length."""
        with torch.no_grad():
            return self.network(torch.tensor(rows)).sigmoid().numpy()

    def __call__(self, audio: np.ndarray) -> dict[str, np.ndarray]:
        """Each clip's `azimuth_deg` and its `confidence`, 0 to 1."""
        rows = self.cues(resample(audio, self.sample_rate, self.cues.sample_rate))
        rows = rows.reshape(len(audio), -1, self.cues.size)
        detected = rows[..., HEIGHT] >= self.threshold
        heard = detected.any(axis=1, keepdims=True)
        # Every clip needs an answer: where no window passes the threshold, all of them vote.
        weight = np.where(heard, detected * rows[..., HEIGHT], 1.0) + 1e-12
        votes = (weight[..., None] * self.outputs(rows)).sum(axis=1) / weight.sum(axis=1)[:, None]
        best = Positions(self.azimuths_deg[votes.argmax(axis=1), None, None])
        return best.columns() | {"confidence": (heard * votes).max(axis=1)}


def load(baseline: str, setup: Setup) -> CueLocaliser:
    """The model, with the weights beside its file."""
    weights = find_weights(setup, baseline)
    discrete = weights.data.azimuths_deg is not None
    answers_deg = weights.settings["azimuths_deg"] if discrete else None
    check_fit(weights, setup, baseline, answers_deg=answers_deg)
    return CueLocaliser(weights, setup.sample_rate)


def training(
    baseline: str,
    task: TrainingTask,
    *,
    schedule: Literal["fast", "paper"] = "fast",
    window_s: float = 0.085,
    frames: int = 10,
    threshold: float = 0.05,
    hidden: int = 30,
    passes: int = 32,
    grid_deg: float = 5.0,
) -> Training:
    """The hook; docs/training.md explains the options."""
    data = task.data
    checks = [
        (data.channels == 2, f"the data has {data.channels} channels; its cues need 2"),
        (data.frame_s is None, "the data's sources move; it needs one direction a clip"),
        (0.001 <= window_s <= 60, f"window_s is {window_s}; expected 0.001 to 60"),
        (1 <= frames <= 1000, f"frames is {frames}; expected 1 to 1000"),
        (0 <= threshold < 1, f"threshold is {threshold}; expected at least 0 and below 1"),
        (1 <= hidden <= 65536, f"hidden is {hidden}; expected 1 to 65536"),
        (0.5 <= grid_deg <= 90, f"grid_deg is {grid_deg}; expected 0.5 to 90"),
    ]
    refuse(f"{baseline} cannot be trained", [text for fine, text in checks if not fine])

    if data.azimuths_deg is None:
        positions, spread_deg = view_deg(data, grid_deg), grid_deg
    else:
        positions, spread_deg = np.array(data.azimuths_deg), None
        if data.field_of_view == "lateral":
            positions = np.unique(angles.fold(positions, data.fold_axis_deg).round(6))
    cues = AtrCues(data.sample_rate, window_s, frames)
    fast = Training(
        network=CueNetwork(baseline, cues, hidden, len(positions)),
        features=cues,
        keep=lambda rows: rows[:, HEIGHT] >= threshold,
        targets=partial(_targets, positions, spread_deg),
        loss=functional.binary_cross_entropy_with_logits,
        optimiser=partial(torch.optim.Adam, lr=0.03, fused=True),
        batch_size=128,
        passes=passes,
        settings={
            "baseline": baseline,
            "window_s": window_s,
            "frames": frames,
            "threshold": threshold,
            "hidden": hidden,
            "azimuths_deg": positions.tolist(),
        },
    )
    if schedule == "fast":
        return fast
    return replace(
        fast,
        loss=_squared_error,
        score=lambda output, target: _squared_error(output, target) / len(target),
        optimiser=partial(torch.optim.SGD, lr=0.01, momentum=0.9),
        schedule=constant,
        batch_size=1,
    )


def _targets(positions_deg: np.ndarray, spread_deg: float | None, labels: Labels) -> np.ndarray:
    """1 at the clip's position; on a grid, a bell round its direction. Shaped (clip, position)."""
    away = np.abs(angles.difference(clip_azimuths_deg(labels)[:, None], positions_deg))
    if spread_deg is None:
        return np.eye(len(positions_deg))[away.argmin(axis=1)]
    return np.exp(-0.5 * (away / spread_deg) ** 2)


def _squared_error(output: Tensor, target: Tensor) -> Tensor:
    """Summed, so that a larger batch takes nearly the steps that its examples would one by one."""
    return 0.5 * functional.mse_loss(output.sigmoid(), target, reduction="sum")
