"""What a released mmdg computed and stored. It uses only the manual's names, so that a release can run it.

``python tests/released/pins.py FOLDER ARCHIVE``, with that release on the path, trains in the new FOLDER and
packs the result. format1.tar.xz is from commit 0200479.
"""

import copy
import json
import os
import shutil
import sys
import tarfile
import uuid
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from mmengine import Config
from mmengine.hooks import Hook, LoggerHook
from mmengine.runner import Runner
from PIL import Image, ImageDraw

import mmdg
from mmdg.apis.adapt import adapt
from mmdg.apis.sweep import RunStore, read_sweep, train_runs
from mmdg.apis.translate import translate
from mmdg.compat import read_checkpoint

CLASSES = ("WBC", "RBC", "Platelets")
METHODS = {
    **{
        name: f"baselines/faster_rcnn_r18_{name}_pbc2bccd.py"
        for name in "source oracle strong-ema mldg fact fsdr dann-scg da-faster adaptive-teacher".split()  # noqa: SIM905
    },
    "translated-ema": "baselines/faster_rcnn_r18_translated-ema_pbc2bccd.py",
    "mad": "mad/faster_rcnn_r18_mad_pbc2bccd.py",
    "sgat": "sgat/faster_rcnn_r18_sgat_pbc2bccd.py",
    "sgat-restyle": "sgat/faster_rcnn_r18_sgat-restyle_pbc2bccd.py",
    "generalize": "recipes/faster_rcnn_r18_generalize_pbc2bccd.py",
    "adapt": "recipes/faster_rcnn_r18_adapt_pbc2bccd.py",
    "labelled-by": "recipes/faster_rcnn_r18_labelled-by-dinov2s_photo2graphic.py",
    "mad-classifier": "classification/resnet18_mad_pacs-small.py",
}
BACKBONE = dict(base_channels=4, stem_channels=4, frozen_stages=-1, init_cfg=None)
NARROW = dict(
    backbone=dict(BACKBONE, norm_cfg=dict(type="GN", num_groups=2)),
    neck=dict(in_channels=[8, 16], out_channels=8),
    rpn_head=dict(in_channels=8, feat_channels=8, anchor_generator=dict(scales=[2])),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=8),
        bbox_head=dict(in_channels=8, fc_out_channels=32, num_classes=3),
    ),
    train_cfg=dict(rpn_proposal=dict(nms_pre=50, max_per_img=30), rcnn=dict(sampler=dict(num=24))),
    test_cfg=dict(rpn=dict(nms_pre=50, max_per_img=20), rcnn=dict(max_per_img=8)),
)


def parts(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list | tuple) else ():
        yield from parts(item)


def method_config(name, root, work_dir, steps=2):
    """A shipped config with a narrow detector, on the images in ``root``. Warm-up lasts one step."""
    config = Config.fromfile(mmdg.config_path(METHODS[name]))
    for part in list(parts([config.train_dataloader, config.test_dataloader])):
        if part.get("type") in ("TxlPbcDomain", "CocoDomain"):
            is_target = part.pop("lab", "") == "bccd" or "graphic/" in part.get("ann_file", "")
            part.pop("root", None), part.pop("split", None)
            labels = root / ("night.json" if is_target else "day.json")
            part.update(type="CocoDomain", ann_file=str(labels), classes=CLASSES)
        elif part.get("type") == "ImageFolderDomain":
            part["root"] = str(root / "night")
        elif part.get("type") == "ClassFolderDomain":
            part.update(root=str(root / "folders"), classes=CLASSES)
        elif part.get("type") == "Resize" and part.get("keep_ratio"):
            part["scale"] = (64, 64)
        if part.get("translations"):
            part["translations"] = str(root / "translations")
    changes = {"train_cfg.max_iters": steps, "work_dir": str(work_dir), "experiment_name": uuid.uuid4().hex}
    changes |= {"visualizer.name": changes["experiment_name"], "train_cfg.precision": "fp32"}
    if "detector" in config.model:
        changes |= {"model.detector": NARROW, "load_from": str(root / "start.pth")}
    else:
        changes |= {"model.backbone": BACKBONE, "model.num_classes": 3, "train_dataloader.batch_size": 4}
    config.merge_from_dict(copy.deepcopy(changes))
    config.val_cfg = config.val_dataloader = config.val_evaluator = None
    model = config.model
    if model.get("warmup_steps"):
        model.warmup_steps = 1
    if model.get("weighting"):
        model.weighting.delay = 0
    if model.get("labeller"):
        model.labeller.detector, model.labeller.checkpoint = copy.deepcopy(model.detector), config.load_from
    for hook in config.get("custom_hooks", ()):
        if hook["type"] == "LabelFreeSelectionHook":
            hook["images"] = 2
    return config


