"""One function for each recipe serves the command, the shipped configs and the sweeps."""

import pytest

import mmdg
from mmdg import MmdgError
from mmdg.apis.sweep import read_sweep
from mmdg.config import load_config
from mmdg.jobs.adapt.composing import compose
from mmdg.jobs.adapt.data import read_data
from mmdg.jobs.adapt.detector import Detector
from mmdg.jobs.adapt.formats import absolute
from mmdg.jobs.adapt.request import Choices
from mmdg.pretrained import ModelFiles
from mmdg.recipes import Budget, DetectorSpec, Domains, adapt

SHIPPED = {
    "source": "baselines/faster_rcnn_r18_source_pbc2bccd.py",
    "generalize": "recipes/faster_rcnn_r18_generalize_pbc2bccd.py",
    "adapt": "recipes/faster_rcnn_r18_adapt_pbc2bccd.py",
    "mad": "mad/faster_rcnn_r18_mad_pbc2bccd.py",
    "adaptive_teacher": "baselines/faster_rcnn_r18_adaptive-teacher_pbc2bccd.py",
    "sgat": "sgat/faster_rcnn_r18_sgat-restyle_pbc2bccd.py",
}


@pytest.fixture(scope="module")
def composed(released, tmp_path_factory):
    data, folder = (
        read_data(released / "day.json", released / "night", {}, None, {}),
        tmp_path_factory.mktemp("x"),
    )

    def config(method, device="cpu", batch_size=None, gpus=None, accumulation=1):
        path = mmdg.config_path(f"_base_/detectors/{device}.py")
        detector, choices = (
            Detector(ModelFiles(absolute(path)), folder),
            Choices(method, 600, batch_size, None, 0, None, gpus=gpus),
        )
        text = compose(detector, data, choices, path, device == "gpu", accumulation=accumulation).text
        (folder / "config.py").write_text(text)
        return load_config(folder / "config.py")

    return config


def training_of(config):
    """All that is not the detector, the files, the image size or the choice of a checkpoint."""
    loader = config.train_dataloader
    pipelines = {
        name: [{**step, "reference": None} for step in domain.pipeline if step.type != "Resize"]
        for name, domain in loader.dataset.domains.items()
    }
    hooks = [hook for hook in config.get("custom_hooks", ()) if "Selection" not in hook.type]
    return {**config.model, "detector": None}, hooks, pipelines, loader.batch_size, loader.batch_sampler


@pytest.mark.parametrize("method", SHIPPED)
def test_the_command_trains_what_the_shipped_config_does(composed, method):
    assert training_of(composed(method)) == training_of(load_config(mmdg.config_path(SHIPPED[method])))


def test_a_sweeps_recipe_is_the_shipped_configs_run_and_follows_the_length(tmp_path):
    (tmp_path / "sweep.yml").write_text(
        f"config: {SHIPPED['source']}\nrows:\n  File: {{config: {SHIPPED['adapt']}}}\n"
        "  Recipe: {recipe: adapt}\n"
        "  Short: {recipe: adapt, options: {train_cfg.max_iters: 100}}"
    )
    file, recipe, short = read_sweep(tmp_path / "sweep.yml")
    assert file.runs[0].key == recipe.runs[0].key
    assert (recipe.config.model.warmup_steps, short.config.model.warmup_steps) == (420, 70)


def test_revised_mad_has_the_same_settings_for_detectors_and_classifiers(composed):
    def generator(config):
        return [step for step in config.train_dataloader.dataset.domains.generated.pipeline if "form" in step]

    detection = composed("mad_revised")
    pacs = load_config(mmdg.config_path("classification/resnet18_mad-revised_pacs.py"))
    assert dict(detection.model.adversary, reversal=1.0) == pacs.model.adversary
    assert pacs.model.adversary.standardise and pacs.model.adversary.reverse_at == "features"
    assert generator(detection) == generator(pacs) and generator(pacs)[0].form == "coefficients"
    assert training_of(detection)[1] == pacs.custom_hooks == [dict(type="AdversaryHook")]


def test_a_recipe_is_not_applied_on_top_of_another_method():
    with pytest.raises(MmdgError, match="needs a config of source-only training"):
        mmdg.apply_recipe("adapt", load_config(mmdg.config_path(SHIPPED["mad"])).to_dict())


@pytest.mark.parametrize(
    ("images", "shares"), [(2, None), (4, dict(source=3, target=1)), (9, dict(source=2, target=1))]
)
def test_any_batch_size_is_divided_as_nearly_as_can_be(composed, images, shares):
    loader = composed("adapt", batch_size=images).train_dataloader
    assert (loader.batch_size, loader.batch_sampler.get("shares")) == (images, shares)


@pytest.mark.parametrize(
    ("method", "images", "batches"), [("source", 2, 2), ("generalize", 1, 4), ("adapt", 2, 4)]
)
def test_a_step_that_is_accumulated_keeps_its_schedule_and_rate(composed, method, images, batches):
    config = composed(method, "gpu", accumulation=batches)
    assert (config.train_dataloader.batch_size, config.optim_wrapper.accumulative_counts) == (images, batches)
    assert config.train_cfg.max_iters == 600 * batches
    assert config.optim_wrapper.optimizer.lr == 0.02 * 4 / 16
    assert config.model.get("warmup_steps", 0) == (420 if method == "adapt" else 0)


@pytest.mark.parametrize(
    ("device", "batch_size", "images", "rate"),
    [("gpu", None, 4, 0.02 * 8 / 16), ("gpu", 4, 2, 0.02 * 4 / 16), ("cpu", None, 4, None)],
)
def test_two_ranks_double_the_batch_and_raise_the_rate_unless_the_batch_is_given(
    composed, device, batch_size, images, rate
):
    config = composed("source", device, batch_size, gpus=2)
    rate = rate or composed("source").optim_wrapper.optimizer.lr * 2**0.5  # AdamW's
    assert config.train_dataloader.batch_size == images
    assert config.optim_wrapper.optimizer.lr == pytest.approx(rate, rel=0.01)


@pytest.mark.parametrize(
    ("trained", "trust", "ignores", "wanted"),
    [(False, 0, False, False), (True, 0, False, True), (False, 0.7, False, True), (True, 0.7, True, False)],
)
def test_the_mosaic_is_for_labels_that_are_good_from_the_start(trained, trust, ignores, wanted):
    detector = DetectorSpec(2, None, 0.8, 0.5, False, False, ignores)
    recipe = adapt(detector, Domains(dict(type="A"), dict(type="B"), trust), Budget(100, 4, trained))
    assert ("mosaic" in recipe.model) == wanted
