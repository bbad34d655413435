import csv
import io
import tracemalloc

import numpy as np
import pytest

import sslbench
from sslbench.live.listener import Listener, Settings

RATE = 16_000
SRP = ("--model", "srp-phat", "--front")


def azimuths(track):
    return [event.azimuth_deg for event in track.events]


@pytest.mark.parametrize("rate", [8000, 22_050, 96_000])
def test_two_sounds_are_found_at_any_rate(scene, save, rate):
    track = sslbench.locate(save(scene(rate), rate), "srp-phat", front=True)
    assert azimuths(track) == pytest.approx([40, -30], abs=4)
    assert [event.start_s for event in track.events] == [0.3, 1.5]
    assert track.time_s == pytest.approx(0.05 + 0.1 * np.arange(24))


def test_summary_json_csv_and_files_agree(cli, recording, lines, tmp_path):
    summary = cli("locate", recording, *SRP, "-o", tmp_path / "a.csv").stdout
    assert "2 sounds" in summary and summary.index("front left") < summary.index("front right")
    printed = cli("locate", recording, *SRP, "--json", "-o", tmp_path / "a.jsonl")
    sheet = cli("locate", recording, *SRP, "--csv").stdout
    assert (tmp_path / "a.jsonl").read_text() == printed.stdout
    assert (tmp_path / "a.csv").read_text() == sheet
    rows = csv.DictReader(io.StringIO(sheet))
    assert [{k: float(v) if v else None for k, v in r.items()} for r in rows] == lines(printed)
    assert lines(printed)[0]["azimuth_deg"] is None
    assert lines(printed)[5]["azimuth_deg"] == pytest.approx(40, abs=4)


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF")])
def test_plot(cli, scene, save, tmp_path, name, start):
    cli("locate", save(scene(), name="$\\x$.wav"), *SRP, "--plot", tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_digital_silence_has_no_direction_and_no_level(cli, save, lines, tmp_path):
    file = save(np.zeros((2, RATE // 4)))
    assert "no direction" in cli("locate", file, *SRP, "--plot", tmp_path / "a.svg").stdout
    assert lines(cli("locate", file, *SRP, "--json", "--no-gate")) == [
        {"time_s": time_s}
        | dict.fromkeys(["azimuth_deg", "confidence", "level_db", "elevation_deg"])
        for time_s in (0.05, 0.15, 0.25)
    ]


def test_a_very_quiet_recording_gives_the_same_directions(scene, save):
    loud, quiet = (sslbench.locate(save(g * scene()), "srp-phat") for g in (1, 2**-16))
    np.testing.assert_array_equal(quiet.azimuth_deg, loud.azimuth_deg)


def test_without_the_gate_hiss_gets_answers_too(recording):
    assert np.isfinite(sslbench.locate(recording, "srp-phat", gate=False).azimuth_deg).all()


def test_front_holds_for_a_model_that_ignores_it(recording):
    def behind(audio):
        return [150.0] * len(audio)

    assert azimuths(sslbench.locate(recording, behind)) == pytest.approx([150, 150])
    assert azimuths(sslbench.locate(recording, behind, front=True)) == pytest.approx([30, 30])


def test_a_pair_from_many_channels(cli, scene, save, lines):
    left, right = scene()
    file = save(np.stack([0 * left, right, left, left]), name="four.wav")
    assert "--channels LEFT RIGHT" in cli("locate", file, *SRP, ok=False).stderr
    assert "from 0 to 3" in cli("locate", file, *SRP, "--channels", 1, 4, ok=False).stderr
    chosen = cli("locate", file, *SRP, "--json", "--channels", 2, 1)
    assert lines(chosen) == lines(cli("locate", save(scene()), *SRP, "--json"))


def test_open_microphones_follow_the_delay(save):
    dry = np.random.default_rng(0).normal(size=RATE + 7)
    track = sslbench.locate(save(0.1 * np.stack([dry[7:], dry[:-7]])), mic_spacing_m=0.3)
    assert track.model == "srp-phat"
    assert azimuths(track) == pytest.approx([np.degrees(np.arcsin(7 / RATE * 343 / 0.3))], abs=1)


@pytest.mark.parametrize(
    ("gains", "message"),
    [([1], "is mono"), ([1, 1], "identical"), ([1, -0.5], "identical"), ([1, 0], "right channel")],
)
def test_audio_that_holds_no_direction_is_refused(cli, scene, save, gains, message):
    result = cli("locate", save(np.outer(gains, scene()[0])), *SRP, "--json", ok=False)
    assert message in result.stderr and not result.stdout


def test_channels_that_differ_only_late_in_the_file_are_taken(scene, save):
    audio = np.hstack([np.tile(scene()[:1], (2, 2)), scene()])
    found = azimuths(sslbench.locate(save(audio), "srp-phat", front=True))
    assert found == pytest.approx([0, 40, -30], abs=4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--mic-spacing", 18], "in metres"),
        (["--mic-spacing", 0.2, "--head", "sphere"], "give one"),
        (["--hop-s", "nan"], "--hop-s is nan"),
        (["--json", "--csv"], "not both"),
        (["-o", "a.xlsx"], ".csv"),
        (["--plot", "a.jpeg2"], ".png"),
        (["--head", "kemr"], "kemr"),
    ],
)
def test_wrong_options(cli, recording, arguments, message):
    assert message in cli("locate", recording, *SRP, *arguments, ok=False).stderr


@pytest.mark.parametrize(("option", "name"), [("-o", "old.csv"), ("--plot", "old.png")])
def test_nothing_is_overwritten(cli, recording, tmp_path, option, name):
    (tmp_path / name).write_text("mine")
    assert "exists" in cli("locate", recording, *SRP, option, tmp_path / name, ok=False).stderr
    assert (tmp_path / name).read_text() == "mine"


def test_a_failure_midway_leaves_no_half_file(recording, tmp_path):
    with pytest.raises(sslbench.UserError, match="NaN"):
        sslbench.locate(recording, lambda audio: [np.nan], output=tmp_path / "a.csv")
    assert list(tmp_path.iterdir()) == [recording]


def test_a_mistyped_option_is_named(cli, recording):
    assert "decya" in cli("locate", recording, *SRP, "--option", "decya=3").stderr


@pytest.mark.parametrize("model", ["srp-phat", "atr-device", None])
def test_answers_do_not_depend_on_the_block_size(scene, model):
    audio, found = scene(22_050), []
    for size in (37, 2205, 7001, 10**6):
        listener = Listener(model, 22_050, Settings(hop_s=0.11))  # 2425.5 samples
        blocks = np.split(audio, range(size, audio.shape[1], size), axis=1)
        found.append([each for block in blocks for each in listener.feed(block)])
        found[-1] += listener.finish()
    assert len(found[0]) == 22 and any(each.sources_deg for each in found[0])
    assert found[1:] == found[:1] * 3


def test_a_stream_keeps_nothing_of_the_past(scene):
    audio, listener = scene(), Listener(lambda audio: [0.0], RATE, Settings())
    tracemalloc.start()
    sizes = []
    for _ in range(30):
        listener.feed(audio)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[9] < audio.nbytes  # of twenty; NumPy's own caches grow a little


@pytest.mark.parametrize(("gain", "message"), [(1, "identical"), (0, "right channel is silent")])
def test_hiss_before_the_sound_does_not_hide_a_faulty_pair(scene, save, gain, message):
    audio = np.pad(np.outer([1, gain], scene()[0]), [(0, 0), (5 * RATE, 0)])
    audio += 1e-5 * np.random.default_rng(0).normal(size=audio.shape)
    with pytest.raises(sslbench.UserError, match=message):
        sslbench.locate(save(audio), "srp-phat")
