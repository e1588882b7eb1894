import pytest

from mmdg.errors import MmdgError

ROW, CAR = "1 0.25 0.5 0.25 0.5", ("car", 5, 5, 15, 15)
NAMES = "names: [bus, car]\n"
LAYOUTS = {
    "plain": ({"data.yaml": NAMES + "val: ./images/val/"}, "images/val/a.jpg"),
    "roboflow": ({"data.yaml": NAMES + "val: ../valid/images\nnc: 2"}, "valid/images/a.jpg"),
    "numbered": ({"data.yaml": "names: {1: car, 0: bus}\nvalid: images\ntest:"}, "images/a.jpg"),
    "path": ({"data.yaml": NAMES + "path: cars\nval: images"}, "datasets/cars/images/a.jpg"),
    "moved": ({"data.yaml": NAMES + "path: C:\\cars\nval: images\\val"}, "images/val/a.jpg"),
    "folders": ({"data.yaml": NAMES + "val: [images/x, images/y]", "images/x/.keep": ""}, "images/y/a.jpg"),
    "list": ({"data.yaml": NAMES + "val: sets/val.txt", "sets/val.txt": "./images/a.jpg"}, "images/a.jpg"),
    "names": ({"obj.names": "bus\ncar\n"}, "obj_val_data/a.jpg"),
    "darknet": (
        {
            "obj.data": "classes = 2\nvalid = data/val.txt\nnames = data/obj.names",
            "obj.names": "bus\ncar",
            "val.txt": "data/obj/a.jpg",
        },
        "obj/a.jpg",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_usual_layouts(tree, layout):
    files, image = LAYOUTS[layout]
    first, *_ = [tree.text(name, content) for name, content in files.items()]
    tree.image(image)
    tree.text(image.replace("images", "labels").replace("jpg", "txt"), ROW)
    dataset = tree.build(dict(type="YoloDomain", data_yaml=first, split="val"))
    assert list(tree.boxes(dataset).values()) == [[CAR]]
    assert dataset.get_data_info(0)["relative_path"] == image.removeprefix("datasets/cars/")
    assert dataset.metainfo["classes"] == ("bus", "car")


def read(tree, rows, settings=NAMES):
    config = tree.write("yolo", [tree.Picture("a.jpg")])
    tree.text("data.yaml", f"train: images\n{settings}")
    tree.text("labels/a.txt", rows)
    return tree.build(config)


def test_images_beside_the_settings_folder_keep_a_portable_path(tree):
    tree.write("yolo", [tree.Picture("a.jpg")])
    file = tree.text("settings/data.yaml", NAMES + "train: ../images")
    dataset = tree.build(dict(type="YoloDomain", data_yaml=file, split="train"))
    assert dataset.get_data_info(0)["relative_path"] == "images/a.jpg"


def test_polygons_and_keypoints_give_their_boxes(tree):
    assert tree.boxes(read(tree, "1.0\t0.125 0.5  0.25 0.25 0.375 0.75\n")) == {"a.jpg": [CAR]}
    assert tree.boxes(read(tree, f"{ROW} 0.9 0.9 2 0 0 0", NAMES + "kpt_shape: [2, 3]")) == {"a.jpg": [CAR]}


def test_names_stay_text(tree):
    assert read(tree, ROW, "names: [no, 007, null]").metainfo["classes"] == ("no", "007", "null")


def test_an_image_without_a_label_file_stays(tree):
    tree.image("images/b.jpg")
    dataset = read(tree, ROW)
    assert tree.boxes(dataset) == {"a.jpg": [CAR], "b.jpg": []}
    assert dataset.counts.problems == dict(no_label_file=[str(tree.root / "images/b.jpg")])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2 0.5 0.5 0.1 0.1", "class 2 is not among the 2 names"),
        ("-1 0.5 0.5 0.1 0.1", "class -1"),
        ("0.5 0.5 0.5 0.1 0.1", "class 0.5"),
        ("1 20 10 8 8", "20 looks like pixels"),
        ("1 0.5 0.5 0.1 0.1 0.93", "6 values"),
        ("1 0,5 0,5 0,1 0,1", "0,5"),
    ],
)
def test_a_bad_row_is_named_with_its_line(tree, row, message):
    with pytest.raises(MmdgError, match=f"a.txt, line 3: .*{message}"):
        read(tree, f"{ROW}\n\n{row}")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("", "`names` is missing"),
        ("names: bus, car", "Write a list"),
        ("names: {bus: 0}", "class numbers"),
        (NAMES + "nc: 3", "counts 3 classes but names 2"),
        (NAMES + "train: train/images", '"train/images", which is not in'),
        (NAMES + "train:", 'no split "train"'),
    ],
)
def test_bad_settings_are_named(tree, settings, message):
    with pytest.raises(MmdgError, match=f"data.yaml: .*{message}"):
        read(tree, ROW, settings)
