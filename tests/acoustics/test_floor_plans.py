import numpy as np
import pyroomacoustics as pra
import pytest
from matplotlib.path import Path as Polygon
from scenes import PAIR, clips_for, error_db, plan_for, planned, schroeder_t30

from sslbench.acoustics.motion import turned
from sslbench.acoustics.response import impulse_response
from sslbench.acoustics.rooms.room import Pose
from sslbench.core.errors import UserError

L = [[0, 0], [7, 0], [7, 3], [4, 3], [4, 6], [0, 6]]
U = [[-4, -3], [4, -3], [4, 3], [1.5, 3], [1.5, 0], [-1, 0], [-1.5, 3], [-4, 2]]
BOX = [[0, 0], [6, 0], [6, 5], [0, 5]]
POSE, SOURCE_M = Pose(np.array([2.1, 1.7, 1.4]), 25.0), np.array([4.9, 2.2, 1.65])


def first_scene(room, **keys):
    return next(plan_for(room=room, **keys).scenes("test", 0, 1))[0]


def response_in(room, pose=POSE, source_m=SOURCE_M, receiver=None):
    scene = first_scene(room, receiver=receiver or {"mics_m": PAIR})
    return impulse_response(scene.room, scene.receiver, pose, source_m)


@pytest.mark.parametrize(
    ("keys", "order", "taps"),
    [
        ({"reflections": "exact", "max_order": 5}, 5, None),
        ({"absorption": 0.4}, 9, 900),
        ({"corners_m": [[0, 0], [9, 1], [1, 8]], "reflections": "exact", "max_order": 4}, 4, None),
    ],
)
def test_an_l_shaped_room_and_a_triangle_match_pyroomacoustics(keys, order, taps):
    room = {"corners_m": L, "absorption": 0.25, "high_pass_hz": 0} | keys
    material = pra.Material(room["absorption"])
    corners = np.array(room["corners_m"]).T
    peer = pra.Room.from_corners(corners, fs=16_000, max_order=order, materials=material)
    peer.extrude(3, materials=material)
    peer.add_source(SOURCE_M)
    peer.add_microphone_array((POSE.position_m + turned(np.array(PAIR), POSE.yaw_deg)).T)
    pra.constants.set("rir_hpf_enable", False)
    try:
        peer.compute_rir()
    finally:
        pra.constants.set("rir_hpf_enable", True)
    for ours, (theirs,) in zip(response_in(room), peer.rir, strict=True):
        assert error_db(theirs[None, :taps], ours[None, :taps]) < -40


@pytest.mark.parametrize(
    "keys",
    [
        {"rt60_s": 0.4},
        {"rt60_s": 0.4, "scattering": 0.3},
        {"rt60_s": 0.4, "dimensions": 2},
        {"materials": {"walls": "plasterboard", "floor": "carpet_cotton"}},
    ],
)
def test_a_rectangular_plan_is_the_shoebox(keys):
    source_m = SOURCE_M if "dimensions" not in keys else np.array([4.9, 2.2, 1.4])
    box, plan = (
        response_in(size | keys, source_m=source_m, receiver={"head": "kemar"})
        for size in ({"length_m": 6, "width_m": 5}, {"corners_m": BOX})
    )
    assert error_db(box, plan) < -50


def test_a_moving_voice_in_a_rectangular_plan_is_as_in_the_shoebox():
    keys = {"receiver": {"position_m": [3.1, 2.3, 1.4]}, "clip_s": 0.25}
    keys["source"] = {"directivity": "voice", "path": "arc", "distance_m": 1.5, "facing_deg": 70}
    box, plan = (
        clips_for("noise", 1, room=size | {"rt60_s": 0.4, "scattering": 0.3}, **keys)[0].audio
        for size in ({"length_m": 6, "width_m": 5}, {"corners_m": BOX})
    )
    assert error_db(box, plan) < -50


def test_a_path_into_a_corner_counts_once():
    keys = {"absorption": 0.2, "reflections": "exact", "max_order": 2}
    scene = first_scene({"corners_m": BOX} | keys)
    paths = scene.room.paths(Pose(np.array([1.0, 1, 1]), 0), np.array([2.0, 2, 1]), 100)
    assert len(paths.delays_s) == 6 + 18


def test_the_plan_may_be_listed_backwards_closed_and_far_from_the_origin():
    far = np.array([5000.0, -3000, 0])
    corners = (np.array([*L, L[0]])[::-1] + far[:2]).tolist()
    pose = Pose(POSE.position_m + far, POSE.yaw_deg)
    moved = response_in({"corners_m": corners, "rt60_s": 0.4}, pose, SOURCE_M + far)
    assert error_db(response_in({"corners_m": L, "rt60_s": 0.4}), moved) < -60


def test_a_path_departs_as_it_would_arrive_with_source_and_receiver_exchanged():
    room = first_scene({"corners_m": U, "rt60_s": 0.4}).room
    one, other = np.array([-2.3, -1.1, 1.2]), np.array([2.7, -0.9, 1.7])
    there, back = room.paths(Pose(one, 0), other, 14), room.paths(Pose(other, 0), one, 14)
    ours, theirs = (
        there.departures * there.delays_s[:, None],
        back.arrivals * back.delays_s[:, None],
    )
    assert len(ours) == len(theirs) > 40
    assert np.linalg.norm(ours[:, None] - theirs, axis=-1).min(axis=1).max() < 1e-6


