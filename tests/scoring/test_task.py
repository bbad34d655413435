import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_equal

from sslbench.core.errors import UserError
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
CLIPS, FRAMES = ClipTask("full", 90, (), None), FrameTask("full", 90, (), 0.1)


@pytest.mark.parametrize(("task", "answers"), [(CLIPS, BY_CLIP), (FRAMES, BY_FRAME)])
def test_a_sheet_has_just_the_coordinates_that_its_task_scores(task, answers, write):
    flat = predictions_csv(task, answers)
    assert "elevation_deg" not in flat

    raised = dataclasses.replace(task, coordinates=("azimuth_deg", "elevation_deg"))
    sheet = write(predictions_csv(raised, answers), "raised.csv")
    assert_equal(dict(read_predictions(sheet, raised, answers)), answers)
    with pytest.raises(UserError, match="elevation_deg"):
        read_predictions(write(flat, "flat.csv"), raised, answers)


def test_the_gap_between_two_runs_is_not_folded():
    lateral = dataclasses.replace(CLIPS, field_of_view="lateral")
    one, other = ({"azimuth_deg": np.array(answers)} for answers in ([80.0, 179], [100.0, -179]))
    assert_equal(lateral.gaps_deg(one, other), [[20], [2]])
