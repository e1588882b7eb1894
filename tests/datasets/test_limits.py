import os

import pytest

from mmdg.errors import MmdgError


@pytest.mark.parametrize(
    ("form", "name", "limit"),
    [
        ("coco", "labels.json", 4 << 30),
        ("voc", "Annotations/a.xml", 32 << 20),
        ("yolo", "labels/a.txt", 32 << 20),
        ("yolo", "data.yaml", 1 << 20),
    ],
)
def test_a_file_past_its_limit_is_refused_unread(tree, form, name, limit):
    config = tree.write(form, [tree.Picture("a.jpg")])
    os.truncate(tree.root / name, limit + 1)  # sparse
    with pytest.raises(MmdgError, match=f"{name}: .* more than the limit"):
        tree.build(config)


def test_xml_entities_are_not_expanded(tree):
    config = tree.write("voc", [tree.Picture("a.jpg", [("&e;", 1, 1, 9, 9)])])
    (file,) = tree.label_files()
    body = file.read_text()
    for definition in ['"car"', f'SYSTEM "{tree.text("name.txt", "car").as_uri()}"']:
        file.write_text(f"<!DOCTYPE annotation [<!ENTITY e {definition}>]>{body}")
        with pytest.raises(MmdgError, match=r"a\.xml: XML entities"):
            tree.build(config)


def test_yaml_tags_and_nested_aliases_do_nothing(tree):
    config = tree.write("yolo", [tree.Picture("a.jpg")])
    lines = [
        "train: images",
        f"download: !!python/object/apply:os.mkdir ['{tree.root}/made']",
        "a0: &a0 {x: 1}",
    ]
    lines += [f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}" for n in range(1, 60)]
    tree.text("data.yaml", "\n".join([*lines, "names: [car]"]))
    assert len(tree.build(config)) == 1
    assert not (tree.root / "made").exists()
    tree.text("data.yaml", "\n".join([*lines, "names: [*a59]"]))
    with pytest.raises(MmdgError, match="`names`"):
        tree.build(config)


@pytest.mark.parametrize(("form", "name"), [("coco", "labels.json"), ("yolo", "data.yaml")])
@pytest.mark.parametrize(
    "content",
    [b"[" * 3000, b"", b"[1]", "names: [é]".encode("cp1252")],
    ids=["deep", "empty", "list", "cp1252"],
)
def test_a_file_of_another_kind_is_named(tree, form, name, content):
    config = tree.write(form, [tree.Picture("a.jpg")])
    tree.text(name, content)
    with pytest.raises(MmdgError, match=name):
        tree.build(config)
