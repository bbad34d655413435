"""Running shard jobs on this machine's cores.

Each worker has a pipe of its own, so either side sees at once when the other dies. The pools of
loky and of the standard library leave their workers behind when the parent is killed, and loky's,
which are not forked, each spend most of a second on imports before their first clip.
"""

import multiprocessing
import os
import signal
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from types import ModuleType
from typing import Any

from sslbench.build.jobs import Job, Outcome, Progress, run_job
from sslbench.core.errors import UserError
from sslbench.dataset.plan import Plan

# A forked worker starts with the plan and every import in place. Only Linux forks safely.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
_GRACE_S = 2.0


def usable_cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def run_locally(plan: Plan, jobs: Sequence[Job], workers: int, progress: Progress) -> list[Outcome]:
    """Run all jobs, and stop at the first that fails."""
    workers = min(workers, len(jobs))
    if workers <= 1 or multiprocessing.current_process().daemon:  # a daemon may have no children
        return [run_job(plan, job, progress) for job in jobs]
    waiting, outcomes = list(reversed(jobs)), []
    with _started(plan, workers) as processes:
        idle = list(processes)
        busy: dict[Any, Job] = {}
        while waiting or busy:
            while waiting and idle:
                pipe = idle.pop()
                busy[pipe] = waiting.pop()
                with suppress(ConnectionError):  # a dead worker is reported below
                    pipe.send(busy[pipe])
            for pipe in wait(list(busy)):
                message = _receive(pipe, processes[pipe], busy[pipe])
                if isinstance(message, Outcome):
                    outcomes.append(message)
                    idle.append(pipe)
                    del busy[pipe]
                else:
                    progress(message)
    return outcomes


def _receive(pipe: Any, process: Any, job: Job) -> Outcome | int:
    try:
        message = pipe.recv()
    except (EOFError, ConnectionError):
        process.join(_GRACE_S)
        raise UserError(
            f"The worker that was making {job.folder / job.file} died (exit code "
            f"{process.exitcode}). Finished shards are kept: give the same command again, with "
            "fewer --workers if memory ran out."
        ) from None
    if isinstance(message, Exception):
        raise message
    return message


@contextmanager
def _started(plan: Plan, workers: int) -> Iterator[dict[Any, Any]]:
    """Yield each worker's pipe and process, and leave none running."""
    context: Any = multiprocessing.get_context(START_METHOD)
    processes: dict[Any, Any] = {}
    try:
        for _ in range(workers):
            ours, theirs = context.Pipe()
            inherited = [*processes, ours] if START_METHOD == "fork" else []
            process = context.Process(target=_serve, args=(plan, theirs, inherited), daemon=True)
            with main_hidden():
                process.start()
            processes[ours] = process
            theirs.close()
        yield processes
    finally:
        for pipe in processes:
            pipe.close()  # the worker stops after its clip, and removes its partial file
        deadline = time.monotonic() + _GRACE_S
        for process in processes.values():
            process.join(max(0.0, deadline - time.monotonic()))
            process.kill()
            process.join()


@contextmanager
def main_hidden() -> Iterator[None]:
    """Keep a spawned worker from running the user's script, which then needs no guard."""
    main = sys.modules["__main__"]
    if START_METHOD == "spawn":
        sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _serve(plan: Plan, pipe: Connection, inherited: list[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    # threadpoolctl cannot reach a BLAS that is loaded later.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    for parents_end in inherited:
        parents_end.close()  # or the parent's death would not close it
    with suppress(EOFError, ConnectionError):
        while True:
            job = pipe.recv()
            try:
                pipe.send(run_job(plan, job, pipe.send))
            except UserError as error:
                pipe.send(UserError(str(error)))
            except Exception:  # as text, since not every exception can be pickled
                pipe.send(RuntimeError(f"{job.file} failed:\n{traceback.format_exc()}"))
