import cv2
import numpy as np
import torch

from mmdg.datasets.drawing import GAP, class_colour, draw_boxes, save_sheet


def flat(height, width, colour=(200, 30, 10)):
    return np.full((height, width, 3), colour, np.uint8)


def count(image, colour):
    return (image == colour).all(axis=2).sum()


def test_each_class_has_its_colour_and_the_input_is_kept():
    image = flat(100, 200)
    boxes = torch.tensor([[10, 30, 60, 90], [100.2, 30, 180, 80]])
    drawn = draw_boxes(image, boxes, torch.tensor([0, 1]), ["car", "bus"], torch.tensor([0.9, 0.4]))
    assert drawn.shape == image.shape
    assert tuple(drawn[60, 10][::-1]) == class_colour(0) != class_colour(1) == tuple(drawn[60, 100][::-1])
    assert (drawn[60, 30] == image[60, 30]).all()
    assert (image == flat(100, 200)).all()


def test_no_boxes_change_nothing():
    assert (draw_boxes(flat(8, 8), [], [], ["car"], []) == flat(8, 8)).all()


def test_a_caption_in_the_corner_stays_whole():
    def caption(box):
        drawn = draw_boxes(flat(100, 200), [box], [0], ["pedestrian"], [0.5])
        rows, columns = np.nonzero((drawn != flat(100, 200)).any(axis=2))
        return np.ptp(columns), np.ptp(rows)

    width, height = caption([50, 50, 50, 50])
    assert width > 40
    cornered = caption([230, -20, 230, -20])
    assert cornered[0] == width and cornered[1] >= height - 2  # there the box lies under its caption


def test_a_sheet_shrinks_large_images_and_keeps_small_ones(tmp_path):
    rows = [[flat(200, 400), flat(20, 30, (0, 99, 0))], [flat(100, 10, (1, 2, 250))]]
    save_sheet(rows, tmp_path / "new" / "sheet.png", cell_height=50)
    sheet = cv2.imread(str(tmp_path / "new" / "sheet.png"))
    assert sheet.shape == (100 + 3 * GAP, 130 + 3 * GAP, 3)
    assert [count(sheet, c) for c in [(200, 30, 10), (0, 99, 0), (1, 2, 250)]] == [5000, 600, 250]


def test_titles_cover_no_image(tmp_path):
    save_sheet([[flat(20, 20)] * 2], tmp_path / "sheet.png", ["a long title", "b"], ["the row"])
    sheet = cv2.imread(str(tmp_path / "sheet.png"))
    assert count(sheet, (200, 30, 10)) == 800
    assert sheet[:20].min() < 10 and sheet[26:, :40].max(axis=2).min() < 100


def test_a_small_object_in_a_large_image_stays_visible():
    drawn = draw_boxes(np.zeros((1500, 2000, 3), np.uint8), [[100, 100, 110, 112]], [0], ["person"])
    assert not drawn[102:111, 102:109].any() and 0 < drawn.any(axis=2).sum() < 1000
