"""Finding a model, loading it and calling it."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from sslbench.core import limits
from sslbench.core.errors import UserError, suggest
from sslbench.core.files import expand_home, sha256
from sslbench.models import networks
from sslbench.models.answers import Answers, check_answers
from sslbench.models.baselines import baseline_files
from sslbench.models.code import MODEL_FILE, ModelCode, prints_to_stderr
from sslbench.models.geometry import WEIGHTS_FILE, check_geometry, learnt_rate
from sslbench.models.repeatability import Trial
from sslbench.models.setup import Options, Setup
from sslbench.sounds.audio import resample

DEFAULT_WINDOW_S = 0.3
_RESPONSE_MARGIN_S = 0.005  # room for the resampling filter to ring before and after a response

ModelSource = str | Path | Callable[[Any], Any]


@dataclass(eq=False)
class Model:
    """A loaded model. Call it with audio at the rate of the setup that `load_model` was given."""

    name: str
    setup: Setup  # as the model saw it: at its own SAMPLE_RATE, if it sets one
    input_rate: int
    window_s: float  # how much it hears at a time when it follows a stream
    frame_wise: bool  # it hears whole clips, and answers for each frame
    random: bool  # it says that the same clip may get another answer
    parameters: int | None
    _predict: Callable[[np.ndarray], Any]
    _code: ModelCode | None
    _options: Options
    seconds: float = 0.0  # spent in the model so far
    _trial: Trial | None = None

    @property
    def notes(self) -> list[str]:
        """What the model wants said of its result."""
        return self.setup.notes

    def __call__(self, audio: np.ndarray, *, copy: bool = True) -> Answers:
        """Answer for `audio` (clip, channel, sample); see `answers.check_answers`.

        With ``copy=False`` the model gets the caller's array, and may spoil it.
        """
        if self._trial is None or self._trial.passed:
            return self._answer(audio, copy)
        answers, seconds = self._answer(audio), self.seconds
        self._trial.check(audio, answers)
        self.seconds = seconds
        return answers

    def put_on_trial(self) -> None:
        """Have the next calls stop the model if an answer depends on more than its clip."""
        if not self.random:
            self._trial = Trial(self.name, self._answer)

    def _answer(self, audio: np.ndarray, copy: bool = True) -> Answers:
        setup = self.setup
        frames = setup.frames if self.frame_wise else None
        if setup.sample_rate != self.input_rate:
            audio, copy = _resampled(audio, self.input_rate, setup.sample_rate), False
        audio = np.array(audio, np.float32, order="C", copy=True if copy else None)
        clips = len(audio)
        with _running(self._code, f"on audio of shape {audio.shape} (clip, channel, sample)"):
            start = time.perf_counter()
            returned = self._predict(audio)
            answers = check_answers(
                returned, clips, self.name, several=setup.several, frames=frames
            )
            self.seconds += time.perf_counter() - start  # after a GPU has handed its answer over
        return answers

    def files(self) -> dict[str, Path]:
        """Its code and each file that it has read so far, by the name that a result gives them."""
        if self._code is None:
            return {}
        return self._code.read.by_name(self.setup.asked_for, self._options.given.values())

    def hashes(self) -> dict[str, str]:
        """The SHA-256 of each of its `files`."""
        return {name: sha256(path) for name, path in self.files().items()}

    def unread_options(self) -> list[str]:
        """The user's options that the model has not looked at so far."""
        return sorted(self._options.unread)


def baseline_names() -> list[str]:
    """The names of the built-in models."""
    return list(baseline_files())


def model_file(model: str | Path) -> Path:
    """The Python file that a baseline's name, a path or a trained folder stands for."""
    baselines = baseline_files()
    path = expand_home(model)
    if isinstance(model, str) and model in baselines:
        if (path / MODEL_FILE).is_file():
            raise UserError(
                f"{model!r} is both a baseline and a model's folder here. Write ./{model} for the "
                f"folder, or {baselines[model]} for the baseline."
            )
        return baselines[model]
    if path.is_dir():
        if not (path / MODEL_FILE).is_file():
            raise UserError(f"{path} holds no model.py; expected a folder that `train` wrote.")
        return path / MODEL_FILE
    if not path.exists():
        raise UserError(
            f"No model {str(model)!r}: expected a .py file, a folder that `train` wrote or one of "
            f"{', '.join(baselines)}.{suggest(str(model), baselines)}"
        )
    if path.suffix != ".py":
        raise UserError(
            f"{path} is not a Python file. Predictions go in a .csv file, and weights need a model "
            "file that loads them: `sslbench new model my_model.py` writes one to start from."
        )
    return path


def model_name(model: ModelSource) -> str:
    """What a model is called in results, unless the user names it."""
    if callable(model):
        return getattr(model, "__name__", type(model).__name__)
    file = model_file(model)
    if file.absolute() in baseline_files().values():
        return file.stem.replace("_", "-")
    return file.resolve().parent.name if expand_home(model).is_dir() else file.stem


