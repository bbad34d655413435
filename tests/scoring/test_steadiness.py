"""A model's answer to a clip must depend on that clip alone."""

import numpy as np
import pytest
from toy_plan import ToyPlan

import sslbench
from sslbench.build.making import build
from sslbench.core.errors import UserError

WRAPPED = """
    import torch
    from torch import nn
    def load(setup):
        torch.manual_seed(0)
        net = nn.Sequential(nn.Conv1d(2, 8, 9), nn.{}, nn.ReLU(), nn.AdaptiveMaxPool1d(1))
        net = nn.Sequential(net, nn.Flatten(), nn.Linear(8, 1)){}
        return lambda audio: 90 * net(torch.from_numpy(audio))
"""


@pytest.mark.parametrize(
    ("layer", "reason"), [("Dropout(0.1)", "second call"), ("BatchNorm1d(8)", "neighbours")]
)
def test_a_network_left_in_training_mode_is_stopped(write, toy, layer, reason):
    with pytest.raises(UserError, match=rf"(?s){reason}.*network\.eval\(\).*RANDOM = True"):
        sslbench.evaluate(write(WRAPPED.format(layer, "")), toy)
    mended = write(WRAPPED.format(layer, ".eval()"))
    scores = [sslbench.evaluate(mended, toy, batch_size=n).metrics["mae_deg"] for n in (1, 7)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)


@pytest.mark.parametrize("batch_size", [2, 64])
@pytest.mark.parametrize(
    "answer", ["answer - answer.mean()", "900 * audio[:, 0].std(1) / abs(audio).max()"]
)
def test_a_statistic_over_the_batch_is_stopped(oracle, toy, answer, batch_size):
    with pytest.raises(UserError, match="neighbours"):
        sslbench.evaluate(oracle(answer), toy, batch_size=batch_size)


def test_a_random_model_is_scored_only_if_it_says_so(oracle, toy):
    model = oracle("answer + CHANCE.uniform(1, 2, len(audio))")
    model.write_text(model.read_text() + "CHANCE = np.random.default_rng(0)\n")
    with pytest.raises(UserError, match="second call"):
        sslbench.evaluate(model, toy, batch_size=1)
    model.write_text(model.read_text() + "RANDOM = True\n")
    assert 1 < sslbench.evaluate(model, toy).metrics["mae_deg"] < 2


@pytest.mark.parametrize("frame_wise", [True, False])
def test_state_kept_between_calls_is_stopped_with_frame_labels_too(write, moving, frame_wise):
    model = write(f"""
        import itertools, numpy as np
        FRAME_WISE = {frame_wise}
        def load(setup):
            calls = itertools.count()
            return lambda audio: np.full((len(audio), setup.frames or 1), next(calls))
    """)
    with pytest.raises(UserError, match="second call"):
        sslbench.evaluate(model, moving)


@pytest.mark.parametrize(
    "answer",
    [
        "180 + 1e-4 * np.sin(audio.sum() * np.arange(len(audio)))",  # rounding, across the seam
        "answer + 180 * (len(audio) % 2)",  # a tie that the batch's size tips
        "answer + 90 * (np.arange(30) == abs(audio).max((1, 2)).argmin())",  # a single tie
        "audio.fill(0) or answer",
    ],
)
def test_rounding_is_no_reason_to_stop(oracle, toy, answer):
    assert sslbench.evaluate(oracle(answer), toy).dataset.clips == 30


def test_the_check_plays_only_the_datasets_own_clips(toy):
    known = {
        clip["audio"].tobytes(): clip["azimuth_deg"] for clip in sslbench.open_dataset(toy, "test")
    }
    result = sslbench.evaluate(lambda audio: [known[clip.tobytes()] for clip in audio], toy)
    assert result.metrics["mae_deg"] == 0


def test_the_check_costs_one_batch(tmp_path):
    build(ToyPlan(sizes={"test": 200}), tmp_path / "data", workers=1)
    sizes = []
    sslbench.evaluate(
        lambda audio: sizes.append(len(audio)) or np.zeros(len(audio)), tmp_path / "data"
    )
    assert sizes == [64, 64, 64, 64, 8]
