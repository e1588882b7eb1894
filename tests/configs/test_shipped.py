"""Every config and sweep file that ships, found by its place."""

import copy
import json
import re
from functools import cache
from pathlib import Path

import pytest
import torch
import yaml
from mmdet.registry import DATASETS, MODELS
from mmengine import Config

import mmdg
from mmdg.apis.sweep import read_sweep
from mmdg.config import load_config
from mmdg.settings import nested_dicts
from support import detector_config, log_of, make_runner, run
from trees import shrunk, write_benchmarks

ROOT = Path(__file__).parents[2] / "configs"
CONFIGS = sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("[!_]*/*.py"))
SWEEPS = sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("sweeps/*.yml"))
SWEEPS = [name for name in SWEEPS if "/suite" not in name]  # whose configs follow from their data
# Those of detectors on the papers' benchmarks. MAD's Table 4 is about classifiers.
PAPERS = [name for name in CONFIGS if re.search("_(city|voc)[^_]*$", name) and "cyclegan" not in name]
PAPERS += [name for name in SWEEPS if re.match("sweeps/(sgat_|mad_(?!table4))", name)]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("papers") / "\\data's root"
    write_benchmarks(root)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MMDG_DATA", str(root))
        yield root


@pytest.fixture(scope="module")
def configs_in(data):
    """The configs of a sweep file by row, or a config by its name."""

    @cache
    def read(name):
        if name in SWEEPS:
            return {row.name: row.config for row in read_sweep(ROOT / name)}
        return {name: load_config(mmdg.config_path(name))}

    return read


@pytest.fixture(scope="module")
def is_new():
    """True the first time that it sees a value, so that what many files share is tried once."""
    seen = set()
    return lambda *value: repr(value) not in seen and not seen.add(repr(value))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    tiny = detector_config()

    def make(config):
        config = Config(copy.deepcopy(dict(config.items())))
        classes = config.model.detector.roi_head.bbox_head.num_classes
        config.model.detector = copy.deepcopy(tiny)
        config.model.detector.roi_head.bbox_head.num_classes = classes
        config.val_cfg = config.val_dataloader = config.val_evaluator = config.default_hooks.checkpoint = None
        return shrunk(config, tmp_path_factory.mktemp("run"))

    return make


@pytest.mark.parametrize("name", CONFIGS + SWEEPS)
def test_every_config_and_row_builds_and_picks_no_checkpoint_by_its_score(name, configs_in, data, is_new):
    for config in configs_in(name).values():
        if is_new("model", config.model):
            with torch.device("meta"):
                model = MODELS.build(config.model)
            assert any(parameter.requires_grad for parameter in model.parameters())
        assert "save_best" not in config.default_hooks.checkpoint
        loaders = [config.train_dataloader, config.get("test_dataloader")]
        roots = [part["root"] for part in nested_dicts(loaders) if "root" in part]
        assert "folders" in name or all(root.startswith(str(data)) for root in roots)


def method_of(config):
    """What a config does, whatever its detector, its data and its numbers."""
    domains = config.train_dataloader.dataset.domains
    steps = {name: [step.type for step in part.pipeline] for name, part in domains.items() if part}
    return re.sub(r"\d[\d.]*", "", repr({**config.model, "detector": None})), steps


def test_every_data_set_of_the_papers_is_read(configs_in, small):
    configs = [small(config) for name in PAPERS for config in configs_in(name).values()]
    loaders = (loader for config in configs for loader in (config.train_dataloader, config.test_dataloader))
    for dataset in {repr(loader.dataset): loader.dataset for loader in loaders}.values():
        assert "missing" not in DATASETS.build(dataset).metainfo


def test_every_method_of_the_papers_takes_finite_steps(configs_in, small):
    methods = {repr(method_of(config)): config for name in PAPERS for config in configs_in(name).values()}
    for config in map(small, methods.values()):
        config.train_cfg.max_iters = 2
        if config.model.get("warmup_steps"):
            config.model.warmup_steps = 1
        assert steps_taken(config) == [True, True]


def steps_taken(config):
    taken = []
    run(config, after=lambda runner, _: taken.append(runner.train_loop.stepped))
    return taken


def test_table_1_trains_each_row_on_its_own_source_alone(configs_in):
    names = {"Cityscapes": "city", "Foggy": "foggy", "BDD100K": "bdd100k"}
    for row, config in configs_in("sweeps/mad_table1.yml").items():
        chosen = {part["name"] for part in nested_dicts(config.train_dataloader) if "choices" in part}
        assert chosen == {names[row.split(",")[0]]}, row


def test_table_3_scores_cars_alone(configs_in):
    domains = DATASETS.build(configs_in("sweeps/mad_table3.yml")["MAD"].test_dataloader.dataset).domains
    assert [name for name, each in domains.items() if each.metainfo["scored_classes"] != ("car",)] == ["city"]


def test_one_test_run_scores_every_target_on_its_shared_classes_and_names_the_absent(configs_in, small):
    [config] = map(small, configs_in("mad/faster_rcnn_vgg16_mad_city2foggy.py").values())
    config.merge_from_dict({"test_dataloader.dataset.domains.foggy.root": config.work_dir})
    runner = make_runner(config)
    runner.test()
    scores = json.loads(Path(runner.log_dir, "scores.json").read_text())
    scored = {
        domain: (found["images"], " ".join(name for name, each in found["classes"].items() if each["boxes"]))
        for domain, found in scores["domains"].items()
    }
    assert scored == {
        "city": (1, scored["city"][1]),
        "rain": (36, scored["city"][1]),
        "bdd100k": (5, "person rider car truck bus train motor bike"),
        "voc": (10, "person car bus train motor bike"),
        "sim10k": (2, "car"),
        "kitti": (3, "person car truck"),
    }
    assert list(scores["missing"]) == ["foggy"]
    assert '"foggy" will not be scored' in log_of(runner)


@pytest.mark.parametrize("folder", sorted({name.split("/")[0] for name in CONFIGS}))
def test_a_folders_metafile_lists_its_configs(folder):
    models = yaml.safe_load((ROOT / folder / "metafile.yml").read_text())["Models"]
    listed = sorted(model["Config"].removeprefix("configs/") for model in models)
    assert listed == [name for name in CONFIGS if name.startswith(f"{folder}/")]
    assert (ROOT / folder / "README.md").is_file()
