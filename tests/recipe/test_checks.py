"""Recipes whose labels could not be true of their audio are refused."""

import re

import pytest
from scenes import PAIR, ROOM, clips_for, plan_for, schroeder_t30

from sslbench import UserError
from sslbench.recipe.loading import built_in_recipes, load_recipe


@pytest.mark.parametrize("name", built_in_recipes())
def test_built_in_recipes_pass(name):
    assert load_recipe(name).name == name


@pytest.mark.parametrize(
    ("mics_m", "cause"),
    [
        ([[3, 2.09, 1.5], [3, 1.91, 1.5]], "from the origin"),
        ([[0, 0.09, 1.2], [0, -0.09, 1.2]], "from the origin"),
        ([[0, 9, 0], [0, -9, 0]], "centimetres"),
        ([[300, 209, 150], [300, 191, 150]], "centimetres"),
        ([[0, 0, 0.09], [0, 0, -0.09]], "above one another"),
        ([[0, 0, 0.09], [0, 0, 0], [0, 0, -0.09]], "above one another"),
    ],
)
def test_a_misplaced_array_is_refused_with_the_line_that_mends_it(mics_m, cause):
    with pytest.raises(UserError, match=cause) as refusal:
        load_recipe("front10", {"receiver.mics_m": mics_m, "room": None})
    line = re.search(r"mics_m = \[\[.*\]\]", str(refusal.value))[0]
    repaired = load_recipe("front10", [f"receiver.{line}"])
    assert [list(mic) for mic in repaired.receiver.mics_m] == PAIR


def test_a_small_array_in_centimetres_is_refused_and_a_wide_one_may_hear_far_sources():
    keys = {"receiver.mics_m": [[0, 1, 0], [0, -1, 0]], "room": None}
    with pytest.raises(UserError, match="centimetres"):
        load_recipe("front10", keys | {"source.distance_m": 1.5})
    assert load_recipe("front10", keys | {"source.distance_m": 10}).receiver.mics_m


def test_ear_gain_needs_a_left_and_a_right():
    with pytest.raises(UserError, match="no microphone lies to the left"):
        load_recipe("front10", {"receiver.mics_m": [[0.1, 0], [-0.1, 0]], "variety.ear_gain_db": 3})


@pytest.mark.parametrize(
    ("room", "cause"),
    [
        ({"rt60_s": 0.6, "reflections": "exact", "max_order": 10}, "cuts off"),
        ({"rt60_s": [0.1, 1.0], "reflections": "exact", "max_order": 40}, "cuts off"),
        ({"rt60_s": 2, "length_m": 500, "width_m": 500, "height_m": 500}, "no T30"),
        ({"rt60_s": 2, "length_m": 500, "width_m": 500, "height_m": 20}, "no T30"),
        ({"rt60_s": 0.1, "length_m": {"min": 6, "max": 90}, "width_m": 60}, "no T30"),
    ],
)
def test_an_rt60_that_the_audio_cannot_have_is_refused(room, cause):
    with pytest.raises(UserError, match=cause):
        load_recipe("front10", {"room": ROOM | room})


def test_the_line_shown_for_too_large_a_room_mends_the_largest():
    room = {"length_m": 500, "width_m": 500, "height_m": 500}
    with pytest.raises(UserError, match=r"--set room\.absorption=0\.5"):
        plan_for(room=room | {"rt60_s": 2})
    assert plan_for(room=room | {"absorption": 0.5}).description.channels == 2


def test_an_order_that_is_high_enough_keeps_the_rt60_and_labels_it():
    room = ROOM | {"rt60_s": 0.15, "reflections": "exact"}
    (whole,), (cut,) = (clips_for(clips=1, room=room | more) for more in ({}, {"max_order": 19}))
    assert cut.labels["rt60_s"] == pytest.approx(schroeder_t30(whole.audio, 16_000), rel=0.05)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["receiver.head=sphere", f"receiver.mics_m={PAIR}"], "not both"),
        ([f"receiver.mics_m={PAIR}", "receiver.head=sphere"], "not both"),
        (["receiver={head='sphere'}", f"receiver.mics_m={PAIR}"], "not both"),
        (["room.absorption=0.3", "room.rt60_s=0.4"], "give one of"),
    ],
)
def test_overrides_that_exclude_each_other_are_refused_as_in_a_file(overrides, cause):
    with pytest.raises(UserError, match=cause):
        load_recipe("front10", overrides)


def test_a_blank_head_does_not_mean_the_whole_folder():
    with pytest.raises(UserError, match=r"""found ''; expected "kemar", .* or SOFA files"""):
        load_recipe("front10", ["receiver.head="])
