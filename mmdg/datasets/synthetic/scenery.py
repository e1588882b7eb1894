"""What surrounds a street's objects: sky, road, houses, light and fog."""

import colorsys

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from . import things
from .canvas import Canvas, place

ROAD, SIDEWALK, BUILDING, POLE, VEGETATION, SKY = 7, 8, 11, 17, 21, 23  # Cityscapes' ids
PAVEMENT_WIDTH = 3.2
# Objects stand close, to be large enough in a small picture. Fog treats them as this many times as far.
FOG_DISTANCE = 4.0
MATERIALS: dict[str, ArrayLike] = dict(
    tyre=(30, 28, 28),
    metal=(178, 170, 165),
    glass=(84, 64, 48),
    white=(238, 240, 240),
    red=(40, 36, 215),
    amber=(50, 190, 245),
)


def colour(
    rng: Generator,
    saturation: tuple[float, float],
    value: tuple[float, float],
    hue: tuple[float, float] = (0, 1),
) -> np.ndarray:
    """A random BGR colour within these ranges."""
    h, s, v = (low + (high - low) * rng.random() for low, high in (hue, saturation, value))
    return 255 * np.array(colorsys.hsv_to_rgb(h % 1, s, v)[::-1])


def noise(rng: Generator, cells: tuple[int, int], size: tuple[int, int]) -> np.ndarray:
    """Smooth noise with a deviation near 1. Both arguments are (across, down)."""
    return cv2.resize(rng.standard_normal(cells[::-1], np.float32), size, interpolation=cv2.INTER_CUBIC)


def paint_sky(canvas: Canvas, rng: Generator) -> None:
    size, horizon = (96, 32), round(canvas.centre[1] * canvas.zoom)
    zenith = colour(rng, (0.15, 0.65), (0.7, 0.98), (0.56, 0.62))
    glow = colour(rng, (0.03, 0.3), (0.9, 1), (0.05, 0.14) if rng.random() < 0.4 else (0.52, 0.58))
    sky = np.linspace(zenith, glow, size[1])[:, None]
    clouds = noise(rng, (7, 6), size) + 0.4 * noise(rng, (22, 14), size) + rng.uniform(-1, 0.6)
    sky = sky + (rng.uniform(215, 255) - sky) * (0.6 * clouds).clip(0, 0.9)[..., None]
    sky = np.dstack([sky, np.full(size[::-1], canvas.add_surface(SKY))]).astype(np.uint8)
    canvas.pixels[:horizon] = cv2.resize(sky, (canvas.pixels.shape[1], horizon))


def paint_ground(canvas: Canvas, rng: Generator, half_width: float) -> np.ndarray:
    """Paint the road and its pavements, and return the road's colour."""
    asphalt, stone = colour(rng, (0, 0.12), (0.28, 0.5)), colour(rng, (0.04, 0.22), (0.5, 0.72), (0, 0.14))
    road, corner = canvas.add_surface(ROAD), canvas.pixels.shape[1::-1]
    cv2.rectangle(
        canvas.pixels, (0, round(canvas.centre[1] * canvas.zoom)), corner, (*asphalt, road), cv2.FILLED
    )
    paint = dict(MATERIALS, main=asphalt, white=asphalt + (235 - asphalt) * rng.uniform(0.5, 1))
    canvas.paint(place(things.road_markings(variant(rng)), paint, scale=(half_width, 1, 1)), road)
    slabs = dict(MATERIALS, main=stone, second=0.88 * stone)
    canvas.paint(place(things.pavement(), slabs, scale=(half_width, 1, 1)), canvas.add_surface(SIDEWALK))
    return asphalt


def paint_houses(canvas: Canvas, rng: Generator, half_width: float) -> None:
    """A house across the street's end, then a row on each side, with gaps."""
    _paint_house(canvas, rng, 0, rng.uniform(75, 110), 70, 5)
    for side in (-1, 1):
        far = rng.uniform(65, 75)
        while far > 5:
            near = max(far - rng.uniform(6, 10) - far / 6, 3)
            if rng.random() < 0.85:
                wall_x = side * (half_width + PAVEMENT_WIDTH + rng.uniform(0, 0.8))
                _paint_house(canvas, rng, wall_x + side * 6, near, 12, far - near, wall_x)
            far = near


def _paint_house(
    canvas: Canvas,
    rng: Generator,
    x: float,
    near: float,
    width: float,
    length: float,
    wall_x: float | None = None,
) -> None:
    kind = variant(rng)
    main = colour(rng, (0.05, 0.48), (0.55, 0.95), (0, 0.15) if rng.random() < 0.75 else (0.3, 0.65))
    colours = dict(MATERIALS, main=main, second=0.5 * main + colour(rng, (0, 0.6), (0.1, 0.4)))
    colours["glass"] = colour(rng, (0.2, 0.45), (0.25, 0.55), (0.54, 0.62))
    scale = (width, things.storeys(kind) * rng.uniform(2.7, 3.2), length)
    house = place(things.building(kind), colours, x, near + length / 2, scale)
    canvas.paint(house, canvas.add_surface(BUILDING, near, wall_x))


def variant(rng: Generator) -> int:
    return int(rng.integers(things.VARIANTS))


def develop(canvas: Canvas, ids: np.ndarray, rng: Generator) -> np.ndarray:
    """The canvas as a photograph, with stains, grain and the light of the hour."""
    texture = 0.03 * noise(rng, (20, 10), canvas.size) + 0.018 * noise(rng, (160, 80), canvas.size)
    gain = 1 + texture * np.select([ids == SKY, ids == VEGETATION], [0.2, 3.5], 1).astype(np.float32)
    warmth = rng.uniform(-0.06, 0.1)
    light = rng.uniform(0.85, 1.15) * np.array([1 - warmth, 1, 1 + warmth])
    return cv2.multiply(
        canvas.image(), cv2.merge([gain * share for share in light.tolist()]), dtype=cv2.CV_8U
    )


def airlight(rng: Generator, size: tuple[int, int]) -> np.ndarray:
    """The (H, W, 3) colour of fog: light grey, and slightly uneven."""
    unevenness = 1 + 0.018 * noise(rng, (5, 3), size)
    return cv2.merge(
        [unevenness * value for value in colour(rng, (0, 0.05), (0.76, 0.9), (0.5, 0.65)).tolist()]
    )


def add_fog(image: np.ndarray, depth: np.ndarray, air: np.ndarray, beta: float) -> np.ndarray:
    """The optical model I t + A (1 - t), with t = exp(-beta depth)."""
    transmission = cv2.merge([np.exp(-beta * depth)] * 3)
    return cv2.convertScaleAbs(air + (image - air) * transmission)
