"""The networks and losses of Van den Bergh (2019), which read raw audio."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

# Filters, kernel size and the pooling that follows, for each convolution.
CONVOLUTIONS = ((96, 7, 7), (96, 7, 1), (128, 5, 5), (128, 5, 5), (128, 3, 1))
DENSE_UNITS = 500
POOLING = math.prod(pool for _, _, pool in CONVOLUTIONS)
_PLAIN_UNITS = (1024, 512, 256, 128, 64)


def in_float32(layer: nn.Module, inputs: Tensor) -> Tensor:
    """Apply `layer` in full precision, even under autocast."""
    with torch.autocast("cuda" if inputs.is_cuda else "cpu", enabled=False):
        return layer(inputs.float())


class RawAudioNetwork(nn.Module):
    """Takes audio shaped (clip, channel, sample), standardised by one mean and one deviation."""

    mean: Tensor
    deviation: Tensor
    output: nn.Linear

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(0.0))
        self.register_buffer("deviation", torch.tensor(1.0))

    def activations(self, audio: Tensor) -> Tensor:
        """The last hidden layer after its ReLU, shaped (clip, unit)."""
        raise NotImplementedError

    def forward(self, audio: Tensor) -> Tensor:
        return in_float32(self.output, self.activations(audio))

    def _standardise(self, audio: Tensor) -> Tensor:
        return (audio - self.mean) / self.deviation

    def _initialise(self) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.Conv1d | nn.Linear):
                nn.init.xavier_uniform_(layer.weight)


class Cnn(RawAudioNetwork):
    """Five convolutions and 500 dense units. `width` scales the size of every hidden layer.

    The dense layer is given the share `steady` of each feature's mean over time. Its weights can
    undo any share above 0, so this changes how the network learns and not what it can express.
    """

    def __init__(
        self, channels: int, samples: int, outputs: int, width: float = 1.0, steady: float = 1.0
    ) -> None:
        super().__init__()
        self.steady = steady
        sizes = [channels, *(_scaled(filters, width) for filters, _, _ in CONVOLUTIONS)]
        self.convolutions = nn.ModuleList(
            nn.Conv1d(before, after, kernel, padding=kernel // 2)
            for (before, after), (_, kernel, _) in zip(pairwise(sizes), CONVOLUTIONS, strict=True)
        )
        self.dense = nn.Linear(sizes[-1] * (samples // POOLING), _scaled(DENSE_UNITS, width))
        self.output = nn.Linear(self.dense.out_features, outputs)
        self._initialise()

    def activations(self, audio: Tensor) -> Tensor:
        # The fast kernels of oneDNN and cuDNN want channels last, a layout that torch keeps only
        # for images: so the audio is an image one pixel high.
        x = self._standardise(audio).unsqueeze(2).contiguous(memory_format=torch.channels_last)
        for layer, (_, kernel, pool) in zip(self.convolutions, CONVOLUTIONS, strict=True):
            weight, bias = layer.get_parameter("weight"), layer.get_parameter("bias")
            # Bias and ReLU commute with pooling, and cost less after it.
            x = functional.conv2d(x, weight.unsqueeze(2), padding=(0, kernel // 2))
            if pool > 1:
                x = functional.max_pool2d(x, (1, pool))
            x = (x + bias.to(x.dtype)[:, None, None]).relu_()
            if x.is_cpu and torch.backends.cpu.get_cpu_capability() == "AVX2":
                x = x.contiguous()  # with AVX2 the later layers' gradients are faster this way
        x = x - (1 - self.steady) * x.mean(dim=-1, keepdim=True)
        return self.dense(x.flatten(1)).relu_()


class Dense(RawAudioNetwork):
    """Five dense layers with dropout. `width` scales the size of each."""

    def __init__(self, channels: int, samples: int, outputs: int, width: float = 1.0) -> None:
        super().__init__()
        sizes = [channels * samples, *(_scaled(units, width) for units in _PLAIN_UNITS)]
        self.hidden = nn.Sequential()
        for before, after in pairwise(sizes):
            self.hidden.extend([nn.Linear(before, after), nn.ReLU(), nn.Dropout(0.5)])
        self.output = nn.Linear(sizes[-1], outputs)
        self._initialise()

    def activations(self, audio: Tensor) -> Tensor:
        return self.hidden(self._standardise(audio).flatten(1))


def _scaled(size: int, width: float) -> int:
    return max(1, round(size * width))


def squared_distance(target: Tensor, estimate: Tensor) -> Tensor:
    """The thesis's "MSE" for each clip: the squared error of x plus that of y. Shapes (clip, 2)."""
    return (estimate - target).square().sum(dim=-1)


def penalised_cosine(target: Tensor, estimate: Tensor) -> Tensor:
    """The thesis's equation 5 for each angle, in radians.

    It is 1 − cos(error), plus the distance by which the estimate lies outside [0, 2π].
    """
    # 2·sin²(e/2) is 1 − cos(e) without the rounding that hides small errors.
    turn = 2 * torch.sin((target - estimate) / 2).square()
    return turn + (estimate - 2 * math.pi).relu() + (-estimate).relu()
