"""Recorded noise and babble: the field that they make, and whose they are."""

import logging

import numpy as np
import pytest
import scipy.signal
import soundfile
from scenes import PAIR, ROOM, plan_for, planned, write_sofa

from sslbench.core import seeds
from sslbench.core.errors import UserError
from sslbench.dataset.overlap import find_overlap
from sslbench.recipe.loading import load_recipe
from sslbench.sounds.activity import active_power
from sslbench.sounds.corpus import find_sounds

RATE = 16_000
SPLITS = {"train": 14, "val": 4, "test": 4}


def white(name, seconds=2.0, rate=RATE):
    return 0.1 * seeds.white(seeds.key(name), round(seconds * rate))


def tone(hz, seconds=2.0, rate=RATE):
    return 0.1 * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)


@pytest.fixture
def put(tmp_path):
    def write(name, sound, rate=RATE):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / name, sound, rate, "FLOAT")
        return str(tmp_path / name)

    return write


@pytest.fixture
def recordings(put, tmp_path):
    for number in range(10):
        put(f"noise/{number}.wav", white(number, 1.2))
    return str(tmp_path / "noise/*.wav")


@pytest.fixture
def hummers(put, tmp_path):
    """Five speakers, each of whom hums one note."""
    for hz in range(500, 3000, 500):
        put(f"speech/{hz}/a.wav", tone(hz, 0.4))
    return [{"kind": "speech", "files": str(tmp_path / "speech")}]


def noises(noise, clips=4, kind="noise", **keys):
    """Each clip's noise alone, (clip, channel, sample)."""
    plan = plan_for(kind, clips, noise={"snr_db": 0} | noise, keep="clean", **keys)
    return np.array([clip.audio - clip.signals["clean"] for clip in plan.clips("test", 0, clips)])


def coherence(noise):
    """Frequencies, and the complex coherence of the first two channels over all clips."""
    hz, cross = scipy.signal.csd(noise[:, :2, None], noise[:, None, :2], RATE, nperseg=256)
    cross = cross.mean(axis=0)
    return hz[2:-2], (cross[0, 1] / np.sqrt(cross[0, 0] * cross[1, 1]))[2:-2]


def worst_band(error):
    """The largest mean of an error in coherence over 312 Hz. Single bins follow single clinks."""
    return np.abs(error.reshape(-1, 5).mean(axis=1)).max()


def power_at(noise, hz):
    frequency, power = scipy.signal.welch(noise, RATE, nperseg=512)
    return power[..., np.abs(frequency - hz) < 100].mean()


@pytest.mark.parametrize("kind", ["files", "babble"])
def test_open_microphones_have_the_coherence_of_a_diffuse_field(kind, recordings):
    noise = {"files": recordings} if kind == "files" else {"babble": 8}
    hz, found = coherence(noises(noise, 100, receiver={"mics_m": PAIR}))
    assert worst_band(found - np.sinc(2 * hz * 0.18 / 343)) < 0.1


def test_a_flat_room_has_the_coherence_of_a_flat_field(recordings):
    room = {"dimensions": 2, "rt60_s": 0.2}
    hz, found = coherence(noises({"files": recordings}, 16, receiver={"mics_m": PAIR}, room=room))
    assert worst_band(found - scipy.special.j0(2 * np.pi * hz * 0.18 / 343)) < 0.1


@pytest.mark.parametrize("receiver", [{"head": "kemar"}, {"ambisonics": 1}])
def test_any_receiver_has_the_coherence_of_its_steady_noise(receiver, recordings):
    recorded = coherence(noises({"files": recordings}, 24, receiver=receiver))[1]
    assert worst_band(recorded - coherence(noises({}, 24, receiver=receiver))[1]) < 0.1


def test_real_ambiences_have_the_diffuse_coherence(real_data):
    files = [f"{real_data}/sounds/noise/{name}.ogg" for name in ("city", "coffee-shop")]
    hz, found = coherence(noises({"files": files}, 40, receiver={"mics_m": PAIR}))
    assert worst_band(found - np.sinc(2 * hz * 0.18 / 343)) < 0.1


@pytest.mark.parametrize("kind", ["files", "babble"])
def test_the_snr_label_is_true(kind, recordings):
    noise = {"files": recordings} if kind == "files" else {"babble": 3}
    plan = plan_for("speech", 6, noise=noise | {"snr_db": [-5, 10, 30]}, keep="clean", room=ROOM)
    for clip in plan.clips("test", 0, 6):
        clean = clip.signals["clean"]
        found_db = 10 * np.log10(active_power(clean, RATE) / np.mean((clip.audio - clean) ** 2))
        assert found_db == pytest.approx(clip.labels["snr_db"], abs=0.2)


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_the_spectrum_is_the_recordings(put, rate):
    low = scipy.signal.sosfilt(
        scipy.signal.butter(8, 2000, fs=rate, output="sos"), white(1, 3, rate)
    )
    path = put("a.wav", low + 0.1 * white(2, 3, rate), rate)
    noise = noises({"files": path}, receiver={"mics_m": PAIR})
    assert 10 * np.log10(power_at(noise, 1000) / power_at(noise, 5000)) == pytest.approx(20, abs=1)


