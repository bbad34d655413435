"""`cnn` or `dense` of Van den Bergh (2019), with x and y counted from the room's corner as there.

sslbench counts them from the centre. Moving the origin moves only the output's bias, so a network
whose first answer is the corner takes the very steps of the thesis's, and still answers about the
centre. The thesis's third experiment depends on it: see docs/papers.md.
"""

from typing import Literal

import torch

from sslbench.models.setup import Setup
from sslbench.training import thesis
from sslbench.training.hook import Training, TrainingTask
from sslbench.training.weights import WEIGHTS_FILE, read_weights


def load(setup: Setup) -> thesis.Localiser:
    """The thesis's network, with the weights beside this file."""
    return thesis.load(read_weights(setup.path(WEIGHTS_FILE)).settings["baseline"], setup)


def training(
    task: TrainingTask,
    *,
    baseline: Literal["cnn", "dense"] = "cnn",
    schedule: Literal["fast", "paper"] = "fast",
    width: float = 1.0,
    learning_rate: float | None = None,
    steady: float = 1.0,
) -> Training:
    """The thesis's training, with the output's bias moved to the room's corner."""
    run = thesis.training(
        baseline, task, schedule=schedule, width=width, learning_rate=learning_rate, steady=steady
    )
    radius = float(task.sample()[1]["distance_m"].max()) / run.settings["unit_m"]
    with torch.no_grad():  # the thesis's x grows to the right and its y to the front
        run.network.get_parameter("output.bias").add_(torch.tensor([-radius, radius]))
    return run
