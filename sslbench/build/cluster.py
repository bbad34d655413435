"""Running shard jobs on a Dask cluster whose workers share the output folder."""

import logging
from collections.abc import Sequence
from concurrent.futures import CancelledError

from sslbench import __version__
from sslbench.build.jobs import Job, Outcome, Progress, run_job
from sslbench.core.errors import UserError
from sslbench.dataset.plan import Plan

log = logging.getLogger(__name__)

_CONNECT_S = 15


def run_on_dask(plan: Plan, jobs: Sequence[Job], address: str, progress: Progress) -> list[Outcome]:
    """Run all jobs through the scheduler at `address`, which reruns those of a worker that dies."""
    try:
        import dask
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise UserError("--scheduler needs Dask: pip install 'sslbench[cluster]'") from error
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler answers at {address!r} ({error}). Start one with `dask scheduler` "
            "and give the address that it prints, such as tcp://HOST:8786."
        ) from error
    outcomes = []
    with client:
        if not client.nthreads():
            log.info("The scheduler has no workers yet. Start some: dask worker %s", address)
        # As a task the plan is sent once, and unlike scattered data it outlives any worker.
        shared = client.compute(dask.delayed(plan, traverse=False))
        futures = [client.submit(_run, shared, job, __version__, pure=False) for job in jobs]
        try:
            for future in as_completed(futures, loop=client.loop):
                outcomes.append(future.result())
                progress(outcomes[-1].shard.clips)
        except (KilledWorker, CancelledError) as error:
            raise UserError(
                f"The cluster at {address} gave up: {error}\nFinished shards are kept: give the "
                "same command again."
            ) from error
    return outcomes


def _run(plan: Plan, job: Job, version: str) -> Outcome:
    if version != __version__:
        raise UserError(f"A worker has sslbench {__version__}; install {version} on all of them.")
    if not job.folder.is_dir():
        raise UserError(f"A worker cannot see {job.folder}. Choose a folder that all nodes share.")
    return run_job(plan, job, lambda clips: None)  # a cluster reports whole shards
