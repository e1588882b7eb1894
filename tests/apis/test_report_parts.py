import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from mmdg.analysis.figures import figure_style
from mmdg.analysis.image_sets import ImageSet
from mmdg.datasets.benchmarks import CityscapesDomain, PascalVocDomain
from mmdg.datasets.domain import DomainSpec
from mmdg.jobs.report import logs as log_files
from mmdg.jobs.report.comparison import Comparison
from mmdg.jobs.report.curves import charts
from mmdg.jobs.report.roles import role_of, trained_on
from mmdg.jobs.report.verdict import verdict

UP, DOWN, UNSURE = (20, (4, 15)), (40, (-15, -4)), (25, (-1, 11))
"""Another model's AP, and the interval of the change from there to a result of 30."""


def compared(before=None, control=None, after=30, role="target", name="night", bus=10, **facts):
    def scored(ap, bus=10):
        return {"AP": ap, "AP50": ap and 2 * ap, "classes": {"bus": {"AP": bus, "AP50": bus}}}

    def bounds(interval):
        return {"AP": interval, "classes": {"bus": {"AP": (0, 0)}}}

    others = {model: each for model, each in dict(before=before, control=control).items() if each}
    scores = {model: scored(ap, bus) for model, (ap, _) in others.items()} | {"after": scored(after, bus)}
    intervals = {model: bounds(each) for model, (_, each) in others.items()} | {"after": bounds((25, 35))}
    return Comparison(SimpleNamespace(name=name), {}, scores, intervals, role, **facts)


@pytest.mark.parametrize(
    ("comparison", "outcome", "words"),
    [
        (compared(UP, UP), "helped", "Adaptation helped on night (30.0 AP, against 20.0 for source-only"),
        (compared(None, UP), "helped", "(30.0 AP, against 20.0 for source-only training)."),
        (compared(UP, UNSURE), "no better than control", "was no better than source-only training on night"),
        (compared(UP, (29.96, (0.01, 0.2))), "no better than control", "was no better than source-only"),
        (compared(UNSURE, UP), "no better than start", "on night, but not the starting model"),
        (compared(UP, DOWN), "hurt", "Adaptation hurt on night"),
        (compared(DOWN, UP), "hurt", "Adaptation hurt on night"),
        (compared(None, UP, start_is_lost=True), "better than control", "its start could not be scored"),
        (compared((5, None), (5, None)), "too few images", "There are too few images to tell on night"),
        (compared(UP), "better than start", "which longer training alone may explain."),
        (compared(UP, start_is_control=True), "helped", "(30.0 AP, against 20.0 for the starting model)."),
        (compared(DOWN), "hurt", "The result is worse than the starting model on night"),
        (compared(UNSURE), "within interval", "does not clearly differ"),
        (compared((30, (-3, 3))), "within interval", "does not clearly differ"),
        (compared((30, (0, 0))), "no change", "scores the same"),
        (compared(), "not compared", "no other model to be compared with on night (30.0 AP)."),
        (compared(None, (0, (0.2, 0.6)), after=0.4), "failing", "The result fails on night"),
    ],
)
def test_the_verdict_is_one_sentence_that_follows_the_intervals(comparison, outcome, words):
    lead = str(verdict([comparison], True)[0])
    assert comparison.outcome() == outcome and words in lead and ". " not in lead
    assert ("helped" in lead) == (outcome == "helped")
    assert "control" in comparison.scores or comparison.start_is_control or "adaptation" not in lead.lower()


def test_several_targets_and_a_loss_on_the_source_share_the_one_sentence():
    sets = [compared(UP, UP), compared(UP, DOWN, name="fog"), compared(UP, UP, name="rain")]
    lead = verdict([*sets, compared(DOWN, DOWN, role="source", name="day")], False)[0]
    assert lead == (
        "hurt",
        "The method helped on night and rain; the method hurt on fog, "
        "and accuracy on the source (day) is lower.",
        "",
    )


@pytest.mark.parametrize(
    ("score", "words"), [(0, "result never finds bus."), (0.3, "almost never finds bus.")]
)
def test_a_class_that_no_model_finds_is_failing_and_not_unchanged(score, words):
    comparison = compared(UP, bus=score)
    assert comparison.outcome("bus") == "failing" and compared(UP).outcome("bus") == "no change"
    assert any(words in str(each) and "failing on night" in each.lead for each in verdict([comparison], True))


@pytest.mark.parametrize("adapts", [True, False])
@pytest.mark.parametrize("roles", [[], ["source"], ["other"], [None], ["source", "target"]])
def test_without_a_labelled_target_the_verdict_is_unverified(roles, adapts):
    findings = verdict([compared(UP, UP, role=role) for role in roles], adapts)
    assert ("unverified" in str(findings[0])) == ("target" not in roles)


