"""What differs between CPU, CUDA and MPS."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from llvmlite.binding import get_host_cpu_features
from torch import Tensor

from sslbench.build.workers import usable_cores
from sslbench.core.errors import UserError
from sslbench.models.loading import best_device

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # from glibc's malloc.h
_MOST_WORKERS = 16


def choose_device(name: str) -> torch.device:
    """The device of that name; "auto" is CUDA, or else MPS, or else the CPU."""
    if name == "auto":
        name = best_device()
    try:
        device = torch.empty(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0][:200]
        raise UserError(f"--device {name} cannot be used ({reason}). Try auto or cpu.") from error
    if device.type not in ("cpu", "cuda", "mps"):
        raise UserError(f"--device is {name}; expected auto, cpu, cuda, cuda:N or mps.")
    return device


def device_name(device: torch.device) -> str:
    """The device in words, for the record."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    threads = f", {torch.get_num_threads()} threads" if device.type == "cpu" else ""
    return f"{device.type} ({platform.machine()}{threads})"


def default_workers(device: torch.device, light: bool = False) -> int:
    """On the CPU a network needs most cores itself, unless `light`; a GPU needs one to be fed."""
    cores = usable_cores()
    if device.type != "cpu":
        return min(_MOST_WORKERS, cores - 1)
    return min(_MOST_WORKERS, cores if light else cores // 4)


@contextmanager
def prepared(device: torch.device, seed: int) -> Iterator[None]:
    """Seed torch and tune the process for many like steps. Both are undone afterwards."""
    state, tuned = random_state(device), torch.backends.cudnn.benchmark
    threads = torch.get_num_threads()
    torch.manual_seed(seed)
    torch.backends.cudnn.benchmark = True
    try:
        yield
    finally:
        set_random_state(state, device)
        torch.backends.cudnn.benchmark = tuned
        torch.set_num_threads(threads)


@contextmanager
def memory_kept() -> Iterator[None]:
    """Have glibc keep large blocks for the next step.

    It otherwise returns each to the system at once, and the CNN spends about half its time on
    having fresh pages cleared. This retunes the whole process's allocator, and glibc cannot be
    asked how it was tuned before, so only the command line may use it: ``with memory_kept():``
    round `train` and `reproduce`.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        # glibc's default, and the thresholds that it reaches by itself when arrays are large.
        libc.mallopt(_M_MMAP_MAX, 65_536)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**26)
        libc.malloc_trim(0)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device computes in bfloat16 itself. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    # torch has no public way to ask this of a CPU; numba's compiler does.
    return device.type == "cpu" and bool(get_host_cpu_features().get("avx512bf16"))


def autocast(device: torch.device, enabled: bool) -> AbstractContextManager[Any]:
    """Compute in bfloat16 within the block, if `enabled`."""
    return torch.autocast(device.type, torch.bfloat16) if enabled else nullcontext()


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """A copy on the device, without waiting for CUDA. `tensor` may be overwritten at once."""
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device, copy=True)


def random_state(device: torch.device) -> dict[str, Tensor]:
    """The state of the generators that dropout and augmentation draw from."""
    state = {"cpu": torch.get_rng_state()}
    if device.type != "cpu":
        state[device.type] = getattr(torch, device.type).get_rng_state(device)
    return state


def set_random_state(state: dict[str, Tensor], device: torch.device) -> None:
    """Undo all draws since `random_state`. A run may go on on another kind of device."""
    torch.set_rng_state(state["cpu"])
    if device.type != "cpu" and device.type in state:
        getattr(torch, device.type).set_rng_state(state[device.type], device)
