import csv
import json
import os

import numpy as np
import pytest
import torch
from mmdet.registry import DATASETS
from PIL import Image

from mmdg.apis.translate import translate
from mmdg.datasets.images import list_images, read_image
from mmdg.errors import MmdgError
from mmdg.models.translators import CycleGAN

RED = 51


def write_checkpoint(path, shift):
    """Adds ``shift`` to red, and takes it away in reverse."""
    torch.manual_seed(0)
    model = CycleGAN(dict(type="LightGenerator", width=1, num_blocks=0), dict(width=1), crop_size=4)
    model.generators["target"].correction.bias.data[0] = shift / 127.5
    model.generators["source"].correction.bias.data[0] = -shift / 127.5
    torch.save(dict(state_dict=model.state_dict()), path)
    return path


def write_image(path, size=(30, 21), level=100, **options):
    """Grey, with a lighter top left quarter."""
    picture = Image.new("RGB", size, (level,) * 3)
    picture.paste((180,) * 3, (0, 0, size[0] // 2, size[1] // 2))
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, **options)


def table(result):
    with result.tables[0].open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def checkpoint(tmp_path):
    return write_checkpoint(tmp_path / "red.pth", RED)


@pytest.fixture
def source(tmp_path):
    for name in "abcde":
        write_image(tmp_path / "source" / f"{name}.png")
    return tmp_path / "source"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_copies_keep_name_format_and_size_and_are_upright(source, checkpoint, out):
    sizes = {
        "deep/é b.JPG": (37, 53),
        "one.bmp": (1, 1),
        "wide.jpeg": (2048, 1024),
        "w.webp": (33, 9),
        "t.tif": (3, 2),
    }
    for name, size in sizes.items():
        write_image(source / name, size)
    turned = Image.Exif()
    turned[0x0112] = 6
    write_image(source / "phone.jpg", (40, 24), exif=turned)

    result = translate(source, checkpoint, out)

    names = [path.relative_to(source) for path in list_images(source)]
    assert [path.relative_to(out) for path in list_images(out)] == names
    for name in names:
        with Image.open(source / name) as original, Image.open(out / name) as copy:
            assert copy.format == original.format and 0x0112 not in copy.getexif()
        before, after = read_image(source / name), read_image(out / name)
        assert after.shape == before.shape
        assert np.abs(after - (before + np.array([0, 0, RED]))).mean() < 1.5
    assert (result.written, result.kept, result.flagged, len(table(result))) == (11, 0, [], 11)
    assert read_image(result.sheets[0]).std() > 0
    assert json.loads((out / ".mmdg-translation.json").read_text())["format"] == 1


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_reverse(source, checkpoint, out, precision):
    translate(source, checkpoint, out, reverse=True, precision=precision)
    assert read_image(out / "a.png")[-1, -1].tolist() == [100, 100, 100 - RED]


def test_a_second_run_redoes_only_what_changed(source, checkpoint, out):
    write_image(source / "same size.bmp")
    translate(source, checkpoint, out)
    stamp = (source / "same size.bmp").stat()
    write_image(source / "same size.bmp", level=20)
    os.utime(source / "same size.bmp", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    (out / "a.png").unlink()
    (out / "b.png").write_bytes(b"cut")
    untouched = (out / "c.png").stat().st_ino

    result = translate(source, checkpoint.rename(checkpoint.with_name("moved.pth")), out)

    assert (result.written, result.kept) == (3, 3)
    assert read_image(out / "same size.bmp")[-1, -1].tolist() == [20, 20, 20 + RED]
    assert (out / "c.png").stat().st_ino == untouched


def test_a_full_disk_leaves_whole_files_and_the_next_run_goes_on(source, checkpoint, out, monkeypatch):
    save = Image.Image.save

    def save_until_full(picture, path, *args, **options):
        if len(list_images(out)) == 2:
            path.write_bytes(b"half")
            raise OSError(28, "No space left on device")
        save(picture, path, *args, **options)

    with monkeypatch.context() as patch, pytest.raises(MmdgError, match="No space"):
        patch.setattr(Image.Image, "save", save_until_full)
        translate(source, checkpoint, out, workers=1)
    assert [read_image(path).shape for path in list_images(out)] == [(21, 30, 3)] * 2
    result = translate(source, checkpoint, out)
    assert (result.written, result.kept) == (3, 2)


def test_nothing_is_mixed_into_a_folder_of_copies(tmp_path, source, checkpoint, out):
    translate(source, checkpoint, out)
    before = (out / "a.png").read_bytes()
    with pytest.raises(MmdgError, match="other weights"):
        translate(source, write_checkpoint(tmp_path / "other.pth", 10), out)
    with pytest.raises(MmdgError, match="other direction"):
        translate(source, checkpoint, out, reverse=True)
    write_image(tmp_path / "second" / "a.png", level=0)
    with pytest.raises(MmdgError, match="would replace it"):
        translate(tmp_path / "second", checkpoint, out)
    (out / ".mmdg-translation.json").write_text('{"format": 2}')
    with pytest.raises(MmdgError, match="newer mmdg"):
        translate(source, checkpoint, out)
    assert (out / "a.png").read_bytes() == before


def test_wrong_places_are_refused_before_anything_is_written(tmp_path, source, checkpoint, out):
    write_image(tmp_path / "photos" / "mine.png")
    (tmp_path / "link").symlink_to(source)
    (tmp_path / "empty").mkdir()
    files = set(tmp_path.rglob("*"))
    for start, end, message in [
        (source, tmp_path / "photos", "did not write"),
        (source, source, "overlaps"),
        (source, tmp_path / "link" / "styled", "overlaps"),
        (source, checkpoint, "is a file"),
        (source, None, "give `out`"),
        (tmp_path / "empty", out, "no images"),
        (tmp_path / "absent", out, "neither a folder"),
    ]:
        with pytest.raises(MmdgError, match=message):
            translate(start, checkpoint, end)
    with pytest.raises(MmdgError, match="cannot be used"):
        translate(source, checkpoint, out, device="abacus")
    assert set(tmp_path.rglob("*")) == files


def test_unreadable_images_are_named_and_the_rest_translated(source, checkpoint, out):
    (source / "b.png").write_bytes((source / "b.png").read_bytes()[:60])
    result = translate(source, checkpoint, out)
    assert result.written == 4 and not (out / "b.png").exists()
    assert len(result.unreadable) == 1 and "b.png" in result.unreadable[0]


def test_ranks_share_the_images_and_the_table(source, checkpoint, out, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    results = []
    for rank in "10":
        monkeypatch.setenv("RANK", rank)
        results.append(translate(source, checkpoint, out))
    assert [(result.written, result.kept) for result in results] == [(2, 0), (3, 0)]
    assert len(table(results[-1])) == len(list_images(out)) == 5


def test_file_names_stay_text_in_the_table(tmp_path, checkpoint, out):
    write_image(tmp_path / "odd" / '=1+1,"x".png')
    assert table(translate(tmp_path / "odd", checkpoint, out))[0]["image"] == './=1+1,"x".png'


def labelled_set(root, out):
    """Two boxes, of which the first holds an object that differs from its background only in red."""
    picture = Image.new("RGB", (64, 48), (250, 100, 100))
    picture.paste((130, 100, 100), (8, 8, 20, 20))
    picture.paste((250, 200, 0), (40, 20, 56, 40))
    (root / "day").mkdir(parents=True)
    picture.save(root / "day" / "a.png")
    boxes = enumerate([[8, 8, 12, 12], [40, 20, 16, 20]])
    labels = dict(
        images=[dict(id=1, file_name="day/a.png", width=64, height=48)],
        annotations=[dict(id=number, image_id=1, category_id=1, bbox=box) for number, box in boxes],
        categories=[dict(id=1, name="thing")],
    )
    (root / "labels.json").write_text(json.dumps(labels))
    return dict(
        type="CocoDomain", ann_file=str(root / "labels.json"), images=str(root), translations=str(out)
    )


def write_config(path, **domains):
    path.write_text(f"train_dataloader = {dict(dataset=dict(type='DomainMix', domains=domains))!r}")
    return path


def test_a_config_gives_the_folder_and_the_boxes(tmp_path, checkpoint, out):
    member = labelled_set(tmp_path / "coco", out)
    config = write_config(
        tmp_path / "c.py", source=member, target=dict(type="ImageFolderDomain", root="absent")
    )

    result = translate(config, checkpoint)
    assert (result.folders, result.flagged) == ([out], [])
    assert DATASETS.build(member).get_data_info(0)["img_path"] == str(out / "day" / "a.png")

    result = translate(config, write_checkpoint(tmp_path / "saturate.pth", 255), tmp_path / "erased")
    assert result.flagged == [tmp_path / "erased" / "day" / "a.png"]
    assert [table(result)[0][key] for key in ("flagged", "x1", "y1", "x2", "y2")] == [
        "1",
        "8",
        "8",
        "20",
        "20",
    ]

    with pytest.raises(MmdgError, match="overlaps"):
        translate(config, checkpoint, tmp_path / "coco" / "styled")


def test_several_data_sets_of_a_config(tmp_path, checkpoint, out):
    first, second = (
        labelled_set(tmp_path / "first", out),
        labelled_set(tmp_path / "second", tmp_path / "out2"),
    )
    config = write_config(tmp_path / "c.py", first=first, again=first, second=second)
    result = translate(config, checkpoint)
    assert (result.folders, result.written, result.kept) == ([out, tmp_path / "out2"], 2, 0)
    with pytest.raises(MmdgError, match="would both be copied"):
        translate(config, checkpoint, tmp_path / "both")
    with pytest.raises(MmdgError, match="has `translations`"):
        translate(write_config(tmp_path / "none.py", first={**first, "translations": None}), checkpoint)
