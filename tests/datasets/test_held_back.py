from PIL import Image

from mmdg.datasets.held_back import HeldBackDomains


def test_a_quarter_of_every_class_is_held_back_and_the_rest_has_the_others(tmp_path):
    for name in ("cat", "dog"):
        (tmp_path / name).mkdir()
        for number in range(4):
            Image.new("RGB", (8, 8)).save(tmp_path / name / f"{number}.png")
    domains = {name: dict(type="ClassFolderDomain", root=tmp_path) for name in ("photo", "sketch")}
    held, rest = (
        {part.get_data_info(index)["relative_path"] for index in range(len(part))}
        for part in (HeldBackDomains(domains, "photo", rest) for rest in (False, True))
    )
    assert held == {"cat/0.png", "dog/0.png"} and len(rest) == 6 and not held & rest
