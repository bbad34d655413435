import http.client
import os
import re
import signal
import socket
import subprocess
from contextlib import closing

import numpy as np
import pytest

from sslbench import UserError, locate
from sslbench.live import display as module
from sslbench.live.display import Display, graphs
from sslbench.live.listener import Listener, Settings
from sslbench.sounds import audio as sound_files

RATE = 16_000


@pytest.fixture
def listener():
    return Listener("srp-phat", RATE, Settings(front=True))


def play(display, listener, audio):
    display.show(audio, listener.feed(audio))


def port_of(display):
    return int(display.url.rstrip("/").rpartition(":")[2])


def status(display, path, host):
    with closing(http.client.HTTPConnection("127.0.0.1", port_of(display), timeout=30)) as client:
        client.request("GET", path, headers={"Host": host})
        return client.getresponse().status


def test_graphs_of_a_delayed_and_weaker_right_ear():
    dry = np.random.default_rng(0).normal(size=7224)
    found = graphs(np.stack([dry[24:], 0.5 * dry[:-24]]), 48_000, 55)
    assert np.argmax(found["correlation"]) == 55 + 24
    assert found["iad_db"] == pytest.approx([6.0] * 32, abs=0.3)
    assert not np.any(graphs(np.zeros((2, 7200)), 48_000, 55)["correlation"])


def test_only_the_loopback_names_are_served(listener):
    with Display(listener, "a.wav") as display:
        assert display._server.server_address[0] == "127.0.0.1"
        assert status(display, "/", "localhost:9000") == 200
        assert status(display, "/events", "example.test") == 403
        assert status(display, "/", "127.0.0.1.example.test") == 403
        assert status(display, "/display.js", "127.0.0.1") == 404


def test_a_port_in_use_is_named(listener):
    with Display(listener, "a.wav") as display, pytest.raises(UserError, match="--port"):
        Display(listener, "a.wav", port_of(display))


def test_no_graph_is_computed_while_nobody_looks(listener, scene, monkeypatch):
    calls = []
    monkeypatch.setattr(module, "graphs", lambda *arguments: calls.append(arguments))
    with Display(listener, "a.wav") as display:
        play(display, listener, scene())
    assert calls == []


def test_a_viewer_that_reads_nothing_holds_nothing_up(listener, scene, monkeypatch):
    monkeypatch.setattr(
        module, "graphs", lambda *arguments: {"more than a socket holds": "x" * 2**24}
    )
    with Display(listener, "a.wav") as display, socket.socket() as viewer:
        viewer.connect(("127.0.0.1", port_of(display)))
        viewer.sendall(b"GET /events HTTP/1.0\r\nHost: localhost\r\n\r\n")
        assert viewer.recv(12) == b"HTTP/1.0 200"
        for block in np.split(scene(), 24, axis=1):
            play(display, listener, block)
        assert status(display, "/", "localhost") == 200


@pytest.mark.parametrize("width", [1280, 360])
def test_the_head_turns_to_the_sound_in_a_browser(page, listener, scene, width):
    from playwright.sync_api import expect

    def marker_deg():
        """Where the dot on the dial is drawn: 0 is up and positive is to the left."""
        page.evaluate("document.getAnimations().forEach(motion => motion.finish())")
        dot, head = (
            page.locator(s).bounding_box() for s in ("#beam circle", ".skin > :last-child")
        )
        x, y = (
            dot[a] + dot[b] / 2 - head[a] - head[b] / 2
            for a, b in (("x", "width"), ("y", "height"))
        )
        return np.degrees(np.arctan2(-x, -y))

    requests, audio = [], scene()
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": width, "height": 800})
    with Display(listener, "<b>take</b>.wav") as display:
        page.goto(display.url)
        expect(page.locator("#status")).to_have_text("Listening")
        expect(page.locator("header")).to_contain_text("<b>take</b>.wav")

        play(display, listener, audio[:, :12_800])
        expect(page.locator("#side")).to_have_text("front left")
        assert marker_deg() == pytest.approx(40, abs=4)
        assert -40 < float(page.locator("#level").evaluate("meter => meter.value")) < -20
        curve = page.locator("#correlation").get_attribute("d")[1:].split("L")
        across, _ = min((tuple(map(float, point.split())) for point in curve), key=lambda p: p[1])
        assert 0.3 < across < 0.4  # 40° is about 0.35 ms, of 1.2 ms to each side
        assert page.locator("#iad-left").get_attribute("d").count("M") > 24

        play(display, listener, audio[:, 12_800:22_400])
        expect(page.locator("#side")).to_contain_text("silence, after +")
        expect(page.locator("#azimuth")).to_have_text("–")

        listener.feed(audio[:, 22_400:25_600], drop=True)
        play(display, listener, audio[:, 25_600:32_000])
        expect(page.locator("#side")).to_have_text("front right")
        expect(page.locator("#dropped")).to_contain_text("2 frames were dropped")
        assert marker_deg() == pytest.approx(-30, abs=4)

        dots = page.locator("#track").get_attribute("d")
        assert dots.count("M") >= 9
        page.reload()  # a tab that is opened late gets the recent track
        expect(page.locator("#track")).to_have_attribute("d", dots)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    expect(page.locator("#status")).to_have_text("Stopped")
    assert {url.removeprefix(display.url) for url in requests} == {"", "events"}


