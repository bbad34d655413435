import numpy as np
from numpy.testing import assert_equal

from sslbench.core.positions import Positions, clip_azimuths_deg, map_azimuths

BY_CLIP = {"azimuth_deg": np.array([10.0, -20.0]), "distance_m": np.array([1.0, 2.0])}
BY_FRAME = {
    "frame_azimuth_deg": np.array([[[1.0, 2.0]], [[3.0, np.nan]]]),
    "frame_active": np.array([[[False, True]], [[True, False]]]),
}


def test_a_clips_label_is_one_frame_of_one_source():
    positions = Positions.of(BY_CLIP | {"snr_db": np.zeros(2)})
    assert positions.azimuth_deg.shape == positions.distance_m.shape == (2, 1, 1)
    assert positions.elevation_deg is None
    assert_equal(positions.active_azimuth_deg, [[[10]], [[-20]]])
    assert_equal(positions.columns(), BY_CLIP)


def test_frames_come_before_the_clips_label_and_silent_sources_have_no_direction():
    positions = Positions.of(BY_CLIP | BY_FRAME)
    assert_equal(positions.active_azimuth_deg, [[[np.nan, 2]], [[3, np.nan]]])
    assert_equal(positions.columns(), BY_FRAME)
    assert_equal(clip_azimuths_deg(BY_CLIP | BY_FRAME), [10, -20])


def test_a_single_clip_has_no_clip_axis():
    assert float(clip_azimuths_deg({"azimuth_deg": 30.0})) == 30


def test_mapping_changes_both_kinds_of_azimuth_and_nothing_else():
    mirrored = map_azimuths(BY_CLIP | BY_FRAME, np.negative)
    assert_equal(mirrored["azimuth_deg"], [-10, 20])
    assert_equal(mirrored["frame_azimuth_deg"][0], [[-1, -2]])
    assert_equal(mirrored["distance_m"], [1, 2])
