"""The live display: one page and its stream of server-sent events, on the loopback address only.

The listening thread only notes what it has heard. The graphs are computed and sent by each viewer's
own thread, so they cost nothing while nobody looks, and a stuck browser holds nothing up.
"""

import json
import logging
import math
import os
import socketserver
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from types import TracebackType
from typing import Any, Self

import numpy as np

from sslbench.core.errors import UserError
from sslbench.cues.correlation import cross_correlation
from sslbench.cues.level import iad
from sslbench.live import pairs
from sslbench.live.events import EventFinder, side
from sslbench.live.gate import max_delay_s
from sslbench.live.listener import Listener
from sslbench.live.records import record
from sslbench.models.windows import Estimate
from sslbench.reports.pages import render

log = logging.getLogger(__name__)

HOST = "127.0.0.1"
TRACK_S, FILE_TRACK_S = 15.0, 300.0  # how much of a stream is drawn, and of a file at most
_GRAPH_S = 0.15  # the audio behind the two graphs
_CORRELATION_HZ = 200.0  # rumble below it would flatten the peak
_QUIET_S = 1.0  # a viewer that has gone is noticed only when something is sent to it
_RELOAD_S = 1.0  # a page that comes back within this time was not closed
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "connect-src 'self'; img-src data:; font-src data:; frame-ancestors 'none'"
)


