import pickle
from itertools import islice

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from toy_plan import ToyPlan

from sslbench import UserError, open_dataset
from sslbench.build.making import build
from sslbench.build.stream import Stream, in_workers, render_batch
from sslbench.build.workers import START_METHOD

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")
PLAN, FINITE = ToyPlan(samples=8), ToyPlan(samples=8, endless=False)


def indices(clips, count):
    return [int(clip["clip_id"].removeprefix("train-")) for clip in islice(clips, count)]


def served(loader, batches):
    return [int(name[6:]) for batch in islice(loader, batches) for name in batch["clip_id"]]


def test_the_stream_begins_with_the_stored_clips_and_goes_on(tmp_path):
    stored = list(open_dataset(build(PLAN, tmp_path, workers=1), "train"))
    np.testing.assert_equal(list(islice(Stream(PLAN), 23)), stored)
    assert indices(Stream(PLAN), 600) == list(range(600))


def test_seeds_and_epochs_repeat_and_do_not_overlap():
    places = [{"seed": s, "epoch": e} for s in (0, 1, -5, 2**70) for e in (0, 1, 2**23 - 1)]
    drawn = [indices(Stream(PLAN, **place), 20) for place in places]
    assert drawn == [indices(Stream(PLAN, **place), 20) for place in places]
    assert len(np.unique(drawn)) == 20 * len(places)
    assert np.max(drawn) < 2**60


@pytest.mark.parametrize(
    ("plan", "batch", "batches"), [(PLAN, 64, 16), (ToyPlan({"train": 24}, endless=False), 3, 4)]
)
def test_workers_and_ranks_share_out_each_clip_once(plan, batch, batches):
    streams = [Stream(plan, rank=rank, world_size=2) for rank in range(2)]
    drawn = [served(DataLoader(stream, batch, num_workers=2), batches) for stream in streams]
    assert sorted(drawn[0] + drawn[1]) == list(range(2 * batch * batches))


@pytest.mark.parametrize("plan", [PLAN, FINITE])
@pytest.mark.parametrize("workers", [0, 2])
def test_a_resumed_stream_goes_on_exactly(plan, workers):
    def loader(start):
        stream = Stream(plan, seed=3, epoch=2, start=start, batch_size=100, rank=1, world_size=2)
        return DataLoader(stream, 100, num_workers=workers)

    assert served(loader(700), 3) == served(loader(0), 10)[700:]


def test_set_epoch_reaches_persistent_spawned_workers_and_ends_the_resumption():
    stream = Stream(PLAN, start=4)
    loader = DataLoader(
        stream, 4, num_workers=1, persistent_workers=True, multiprocessing_context="spawn"
    )
    assert served(loader, 1) == [4, 5, 6, 7]
    stream.set_epoch(1)
    assert served(loader, 1) == indices(Stream(PLAN, epoch=1), 4)


def test_the_rank_is_found_from_the_launcher_or_the_process_group(monkeypatch):
    stream = Stream(PLAN)  # before any group exists, as scripts often do
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert indices(stream, 1) == [256]
    with monkeypatch.context() as group:
        for name, value in {"is_initialized": True, "get_rank": 2, "get_world_size": 3}.items():
            group.setattr(torch.distributed, name, lambda value=value: value)
        assert indices(stream, 1) == [512]
        sent = pickle.dumps(stream)
    assert indices(pickle.loads(sent), 1) == [512]


def test_a_finite_plan_is_shuffled_anew_each_time_round():
    first, second = np.reshape(indices(Stream(FINITE), 46), (2, 23)).tolist()
    assert sorted(first) == sorted(second) == list(range(23))
    others = [indices(Stream(FINITE, **place), 23) for place in ({"seed": 1}, {"epoch": 1})]
    assert len({tuple(order) for order in [first, second, sorted(first), *others]}) == 5


def test_bad_arguments_are_all_reported():
    with pytest.raises(UserError, match=r"(?s)no 'val' split.*start is 5.*rank is 2 of 2"):
        Stream(PLAN, "val", start=5, batch_size=2, rank=2, world_size=2)
    with pytest.raises(UserError, match="epoch is -1"):
        Stream(PLAN, epoch=-1)


def test_a_batch_holds_the_clips_at_its_indices():
    indices = [7, 8, 2, 1000]
    audio, labels = render_batch(PLAN, "train", np.array(indices))
    clips = [next(PLAN.clips("train", index, index + 1)) for index in indices]
    np.testing.assert_array_equal(audio, [clip.audio for clip in clips])
    assert labels["clip_id"].tolist() == [clip.labels["clip_id"] for clip in clips]


def squared_below_four(step):
    if step == 4:
        raise UserError("a.wav is empty")
    return step**2


@pytest.mark.skipif(START_METHOD != "fork", reason="a spawned worker cannot import this file")
@pytest.mark.parametrize("workers", [0, 2])
def test_workers_answer_in_order_and_pass_a_users_error_on_as_it_is(workers):
    results = in_workers(squared_below_four, range(1, 9), workers)
    assert [next(results) for _ in range(3)] == [1, 4, 9]
    with pytest.raises(UserError, match=r"^a\.wav is empty$"):
        next(results)
