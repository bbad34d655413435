import numpy as np
import pytest
from scenes import itd_us

from sslbench import UserError
from sslbench.acoustics.receivers.choosing import make_receiver
from sslbench.acoustics.receivers.heads import KEMAR
from sslbench.core import angles
from sslbench.recipe.receiver import ReceiverTable
from sslbench.recipe.recordings import ImportRecipe


def imported(**keys):
    return ImportRecipe(recordings={"folder": ".", "labels": "a.csv"} | keys).heard_by


def test_a_recipe_an_import_and_an_option_give_the_same_pair():
    pair = make_receiver(mic_spacing_m=0.2)
    assert ReceiverTable(mics_m=[[0, 0.1], [0, -0.1]]).first == pair
    assert imported(mic_spacing_m=0.2) == pair
    assert (pair.info.kind, pair.info.spacing_m, pair.channels) == ("array", 0.2, 2)


def test_kemar_is_assumed_for_recordings_and_known_in_a_simulation():
    assert imported().info.assumed
    assert not make_receiver("kemar").info.assumed
    assert not ReceiverTable().first.info.assumed


@pytest.mark.parametrize(("azimuth", "elevation"), [(30, 0), (-70, 40), (150, -60)])
def test_steering_has_the_delay_of_a_plane_wave_from_any_direction(azimuth, elevation):
    direction = angles.direction([azimuth], elevation)
    (pair,) = make_receiver(mic_spacing_m=0.2).steering(direction, 16_000)
    assert itd_us(pair, 16_000) == pytest.approx(1e6 * 0.2 * direction[0, 1] / 343, abs=3)
    assert pair.sum(axis=1) == pytest.approx([1, 1], abs=0.01)


@pytest.mark.parametrize(
    ("how", "axis_deg"),
    [
        ({"head": "kemar"}, None),
        ({"head": "sphere"}, 90),
        ({"mic_spacing_m": 0.1}, 90),
        ({"mics_m": [(0.1, 0, 0), (-0.1, 0, 0)]}, 180),
        ({"mics_m": [(0.1, 0.1, 0), (0, 0, 0.1), (-0.1, -0.1, 0)]}, 45),
        ({"mics_m": [(0.1, 0, 0), (0, 0.1, 0), (0, -0.1, 0)]}, None),
        ({"mics_m": [(0, 0, 0)]}, 90),
    ],
)
def test_the_axis_that_a_receiver_cannot_tell_apart(how, axis_deg):
    assert make_receiver(**how).mirror_axis_deg == axis_deg


def test_a_head_is_known_by_its_measurements_and_credited_by_its_name():
    built_in, file = make_receiver("kemar"), make_receiver(KEMAR)
    assert built_in.identity == file.identity != make_receiver("sphere").identity
    assert "Gardner" in built_in.credits[0].who
    assert KEMAR.name in file.credits[0].what
    assert make_receiver("sphere").credits == []


def test_a_file_is_read_only_when_its_contents_are_needed(tmp_path):
    head = make_receiver(tmp_path / "gone.sofa")
    assert head.info.name == "gone.sofa"
    np.testing.assert_array_equal(head.points_m, [[0, 0, 0]])
    with pytest.raises(UserError, match="no such file"):
        head.tables(16_000)
