"""The training loop, and the checkpoint that lets it go on after a kill."""

import logging
import math
import time
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from sslbench.core.errors import UserError
from sslbench.training.batches import MAX_STEPS, Batch, Batches
from sslbench.training.hardware import autocast, random_state, set_random_state
from sslbench.training.hook import Training
from sslbench.training.weights import read_tensors, write_tensors

CHECKPOINT_S = 60.0
WORK_PER_SAVE = 30  # a large network or a slow disk makes checkpoints rarer, not the run longer
_REPORTS = 200  # the loss is fetched from the device only this often in a run
_VALIDATIONS = 20
_EXAMPLES_PER_VALIDATED = 4  # validating costs a third of training, so it takes under a tenth

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Budget:
    """When a run ends: at whichever limit comes first."""

    steps: int | None
    minutes: float | None

    def used(self, steps: int, seconds: float) -> float:
        """The share of the run that is done."""
        by_time = seconds / (60 * self.minutes) if self.minutes else 0.0
        return min(1.0, max(steps / (self.steps or MAX_STEPS), by_time))


@dataclass
class Progress:
    """How far a run is. The curves are lists of [step, value]."""

    steps: int = 0
    examples: int = 0
    seconds: float = 0.0
    validated_at: int = 0  # examples
    kept_step: int = 0
    kept_score: float | None = None
    train_loss: list[list[float]] = field(default_factory=list)
    val_score: list[list[float]] = field(default_factory=list)


