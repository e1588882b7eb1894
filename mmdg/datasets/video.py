"""A video file's frames. OpenCV decodes them, upright and as uint8 BGR."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count as numbers
from pathlib import Path

import cv2
import numpy as np

from ..errors import MmdgError

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".ts", ".wmv")
_SIDE = 128  # of a thumbnail
_SMALL_FRAME = 1280
_CHANGE = 12  # grey levels in one of its cells. Noise and compression stay below, and a small object does not
_CANDIDATES = 4  # for each frame of a sample, at least
_REMEMBERED = 256  # distinct frames, to which a scene may return

Frame = tuple[int, np.ndarray]
"""Its number, from 0, and its pixels."""


def is_video(path: str | Path) -> bool:
    return Path(path).suffix.lower() in VIDEO_SUFFIXES and Path(path).is_file()


def frame_name(video: str | Path, number: int) -> str:
    """For a frame's own file, without a suffix."""
    return f"{Path(video).stem}_{number:06}"


def frame_count(path: str | Path) -> int:
    """As the file states it. Some containers only estimate it, and 0 means that it is unknown."""
    with _opened(path) as capture:
        return max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)


def read_frames(path: str | Path, wanted: Callable[[int], bool] = lambda _: True) -> Iterator[Frame]:
    """Those whose number is ``wanted``, in order. It never seeks, since seeking is not exact."""
    with _opened(path) as capture:
        for number in numbers():
            if not capture.grab():
                if not number:
                    raise _unreadable(path)
                return
            if wanted(number):
                decoded, pixels = capture.retrieve()
                if not decoded:
                    raise _unreadable(path)
                yield number, pixels


def sample_frames(path: str | Path, count: int) -> Iterator[Frame]:
    """At most ``count`` frames, spread evenly over those at which the picture has changed."""
    stride, candidates = 1, dict[int, np.ndarray]()
    frames = read_frames(path, lambda number: number % stride == 0)
    for number, pixels in frames:
        candidates[number] = thumbnail(pixels)
        if len(candidates) > 2 * _CANDIDATES * count:  # the stated length cannot be trusted
            stride *= 2
            candidates = {each: small for each, small in candidates.items() if each % stride == 0}
    distinct, recent = [], deque[np.ndarray](maxlen=_REMEMBERED)
    for number, small in candidates.items():
        if not (recent and near_equal(small, np.stack(recent)).any()):
            distinct.append(number)
            recent.append(small)
    count = min(count, len(distinct))
    chosen = {distinct[(2 * place + 1) * len(distinct) // (2 * count)] for place in range(count)}
    return read_frames(path, chosen.__contains__)


def thumbnail(pixels: np.ndarray) -> np.ndarray:
    """A small frame gets fewer cells, lest noise count as change."""
    side = _SIDE if max(pixels.shape) > _SMALL_FRAME else _SIDE // 2
    cells = cv2.cvtColor(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2GRAY)
    return cv2.resize(cells, (_SIDE, _SIDE), interpolation=cv2.INTER_NEAREST)


def near_equal(small: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each of the thumbnails ``others``, whether it differs from ``small`` nowhere."""
    return (np.maximum(others, small) - np.minimum(others, small)).max(axis=(1, 2)) <= _CHANGE


@contextmanager
def _opened(path: str | Path) -> Iterator[cv2.VideoCapture]:
    if not Path(path).is_file():
        raise MmdgError(f"{path}: no such video file. Check the path.")
    capture = cv2.VideoCapture(str(Path(path).absolute()), cv2.CAP_FFMPEG)  # "a:b.mp4" would be an address
    try:
        if not capture.isOpened():
            raise _unreadable(path)
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        yield capture
    finally:
        capture.release()


def _unreadable(path: str | Path) -> MmdgError:
    return MmdgError(
        f"{path}: OpenCV cannot decode the video. It is damaged, or its codec is missing. "
        "Convert it to H.264, or give a folder of its frames."
    )
