"""The long checks behind docs/reliability.md. They use generated data, and need Linux.

python tools/check_reliability.py kills | node | resume | memory | scale
"""

import argparse
import copy
import json
import multiprocessing
import os
import random
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmengine import Config
from mmengine.hooks import Hook
from mmengine.runner import Runner
from rich.progress import Progress

from mmdg import config_path
from mmdg.compat import read_checkpoint
from mmdg.datasets.synthetic import write_street_scenes
from mmdg.jobs.check.audit import audit
from mmdg.jobs.demo import METHODS, streets_config
from mmdg.jobs.training import train
from mmdg.settings import nested_dicts


def small_sgat(folder: Path, steps: int) -> Config:
    """SGAT with two loader workers, a fifth of it warm-up at most."""
    write_street_scenes(folder / "streets", 200, 2, size=(128, 64))
    config = streets_config(METHODS["SGAT"], folder / "streets", steps, size=(96, 48))
    config.merge_from_dict({"model.warmup_steps": min(steps // 5, 200), "model.threshold": 0.3})
    config.train_dataloader.update(num_workers=2, batch_size=2)
    return config


def kills(folder: Path) -> bool:
    """Kill ``mim train mmdet`` 20 times, every other time as it writes a checkpoint, and resume each time."""
    config, rng = small_sgat(folder, 200), random.Random(0)
    config.default_hooks.checkpoint.update(interval=5, max_keep_ckpts=1)
    config.dump(str(folder / "config.py"))

    def start(name: str) -> subprocess.Popen[bytes]:
        mim = str(Path(sys.executable).with_name("mim"))
        command = [
            mim,
            "train",
            "mmdet",
            str(folder / "config.py"),
            "--work-dir",
            str(folder / name),
            "--resume",
        ]
        return subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
        )

    def wait_for(pattern: str, process: subprocess.Popen[bytes], pause: float) -> None:
        before = set((folder / "killed").glob(pattern))
        while not set((folder / "killed").glob(pattern)) - before:
            if process.poll() is not None:
                sys.exit(f"The run ended by itself, with status {process.returncode}.")
            time.sleep(pause)

    during_a_save = 0
    for number in range(20):
        process = start("killed")
        wait_for("*/vis_data/config.py" if number % 4 == 0 else "iter_*.pth", process, 0.05)
        if number % 2:
            wait_for(".iter_*", process, 0.0005)
        else:
            time.sleep(rng.uniform(0, 2))
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        during_a_save += number % 2 and any((folder / "killed").glob(".iter_*"))
        print(
            f"kill {number + 1}: {' '.join(path.name for path in (folder / 'killed').glob('*.pth'))}",
            flush=True,
        )
    statuses = [start(name).wait() for name in ("killed", "whole")]
    print(f"20 kills, {during_a_save} of them left half a file.")
    return _same_weights(folder, "iter_200.pth") and statuses == [0, 0] and during_a_save > 0


def node(folder: Path) -> bool:
    """Kill each rank of ``mmdg adapt --gpus 2`` in turn, and run the same command again each time."""
    config = Config.fromfile(config_path("_base_/models/faster_rcnn_tiny.py"))
    config.model.detector.roi_head.bbox_head.num_classes = 1
    resize = dict(type="Resize", scale=(96, 48), keep_ratio=True)
    steps = [dict(type="LoadImageFromFile"), resize, dict(type="PackDetInputs")]
    Config(dict(model=config.model.detector, test_pipeline=steps)).dump(str(folder / "detector.py"))
    source = _write_coco(folder / "source", 16)
    write_street_scenes(folder / "streets", 16, 2, size=(128, 64))
    command = [sys.executable, "-m", "mmdg_cli", "adapt", "--gpus", "2", "--steps", "30", "--source", source]
    command += [
        "--target",
        str(folder / "streets/leftImg8bit/train"),
        "--config",
        str(folder / "detector.py"),
    ]

    def start(name: str) -> subprocess.Popen[str]:
        words = [*command, "--out", str(folder / name)]
        return subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    ended = []
    for rank, step in [(0, 6), (1, 24)]:  # before and after the end of warm-up
        process = start("killed")
        while not (folder / "killed" / f"iter_{step}.pth").exists():
            if process.poll() is not None:
                sys.exit(f"The run ended by itself: {process.communicate()[1]}")
            time.sleep(0.02)
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        os.kill([process.pid, *map(int, children)][rank], signal.SIGKILL)  # rank 1 is the eldest
        errors = process.communicate(timeout=60)[1]  # the pipe closes once no rank is left
        ended.append("Traceback" not in errors and errors.count("Rank 1 was killed") == rank)
        print(f"Rank {rank} killed after step {step}. The last line: {errors.splitlines()[-1]}", flush=True)
    for name in ("killed", "whole"):
        (process := start(name)).communicate()
        ended.append(process.returncode == 0)
    return _same_weights(folder, "iter_30.pth") and all(ended)


def _same_weights(folder: Path, file: str) -> bool:
    killed, whole = (read_checkpoint(folder / name / file)["state_dict"] for name in ("killed", "whole"))
    equal = sum(torch.equal(killed[key], value) for key, value in whole.items())
    print(f"{equal} of {len(whole)} tensors equal the unbroken run's.")
    return equal == len(whole)


def resume(folder: Path) -> bool:
    """Time a whole resumed run of one step, from step 5 and from that checkpoint relabelled 50,000."""
    config = small_sgat(folder, 5)
    config.val_cfg = config.val_dataloader = config.val_evaluator = None
    train(copy.deepcopy(config), folder / "first")
    checkpoint = read_checkpoint(folder / "first" / "iter_5.pth")
    for step in (5, 50_000):
        checkpoint["meta"]["iter"] = step
        torch.save(checkpoint, folder / "saved.pth")
        config.merge_from_dict(
            {"resume": True, "load_from": str(folder / "saved.pth"), "train_cfg.max_iters": step + 1}
        )
        start = time.perf_counter()
        reached = train(copy.deepcopy(config), folder / str(step)).iter
        seconds = time.perf_counter() - start
        print(f"From step {step:,} to step {reached:,}: {seconds:.1f} s, after the imports")
    return seconds < 10


class MemoryLog(Hook):
    """The memory of this process and its workers, in MiB, every tenth step.

    Shared pages count once. Pages of files do not count, since the kernel may drop them and so hide a leak.
    """

    def __init__(self) -> None:
        self.sizes: dict[int, float] = {}

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        if (runner.iter + 1) % 10 == 0:
            pids = [os.getpid(), *(child.pid for child in multiprocessing.active_children())]
            text = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
            kibibytes = re.findall(r"(?:Pss_Anon|Pss_Shmem|SwapPss): +(\d+)", text)
            self.sizes[runner.iter + 1] = sum(map(int, kibibytes)) / 1024


def memory(folder: Path) -> bool:
    """Train 5,000 steps on portrait and landscape images of random sizes."""
    config, log = small_sgat(folder, 5000), MemoryLog()
    for part in nested_dicts(config.train_dataloader):
        if part.get("type") == "Resize":
            part.update(type="RandomResize", scale=[(40, 40), (104, 104)], keep_ratio=False)
    train(config, folder / "run", log)
    near = {
        step: np.mean([log.sizes[step - back] for back in range(0, 50, 10)]) for step in range(500, 5001, 500)
    }
    print(", ".join(f"step {step}: {size:.0f} MiB" for step, size in near.items()))
    print(f"Growth from step 500 to step 5,000: {near[5000] / near[500] - 1:.1%}")
    return bool(near[5000] < 1.05 * near[500])


def _audit_cost(ann_file: str) -> tuple[float, float]:
    dataset = {"type": "CocoDomain", "ann_file": ann_file, "images": str(Path(ann_file).parent)}
    memory_before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    result = audit(Config({"train_dataloader": {"dataset": dataset}}), Progress(disable=True))
    if result.findings:
        raise RuntimeError(result.findings[0])
    return time.perf_counter() - start, (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory_before
    ) / 1024


def _write_coco(folder: Path, count: int) -> str:
    folder.mkdir()
    picture = cv2.imencode(".jpg", np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8))[
        1
    ].tobytes()
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(picture)
    images = [{"id": n, "file_name": f"{n}.jpg", "width": 64, "height": 48} for n in range(count)]
    boxes = [
        {"id": n, "image_id": n // 7, "category_id": 1, "bbox": [1, 2, 30, 30]} for n in range(7 * count)
    ]
    labels = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "car"}]}
    (folder / "labels.json").write_text(json.dumps(labels))
    return str(folder / "labels.json")


def scale(folder: Path) -> bool:
    """Read and check 10,000 and 100,000 images of seven boxes each, in fresh processes."""
    costs = []
    for count in (10_000, 100_000):
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            labels = pool.submit(_write_coco, folder / str(count), count).result()
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            costs.append(pool.submit(_audit_cost, labels).result())
        print(f"{count:,} images: {costs[-1][0]:.1f} s, {costs[-1][1]:.0f} MiB above the imports")
    ratios = np.divide(costs[1], costs[0])
    print(f"{ratios[0]:.1f} times the time, {ratios[1]:.1f} times the memory")
    return bool(ratios.max() <= 12)


def main() -> None:
    checks = {check.__name__: check for check in (kills, node, resume, memory, scale)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("check", choices=checks)
    name = parser.parse_args().check
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if checks[name](Path(folder)) else f"The {name} check failed.")


if __name__ == "__main__":
    main()
