import json
import shlex
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest

from mmdg import MmdgError
from mmdg.apis.diagnose import diagnose
from mmdg.evaluation.matching import Detections
from mmdg.jobs.diagnose.differences import differences, distance, measure
from mmdg.jobs.diagnose.loss import ERRORS, FORMULA, estimate_loss
from mmdg.jobs.diagnose.sets import Classes, open_source
from mmdg_cli import app
from videos import write_video


@pytest.fixture(scope="module")
def scenes(released):
    return [cv2.imread(str(file)) for file in sorted((released / "day").iterdir())]


def folder_of(path, images, name="{}.png"):
    path.mkdir()
    for number, pixels in enumerate(images):
        cv2.imwrite(str(path / name.format(number)), pixels)
    return path


def detections(rng, images, highest=(1, 1), boxes=4):
    """Of two classes, each with its highest score."""
    labels = np.arange(2 * boxes) % 2
    scores = rng.uniform(0, 1, (images, len(labels))) * np.array(highest)[labels]
    return [Detections(np.zeros((len(labels), 4)), labels, each) for each in scores]


def test_the_estimate_is_the_documented_formula():
    rng = np.random.default_rng(0)
    source, target = detections(rng, 40), detections(rng, 30, (0.7, 1), boxes=3)

    def sureness_and_mass(images, label):
        scores = [s for each in images for s in each.scores[each.labels == label] if s >= 0.05]
        return sum(s * s**FORMULA.power for s in scores) / sum(scores), sum(scores) / len(images)

    before, after = [], []
    for label in (0, 1):
        (old, old_mass), (new, new_mass) = (sureness_and_mass(each, label) for each in (source, target))
        before.append(old)
        after.append(new * min(new_mass / old_mass, 1) ** FORMULA.count_power)
    loss, by_class = estimate_loss(source, target, 3, 0.5)
    assert loss.estimate == pytest.approx(1 - sum(after) / sum(before))
    assert [each.estimate for each in by_class.values()] == pytest.approx(1 - np.divide(after, before))
    assert loss.is_clear and by_class[0].is_clear and not by_class[1].is_clear
    assert loss.high == pytest.approx(loss.estimate + ERRORS[1] * (0.2 + loss.estimate))


def test_small_samples_of_one_set_seldom_raise_an_alarm_and_an_empty_target_loses_all():
    rng = np.random.default_rng(0)
    losses = [estimate_loss(*(detections(rng, 10, boxes=1) for _ in "st"), 2, 0.3)[0] for _ in range(200)]
    assert max(each.estimate for each in losses) > 0.4 and sum(each.is_clear for each in losses) <= 2
    some, none = detections(rng, 10), detections(rng, 10, boxes=0)
    loss = estimate_loss(some, none, 2, 0.5)[0]
    assert (loss.estimate, loss.is_clear) == (1, True) and estimate_loss(none, some, 2, 0.5) is None


@pytest.mark.parametrize(
    "change, box, expected",
    [
        (lambda pixels: pixels, 20, {}),
        (lambda pixels: cv2.subtract(pixels, (40, 40, 40, 0)), 20, {"Brightness": "darker"}),
        (lambda pixels: cv2.add(pixels, (15, 0, 0, 0)), 20, {"Blue to yellow": "bluer"}),
        (lambda pixels: cv2.blur(pixels, (9, 9)), 20, {"Sharpness": "blurrier"}),
        (lambda pixels: pixels, 10, {"Object size": "smaller"}),
        (lambda pixels: pixels.repeat(2, 0).repeat(2, 1), 40, {"Image size": "larger"}),
    ],
)
def test_each_difference_is_named_and_no_other(change, box, expected):
    cells = np.random.default_rng(0).integers(90, 160, (24, 1, 10, 1), np.uint8)
    images = cells.repeat(8, 1).repeat(32, 2).repeat(3, 3)
    source = [measure(pixels, np.array([[0, 0, 20, 20]])) for pixels in images[:12]]
    target = [measure(change(pixels), np.array([[0, 0, box, box]])) for pixels in images[12:]]
    found = {each.name: each.change for each in differences(source, target) if each.change}
    assert expected.items() <= found.items() and found.keys() - expected.keys() <= (
        {"Saturation", "Green to red"} if "Blue to yellow" in expected else set()
    )


def test_the_distance_is_clear_only_for_sets_that_differ():
    first, second = np.random.default_rng(0).normal(size=(2, 40, 16))
    assert not distance(first, second[:30]).is_clear and distance(first, second + 2) == (2, 1, True)


