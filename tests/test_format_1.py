"""Recipes, datasets and results of format version 1, which every later version must open.

The files in format_1/ are never made again: a change that breaks these tests needs a migration.
"""

from pathlib import Path

import numpy as np
import pytest

import sslbench
from sslbench.build.planning import plan_of

FOLDER = Path(__file__).parent / "format_1"
pytestmark = pytest.mark.parametrize("name", ["still", "moving"])


def test_the_dataset_opens_whole(name, cli):
    cli("verify", FOLDER / name)
    data = sslbench.open_dataset(FOLDER / name, "test")
    clips, samples = {"still": (6, 800), "moving": (2, 2400)}[name]
    assert data.read(range(clips)).shape == (clips, 2, samples)
    assert data.responses().shape[:2] == (360, 2)
    assert data[clips - 1]["clip_id"] == f"test-{clips - 1:06d}"
    assert ("frame_azimuth_deg" in data.labels) == (name == "moving")


def test_the_recipe_still_plans_the_stored_scenes(name):
    data = sslbench.open_dataset(FOLDER / name, "test")
    for index, clip in enumerate(plan_of(FOLDER / f"{name}.toml").clips("test", 0, len(data))):
        for label in ("clip_id", "kind", "group"):
            assert clip.labels[label] == data[index][label]
        for label in ("azimuth_deg", "distance_m"):
            assert clip.labels[label] == pytest.approx(data[index][label])


def test_the_result_opens_and_follows_from_its_predictions(name):
    stored = sslbench.load_result(FOLDER / f"{name}-result")
    again = sslbench.evaluate(FOLDER / f"{name}-result", FOLDER / name)
    assert again.metrics == pytest.approx(stored.metrics)
    np.testing.assert_array_equal(again.labels["azimuth_deg"], stored.labels["azimuth_deg"])
    assert stored.model.name == "srp-phat"
