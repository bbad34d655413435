from dataclasses import dataclass, fields

import numpy as np
import pytest
from scenes import PAIR, ROOM, error_db, plan_for

from sslbench.acoustics.response import impulse_response
from sslbench.acoustics.rooms.room import Pose, Room

BOX = {"length_m": 6, "width_m": 5, "height_m": 3}
POSE, SOURCE_M = Pose(np.array([2.1, 1.7, 1.4]), 25.0), np.array([4.0, 3.1, 1.4])


@dataclass(frozen=True, kw_only=True)
class Listed(Room):
    """A room model that the renderer knows by its paths alone."""

    box: Room
    overreach: float = 1.0

    @property
    def volume(self):
        return self.box.volume

    @property
    def exact_reach_m(self):
        return self.box.exact_reach_m

    def paths(self, pose, source_m, reach_m):
        return self.box.paths(pose, source_m, reach_m * self.overreach)


def listed(box, **keys):
    return Listed(box=box, **{f.name: getattr(box, f.name) for f in fields(Room)}, **keys)


def scene_in(room, **keys):
    return next(plan_for(room=room, **keys).scenes("test", 0, 1))[0]


@pytest.mark.parametrize("receiver", [{"head": "kemar"}, {"mics_m": PAIR}])
@pytest.mark.parametrize(
    "room",
    [
        ROOM,
        ROOM | {"dimensions": 2},
        BOX | {"absorption": 0.6, "reflections": "exact"},
        BOX | {"absorption": 0.1, "reflections": "exact", "max_order": 4},
        BOX | {"materials": {"walls": "plasterboard", "floor": "carpet_cotton"}},
    ],
)
def test_the_shoebox_kernel_renders_the_paths_that_the_room_lists(room, receiver):
    scene = scene_in(room, receiver=receiver)
    fused, from_paths = (
        impulse_response(model, scene.receiver, POSE, SOURCE_M)
        for model in (scene.room, listed(scene.room))
    )
    assert error_db(fused, from_paths) < -80


def test_the_floors_path_is_as_worked_by_hand():
    room = scene_in(BOX | {"absorption": 0.36, "reflections": "exact", "max_order": 1}).room
    paths = room.paths(Pose(np.array([1.0, 2, 1]), 70.0), np.array([5.0, 2, 2]), 100)
    assert len(paths.delays_s) == 6
    floor = paths.arrivals[:, 2].argmin()  # its image is 4 m ahead and 3 m down
    assert paths.delays_s[floor] == pytest.approx(5 / 343)
    assert paths.gains[floor] == pytest.approx([0.8])
    assert paths.arrivals[floor] == pytest.approx([0.8, 0, -0.6])
    assert paths.departures[floor] == pytest.approx([-0.8, 0, -0.6])


def test_a_path_departs_as_it_would_arrive_with_source_and_receiver_exchanged():
    room = scene_in(ROOM).room
    source_m = np.array([4.0, 3.1, 1.67])
    there = room.paths(POSE, source_m, 15)
    back = room.paths(Pose(source_m, 0.0), POSE.position_m, 15)
    ours = there.departures * there.delays_s[:, None]
    theirs = back.arrivals * back.delays_s[:, None]
    assert len(ours) == len(theirs) > 100
    assert np.linalg.norm(ours[:, None] - theirs, axis=-1).min(axis=1).max() < 1e-12


def test_paths_past_the_reach_are_refused():
    scene = scene_in(ROOM)
    with pytest.raises(ValueError, match="longer than"):
        impulse_response(listed(scene.room, overreach=2), scene.receiver, POSE, SOURCE_M)