class Run:
    """One network on its way through its batches."""

    def __init__(
        self, training: Training, validation: list[Batch], device: torch.device, bfloat16: bool
    ) -> None:
        self.training, self.validation = training, validation
        self.device, self.bfloat16 = device, bfloat16
        self.network = training.network.to(device).train()
        self.optimiser = training.optimiser(self.network.parameters())
        self.progress = Progress()
        self.kept: dict[str, Tensor] = {}
        self._rates = [group["lr"] for group in self.optimiser.param_groups]
        self._losses: list[Tensor] = []

    def fit(self, batches: Batches, budget: Budget, checkpoint: Path) -> None:
        """Train until the budget is used. `kept` then holds the best weights."""
        if checkpoint.exists():
            self._restore(checkpoint)
            log.info("Going on from step %s.", f"{self.progress.steps:,}")
        progress = self.progress
        used = budget.used(progress.steps, progress.seconds)
        held_out = sum(len(inputs) for inputs, _ in self.validation)
        started, save_at = None, progress.seconds + CHECKPOINT_S
        shape = "Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        with (
            tqdm(total=1.0, initial=used, bar_format=shape, disable=None) as bar,
            closing(batches.starting_at(progress.steps)) as stream,
        ):
            while used < 1:
                batch = next(stream)
                if started is None:  # only now, so that starting workers does not eat the warm-up
                    started = time.monotonic() - progress.seconds
                self._step(*batch, self.training.schedule(used))
                progress.seconds = time.monotonic() - started
                before, used = used, budget.used(progress.steps, progress.seconds)

                since = progress.examples - progress.validated_at
                due = since >= _EXAMPLES_PER_VALIDATED * held_out
                if _crossed(before, used, _REPORTS):
                    self._report(bar, used)
                if used == 1 or (held_out and due and _crossed(before, used, _VALIDATIONS)):
                    self._validate()
                if progress.seconds >= save_at and used < 1:
                    self._save(checkpoint)
                    saving_s = time.monotonic() - started - progress.seconds
                    save_at = progress.seconds + max(CHECKPOINT_S, WORK_PER_SAVE * saving_s)

    def _step(self, inputs: Tensor, targets: Tensor, rate_factor: float) -> None:
        training = self.training
        self.progress.steps += 1
        self.progress.examples += len(inputs)
        if not len(inputs):
            return
        if training.augment is not None:
            inputs, targets = training.augment(inputs, targets)
        for group, rate in zip(self.optimiser.param_groups, self._rates, strict=True):
            group["lr"] = rate * rate_factor
        loss = training.loss(self._output(inputs), targets)
        self.optimiser.zero_grad()
        loss.backward()
        if training.max_gradient_norm is not None:
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), training.max_gradient_norm)
        self.optimiser.step()
        self._losses.append(loss.detach())

    def _output(self, inputs: Tensor) -> Any:
        with autocast(self.device, self.bfloat16):
            output = self.network(inputs)
        return output.float() if self.bfloat16 and isinstance(output, Tensor) else output

    def _report(self, bar: tqdm, used: float) -> None:
        if not self._losses:
            return
        progress, loss = self.progress, torch.stack(self._losses).mean().item()
        self._losses.clear()
        progress.train_loss.append([progress.steps, self._finite("loss", loss)])
        best = "" if progress.kept_score is None else f", best validation {progress.kept_score:.4g}"
        bar.set_postfix_str(f"step {progress.steps:,}, loss {loss:.4g}{best}", refresh=False)
        bar.update(used - bar.n)

    def _validate(self) -> None:
        """Keep the present weights if they are the best so far, or if nothing can tell."""
        progress, score = self.progress, self.training.score or self.training.loss
        progress.validated_at = progress.examples
        if self.validation:
            self.network.eval()
            with torch.no_grad():
                sums = [score(self._output(x), y) * len(x) for x, y in self.validation]
            self.network.train()
            mean = torch.stack(sums).sum().item() / sum(len(x) for x, _ in self.validation)
            progress.val_score.append([progress.steps, self._finite("validation score", mean)])
            if progress.kept_score is not None and mean >= progress.kept_score:
                return
            progress.kept_score = mean
        progress.kept_step = progress.steps
        self.kept = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}

    def _finite(self, what: str, value: float) -> float:
        if not math.isfinite(value):
            raise UserError(
                f"The {what} became {value} by step {self.progress.steps:,}. Lower the learning "
                "rate, or look for NaN in the targets (unknown labels are NaN) and the inputs."
            )
        return value

    def _save(self, path: Path) -> None:
        tensors = {
            f"{section}/{name}": tensor
            for section, named in [
                ("network", self.network.state_dict()),
                ("kept", self.kept),
                ("random", random_state(self.device)),
                ("losses", {"all": torch.stack(self._losses)} if self._losses else {}),
            ]
            for name, tensor in named.items()
        }
        plain = {}  # what an optimiser keeps beside tensors, such as a count of steps
        for number, parameter in enumerate(self.network.parameters()):
            state = self.optimiser.state.get(parameter, {})
            tensors |= {f"{number}/{k}": v for k, v in state.items() if isinstance(v, Tensor)}
            plain[number] = {k: v for k, v in state.items() if not isinstance(v, Tensor)}
        write_tensors(path, tensors, {"progress": asdict(self.progress), "optimiser": plain})

    def _restore(self, path: Path) -> None:
        tensors, note = read_tensors(path)
        sections: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            section, _, name = key.partition("/")
            sections.setdefault(section, {})[name] = tensor
        self.network.load_state_dict(sections["network"])
        self.kept = sections.get("kept", {})
        self._losses = [*sections.get("losses", {}).get("all", torch.empty(0)).to(self.device)]
        self.progress = Progress(**note["progress"])
        set_random_state(sections["random"], self.device)

        numbers = {parameter: str(n) for n, parameter in enumerate(self.network.parameters())}
        saved = self.optimiser.state_dict()
        for group, listed in zip(self.optimiser.param_groups, saved["param_groups"], strict=True):
            for parameter, place in zip(group["params"], listed["params"], strict=True):
                state = note["optimiser"][numbers[parameter]]
                for name, tensor in sections.get(numbers[parameter], {}).items():
                    # Fused optimisers need their moments laid out like the parameter.
                    alike = tensor.shape == parameter.shape
                    state[name] = torch.empty_like(parameter).copy_(tensor) if alike else tensor
                if state:
                    saved["state"][place] = state
        self.optimiser.load_state_dict(saved)


def _crossed(before: float, after: float, parts: int) -> bool:
    """Whether the end of one of `parts` equal parts of the run lies between two shares of it."""
    return int(before * parts) < int(after * parts)
