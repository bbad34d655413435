import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_equal

from sslbench.scoring.predictions import predictions_csv, read_predictions
from sslbench.scoring.task import ClipTask, FrameTask

IDS = np.array(["a", "b"])
BY_CLIP = {
    "clip_id": IDS,
    "azimuth_deg": np.array([10.0, 170]),
    "elevation_deg": np.array([5.0, -5]),
}
BY_FRAME = {
    "clip_id": IDS,
    "frame_azimuth_deg": np.array([[[10, 20], [30, np.nan]], np.full((2, 2), np.nan)]),
    "frame_elevation_deg": np.array([[[1, 2], [3, np.nan]], np.full((2, 2), np.nan)]),
}
CLIPS = ClipTask("full", 90, (), None, ("azimuth_deg",))
FRAMES = FrameTask("full", 90, (), 0.1, ("azimuth_deg",))


@pytest.mark.parametrize(("task", "answers"), [(CLIPS, BY_CLIP), (FRAMES, BY_FRAME)])
def test_a_sheet_keeps_the_coordinates_that_the_model_gave(task, answers, write):
    sheet = write(predictions_csv(task, answers), "raised.csv")
    assert_equal(dict(read_predictions(sheet, task, answers)), answers)


def test_the_gap_between_two_runs_is_not_folded():
    lateral = dataclasses.replace(CLIPS, field_of_view="lateral")
    one, other = ({"azimuth_deg": np.array(answers)} for answers in ([80.0, 179], [100.0, -179]))
    assert_equal(lateral.gaps_deg(one, other), [[20], [2]])
