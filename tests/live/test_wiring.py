"""A reversed channel, and a head that is not two ears."""

import shutil

import h5py
import numpy as np
import pytest

from sslbench.acoustics.receivers.heads import KEMAR

RATE = 16_000
SRP = ("--model", "srp-phat", "--front", "--json")
RAW = ("--input", "-", "--sample-rate", RATE, "--sample-format", "f32", "--no-display")


@pytest.fixture
def clicks(heard):
    dry = np.zeros(6 * RATE)
    dry[2000::7000] = 1
    hiss = 1e-4 * np.random.default_rng(0).normal(size=(2, len(dry)))
    return (heard(dry, 30) + hiss).astype(np.float32)


def test_locate_stops_at_a_reversed_channel_and_the_option_mends_it(cli, save, clicks):
    good, file = save(clicks[:, :RATE]), save(clicks[:, :RATE] * [[1], [-1]], name="reversed.wav")
    refused = cli("locate", file, *SRP, ok=False)
    assert "polarity" in refused.stderr and "Use --invert-channel 1" in refused.stderr
    assert not refused.stdout
    assert (
        cli("locate", file, *SRP, "--invert-channel", 1).stdout == cli("locate", good, *SRP).stdout
    )
    assert "Leave out" in cli("locate", good, *SRP, "--invert-channel", 1, ok=False).stderr
    assert "0 and 1" in cli("locate", good, *SRP, "--invert-channel", 2, ok=False).stderr


def test_a_stream_is_stopped_too_and_its_channel_named_by_number(cli, clicks, lines):
    left, right = clicks
    data = np.stack([0 * left, left, 0 * left, -right], axis=1).tobytes()
    arguments = ("live", *RAW, *SRP, "--input-channels", 4, "--channels", 1, 3)
    assert "Use --invert-channel 3" in cli(*arguments, input=data, ok=False).stderr
    found = [
        hop["azimuth_deg"] for hop in lines(cli(*arguments, "--invert-channel", 3, input=data))
    ]
    assert np.nanmedian(np.array(found, float)) == pytest.approx(30, abs=5)


@pytest.mark.parametrize("ears", [[0, 1, 0, 1], [0]])
def test_a_head_without_two_ears_gets_a_message(cli, recording, tmp_path, ears):
    head = shutil.copy(KEMAR, tmp_path / "aids.sofa")
    with h5py.File(head, "a") as sofa:
        for name, axis in (("Data.IR", 1), ("Data.Delay", 1), ("ReceiverPosition", 0)):
            values, attributes = sofa[name][()].take(ears, axis), dict(sofa[name].attrs)
            del sofa[name]
            sofa[name] = values
            sofa[name].attrs.update({k: v for k, v in attributes.items() if k in ("Type", "Units")})
    message = cli("locate", recording, "--head", head, *SRP, ok=False).stderr
    assert "two channels" in message and f"found {len(ears)}" in message
