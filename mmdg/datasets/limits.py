"""The largest inputs that mmdg reads. Each is checked before the work that it would cost."""

from pathlib import Path

from mmdg.errors import MmdgError

MAX_IMAGE_PIXELS = 170_000_000
MAX_DATASET_FILE_BYTES = 4 << 30  # one file for a whole data set: COCO's JSON, a list of images
MAX_IMAGE_LABEL_BYTES = 32 << 20  # one image's XML or YOLO rows
MAX_YAML_BYTES = 1 << 20


def read_limited(path: Path, limit: int) -> bytes:
    """The content of an annotation file, unless it is larger than ``limit`` bytes."""
    try:
        size = path.stat().st_size
        if size > limit:
            raise MmdgError(
                f"{path}: {size:,} bytes is more than the limit of {limit >> 20:,} MiB for this kind of "
                "file. Check that it is the right file, or split it."
            )
        if not path.is_file():
            raise MmdgError(f"{path}: expected a file, found a folder or a device. Check the path.")
        return path.read_bytes()
    except OSError as error:
        raise MmdgError(f"{path}: {error.strerror}. Check the path.") from error


def read_text(path: Path, limit: int) -> str:
    """As `read_limited`, for UTF-8 text."""
    try:
        return read_limited(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise MmdgError(f"{path}: not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error


def read_lines(path: Path, limit: int = MAX_DATASET_FILE_BYTES) -> list[str]:
    """The lines of a text file that are not blank, without outer spaces."""
    return [line.strip() for line in read_text(path, limit).splitlines() if line.strip()]