def test_the_page_says_why_it_stopped(page, listener):
    from playwright.sync_api import expect

    with pytest.raises(UserError), Display(listener, "a card") as display:
        page.goto(display.url)
        expect(page.locator("#status")).to_have_text("Listening")
        raise UserError("The sound card was lost.")
    expect(page.locator("#fault")).to_have_text("The sound card was lost.")


def head_deg(page):
    turn = page.locator("#head").evaluate("head => head.style.transform")
    return -float(re.fullmatch(r"rotate\((.*)deg\)", turn)[1])


@pytest.mark.parametrize("tail_deg", [-50, 100])
def test_the_head_rests_at_the_sound_and_not_at_its_reverberation(page, tail_deg):
    from playwright.sync_api import expect

    answers = iter([45, tail_deg])
    listener = Listener(lambda audio: [next(answers)], RATE, Settings(gate=False))
    clap = np.random.default_rng(0).normal(size=(2, 4800)) * np.repeat([0.3, 0.01, 0], 1600)
    with Display(listener, "a.wav") as display:
        page.goto(display.url)
        play(display, listener, clap)
        expect(page.locator("#side")).to_have_text("silence, after +45°")
        assert head_deg(page) == pytest.approx(45)
        play(display, listener, np.zeros((2, 16 * RATE)))  # longer than the track is kept
        page.reload()
        expect(page.locator("#side")).to_have_text("silence, after +45°")


@pytest.mark.parametrize("trim_ms", range(0, 100, 10))
def test_the_head_rests_where_the_table_does_for_real_claps(real_data, save, trim_ms):
    claps = sound_files.read(real_data / "recordings/claps/impulse_te_5.wav")
    claps, rests = claps[:, trim_ms * 441 // 10 : 10 * 44_100], []
    listener = Listener(None, 44_100, Settings(front=True))
    display = Display(listener, "claps.wav")
    with closing(display._server.socket), closing(display.messages()) as messages:
        for block in np.split(claps, np.multiply([2, 4, 6, 8], 44_100), axis=1):
            play(display, listener, block)
            rests.append(next(messages)["rest_deg"])
    table = [event.azimuth_deg for event in locate(save(claps, 44_100), front=True).events]
    assert rests == pytest.approx(table)
    assert rests == pytest.approx([-90, -45, 0, 45, 90], abs=30)


def address_of(live):
    """The address that a `live` process prints."""
    for line in live.stderr:
        if found := re.search(r"http://\S+", line.decode()):
            return found[0]
    raise AssertionError("It printed no address.")


@pytest.mark.skipif(os.name != "posix", reason="it sends a POSIX signal")
def test_a_stalled_pipe_is_no_input_until_it_flows_again(page, start, scene):
    from playwright.sync_api import expect

    live = start(
        "--input", "-", "--sample-rate", RATE, "--sample-format", "f32", "--model", "srp-phat"
    )
    page.goto(address_of(live))
    for piece, clock in zip(
        np.split(scene()[:, :12_800], [9600], axis=1), ("0.6 s", "0.8 s"), strict=True
    ):
        live.stdin.write(piece.T.tobytes())
        live.stdin.flush()
        expect(page.locator("#clock")).to_have_text(clock)
        expect(page.locator("#status")).to_have_text("No input")
        expect(page.locator("#side")).to_contain_text("no input, after +")
        expect(page.locator("#panels")).not_to_have_class("sound")
    live.send_signal(signal.SIGINT)
    expect(page.locator("#ending")).to_have_text("Ctrl-C was pressed.")
    assert live.wait(30) == 0 and b"No input" in live.stderr.read()


def test_a_file_waits_for_its_page_and_stays_until_that_is_closed(page, start, scene, save):
    from playwright.sync_api import expect

    live = start("--input", save(scene()[:, :9600]), "--model", "srp-phat", "--front")
    address = address_of(live)
    with pytest.raises(subprocess.TimeoutExpired):
        live.wait(1)  # longer than the file
    for _ in range(2):
        page.goto(address)
        expect(page.locator("#ending")).to_have_text("sound.wav has ended.")
        expect(page.locator("#status")).to_have_text("Stopped")
        expect(page.locator("#panels")).not_to_have_class("sound")
        assert page.locator("#track").get_attribute("d").count("M") == 3
    page.goto("about:blank")
    assert live.wait(30) == 0


def test_an_array_shows_elevation(page, tmp_path):
    from playwright.sync_api import expect

    (tmp_path / "device.toml").write_text("[receiver]\nambisonics = 1\n")
    listener = Listener(None, RATE, Settings(receiver=tmp_path / "device.toml"))
    gains = [1, 0.75**0.5, 0.5, 0]  # W, Y, Z and X of a source to the left and 30° up
    with Display(listener, "a.wav") as display:
        page.goto(display.url)
        expect(page.locator("#heights")).to_be_hidden()
        play(display, listener, np.outer(gains, np.random.default_rng(0).normal(0, 0.1, RATE)))
        expect(page.locator("#azimuth")).to_have_text("+90°")
        expect(page.locator("#elevation")).to_have_text("elevation +30°")
        expect(page.locator("#heights")).to_be_visible()
