import cv2
import numpy as np
import pytest

from mmdg import MmdgError
from mmdg.datasets.video import frame_count, is_video, near_equal, read_frames, sample_frames, thumbnail
from videos import write_video


def scene(place, rng):
    """A small square on a noisy ground."""
    pixels = rng.normal(100, 3, (120, 320, 3)).astype(np.uint8)
    return cv2.rectangle(pixels, (place, 50), (place + 7, 57), (255, 255, 255), -1)


def test_frames_come_in_order_with_their_numbers(tmp_path):
    path = write_video(
        tmp_path / "a:b %d é.AVI", [np.full((32, 48, 3), (20 * n, 0, 0), np.uint8) for n in range(9)]
    )
    assert is_video(path) and frame_count(path) == 9
    found = [(n, round(pixels[..., 0].mean() / 20)) for n, pixels in read_frames(path, lambda n: n % 4 == 0)]
    assert found == [(0, 0), (4, 4), (8, 8)]


def test_a_sample_is_even_and_leaves_out_what_repeats(tmp_path):
    rng = np.random.default_rng(0)
    moving = write_video(tmp_path / "moving.avi", [scene(3 * n, rng) for n in range(100)])
    numbers = [number for number, _ in sample_frames(moving, 5)]
    assert np.abs(np.array(numbers) - [10, 30, 50, 70, 90]).max() <= 4
    still = write_video(tmp_path / "still.avi", [scene(x, rng) for x in [0] * 20 + [90] * 5 + [0] * 15])
    assert [number for number, _ in sample_frames(still, 10)] == [0, 20]


def test_a_damaged_video_is_named(tmp_path):
    (tmp_path / "empty.mp4").touch()
    with pytest.raises(MmdgError, match=r"empty\.mp4: OpenCV cannot decode"):
        sample_frames(tmp_path / "empty.mp4", 3)


def test_a_phones_video_is_turned_upright(tmp_path):
    frame = np.zeros((32, 48, 3), np.uint8)
    frame[:16, :16] = 255
    path = write_video(tmp_path / "phone.mov", [frame] * 2)
    content = bytearray(path.read_bytes())
    matrix = content.rindex(b"tkhd") + 44  # of the track: a quarter turn clockwise, in 16.16 fixed point
    content[matrix : matrix + 20] = np.array([0, 1 << 16, 0, -1 << 16, 0], ">i4").tobytes()
    path.write_bytes(content)
    _, pixels = next(read_frames(path))
    assert np.abs(pixels.astype(int) - np.rot90(frame, -1)).mean() < 2


def test_a_small_object_in_a_large_frame_is_a_change():
    empty = np.full((2160, 3840, 3), 100, np.uint8)
    shown = empty.copy()
    shown[1000:1015, 2000:2015] = 180
    assert not near_equal(thumbnail(shown), thumbnail(empty)[None]).any()