@pytest.mark.parametrize(
    "room",
    [{"scattering": {"min": 0, "max": 1}}, {"corners_m": L}, {"corners_m": U, "scattering": 0.3}],
)
def test_t30_is_as_asked_in_random_rooms(room):
    room = room | {"rt60_s": {"min": 0.2, "max": 1.2}, "height_m": {"min": 2.4, "max": 4}}
    errors = []
    for scene, labels in plan_for(clips=40, room=room).scenes("test", 0, 40):
        source_m = labels["source_position_m"]
        response = impulse_response(scene.room, scene.receiver, scene.pose, source_m, scene.key)
        errors.append(schroeder_t30(response, 16_000) / scene.room.rt60_s - 1)
    assert np.mean(np.abs(errors) < 0.1) >= 0.95


@pytest.mark.parametrize("corners", [L, U])
def test_sources_stay_in_sight_and_everything_keeps_its_gap(corners):
    source = {"count": 2, "path": ["line", "arc"], "distance_m": {"min": 1, "max": 3}}
    room, receiver = {"corners_m": corners, "rt60_s": 0.3}, {"mics_m": PAIR, "turn_deg_s": 40}
    plan = plan_for("noise", 20, room=room, source=source, receiver=receiver, interferers={})
    polygon, time_s = Polygon([*corners, corners[0]]), np.linspace(-0.5, 0.5, 17)
    ring = 0.499 * turned(np.array([1.0, 0, 0]), np.arange(0, 360, 10))
    for scene, _ in plan.scenes("test", 0, 20):
        centre, yaw_deg = scene.pose
        mics = centre + turned(np.array(PAIR)[:, None], yaw_deg + 40 * time_s)
        for emitter in scene.emitters:
            track = centre + turned(emitter.path.at(time_s), yaw_deg)
            round_them = np.concatenate([track, *mics])[:, None] + ring
            for points in (np.linspace(mics, track, 50), round_them):
                assert polygon.contains_points(points[..., :2].reshape(-1, 2)).all()


@pytest.mark.parametrize(
    ("room", "keys", "message"),
    [
        ({"corners_m": [[0, 0], [5, 5], [5, 0], [0, 5]]}, {}, r"crosses.*\[0, 0\] and \[5, 0\]"),
        ({"corners_m": [[0, 0], [6, 0], [6, 6], [3, 0], [0, 6]]}, {}, "touches itself"),
        ({"corners_m": [[0, 0], [3, 0], [6, 0]]}, {}, "touches itself"),
        ({"corners_m": [[0, 0], [6, 0], [0, 0]]}, {}, "3 to 64"),
        ({"corners_m": (1000 * np.array(L)).tolist()}, {}, "give metres"),
        ({"length_m": 7}, {}, "not both"),
        ({"reflections": "exact"}, {}, "max_order of at most"),
        ({"reflections": "exact", "max_order": 2, "scattering": 0.2}, {}, "scattering needs"),
        ({"scattering": 1.2}, {}, "from 0 to 1"),
        (
            {"absorption": None, "materials": {"walls": "brickwork", "east": "brickwork"}},
            {},
            "only",
        ),
        ({}, {"receiver": {"centred": True}}, "no one centre"),
        ({}, {"receiver": {"position_m": [6, 5, 1.5]}}, "microphone lies outside"),
        (
            {},
            {
                "receiver": {"position_m": [6, 2, 1.5]},
                "source": {"azimuth_deg": 135, "distance_m": 4},
            },
            "a wall hides it",
        ),
    ],
)
def test_refusals(room, keys, message):
    with pytest.raises(UserError, match=message):
        planned(plan_for(room={"corners_m": L, "absorption": 0.3} | room, **keys), "test")


def test_a_plan_is_the_same_room_however_it_is_laid_and_no_other():
    def identity(**size):
        members = plan_for(room=size | {"rt60_s": 0.3}).members("test")
        return next(member.identities for member in members if member.what == "rooms")

    mirrored_and_turned = turned(np.array([[y, x, 0] for x, y in L]), 33)[:, :2] + 2
    assert identity(corners_m=L) == identity(corners_m=mirrored_and_turned.tolist())
    assert identity(corners_m=L) != identity(length_m=7, width_m=6)
    assert identity(corners_m=[[0, 0], [2, 0], *BOX[1:]]) == identity(length_m=5, width_m=6)


def test_one_plan_is_not_called_held_out_but_its_heights_are():
    keys = {"splits": {"train": 8, "test": 8}}
    room = {"corners_m": L, "rt60_s": 0.3, "scattering": {"min": 0, "max": 1}}
    assert "rooms" not in plan_for(room=room, **keys).description.held_out
    plan = plan_for(room=room | {"height_m": [2.5, 3, 3.5]}, **keys)
    assert "rooms" in plan.description.held_out
    assert set(planned(plan, "train")["room"]).isdisjoint(planned(plan, "test")["room"])
