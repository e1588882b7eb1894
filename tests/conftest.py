from pathlib import Path

import pytest
import torch
from mmengine.registry import init_default_scope

import mmdg  # noqa: F401

init_default_scope("mmdet")
torch.set_num_threads(1)


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MMDG_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    """Real data sets beside the checkout. They are no part of the project, so tests skip without them."""
    path = Path(__file__).parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("no real data beside the checkout")
    return path
