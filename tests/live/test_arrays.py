"""`locate` and `live` with more than two channels."""

from itertools import product

import numpy as np
import pytest

import sslbench
from sslbench.core import angles
from sslbench.core.errors import UserError
from sslbench.live.events import EventFinder
from sslbench.live.listener import Listener, Settings
from sslbench.models.windows import Estimate

RATE = 16_000
CUBE = [list(corner) for corner in product((-0.05, 0.05), repeat=3)]
SQUARE = [[x * 0.02285, y * 0.02285, 0] for x, y in [(1, 1), (-1, 1), (-1, -1), (1, -1)]]
TIME_S = np.arange(RATE) / RATE


@pytest.fixture
def device(tmp_path):
    def write(**keys):
        lines = [f"{key} = {value}" for key, value in keys.items()]
        (tmp_path / "device.toml").write_text("\n".join(["[receiver]", *lines]))
        return tmp_path / "device.toml"

    return write


def waves(mics_m, directions, seed=0):
    """A second of noise from each direction, at microphones or, with None, in first order."""
    dry = np.random.default_rng(seed).normal(size=(len(directions), RATE)) / len(directions) ** 0.5
    if mics_m is None:
        return 0.05 * np.vstack([np.ones(len(directions)), directions.T[[1, 2, 0]]]) @ dry
    lead_s = (directions @ np.transpose(mics_m) / 343)[..., None]
    turns = np.exp(2j * np.pi * lead_s * np.fft.rfftfreq(RATE, 1 / RATE))
    return 0.05 * np.fft.irfft((np.fft.rfft(dry)[:, None] * turns).sum(axis=0))


def room_tone(mics_m):
    """From 100 directions that a golden spiral spreads over the sphere."""
    heights = np.linspace(-0.99, 0.99, 100)
    return waves(
        mics_m, angles.direction(137.508 * np.arange(100), np.degrees(np.arcsin(heights))), 1
    )


def source(mics_m, azimuth_deg, elevation_deg):
    hiss = 1e-3 * np.random.default_rng(2).normal(size=(len(mics_m or range(4)), RATE))
    return waves(mics_m, angles.direction([azimuth_deg], elevation_deg)) + hiss


def keys_of(mics_m):
    return {"ambisonics": 1} if mics_m is None else {"mics_m": mics_m}


def directions(track):
    return np.array([(event.azimuth_deg, event.elevation_deg) for event in track.events])


def test_front_is_refused_where_the_two_sides_sound_alike(device):
    line = [[0.05, 0, 0], [0, 0, 0], [-0.05, 0, 0]]
    with pytest.raises(UserError, match="two sides of 180°"):
        Listener(None, RATE, Settings(front=True, receiver=device(mics_m=line)))


def test_a_cube_gives_elevation_in_every_form(cli, save, device, lines, tmp_path):
    audio, cube = source(CUBE, -130, 35), ("--receiver", device(mics_m=CUBE))
    table = cli(
        "locate", save(audio), *cube, "--plot", tmp_path / "a.svg", "-o", tmp_path / "a.csv"
    )
    assert "Elevation (°)" in table.stdout and "-130" in table.stdout and "+35" in table.stdout
    assert not table.stderr and "Elevation" in (tmp_path / "a.svg").read_text()
    header, *_, last = (tmp_path / "a.csv").read_text().splitlines()
    assert header == "time_s,azimuth_deg,confidence,level_db,elevation_deg"

    raw = ("--input", "-", "--sample-rate", RATE, "--sample-format", "f32", "--no-display")
    hops = lines(cli("live", *raw, *cube, "--json", input=audio.T.astype("<f4").tobytes()))
    assert hops[-1]["elevation_deg"] == float(last.split(",")[-1]) == pytest.approx(35, abs=1)