def graphs(audio: np.ndarray, sample_rate: int, max_lag: int) -> dict[str, list[float]]:
    """The cross-correlation (largest size 1) and the IAD in dB of audio (2, sample)."""
    # The taper keeps an offset or a rumble from leaking into every band.
    audio = (audio - audio.mean(axis=1, keepdims=True)) * np.hanning(audio.shape[1]) ** 0.25
    band = (_CORRELATION_HZ / sample_rate, 0.5)
    upsample = max(1, 48 // max_lag)
    correlation = cross_correlation(audio, max_lag, upsample=upsample, band=band)
    if correlation.any():
        correlation /= np.abs(correlation).max()
    iad_db = iad(audio).astype(float) * 10 / math.log(10)
    return {"correlation": correlation.round(3).tolist(), "iad_db": iad_db.round(1).tolist()}


class Display:
    """Serves the page inside a ``with`` block. Tell it what is heard through `show`."""

    def __init__(
        self, listener: Listener, input_name: str, port: int = 0, duration_s: float | None = None
    ) -> None:
        self._listener, rate = listener, listener.sample_rate
        settings = listener.settings
        self._pair = pairs.left_and_right(settings.heard_by)
        self._max_lag = math.ceil(1.15 * max_delay_s(self._pair.spacing_m or None) * rate)
        self._changed = threading.Condition()
        track_s = math.ceil(np.clip(duration_s or 0, TRACK_S, FILE_TRACK_S))
        self._recent: deque[Estimate] = deque(maxlen=math.ceil(track_s / listener.settings.hop_s))
        self._finder = EventFinder(listener.settings.hop_s)
        self._audio = np.zeros((2, round(_GRAPH_S * rate)), np.float32)
        self._state, self._reason = "listening", ""  # or "no input", "stopped" or "failed"
        self._closed = False
        self._viewers = 0
        self.page = render(
            "display.html",
            "sslbench.live",
            model=listener.model.name,
            input=input_name,
            sample_rate=rate,
            full=settings.field_of_view == "full" or settings.fold_axis_deg != 90,
            ears=settings.heard_by.channels == 2,
            max_lag_ms=1000 * self._max_lag / rate,
            track_s=track_s,
        ).encode(errors="replace")
        try:
            self._server = _Server((HOST, port), _Handler)
        except (OSError, OverflowError) as error:
            raise UserError(
                f"The display cannot use port {port}: {error}. Choose another with --port, or "
                "leave that out for any free one."
            ) from error
        self._server.display = self
        self.url = f"http://{HOST}:{self._server.server_address[1]}/"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.25,), daemon=True).start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is not None:
            known = isinstance(error, UserError)
            self.end(str(error) if known else "The terminal says what went wrong.", "failed")
        elif self._state != "stopped":
            self.end("")
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._viewers, timeout=1)
        self._server.shutdown()
        self._server.server_close()

    def wait_for_page(self, most_s: float) -> None:
        """Return once a page is open, or after `most_s` seconds."""
        log.info("The file starts when that page is opened, or in %g s.", most_s)
        with self._changed:
            self._changed.wait_for(lambda: self._viewers, timeout=most_s)

    def serve_while_open(self) -> None:
        """Return once no page is open, or at Ctrl-C."""
        with suppress(KeyboardInterrupt), self._changed:
            if self._viewers:
                log.info("The track stays on the page. Close that, or press Ctrl-C, to finish.")
            while self._viewers:
                if self._changed.wait_for(lambda: not self._viewers, timeout=_QUIET_S):
                    self._changed.wait_for(lambda: self._viewers, timeout=_RELOAD_S)

    def show(self, block: np.ndarray, estimates: list[Estimate]) -> None:
        """Take the newest audio (channel, sample), empty if none has come, and its answers."""
        audio = np.concatenate([self._audio, self._pair(block)], axis=1)[:, block.shape[1] :]
        with self._changed:
            self._audio, self._state = audio, "listening" if block.size else "no input"
            self._recent.extend(estimates)
            for estimate in estimates:
                self._finder.feed(estimate)
            self._changed.notify_all()

    def end(self, reason: str, state: str = "stopped") -> None:
        """Say on the page that nothing more will come, and why."""
        with self._changed:
            self._finder.finish()
            self._state, self._reason = state, reason
            self._changed.notify_all()

    def messages(self) -> Iterator[dict[str, Any]]:
        """For one viewer: the recent track, then what is new whenever it is ready for more."""
        seen, state, closed = -1, "", False

        def has_news() -> bool:
            has_hops = bool(self._recent and self._recent[-1].hop > seen)
            return has_hops or self._state != state or self._closed

        with self._changed:
            self._viewers += 1
            self._changed.notify_all()
        try:
            while not closed:
                with self._changed:
                    self._changed.wait_for(has_news, timeout=_QUIET_S)
                    new = [each for each in self._recent if each.hop > seen]
                    audio, state, closed = self._audio, self._state, self._closed
                    message: dict[str, Any] = {
                        "state": state,
                        "reason": self._reason,
                        "rest_deg": self._finder.azimuth_deg,
                        "dropped": self._listener.dropped,
                    }
                message["hops"] = [_hop(each) for each in new]
                if new:
                    seen = new[-1].hop
                    message |= graphs(audio, self._listener.sample_rate, self._max_lag)
                yield message
        finally:
            with self._changed:
                self._viewers -= 1
                self._changed.notify_all()


def _hop(estimate: Estimate) -> dict[str, Any]:
    azimuth = estimate.azimuth_deg
    return record(estimate) | {"side": None if azimuth is None else side(azimuth)}


class _Server(socketserver.ThreadingTCPServer):
    """Not `http.server.HTTPServer`, which asks the name service for the machine's name."""

    daemon_threads = True
    allow_reuse_address = os.name == "posix"  # on Windows it would let two servers share a port
    display: Display


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def handle(self) -> None:
        with suppress(OSError):  # the tab was closed
            super().handle()

    def do_GET(self) -> None:
        # Another site can point its own name at this address, and so read the stream. Any port is
        # fine, because a tunnel may change it.
        if self.headers.get("Host", "").partition(":")[0].lower() not in (HOST, "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN, f"Open this page as {HOST} or localhost")
        elif self.path.partition("?")[0] == "/":
            self._begin("text/html")
            self.wfile.write(self.server.display.page)
        elif self.path == "/events":
            self._begin("text/event-stream")
            for message in self.server.display.messages():
                self.wfile.write(f"data: {json.dumps(message)}\n\n".encode())
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _begin(self, content_type: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.send_header("Cache-Control", "no-store")
        self.send_header("Content-Security-Policy", _POLICY)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are no news to the user."""
