import json
import os
import signal
import subprocess
import sys
from functools import cache, partial

import numpy as np
import pytest
import soundfile
from scenes import ROOM, clips_for
from scipy.signal import fftconvolve

RATE = 16_000


@pytest.fixture(scope="session")
def heard():
    """A dry sound as KEMAR hears it from 1.5 m in a room with an RT60 of 0.3 s."""

    @cache
    def response(azimuth_deg, rate):
        source = {"azimuth_deg": azimuth_deg, "distance_m": 1.5}
        [clip] = clips_for(clips=1, sample_rate=rate, clip_s=0.4, room=ROOM, source=source)
        return clip.audio / np.linalg.norm(clip.audio)

    def play(dry, azimuth_deg, rate=RATE):
        return fftconvolve(dry[None], response(azimuth_deg, rate), axes=1)[:, : len(dry)]

    return play


@pytest.fixture(scope="session")
def scene(heard):
    """2.4 s of hiss, with noise from +40° at 0.3 to 0.8 s and from −30° at 1.5 to 2.0 s."""

    def make(rate=RATE):
        random = np.random.default_rng(0)
        time_s = np.arange(round(2.4 * rate)) / rate
        audio = 3e-4 * random.normal(size=(2, len(time_s)))
        for start_s, azimuth_deg in ((0.3, 40), (1.5, -30)):
            on = (time_s >= start_s) & (time_s < start_s + 0.5)
            audio += heard(0.05 * on * random.normal(size=len(time_s)), azimuth_deg, rate)
        return (np.round(audio * 2**15) / 2**15).astype(np.float32)

    return make


@pytest.fixture
def save(tmp_path):
    def write(audio, rate=RATE, name="sound.wav", subtype="FLOAT"):
        soundfile.write(tmp_path / name, audio.T, rate, subtype)
        return tmp_path / name

    return write


@pytest.fixture
def recording(scene, save):
    return save(scene())


@pytest.fixture
def lines():
    return lambda result: [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture
def start():
    """Start `sslbench live` as a process of its own, which does not outlive the test."""
    started = []

    def run(*args, env=()):
        command = [sys.executable, "-m", "sslbench", "live", *map(str, args)]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        # A shell has its background jobs, and so their children, ignore Ctrl-C.
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        process = subprocess.Popen(command, env=os.environ | dict(env), preexec_fn=heed, **pipes)
        started.append(process)
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.wait()
        for pipe in (process.stdin, process.stdout, process.stderr):
            pipe.close()
