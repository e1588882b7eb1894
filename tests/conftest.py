import os
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from mmengine.registry import init_default_scope

from mmdg.datasets.synthetic import write_street_scenes
from released.unpacking import unpack

os.environ["CUDA_VISIBLE_DEVICES"] = ""  # the tests compare runs exactly; tools/check_gpu.py covers GPUs
os.environ.update(MMDG_PRECISION="fp32", OMP_NUM_THREADS="1")  # on any machine, and in child processes too
init_default_scope("mmdet")
torch.set_num_threads(1)


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MMDG_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True, scope="session")
def unformatted_configs():
    """A runner has yapf format its config five times, which takes longer than these runs train."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mmengine.config.config.FormatCode", lambda text, **_: (text, False))
        yield


@pytest.fixture(scope="session")
def shared_data():
    """Real data sets beside the checkout. They are no part of the project, so tests skip without them."""
    path = Path(__file__).parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("no real data beside the checkout")
    return path


@pytest.fixture(scope="session")
def streets(tmp_path_factory):
    """A few small scenes in Cityscapes' layout. Tests that change them work on a copy."""
    root = tmp_path_factory.mktemp("data") / "streets"
    write_street_scenes(root, train=12, val=4, size=(128, 64))
    return root


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """Small data sets of ellipses, a narrow detector that has learnt them, and the runs of a release."""
    return unpack(tmp_path_factory.mktemp("released"))


@pytest.fixture(autouse=True, scope="session")
def no_collections():
    """mmengine collects garbage for each data set, which takes longer than these runs."""
    with pytest.MonkeyPatch.context() as patch:
        for module in ("mmengine.dataset.base_dataset", "mmdg.jobs.devices"):
            patch.setattr(f"{module}.gc", SimpleNamespace(collect=lambda: 0))
        yield


@pytest.fixture(scope="session")
def tiny_hf(tmp_path_factory):
    """From a kind of Hugging Face detector to the folder of a small, untrained one."""
    from tiny_transformers import tiny_model

    root = tmp_path_factory.mktemp("transformers")
    return lambda kind="detr": tiny_model(kind, root)