@pytest.mark.parametrize("other", [UP, DOWN])
def test_a_set_without_a_role_is_scored_but_not_judged(other):
    comparison = compared(other, other, role=None)
    findings = verdict([comparison], True)
    text = " ".join(map(str, findings))
    assert "AP is 30.0 and AP50 is 60.0" in text and "--roles night=target" in text
    assert comparison.outcome() == "not compared" and {each.tone for each in findings} == {
        "unverified",
        "note",
    }


def test_a_target_set_without_boxes_verifies_nothing():
    assert verdict([compared(after=None, bus=None)], True)[0].tone == "unverified"


class Files(list):
    def __init__(self, location, paths, labelled=True, **protocol):
        super().__init__({"img_path": path} for path in paths)
        self.location, self.labelled, self.metainfo = Path(location), labelled, {"protocol": protocol}

    get_data_info = list.__getitem__


TRAINING = [
    ImageSet(DomainSpec("source"), Files("day", ["day/1.jpg", "both/1.jpg"], split="train"), dict),
    ImageSet(
        DomainSpec("target", "target", False),
        Files("night", ["night/2.jpg", "both/2.jpg"], False, split="train", fog=1),
        dict,
    ),
]


@pytest.mark.parametrize(
    ("name", "files", "role", "seen"),
    [
        ("target", Files("a.json", ["a/9.jpg"]), "target", 0),
        ("dark", Files("a.json", ["both/2.jpg"]), "target", 0),
        ("night", Files("a.json", ["day/1.jpg"]), "source", 1),
        ("night", Files("a.json", ["a/9.jpg"]), None, 0),
        ("dark", Files("a.json", ["night/9.jpg"]), None, 0),
        ("dark", Files("a.json", ["day/1.jpg", "a/9.jpg"]), None, 1),
        ("held_out", Files("day", ["a/9.jpg"], split="val"), None, 0),
    ],
)
def test_a_role_follows_from_a_domains_name_or_its_very_images_and_never_from_a_folder(
    name, files, role, seen
):
    assert role_of(ImageSet(DomainSpec(name), files), TRAINING) == role
    assert trained_on(ImageSet(DomainSpec(name), files), TRAINING) == seen


def test_a_shipped_benchmark_knows_its_domain():
    def images(kind, role=None, **protocol):
        dataset = object.__new__(kind)  # with no files
        dataset._metainfo = {"protocol": protocol}
        found = ImageSet(DomainSpec(role or "test", role or "source"), dataset, dict if role else None)
        vars(found)["paths"] = [f"{role}.jpg"]
        return found

    source, target = images(CityscapesDomain, "source", fog="none"), images(CityscapesDomain, "target", fog=1)
    tests = [images(CityscapesDomain, fog=fog, split="val") for fog in ("none", 1, 2)]
    assert [role_of(test, [source, target]) for test in tests] == ["source", "target", "other"]
    assert [role_of(test, [source]) for test in tests] == ["source", "target", "target"]
    assert role_of(tests[0], [TRAINING[0]]) is None
    voc = images(PascalVocDomain, "source", years="2007+2012")
    assert role_of(images(PascalVocDomain, years="2007"), [voc]) == "source"


def test_a_stated_role_goes_before_every_fact():
    assert (
        role_of(ImageSet(DomainSpec("night", "source", True, True), Files("a", ["night/2.jpg"])), TRAINING)
        == "source"
    )


def write_log(run, name, records, tail=""):
    folder = run / name / "vis_data"
    folder.mkdir(parents=True)
    (folder / "scalars.json").write_text("".join(json.dumps(each) + "\n" for each in records) + tail)
    (folder / "config.py").touch()
    return folder


def test_a_resumed_runs_logs_are_joined_and_those_of_testing_are_left_out(tmp_path):
    write_log(tmp_path, "1", [{"loss": 1, "step": n} for n in (10, 20, 30, 35)], tail='{"loss": 0.')
    resumed = write_log(tmp_path, "2", [{"loss": 2, "step": 30}, {"loss": float("nan"), "step": 40}])
    write_log(tmp_path, "3", [{"foggy/AP50": 50, "step": 0}])
    (tmp_path / "dumped_by_mim_test.py").touch()
    logs = log_files.training_logs(tmp_path)
    series = log_files.logged_series(logs)
    assert series["loss"] == {10: 1, 20: 1, 30: 2} and "foggy/AP50" not in series
    assert log_files.find_config(tmp_path, logs) == resumed / "config.py"


def test_charts_appear_where_there_are_values_and_hold_every_class():
    names = ["chance", "_a", "$\\x$", *"bcdefgh"]
    series = {f"pseudo_labels/{name}": {1: 0.0} for name in names} | {"fog/AP50": {1: 5}, "acc": {1: 90}}
    with figure_style():
        found = list(charts(series, "AP50"))
    assert [chart.title for chart in found] == ["Pseudo-labels"] * 2
    assert found[0].lines + found[1].lines == names
