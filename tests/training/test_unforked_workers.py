"""The manual's scripts run where workers are not forked: macOS, Windows and Python 3.14."""

import multiprocessing
import re
import subprocess
import sys
from pathlib import Path

import pytest

from sslbench.build.workers import START_METHOD
from sslbench.training.trained_folder import read_record


def run(script, text, method):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this platform has no {method}")
    choice = f"import multiprocessing; multiprocessing.set_start_method({method!r}, force=True)\n"
    script.write_text(choice + text)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_the_streams_example(method, recipe, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/stream.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", manual, re.S)[1]
    smaller = {
        '"rooms360"': repr(str(recipe)),
        "workers=4": "workers=1",
        "(10)": "(1)",
        "1000": "2",
    }
    for large, small in smaller.items():
        assert large in example
        example = example.replace(large, small)
    example += "    print(tuple(audio.shape))\n"
    assert run(tmp_path / "example.py", example, method) == "(64, 2, 800)\n"


@pytest.mark.parametrize(("method", "ours"), [("spawn", "spawn"), ("forkserver", START_METHOD)])
def test_train_needs_no_guard(method, ours, recipe, tmp_path):
    script = f"""
import sslbench
from sslbench.build import workers

workers.START_METHOD = {ours!r}
print("once")
small = dict(options=["width=0.01"], steps=2, workers=1)
sslbench.train("dense", {str(recipe)!r}, {str(tmp_path / "out")!r}, **small)
"""
    assert run(tmp_path / "script.py", script, method) == "once\n"
    assert read_record(tmp_path / "out")["steps"] == 2
