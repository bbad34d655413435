"""Any number of channels: the receiver, the label check by geometry, and faulty wiring."""

import itertools
import re

import numpy as np
import pytest
import soundfile

import sslbench
from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.build.planning import plan_of
from sslbench.core import angles
from sslbench.core.errors import UserError
from sslbench.corpora.checking import LabelCheck, is_pair
from sslbench.corpora.label_check import Label
from sslbench.corpora.wiring import channel_faults
from sslbench.recipe.recordings import LabelledFiles
from sslbench.sounds.synthetic import generate

RATE = 16000
CUBE_M = 0.05 * np.array(list(itertools.product((1, -1), repeat=3)))
RESPEAKER_M = 0.02285 * np.array([[1, 1, 0], [-1, 1, 0], [-1, -1, 0], [1, -1, 0]])
PLACES = [(20, 10), (100, -30), (-140, 45), (-60, 0), (170, -10)]
PATTERN = "a{azimuth}e{elevation}.wav"


def voice(number):
    sound = generate("speech", number, number, RATE, 0, RATE // 2)
    return 0.1 * sound / np.abs(sound).max()


def plane_wave(mics_m, place, number=0):
    """Worked out here from the places of open microphones, and not by the receiver's tables."""
    lead_s = mics_m @ angles.direction(*place) / 343
    turn = np.exp(2j * np.pi * np.outer(lead_s, np.fft.rfftfreq(RATE // 2, 1 / RATE)))
    sound = np.fft.irfft(np.fft.rfft(voice(number)) * turn)
    return np.float32(sound + np.random.default_rng(number).normal(0, 1e-3, sound.shape))


def b_format(place, number):
    x, y, z = angles.direction(*place)
    return np.float32(np.outer([1, y, z, x], voice(number)))


def verdict(receiver, sounds, places=PLACES, **table):
    check = LabelCheck(receiver, LabelledFiles(**table))
    for sound, place in zip(sounds, places, strict=True):
        check.hear(Label(str(place), *place), [sound], RATE)
    return "\n".join(check.problems("here", range(receiver.channels), flags=True))


@pytest.fixture(scope="module")
def cube():
    sounds = [plane_wave(CUBE_M, place, n) for n, place in enumerate(PLACES)]
    return make_receiver(mics_m=CUBE_M.tolist()), np.array(sounds)


@pytest.fixture
def device(tmp_path):
    def write(mics_m):
        (tmp_path / "device.toml").write_text(f"[receiver]\nmics_m = {mics_m.tolist()}\n")
        return tmp_path / "device.toml"

    return write


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4, 6, 5, 7], [3, 7, 0, 5, 1, 2, 6, 4]])
def test_the_order_that_mends_the_channels_is_named(cube, order):
    receiver, sounds = cube
    assert verdict(receiver, sounds) == ""
    mend = " ".join(map(str, np.argsort(order)))
    assert f"--channels {mend} " in verdict(receiver, sounds[:, order])


def test_a_reversed_channel_is_named(cube):
    receiver, sounds = cube
    signs = np.where(np.arange(8) == 5, -1, 1).astype(np.float32)[:, None]
    assert "Use --invert-channel 5 " in verdict(receiver, sounds * signs)


@pytest.mark.parametrize(
    ("relabel", "advice"),
    [
        (lambda az, el: (-az, el), "--azimuth-positive right"),
        (lambda az, el: (az + 90, el), "--azimuth-front 90"),
        (lambda az, el: (az, -el), "elevations are negated"),
        (lambda az, el: (np.radians(az), np.radians(el)), "as radians"),
        (lambda az, el: (-80 if az == 100 else az, el), "(-80, -30): labelled"),
    ],
)
def test_wrong_labels_are_explained(cube, relabel, advice):
    places = [relabel(*place) for place in PLACES]
    assert advice in verdict(*cube, places)
    assert verdict(*cube, places, keep_labels=True) == ""


def test_labels_without_elevation_pass_for_sources_that_have_one(cube):
    assert verdict(*cube, [(azimuth, None) for azimuth, _ in PLACES]) == ""


def test_furse_malham_order_is_found():
    receiver = make_receiver(ambisonics=1)
    sounds = np.array([b_format(place, n) for n, place in enumerate(PLACES)])
    assert verdict(receiver, sounds) == ""
    assert "--channels 0 2 3 1 " in verdict(receiver, sounds[:, [0, 3, 1, 2]])


def test_dead_and_doubled_channels_are_named_but_nulls_and_symmetries_are_not(cube):
    sound = cube[1][0].copy()
    sound[2], sound[7] = 0, 0.5 * sound[1]
    assert channel_faults(sound, range(10, 18)) == [
        "channel 12 is dead",
        "channel 17 doubles channel 11",
    ]
    check = LabelCheck(make_receiver(ambisonics=1), LabelledFiles())
    level = b_format((30, 0), 0)
    assert check.faults([Label("", 30, 0)], level, RATE, range(4)) == []
    assert check.faults([Label("", 30, 40)], level, RATE, range(4)) == ["channel 2 is dead"]


def test_only_a_left_and_a_right_are_checked_by_their_delay():
    assert all(map(is_pair, [make_receiver(), make_receiver("sphere")]))
    assert not is_pair(make_receiver(mics_m=[(0.05, 0, 0), (-0.05, 0, 0)]))


def test_an_array_imports_with_its_receiver_in_the_recipe(put, folder, device, tmp_path, cli):
    for n, (azimuth, elevation) in enumerate(PLACES):
        sound = plane_wave(CUBE_M, (azimuth, elevation), n)
        put(f"{50 * (n + 1)}cm/a{azimuth}e{elevation}.wav", sound[[1, 0, 2, 3, 4, 5, 6, 7]])
    command = ["import", folder, "-o", tmp_path / "out", "--test-only", "--workers", 1]
    command += ["--pattern", "{distance}cm/" + PATTERN, "--scored", "azimuth,elevation,distance"]
    assert "--receiver FILE" in cli(*command, ok=False).stderr
    command += ["--receiver", device(CUBE_M)]
    assert "Channels 0 and 1 are exchanged" in cli(*command, ok=False).stderr
    cli(*command, "--channels", 1, 0, 2, 3, 4, 5, 6, 7)
    data = sslbench.open_dataset(tmp_path / "out", "test")
    found = zip(
        *(data.labels[n] for n in ("distance_m", "azimuth_deg", "elevation_deg")), strict=True
    )
    assert sorted(found) == [((n + 1) / 2, *place) for n, place in enumerate(PLACES)]
    assert (data.manifest.field_of_view, data.manifest.elevations_deg) == ("full", (-30, 45))

    (tmp_path / "device.toml").unlink()
    again = sslbench.make_dataset(tmp_path / "out/recipe.toml", tmp_path / "again", workers=1)
    assert sslbench.open_dataset(again, "test").manifest.fingerprint == data.manifest.fingerprint


def test_a_head_hears_a_source_overhead_near_the_middle(put, imported, sheet):
    ears = make_receiver("kemar").steering(angles.direction([90], [70]), RATE)[0]
    put("a.wav", [np.convolve(voice(0), ear) for ear in ears])
    data = imported(labels=sheet("file,azimuth,Elevation (°),distance_m", "a.wav,90,70°,1.5 m"))
    assert (data[0]["elevation_deg"], data[0]["distance_m"]) == (70, 1.5)
    with pytest.raises(UserError, match="found the elevation 110"):
        imported(labels=sheet("file,azimuth_deg,elevation_deg", "a.wav,90,110"))
    with pytest.raises(UserError, match=r"distance is to be scored, but a\.wav has none"):
        imported(
            labels=sheet("file,azimuth,elevation", "a.wav,90,70"), scored=["azimuth", "distance"]
        )


def test_the_respeaker_imports_and_exchanged_channels_are_found(
    real_data, folder, device, imported, caplog
):
    source = real_data / "recordings/respeaker"
    settings = {"pattern": "*/{distance}/a{azimuth}e{elevation}_*.wav"}
    settings["receiver"] = device(RESPEAKER_M)
    data = imported(source, **settings)
    assert (data.manifest.channels, len(set(data.labels["file"]))) == (4, 12)
    assert set(data.labels["distance_m"]) == {0.5, 1.5}
    assert "channels 0 and 3, 1 and 2 hear every labelled place alike" in caplog.text

    for path in source.glob("a180e20/*/*.wav"):
        copy = folder / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        sound, rate = soundfile.read(path)
        soundfile.write(copy, sound[:, [1, 0, 2, 3]], rate)
    with pytest.raises(UserError, match="Channels 0 and 1 are exchanged") as refusal:
        imported(**settings)
    mend = re.search(r"--channels ([\d ]+)", str(refusal.value))[1].split()
    mended = imported(**settings, channels=list(map(int, mend)))
    np.testing.assert_array_equal(mended[0]["audio"], data[0]["audio"])


def test_no_false_alarm_in_a_reverberant_noisy_room(tmp_path):
    (tmp_path / "hall.toml").write_text(
        '[splits]\ntest = 8\n[[sounds]]\nkind = "music"\n[noise]\nsnr_db = 0\n'
        "[room]\nrt60_s = 0.9\n[receiver]\nambisonics = 1\n"
    )
    receiver = make_receiver(ambisonics=1)
    for clip in plan_of(tmp_path / "hall.toml", ()).clips("test", 0, 8):
        assert verdict(receiver, [clip.audio], [(clip.labels["azimuth_deg"], 0)]) == ""
