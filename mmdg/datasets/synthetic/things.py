"""The meshes of a street. Each kind has a few variants, built once."""

from functools import lru_cache

import numpy as np

from .mesh import Face, Mesh, block, disc, marking, patch, stroke

VARIANTS = 12


def _wheels(width: float, base: float, radius: float) -> tuple[list[Face], list[Face]]:
    """The treads, which the body hides in part, and the outer sides, which lie on it."""
    treads: list[Face] = []
    sides = []
    for side in (-1, 1):
        for z in (-base / 2, base / 2):
            treads += block("tyre", (0.28, radius * 1.5, radius), (side * (width / 2 - 0.14), 0, z))[:4]
            for material, r in (("tyre", radius), ("metal", radius * 0.55)):
                sides.append(disc(material, (side * width / 2, radius, z), r, r, (side, 0, 0)))
    return treads, sides


def _lamps(front: Face, back: Face, bottom: float, top: float) -> list[Face]:
    faces = []
    for wall, lamp in ((front, "white"), (back, "red")):
        faces += [patch(lamp, wall, left, left + 0.2, bottom, top) for left in (0.04, 0.76)]
        faces += [patch("tyre", wall, 0, 1, 0, bottom * 0.4)]
        faces += [patch("white", wall, 0.38, 0.62, bottom * 0.5, bottom)]
    return faces


@lru_cache(maxsize=256)
def car(variant: int) -> Mesh:
    rng = np.random.default_rng(variant)
    length, waist, roof = rng.uniform((3.7, 0.62, 0.5), (4.5, 0.8, 0.66))
    cabin_length = length * rng.uniform(0.56, 0.74)
    body = block("main", (1.85, waist, length), (0, 0.22, 0), (0.96, 0.96))
    cabin_at = (0, 0.22 + waist, (length * 0.5 - cabin_length) / 1.7)
    cabin = block("main", (1.75, roof, cabin_length), cabin_at, (0.78, 0.62))
    glass = [patch("glass", wall, 0.07, 0.93, 0.1, 0.88) for wall in (cabin.front, cabin.back)]
    for wall in (cabin.left, cabin.right):
        glass += [patch("glass", wall, left, left + 0.41, 0.08, 0.86) for left in (0.07, 0.52)]
    treads, wheels = _wheels(1.85, length * 0.62, 0.34)
    return Mesh([*treads, *body, *_lamps(body.front, body.back, 0.58, 0.85), *wheels, *cabin, *glass])


@lru_cache(maxsize=256)
def bus(variant: int) -> Mesh:
    panes = 5 + variant % 3
    length = 1.35 * panes
    body = block("main", (2.5, 2.75, length), (0, 0.3, 0), (0.95, 0.99))
    faces = [*body, *(patch("second", wall, 0, 1, 0.32, 0.4 + 0.6 * (variant % 2)) for wall in body[:4])]
    for wall in (body.left, body.right):
        for pane in range(panes):
            door = wall is body.right and pane in (2, panes - 1)
            faces.append(
                patch(
                    "glass", wall, (pane + 0.1) / panes, (pane + 0.92) / panes, 0.08 if door else 0.46, 0.84
                )
            )
    for wall, sill in ((body.front, 0.34), (body.back, 0.52)):
        faces += [patch("glass", wall, 0.07, 0.93, sill, 0.82), patch("amber", wall, 0.25, 0.75, 0.87, 0.94)]
    treads, wheels = _wheels(2.5, length * 0.58, 0.48)
    return Mesh([*treads, *faces, *_lamps(body.front, body.back, 0.15, 0.24), *wheels])


@lru_cache(maxsize=256)
def person(variant: int) -> Mesh:
    rng = np.random.default_rng(variant)
    faces = []
    for side in (-1, 1):
        foot = side * rng.uniform(0.12, 0.34)
        knee, elbow = (foot * 0.5 + 0.05 * side + 0.03, 0.48), (side * rng.uniform(0.28, 0.33), 1.12)
        hand = (side * rng.uniform(0.33, 0.42), rng.uniform(0.82, 0.95))
        faces += [
            stroke("second", (side * 0.09, 0.95), (knee[0], 0.45), 0.21, 0.16),
            stroke("second", knee, (foot, 0.06), 0.16, 0.12),
            disc("tyre", (foot + 0.03, 0.05, 0), 0.11, 0.05),
            stroke("skin" if variant % 3 == 0 else "main", elbow, hand, 0.1, 0.08),
            stroke("main", (side * 0.19, 1.43), elbow, 0.14, 0.11),
            disc("skin", (*hand, 0), 0.05, 0.06),
        ]
    hem = 0.68 if variant % 4 == 1 else 0.88
    faces += [stroke("skin", (0, 1.4), (0, 1.56), 0.1), stroke("main", (0, hem), (0, 1.47), 0.38, 0.44)]
    faces += [
        disc("hair", (0, 1.66, 0), 0.135, 0.145),
        disc("skin", (rng.uniform(-0.04, 0.04), 1.61, 0), 0.1, 0.115),
    ]
    return Mesh(faces)


