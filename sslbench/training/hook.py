"""What a model file's ``training(task)`` is given, and what it answers."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sslbench.dataset.manifest import Description

Labels = dict[str, np.ndarray]
Features = Callable[[np.ndarray], np.ndarray]

_WARM_UP = 0.1


def one_cycle(progress: float) -> float:
    """Rise from 1/25 to 1 over the first tenth of the run, then fall to 0 along half a cosine."""
    if progress < _WARM_UP:
        return 0.04 + 0.96 * progress / _WARM_UP
    return 0.5 + 0.5 * math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))


def constant(progress: float) -> float:
    """Keep the optimiser's own learning rate."""
    return 1.0


@dataclass(frozen=True)
class TrainingTask:
    """The data that a network is to be trained on.

    Attributes
    ----------
    data
        What is true of every clip: `sample_rate`, `channels`, `samples`, `field_of_view`,
        `azimuths_deg` (None where they are continuous), `receiver` and so on.
    sample
        Call it for `(audio, labels)` of up to 256 training clips, to choose scales by.
    """

    data: Description
    sample: Callable[[], tuple[np.ndarray, Labels]]


@dataclass(frozen=True)
class Training:
    """How to train one network. A hook may answer with a dict of the same fields instead.

    Attributes
    ----------
    network
        Takes a batch of inputs. Its `state_dict` becomes ``weights.safetensors``.
    targets
        From the labels of a batch (a dict of columns) to an array with one row a clip. Azimuths of
        `lateral` data come folded. The arrays that `task.data.keep` names are among the columns.
    loss
        From the network's output and the targets to the batch's loss, a scalar.
    steps, passes
        The default length of a run; give one of them. With `steps` a recipe gives fresh clips
        without end, and with `passes` it gives its training split.
    batch_size
        Examples a step.
    optimiser
        From the network's parameters to their optimiser.
    schedule
        From the share of the run that is done, 0 to 1, to a factor on the learning rate.
    features
        From audio (clip, channel, sample) to the network's inputs, in NumPy and with no randomness.
        It may give k consecutive rows for each clip, which share the clip's target. Features of
        stored clips are computed once, and equal functions share them within a process. Without
        it the inputs are the audio.
    keep
        From inputs to a mask of the rows to train and validate on.
    augment
        From `(inputs, targets)` on the device to changed ones, in training only. Draw random
        numbers from torch's global generator, which is seeded and is part of a checkpoint.
    score
        Like `loss`, and lower is better. Its mean over the validation split picks the weights that
        are kept. The default is the loss.
    max_gradient_norm
        Gradients are clipped to this length.
    bfloat16
        Whether the network may run under bfloat16 autocast where the hardware has it. bfloat16
        has under three decimal digits, so compute the last layer with `networks.in_float32`.
    light
        Whether a clip costs the network less than it costs to render. On a CPU the network then
        gets one thread, and every core renders.
    settings
        Anything, fit for JSON, that `load` needs to build the network again. It is stored with the
        weights.
    """

    network: nn.Module
    targets: Callable[[Labels], np.ndarray]
    loss: Callable[[Any, Tensor], Tensor]
    steps: int | None = None
    passes: int | None = None
    batch_size: int = 32
    optimiser: Callable[[Iterable[nn.Parameter]], torch.optim.Optimizer] = torch.optim.Adam
    schedule: Callable[[float], float] = one_cycle
    features: Features | None = None
    keep: Callable[[np.ndarray], np.ndarray] | None = None
    augment: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]] | None = None
    score: Callable[[Any, Tensor], Tensor] | None = None
    max_gradient_norm: float | None = None
    bfloat16: bool = False
    light: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)
