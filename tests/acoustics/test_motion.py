import numpy as np
import pytest
from scenes import PAIR, ROOM, clips_for, error_db, itd_us, plan_for
from scipy import signal

from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.acoustics.receivers.direct import direct_paths
from sslbench.core import angles

RECEIVERS = pytest.mark.parametrize("receiver", [{"head": "kemar"}, {"mics_m": PAIR}])


@RECEIVERS
@pytest.mark.parametrize(
    "room",
    [
        None,
        ROOM,
        ROOM | {"reflections": "exact"},
        {"materials": {"walls": "plasterboard", "floor": "carpet_cotton"}},
    ],
)
def test_a_source_that_barely_moves_sounds_as_a_still_one(receiver, room):
    keys = {"clips": 2, "receiver": receiver, "room": room}
    still = clips_for("speech", **keys)
    moving = clips_for("speech", source={"path": "line", "speed_m_s": 1e-9}, **keys)
    for a, b in zip(still, moving, strict=True):
        assert error_db(a.audio, b.audio) < -60


@pytest.mark.parametrize(
    "motion",
    [
        {"source": {"path": "arc", "speed_m_s": 1.5 * np.pi / 2}},
        {"source": {}, "receiver": {"turn_deg_s": -90}},
    ],
)
def test_the_itd_follows_the_label_round_the_head(motion):
    source = {"azimuth_deg": 0, "distance_m": 1.5, "onset_s": 0} | motion["source"]
    (clip,) = clips_for("noise", 1, clip_s=4.0, **motion | {"source": source})
    labels = clip.labels["frame_azimuth_deg"][:, 0]
    np.testing.assert_allclose(labels, np.arange(40) * 9 - 175.5)
    assert clip.labels["frame_active"].all()
    _, still = direct_paths(make_receiver("kemar").tables(16_000), 1.5 * angles.direction(labels))
    dry = next(plan_for("noise", 1, clip_s=4.0, source=source).scenes("test", 0, 1))[0].emitters[0]
    sound = dry.sound(0, 64_000)
    for frame, response in enumerate(still):
        middle = slice(frame * 1600 + 400, frame * 1600 + 1200)
        window = signal.windows.hann(800)
        expected = signal.fftconvolve(sound[None], response, axes=1)[:, middle.start - 30 :][
            :, :800
        ]
        found = itd_us(clip.audio[:, middle] * window, 16_000)
        assert abs(found - itd_us(expected * window, 16_000)) <= 30


@RECEIVERS
@pytest.mark.parametrize(("path", "speed"), [("arc", 2), ("line", 2), ("line", -15)])
def test_a_moving_tone_stays_in_its_doppler_band(receiver, path, speed):
    source = {"path": path, "speed_m_s": speed, "heading_deg": 80, "distance_m": 2, "onset_s": 0}
    tone = [{"kind": "sine", "frequency_hz": 1000}]
    (clip,) = clips_for(clips=1, clip_s=2.0, sounds=tone, receiver=receiver, source=source)
    steady = clip.audio[:, 2000:]
    power = np.abs(np.fft.rfft(steady * signal.windows.blackmanharris(steady.shape[1]))) ** 2
    outside = (
        np.abs(np.fft.rfftfreq(steady.shape[1], 1 / 16_000) - 1000) > 1000 * abs(speed) / 343 + 20
    )
    assert 10 * np.log10(power[:, outside].sum(axis=1) / power.sum(axis=1)).max() < -50


def test_a_source_that_walks_away_sounds_lower():
    source = {"path": "line", "speed_m_s": 3.43, "heading_deg": 0, "distance_m": 20, "onset_s": 0}
    tone = [{"kind": "sine", "frequency_hz": 1000}]
    (clip,) = clips_for(clips=1, sounds=tone, source=source)
    assert np.abs(np.fft.rfft(clip.audio[0], 16_000)).argmax() == 990


def test_motion_in_a_room_makes_no_click():
    source = {"path": "line", "speed_m_s": 1, "onset_s": 0}
    tone = [{"kind": "sine", "frequency_hz": 500}]
    (clip,) = clips_for(clips=1, clip_s=2.0, sounds=tone, room=ROOM, source=source)
    high = signal.sosfilt(signal.butter(8, 2000, "high", fs=16_000, output="sos"), clip.audio)
    assert np.abs(high[:, 8000:]).max() < 1e-3 * np.abs(clip.audio).max()