@pytest.mark.parametrize("measured", [False, True])
def test_the_ups_and_downs_are_the_recordings(put, two_places, measured):
    gate = np.where(np.arange(RATE) // 4000 % 2, 0.1, 1)
    keys = {"measured_rooms": [two_places]} if measured else {}
    noise = noises({"files": put("a.wav", gate * white(1, 1))}, **keys)
    quarters = (noise.reshape(-1, 4, 4000)[..., 600:-600] ** 2).mean(axis=(0, 2))
    assert 10 * np.log10(quarters / quarters[0]) == pytest.approx([0, -20, 0, -20], abs=1)


def test_a_passage_is_the_files_own_across_its_seconds(put):
    corpus = find_sounds(put("a.wav", tone(1000, 4, 44_100), 44_100))
    sound = corpus.passage("a.wav", seeds.Draws(1), RATE, 40_000)
    step = 2 * np.cos(2 * np.pi * 1000 / RATE)  # of a sine's recurrence, which a seam would break
    assert np.abs(sound[2:] - step * sound[1:-1] + sound[:-2]).max() < 1e-3
    assert np.mean(sound**2) == pytest.approx(1, rel=0.01)


def test_silence_and_silent_channels_are_passed_over(put):
    sound = np.zeros((20 * RATE, 2))
    sound[5 * RATE :][:RATE, 1] = white(1, 1)
    noise = noises({"files": put("a.wav", sound)}, 12, clip_s=0.1)
    assert np.isfinite(noise).all()
    assert noise.any(axis=2).all()


def test_two_talkers_never_leave_a_short_clip_without_noise():
    assert noises({"babble": 2}, 60, clip_s=0.02).any(axis=2).all()


@pytest.fixture
def two_places(tmp_path):
    """A room in which the second channel is 20 dB down, and both lack 4 kHz."""
    responses = np.zeros((2, 2, 64))
    responses[..., [10, 12]] = np.array([1, 0.1])[:, None]
    path = write_sofa(tmp_path / "room.sofa", responses, [[0, 0, 1], [180, 0, 1]], RATE)
    return {"name": "room", "sofa": str(path), "keep_labels": True}


@pytest.mark.parametrize("kind", ["files", "babble"])
def test_in_a_measured_room_it_is_played_through_the_rooms_responses(kind, recordings, two_places):
    noise = {"files": recordings} if kind == "files" else {"babble": 4}
    heard = noises(noise, measured_rooms=[two_places])
    assert heard[:, 1] == pytest.approx(0.1 * heard[:, 0], abs=1e-6)
    assert power_at(heard, 4000) < 0.01 * power_at(heard, 500)


def test_it_comes_from_all_of_a_rooms_places_though_the_sources_have_one(recordings, tmp_path):
    responses = np.zeros((2, 2, 64))
    responses[[0, 1], [0, 1], 10], responses[[0, 1], [1, 0], 20] = 1, 0.1  # near ear, far ear
    path = write_sofa(tmp_path / "room.sofa", responses, [[90, 0, 1], [-90, 0, 1]], RATE)
    rooms = [{"name": "room", "sofa": str(path), "keep_labels": True}]
    heard = noises({"files": recordings}, 12, measured_rooms=rooms, source={"azimuth_deg": 90})
    assert heard[:, 0].var() == pytest.approx(heard[:, 1].var(), rel=0.1)
    hz, found = coherence(heard)
    assert worst_band(found - 0.2 / 1.01 * np.cos(2 * np.pi * hz * 10 / RATE)) < 0.1


def test_files_are_held_out_and_are_members(recordings):
    plan = plan_for(splits=SPLITS, noise={"snr_db": 0, "files": recordings})
    used = {split: set(planned(plan, split)["noise"]) for split in SPLITS}
    assert [len(used[split]) for split in SPLITS] == [7, 1, 2]
    assert len(set().union(*used.values())) == 10
    testing = plan_for(seed=2, noise={"snr_db": 0, "files": recordings})
    overlap = find_overlap(plan.members("train"), testing.members("test"), ["sounds"])
    assert {member.name for member in overlap.tested} == used["train"]


def test_a_folder_is_one_recording_unless_the_user_says_otherwise(put, tmp_path):
    for name in ("cafe/ch1", "cafe/ch2", "park/ch1"):
        put(f"scenes/{name}.wav", white(name, 1))
    noise = {"snr_db": 0, "files": str(tmp_path / "scenes")}
    with pytest.raises(UserError, match="Too few recordings of noise to split: found 2"):
        plan_for(splits=SPLITS, noise=noise)
    plan = plan_for(splits=SPLITS, noise=noise | {"group_by": "file"})
    assert len(set(planned(plan, "train")["noise"])) == 1


def test_noise_can_be_left_out_of_training(recordings):
    keys = {"splits": SPLITS, "noise": {"snr_db": 0, "files": recordings}}
    name = str(planned(plan_for(**keys), "train")["noise"][0])
    assert name not in planned(plan_for(**keys, leave_out={"groups": [name]}), "train")["noise"]


def test_a_file_that_sources_play_is_noise_in_their_split_only(recordings):
    sounds = [{"kind": "hum", "files": recordings, "group_by": "file"}]
    plan = plan_for(splits=SPLITS, sounds=sounds, noise={"snr_db": 0, "files": recordings})
    for split in SPLITS:
        assert set(planned(plan, split)["noise"]) == set(planned(plan, split)["group"])


def test_the_fingerprint_and_the_audio_follow_the_content_and_not_the_path(put):
    def made(name, content):
        plan = plan_for(noise={"snr_db": 0, "files": put(name, white(content))})
        return plan.fingerprint("test"), next(plan.clips("test", 0, 1)).audio.tobytes()

    first = made("here/a.wav", 1)
    assert made("there/a.wav", 1) == first
    assert set(made("here/a.wav", 2)).isdisjoint(first)


def test_babble_holds_every_other_speaker_and_never_a_clips_own(hummers):
    keys = {"sounds": hummers, "receiver": {"mics_m": PAIR}, "interferers": {}, "keep": "clean"}
    plan = plan_for(clips=6, noise={"snr_db": 0, "babble": 3}, **keys)
    for (scene, _), clip in zip(plan.scenes("test", 0, 6), plan.clips("test", 0, 6), strict=True):
        noise = clip.audio - clip.signals["clean"]
        powers = {hz: power_at(noise, hz) for hz in range(500, 3000, 500)}
        heard = {hz for hz, power in powers.items() if power > 0.01 * max(powers.values())}
        assert heard == powers.keys() - {int(emitter.sound.label) for emitter in scene.emitters}


def test_babbles_talkers_are_their_splits_own(put, tmp_path):
    for number in range(20):
        put(f"speech/{number}/a.wav", white(number, 0.1))
    for sounds in ({"kind": "speech"}, {"kind": "speech", "files": str(tmp_path / "speech")}):
        plan = plan_for(splits=SPLITS, sounds=[sounds], noise={"snr_db": 0, "babble": 4})
        train, val, test = (
            {talker for scene, _ in plan.scenes(split, 0, 4) for talker in scene.noise.talkers}
            for split in SPLITS
        )
        assert train.isdisjoint(val | test)
        assert val.isdisjoint(test)


def test_one_recipe_can_have_recordings_in_some_clips_and_babble_in_the_rest(recordings):
    plan = plan_for(clips=8, noise={"snr_db": 0, "files": recordings, "babble": [0, 4]})
    scenes = list(plan.scenes("test", 0, 8))
    assert sum(labels["noise"] == "babble" for _, labels in scenes) == 4
    for scene, labels in scenes:
        assert getattr(scene.noise, "name", "babble") == labels["noise"]
    assert len(plan.members("test")) == len(plan_for().members("test")) + 10 + 1


def test_too_few_speakers_for_babble(hummers, caplog):
    with caplog.at_level(logging.WARNING):
        plan_for(sounds=hummers, noise={"snr_db": 0, "babble": 8})
    assert "test has 4 speakers beside a clip's own" in caplog.text
    with pytest.raises(UserError, match="Too few speakers for babble: val has 1"):
        plan_for(splits=SPLITS, sounds=hummers, noise={"snr_db": 0, "babble": 2})


def test_noise_that_is_too_short_or_inaudible_is_refused(put):
    with pytest.raises(UserError, match=r"(?s)too short for a clip of 1 s.*a\.wav lasts 0\.5 s"):
        plan_for(noise={"snr_db": 0, "files": put("a.wav", white(1, 0.5))})
    bats = put("bats.wav", tone(15_000, 2, 48_000) * np.hanning(96_000), 48_000)
    with pytest.raises(UserError, match="lies below 8000 Hz"):
        noises({"files": bats})


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        ({"files": "a.wav", "babble": 4}, "files and babble are different kinds"),
        ({"babble": 4, "tilt_db_per_octave": -3}, "tilt_db_per_octave and babble are different"),
        ({"group_by": "file"}, "group_by is for files"),
        ({"babble": 1}, "2 talkers or more"),
        ({"babble": [0, 4]}, "0 stands for the files"),
        ({"babble": True}, "expected a number"),
    ],
)
def test_keys_that_cannot_go_together(noise, message):
    with pytest.raises(UserError, match=message):
        plan_for(noise={"snr_db": 0} | noise)


def test_an_override_changes_the_kind_of_noise_and_back():
    babble = load_recipe("varied", {"noise.babble": 8})
    assert (babble.noise.babble, babble.noise.tilt_db_per_octave) == ([8], None)
    assert load_recipe(babble, {"noise.babble": None}).noise.tilt_db_per_octave == -3
