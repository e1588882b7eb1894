"""Each family of detectors, from MMDetection's own config, shrunk."""

import json
import subprocess
import sys

import pytest
import torch

from mmdg.apis.adapt import adapt
from mmdg.compat import read_checkpoint
from voc_tree import write_voc_tree

CLASSES = ["cat", "dog", "owl"]
RESNET = "backbone=dict(depth=18, base_channels=8, init_cfg=INIT)"
FPN = f"{RESNET}, neck=dict(in_channels=[8, 16, 32, 64], out_channels=32)"
ROIS = f"""{FPN}, rpn_head=dict(in_channels=32, feat_channels=32),
    train_cfg=dict(rpn_proposal=dict(max_per_img=16)), test_cfg=dict(rpn=dict(max_per_img=8))"""
BOX_HEAD = "update(in_channels=32, fc_out_channels=16, num_classes=COUNT)"
EXTRACTOR = "bbox_roi_extractor=dict(out_channels=32)"
DENSE = "bbox_head=dict(in_channels=32, feat_channels=64, stacked_convs=1, num_classes=COUNT)"
LAYERS = "num_layers=1, layer_cfg=dict(ffn_cfg=dict(feedforward_channels=16))"
QUERIES = f"num_queries=8, encoder=dict({LAYERS}), decoder=dict({LAYERS}), bbox_head=dict(num_classes=COUNT)"
FAMILIES = {
    "faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py": (
        f"model = dict({ROIS}, roi_head=dict({EXTRACTOR}))\n_base_.model.roi_head.bbox_head.{BOX_HEAD}"
    ),
    "cascade_rcnn/cascade-rcnn_r50_fpn_1x_coco.py": (
        f"model = dict({ROIS}, roi_head=dict({EXTRACTOR}))\n"
        f"[head.{BOX_HEAD} for head in _base_.model.roi_head.bbox_head]"
    ),
    "retinanet/retinanet_r50_fpn_1x_coco.py": f"model = dict({FPN}, {DENSE})",
    "fcos/fcos_r50-caffe_fpn_gn-head_1x_coco.py": f"model = dict({FPN}, {DENSE})",
    "rtmdet/rtmdet_tiny_8xb32-300e_coco.py": f"""model = dict(
    backbone=dict(widen_factor=0.125, init_cfg=INIT), neck=dict(in_channels=[32, 64, 128], out_channels=32),
    {DENSE}, test_cfg=dict(nms_pre=20, max_per_img=8))""",
    "detr/detr_r50_8xb2-150e_coco.py": (
        f"model = dict({RESNET}, neck=dict(in_channels=[64]), {QUERIES}, test_cfg=dict(max_per_img=8))"
    ),
}
SMALL_IMAGES = """
for step in _base_.test_dataloader.dataset.pipeline:
    step.update({key: (64, 64) for key in ("scale", "size") if key in step})
"""
STOCK_USER = """
import json, sys, torch
from mmdet.apis import inference_detector, init_detector
image, *folders = sys.argv[1:]
classes = []
for folder in folders:
    model = init_detector(f"{folder}/config.py", f"{folder}/model.pth", device="cpu")
    model.load_state_dict(torch.load(f"{folder}/model.pth", weights_only=True)["state_dict"], strict=True)
    assert inference_detector(model, image).pred_instances.bboxes.isfinite().all()
    classes.append(model.dataset_meta["classes"])
print(json.dumps([classes, "mmdg" in sys.modules]))
"""


def user_config(path, base, text, trained):
    """A trained one keeps the pretrained backbone that cannot be fetched here, and has the data's classes."""
    text = text.replace("INIT", "{}" if trained else "None").replace("COUNT", "3" if trained else "80")
    path.write_text(f'_base_ = "mmdet::{base}"\n{text}\n{SMALL_IMAGES}')
    return path


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("families")
    write_voc_tree(root / "day", CLASSES, dict(train=4), (64, 48))
    write_voc_tree(root / "night", CLASSES, dict(train=4), (64, 48), seed=1, style="drawing")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mmdg.jobs.adapt.plan.TRIAL_STEPS", 1)
        patch.setattr("mmdg.apis.adapt.report", lambda *args, **options: None)
        yield root


@pytest.fixture(scope="module")
def runs(root):
    """A family generalizes from its 80-class config, and then adapts from that export."""
    done = {}

    def of(base):
        if base not in done:
            name = base.partition("/")[0]
            fresh, trained = (user_config(root / f"{name}{n}.py", base, FAMILIES[base], n) for n in (0, 1))
            common = dict(steps=3, batch_size=2)
            first = adapt(root / "day", root / f"{name}0", config=fresh, **common)
            common |= dict(config=trained, checkpoint=first.export.weights, target=root / "night")
            done[base] = first, adapt(root / "day", root / f"{name}1", **common)
        return done[base]

    return of


@pytest.mark.parametrize("base", FAMILIES)
def test_a_family_generalizes_and_adapts_without_moving_its_batch_statistics(runs, base):
    first, second = runs(base)
    assert (first.plan.method, second.plan.method) == ("generalize", "adapt")
    assert "`num_classes` becomes 3, from 80." in first.plan.notes
    start = read_checkpoint(first.export.weights)["state_dict"]
    end = read_checkpoint(second.checkpoint.with_name("iter_3.pth"))["state_dict"]
    moved = [key for key in start if not torch.equal(start[key], end[f"detector.{key}"])]
    assert end["teacher_ready"] and moved
    assert not [key for key in moved if "running_" in key]
    assert max((start[key] - end[f"detector.{key}"]).abs().max() for key in moved) < 0.05
    assert "pseudo_boxes" in second.checkpoint.with_name("output.log").read_text()


@pytest.mark.parametrize("base", FAMILIES)
def test_a_family_without_soft_targets_gets_hard_labels_and_is_told(runs, base):
    plan, has_rois = runs(base)[1].plan, "rcnn" in base
    assert ("soft_labels" in plan.config.model) == has_rois
    assert plan.config.model.threshold == (0.4 if has_rois else 0.6 if "detr" in base else 0.3)
    assert any("hard pseudo-labels only" in note for note in plan.notes) != has_rois


def test_rtmdet_is_told_what_it_loses_and_keeps_its_normalisation_and_frame(runs):
    _, result = runs("rtmdet/rtmdet_tiny_8xb32-300e_coco.py")
    notes = " ".join(result.plan.notes)
    assert all(name in notes for name in ("CachedMosaic", "PipelineSwitchHook", "300 epochs", "Batch norm"))
    exported = result.export.config.read_text()
    assert "bgr_to_rgb=False" in exported and "103.53" in exported and "type='Pad'" in exported


def test_every_export_loads_strictly_and_predicts_in_stock_mmdetection(runs, root):
    folders = [result.export.config.parent for base in FAMILIES for result in runs(base)]
    command = [
        sys.executable,
        "-c",
        STOCK_USER,
        next((root / "night" / "JPEGImages").glob("*.jpg")),
        *folders,
    ]
    classes, imported = json.loads(subprocess.check_output(command, cwd=root, text=True).splitlines()[-1])
    assert classes == [CLASSES] * 12 and not imported