def fingerprint(named):
    """For each part of a model, the norm of these tensors and their product with a fixed unit vector."""
    groups = {}
    for name, values in named:
        if values is not None and values.is_floating_point():
            groups.setdefault(".".join(name.split(".")[:2]), []).append(values.detach().double().flatten())
    flat = {name: torch.cat(values) for name, values in groups.items()}
    return {
        name: [values.norm().item(), (values @ torch.arange(len(values)).double().sin()).item()]
        for name, values in flat.items()
    }


class Recorder(Hook):
    priority = "HIGHEST"

    def __init__(self):
        self.losses, self.gradients = [], []

    def before_train(self, runner):
        optimizer = runner.optim_wrapper.optimizer
        named = list(runner.model.named_parameters())
        optimizer.register_step_pre_hook(
            lambda *_: self.gradients.append(fingerprint((name, value.grad) for name, value in named))
        )

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        self.losses.append({name: float(value) for name, value in outputs.items()})


def measure(name, root, work_dir, change=lambda config: None):
    """Two steps of a method: what it logs, its gradients, and its tensors in their order."""
    config = method_config(name, root, work_dir)
    config.default_hooks.checkpoint = None
    for part in parts(config.train_dataloader) if name == "mad" else ():
        if part.get("type") == "Resize":  # over fewer cells, the image views' norms magnify rounding
            part["scale"] = (384, 384)
    change(config)
    runner, recorder = Runner.from_cfg(config), Recorder()
    runner.register_hook(recorder)
    runner.train()
    names = [name for name, _ in runner.model.named_parameters()]
    return dict(
        losses=recorder.losses,
        gradients=recorder.gradients,
        parameters=names,
        buffers=sorted(set(runner.model.state_dict()) - set(names)),
    )


def sweep_keys(scratch):
    """The key of every row of the shipped sweeps, and of every shipped config that a sweep can train."""
    shipped = Path(mmdg.config_path("_base_/runtime.py")).parents[1]
    names = [path.relative_to(shipped).as_posix() for path in sorted(shipped.glob("[!_c]*/*.py"))]
    names += [f"classification/{path.name}" for path in sorted(shipped.glob("classification/*.py"))]
    every = scratch / "configs.yml"
    every.write_text(json.dumps({"rows": {name: {"config": name} for name in names}}))
    files = [
        *sorted(file for file in shipped.glob("sweeps/*.yml") if not file.stem.startswith("suite")),
        every,
    ]
    return {f"{file.stem}: {row.name}": row.runs[0].key for file in files for row in read_sweep(file)}


def adapt_run(root):
    return adapt(
        root / "day.json",
        root / "adapt",
        target=root / "night",
        test={"night": root / "test.json"},
        config=root / "detector.py",
        checkpoint=root / "start.pth",
        steps=6,
    )


def resumed(folder):
    config = Config.fromfile(folder / "config.py")
    name = uuid.uuid4().hex
    config.merge_from_dict({"work_dir": str(folder), "experiment_name": name, "visualizer.name": name})
    config.resume, config.load_from = True, None
    return Runner.from_cfg(config).train()


def weights(path):
    return fingerprint(read_checkpoint(path)["state_dict"].items())


def write_images(root, name, seeds, ground):
    (root / name).mkdir()
    images, boxes = [], []
    for seed in seeds:
        random = np.random.default_rng(seed)
        image = Image.fromarray(random.integers(ground, ground + 50, (3, 4, 3), "u1")).resize((64, 48), 0)
        for column in range(2):
            label, x, y, side = (int(random.integers(*span)) for span in [(3,), (8,), (24,), (14, 24)])
            x += 32 * column
            colour = [(240, 90, 90), (90, 240, 90), (120, 120, 250)][label]
            ImageDraw.Draw(image).ellipse([x, y, x + side - 1, y + side - 1], colour)
            boxes.append(dict(id=len(boxes), image_id=seed, category_id=label, bbox=[x, y, side, side]))
        image.save(root / name / f"{seed}.png")
        images.append(dict(id=seed, file_name=f"{seed}.png", width=64, height=48))
    categories = [dict(id=label, name=name) for label, name in enumerate(CLASSES)]
    (root / f"{name}.json").write_text(
        json.dumps(dict(images=images, annotations=boxes, categories=categories))
    )