def load_model(model: ModelSource, setup: Setup, *, window_s: float | None = None) -> Model:
    """Run a model's ``load(setup)``.

    Parameters
    ----------
    model : a baseline's name, a ``.py`` file, a folder with ``model.py``, or what ``load`` would
        return: a function of audio or a ``torch.nn.Module``.
    window_s : the length of the sliding window, in place of the file's ``WINDOW_S``.
    """
    name, code, module = model_name(model), None, None
    if not callable(model):
        code = ModelCode(model_file(model))
        module = code.execute()
        if not callable(getattr(module, "load", None)):
            raise UserError(
                f"{code.file} has no function `load`. The least that a model file holds is:\n"
                "  def load(setup):\n      return lambda audio: [0.0] * len(audio)"
            )

    rates = limits.MIN_SAMPLE_RATE, limits.MAX_SAMPLE_RATE
    rate = round(_constant(module, "SAMPLE_RATE", setup.sample_rate, *rates))
    weights = code.folder / WEIGHTS_FILE if code and code.file.name == MODEL_FILE else None
    if weights and not weights.is_file():
        weights = None
    if weights and not (hasattr(module, "SAMPLE_RATE") or _is_baseline(module)):
        rate = learnt_rate(weights, rate, name)
    if window_s is None:
        window_s = _constant(module, "WINDOW_S", DEFAULT_WINDOW_S, 0.001, limits.MAX_CLIP_S)
    elif not 0.001 <= window_s <= limits.MAX_CLIP_S:
        raise UserError(f"The window is {window_s} s; expected 0.001 to {limits.MAX_CLIP_S:g} s.")
    frame_wise = bool(getattr(module, "FRAME_WISE", False))
    if frame_wise and setup.frames is None:
        raise UserError(
            f"{name} sets FRAME_WISE, but this audio has no frames. Score it on a dataset with "
            "frame labels, such as `--data tracking`."
        )
    if setup.frame_s is not None and not frame_wise:
        setup = replace(setup, samples=round(window_s * setup.sample_rate), frames=None)
    options = Options(setup.options)
    own = replace(
        _at_rate(setup, rate),
        device=best_device() if setup.device == "auto" else setup.device,
        options=options,
        folder=code.folder if code else Path.cwd(),
        asked_for=set(),
        notes=[],
    )

    fixed_geometry = not getattr(module, "ANY_RECEIVER", False)
    if fixed_geometry and weights:  # first, as its `load` may never ask the setup for the file
        check_geometry(weights, own, name)
    with _running(code, "in load(setup)"):
        predict = _checked(module.load(own) if module else model, name)
        parameters = networks.parameter_count(predict)
        if networks.is_network(predict):
            predict = networks.fed_tensors(predict, own.device)
    for path in sorted(own.asked_for):
        if fixed_geometry and path.suffix == ".safetensors":
            check_geometry(path, own, name)
    random = bool(getattr(module if module else model, "RANDOM", False))
    return Model(
        name=name,
        setup=own,
        input_rate=setup.sample_rate,
        window_s=window_s,
        frame_wise=frame_wise,
        random=random,
        parameters=parameters,
        _predict=predict,
        _code=code,
        _options=options,
    )


def best_device() -> str:
    """What the device "auto" stands for: CUDA, or else MPS, or else the CPU."""
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _is_baseline(module: Any) -> bool:
    """Whether its `load` is one of ours, which see to their own sample rates."""
    return str(getattr(module.load, "__module__", "")).startswith("sslbench.")


def _running(code: ModelCode | None, when: str) -> AbstractContextManager[None]:
    return code.running(when) if code else prints_to_stderr()


def _checked(predict: Any, name: str) -> Callable[[np.ndarray], Any]:
    if isinstance(predict, type):
        raise UserError(
            f"The model is the class {predict.__name__}; expected an instance, such as "
            f"{predict.__name__}()."
        )
    if not callable(predict):
        raise UserError(
            f"load(setup) of {name} returned {repr(predict)[:80]}; expected a function of "
            "audio or a torch.nn.Module. Is a `return` missing?"
        )
    return predict


def _constant(
    module: ModuleType | None, name: str, default: float, low: float, high: float
) -> float:
    value = getattr(module, name, None)
    if value is None:
        return default
    if isinstance(value, int | float | np.number) and low <= value <= high:
        return float(value)
    raise UserError(f"The model sets {name} = {value!r}; expected a number, {low:g} to {high:g}.")


def _at_rate(setup: Setup, rate: int) -> Setup:
    """`setup` for audio at `rate`, with a copy of the responses that the model may change."""
    responses, samples = np.array(setup.receiver.responses, np.float32), setup.samples
    if rate != setup.sample_rate:
        margin = math.ceil(_RESPONSE_MARGIN_S * setup.sample_rate)
        padded = np.pad(responses, [(0, 0), (0, 0), (margin, margin)])
        # A filter with more taps a second needs smaller ones for the same gain.
        responses = _resampled(padded, setup.sample_rate, rate) * (setup.sample_rate / rate)
        if samples is not None:
            samples = round(samples * rate / setup.sample_rate)
    receiver = setup.receiver.model_copy(update={"responses": responses})
    return replace(setup, sample_rate=rate, samples=samples, receiver=receiver)


def _resampled(audio: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    """(clip, channel, sample) at `new_rate`, with just the length that the setup promises."""
    length = round(audio.shape[2] * new_rate / rate)
    resampled = resample(audio, rate, new_rate)[..., :length]
    return np.pad(resampled, [(0, 0), (0, 0), (0, length - resampled.shape[2])])
