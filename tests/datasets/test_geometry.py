import numpy as np
import pytest
from PIL import Image

from mmdg.datasets.images import read_image
from mmdg.errors import MmdgError

CAR = ("car", 4, 2, 14, 8)


def paint_car(tree):
    """Light the car's pixels in the stored image. Returns where the decoder then shows them."""
    path = tree.root / "images/a.png"
    with Image.open(path) as image:
        image.paste("white", CAR[1:])
        image.save(path, exif=image.getexif())
    rows, columns = np.nonzero(read_image(path)[..., 0])
    return "car", int(columns.min()), int(rows.min()), int(columns.max()) + 1, int(rows.max()) + 1


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("frame", ["stored", "upright"])
def test_boxes_land_on_the_object_in_turned_photos(tree, kind, orientation, frame):
    picture = tree.Picture("a.png", [CAR], orientation=orientation)
    config = tree.write(kind, [picture])
    seen = paint_car(tree)
    if frame == "upright":
        tree.write(kind, [picture._replace(boxes=[seen], stated=(20, 40) if orientation > 4 else (40, 20))])
    size_tells = orientation > 4 and kind != "yolo"

    guessed = tree.build(config)
    assert list(guessed.counts.problems) == ([] if size_tells else ["ambiguous_turn"])
    if size_tells or frame == "upright":
        assert tree.boxes(guessed) == {"a.png": [seen]}
    told = tree.build(config, box_frame=frame)
    assert (tree.boxes(told), told.counts.problems) == ({"a.png": [seen]}, {})


@pytest.mark.parametrize("stated_in", ["coco", "voc"])
def test_a_wrong_size_is_named_and_many_need_a_decision(tree, stated_in):
    pictures = [tree.Picture(f"{number}.jpg", [CAR], stated=(80, 80)) for number in range(6)]
    one = tree.build(tree.write(stated_in, pictures[:1]))
    assert (tree.boxes(one), one.get_data_info(0)["width"]) == ({"0.jpg": [CAR]}, 40)
    assert "0.jpg is 40x20" in one.counts.problems["wrong_size"][0]

    config = tree.write(stated_in, pictures)
    with pytest.raises(MmdgError, match="wrong_size="):
        tree.build(config)
    assert tree.boxes(tree.build(config, wrong_size="keep_boxes"))["5.jpg"] == [CAR]
    assert tree.boxes(tree.build(config, wrong_size="scale_boxes"))["5.jpg"] == [("car", 2, 0.5, 7, 2)]


def test_a_stated_size_of_zero_means_unknown(tree):
    dataset = tree.build(tree.write("voc", [tree.Picture("a.jpg", [CAR], stated=(0, 0))]))
    assert (tree.boxes(dataset), dataset.counts.problems) == ({"a.jpg": [CAR]}, {})


def test_bad_boxes_are_dropped_and_overhanging_ones_cut(tree, kind, log):
    bad = [(5, 5, 5, 9), (9, 9, 3, 3), (45, 2, 60, 9), (float("nan"), 1, 5, 5), (0.1, 0.1, 0.5, 0.5)]
    boxes = [("car", *corners) for corners in [*bad, (-6, 4, 50, 10), (-0.5, 0, 40.5, 20)]]
    dataset = tree.build(tree.write(kind, [tree.Picture("a.jpg", boxes)]))
    assert tree.boxes(dataset) == {"a.jpg": [("car", 0, 4, 40, 10), ("car", 0, 0, 40, 20)]}
    assert {key: len(found) for key, found in dataset.counts.problems.items()} == dict(
        bad_boxes=5, clipped_boxes=1
    )
    assert "a.jpg (40x20)" in log[1]


def test_normalised_coordinates_in_a_pixel_format_stop_the_build(tree):
    config = tree.write("coco", [tree.Picture("a.jpg", [("car", 0.1, 0.2, 0.6, 0.9)] * 6)])
    with pytest.raises(MmdgError, match="units of the coordinates"):
        tree.build(config)
