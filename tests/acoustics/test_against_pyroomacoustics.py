import numpy as np
import pyroomacoustics as pra
import pytest
from pyroomacoustics.directivities import MeasuredDirectivity, Rotation3D
from scenes import PAIR, error_db, plan_for

from sslbench.acoustics.motion import turned
from sslbench.acoustics.receivers.heads import KEMAR
from sslbench.acoustics.response import impulse_response
from sslbench.acoustics.sofa import read_sofa

ROOM = {"length_m": 6.1, "width_m": 4.7, "height_m": 2.9, "reflections": "exact"}
ROOM |= {"max_order": 6, "high_pass_hz": 0}


@pytest.fixture(autouse=True)
def no_high_pass():
    pra.constants.set("rir_hpf_enable", False)
    yield
    pra.constants.set("rir_hpf_enable", True)


def both(rate, receiver, room, materials, **options):
    """Our response, and pyroomacoustics's for the same scene."""
    plan = plan_for(
        sample_rate=rate, receiver=receiver, room=ROOM | room, source={"azimuth_deg": 35}
    )
    scene, labels = next(plan.scenes("test", 0, 1))
    source, (position, yaw) = labels["source_position_m"], scene.pose
    ours = impulse_response(scene.room, scene.receiver, scene.pose, source)
    sides = len(scene.room.size_m)
    peer = pra.ShoeBox(scene.room.size_m, fs=rate, max_order=6, materials=materials, **options)
    peer.add_source(source[:sides])
    if "pattern" in receiver:
        for mic_m in turned(np.array(receiver["mics_m"]), yaw):
            pattern = pra.directivities.HyperCardioid(mic_m / np.linalg.norm(mic_m))
            peer.add_microphone(position + mic_m, directivity=pattern)
    elif "mics_m" in receiver:
        peer.add_microphone_array((position + turned(np.array(receiver["mics_m"]), yaw)).T[:sides])
    else:
        sofa = read_sofa(KEMAR)
        grid = pra.doa.GridSphere(cartesian_points=sofa.directions.T)
        for ear in range(2):
            head = MeasuredDirectivity(Rotation3D([yaw], "z"), grid, sofa.responses[:, ear], rate)
            peer.add_microphone(position, directivity=head)
    peer.compute_rir()
    taps = max(len(rir[0]) for rir in peer.rir)
    return ours, np.array([np.pad(rir[0], (0, taps - len(rir[0]))) for rir in peer.rir])


def test_directional_microphones():
    receiver = {"mics_m": [*PAIR, [0.1, 0, 0.1]], "pattern": "hypercardioid", "yaw_deg": 50}
    ours, theirs = both(16_000, receiver, {"absorption": 0.25}, pra.Material(0.25))
    assert error_db(theirs, ours) < -40


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_open_microphones(rate, dimensions):
    room = {"absorption": 0.25, "dimensions": dimensions}
    ours, theirs = both(rate, {"mics_m": [*PAIR, [0.3, 0, 0]]}, room, pra.Material(0.25))
    assert error_db(theirs, ours) < -40


def test_kemar():
    ours, theirs = both(44_100, {"head": "kemar"}, {"absorption": 0.25}, pra.Material(0.25))
    assert error_db(theirs, ours) < -40


def test_each_wall_has_its_material_and_the_air_its_share():
    walls = {"west": "brickwork", "east": "curtains_cotton_0.5", "south": "glass_window"}
    walls |= {"north": "plasterboard", "floor": "carpet_cotton", "ceiling": "ceiling_fissured_tile"}
    room = {"materials": walls | {"walls": "brickwork"}}
    pair = both(16_000, {"mics_m": PAIR}, room, pra.make_materials(**walls), air_absorption=True)
    # The two programs' crossovers differ between the bands' centres.
    ours, theirs = (np.fft.rfft(response, 8192) for response in pair)
    hz = np.fft.rfftfreq(8192, 1 / 16_000)
    for centre in (250, 500, 1000, 2000, 4000):
        near = np.abs(np.log2(np.maximum(hz, 1) / centre)) < 0.1
        assert error_db(np.abs(theirs[:, near]), np.abs(ours[:, near])) < -28
