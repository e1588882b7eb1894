"""Runs every method in fp32, fp16 and bf16 through training, resume and export, and compares with the CPU.

    python tools/check_gpu.py [--device cpu]

The device takes the fast path, as training does, and the CPU's reference the plain one in fp32.
It uses generated data and downloads nothing. On the CPU it leaves out fp16, whose loss scaling needs a GPU.
"""

import argparse
import copy
import os
import sys
import tempfile
import traceback
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmengine.structures import InstanceData

import mmdg
from mmdg.apis.export import export
from mmdg.apis.translate import translate
from mmdg.compat import read_checkpoint
from mmdg.config import load_config
from mmdg.datasets.images import list_images, read_image
from mmdg.datasets.synthetic import write_street_scenes
from mmdg.jobs.demo import METHODS, streets_config
from mmdg.jobs.training import train
from mmdg.models.fast import FastLayers

HALVES = {"fp16": torch.float16, "bf16": torch.bfloat16}
STEPS, STOP = 4, 3
# MAD's image views normalise each channel over a map 64 times smaller than the image. Over two cells,
# rounding alone can reverse their gradient.
SIZE = (256, 128)


def require(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


class Witness(Hook):
    """Keeps the last batch and what it logged, and counts the steps that were taken."""

    priority = "LOWEST"
    taken = 0

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        self.batch, self.outputs = data_batch, outputs
        self.taken += runner.train_loop.stepped


def configure(method: str, precision: str, streets: Path) -> Config:
    if method == "CycleGAN":
        networks = {  # nine narrow blocks on small crops would magnify bf16's rounding past any useful bound
            "model.generator": {"width": 8, "num_blocks": 1},
            "model.discriminator": {"width": 8},
            "model.crop_size": 128,
        }
        config = load_config(mmdg.config_path("cyclegan/cyclegan_r9_folders.py"), networks)
        for domain, folder in [("source", "leftImg8bit"), ("target", "leftImg8bit_foggy")]:
            dataset = config.train_dataloader.dataset.domains[domain]
            dataset.root = str(streets / folder)
            dataset.pipeline[1].scale, dataset.pipeline[2].crop_size = (144, 144), (128, 128)
    else:
        config = streets_config(METHODS[method], streets, size=SIZE)
        config.train_dataloader.batch_size = 2
    if method == "SGAT":
        config.merge_from_dict({"model.warmup_steps": 2, "model.threshold": 0.0, "model.weighting.delay": 0})
        config.model.detector.test_cfg.rcnn.max_per_img = 3
    config.merge_from_dict({"train_cfg.max_iters": STEPS, "default_hooks.checkpoint.interval": STOP})
    if precision == "fp16":  # as --amp does, from a scale that needs no steps to settle
        config.optim_wrapper.update(type="AmpOptimWrapper", loss_scale={"init_scale": 128})
    else:
        config.train_cfg.precision = precision
    return config


def flatten(tensors: Any) -> torch.Tensor:
    return torch.cat([tensor.detach().flatten().cpu().double() for tensor in tensors])


class Choices:
    """The boxes that the heads keep on the CPU, with which the device then goes on.

    Rounding reorders boxes of nearly equal score. Left alone, each side would sample other RoIs and learn
    other pseudo-labels, and their gradients would differ by chance.
    """

    def __init__(self) -> None:
        self.calls: list[tuple[Any, list[InstanceData]]] = []

    def record(self, choose: Callable, *args: Any, **options: Any) -> list[InstanceData]:
        found = choose(*args, **options)
        self.calls.append(((args, options), copy.deepcopy(found)))
        return found

    def replay(self, device: str, choose: Callable, *_: Any, **__: Any) -> list[InstanceData]:
        """From the CPU's scores, the device must keep the CPU's boxes."""
        (args, options), wanted = self.calls.pop(0)
        args, options = (moved(part, device) for part in (args, options))
        for own, other in zip(choose(*args, **options), wanted, strict=True):
            near = (own.bboxes.cpu()[:, None] - other.bboxes).abs().amax(dim=2) < 0.01
            shared = near.any(dim=0).sum()
            require(shared >= 0.95 * max(len(own), len(other)), "a head keeps other boxes than on the CPU")
        return [each.to(device) for each in wanted]


def moved(value: Any, device: str) -> Any:
    if type(value) is dict:
        return {key: moved(each, device) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(moved(each, device) for each in value)
    return value.detach().to(device) if isinstance(value, torch.Tensor) else value


def loss_and_gradients(
    model: Any, batch: Any, device: str, precision: str, fast: bool, choose: Callable
) -> tuple[float, dict[str, torch.Tensor]]:
    """A gradient for each part, lest the largest hide the others.

    In eval mode, since dropout draws other numbers on each device.
    """
    model = copy.deepcopy(model).to(device).eval()
    torch.manual_seed(0)
    data = model.data_preprocessor(copy.deepcopy(batch), True)
    with FastLayers(model, half=True) if fast else nullcontext():
        for head in model.modules():
            if hasattr(head, "predict_by_feat"):
                head.predict_by_feat = partial(choose, head.predict_by_feat)
        with nullcontext() if precision == "fp32" else torch.autocast(device, HALVES[precision]):
            loss, _ = model.parse_losses(model(**data, mode="loss"))
        (128 * loss).backward()
    parts = defaultdict(list)
    for name, parameter in model.named_parameters():
        if parameter.grad is not None:
            parts[".".join(name.split(".")[:2])].append(parameter.grad)
    return loss.item(), {part: flatten(gradients) for part, gradients in parts.items()}


def compare_with_cpu(model: Any, batch: Any, device: str, precision: str) -> str:
    choices = Choices()
    cpu_loss, cpu_gradients = loss_and_gradients(model, batch, "cpu", "fp32", False, choices.record)
    loss, gradients = loss_and_gradients(
        model, batch, device, precision, True, partial(choices.replay, device)
    )
    require(
        abs(loss - cpu_loss) < 0.02 * max(abs(cpu_loss), 1), f"loss {loss:.3f}, on the CPU {cpu_loss:.3f}"
    )
    errors = {
        part: float((gradients[part] - wanted).norm() / wanted.norm().clamp(min=1e-12))
        for part, wanted in cpu_gradients.items()
    }
    # bf16 gives up to 0.28, in networks with instance norm, and a lost gradient 1. A GPU's fp32 is TF32.
    bound = 0.2 if precision == "fp32" else 0.5
    for part, error in errors.items():
        require(error < bound, f"the gradient of {part} differs from the CPU's by {error:.0%}")
    return f"loss {loss:.4f} (CPU {cpu_loss:.4f}), gradients within {max(errors.values()):.1%}"


def check_method(method: str, precision: str, device: str, streets: Path, folder: Path) -> str:
    config, witness = configure(method, precision, streets), Witness()
    model = train(copy.deepcopy(config), folder / "whole", witness).model
    require(next(model.parameters()).device.type == device, f"the model did not run on {device}")
    require(witness.taken == STEPS, f"only {witness.taken} of {STEPS} steps were finite")
    require(method != "SGAT" or witness.outputs["pseudo_boxes"] > 0, "the teacher gave no pseudo-labels")

    middle, last = (folder / "whole" / f"iter_{step}.pth" for step in (STOP, STEPS))
    config.update(resume=True, load_from=str(middle))
    whole, resumed = (
        flatten(model.parameters()),
        flatten(train(config, folder / "resumed").model.parameters()),
    )
    saved = read_checkpoint(middle)["state_dict"]
    drift = (resumed - whole).norm() / (
        whole - flatten(saved[name] for name, _ in model.named_parameters())
    ).norm()
    require(drift <= (0 if device == "cpu" else 0.5), f"the resumed run is {drift:.2f} of a step away")

    agreement = compare_with_cpu(model, witness.batch, device, precision)
    if method == "CycleGAN":
        check_translation(streets / "leftImg8bit" / "val", last, device, precision, folder)
    else:
        exported = read_checkpoint(export(config.filename, last, folder / "export").weights)["state_dict"]
        require(
            flatten(exported.values()).equal(flatten(model.deployed.state_dict().values())),
            "the export differs",
        )
    return f"{agreement}, resume drift {drift:.1e}"


def check_translation(images: Path, checkpoint: Path, device: str, precision: str, folder: Path) -> None:
    copies = []
    for name, (where, kind) in {"copies": (device, precision), "cpu_copies": ("cpu", "fp32")}.items():
        translate(images, checkpoint, folder / name, device=where, precision=kind, progress=False)
        copies.append(flatten(torch.from_numpy(read_image(path)) for path in list_images(folder / name)))
    error = (copies[0] - copies[1]).abs().mean()
    require(error < 8, f"translations differ from the CPU's by {error:.1f} grey levels")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument(
        "--methods", nargs="+", choices=[*METHODS, "CycleGAN"], default=[*METHODS, "CycleGAN"]
    )
    arguments = parser.parse_args()
    device = arguments.device
    if device == "cpu" and torch.cuda.is_available():  # mmengine has chosen the GPU by now
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit(
            "torch sees no GPU. `mmdg doctor` shows the versions; --device cpu runs the checks without one."
        )
    print(f"torch {torch.__version__} on {torch.cuda.get_device_name() if device == 'cuda' else 'the CPU'}")
    failures = 0
    with tempfile.TemporaryDirectory() as temporary:
        streets = Path(temporary, "streets")
        write_street_scenes(streets, 8, 2, size=SIZE)
        for method in arguments.methods:
            for precision in ("fp32", "fp16", "bf16") if device == "cuda" else ("fp32", "bf16"):
                try:
                    verdict = "ok   " + check_method(
                        method, precision, device, streets, Path(temporary, method, precision)
                    )
                except Exception as error:  # report every combination
                    traceback.print_exc()
                    verdict, failures = f"FAIL {error}", failures + 1
                print(f"{method:11} {precision} {verdict}", flush=True)
    sys.exit(f"{failures} checks failed." if failures else 0)


if __name__ == "__main__":
    main()
