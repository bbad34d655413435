"""Models that are torch networks. Other models never pay for importing torch."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from sslbench.core.errors import UserError


def is_network(model: Any) -> bool:
    """Whether it is a ``torch.nn.Module``."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(model, torch.nn.Module)


def parameter_count(model: Any) -> int | None:
    """A network's number of weights, or what another model states as its ``parameter_count``."""
    if is_network(model):
        return sum(weights.numel() for weights in model.parameters())
    stated = getattr(model, "parameter_count", None)
    return int(stated) if isinstance(stated, int | np.integer) else None


def fed_tensors(network: Any, device: str) -> Callable[[np.ndarray], Any]:
    """`network` on `device`, as a function of arrays: in eval mode and without gradients."""
    import torch

    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0][:200]
        raise UserError(f"--device {device} cannot be used ({reason}). Try auto or cpu.") from error
    network.to(device)

    def predict(audio: np.ndarray) -> Any:
        with _in_eval_mode(network), torch.no_grad():
            return network(torch.from_numpy(audio).to(device))

    return predict


@contextmanager
def _in_eval_mode(network: Any) -> Iterator[None]:
    """The caller may be in the middle of training `network`, so each part gets its mode back."""
    modes = {part: part.training for part in network.modules()}
    with suppress(NotImplementedError):  # torch.export has fixed the mode already
        network.eval()
    try:
        yield
    finally:
        with suppress(NotImplementedError):
            network.train(modes[network])
        for part, training in modes.items():
            part.training = training