def stopped_at(step):
    def stop(self, runner, *args, **options):
        if runner.iter == step and (Path(runner.work_dir) / f"iter_{step}.pth").is_file():
            raise KeyboardInterrupt

    return patch.object(LoggerHook, "before_train_iter", stop)


def write_inputs(root):
    write_images(root, "day", range(12), 10), write_images(root, "night", range(20, 26), 40)
    write_images(root, "test", range(30, 34), 40)
    for number, path in enumerate(sorted((root / "day").iterdir())):
        (root / "folders" / CLASSES[number % 3]).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / "folders" / CLASSES[number % 3])
    config = method_config("source", root, root / "scratch/start", 400)
    config.merge_from_dict({"load_from": None, "optim_wrapper.optimizer.lr": 0.01, "param_scheduler": None})
    detector = Runner.from_cfg(config).train().detector
    meta = {"dataset_meta": {"classes": CLASSES}}
    torch.save({"state_dict": detector.state_dict(), "meta": meta}, root / "start.pth")
    plain = dict(
        model=config.model.detector, test_pipeline=config.test_dataloader.dataset.domains.pbc.pipeline
    )
    Config(plain).dump(root / "detector.py")
    generator = mmdg.models.translators.LightGenerator(4, 1)
    torch.nn.init.normal_(generator.correction.weight, std=0.1)
    torch.save(generator.state_dict(), root / "generator.pth")
    translate(root / "day", root / "generator.pth", root / "translations")


def write_runs(root):
    """Runs that were interrupted, and the weights with which the release ends each."""
    ends = {}
    for name in ("sgat", "mad"):
        config = method_config(name, root, root / name, 4)
        config.default_hooks.checkpoint.interval = 2
        with stopped_at(2), suppress(KeyboardInterrupt):
            Runner.from_cfg(config).train()
        next((root / name).glob("*.py")).rename(root / name / "config.py")
        resumed(shutil.copytree(root / name, root / "scratch" / f"{name}_resumed"))
        ends[name] = weights(root / "scratch" / f"{name}_resumed/iter_4.pth")

    with stopped_at(4), suppress(KeyboardInterrupt):
        adapt_run(root)
    shutil.copytree(root / "adapt", root / "scratch/interrupted")
    adapt_run(root)
    ends["adapt"] = weights(root / "adapt/iter_6.pth")
    (root / "adapt").rename(root / "adapt_finished"), (root / "scratch/interrupted").rename(root / "adapt")
    for path in [*root.glob("adapt/iter_[23].pth"), *root.glob("adapt_finished/iter_[45].pth")]:
        path.unlink()

    config = method_config("generalize", root, "", 4)
    config.merge_from_dict({"default_hooks.checkpoint": dict(interval=2, max_keep_ckpts=2)})
    config.dump(root / "generalize.py")
    (root / "sweep.yml").write_text("seeds: [0, 1]\nrows: {Generalize: {config: generalize.py}}\n")
    runs, store = read_sweep(root / "sweep.yml").runs(), RunStore(root / "sweeps")
    train_runs(runs, store)
    second = store.folder(runs[1])
    ends["sweep"] = weights(second / "iter_4.pth")
    for path in (second / "iter_4.pth", second / "result.json", store.folder(runs[0]) / "iter_2.pth"):
        path.unlink()
    return ends


def main(root, archive):
    (root / "scratch").mkdir(parents=True)
    pins = {"root": str(root), "torch": torch.__version__.split("+")[0], "keys": sweep_keys(root / "scratch")}
    os.environ.update(MMDG_DATA=str(root), MMDG_PRECISION="fp32", MMDG_CACHE=str(root / "scratch/cache"))
    write_inputs(root)
    pins["methods"] = {name: measure(name, root, root / "scratch" / name) for name in METHODS}
    pins["ends"] = write_runs(root)
    shutil.rmtree(root / "scratch")
    for path in [*root.rglob("*.log"), *root.rglob("report.html"), *root.rglob("views.png")]:
        path.unlink()
    (root / "pins.json").write_text(json.dumps(pins))
    with tarfile.open(archive, "w:xz") as packed:
        packed.add(root, ".")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
