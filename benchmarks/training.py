"""Training speed of the `cnn` baseline against the same network in plain float32 Conv1d layers."""

import copy
import time

import torch
from tabulate import tabulate
from torch import nn

from sslbench.training.hardware import autocast, has_bfloat16, memory_kept
from sslbench.training.networks import CONVOLUTIONS, Cnn, squared_distance

BATCH, SAMPLES, STEPS = 8, 48_000, 6


def plain(cnn: Cnn) -> nn.Sequential:
    """The network as the thesis lists it, with a copy of `cnn`'s weights."""
    cnn = copy.deepcopy(cnn)
    layers = nn.Sequential()
    for convolution, (_, _, pool) in zip(cnn.convolutions, CONVOLUTIONS, strict=True):
        layers.extend([convolution, nn.ReLU(), *([nn.MaxPool1d(pool)] if pool > 1 else [])])
    return layers.extend([nn.Flatten(), cnn.dense, nn.ReLU(), cnn.output])


def clips_per_s(network: nn.Module, bfloat16: bool, fused: bool) -> float:
    """The rate of the median step, after one to warm up."""
    audio, target = torch.randn(BATCH, 2, SAMPLES), torch.randn(BATCH, 2)
    optimiser = torch.optim.Adam(network.parameters(), 1e-5, fused=fused)
    times = []
    for _ in range(STEPS + 1):
        start = time.perf_counter()
        with autocast(audio.device, bfloat16):
            output = network(audio)
        squared_distance(target, output).mean().backward()
        optimiser.step()
        optimiser.zero_grad()
        times.append(time.perf_counter() - start)
    return BATCH / sorted(times[1:])[STEPS // 2]


def main() -> None:
    cpu, cnn = torch.device("cpu"), Cnn(2, SAMPLES, 2)
    rates = {"plain Conv1d, float32": clips_per_s(plain(cnn), bfloat16=False, fused=False)}
    with memory_kept():
        rates["plain Conv1d, float32, memory kept"] = clips_per_s(plain(cnn), False, False)
        rates["cnn, float32"] = clips_per_s(cnn, bfloat16=False, fused=True)
        if has_bfloat16(cpu):
            rates["cnn, bfloat16"] = clips_per_s(cnn, bfloat16=True, fused=True)
    base = rates["plain Conv1d, float32"]
    print(f"Batches of {BATCH} × 2 × {SAMPLES:,} samples, {torch.get_num_threads()} CPU threads")
    rows = [(name, rate, rate / base) for name, rate in rates.items()]
    print(tabulate(rows, ["network", "clips/s", "speed-up"], floatfmt=".1f"))


if __name__ == "__main__":
    main()
