"""Boxes on pictures, and contact sheets of pictures. Images are uint8 BGR."""

import colorsys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

GAP = 6
TITLE_SIZE = 14


def class_colour(label: int) -> tuple[int, int, int]:
    """A light RGB colour. Steps of the golden ratio keep the hues of any number of classes apart."""
    red, green, blue = colorsys.hsv_to_rgb((0.14 + 0.618034 * label) % 1, 0.7, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


def draw_boxes(
    image_bgr: np.ndarray,
    boxes: ArrayLike,
    labels: ArrayLike,
    classes: Sequence[str],
    scores: ArrayLike | None = None,
) -> np.ndarray:
    """A copy of the image, of the same size, with captioned (x1, y1, x2, y2) boxes."""
    picture = _to_pil(image_bgr)
    pen = ImageDraw.Draw(picture)
    corners = np.asarray(boxes, float).reshape(-1, 4)
    corners = corners.clip(0, [picture.width - 1, picture.height - 1] * 2).round().astype(int).tolist()
    # Lines and captions grow with the picture, but not so far that they hide small objects.
    usual = int(np.median([max(x2 - x1, y2 - y1) for x1, y1, x2, y2 in corners] or [0]))
    font = ImageFont.load_default(max(10, min(min(picture.size) // 40, usual // 2)))
    thickness = max(1, min(min(picture.size) // 250, usual // 12))
    indices = np.asarray(labels, int).tolist()
    captions = [classes[index] for index in indices]
    if scores is not None:
        captions = [f"{name} {score:.2f}" for name, score in zip(captions, np.asarray(scores), strict=True)]
    for (x1, y1, x2, y2), index in zip(corners[::-1], indices[::-1], strict=True):
        outline = (x1, y1, max(x1, x2), max(y1, y2))
        pen.rectangle(outline, outline=class_colour(index), width=thickness)
    # Captions go over every outline. The first box, usually the surest, goes over the others.
    for (x1, y1, _, _), index, caption in reversed(list(zip(corners, indices, captions, strict=True))):
        _, top, right, bottom = pen.textbbox((0, 0), caption, font)
        width, height = right + 2, bottom - top + 2
        x, y = max(0, min(x1, picture.width - width)), max(0, y1 - height)
        pen.rectangle((x, y, x + width - 1, y + height - 1), fill=class_colour(index))
        pen.text((x + 1, y + 1 - top), caption, "black", font)
    return np.asarray(picture)[..., ::-1].copy()


def save_sheet(
    rows: Sequence[Sequence[np.ndarray]],
    path: str | Path,
    column_titles: Sequence[str] | None = None,
    row_titles: Sequence[str] | None = None,
    cell_height: int = 256,
) -> None:
    """Write the images as a grid. Those taller than ``cell_height`` shrink to it; none is enlarged."""
    font = ImageFont.load_default(TITLE_SIZE)
    cells = [[_shrink(_to_pil(image), cell_height) for image in row] for row in rows]
    column_titles, row_titles = column_titles or [], row_titles or []
    widths = np.zeros(max([len(column_titles), *map(len, cells)]), int)
    widths[: len(column_titles)] = [font.getlength(title) for title in column_titles]
    for row in cells:
        widths[: len(row)] = np.maximum(widths[: len(row)], [cell.width for cell in row])
    heights = np.array([max([TITLE_SIZE, *(cell.height for cell in row)]) for row in cells], int)
    left = GAP + max((int(font.getlength(title)) + GAP for title in row_titles), default=0)
    top = GAP + (TITLE_SIZE + GAP if column_titles else 0)
    xs, ys = np.cumsum([left, *widths + GAP]).tolist(), np.cumsum([top, *heights + GAP]).tolist()

    sheet = Image.new("RGB", (xs[-1], ys[-1]), "white")
    pen = ImageDraw.Draw(sheet)
    for title, x, width in zip(column_titles, xs, widths, strict=False):
        pen.text((x + width / 2, top / 2), title, "black", font, anchor="mm")
    for title, y, height in zip(row_titles, ys, heights, strict=False):
        pen.text((GAP, y + height / 2), title, "black", font, anchor="lm")
    for row, y in zip(cells, ys, strict=False):
        for cell, x, width in zip(row, xs, widths.tolist(), strict=False):
            sheet.paste(cell, (x + (width - cell.width) // 2, y))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    sheet.save(path, compress_level=1)


def _to_pil(image_bgr: np.ndarray) -> Image.Image:
    return Image.fromarray(image_bgr[..., ::-1])


def _shrink(picture: Image.Image, height: int) -> Image.Image:
    picture.thumbnail((picture.width, height))
    return picture
