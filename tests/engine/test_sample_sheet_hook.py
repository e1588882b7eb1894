"""The shipped CycleGAN configs, through the runner."""

import numpy as np
import pytest
import torch
from mmdet.registry import TRANSFORMS
from mmengine import Config
from mmengine.dataset import Compose
from mmengine.runner import Runner
from PIL import Image

import mmdg
import mmdg.engine.sample_sheet_hook
from mmdg.compat.checkpoints import read_checkpoint


@pytest.fixture
def folders(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    for domain in ("source", "target"):
        (tmp_path / domain).mkdir()
        monkeypatch.setenv(f"MMDG_{domain.upper()}", str(tmp_path / domain))
        for number, size in enumerate([(90, 101), (30, 50), (120, 80)]):
            Image.fromarray(random.integers(0, 256, (*size, 3), np.uint8)).save(
                tmp_path / domain / f"{number}.png"
            )
    return tmp_path


def train(work_dir, **changes):
    config = Config.fromfile(mmdg.config_path("cyclegan/cyclegan_light_folders.py"))
    small = {"model.pool_size": 2, "model.generator.width": 2, "model.discriminator.width": 2}
    short = {"train_cfg.max_iters": 3, "train_dataloader.num_workers": 0, "train_dataloader.batch_size": 2}
    config.merge_from_dict({**small, **short, "work_dir": str(work_dir), "log_level": "ERROR", **changes})
    Runner.from_cfg(Config(config.to_dict(), format_python_code=False)).train()  # formatting takes seconds
    return read_checkpoint(work_dir / f"iter_{config.train_cfg.max_iters}.pth")["state_dict"]


def test_sheets_and_resuming_leave_the_run_as_it_was(folders):
    unbroken = train(folders / "plain", **{"train_cfg.max_iters": 5, "custom_hooks": []})
    hooks = [dict(type="SampleSheetHook", interval=2, rows=2)]
    halfway = train(folders / "run", custom_hooks=hooks)
    resumed = train(folders / "run", custom_hooks=hooks, resume=True, **{"train_cfg.max_iters": 5})

    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)
    assert not torch.equal(
        halfway["generators.target.detail.weight"], resumed["generators.target.detail.weight"]
    )
    sheets = sorted((folders / "run" / "samples").iterdir())
    assert [sheet.name for sheet in sheets] == [f"iter_{n}.png" for n in (2, 3, 4, 5)]
    assert sheets[0].read_bytes() != sheets[-1].read_bytes()


@pytest.mark.parametrize(
    "name", ["r9_folders", "r9_voc2clipart", "r9_voc2watercolor", "r9_voc2comic", "light_pbc2bccd"]
)
def test_configs_crop_to_their_models_size_and_see_no_test_image(folders, name):
    config = Config.fromfile(mmdg.config_path(f"cyclegan/cyclegan_{name}.py"))
    side = config.model.get("crop_size", 256)
    for domain in config.train_dataloader.dataset.domains.values():
        pipeline = Compose([TRANSFORMS.build(step) for step in domain.pipeline])
        assert pipeline(dict(img_path=str(folders / "source" / "1.png")))["inputs"].shape == (3, side, side)
        assert domain.get("split", "train") == "train"
    assert config.param_scheduler[-1].end == config.train_cfg.max_iters
