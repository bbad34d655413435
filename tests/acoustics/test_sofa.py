import h5py
import numpy as np
import pytest
from scenes import itd_us, write_sofa

from sslbench import UserError
from sslbench.acoustics.sofa import read_sofa
from sslbench.core import angles

IMPULSES = np.zeros((2, 2, 64))
IMPULSES[..., 8] = 1
AHEAD = [[0, 0, 2]]


def azimuths(path):
    return angles.azimuth_of(read_sofa(path).directions).round(6).tolist()


@pytest.mark.parametrize(
    ("positions", "kind", "variables"),
    [
        ([[30, 0, 2], [270, 0, 2]], "spherical", {}),
        ([[3**0.5, 1, 0], [0, -2, 0]], "cartesian", {}),
        (AHEAD, "spherical", {"ListenerView": ([[-30, 0, 1], [90, 0, 1]], "spherical")}),
        (AHEAD, "Spherical", {"ListenerView": ([[3**0.5, -1, 0], [0, 1, 0]], "cartesian")}),
        (
            AHEAD,
            "spherical",
            {"ListenerView": ([[-30, 0, 1], [90, 0, 1]], "spherical"), "ListenerUp": [[0, 90, 1]]},
        ),
        (
            AHEAD,
            "spherical",
            {"ListenerView": ([[-30, 0, 1], [90, 0, 1]], "spherical"), "ListenerUp": [[0, 0, 1]]},
        ),
        (
            [[5 + 3**0.5, 5, 1], [5, 2, 1]],
            "cartesian",
            {"ListenerPosition": ([[5, 4, 1]], "cartesian")},
        ),
    ],
)
def test_directions_are_those_that_the_head_meets(tmp_path, positions, kind, variables):
    path = write_sofa(tmp_path / "a.sofa", IMPULSES, positions, 16_000, kind=kind, **variables)
    assert azimuths(path) == [30, -90]
    assert read_sofa(path).distance_m == pytest.approx([2, 2])


@pytest.mark.parametrize(("data_type", "axes"), [("FIRE", (0, 1, 2, 3)), ("FIR-E", (0, 1, 3, 2))])
def test_each_emitter_is_a_source(tmp_path, data_type, axes):
    responses = np.zeros((1, 2, 3, 16))
    responses[0, :, [0, 1, 2], [4, 5, 6]] = 1
    emitters = ([[[a], [0], [2]] for a in (-30, 0, 110)], "spherical")
    path = write_sofa(
        tmp_path / "a.sofa",
        responses.transpose(axes),
        [[0, 0, 0]],
        16_000,
        attrs={"DataType": data_type},
        EmitterPosition=emitters,
    )
    assert azimuths(path) == [-30, 0, 110]
    assert read_sofa(path).responses[:, 1].argmax(axis=1).tolist() == [4, 5, 6]


def test_delays_are_worked_in(tmp_path):
    delays = [[200, 204], [202.5, 200]]
    path = write_sofa(tmp_path / "a.sofa", IMPULSES, AHEAD, 16_000, Data_Delay=delays)
    assert [itd_us(pair, 16_000) for pair in read_sofa(path).responses] == [250, -156]


def test_what_cannot_be_read_is_named(tmp_path):
    (tmp_path / "text.sofa").write_text("not HDF5")
    write_sofa(tmp_path / "nan.sofa", IMPULSES * np.nan, AHEAD, 16_000)
    with h5py.File(tmp_path / "spectra.sofa", "w") as file:
        file.attrs["DataType"] = "TF"
    with h5py.File(tmp_path / "huge.sofa", "w") as file:
        file.create_dataset("Data.IR", (10**6, 2, 10**6), "f4", chunks=(1, 1, 1000))
    reasons = {"text": "cannot be read", "nan": "NaN", "spectra": "data type is TF"}
    for name, reason in (reasons | {"huge": "declares", "absent": "no such file"}).items():
        with pytest.raises(UserError, match=f"{name}.sofa.*{reason}"):
            read_sofa(tmp_path / f"{name}.sofa")


@pytest.mark.parametrize(
    ("source", "emitter", "view"),
    [([0, 0, 0], [0.5, 1, 0], [1, 0, 0]), ([0.5, 0.25, 0], [0.75, 0, 0], [0, 1, 0])],
)
def test_a_single_emitter_counts_and_turns_with_its_source(tmp_path, source, emitter, view):
    bearing = np.degrees(np.arctan2(2, 0.5))
    path = write_sofa(
        tmp_path / "a.sofa",
        IMPULSES,
        [source],
        16_000,
        kind="cartesian",
        EmitterPosition=(np.reshape(emitter, (1, 3, 1)), "cartesian"),
        SourceView=([view], "cartesian"),
        ListenerPosition=([[0, -1, 0]], "cartesian"),
        ListenerView=([[bearing + 30, 0, 1], [bearing - 45, 0, 1]], "spherical"),
    )
    assert azimuths(path) == [-30, 45]
    assert read_sofa(path).distance_m == pytest.approx([2.0616] * 2, abs=1e-4)


@pytest.mark.parametrize(("radius", "distance"), [(1, 1), (0, np.nan)])
def test_a_radius_of_zero_gives_a_direction_without_a_distance(tmp_path, radius, distance):
    path = write_sofa(tmp_path / "a.sofa", IMPULSES, [[0, 0, radius], [270, 0, 0]], 16_000)
    assert azimuths(path) == [0, -90]
    np.testing.assert_equal(read_sofa(path).distance_m, [distance, np.nan])


def test_a_radius_of_zero_is_refused_where_it_gives_no_direction(tmp_path):
    blank = write_sofa(tmp_path / "blank.sofa", IMPULSES, [[0, 0, 0]], 16_000)
    with pytest.raises(UserError, match="has no position"):
        read_sofa(blank)
    moved = {"ListenerPosition": ([[2, 3, 1]], "cartesian")}
    path = write_sofa(tmp_path / "a.sofa", IMPULSES, [[90, 0, 0], [270, 0, 0]], 16_000, **moved)
    with pytest.raises(UserError, match="radius of 0, but the listener"):
        read_sofa(path)
