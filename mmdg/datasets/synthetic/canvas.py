"""A pinhole camera that paints meshes from far to near, and keeps each pixel's depth and id."""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from .mesh import Mesh

SUBPIXEL_BITS = 3
FARTHEST = 300.0


class Placed(NamedTuple):
    """A mesh in the street: its (faces, corners, 3) points and its normals, with a BGR colour a material."""

    mesh: Mesh
    points: np.ndarray
    normals: np.ndarray
    colours: Mapping[str, ArrayLike]


def place(
    mesh: Mesh,
    colours: Mapping[str, ArrayLike],
    x: float = 0,
    z: float = 0,
    scale: ArrayLike = 1,
    yaw: float = 0,
) -> Placed:
    turn = np.array([[np.cos(yaw), 0, -np.sin(yaw)], [0, 1, 0], [np.sin(yaw), 0, np.cos(yaw)]])
    points = mesh.points.reshape(-1, 3) @ (turn * np.reshape(scale, (-1, 1))) + (x, 0, z)
    return Placed(mesh, points.reshape(mesh.points.shape), mesh.normals @ turn, colours)


class Canvas:
    """Looks along z from ``eye``. Its pixels hold blue, green, red and the number of the surface shown."""

    def __init__(self, size: tuple[int, int], eye: np.ndarray, centre: np.ndarray, sun: np.ndarray) -> None:
        self.size, self.eye, self.sun = size, eye, sun
        self.focal = max(1.3 * size[1], 0.65 * size[0])
        self.centre = centre * size  # the vanishing point
        self.zoom = 2 if max(size) <= 512 else 1  # small pictures are painted larger, for smooth edges
        self.pixels = np.zeros((size[1] * self.zoom, size[0] * self.zoom, 4), np.uint8)
        self._ids = np.zeros(256, np.uint16)
        self._nearness = np.full(256, 1 / FARTHEST, np.float32)
        self._slope = np.full(256, 1e9, np.float32)
        self._count = 0

    def add_surface(self, region_id: int, depth: float = FARTHEST, wall_x: float | None = None) -> int:
        """A surface at ``depth``; with ``wall_x`` it goes on from there as a wall along the street."""
        surface, self._count = self._count, self._count + 1
        self._ids[surface], self._nearness[surface] = region_id, 1 / depth
        if wall_x is not None:
            self._slope[surface] = 1 / abs(wall_x - self.eye[0])
        return surface

    def project(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) points as (..., 2) pixels."""
        ray = points - self.eye
        return self.centre + ray[..., :2] / ray[..., 2:] * (self.focal, -self.focal)

    def paint(self, thing: Placed, surface: int) -> None:
        seen = ((thing.points[:, 0] - self.eye) * thing.normals).sum(1) < 0
        palette = np.array([thing.colours[material] for material in thing.mesh.materials])
        light = 0.88 + thing.normals[seen] @ self.sun
        colours = palette[thing.mesh.material_of_face[seen]] * light[:, None]
        outlines = (self.project(thing.points[seen]) * self.zoom - 0.5) * 2**SUBPIXEL_BITS
        for outline, colour in zip(outlines.astype(np.int32), colours.tolist(), strict=True):
            cv2.fillConvexPoly(self.pixels, outline, (*colour, surface), cv2.LINE_8, SUBPIXEL_BITS)

    def surfaces(self) -> np.ndarray:
        """A view of the surface that each output pixel shows."""
        return self.pixels[:: self.zoom, :: self.zoom, 3]

    def ids(self) -> np.ndarray:
        return self._ids.take(self.surfaces())

    def image(self) -> np.ndarray:
        return cv2.cvtColor(self._reduce(self.pixels), cv2.COLOR_BGRA2BGR)

    def depth(self) -> np.ndarray:
        """Along z. On the ground and on walls, its inverse is linear in the pixel's position."""
        surfaces = cv2.extractChannel(self.pixels, 3)
        across, down = (
            (((np.arange(side * self.zoom) + 0.5) / self.zoom - centre) / self.focal).astype(np.float32)
            for side, centre in zip(self.size, self.centre, strict=True)
        )
        upright = np.minimum(
            cv2.LUT(surfaces, self._slope) * (abs(across) + 1e-6), cv2.LUT(surfaces, self._nearness)
        )
        return 1 / self._reduce(np.maximum(upright, down[:, None] / float(self.eye[1])))

    def _reduce(self, pixels: np.ndarray) -> np.ndarray:
        return cv2.resize(pixels, self.size, interpolation=cv2.INTER_AREA)
