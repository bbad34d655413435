import pytest
from toy_plan import ToyPlan

from sslbench.build.making import build


@pytest.fixture
def folder(tmp_path):
    """23 training and 10 test clips, in shards of 5."""
    return build(ToyPlan(), tmp_path / "toy", workers=1, shard_clips=5)
