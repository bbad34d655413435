"""The three models of Van den Bergh (2019)."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from sslbench.core import angles
from sslbench.core.errors import refuse
from sslbench.core.positions import Positions, clip_azimuths_deg
from sslbench.dataset.manifest import Description
from sslbench.models.setup import Setup
from sslbench.sounds.audio import resample
from sslbench.training.hook import Labels, Training, TrainingTask, constant
from sslbench.training.networks import (
    POOLING,
    Cnn,
    Dense,
    RawAudioNetwork,
    penalised_cosine,
    squared_distance,
)
from sslbench.training.weights import Weights, check_fit, find_weights

_CLIPS_AT_ONCE = 16  # the first layer's output is 48 times the size of the audio


class Localiser(nn.Module):
    """A trained network. Call it with a tensor (clip, channel, sample) at `sample_rate`."""

    def __init__(self, weights: Weights, sample_rate: int | None = None) -> None:
        super().__init__()
        self.data, self.settings = weights.data, weights.settings
        self.sample_rate = sample_rate or weights.data.sample_rate
        with torch.device("meta"):  # nothing is initialised only to be replaced
            self.network = _network(self.data, self.settings)
        self.network.load_state_dict(weights.state, assign=True)
        self.eval()

    @torch.no_grad()
    def activations(self, audio: Tensor) -> Tensor:
        """The last hidden layer after its ReLU, (clip, unit): the CNN's 500 dense units."""
        if self.sample_rate != self.data.sample_rate:
            slower = resample(audio.cpu().numpy(), self.sample_rate, self.data.sample_rate)
            audio = torch.from_numpy(slower)
        # Resampling may leave a clip one sample long or short.
        audio = nn.functional.pad(audio, (0, self.data.samples - audio.shape[-1]))
        device = self.network.mean.device
        return torch.cat(
            [self.network.activations(part.to(device)) for part in audio.split(_CLIPS_AT_ONCE)]
        )

    @torch.no_grad()
    def forward(self, audio: Tensor) -> dict[str, np.ndarray]:
        """`azimuth_deg`, and `distance_m` if it was trained on coordinates with known distances."""
        output = self.network.output(self.activations(audio)).cpu().numpy().astype(np.float64)
        output = output[:, None, None]  # one frame of one source
        if self.settings["baseline"] == "cnn-angle":
            azimuth_deg = angles.wrap(np.degrees(output[..., 0]) + self.settings["zero_deg"])
            return Positions(azimuth_deg).columns()
        distance_m = None
        if self.settings["distances"]:
            distance_m = np.linalg.norm(output, axis=-1) * self.settings["unit_m"]
        return Positions(angles.azimuth_of(output), distance_m=distance_m).columns()


def load(baseline: str, setup: Setup) -> Localiser:
    """The model, with the weights beside its file."""
    weights = find_weights(setup, baseline)
    check_fit(weights, setup, baseline, fixed_length=True)
    return Localiser(weights, setup.sample_rate)


def training(
    baseline: str,
    task: TrainingTask,
    *,
    schedule: Literal["fast", "paper"] = "fast",
    width: float = 1.0,
    learning_rate: float | None = None,
    relative: bool = False,
    steady: float = 1.0,
) -> Training:
    """The hook; docs/training.md explains the options."""
    data = task.data
    paper, by_angle = schedule == "paper", baseline == "cnn-angle"
    if learning_rate is None:
        learning_rate = 1e-3 if paper else 5e-4
    least = 1 if baseline == "dense" else POOLING
    checks = [
        (data.samples >= least, f"the clips have {data.samples} samples; it needs {least}"),
        (data.frame_s is None, "the data's sources move; it needs one direction a clip"),
        (0 < width <= 8, f"width is {width}; expected above 0, up to 8"),
        (0 < learning_rate <= 1, f"learning_rate is {learning_rate}; expected above 0, up to 1"),
        (not (relative and by_angle), "relative is for coordinates; an angle has no distance"),
        (0 < steady <= 1, f"steady is {steady}; expected above 0, up to 1"),
        (steady == 1 or baseline != "dense", "steady is for the networks with convolutions"),
    ]
    refuse(f"{baseline} cannot be trained", [text for fine, text in checks if not fine])

    audio, labels = task.sample()
    distances = labels.get("distance_m", np.array([np.nan]))
    known = bool(np.all(distances > 0))
    largest_m = float(distances.max()) if known else 1.0
    centre_deg = data.fold_axis_deg - 90 if data.field_of_view == "lateral" else 0.0
    settings = {
        "baseline": baseline,
        "width": width,
        "steady": steady,
        "distances": known,
        # Adam's steps have a fixed size, so the unit matters. The thesis's is the centimetre.
        "unit_m": 0.01 if paper else largest_m,
        # The angle jumps from 2π to 0: straight ahead as in the thesis, or where no source is.
        "zero_deg": 0.0 if data.field_of_view == "full" else centre_deg + 180,
    }
    network = _network(data, settings)
    network.mean.fill_(float(audio.mean(dtype=np.float64)))
    deviation = float(audio.std(dtype=np.float64))
    network.deviation.fill_(deviation if deviation else 1.0)
    if by_angle and not paper:
        nn.init.constant_(network.output.bias, math.pi)  # the middle of the unpenalised range
    coordinate_loss = _relative_loss if relative else _coordinate_loss
    fast = Training(
        network=network,
        targets=partial(_angle if by_angle else _coordinates, settings),
        loss=_angle_loss if by_angle else coordinate_loss,
        optimiser=partial(torch.optim.Adam, lr=learning_rate, fused=True),
        batch_size=8,
        steps=4000,
        max_gradient_norm=1.0,
        bfloat16=True,
        settings=settings,
    )
    if paper:
        return replace(fast, schedule=constant, batch_size=64, steps=7000, max_gradient_norm=None)
    return fast


def _network(data: Description, settings: Mapping[str, Any]) -> RawAudioNetwork:
    outputs = 1 if settings["baseline"] == "cnn-angle" else 2
    sizes = data.channels, data.samples, outputs, settings["width"]
    if settings["baseline"] == "dense":
        return Dense(*sizes)
    return Cnn(*sizes, settings.get("steady", 1.0))


def _coordinates(settings: Mapping[str, Any], labels: Labels) -> np.ndarray:
    """(clip, 2): x and y in the network's unit. Without distances, on a circle of 1 m."""
    distance_m = labels["distance_m"][:, None] if settings["distances"] else 1.0
    return angles.direction(clip_azimuths_deg(labels))[:, :2] * distance_m / settings["unit_m"]


def _angle(settings: Mapping[str, Any], labels: Labels) -> np.ndarray:
    """(clip, 1), in [0, 2π)."""
    return np.radians((clip_azimuths_deg(labels)[:, None] - settings["zero_deg"]) % 360)


def _coordinate_loss(output: Tensor, target: Tensor) -> Tensor:
    return squared_distance(target, output).mean()


def _relative_loss(output: Tensor, target: Tensor) -> Tensor:
    return (squared_distance(target, output) / target.square().sum(dim=-1)).mean()


def _angle_loss(output: Tensor, target: Tensor) -> Tensor:
    return penalised_cosine(target, output).mean()
