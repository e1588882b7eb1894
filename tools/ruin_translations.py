"""Mixes ruined images into SGAT's source at known rates, and measures whether they weigh less.

    python tools/ruin_translations.py write CONFIG FOLDER [--erased 0.15] [--noisy 0.15]
    python tools/ruin_translations.py weigh CONFIG FOLDER CHECKPOINT

`write` copies the images that the config's source would train on, translated or not, and ruins some. Their
labels stay. Train with the folder as the source's `translations`, then give the checkpoint to `weigh`.
"""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np
import torch
from mmdet.registry import DATASETS
from PIL import Image
from sklearn.metrics import roc_auc_score

from mmdg.analysis.network import Network
from mmdg.config import load_config
from mmdg.datasets.images import read_image
from mmdg.files import write_json
from mmdg.jobs.inputs import image_sets, load_network
from mmdg.models.features import ImageFeatures

RECORD = "ruined.json"
NOISE = 60  # its deviation, in grey levels


def ruin(image: np.ndarray, kind: str, boxes: list[list[float]], random: np.random.Generator) -> np.ndarray:
    if kind == "noisy":
        return (image + random.normal(0, NOISE, image.shape)).clip(0, 255).astype(np.uint8)
    if kind == "erased":
        mask = np.zeros(image.shape[:2], np.uint8)
        for left, top, right, bottom in np.round(boxes).astype(int).clip(0):
            mask[top:bottom, left:right] = 1
        return cv2.inpaint(image, mask, 2, cv2.INPAINT_NS)
    return image


def write(config: str, folder: Path, erased: float = 0.15, noisy: float = 0.15, seed: int = 0) -> None:
    if min(erased, noisy) < 0 or erased + noisy > 1:
        raise SystemExit("--erased and --noisy are shares of the images, and may add up to 1 at most.")
    if folder.exists():
        raise SystemExit(f"{folder} exists already. Name a new folder.")
    source = DATASETS.build(dict(load_config(config).train_dataloader.dataset.domains.source, pipeline=[]))
    random, kinds = np.random.default_rng(seed), {}
    for rank, index in enumerate(random.permutation(len(source)).tolist()):
        info, place = source.get_data_info(index), (rank + 0.5) / len(source)
        kind = "erased" if place < erased else "noisy" if place < erased + noisy else "intact"
        image = ruin(read_image(info["img_path"]), kind, [each["bbox"] for each in info["instances"]], random)
        (path := folder / info["relative_path"]).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[..., ::-1]).save(path, quality=95)
        kinds[info["source_path"]] = kind
    write_json(folder / RECORD, kinds)


def probability(network: Network, packed: dict) -> torch.Tensor:
    """D(x) (1,), from the discriminator that the weights follow."""
    batch, is_target = network.encode(packed), torch.tensor([False])
    if network.weighting and network.weighting.discriminator:
        return network.weighting.discriminator(batch, is_target)[1]
    if network.adversary is None:
        raise SystemExit(f"There are no weights: {network.no_adversary}.")
    features = network.feature_map(batch)
    return network.adversary(ImageFeatures(features, [(features.size(2), features.size(3))]), is_target)[1]


def weigh(config: str, folder: Path, checkpoint: str, images: int = 200) -> None:
    """For each kind, the mean weight, and the chance that an image weighs less than an intact one (AUC)."""
    kinds = json.loads((folder / RECORD).read_text())
    settings = load_config(config, {"train_dataloader.dataset.domains.source.translations": str(folder)})
    network = load_network(settings, checkpoint, "cpu")
    if network.weighting is None:
        raise SystemExit(f"{config} weights no images. Give the config of an SGAT run.")
    source = next(each for each in image_sets(settings)[0] if each.domain and each.spec.role == "source")
    found = {index: probability(network, packed) for index, packed in source.sample(images)}
    network.weighting.momentum = 0
    is_target = torch.zeros(len(found), dtype=torch.bool)
    ratios = network.weighting(torch.cat([*found.values()]), is_target, network.weighting.delay)
    weights: dict[str, list[float]] = {"intact": [], "erased": [], "noisy": []}
    for index, weight in zip(found, ratios.tolist(), strict=True):
        weights[kinds[source.paths[index]]].append(weight)
    intact = weights["intact"]
    print("| Images | Number | Mean weight | AUC |\n|---|--:|--:|--:|")
    for kind, own in filter(lambda pair: pair[1], weights.items()):
        auc = roc_auc_score([0] * len(own) + [1] * len(intact), own + intact) if intact else float("nan")
        print(f"| {kind} | {len(own)} | {np.mean(own):.2f} | {auc:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    writing, weighing = (
        commands.add_parser(name, argument_default=argparse.SUPPRESS) for name in ("write", "weigh")
    )
    for command, job in [(writing, write), (weighing, weigh)]:
        command.add_argument("config")
        command.add_argument("folder", type=Path)
        command.set_defaults(job=job)
    writing.add_argument("--erased", type=float, help="The share of images whose objects are painted out.")
    writing.add_argument("--noisy", type=float, help="The share of images that get strong noise.")
    writing.add_argument("--seed", type=int)
    weighing.add_argument("checkpoint")
    weighing.add_argument("--images", type=int, help="How many are weighed.")
    arguments = vars(parser.parse_args())
    arguments.pop("job")(**arguments)


if __name__ == "__main__":
    main()
