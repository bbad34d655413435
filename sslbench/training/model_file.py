"""Running a model file's ``training`` hook."""

import dataclasses
import inspect
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from torch import nn

from sslbench.core.errors import UserError, refuse, suggest
from sslbench.models.code import MODEL_FILE, ModelCode
from sslbench.models.loading import model_file
from sslbench.training.hook import Training, TrainingTask


class Trainable:
    """A model file that has both ``load`` and ``training``."""

    def __init__(self, model: str | Path) -> None:
        self.code = ModelCode(model_file(model))
        self.name = Path(model).resolve().name.removesuffix(".py")
        module = self.code.execute()
        for function in ("training", "load"):
            if not callable(getattr(module, function, None)):
                raise UserError(
                    f"{self.name} cannot be trained: {self.code.file} has no `{function}`. "
                    "A trainable file has both `training(task)` and `load(setup)`; "
                    "docs/training.md shows one."
                )
        self._hook = module.training
        self._sample_rate = getattr(module, "SAMPLE_RATE", None)
        self.default_data = getattr(module, "TRAINING_DATA", None)
        if isinstance(self.default_data, str) and self.default_data.endswith(".toml"):
            self.default_data = self.code.folder / self.default_data

    def options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The hook's keyword arguments: `given`, checked, over its defaults."""
        known = dict(list(inspect.signature(self._hook).parameters.items())[1:])
        known = {name: one for name, one in known.items() if one.default is not one.empty}
        problems = []
        for name, value in given.items():
            if name not in known:
                listed = ", ".join(known) or "none"
                problems.append(f"{name} is unknown; it has: {listed}.{suggest(name, known)}")
            elif expected := _expected(known[name], value):
                problems.append(f"{name} is {value!r}; expected {expected}")
        refuse(f"Wrong --option for training {self.name}", problems)
        return {name: given.get(name, one.default) for name, one in known.items()}

    def training(self, task: TrainingTask, options: Mapping[str, Any]) -> Training:
        """Call the hook and check its answer."""
        with self.code.running("in training(task)"):
            answer = self._hook(task, **options)
        if self._sample_rate not in (None, task.data.sample_rate):
            raise UserError(
                f"{self.name} sets SAMPLE_RATE = {self._sample_rate!r}, the rate at which it will "
                f"be scored, but would learn from audio at {task.data.sample_rate} Hz. Make the "
                f"data with --set sample_rate={self._sample_rate}, or remove the constant."
            )
        fields = [field.name for field in dataclasses.fields(Training)]
        if isinstance(answer, Training):
            answer = {name: getattr(answer, name) for name in fields}
        if not isinstance(answer, Mapping):
            answer = {}
        problems = [
            f"{k!r} is unknown.{suggest(str(k), fields)}" for k in answer if k not in fields
        ]
        if not isinstance(answer.get("network"), nn.Module):
            problems.append("network must be a torch.nn.Module")
        problems += [
            f"{name} must be a function"
            for name in ("targets", "loss")
            if not callable(answer.get(name))
        ]
        if (answer.get("steps") is None) == (answer.get("passes") is None):
            problems.append("give either steps or passes")
        refuse(f"training(task) of {self.name} must return a dict that describes the run", problems)
        return Training(**answer)

    def files(self) -> dict[str, bytes]:
        """The code that a trained folder needs: the file, and the neighbours that it imported."""
        beside = [name for name in self.code.read.by_name() if not name.startswith(".../")]
        names = [name for name in beside if name.endswith(".py") and name != self.code.file.name]
        if MODEL_FILE in names:
            raise UserError(
                f"{self.code.file} imports {MODEL_FILE}, which is the name that it gets itself in "
                f"the trained folder. Rename {self.code.folder / MODEL_FILE}."
            )
        neighbours = {name: (self.code.folder / name).read_bytes() for name in names}
        return {MODEL_FILE: self.code.lasting_source} | neighbours


def _expected(parameter: inspect.Parameter, value: Any) -> str | None:
    """What the value should have been, going by the annotation or else the default."""
    annotation, default = parameter.annotation, parameter.default
    if typing.get_origin(annotation) is Literal:
        choices = typing.get_args(annotation)
        return None if value in choices else f"one of {', '.join(map(str, choices))}"
    kind = float if annotation in (float, float | None) else type(default)
    if kind is bool:
        return None if isinstance(value, bool) else "true or false"
    if kind is int:
        return None if type(value) is int else "a whole number"
    if kind is float and value is not default:
        return None if isinstance(value, int | float) and type(value) is not bool else "a number"
    return None
