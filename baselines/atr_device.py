"""The real-time device of the ATR report: a level gate, an IAD path, an ITD path and their fusion.

Amouyal and Rainton (1995), Sound Localization in the Horizontal Plane: A Binaural Approach,
section 3.1, whose subsections the comments name.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn
from torch.nn import functional

from sslbench.core.errors import UserError
from sslbench.cues.atr import BANDS, HEIGHT, AtrCues
from sslbench.cues.correlation import cross_correlation
from sslbench.cues.level import iad
from sslbench.cues.onsets import peak_hold
from sslbench.models.setup import Setup
from sslbench.sounds.audio import resample
from sslbench.training import atr
from sslbench.training.hook import Training, TrainingTask
from sslbench.training.weights import check_fit, find_weights

NAME = "atr-device"
FRAME_S = 0.17
WINDOW_S = 0.2  # one frame, and time before it for the peak holders to charge
GATE_DB = -10.0  # against the clip's loudest frame, so that the gain does not matter
_CHARGING_S = 0.005
_TINY = 1e-30


@dataclass(frozen=True)
class CuePaths:
    """From audio (clip, 2, sample) to one row (clip · frame, cue) a frame, laid out as `AtrCues`.

    Frames overlap by about half, and the last ends with the clip. HEIGHT is the frame's share of
    the loudest frame's power.
    """

    sample_rate: int
    decay_db_per_s: float

    def __post_init__(self) -> None:
        decay = self.decay_db_per_s
        if not isinstance(decay, int | float) or not 1 <= decay <= 100_000:
            raise UserError(f"{NAME}: decay_db_per_s is {decay!r}; expected 1 to 100000.")

    @property
    def layout(self) -> AtrCues:
        """The cues whose order a row follows."""
        return AtrCues(self.sample_rate, FRAME_S)

    def __call__(self, audio: np.ndarray) -> np.ndarray:
        return np.concatenate([self._rows(clip) for clip in audio], dtype=np.float32)

    def _rows(self, clip: np.ndarray) -> np.ndarray:
        clip = clip / (np.abs(clip).max() + _TINY)  # the ITD path works on fourth powers
        frames = self._frames(clip)
        power = np.square(frames).sum(axis=(1, 2))[:, None]
        # 3.1.4 to 3.1.6: power spectra, averaged down to 32 bands, and their log difference.
        levels = iad(frames, BANDS)
        # 3.1.8 and 3.1.9. Empty holders would take the clip's start for an onset at both ears.
        onsets = peak_hold(clip, self.sample_rate, self.decay_db_per_s)
        onsets[:, : round(_CHARGING_S * self.sample_rate)] = 0
        delays = cross_correlation(self._frames(onsets), self.layout.max_lag)
        delays /= np.abs(delays).max(axis=1, keepdims=True) + _TINY
        return np.concatenate([power / (power.max() + _TINY), levels, delays], axis=1)

    def _frames(self, clip: np.ndarray) -> np.ndarray:
        length = min(round(FRAME_S * self.sample_rate), clip.shape[1])
        last = clip.shape[1] - length
        starts = np.linspace(last, 0, round(2 * last / length) + 1).astype(int)
        return sliding_window_view(clip, length, axis=1)[:, starts].swapaxes(0, 1)


class Networks(nn.Module):
    """3.1.7 and 3.1.10: a network on each path. Gives (row, path, position), before the sigmoid."""

    def __init__(self, cues: AtrCues, hidden: int, positions: int) -> None:
        super().__init__()
        self.iad = atr.CueNetwork("iad-mlp", cues, hidden, positions)
        self.itd = atr.CueNetwork("itd-mlp", cues, hidden, positions)

    def forward(self, rows: Tensor) -> Tensor:
        return torch.stack([self.iad(rows), self.itd(rows)], dim=1)


def is_loud(rows: np.ndarray) -> np.ndarray:
    """3.1.3: which frames pass the level gate."""
    return rows[..., HEIGHT] >= 10 ** (GATE_DB / 10)


def load(setup: Setup) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    """From audio (clip, 2, sample) to an azimuth in degrees and a confidence, both (clip,)."""
    weights = find_weights(setup, NAME)
    settings = weights.settings
    positions_deg = np.array(settings["azimuths_deg"])
    discrete = weights.data.azimuths_deg is not None
    check_fit(weights, setup, NAME, answers_deg=settings["azimuths_deg"] if discrete else None)
    decay = setup.options.get("decay_db_per_s", settings["decay_db_per_s"])
    paths = CuePaths(weights.data.sample_rate, decay)
    networks = Networks(paths.layout, settings["hidden"], len(positions_deg)).requires_grad_(False)
    networks.load_state_dict(weights.state)

    def predict(audio: np.ndarray) -> dict[str, np.ndarray]:
        rows = paths(resample(audio, setup.sample_rate, paths.sample_rate))
        # 3.1.11 gives no rule for the fusion. The geometric mean of the outputs is high only where
        # both paths agree, and a path that cannot tell leaves the choice to the other.
        fused = functional.logsigmoid(networks(torch.from_numpy(rows))).mean(dim=1).exp().numpy()
        share = (is_loud(rows) * rows[:, HEIGHT]).reshape(len(audio), -1, 1)
        votes = (share * fused.reshape(len(audio), -1, len(positions_deg))).sum(axis=1)
        votes /= share.sum(axis=1) + _TINY
        return {"azimuth_deg": positions_deg[votes.argmax(axis=1)], "confidence": votes.max(axis=1)}

    predict.parameter_count = sum(map(torch.numel, networks.parameters()))  # type: ignore[attr-defined]
    return predict


def training(
    task: TrainingTask, *, decay_db_per_s: float = 200.0, hidden: int = 30, passes: int = 32
) -> Training:
    """Each network learns alone, on the same schedule and targets as `itd-mlp` and `iad-mlp`."""
    usual = atr.training("itd-iad-mlp", task, hidden=hidden, passes=passes)
    positions_deg = usual.settings["azimuths_deg"]
    paths = CuePaths(task.data.sample_rate, decay_db_per_s)
    return replace(
        usual,
        network=Networks(paths.layout, hidden, len(positions_deg)),
        features=paths,
        keep=is_loud,
        loss=lambda outputs, target: usual.loss(outputs, target[:, None].expand_as(outputs)),
        settings={
            "decay_db_per_s": decay_db_per_s,
            "hidden": hidden,
            "azimuths_deg": positions_deg,
        },
    )
