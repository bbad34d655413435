"""The network of binaural-net: it learns which moments to trust in each band, and pools them.

Audio becomes a grid of cells, one for each frame and band. A small network gives every cell a few
weights from what has been heard up to it, the cells' binaural cues are averaged over time with
those weights, and a larger network turns the averages into a distribution over directions.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sslbench.training.networks import in_float32

SAMPLE_RATE = 16_000
FRAME, HOP = 256, 128
AZIMUTHS_DEG = np.arange(-179.0, 180.0, 2.0)  # mirroring left and right reverses them
COUNTS = 3  # it tells no source from one and from two

_BAND_BINS = (1,) * 18 + (2,) * 18 + (3,) * 10 + (4,) * 10  # from 125 Hz to 7.8 kHz
_FIRST_BIN = 2
_BANDS = len(_BAND_BINS)
_FLOOR = 1e-6  # a cell's least power, where the loudest sample is 1 and gives it about 0.5
_MEMORIES = (3.0, 16.0)  # time constants of the running means, in frames
_FEATURES, _CUES = 16, 5
_WEIGHT_RANGE = 12.0  # nepers either way
_PIECE = 8000  # samples heard at once, as many as in training
_OVERLAP = 8  # frames that a later piece hears again, so as not to start cold


class Belief(NamedTuple):
    """Logits of the direction (clip, azimuth) and of the number of sources (clip, count)."""

    direction: Tensor
    sources: Tensor


class BinauralNet(nn.Module):
    """From audio (clip, 2, sample) at 16 kHz, of any length and level, to a `Belief`.

    Swapping the ears mirrors the answer exactly.
    """

    window: Tensor
    banding: Tensor

    def __init__(self, cell: int = 32, pools: int = 4, local: int = 16, wide: int = 256) -> None:
        super().__init__()
        self.register_buffer("window", torch.hann_window(FRAME), persistent=False)
        band_of_bin = torch.arange(_BANDS).repeat_interleave(torch.tensor(_BAND_BINS))
        banding = functional.one_hot(band_of_bin) / torch.tensor(_BAND_BINS)
        above = FRAME // 2 + 1 - _FIRST_BIN - len(banding)
        banding = functional.pad(banding, (0, 0, _FIRST_BIN, above))
        self.register_buffer("banding", banding, persistent=False)

        self.cell_in = nn.Linear(_FEATURES, cell, bias=False)
        self.band_bias = nn.Parameter(torch.zeros(_BANDS, cell))
        self.frame_in = nn.Linear(3 * _BANDS + 1, cell)
        self.frame_out = nn.Linear(3 * cell, cell)
        self.cell_hidden = nn.Linear(cell, cell)
        self.cell_out = nn.Linear(cell, pools, bias=False)
        self.loudness = nn.Parameter(torch.linspace(0.1, 0.7, pools))

        pooled = pools * (_CUES + 2)
        self.band_weight = nn.Parameter(torch.randn(_BANDS, pooled, 2 * local) / math.sqrt(pooled))
        self.band_offset = nn.Parameter(torch.zeros(_BANDS, 1, 2 * local))
        self.gather = nn.Linear(_BANDS * local, wide)
        self.block = nn.Sequential(
            nn.LayerNorm(wide), nn.Linear(wide, wide), nn.GELU(), nn.Linear(wide, wide)
        )
        self.norm = nn.LayerNorm(wide)
        self.output = nn.Linear(wide, len(AZIMUTHS_DEG) + COUNTS)

    def forward(self, audio: Tensor) -> Belief:
        # Of differences, so that a converter's offset counts for nothing.
        centre = audio.mean(-1, keepdim=True)
        peak = torch.maximum(audio.amax(-1, True) - centre, centre - audio.amin(-1, True))
        peak = peak.amax(1, keepdim=True).clamp_min(1e-30)
        frames, step = max(1, audio.shape[-1] // HOP), _PIECE // HOP
        sums = torch.zeros((), device=audio.device)
        for first in range(0, frames, step):
            again = min(first, _OVERLAP)
            piece = audio[..., max(first - again - 1, 0) * HOP : (first + step) * HOP]
            piece = functional.pad((piece - centre) / peak, (0 if first else HOP, 0))
            piece = functional.pad(piece, (0, max(0, FRAME + HOP - piece.shape[-1])))
            sums = sums + self._pool(piece, again)
        return self._decide(sums)

    def _pool(self, audio: Tensor, skip: int) -> Tensor:
        """Weighted sums (clip, band, pool, cue) over all frames but the first `skip`."""
        with torch.no_grad(), torch.autocast(audio.device.type, enabled=False):
            features, cues = self._cells(audio)
        # What the whole frame does, now and just before: an onset shows in many bands at once.
        age = torch.arange(features.shape[2], device=audio.device)[:, None].expand(
            len(audio), -1, 1
        )
        frame = self.frame_in(torch.cat([*features[:3], torch.exp(-age / 4)], -1)).relu()
        frame = torch.cat([frame, _earlier(frame, 1), _earlier(frame, 2)], -1)
        hidden = self.cell_in(features.flatten(1).T).unflatten(0, features.shape[1:])
        # Changing a view in place would cost autograd several copies of this, the largest array.
        hidden = hidden + self.frame_out(frame)[:, :, None]
        hidden += self.band_bias.to(hidden.dtype)
        hidden = self.cell_hidden(hidden.relu_().flatten(0, 2)).relu_()
        logits = self.cell_out(hidden).unflatten(0, features.shape[1:])
        with torch.autocast(audio.device.type, enabled=False):
            # A cell is weighed one frame later, when it is known whether its sound went on rising.
            logits = logits[:, skip + 1 :].permute(0, 2, 3, 1).contiguous().float()
            cues = cues[:, :, skip:-1].permute(1, 3, 0, 2).contiguous()
            level = cues[:, :, -2:-1]
            weights = torch.exp(
                _WEIGHT_RANGE * torch.tanh(logits / (_WEIGHT_RANGE / 4))
                + self.loudness.clamp(0, 1)[:, None] * level
            )
            return weights @ cues.mT

    def _cells(self, audio: Tensor) -> tuple[Tensor, Tensor]:
        """Features that no swap of the ears changes, and cues: both (kind, clip, frame, band)."""
        left, right = torch.fft.rfft(audio.unfold(-1, FRAME, HOP) * self.window).unbind(1)
        cross = left * right.conj()
        powers = [(ear * ear.conj()).real for ear in (left, right)]
        on_left, on_right, real, imaginary = (
            torch.stack([*powers, cross.real, cross.imag]) @ self.banding
        )
        on_left, on_right = on_left + _FLOOR, on_right + _FLOOR
        power, product = on_left + on_right, (on_left * on_right).rsqrt()
        level, difference = power.log(), (on_left / on_right).log() / 2
        # Stokes parameters: a lone source gives a steady vector as long as the power.
        stokes = torch.stack([2 * real, 2 * imaginary, on_left - on_right])
        unit = stokes / power

        lag = torch.arange(level.shape[1], device=audio.device)
        lag = lag[:, None] - lag
        fast, slow = (
            torch.softmax(torch.where(lag < 0, -math.inf, -lag / m), 1) for m in _MEMORIES
        )
        lately, mean_level = fast @ power, slow @ level
        recent = fast @ stokes / lately
        rise = level - _earlier(level, 1)
        beside = functional.pad(level, (1, 1), "replicate")
        before = _earlier(unit, 1)
        steady = (unit * before).sum(0)
        ratios = [
            _earlier(rise, 1),
            _earlier(level - mean_level, 1),
            rise,
            _earlier(rise, 2),
            _earlier(level, 1) - _earlier(lately, 2).log(),
            level - (slow @ power).log(),
            level - level.cummin(1).values,
            _earlier(level - (beside[..., :-2] + beside[..., 2:]) / 2, 1),
            (level - power.mean(-1, keepdim=True).log()) / 3,
        ]
        agreements = [
            steady,
            _earlier(steady, 1),
            2 * recent.square().sum(0) - 1,
            (before * (slow @ unit)).sum(0),
            2 * before.square().sum(0) - 1,
            before[0],
            before[2].abs(),
        ]
        features = torch.stack(ratios + agreements)
        features[: len(ratios)].clamp_(-8, 8).mul_(0.5)
        cues = [real * product, imaginary * product, difference, unit[2], level]
        return features, torch.stack([*cues, torch.ones_like(level)])

    def _decide(self, sums: Tensor) -> Belief:
        mass = sums[..., -1] + 1e-30
        real, imaginary, difference, balance, level = (sums[..., :-1] / mass[..., None]).unbind(-1)
        # Only the shape of the spectrum counts, so neither level nor length does.
        shape, share = (
            (x - x.mean(1, keepdim=True)).clamp(-10, 10) / 2 for x in (level, mass.log())
        )
        even = torch.cat([real, real.square() + imaginary.square(), shape, share], -1)
        odd = torch.cat([imaginary, difference, balance], -1)
        both = torch.cat([torch.cat([even, odd], -1), torch.cat([even, -odd], -1)])
        bands = torch.baddbmm(self.band_offset, both.transpose(0, 1), self.band_weight)
        hidden = self.gather(functional.glu(2 * bands).transpose(0, 1).flatten(1))
        hidden = functional.gelu(self.norm(hidden + self.block(hidden)))
        heard, mirrored = in_float32(self.output, hidden).chunk(2)
        direction = heard[:, :-COUNTS] + mirrored[:, :-COUNTS].flip(1)
        return Belief(direction, heard[:, -COUNTS:] + mirrored[:, -COUNTS:])


def _earlier(values: Tensor, frames: int) -> Tensor:
    """`values` (..., frame, any) as they were `frames` before; the first stands for all before."""
    index = torch.arange(-frames, values.shape[-2] - frames, device=values.device)
    return values.index_select(-2, index.clamp_min(0))
