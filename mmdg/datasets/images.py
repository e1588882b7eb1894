"""Finding, measuring and decoding image files. Everything here sees an image as a viewer shows it."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError

from mmdg.errors import MmdgError, UnreadableImage

from .limits import MAX_IMAGE_PIXELS

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".ppm", ".pgm")
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "PPM", "GIF")  # by content, whatever the suffix says
_TOO_LARGE = f"more than the limit of {MAX_IMAGE_PIXELS:,} pixels. Scale it down or cut it into tiles."


class Turn(NamedTuple):
    """The steps, in order, that take the stored pixels to the upright image."""

    transpose: bool = False
    mirror_x: bool = False
    mirror_y: bool = False


_EXIF_TURNS = {
    2: Turn(mirror_x=True),
    3: Turn(mirror_x=True, mirror_y=True),
    4: Turn(mirror_y=True),
    5: Turn(transpose=True),
    6: Turn(transpose=True, mirror_x=True),
    7: Turn(transpose=True, mirror_x=True, mirror_y=True),
    8: Turn(transpose=True, mirror_y=True),
}


class ImageHeader(NamedTuple):
    size: tuple[int, int]  # upright width and height
    turn: Turn


@contextmanager
def open_image(path: str | Path) -> Iterator[Image.Image]:
    """Open an image within the pixel limit. Faults of the file, in the block too, raise `UnreadableImage`."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise UnreadableImage(f"{path}: the image has {_TOO_LARGE}") from error
    except (OSError, SyntaxError, ValueError, EOFError, struct.error) as error:
        cause = getattr(error, "strerror", None) or error
        if isinstance(error, UnidentifiedImageError):
            cause = "not a JPEG, PNG, WebP, BMP, TIFF, PPM or GIF file"
        raise UnreadableImage(f"{path}: cannot read the image: {cause}. Restore or remove it.") from error


def _turn(image: Image.Image) -> Turn:
    # PNG's own getexif decodes the whole file; the base class reads the header alone.
    try:
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, struct.error):  # viewers, too, show an image with broken EXIF as stored
        return Turn()
    return _EXIF_TURNS.get(orientation, Turn())


def image_header(path: str | Path) -> ImageHeader:
    """The upright size and the EXIF turn, without decoding the pixels."""
    with open_image(path) as image:
        turn, (width, height) = _turn(image), image.size
        if isinstance(image, TiffImagePlugin.TiffImageFile):  # whose `size` some Pillow versions turn
            width, height = image.tag_v2[ExifTags.Base.ImageWidth], image.tag_v2[ExifTags.Base.ImageLength]
    return ImageHeader((height, width) if turn.transpose else (width, height), turn)


def image_size(path: str | Path) -> tuple[int, int]:
    """Width and height of what `read_image` returns, from the header."""
    return image_header(path).size


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255
        values = np.asarray(image)
        if image.mode == "F" or values.min() < 0 or values.max() > 0xFFFF:
            raise ValueError("its values are not unsigned integers of 8 or 16 bits")
        return Image.fromarray((values >> 8).astype(np.uint8)).convert("RGB")
    if image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info:
        paper = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(paper, image.convert("RGBA")).convert("RGB")
    return image if image.mode == "RGB" else image.convert("RGB")


def read_image(path: str | Path) -> np.ndarray:
    """Decode to upright (H, W, 3) uint8 BGR, with transparency laid on white."""
    with open_image(path) as image:
        # Pillow turns a TIFF itself as it loads.
        turn = Turn() if image.format == "TIFF" else _turn(image)
        pixels = cv2.cvtColor(np.asarray(_to_rgb(image)), cv2.COLOR_RGB2BGR)
    if turn.transpose:
        pixels = cv2.transpose(pixels)
    if turn.mirror_x:
        pixels = cv2.flip(pixels, 1)
    if turn.mirror_y:
        pixels = cv2.flip(pixels, 0)
    return pixels


def list_files(folder: str | Path, suffixes: tuple[str, ...]) -> list[Path]:
    """The files below ``folder`` that end in one of the lower-case ``suffixes``, sorted, none hidden."""

    def refuse(error: OSError) -> None:
        raise MmdgError(f"{error.filename}: cannot list the folder: {error.strerror}. Check the path.")

    found, visited = [], set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        if (real := here.resolve()) in visited:  # a link that leads back
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX", "@eaDir")))
        found += [here / name for name in names if name.lower().endswith(suffixes) and name[0] != "."]
    return sorted(found, key=Path.as_posix)


def list_images(folder: str | Path) -> list[Path]:
    """The image files below ``folder``, at any depth, sorted. Hidden files and folders are left out."""
    return list_files(folder, IMAGE_SUFFIXES)
