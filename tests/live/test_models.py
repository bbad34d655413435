"""What the default model and the report's device make of real and simulated rooms."""

import numpy as np
import pytest
from scipy.signal import fftconvolve

import sslbench
from sslbench.live.listener import Listener, Settings
from sslbench.models.windows import HOP_S
from sslbench.sounds import audio as sound_files
from sslbench.sounds.synthetic import generate

RATE = 16_000


@pytest.mark.parametrize("model", [None, "atr-device"])
def test_five_real_claps(real_data, model):
    track = sslbench.locate(real_data / "recordings/claps/impulse_te_5.wav", model, front=True)
    found = [event.azimuth_deg for event in track.events]
    assert len(found) == 5 and found == sorted(found)
    assert found[1:4] == pytest.approx([-45, 0, 45], abs=15)
    assert found[0] < -60 and found[4] > 60


def follow_s(play, dry, at, before_deg, after_deg):
    """The audio that the default model needs after a jump at sample `at` to come within 15°."""
    moved = np.arange(len(dry)) >= at
    audio = play(dry * ~moved, before_deg) + play(dry * moved, after_deg)
    ends_s = [
        each.time_s + HOP_S / 2 - at / RATE
        for each in Listener(None, RATE, Settings(front=True)).feed(audio)
        if each.sources_deg and abs(each.azimuth_deg - after_deg) <= 15
    ]
    return min(ends_s, default=np.inf)


JUMPS = [(-30, 30), (60, 0), (0, -60), (30, -30), (-60, 0)]


@pytest.mark.parametrize("jump", range(5))
def test_a_jump_of_60_degrees_is_followed_within_250_ms(heard, jump):
    at = round((0.5 + HOP_S * jump / 5) * RATE)  # at each place within a hop
    dry = generate("speech", jump, jump, RATE, at, RATE // 2)
    assert 0 < follow_s(heard, dry, at, *JUMPS[jump]) <= 0.25


def test_a_real_talker_in_a_real_room_is_followed_within_250_ms(real_data):
    def play(dry, azimuth_deg):  # these files count angles to the right
        name = f"rooms/surrey/room-b/CortexBRIR_0_47s_{-azimuth_deg}deg_16k.wav"
        return fftconvolve(dry[None], sound_files.read(real_data / name), axes=1)[:, : len(dry)]

    delays_s = []
    for jump, file in enumerate(sorted(real_data.glob("sounds/speech/*/*.flac"))[:10]):
        speech = sound_files.read(file, RATE, 5 * RATE)[0]
        # The jump comes in mid-speech: at the start of the loudest quarter of a second.
        energy = np.cumsum(speech[RATE:].astype(float) ** 2)
        loudest = RATE + np.argmax((energy[RATE // 4 :] - energy[: -RATE // 4])[: -RATE // 2])
        at = round((0.5 + HOP_S * jump / 10) * RATE)
        dry = speech[loudest - at : loudest + RATE // 2]
        delays_s.append(follow_s(play, dry, at, *JUMPS[jump % 5]))
    assert min(delays_s) > 0 and max(delays_s) <= 0.25


def test_the_device_finds_sounds_in_a_room_and_heeds_its_decay(recording):
    usual = sslbench.locate(recording, "atr-device")
    assert [event.azimuth_deg for event in usual.events] == pytest.approx([40, -30], abs=12)
    fast = sslbench.locate(recording, "atr-device", options=["decay_db_per_s=20000"])
    assert not np.array_equal(fast.confidence, usual.confidence, equal_nan=True)
    with pytest.raises(sslbench.UserError, match="decay_db_per_s is 'fast'; expected 1 to"):
        sslbench.locate(recording, "atr-device", options=["decay_db_per_s=fast"])


def test_the_itd_path_hears_the_first_wave_and_not_a_stronger_train_of_echoes():
    from sslbench.baselines.atr_device import CuePaths
    from sslbench.cues.atr import ITD
    from sslbench.cues.correlation import cross_correlation

    audio = np.zeros((1, 2, 3200), np.float32)
    audio[0, [0, 1], [1000, 1006]] = 1  # the left ear leads by 6 samples
    for at in range(1050, 1300, 50):
        audio[0, [0, 1], [at + 9, at]] = 0.6  # and each echo comes from the right
    assert cross_correlation(audio[0], 18).argmax() - 18 == -9
    assert CuePaths(RATE, 200)(audio)[0, ITD].argmax() - 18 == 6


def test_the_device_trains(tmp_path, recording):
    recipe = tmp_path / "small.toml"
    recipe.write_text(
        'sample_rate = 16000\nclip_s = 0.3\n[splits]\ntrain = 48\n[[sounds]]\nkind = "noise"\n'
        "[source]\nazimuth_deg = [-30, 40]\n"
    )
    folder = sslbench.train("atr-device", recipe, tmp_path / "device", device="cpu", workers=0)
    found = [event.azimuth_deg for event in sslbench.locate(recording, folder).events]
    assert found == pytest.approx([40, -30])
