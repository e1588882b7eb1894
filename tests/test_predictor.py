import cv2
import numpy as np
import pytest
from mmdet.apis import inference_detector, init_detector

from mmdg import MmdgError
from mmdg.errors import UnreadableImage
from mmdg.predictor import Predictor


@pytest.fixture(scope="module")
def images(released):
    """Of three shapes, mixed."""
    pixels = [cv2.imread(str(path)) for path in sorted((released / "day").glob("*.png"))[:6]]
    return [each[: len(each) * (3 - n % 3) // 3].copy() for n, each in enumerate(pixels)]


def assert_same(found, boxes, labels, scores):
    assert found.labels.tolist() == labels.tolist()
    np.testing.assert_allclose(found.boxes, boxes, atol=0.01)
    np.testing.assert_allclose(found.scores, scores, atol=1e-4)


def test_a_stream_gets_the_boxes_that_mmdetection_finds_one_by_one(released, images):
    export = released / "adapt_finished" / "export"
    stock = init_detector(str(export / "config.py"), str(export / "model.pth"), device="cpu")
    answers = list(Predictor(export.parent).predict([*images[:4], released / "day.json", *images[4:]]))
    assert isinstance(answers.pop(4), UnreadableImage)
    assert sum(len(answer.found.boxes) for answer in answers) > 6
    for image, answer in zip(images, answers, strict=True):
        own = inference_detector(stock, image).pred_instances.numpy()
        assert_same(answer.found, own.bboxes, own.labels, own.scores)


def test_a_hugging_face_detector_gives_the_same_in_a_batch_as_alone(tiny_hf, images):
    predictor = Predictor(tiny_hf())
    for image, answer in zip(images, predictor.predict(images, features=True), strict=True):
        (alone,) = predictor.predict([image], features=True)
        assert_same(answer.found, alone.found.boxes, alone.found.labels, alone.found.scores)
        np.testing.assert_allclose(answer.features, alone.features, rtol=1e-3, atol=1e-6)


def test_an_unfinished_run_opens_and_a_config_needs_its_checkpoint(released):
    run = released / "adapt"
    assert Predictor(run).classes == Predictor(run / "config.py", run / "iter_4.pth").classes != ()
    with pytest.raises(MmdgError, match="--checkpoint"):
        Predictor(run / "config.py")
