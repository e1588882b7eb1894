"""Flat-shaded shapes. x points right, y up and z away from the camera, in metres."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

CORNERS = 12  # of a disc; other faces repeat their last corner, so that a mesh is one array
FACING_CAMERA = (0, 0, -1)


class Face(NamedTuple):
    """A convex polygon, seen only from the side that its normal points to."""

    points: np.ndarray
    normal: np.ndarray
    material: str


class Mesh:
    """Faces in the order in which they are painted."""

    def __init__(self, faces: Iterable[Face]) -> None:
        points, normals, materials = zip(*faces, strict=True)
        self.points = np.array([p.take(range(CORNERS), axis=0, mode="clip") for p in points], float)
        self.normals = np.array(normals, float)
        self.materials, self.material_of_face = np.unique(materials, return_inverse=True)


class Block(NamedTuple):
    """The walls' corners run from the bottom edge to the top edge."""

    back: Face
    right: Face
    front: Face
    left: Face
    top: Face


def block(
    material: str, size: ArrayLike, at: ArrayLike = (0, 0, 0), taper: tuple[float, float] = (1, 1)
) -> Block:
    """A box that stands on ``at``. ``taper`` scales its top in x and z."""
    square = np.array([(-0.5, 0, -0.5), (0.5, 0, -0.5), (0.5, 0, 0.5), (-0.5, 0, 0.5)])
    low = square * size + at
    high = (square * (taper[0], 1, taper[1]) + (0, 1, 0)) * size + at
    quads = [np.array([low[i - 1], low[i], high[i], high[i - 1]]) for i in (1, 2, 3, 0)] + [high]
    normals = [np.cross(quad[3] - quad[0], quad[1] - quad[0]) for quad in quads]
    return Block(*(Face(q, n / np.linalg.norm(n), material) for q, n in zip(quads, normals, strict=True)))


def patch(material: str, wall: Face, left: float, right: float, bottom: float, top: float) -> Face:
    """The part of a wall between these shares of its width and height."""
    shares = [(left, bottom), (right, bottom), (right, top), (left, top)]
    weights = np.array([[(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v] for u, v in shares])
    return Face(weights @ wall.points, wall.normal, material)


def disc(
    material: str, centre: ArrayLike, across: float, up: float, normal: ArrayLike = FACING_CAMERA
) -> Face:
    """An upright ellipse with these radii."""
    angle = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)
    points = np.outer(across * np.cos(angle), np.cross(np.array(normal), np.array((0, 1, 0))))
    return Face(points + np.outer(up * np.sin(angle), (0, 1, 0)) + centre, np.array(normal), material)


def stroke(material: str, start: ArrayLike, end: ArrayLike, width: float, end_width: float = 0) -> Face:
    """A thick line between two (x, y) points that faces the camera."""
    a, b = np.append(start, 0), np.append(end, 0)
    side = np.cross(b - a, FACING_CAMERA) / np.linalg.norm(b - a) / 2
    near, far = side * width, side * (end_width or width)
    return Face(np.array([a - near, a + near, b + far, b - far]), np.array(FACING_CAMERA), material)


def marking(material: str, left: float, right: float, near: float, far: float) -> Face:
    """A rectangle on the ground."""
    points = np.array([(left, 0, near), (right, 0, near), (right, 0, far), (left, 0, far)])
    return Face(points, np.array((0, 1, 0)), material)