@lru_cache(maxsize=256)
def building(variant: int) -> Mesh:
    """A cube of side 1, to be scaled to ``storeys(variant)`` floors."""
    floors, bays, gap = storeys(variant), 3 + variant % 2, (0.25, 0.14, 0.3)[variant % 3]
    walls = block("main", (1, 1, 1))
    faces = []
    for wall in (walls.back, walls.left, walls.right):
        faces += [wall, patch("second", wall, 0, 1, 0, 1 / floors), patch("second", wall, 0, 1, 0.975, 1)]
        for floor, bay in np.ndindex(floors, bays):
            margin, sill = (gap, 0.28) if floor else (0.12, 0.05 if bay % 2 else 0.25)
            across = (bay + margin) / bays, (bay + 1 - margin) / bays
            glass = "glass" if (floor * 5 + bay * 3 + variant) % 4 else "metal"
            faces.append(patch(glass, wall, *across, (floor + sill) / floors, (floor + 0.78) / floors))
    return Mesh(faces)


def storeys(variant: int) -> int:
    return 2 + variant // 3


@lru_cache(maxsize=256)
def tree(variant: int) -> Mesh:
    rng = np.random.default_rng(variant)
    faces = [stroke("hair", (0, 0), (0, 3.4), 0.3, 0.18), disc("second", (0, 4, 0), 1.15, 1.25)]
    for material, count, radius, lift in (("second", 7, 0.6, 0), ("main", 9, 0.38, 0.25)):
        for angle, reach, size in rng.uniform((0, 0.3, 0.7), (2 * np.pi, 1.1, 1.2), (count, 3)):
            centre = (reach * np.cos(angle), 4 + lift + reach * np.sin(angle), 0)
            faces.append(disc(material, centre, radius * size * 1.15, radius * size))
    return Mesh(faces)


@lru_cache(maxsize=256)
def furniture(variant: int) -> Mesh:
    """Things that are no objects, some of them of an object's size and colour."""
    post = stroke("metal", (0, 0), (0, 2.5), 0.09)
    kiosk = block("main", (0.9, 1.9, 0.3))
    kinds = [
        [stroke("tyre", (0, 0), (0, 4.6), 0.14, 0.08), disc("white", (0, 4.7, 0), 0.22, 0.2)],
        [post, disc("red", (0, 2.5, 0), 0.38, 0.38), disc("white", (0, 2.5, 0), 0.25, 0.25)],
        [post, stroke("tyre", (0, 2.2), (0, 3.1), 0.36), disc("amber", (0, 2.65, 0), 0.11, 0.11)],
        [
            *block("main", (0.55, 0.85, 0.55), taper=(1.15, 1.15)),
            *block("tyre", (0.68, 0.1, 0.68), (0, 0.85, 0)),
        ],
        [*kiosk, patch("second", kiosk.back, 0.12, 0.88, 0.3, 0.92)],
        [post, stroke("main", (0, 2), (0, 2.7), 0.75), stroke("white", (-0.25, 2.35), (0.25, 2.35), 0.12)],
    ]
    return Mesh(kinds[variant % len(kinds)])


@lru_cache(maxsize=256)
def road_markings(variant: int) -> Mesh:
    """For a road from x = -1 to 1."""
    faces = [marking("white", x - 0.01, x + 0.01, 1, 300) for x in (-0.94, 0.94)]
    for x in ((0,), (-0.33, 0.33), (-0.48, 0, 0.48))[variant % 3]:
        paint = "amber" if variant % 4 == 3 else "white"
        faces += [marking(paint, x - 0.012, x + 0.012, z, z + 2.2) for z in np.arange(1 + variant / 4, 50, 5)]
    if variant % 4 == 0:
        near = 5 + variant / 2
        faces.append(marking("main", -0.92, 0.92, near - 0.4, near + 2.6))
        faces += [marking("white", x, x + 0.08, near, near + 2.2) for x in np.linspace(-0.88, 0.8, 11)]
    return Mesh(faces)


@lru_cache(maxsize=256)
def pavement() -> Mesh:
    """Both sides of a road from x = -1 to 1, with kerbs and joints."""
    faces = []
    for side in (-1, 1):
        faces += [marking("main", side, side * 6, 1, 300), marking("metal", side, side * 1.04, 1, 300)]
        faces += [marking("second", side * 1.04, side * 6, z, z + 0.06) for z in np.arange(4, 13, 1.2)]
    return Mesh(faces)
