import numpy as np
import pytest

from sslbench.core.errors import UserError
from sslbench.corpora.delays import RATE, Delay, direct_delay
from sslbench.corpora.label_check import LabelledDelay, check_labels, convert
from sslbench.recipe.recordings import LabelledFiles

FRONT = np.arange(-90, 91, 20)
CIRCLE = np.arange(0, 360, 30)


def heard(labels, truths, *, offset_s=0.0, scale=1.0, clarity=0.5, folder=""):
    """Delays by the low-frequency formula for a sphere, which is not the check's own."""
    delays = scale * 0.74e-3 * np.sin(np.radians(truths)) + offset_s
    return [
        LabelledDelay(f"{folder}{label}.wav", label, Delay(delay, clarity), (folder,))
        for label, delay in zip(labels, delays, strict=True)
    ]


def check(recordings, **table):
    return "\n".join(check_labels(recordings, LabelledFiles(**table), "here", flags=True))


def test_conventions():
    assert convert([330, 330.1, -180, 360], LabelledFiles()).tolist() == [-30, -29.9, 180, 0]
    compass = LabelledFiles(azimuth_positive="right", azimuth_front_deg=90)
    assert convert([0, 90, 180, 270], compass).tolist() == [90, 0, -90, 180]


@pytest.mark.parametrize(
    "recordings",
    [
        heard(FRONT, FRONT, offset_s=-70e-6),
        heard([-10, 10], [-10, 10], offset_s=-200e-6),
        heard(CIRCLE, CIRCLE, scale=0.8),
        heard(FRONT, FRONT) + heard([115], [90], scale=1.2),
        heard([0, 0, 0], [0, 2, -3]),
        heard(FRONT, FRONT) + heard([70], [-70], clarity=0.15),
        heard(FRONT, -FRONT, clarity=0.05),
    ],
)
def test_no_false_alarm(recordings):
    assert check(recordings) == ""


@pytest.mark.parametrize("labels", [FRONT, CIRCLE, np.array([-10, 10]), np.array([45])])
def test_mirrored_labels(labels):
    message = check(heard(labels, -labels))
    assert "fit when mirrored" in message
    for option in "-azimuth-positive right", "-swap-channels", "-azimuth-front", "-keep-labels":
        assert option in message
    assert check(heard(labels, -labels), azimuth_positive="right") == ""
    assert check(heard(labels, -labels), keep_labels=True) == ""


@pytest.mark.parametrize(
    ("labels", "truths", "front", "side"),
    [
        (FRONT + 90, FRONT, 90, "left"),
        (90 - FRONT, FRONT, 90, "right"),
        (FRONT + 45, FRONT, 45, "left"),
    ],
)
def test_another_front_is_worked_out(labels, truths, front, side):
    advice = check(heard(labels, truths)).split("They fit with")[1]
    assert f"--azimuth-front {front} " in advice
    assert f"--azimuth-positive {side}" in advice


def test_one_wrong_folder_among_many_is_named():
    good = heard(FRONT, FRONT, clarity=0.2, folder="good/") * 9
    message = check(good + heard(FRONT, -FRONT, clarity=0.2, folder="bad/"))
    assert message.count("bad/") == 10
    assert "good/" not in message
    assert "No one convention" in message


def test_one_clearly_wrong_file_and_labels_in_radians_stop_the_import():
    assert "70.wav" in check(heard(FRONT, FRONT) + heard([70], [10]))
    assert "as radians" in check(heard(np.radians(FRONT), FRONT))


def test_a_small_pair_taken_for_a_head_gets_a_note(caplog):
    assert check(heard(FRONT, FRONT, scale=0.2)) == ""
    assert "0.06 m apart" in caplog.text


def test_the_direct_sound_wins_over_a_louder_reflection(hear):
    direct, wall = hear(50, rate=RATE, seconds=3), hear(-60, rate=RATE, seconds=3)
    sound = direct + sum(np.pad(wall, [(0, 0), (n, 0)])[:, :-n] for n in (290, 470)) * 0.8
    assert direct_delay([sound], 1.5e-3).seconds == pytest.approx(450e-6, abs=80e-6)


def test_a_known_delay_is_found_and_a_steady_tone_is_unclear():
    noise = np.random.default_rng(0).normal(size=RATE).astype(np.float32)
    delay = direct_delay([np.array([noise[3:], noise[:-3]])], 1.5e-3)
    assert delay.seconds == pytest.approx(3 / RATE, abs=3e-6)
    assert delay.clarity > 0.7
    tone = np.sin(np.arange(RATE, dtype=np.float32))
    assert direct_delay([np.array([tone[3:], tone[:-3]])], 1.5e-3).clarity < 0.1


@pytest.mark.parametrize("azimuths", [(-20, 0, 25), (-80, 30, 60)])
def test_labels_in_radians_are_refused(put, hear, imported, azimuths):
    for n, azimuth in enumerate(azimuths):
        put(f"{np.radians(azimuth):.4f}.wav", hear(azimuth, n))
    with pytest.raises(UserError, match="as radians"):
        imported(pattern="{azimuth}.wav")


def test_small_angles_are_not_taken_for_radians(put, hear, imported):
    for n, azimuth in enumerate((-5, 1, 5)):
        put(f"{azimuth}.wav", hear(azimuth, n))
    assert set(imported(pattern="{azimuth}.wav").labels["azimuth_deg"]) == {-5, 1, 5}
