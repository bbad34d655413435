import numpy as np
import pytest
from scenes import PAIR, plan_for

from sslbench.acoustics.filters import LEAD
from sslbench.acoustics.response import impulse_response
from sslbench.acoustics.rooms.room import Pose

BOX = {"length_m": 6, "width_m": 5, "height_m": 3, "absorption": 0.36}
L = {"corners_m": [[0, 0], [7, 0], [7, 3], [4, 3], [4, 6], [0, 6]], "absorption": 0.36}
POSE, SOURCE_M = Pose(np.array([2.1, 1.7, 1.13]), 0.0), np.array([3.9, 2.35, 1.58])


def scene_in(room):
    return next(plan_for(room=room, receiver={"mics_m": PAIR}).scenes("test", 0, 1))[0]


def early_reflections(scene, pose, source_m, key):
    """The first 60 ms, without the direct sound: (channel, tap)."""
    direct = impulse_response(None, scene.receiver, pose, source_m)
    heard = impulse_response(scene.room, scene.receiver, pose, source_m, key)[:, :1000]
    heard[:, : direct.shape[1]] -= direct
    return heard


def test_a_mirror_path_keeps_what_is_not_scattered():
    paths = scene_in(BOX | {"scattering": 0.75}).room.paths(POSE, SOURCE_M, 4)
    assert paths.gains.max() == pytest.approx(0.8 * 0.5)


@pytest.mark.parametrize("scattering", [0.3, 1])
@pytest.mark.parametrize(
    "room", [BOX, L, BOX | {"absorption": {"bands_hz": [500, 4000], "values": [0.1, 0.4]}}]
)
def test_energy_is_conserved_in_each_band(room, scattering):
    def energy(model):
        paths = model.paths(POSE, SOURCE_M, 343 * (1000 - LEAD) / 16_000)
        return ((paths.gains / (343 * paths.delays_s[:, None])) ** 2).sum(axis=0)

    scene = scene_in(room | {"scattering": scattering})
    spectra = np.fft.rfft([early_reflections(scene, POSE, SOURCE_M, key) for key in range(100)])
    diffuse = spectra.var(axis=0, ddof=1)  # the mirror paths are the same in every draw
    lost = energy(scene_in(room).room) - energy(scene.room)
    assert 10 * np.log10(diffuse[:, 200:480].mean() / lost[-1]) == pytest.approx(0, abs=0.3)
    assert 10 * np.log10(diffuse[:, 8:40].mean() / lost[0]) == pytest.approx(0, abs=0.3)


def test_the_diffuse_part_starts_with_the_first_reflection_and_has_the_receivers_coherence():
    scene = scene_in(BOX | {"scattering": 1})
    heard = np.array([early_reflections(scene, POSE, SOURCE_M, key) for key in range(200)])
    floor = LEAD + int(np.linalg.norm(SOURCE_M * [1, 1, -1] - POSE.position_m) / 343 * 16_000)
    assert np.flatnonzero(abs(heard).max(axis=(0, 1)) > 1e-4)[0] == floor
    left, right = np.moveaxis(np.fft.rfft(heard), 1, 0)
    cross, power = (left * right.conj()).mean(axis=0), (abs(left * left) + abs(right * right)) / 2
    coherence = (cross.real / power.mean(axis=0))[6:486].reshape(-1, 6).mean(axis=1)
    hz = 16 * np.arange(6, 486).reshape(-1, 6).mean(axis=1)
    assert coherence == pytest.approx(np.sinc(2 * hz * 0.18 / 343), abs=0.1)


def test_a_counted_room_keeps_its_scattering():
    room = {"rt60_s": 0.3, "scattering": {"min": 0.1, "max": 0.9}, "count": 3}
    scenes = plan_for(clips=12, room=room).scenes("test", 0, 12)
    pairs = {(labels["room"], scene.room.scattering) for scene, labels in scenes}
    assert len(pairs) == len({scattering for _, scattering in pairs}) == 3