def test_channels_are_chosen_and_put_in_order(cli, save, device, lines):
    audio = source(SQUARE, 60, -30)
    file, square = save(np.vstack([0 * audio[:2], audio[::-1]])), device(mics_m=SQUARE)
    assert "4 numbers" in cli("locate", file, "--receiver", square, ok=False).stderr
    assert "--receiver" in cli("locate", file, "--channels", 5, 4, 3, 2, ok=False).stderr
    result = cli("locate", "--channels", 5, 4, 3, 2, file, "--receiver", square, "--json")
    hop = lines(result)[-1]
    assert (hop["azimuth_deg"], hop["elevation_deg"]) == pytest.approx((60, 30), abs=2)
    assert "up from down" in result.stderr


def test_a_line_answers_on_one_side_and_claims_no_elevation(save, device):
    line = [[x, 0, 0] for x in (-0.1, 0, 0.1)]
    [event] = sslbench.locate(save(source(line, -120, 0)), receiver=device(mics_m=line)).events
    assert (event.azimuth_deg, event.elevation_deg) == (pytest.approx(120, abs=1), None)


@pytest.mark.parametrize("mics_m", [CUBE, SQUARE, None], ids=["cube", "square", "ambisonics"])
def test_the_gate_tells_a_steady_source_from_room_tone(save, device, mics_m, caplog):
    tone, receiver = room_tone(mics_m), device(**keys_of(mics_m))
    assert not sslbench.locate(save(tone), receiver=receiver).events
    track = sslbench.locate(save(0.5 * tone + source(mics_m, -110, 20)), receiver=receiver)
    assert directions(track) == pytest.approx(np.array([[-110, 20]]), abs=5)
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize(
    ("mics_m", "gains", "message"),
    [
        (SQUARE, [1, 1, 0, 1], "channel 2 is silent"),
        (SQUARE, [1, 1, -1, 1], "Use --invert-channel 2"),
        (SQUARE, [-1, 1, 1, 1], "Use --invert-channel 0"),
        (SQUARE, [1, 1, 1], "the receiver has 4"),
        (None, [0, 1, 1, 1], "not ambisonics"),
    ],
)
def test_faulty_wiring_is_refused(save, device, mics_m, gains, message):
    audio = source(mics_m, 60, 20)[: len(gains)] * np.outer(gains, TIME_S % 0.25 > 0.15)
    with pytest.raises(sslbench.UserError, match=message):
        sslbench.locate(save(audio), receiver=device(**keys_of(mics_m)))


def test_a_doubled_channel_is_refused(save, device):
    with pytest.raises(sslbench.UserError, match="channel 3 doubles channel 1"):
        sslbench.locate(save(source(SQUARE, 60, 20)[[0, 1, 2, 1]]), receiver=device(mics_m=SQUARE))


def test_exchanged_channels_and_other_ambisonic_formats_are_noticed(save, device, caplog):
    sslbench.locate(save(source(SQUARE, 60, 20)[[1, 0, 2, 3]]), receiver=device(mics_m=SQUARE))
    assert "another order" in caplog.text
    w, y, z, x = source(None, 60, 0)
    sslbench.locate(save(np.stack([w / 2**0.5, x, y, z])), receiver=device(ambisonics=1))
    assert "2.0 times the power" in caplog.text


def test_sounds_are_told_apart_on_the_sphere():
    def sounds(*directions):
        finder = EventFinder(0.1)
        hops = [Estimate(n, 0, -20, (az,), None, (el,)) for n, (az, el) in enumerate(directions)]
        ended = [event for hop in hops for event in finder.feed(hop)] + finder.finish()
        return [round(event.elevation_deg) for event in ended]

    assert sounds(*[(10, 0)] * 5, *[(10, 50)] * 5) == [0, 50]
    assert sounds(*[(10, 87)] * 5, *[(100, 87)] * 5) == [87]


def test_a_real_talker_is_found_by_a_small_square(real_data, device, caplog):
    files = sorted((real_data / "recordings/respeaker/a180e20").rglob("*.wav"))
    assert len(files) == 4
    for file in files:
        track = sslbench.locate(file, receiver=device(mics_m=SQUARE))
        assert np.abs(angles.difference(180, directions(track)[:, 0])).max() < 5
    assert "WARNING" not in caplog.text
