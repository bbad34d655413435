"""The sound-card path, through PortAudio and ALSA to a PulseAudio server of the test's own."""

import ctypes.util
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(
    not (shutil.which("pulseaudio") and shutil.which("paplay"))
    or not ctypes.util.find_library("portaudio")
    or not any(Path("/usr/lib").glob("*/alsa-lib/libasound_module_pcm_pulse.so")),
    reason="a virtual card needs pulseaudio, pulseaudio-utils, libportaudio2, libasound2-plugins",
)


@pytest.fixture
def server():
    """The server's process, and the environment in which it is the card called virtual."""
    with tempfile.TemporaryDirectory() as name:  # short, for a socket's path
        folder = Path(name)
        (folder / ".asoundrc").write_text("pcm.virtual { type pulse }\n")
        env = {
            "PULSE_SERVER": f"unix:{folder}/socket",
            "PULSE_COOKIE": f"{folder}/cookie",
            "HOME": name,
        }
        private = env | {"XDG_RUNTIME_DIR": name, "XDG_CONFIG_HOME": name}
        private["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={folder}/no-bus"
        command = ["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm"]
        command += ["--realtime=no", "--high-priority=no"]
        command += ["-L", "module-null-sink rate=48000 channels=2 norewinds=1"]
        command += ["-L", f"module-native-protocol-unix socket={folder}/socket auth-anonymous=1"]
        with subprocess.Popen(command, env=os.environ | private) as process:
            while not (folder / "socket").exists() and process.poll() is None:
                time.sleep(0.02)
            try:
                yield process, env
            finally:
                process.kill()


def test_a_card_is_heard_and_its_loss_is_named(server, start, heard, save, tmp_path):
    process, env = server
    noise = 0.05 * np.random.default_rng(0).normal(size=48_000 * 30)
    file = save(heard(noise, 40, 48_000), 48_000)
    options = ("--model", "srp-phat", "--front", "--json", "-o", tmp_path / "log.csv")
    live = start("--card", "virtual", "--sample-rate", 48_000, *options, env=env)
    assert live.stdout.readline(), live.stderr.read()
    with subprocess.Popen(["paplay", file], env=os.environ | env) as player:
        found = []
        while len(found) < 8 and player.poll() is None:
            azimuth = json.loads(live.stdout.readline())["azimuth_deg"]
            found += [] if azimuth is None else [azimuth]
        process.kill()
        player.kill()
    assert np.median(found) == pytest.approx(40, abs=4)
    assert live.wait(30) == 1
    notes = live.stderr.read().decode()
    assert "The sound card 'virtual' was lost" in notes and "Traceback" not in notes
    assert len((tmp_path / "log.csv").read_text().splitlines()) > 8


def test_an_unknown_card_is_refused_with_the_list(server, start):
    live = start("--card", "studio", env=server[1])
    assert live.wait(60) == 1
    notes = live.stderr.read().decode()
    assert "--card studio" in notes and "virtual" in notes
