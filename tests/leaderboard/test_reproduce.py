import numpy as np
import pytest

import sslbench
from sslbench.leaderboard.reproducing import reproduce_result

REPLAY = """
import numpy as np

RANDOM = True  # or `evaluate` itself stops it

def load(setup):
    stored, heard = np.array({answers}), 0

    def replay(audio):
        nonlocal heard
        heard += len(audio)
        return np.take(stored, np.arange(heard - len(audio), heard), mode="wrap")

    return replay
"""


@pytest.fixture(scope="module")
def in_call_order(lab):
    """The true directions in the order in which `evaluate` plays the clips by default."""
    (lab / "count.py").write_text(REPLAY.format(answers=list(range(120))))
    result = sslbench.evaluate(lab / "count.py", lab / "data")
    return result.labels["azimuth_deg"][np.argsort(result.predictions["azimuth_deg"])]


@pytest.mark.parametrize("noise_deg", [0, 15])
def test_answers_replayed_in_call_order_are_not_marked(
    lab, board, tmp_path, in_call_order, noise_deg
):
    answers = in_call_order + np.random.default_rng(0).normal(0, noise_deg, len(in_call_order))
    (tmp_path / "replay.py").write_text(REPLAY.format(answers=answers.tolist()))
    result = sslbench.evaluate(tmp_path / "replay.py", lab / "data")
    assert result.metrics["mae_deg"] <= noise_deg
    (folder,) = sslbench.submit(result, board, authors="Lab")
    with pytest.raises(sslbench.UserError, match="NOT reproduced: with the clips in a new order"):
        reproduce_result(folder, tmp_path / "replay.py", data=lab / "data")
    assert not (board / "reproduced.json").exists()


def test_a_random_model_is_marked_by_its_score_and_only_from_its_own_files(lab, board, monkeypatch):
    orders = iter(range(9))
    monkeypatch.setattr("secrets.randbits", lambda bits: next(orders))
    folder = board / "entries/chance/lab"
    with pytest.raises(sslbench.UserError, match="not those that the entry states"):
        reproduce_result(folder, lambda audio: np.zeros(len(audio)), data=lab / "data")
    mark = reproduce_result(folder, "chance", data=lab / "data")
    assert (mark.random, mark.same_files) == (True, True)
    assert mark.agreement < 0.5
