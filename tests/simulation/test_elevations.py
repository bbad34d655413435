import numpy as np
import pytest
from scenes import PAIR, ROOM, plan_for, planned

from sslbench.core.errors import UserError

SCORED = ["azimuth", "elevation"]
FLAT = [[0.05, 0, 0], [0, 0.05, 0], [-0.05, 0, 0], [0, -0.05, 0]]
SOLID = [*FLAT, [0, 0, 0.05]]


def on_the_sphere(clips, mics=SOLID, scored=SCORED, room=None, **source):
    keys = {"room": room} if room else {}
    return plan_for("noise", clips, scored=scored, receiver={"mics_m": mics}, source=source, **keys)


def directions(plan):
    """(clip, source, 3)"""
    scenes = plan.scenes("test", 0, plan.sizes["test"])
    points = np.array([[own.path.at(0.0) for own in scene.emitters] for scene, _ in scenes])
    return points / np.linalg.norm(points, axis=-1, keepdims=True)


@pytest.mark.parametrize(("scored", "share"), [(SCORED, 0.5 / 0.9848), (["azimuth"], 30 / 80)])
def test_only_scored_elevations_are_even_over_the_spheres_area(scored, share):
    source = {"elevation_deg": {"min": 0, "max": 80}, "count": 2, "min_separation_deg": 0}
    heights = directions(on_the_sphere(1500, scored=scored, **source))[..., 2]
    assert np.mean(heights < 0.5, axis=0) == pytest.approx([share, share], abs=0.04)


def test_each_step_of_elevation_has_the_share_of_its_belt():
    plan = on_the_sphere(2000, elevation_deg={"min": 0, "max": 60, "step": 60})
    values, counts = np.unique(planned(plan, "test")["elevation_deg"], return_counts=True)
    assert values.tolist() == [0, 60]
    assert counts / 2000 == pytest.approx([2 / 3, 1 / 3], abs=0.03)


def test_sources_may_stand_one_above_another():
    plan = on_the_sphere(50, azimuth_deg=10, elevation_deg={"min": -60, "max": 60}, count=2)
    one, other = np.moveaxis(directions(plan), 1, 0)
    assert 20 <= np.degrees(np.arccos(np.vecdot(one, other))).min() < 30


@pytest.mark.parametrize("mics", [SOLID, FLAT, PAIR])
def test_separation_is_the_angle_after_the_receivers_folds(mics):
    plan = on_the_sphere(400, mics, elevation_deg={"min": -85, "max": 85}, count=2)
    one, other = towards = np.moveaxis(directions(plan), 1, 0)
    if mics is FLAT:
        towards[..., 2] = abs(towards[..., 2])
    apart = np.arccos(np.vecdot(one, other))
    if mics is PAIR:
        apart = abs(np.arcsin(one[:, 1]) - np.arcsin(other[:, 1]))
    assert 20 <= np.degrees(apart).min() < 23


def test_high_and_low_sources_keep_their_gap_to_floor_and_ceiling():
    plan = on_the_sphere(300, room=ROOM, elevation_deg={"min": -85, "max": 85})
    labels = planned(plan, "test")
    heights_m = np.concatenate([labels["source_position_m"], labels["head_position_m"]])[:, 2]
    assert (heights_m.min(), heights_m.max()) == pytest.approx((0.5, 2.5))


def test_a_source_that_cannot_fit_under_the_ceiling_is_refused_before_any_is_drawn():
    with pytest.raises(UserError, match=r"2\.60 m above the receiver.*leaves 2\.00 m"):
        on_the_sphere(1, room=ROOM, elevation_deg={"min": 0, "max": 60}, distance_m=[1, 3])
