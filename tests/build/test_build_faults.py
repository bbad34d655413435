"""Whatever stops a run, no shard looks whole and is not, and a rerun ends like an unbroken run."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import pytest
import toy_plan
from toy_plan import ToyPlan

from sslbench import UserError, verify
from sslbench.build import workers as processes
from sslbench.build.jobs import Job, run_job
from sslbench.build.making import build
from sslbench.core import seeds

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends signals")

SCRIPT = """
import sys
from toy_plan import ToyPlan
from sslbench.build.making import build
{before}
build(ToyPlan(pause_s={pause_s}), sys.argv[1], shard_clips=5, **{options})
print("finished")
"""


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return build(ToyPlan(), tmp_path_factory.mktemp("unbroken"), workers=1, shard_clips=5)


@pytest.fixture
def launch():
    """Start Python in a process group of its own, as a terminal would."""
    started = []

    def launch(*arguments):
        environment = os.environ | {"PYTHONPATH": str(Path(toy_plan.__file__).parent)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        command = [sys.executable, *map(str, arguments)]
        started.append(subprocess.Popen(command, env=environment, process_group=0, **pipes))
        return started[-1]

    yield launch
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate(timeout=60)


@pytest.fixture
def start(launch, tmp_path):
    """Run a script, with no __main__ guard, that builds tmp_path/out."""

    def start(before="", pause_s=0.05, **options):
        script = tmp_path / f"script{len(list(tmp_path.glob('*.py')))}.py"
        options = {"workers": 2} | options
        script.write_text(SCRIPT.format(before=before, pause_s=pause_s, options=options))
        return launch(script, tmp_path / "out")

    return start


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def output_of(process):
    """It ends only when every worker, too, has closed the pipe."""
    return process.communicate(timeout=120)[0]


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def assert_recovers(folder, unbroken):
    left = {name: data for name, data in contents(folder).items() if ".partial" not in name}
    assert left.items() <= contents(unbroken).items()
    build(ToyPlan(), folder, workers=1, shard_clips=5)
    assert contents(folder) == contents(unbroken)


@pytest.mark.parametrize("attempt", range(3))
def test_kill_9(start, tmp_path, unbroken, attempt):
    run = start()
    wait_for((tmp_path / "out/train").exists)
    time.sleep(0.8 * seeds.uniforms(9, attempt)[0])
    with suppress(ProcessLookupError):
        os.killpg(run.pid, signal.SIGKILL)
    output_of(run)
    assert_recovers(tmp_path / "out", unbroken)


def test_workers_do_not_outlive_a_killed_parent(start, tmp_path):
    run = start(pause_s=0.5)
    wait_for(lambda: len(list(tmp_path.glob("out/train/.*.partial"))) == 2)
    run.kill()
    assert "Traceback" not in output_of(run)
    assert list(tmp_path.glob("out/train/*")) == []


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c(start, tmp_path, unbroken, workers):
    listen = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    run = start(listen, pause_s=0.1, workers=workers)
    wait_for((tmp_path / "out/train/00000.h5").exists)
    os.killpg(run.pid, signal.SIGINT)
    assert output_of(run).count("KeyboardInterrupt") == 1
    assert not list(tmp_path.rglob("*.partial"))
    assert_recovers(tmp_path / "out", unbroken)


def test_a_dead_worker(start, tmp_path, unbroken):
    run = start(pause_s=0.2)
    wait_for(lambda: list(tmp_path.glob("out/train/.*.partial")))
    psutil.Process(run.pid).children()[-1].kill()
    assert "died (exit code -9)" in output_of(run)
    assert_recovers(tmp_path / "out", unbroken)


# A write past the limit fails as on a full disk: in the header, the audio and the labels.
@pytest.mark.parametrize(("limit", "workers"), [(50, 1), (10_000, 2), (19_000, 1)])
def test_a_full_disk(start, tmp_path, unbroken, limit, workers):
    fill = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    run = start(fill, pause_s=0, workers=workers)
    last_line = output_of(run).splitlines()[-1]
    assert "UserError" in last_line and ".h5 could not be made" in last_line
    assert run.returncode == 1
    assert_recovers(tmp_path / "out", unbroken)


@dataclass
class Faulty(ToyPlan):
    fault: object = None
    at: int = 12

    def clip(self, split, index):
        clip = super().clip(split, index)
        if index == self.at and isinstance(self.fault, Exception):
            raise self.fault
        return clip._replace(audio=self.fault) if index == self.at else clip


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (UserError("a.wav is empty"), "a.wav is empty"),
        (ZeroDivisionError("oops"), "clip 12 of the train split"),
        (np.full((2, 400), np.nan), "train-000012 is not finite"),
        (np.zeros((2, 399)), r"shaped \(2, 400\)"),
    ],
)
def test_a_scene_that_fails(tmp_path, unbroken, workers, fault, message):
    with pytest.raises(Exception, match=message) as raised:
        build(Faulty(fault=fault), tmp_path, workers=workers, shard_clips=5)
    assert isinstance(raised.value, UserError) == isinstance(fault, UserError)
    assert not (tmp_path / "manifest.json").exists()
    assert_recovers(tmp_path, unbroken)


def test_a_run_that_stored_nothing_leaves_the_folder_to_a_corrected_recipe(tmp_path, unbroken):
    with pytest.raises(UserError):
        build(Faulty(seed=1, fault=UserError(), at=0), tmp_path, workers=1)
    assert_recovers(tmp_path, unbroken)


@pytest.mark.parametrize("parts", [[None, None], [(1, 4), (2, 4), (3, 4), (4, 4)]])
def test_runs_at_once_on_one_folder(start, tmp_path, unbroken, parts):
    runs = [start(part=part) for part in parts]
    assert all(output_of(run).endswith("finished\n") for run in runs)
    assert contents(tmp_path / "out") == contents(unbroken)


def test_a_living_run_is_not_harmed_by_one_that_overtakes_it(tmp_path, unbroken):
    def overtake(_):
        if not (tmp_path / "manifest.json").exists():
            build(ToyPlan(), tmp_path, workers=1, part=(2, 7))
            assert list(tmp_path.glob("test/.*.partial"))
            build(ToyPlan(), tmp_path, workers=1)

    build(ToyPlan(), tmp_path, workers=1, shard_clips=5, part=(1, 7))
    job = Job(tmp_path, "test", 0, range(5), ToyPlan().fingerprint("test"))
    assert run_job(ToyPlan(), job, overtake).shard == verify(unbroken).splits["test"].shards[0]
    assert contents(tmp_path) == contents(unbroken)


def test_spawned_workers_do_not_run_the_script_again(start, tmp_path, unbroken):
    spawn = "from sslbench.build import workers; workers.START_METHOD = 'spawn'; print('once')"
    assert output_of(start(spawn, pause_s=0)).count("once") == 1
    assert contents(tmp_path / "out") == contents(unbroken)


def test_workers_start_after_torch_has_run_its_threads(tmp_path, unbroken):
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    assert (torch.ones(300, 300) @ torch.ones(300, 300)).sum() == 300**3
    build(ToyPlan(), tmp_path, workers=processes.usable_cores() + 1, shard_clips=5)
    torch.set_num_threads(threads)
    assert contents(tmp_path) == contents(unbroken)


def test_dask_with_a_worker_killed_midway(launch, start, tmp_path, unbroken):
    pytest.importorskip("distributed")
    card = tmp_path / "scheduler.json"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    launch("-m", "dask", "scheduler", "--port", 0, "--scheduler-file", card, *loopback)
    wait_for(lambda: card.exists() and card.read_text().endswith("}"))
    address = json.loads(card.read_text())["address"]
    alone = ["--no-nanny", "--nthreads", 1, "--local-directory", tmp_path]
    workers = [launch("-m", "dask", "worker", address, *alone, *loopback) for _ in range(2)]
    assert all(any("Registered to" in line for line in worker.stdout) for worker in workers)
    run = start(pause_s=0.1, scheduler=address)
    wait_for(lambda: any(".partial" in f.path for f in psutil.Process(workers[0].pid).open_files()))
    workers[0].kill()
    assert output_of(run).endswith("finished\n")
    assert contents(tmp_path / "out") == contents(unbroken)


def test_a_bad_scheduler_address_is_explained(tmp_path):
    pytest.importorskip("distributed")
    with pytest.raises(UserError, match="No Dask scheduler answers"):
        build(ToyPlan(), tmp_path, scheduler="nonsense://127.0.0.1")
    assert not any(tmp_path.iterdir())
