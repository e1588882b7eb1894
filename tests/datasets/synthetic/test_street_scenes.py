import cv2
import numpy as np
import pytest

from mmdg.datasets.synthetic import write_street_scenes
from mmdg.datasets.synthetic.canvas import FARTHEST, Canvas, place
from mmdg.datasets.synthetic.mesh import Mesh, block
from mmdg.datasets.synthetic.scenery import add_fog
from mmdg.datasets.synthetic.street import street_scene
from mmdg.errors import MmdgError


def contents(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*.png")}


@pytest.mark.parametrize("size", [(256, 128), (33, 32), (601, 201)])
def test_the_tree_has_the_layout_of_cityscapes(tmp_path, size):
    calls = []
    write_street_scenes(tmp_path, 2, 1, size, fog=(0.005, 0.02), on_image=lambda: calls.append(1))
    assert (len(calls), len(contents(tmp_path))) == (3, 12)
    stem = "val/generated/generated_000001_000000"
    ids = cv2.imread(str(tmp_path / f"gtFine/{stem}_gtFine_instanceIds.png"), cv2.IMREAD_UNCHANGED)
    assert (ids.dtype, ids.shape) == (np.uint16, size[::-1])
    names = [f"leftImg8bit_foggy/{stem}_leftImg8bit_foggy_beta_{beta}.png" for beta in ("0.005", "0.02")]
    clear, light, dense = (
        cv2.imread(str(tmp_path / n)) for n in [f"leftImg8bit/{stem}_leftImg8bit.png", *names]
    )
    assert clear.shape == dense.shape == (*size[::-1], 3)
    assert clear.std() > light.std() > dense.std()


def test_scenes_differ_and_depend_on_seed_split_and_number_alone(tmp_path):
    for name, train, seed in [("a", 3, 0), ("b", 1, 0), ("c", 1, 1)]:
        write_street_scenes(tmp_path / name, train, 1, seed=seed)
    a, b, c = (contents(tmp_path / name) for name in "abc")
    assert b.items() < a.items()
    assert len({*a.values(), *c.values()}) == len(a) + len(c)


def test_a_second_run_replaces_the_first_and_spares_real_data(tmp_path):
    write_street_scenes(tmp_path, 2, 1)
    write_street_scenes(tmp_path, 1, 0)
    assert len(contents(tmp_path)) == 3
    (tmp_path / "gtFine" / "val" / "lindau_000000_000019_gtFine_instanceIds.png").write_bytes(b"real")
    before = contents(tmp_path)
    with pytest.raises(MmdgError, match="lindau"):
        write_street_scenes(tmp_path, 1, 1, seed=1)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("size", [(16, 8), (128, 256), (20000, 10000)])
def test_impossible_sizes_are_refused(tmp_path, size):
    with pytest.raises(MmdgError, match=f"{size[0]} x {size[1]}"):
        write_street_scenes(tmp_path, 1, 1, size)


def test_objects_are_large_enough_and_visible_through_dense_fog():
    labels = set()
    for seed in range(40):
        scene = street_scene(np.random.default_rng(seed), (256, 128))
        instances = np.unique(scene.ids[scene.ids >= 1000]).tolist()
        assert 3 <= len(instances) <= 8
        for instance in instances:
            mask = scene.ids == instance
            _, _, width, height = cv2.boundingRect(mask.astype(np.uint8))
            assert width >= 10 and height >= (18 if instance // 1000 == 24 else 10)
            assert 0.1 < np.exp(-0.02 * np.median(scene.depth[mask])) < 0.7
            labels.add(instance // 1000)
    assert labels == {24, 26, 28}


def test_fog_follows_the_optical_model():
    rng = np.random.default_rng(0)
    image, depth = rng.integers(0, 256, (8, 9, 3), np.uint8), rng.uniform(0, 300, (8, 9))
    air, transmission = rng.uniform(190, 230, (8, 9, 3)), np.exp(-0.01 * depth)[..., None]
    expected = image * transmission + air * (1 - transmission)
    np.testing.assert_allclose(add_fog(image, depth, air, 0.01), expected, atol=0.501)


def test_depth_is_that_of_the_point_that_a_pixel_shows():
    canvas = Canvas((512, 256), np.array([1, 2, 0]), np.array([0.5, 0.5]), np.zeros(3))
    canvas.add_surface(0)
    house = place(Mesh(block("main", (4, 5, 10))), dict(main=(9, 9, 9)), x=-6, z=20)
    canvas.paint(house, canvas.add_surface(11, depth=15, wall_x=-4))
    # On the ground, on the wall along the street, on the wall that faces us, and in the sky.
    points = np.array([(2, 0, 8), (-4, 3, 21), (-6, 1, 15), (0, 50, FARTHEST)])
    x, y = canvas.project(points).astype(int).T
    np.testing.assert_allclose(canvas.depth()[y, x], points[:, 2], rtol=0.02)
    assert canvas.ids()[y, x].tolist() == [0, 11, 11, 0]
