"""One random street scene, with cars, persons and buses."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from . import scenery, things
from .canvas import Canvas, Placed, place
from .mesh import Mesh, marking
from .scenery import MATERIALS, PAVEMENT_WIDTH, colour, variant

PERSON, CAR, BUS = 24, 26, 28  # Cityscapes' ids
MIN_OBJECTS, MAX_OBJECTS = 3, 8
MIN_SIDE = 0.055  # of the focal length: 10 px in a picture of 256 x 128
MIN_VISIBLE = 0.55


class Kind(NamedTuple):
    mesh: Callable[[int], Mesh]
    nearest: float
    farthest: float


KINDS = {PERSON: Kind(things.person, 5, 12), CAR: Kind(things.car, 7, 22), BUS: Kind(things.bus, 13, 28)}
SHADOW = Mesh([marking("main", -0.5, 0.5, -0.5, 0.5)])


class Scene(NamedTuple):
    image: np.ndarray  # (H, W, 3) uint8 BGR
    ids: np.ndarray  # (H, W) uint16, as in Cityscapes' instanceIds
    depth: np.ndarray  # (H, W) metres, for fog


class Item(NamedTuple):
    thing: Placed
    label: int
    box: list[float]  # x1, y1, x2, y2 in pixels
    low: list[float]  # the corners of its extent in the street
    high: list[float]


def street_scene(rng: Generator, size: tuple[int, int]) -> Scene:
    """Draw scenes until one has enough objects, all of them plain to see."""
    while True:
        half_width = rng.uniform(4.5, 7)
        eye = np.array([rng.uniform(-0.4, 0.4) * half_width, rng.uniform(1.6, 2.3), 0])
        sun = rng.uniform((-0.25, 0.1, -0.18), (0.25, 0.22, -0.04))
        canvas = Canvas(size, eye, rng.uniform((0.38, 0.42), (0.62, 0.52)), sun)
        items = _arrange(canvas, rng, half_width)
        if sum(item.label in KINDS for item in items) < MIN_OBJECTS:
            continue
        scenery.paint_sky(canvas, rng)
        asphalt = scenery.paint_ground(canvas, rng, half_width)
        scenery.paint_houses(canvas, rng, half_width)
        if _paint_items(canvas, items, 0.55 * asphalt):
            ids = canvas.ids()
            return Scene(scenery.develop(canvas, ids, rng), ids, scenery.FOG_DISTANCE * canvas.depth())


def _arrange(canvas: Canvas, rng: Generator, half_width: float) -> list[Item]:
    items: list[Item] = []
    labels = rng.choice([PERSON, CAR, BUS], rng.integers(MIN_OBJECTS, MAX_OBJECTS + 1), p=[0.4, 0.42, 0.18])
    for label in sorted(labels.tolist(), reverse=True):  # large things first, while there is room
        for _ in range(6):
            item = _item(canvas, _object(rng, label, half_width), label)
            if _in_frame(item.box, canvas) and not any(_clash(item, other) for other in items):
                items.append(item)
                break
    props = [_item(canvas, *_prop(rng, half_width)) for _ in range(rng.integers(5, 11))]
    return items + [prop for prop in props if not any(_clash(prop, other) for other in items)]


def _object(rng: Generator, label: int, half_width: float) -> Placed:
    kind = KINDS[label]
    main = colour(rng, (0.45, 0.95), (0.45, 1)) if rng.random() < 0.7 else colour(rng, (0, 0.1), (0.15, 1))
    z, scale = rng.uniform(kind.nearest, kind.farthest), rng.uniform(0.92, 1.08)
    if label == PERSON:
        skin, hair = (
            colour(rng, (0.3, 0.55), (0.4, 0.98), (0.05, 0.08)),
            colour(rng, (0.3, 0.7), (0.08, 0.5), (0.04, 0.12)),
        )
        colours = dict(
            MATERIALS, main=main, second=colour(rng, (0.1, 0.7), (0.12, 0.6)), skin=skin, hair=hair
        )
        x = rng.uniform(-1, 1) * (half_width + PAVEMENT_WIDTH - 0.6)
        return place(kind.mesh(variant(rng)), colours, x, z, (rng.choice([-1, 1]) * scale, scale, 1))
    x, crossing = rng.uniform(-1, 1) * (half_width - 1.2), rng.random() < 0.25
    yaw = np.pi * ((x < 0) + crossing / 2) + rng.normal(0, 0.1)
    colours = dict(MATERIALS, main=main, second=colour(rng, (0, 0.4), (0.75, 1)))
    return place(kind.mesh(variant(rng)), colours, x * (0.5 if crossing else 1), z, scale, yaw)


def _prop(rng: Generator, half_width: float) -> tuple[Placed, int]:
    x = (1 if rng.random() < 0.5 else -1) * (half_width + rng.uniform(0.5, 1.6))
    if rng.random() < 0.55:
        leaves = colour(rng, (0.5, 0.8), (0.45, 0.7), (0.2, 0.36) if rng.random() < 0.85 else (0.06, 0.14))
        colours = dict(main=leaves, second=0.7 * leaves, hair=np.array((40, 58, 82)))
        return place(
            things.tree(variant(rng)), colours, x, rng.uniform(10, 45), rng.uniform(0.85, 1.3)
        ), scenery.VEGETATION
    paints = dict(
        MATERIALS, main=colour(rng, (0.3, 0.9), (0.3, 0.9)), second=colour(rng, (0.1, 0.8), (0.6, 1))
    )
    return place(things.furniture(variant(rng)), paints, x, rng.uniform(7, 28)), scenery.POLE


def _item(canvas: Canvas, thing: Placed, label: int) -> Item:
    points = thing.points.reshape(-1, 3)
    pixels, points = canvas.project(points).T.copy(), points.T.copy()
    box = [*pixels.min(1).tolist(), *pixels.max(1).tolist()]
    return Item(thing, label, box, points.min(1).tolist(), points.max(1).tolist())


def _in_frame(box: list[float], canvas: Canvas) -> bool:
    inside = min(box[2], canvas.size[0]) - max(box[0], 0)
    return inside > max(0.75 * (box[2] - box[0]), MIN_SIDE * canvas.focal + 1)


def _clash(a: Item, b: Item) -> bool:
    """Whether the two overlap in the picture, with neither clearly in front or with too much hidden."""
    width, height = (min(a.box[i + 2], b.box[i + 2]) - max(a.box[i], b.box[i]) for i in (0, 1))
    if width <= 0 or height <= 0:
        return False
    near, far = (a, b) if a.low[2] < b.low[2] else (b, a)
    hidden = width * height / ((far.box[2] - far.box[0]) * (far.box[3] - far.box[1]))
    return near.high[2] + 0.3 > far.low[2] or (far.label in KINDS and hidden > 0.3)


def _paint_items(canvas: Canvas, items: list[Item], shadow: np.ndarray) -> bool:
    """Paint from far to near. False if an object ends up mostly hidden, or too small."""
    ground = canvas.add_surface(scenery.ROAD)
    objects: list[tuple[int, int, np.ndarray, int]] = []
    for item in items:
        if item.label in KINDS:
            low, high = np.array(item.low), np.array(item.high)
            x, _, z = (low + high) / 2
            canvas.paint(place(SHADOW, dict(main=shadow), x, z, np.maximum(high - low, 0.3)), ground)
    for item in sorted(items, key=lambda item: -item.low[2]):
        number = sum(label == item.label for label, *_ in objects)
        region = item.label * 1000 + number if item.label in KINDS else item.label
        surface = canvas.add_surface(region, (3 * item.low[2] + item.high[2]) / 4)
        canvas.paint(item.thing, surface)
        if item.label in KINDS:
            x1, y1, x2, y2 = (max(0, round(value)) for value in item.box)
            window = canvas.surfaces()[y1:y2, x1:x2]
            objects.append((item.label, surface, window, int((window == surface).sum())))
    for _, surface, window, whole in objects:
        mask = window == surface
        side = min(np.count_nonzero(mask.any(0)), np.count_nonzero(mask.any(1)))
        if mask.sum() < MIN_VISIBLE * whole or side < MIN_SIDE * canvas.focal:
            return False
    return True
