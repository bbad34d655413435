import numpy as np
import pytest
import torch

from sslbench import UserError, load_recipe, make_dataset, open_dataset, stream
from sslbench.training import batches
from sslbench.training.data import Clips, describe, open_sources
from sslbench.training.hook import Training

KEPT = ["direct", "clean", "sources", "response"]
KEYS = {"keep": KEPT, "splits": {"train": 6}, "interferers": {"count": 1}}


@pytest.fixture(scope="module")
def kept(recipe, tmp_path_factory):
    loaded = load_recipe(recipe, KEYS)
    return loaded, make_dataset(loaded, tmp_path_factory.mktemp("kept"), workers=1, shard_clips=4)


def test_shards_and_the_stream_serve_the_same_arrays(kept):
    stored = open_dataset(kept[1])
    assert stored[0]["sources"].shape == (2, 2, 800)
    for item, fresh in zip(stored, stream(kept[0]), strict=False):
        assert item.keys() == fresh.keys()
        for name in KEPT:
            assert fresh[name].dtype == np.float32
            np.testing.assert_array_equal(item[name], fresh[name])
    with pytest.raises(UserError, match="has no 'dry', only audio, direct"):
        stored.read([0], "dry")


@pytest.mark.parametrize("features", [None, np.negative])
@pytest.mark.parametrize("source", [0, 1], ids=["recipe", "dataset"])
def test_a_hook_may_learn_from_them(kept, source, features):
    training = Training(
        torch.nn.Identity(), lambda labels: labels["clean"], torch.dist, features=features
    )
    clips = Clips(open_sources(kept[source], ()), "train")
    options = {"endless": False, "seed": 1, "workers": 0, "device": torch.device("cpu")}
    inputs, targets = next(batches.training_batches(clips, training, **options).starting_at(0))
    torch.testing.assert_close(inputs, -targets if features else targets)


def test_a_mix_has_the_arrays_that_all_of_it_keeps(kept, recipe):
    sources = open_sources([kept[0], load_recipe(recipe, {"keep": ["clean", "sources"]})], ())
    assert describe(sources).keep == ["clean"]  # their numbers of sources differ
    audio, labels = batches.sample(Clips(sources, "train"))
    assert labels["clean"].shape == audio.shape and "sources" not in labels