def test_the_command_finds_a_loss_and_its_page_keeps_names_as_text(released, scenes, tmp_path, capsys):
    blurred = [cv2.GaussianBlur(pixels, (0, 0), 3) // 3 for pixels in scenes]
    target, page = folder_of(tmp_path / "it's $new <b>", blurred, "<i>{}.png"), tmp_path / "page.html"
    (target / "broken.jpg").touch()
    model, source = released / "adapt_finished", released / "day.json"
    words = ["diagnose", model, "--source", source, "--target", target, "--out", page]
    app(list(map(str, words)), result_action="return_value")
    output, text = capsys.readouterr().out, page.read_text()
    assert all(part in output for part in ("probably worse", "darker", "On the source it", "broken.jpg"))
    adapt, pick = (shlex.split(line) for line in output.splitlines() if line.startswith("  mmdg"))
    arguments = app.parse_args(adapt[1:])[1].arguments
    assert (arguments["source"], arguments["target"]) == ((str(source),), (str(target),))
    assert app.parse_args(pick[1:])[1].args == (str(model), target)
    assert text.count("data:image/jpeg") == 12 and "<i>" not in text and "<b>" not in text


def test_the_next_command_does_not_train_on_a_held_out_source(released, scenes, tmp_path):
    shutil.copy(released / "day.json", labels := tmp_path / "instances_val2017.json")
    target = folder_of(tmp_path / "dark", [pixels // 4 for pixels in scenes])
    source = f"{labels}:{released / 'day'}"
    result = diagnose(released / "adapt_finished", source, target, tmp_path / "page.html", count=10)
    (adapt,) = (line for line in result.commands.values() if line.startswith("mmdg adapt"))
    assert "--source SOURCE_TRAINING_SET" in adapt and "SOURCE_TRAINING_SET" in result.notes[-1]


def test_one_domain_raises_no_alarm_and_time_limits_the_sample(released, scenes, tmp_path):
    model, page = released / "adapt_finished", tmp_path / "page.html"
    mirrored = folder_of(tmp_path / "mirrored", [cv2.flip(pixels, 1) for pixels in scenes])
    result = diagnose(model, released / "day", mirrored, page)
    assert (result.verdict, result.source_ap, result.images) == ("none", None, (len(scenes),) * 2)
    assert [line.split()[1] for line in result.commands.values()] == ["predict"]
    video = write_video(tmp_path / "clip.avi", scenes)
    assert diagnose(model, released / "day.json", video, page, seconds=0).images == (10, 10)


def test_a_hugging_face_detectors_classes_are_matched_by_name(released, tiny_hf, tmp_path, monkeypatch):
    monkeypatch.setattr("mmdg.predictor.Predictor.likely_score", 0.1)  # it is untrained
    source, aliases = released / "day.json", dict(cat="WBC", dog="WBC", bird="RBC", fish="RBC", tree="RBC")
    result = diagnose(tiny_hf(), source, released / "day", tmp_path / "a.html", aliases=aliases, count=10)
    assert result.classes and {each.name for each in result.classes} <= {"WBC", "RBC"}
    assert "no such class: Platelets" in result.notes[0]

    images = open_source(source, {})
    classes = Classes(["cat", "rbc", "dog", "boat"], images, ["RBC", "WBC"], aliases)
    boxes, scores = np.tile(np.float32([0, 0, 9, 9]), (4, 1)), np.float32([0.6, 0.7, 0.8, 0.9])
    found = classes.found(Detections(boxes, np.arange(4), scores))
    assert (found.labels.tolist(), found.scores.tolist()) == ([1, 0], pytest.approx([0.8, 0.7]))
    for info in images.infos:
        names = [images.names[box["bbox_label"]] for box in info["instances"]]
        assert [classes.names[each] for each in classes.truth(info).labels] == [
            n for n in names if n != "Platelets"
        ]


def test_mistakes_are_named_and_lose_nothing(released, scenes, tmp_path):
    model, source, kept = released / "adapt_finished", released / "day.json", tmp_path / "report.html"
    target, few = folder_of(tmp_path / "target", scenes), folder_of(tmp_path / "few", scenes[:3])
    kept.write_text("mine")
    for message, changes in {
        "is no diagnosis": dict(out=kept),
        "holds the data of --target": dict(out=target / "a.html"),
        "gives 3 usable images": dict(target=few),
        "no class cow": dict(classes=["cow"]),
        'Did you mean "WBC"': dict(aliases=dict(WCB="RBC")),
    }.items():
        with pytest.raises(MmdgError, match=message):
            diagnose(model, source, **dict(target=target, out=tmp_path / "a.html") | changes)
    assert kept.read_text() == "mine" and list(tmp_path.rglob("*.html")) == [kept]

    content = json.loads(source.read_text())
    content["annotations"][0]["category_id"] = 99
    (tmp_path / "faulty.json").write_text(json.dumps(content))
    images = open_source(f"{tmp_path}/faulty.json:{released}/day", {})
    assert not images.classes and len(images.infos) == len(scenes) and "category_id 99" in images.notes[0]


def test_a_wrong_path_is_reported_before_torch_is_imported():
    program = "import sys, mmdg_cli; sys.modules['torch'] = None; mmdg_cli.main()"
    words = ["diagnose", "owner/name", "--source", ".", "--target", "absent"]
    output = subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True)
    assert output.stderr.startswith("absent: no such")
