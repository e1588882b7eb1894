"""Generated street scenes in the layout of Cityscapes and Foggy Cityscapes."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from .output import PREFIX, check_size, clear_generated, write_image
from .scenery import add_fog, airlight
from .street import street_scene


def write_street_scenes(
    root: str | Path,
    train: int,
    val: int,
    size: tuple[int, int] = (256, 128),
    seed: int = 0,
    fog: Sequence[float] = (0.02,),
    on_image: Callable[[], None] | None = None,
) -> None:
    """Write ``train`` and ``val`` scenes of (width, height), each with its mask and a copy a fog level.

    A scene depends only on the seed, its split and its number. ``on_image`` is called after each scene.
    Earlier generated scenes are replaced, and a tree that holds other data is refused.
    """
    check_size(size, aspect=(1, 3))
    clear, masks, foggy = (Path(root, name) for name in ("leftImg8bit", "gtFine", "leftImg8bit_foggy"))
    clear_generated([clear, masks, foggy])
    for sequence, (split, count) in enumerate([("train", train), ("val", val)]):
        for number in range(count):
            rng = np.random.default_rng([seed, sequence, number])
            scene, air = street_scene(rng, size), airlight(rng, size)
            stem = f"{split}/{PREFIX}/{PREFIX}_{sequence:06d}_{number:06d}"
            write_image(clear / f"{stem}_leftImg8bit.png", scene.image)
            write_image(masks / f"{stem}_gtFine_instanceIds.png", scene.ids)
            for beta in fog:
                image = add_fog(scene.image, scene.depth, air, beta)
                write_image(foggy / f"{stem}_leftImg8bit_foggy_beta_{beta:g}.png", image)
            if on_image:
                on_image()
