import json
import os
import signal
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from sslbench.live import inputs, listen
from sslbench.live.channels import Wiring
from sslbench.live.listener import Listener, Settings

RATE = 16_000
SRP = ("--model", "srp-phat", "--front", "--no-display")
RAW = ("--input", "-", "--sample-rate", RATE)


class Clock:
    """Time that passes only in `sleep`, so that no test depends on how busy the machine is."""

    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in (listen, inputs):
        monkeypatch.setattr(module, "time", clock)
    return clock


def raw(audio, sample_format="s16"):
    if sample_format == "f32":
        return audio.T.astype("<f4").tobytes()
    whole = np.ascontiguousarray(audio.T * 2**31, "<i4")
    return whole.reshape(-1, 1).view(np.uint8)[:, 4 - int(sample_format[1:]) // 8 :].tobytes()


def test_a_file_plays_at_its_own_pace_and_gives_what_locate_gives(cli, recording, clock, tmp_path):
    live = cli("live", "--input", recording, *SRP, "--json", "-o", tmp_path / "log.jsonl")
    assert clock.now == pytest.approx(2.4)
    assert live.stdout == cli("locate", recording, *SRP[:3], "--json").stdout
    assert live.stdout == (tmp_path / "log.jsonl").read_text()
    assert "answered all 24 frames" in live.stderr
    again = cli("live", "--input", recording, *SRP, "-o", tmp_path / "log.jsonl", ok=False)
    assert "exists" in again.stderr and live.stdout == (tmp_path / "log.jsonl").read_text()


def test_a_file_goes_on_by_itself_when_no_page_is_opened(cli, recording, clock):
    assert listen.listen(recording, "srp-phat", wait_s=0.01).answered == 24
    assert "starts when" not in cli("live", "--input", recording, *SRP[:3], "--json").stderr


def test_sounds_are_printed_by_default(cli, recording, clock):
    header, first, second = cli("live", "--input", recording, *SRP).stdout.splitlines()
    assert "Azimuth" in header and "front left" in first and "front right" in second


@pytest.mark.parametrize("sample_format", list(inputs.SAMPLE_BYTES))
def test_raw_samples_give_what_locate_gives(cli, scene, recording, clock, sample_format):
    left, right = scene()
    three = raw(np.stack([right, 0 * left, left]), sample_format)
    layout = ("--sample-format", sample_format, "--input-channels", 3, "--channels", 2, 0)
    live = cli("live", *RAW, *layout, *SRP, "--json", input=three)
    assert live.stdout == cli("locate", recording, *SRP[:3], "--json").stdout


@pytest.mark.parametrize(
    ("arguments", "data", "message"),
    [
        (["--input", "-"], b"", "needs --sample-rate"),
        (["--input", "-", "--sample-rate", 48], b"", "48 Hz; expected 4,000"),
        (RAW, b"", "holds no samples"),
        (RAW, b"RIFF" + bytes(40), "header (RIFF)"),
        ([*RAW, "--input-channels", 1], b"", "is mono"),
        ([*RAW, "--sample-format", "f32"], b"\xff" * 800, "NaN"),
        (RAW, raw(np.tile(0.1 * np.sin(np.arange(4 * RATE)), (2, 1))), "identical"),
        (["--input", "a.wav", "--sample-rate", 8000], b"", "states its own"),
        (["--input", "a.wav", "--card", 1], b"", "give one"),
        (["--input", "missing.wav"], b"", "no such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_input(cli, clock, arguments, data, message):
    assert message in cli("live", *arguments, *SRP, input=data, ok=False).stderr


def test_a_run_that_fails_at_once_leaves_no_log(cli, tmp_path):
    cli("live", *RAW, *SRP, "-o", tmp_path / "log.csv", input=b"", ok=False)
    assert not any(tmp_path.iterdir())


def test_a_slow_model_drops_frames_says_so_and_never_falls_behind(scene, save, clock, caplog):
    def slow(audio):
        clock.sleep(0.35)
        return [audio.std()]

    audio, found, lags_s = np.tile(scene(), 10), [], []

    def note(estimate):
        found.append(estimate)
        lags_s.append(clock.now - estimate.time_s - 0.05)

    tally = listen.listen(save(audio), slow, port=None, on_estimate=note)
    assert max(lags_s) <= listen.MAX_LAG_S + 0.35 + 1e-6 and clock.now < 24.7
    assert tally.dropped > 50 and tally.dropped + tally.answered == 240 == 10 * tally.heard_s
    assert caplog.text.count("slow is too slow") == 1
    every = Listener(slow, RATE, Settings()).feed(audio)
    assert set(found) < set(every)  # the answers that are left are unchanged


def test_one_hiccup_drops_nothing(recording, clock):
    delays_s = iter([0.35])

    def model(audio):
        clock.sleep(next(delays_s, 0.01))
        return [0.0]

    assert listen.listen(recording, model, port=None).dropped == 0


def test_a_recorders_audio_is_due_on_arrival_and_a_poured_file_when_it_would_play(clock):
    class Pipe:
        blocks = 0

        def read(self, size):
            self.blocks += 1
            if self.blocks > 50:  # a backlog of 5 s, and then real time
                clock.sleep(0.1)
            return bytes(size if self.blocks <= 80 else 0)

    dues = [due for _, due in inputs.from_pipe(Pipe(), RATE, "s16", 2, Wiring(), 0.1).blocks]
    assert dues[:50] == pytest.approx(0.1 * np.arange(50))
    assert dues[-1] == pytest.approx(3.0)


@pytest.mark.skipif(os.name != "posix", reason="it sends a POSIX signal")
def test_ctrl_c_ends_cleanly_while_the_pipe_is_open(start, scene, tmp_path):
    live = start(*RAW, *SRP[:3], "--json", "-o", tmp_path / "log.jsonl")
    threading.Thread(target=os.write, args=(live.stdin.fileno(), raw(scene()[:, :RATE]))).start()
    printed = [json.loads(live.stdout.readline())]
    while printed[-1]["time_s"] < 0.2:
        printed.append(json.loads(live.stdout.readline()))
    live.send_signal(signal.SIGINT)
    assert live.wait(30) == 0
    notes = live.stderr.read().decode()
    assert "http://127.0.0.1:" in notes and notes.splitlines()[-1].startswith("Heard")
    logged = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    assert logged[: len(printed)] == printed


def test_without_the_extra_the_message_names_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    assert "pip install 'sslbench[live]'" in cli("live", *SRP, ok=False).stderr


def test_without_portaudio_the_message_names_it(cli, monkeypatch, tmp_path):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    monkeypatch.delitem(sys.modules, "sounddevice", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    assert "apt install libportaudio2" in cli("live", *SRP, ok=False).stderr


def test_without_any_card_the_message_says_so(cli, monkeypatch):
    def query_devices(*card):
        if card:
            raise OSError("Error querying device -1")
        return []

    nothing = SimpleNamespace(query_devices=query_devices, PortAudioError=OSError)
    monkeypatch.setitem(sys.modules, "sounddevice", nothing)
    assert "No sound card with an input was found" in cli("live", *SRP, ok=False).stderr
