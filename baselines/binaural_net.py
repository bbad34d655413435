"""A small causal network for real heads in real rooms, trained on simulation alone.

docs/binaural-net.md describes it.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sslbench.core import angles
from sslbench.core.errors import UserError, refuse
from sslbench.core.positions import Positions
from sslbench.models.setup import Setup
from sslbench.training import binaural
from sslbench.training.binaural import AZIMUTHS_DEG, Belief, BinauralNet
from sslbench.training.hook import Labels, Training, TrainingTask
from sslbench.training.weights import find_weights

SAMPLE_RATE = binaural.SAMPLE_RATE
WINDOW_S = 0.25
TRAINING_DATA = "varied"

NEAR_DEG = 10.0  # the confidence is the probability of an error no larger than this
APART_DEG = 20.0
_MODE_DEG = 15.0  # a peak's place is the mean of the probability this near to it
_TARGET_DEG = 1.5  # the spread of a training target
_SHORTEST_S = 0.1  # of the excerpts that it is trained on
_CLIPS_AT_ONCE = 16


class BinauralLocaliser(torch.nn.Module):
    """Turns the network's belief into directions within the field of view."""

    def __init__(self, network: BinauralNet, setup: Setup) -> None:
        super().__init__()
        self.network, self.setup = network, setup
        self._gaps_deg = angles.difference(AZIMUTHS_DEG[:, None], AZIMUTHS_DEG)
        self._near = np.clip(1 - np.abs(self._gaps_deg) / _MODE_DEG, 0, None)
        folded = angles.fold(AZIMUTHS_DEG, setup.fold_axis_deg)
        folded_gaps_deg = angles.difference(folded[:, None], AZIMUTHS_DEG)
        self._folding = np.clip(1 - np.abs(folded_gaps_deg) / 2, 0, 1)

    def forward(self, audio: Tensor) -> dict[str, np.ndarray]:
        beliefs = [self.network(part) for part in audio.split(_CLIPS_AT_ONCE)]
        direction, count = (torch.cat(parts).cpu().double() for parts in zip(*beliefs, strict=True))
        if self.setup.field_of_view == "front":
            direction[:, np.abs(AZIMUTHS_DEG) > 90] = -torch.inf
        probability = direction.softmax(1).numpy()
        if self.setup.field_of_view == "lateral":
            probability = probability @ self._folding
        first = self._peak(probability)
        gaps = np.abs(angles.difference(first[:, None], AZIMUTHS_DEG))
        confidence = (probability * np.clip((NEAR_DEG + 1 - gaps) / 2, 0, 1)).sum(axis=1)
        if not self.setup.several:
            return {"azimuth_deg": first, "confidence": confidence}
        second = self._peak(probability * (gaps > APART_DEG))
        found = np.stack([first, second], axis=1)
        found[np.arange(2) >= count.argmax(1).numpy()[:, None]] = np.nan
        return {"azimuth_deg": found[:, : self.setup.max_sources], "confidence": confidence}

    def _peak(self, probability: np.ndarray) -> np.ndarray:
        best = (probability @ self._near).argmax(axis=1)
        gaps = self._gaps_deg[best]
        near = probability * (np.abs(gaps) <= _MODE_DEG)
        return angles.wrap(AZIMUTHS_DEG[best] + np.vecdot(near, gaps) / (near.sum(1) + 1e-300))


def load(setup: Setup) -> BinauralLocaliser:
    """The network with its weights, for audio (clip, 2, sample)."""
    if setup.channels != 2:
        raise UserError(
            f"binaural-net needs the two ears of a head; found {setup.channels} channels. "
            "srp-phat takes any array."
        )
    weights = find_weights(setup, "binaural-net")
    network = BinauralNet(**weights.settings)
    network.load_state_dict(weights.state)
    return BinauralLocaliser(network, setup)


def training(task: TrainingTask, *, learning_rate: float = 0.004) -> Training:
    """The hook that `sslbench train` calls."""
    data = task.data
    problems = []
    if data.channels != 2:
        problems.append(f"the audio has {data.channels} channels; it needs two")
    if data.sample_rate != SAMPLE_RATE:
        problems.append(
            f"the audio is sampled at {data.sample_rate} Hz; use --set sample_rate={SAMPLE_RATE}"
        )
    if not 0 < learning_rate <= 1:
        problems.append(f"learning_rate is {learning_rate}; expected above 0, up to 1")
    refuse("binaural-net cannot be trained", problems)
    return Training(
        network=BinauralNet(),
        targets=_targets,
        loss=_loss,
        augment=partial(_excerpt, round(data.frame_s * SAMPLE_RATE)) if data.frame_s else None,
        optimiser=partial(torch.optim.AdamW, lr=learning_rate, betas=(0.9, 0.98), fused=True),
        batch_size=64,
        steps=11_000,
        max_gradient_norm=2.0,
        bfloat16=True,
        light=True,
    )


def _targets(labels: Labels) -> np.ndarray:
    """(clip, frame, source, 2): each source's azimuth, NaN if absent, and whether it sounds."""
    sources = Positions.of(labels)
    active = np.ones_like(sources.azimuth_deg) if sources.active is None else sources.active
    return np.stack([sources.azimuth_deg, active], axis=-1)


def _excerpt(frame: int, audio: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Half of the batches are cut short anywhere, as a sliding window cuts them."""
    frames = targets.shape[1]
    least = max(1, round(_SHORTEST_S * SAMPLE_RATE / frame))
    if frames <= least or torch.rand(()) < 0.5:
        return audio, targets
    length = int(torch.randint(least, frames, ()))
    start = int(torch.randint(frames - length + 1, ()))
    return audio[..., start * frame : (start + length) * frame], targets[:, start : start + length]


def _loss(belief: Belief, targets: Tensor) -> Tensor:
    """The cross-entropies of the direction and of the number of sources that sound."""
    azimuth_deg, active = targets.unbind(-1)
    grid = torch.tensor(AZIMUTHS_DEG, dtype=targets.dtype, device=targets.device)
    gaps = (azimuth_deg.nan_to_num()[..., None] - grid + 180) % 360 - 180
    bumps = torch.softmax(-0.5 * (gaps / _TARGET_DEG).square(), -1)
    sounding = active.amax(1)
    # A source that has fallen silent is the answer only if no other sounds.
    shares = (sounding[:, None] + 0.01) * azimuth_deg.isfinite()
    total = shares.sum((1, 2)).clamp_min(0.01)  # a clip with no source teaches no direction
    wanted = (bumps * shares[..., None]).sum((1, 2)) / total[:, None]
    count = sounding.sum(1).long().clamp_max(binaural.COUNTS - 1)
    direction = functional.cross_entropy(belief.direction, wanted)
    return direction + 0.5 * functional.cross_entropy(belief.sources, count)
