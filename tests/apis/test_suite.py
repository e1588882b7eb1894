"""Methods x shifts x seeds: the cells' configs, the controls, the held-back part and the standings."""

import csv
import json
import shutil
from types import SimpleNamespace

import pytest
from mmdet.registry import DATASETS

from mmdg import MmdgError
from mmdg.apis.sweep import RunStore, SuiteRuns, read_suite, read_sweep, summarize_suite, write_suite_tables
from mmdg.compat import read_checkpoint
from mmdg.config import load_config
from mmdg.files import write_json, write_text
from mmdg.jobs.adapt.folder import RunFolder
from mmdg.jobs.adapt.job import Job
from mmdg.jobs.adapt.request import Request
from mmdg.jobs.sweep import worker
from mmdg.jobs.sweep.suite.shifts import TargetLabels, request_of
from mmdg.jobs.sweep.suite.timing import matched_steps
from mmdg.runs import Selection, WorkFolder
from mmdg_cli import app
from support import same, state

DUSK = "dusk: {source: day.json, target: night.json, test: test.json}"
DAWN = "dawn: {source: test.json, target: {type: CocoDomain, ann_file: day.json}, test: night.json}"
ROWS = "Plain: {control: source, like: A}, Oracle: {control: oracle, like: A}, A: {method: adapt}"


@pytest.fixture
def suite_of(released, tmp_path, monkeypatch):
    monkeypatch.setenv("MMDG_DATA", str(released))

    def read(rows=ROWS, shifts=DUSK, steps=60, **options):
        start = f"config: {released}/detector.py\ncheckpoint: {released}/start.pth\nsteps: {steps}"
        write_text(tmp_path / "s.yml", f"{start}\nshifts: {{{shifts}}}\nrows: {{{rows}}}")
        return SuiteRuns(
            read_suite(tmp_path / "s.yml", **options), RunStore(tmp_path / "out"), lambda _: None
        )

    return read


@pytest.fixture
def pretended(monkeypatch):
    """Training takes 90 s and gives the score that is here under the run's name. A trial expects 30 s."""
    scores, trials = {}, []

    def train(runs, store, *_):
        for run in runs:
            score = scores.get(run.name, 0) + run.seed
            domain = dict(protocol={}, images=4, classes={"WBC": {"AP": score}}, AP=score)
            domains = dict.fromkeys(run.values["test_dataloader"]["dataset"]["domains"], domain)
            result = dict(format=1, scores=dict(domains=domains), seconds=90, cpu_seconds=90)
            write_json(
                store.folder(run) / "result.json", result | dict(threads=1, device="cpu", checkpoint="a.pth")
            )
            write_text(store.folder(run) / "config.py", run.text)

    monkeypatch.setattr("mmdg.jobs.sweep.suite.training.train_runs", train)
    monkeypatch.setattr(
        "mmdg.jobs.sweep.suite.timing.trial", lambda *_: trials.append(1) or SimpleNamespace(run_seconds=30)
    )
    return SimpleNamespace(scores=scores, trials=trials)


def files_of(dataset):
    built = DATASETS.build({key: each for key, each in dataset.items() if key not in ("role", "pipeline")})
    return {built.get_data_info(index)["img_path"] for index in range(len(built))}


def domains_of(run, part="train"):
    return run.values[f"{part}_dataloader"]["dataset"]["domains"]


def test_a_cell_is_the_commands_config_and_its_controls_get_its_detector_and_time(
    suite_of, pretended, released, tmp_path
):
    changed = ROWS.replace("adapt}", "adapt, options: {model.detector.test_cfg.rcnn.max_per_img: 5}}")
    method, plain, oracle = suite_of(changed).train()
    files = dict(config=released / "detector.py", checkpoint=released / "start.pth", steps=60)
    request = Request(
        released / "day.json", released / "night.json", {"target": released / "test.json"}, **files
    )
    write_text(tmp_path / "command.py", Job(request, RunFolder(tmp_path / "run")).compose().text)
    command = load_config(tmp_path / "command.py", {"model.detector.test_cfg.rcnn.max_per_img": 5})
    for part in (
        "model",
        "custom_hooks",
        "train_dataloader",
        "optim_wrapper",
        "param_scheduler",
        "load_from",
    ):
        assert method.values[part] == command[part], part

    for control, folder in [(plain, "day"), (oracle, "night")]:
        assert control.values["model"] == dict(type="SingleNetworkDetector", detector=command.model.detector)
        assert control.values["train_cfg"]["max_iters"] == 180
        (domain,) = domains_of(control).values()
        assert files_of(domain) == set(map(str, (released / folder).iterdir())) and "labelled" not in domain
    assert {run.key for run in suite_of(changed).train()} == {method.key, plain.key, oracle.key}
    assert len(pretended.trials) == 2


def test_shares_their_mean_and_the_worst_case(suite_of, pretended, tmp_path):
    scores = dict(
        dusk_Plain=10, dusk_Oracle=30, dusk_A=24, dusk_B=8, dawn_Plain=20, dawn_Oracle=60, dawn_A=29
    )
    pretended.scores.update(scores)
    rows = ROWS.replace("adapt}", "adapt, seeds: [0, 2]}") + ", B: {method: mad}, =C: {image_size: 32}"
    runs = suite_of(rows, f"{DUSK}, {DAWN}")
    runs.train(["Plain", "Oracle", "A"]), runs.train(["B", "=C"], ["dusk"])
    standings = summarize_suite(runs)
    page, table, _ = (path.read_text("utf-8-sig") for path in write_suite_tables(standings, tmp_path))
    assert "| A | 75 | 25 | 50 | 25 | Plain |" in page
    assert "| B | -10 | - | -10 (1 of 2 shifts) | -10 (1 of 2 shifts) | Plain |" in page
    assert "| =C | - | - | - | - | - |" in page  # its detector sees other images than the controls'
    assert "| A | 25.0 ± 1.4 (24.0, 26.0) | 30.0 ± 1.4 (29.0, 31.0) | +10.0 |" in page
    assert "| Oracle | 1.5 min | 1.5 min |" in page and "Not begun on dawn: B; =C." in page
    lines = [line[:4] for line in csv.reader(table.splitlines())]
    assert ["A", "", "mean share", "50.0"] in lines and ["'=C", "dusk", "target/AP", "0.0"] in lines

    standings.line("Oracle", "dawn").results[0]["scores"]["domains"]["target"]["AP"] = 20.5
    standings.line("Oracle", "dawn").results[0]["seconds"] = 45
    page = write_suite_tables(standings, tmp_path)[0].read_text("utf-8")
    assert "| A | 75 | n/a | 75 (1 of 2 shifts) |" in page and "by over a quarter on dawn." in page


def test_no_row_trains_on_what_is_held_back_and_no_test_split_is_opened(suite_of, pretended, released):
    shift = "dawn: {source: night.json, target: day.json, test: absent.json, source_test: absent.json}"
    method, _, oracle = suite_of(shifts=shift, held_back=True).train()
    assert list(domains_of(method, "test")) == ["target"]
    held, everything = files_of(domains_of(method, "test")["target"]), set(map(str, released.glob("day/*")))
    assert held == set(sorted(everything)[3::4])
    restyle = next(step for step in domains_of(method)["source"]["pipeline"] if step["type"] == "Restyle")
    for dataset in (domains_of(method)["target"], restyle["reference"], domains_of(oracle)["source"]):
        assert files_of(dataset) == everything - held


def test_a_run_scores_the_model_chosen_without_labels_and_its_key_ignores_places(
    suite_of, pretended, released, tmp_path, monkeypatch
):
    shift = DUSK.replace("}", ", classes: [RBC, WBC, Platelets]}")  # so the start must be written anew
    runs = suite_of("A: {}, Plain: {control: source, like: A, steps: 50}", shift, steps=2)
    run, plain = runs.train()
    assert (
        matched_steps(run, dict(seconds=1, threads=1)) == 6 and plain.values["train_cfg"]["max_iters"] == 50
    )
    folder, models = runs.store.folder(run), []
    write_text(folder / "config.py", run.text)
    monkeypatch.setattr(WorkFolder, "selection", lambda _: Selection("start.pth"))
    monkeypatch.setattr(worker._Stopwatch, "before_test", lambda _, runner: models.append(runner.model))
    worker.execute(folder)
    result = json.loads((folder / "result.json").read_text())
    assert result["checkpoint"] == "start.pth" and result["scores"]["domains"]["target"]["AP"] > 5
    assert same(state(models[0].deployed), read_checkpoint(run.values["load_from"])["state_dict"])

    for name in ("day", "night", "test"):
        shutil.copytree(released / name, tmp_path / "data" / name)
        shutil.copy(released / f"{name}.json", tmp_path / "data")
    monkeypatch.chdir(tmp_path), monkeypatch.setenv("MMDG_DATA", "data")
    assert SuiteRuns(runs.suite, RunStore("elsewhere")).train(["A"])[0].key == run.key


def test_target_labels_are_drawn_by_the_seed_and_never_held_back(suite_of, pretended, released):
    shift = "dawn: {source: night.json, target: day.json, test: absent.json}"
    rows = "A: {target_labels: 3, seeds: [0, 1]}, B: {target_labels: 2, method: source, use_source: false}"
    first, tuned, second = suite_of(rows, shift, held_back=True).train()
    drawn = [files_of(domains_of(run)["target_labels"]) for run in (first, second, tuned)]
    assert [len(each) for each in drawn] == [3, 3, 2] and drawn[0] != drawn[1] and drawn[2] < drawn[0]
    assert not set().union(*drawn) & files_of(domains_of(first, "test")["target"])
    assert list(domains_of(tuned)) == ["target_labels"] and (first.seed, second.seed) == (0, 1)


def test_a_row_starts_from_another_rows_result_of_its_own_seed(suite_of, pretended, released, monkeypatch):
    monkeypatch.setattr("mmdg.jobs.sweep.suite.cells.read_checkpoint", lambda path: saved(path))

    def saved(path):
        start = read_checkpoint(released / "start.pth")
        start["state_dict"]["roi_head.bbox_head.fc_cls.bias"][0] = "seed1" in str(path)
        return start

    pretended.scores.update(dusk_Plain=10, dusk_Oracle=31, dusk_Free=16)
    rows = ROWS.replace("like: A}", "like: A, seeds: [0, 1, 2]}", 1)
    runs = suite_of(rows + ", Free: {start: Plain, use_source: false, seeds: [0, 1]}")
    trained = runs.train(["Free"])
    assert [(run.name, run.seed) for run in trained] == [
        ("dusk_A", 0), ("dusk_Plain", 0), ("dusk_Plain", 1), ("dusk_Free", 0), ("dusk_Free", 1)
    ]  # fmt: skip
    for run in trained[3:]:
        assert list(domains_of(run)) == ["target"] and run.values["model"]["supervised"] is False
        assert (
            read_checkpoint(run.values["load_from"])["state_dict"]["roi_head.bbox_head.fc_cls.bias"][0]
            == run.seed
        )
    runs.train(["Oracle"])
    assert summarize_suite(runs).shares("Free").mean == pytest.approx(100 * (16.5 - 10.5) / (31 - 10.5))


def test_what_is_held_back_is_the_same_images_with_and_without_their_labels(released, tmp_path):
    box = dict(value=dict(x=10, y=10, width=50, height=50, rectanglelabels=["WBC"]))
    paths = sorted(map(str, released.glob("day/*")))
    tasks = [
        dict(data=dict(image=path), annotations=[dict(result=[box])] * (n > 1))
        for n, path in enumerate(paths)
    ]
    write_json(tmp_path / "tasks.json", tasks)
    labels = TargetLabels(dict(target=str(tmp_path / "tasks.json")), held_back=True)
    held = files_of(labels.reader(labels.held))
    assert len(held) == 2 and files_of(labels.unlabelled() | dict(labelled=False)) == set(paths) - held


def test_minutes_become_steps_once(suite_of, pretended):
    (run,), (again,) = (suite_of("A: {method: source, minutes: 1}").train() for _ in range(2))
    assert run.values["train_cfg"]["max_iters"] == 2 * 200 and again.key == run.key
    assert len(pretended.trials) == 1


def test_a_control_is_timed_by_a_real_trial(suite_of, pretended, monkeypatch):
    (run,) = suite_of("A: {method: source}").train()
    monkeypatch.undo()
    assert matched_steps(run, dict(seconds=1e4, threads=1)) > 600


@pytest.mark.parametrize(
    ("rows", "shifts", "message"),
    [
        ("A: {metod: mad}", DUSK, 'unknown key "metod". Did you mean "method"'),
        ("A: {steps: many}", DUSK, "`steps` of row .A. must be a whole number"),
        ("A: {steps: 1}", DUSK, "steps must be 2 or more"),
        ("A: {options: {train_cfg.max_iters: 5}}", DUSK, "Use `steps`"),
        ("A: {}, B: {control: source}", DUSK, 'row "B" has no `like`'),
        ("A: {}, B: {control: source, like: B}", DUSK, "must name the row of a method"),
        (f"{ROWS}, B: {{control: source, like: A}}", DUSK, "also the source control"),
        ("A: {start: B}", DUSK, "`start` must name a row"),
        ("A: {}, B: {start: A, seeds: [1]}", DUSK, 'its start "A" has no seed 1'),
        ("A: {}, B: {start: A, model: small}", DUSK, "`start` gives it a detector"),
        ("A: {target_labels: 2}, B: {control: source, like: A}", DUSK, "controls of a row without"),
        ("A: {target_labels: 7}", DUSK, "has 6 images to train on"),
        ("A: {}", "dusk: {source: day.json, target: night}", 'shift "dusk" has no `test`'),
        ("A: {}", DUSK.replace("test.json", "night.json"), '"A" on "dusk": 6 images would be both trained'),
        ("A: {}", DUSK.replace("day.json", "{root: day}"), "needs a `type`"),
        (ROWS, DUSK.replace("night.json", "nowhere"), "no such file"),
    ],
)
def test_mistakes_are_refused_before_training(suite_of, rows, shifts, message, tmp_path):
    with pytest.raises(MmdgError, match=message):
        suite_of(rows, shifts).train()
    assert not list(tmp_path.glob("out/runs/[!.]*"))


def test_the_shipped_suite_gives_cocos_names_only_to_rows_that_know_them(tmp_path):
    suite = read_suite("configs/sweeps/suite.yml")
    aliased = [
        name
        for name, row in suite.rows.items()
        if hasattr(row, "arguments") and request_of(suite.shifts["carla2real"], row, False).aliases
    ]
    assert aliased == ["Adapt with DETR's labels", "DETR adapted"]
    assert list(suite.controls) == ["Adapt", "Generalize", "DETR adapted"]
    other = read_suite("configs/sweeps/suite_inputs.yml")
    assert other.shifts == suite.shifts and all(
        other.rows[row] == suite.rows[row] for row in list(suite.rows)[:3]
    )
    with pytest.raises(MmdgError, match="read_suite"):
        read_sweep("configs/sweeps/suite.yml")
    with pytest.raises(SystemExit, match="0"):
        app(["sweep", "configs/sweeps/suite.yml", "--tables-only", "--held-back", "--out", str(tmp_path)])
    assert "Not begun on clear2fog: any row." in (tmp_path / "tables/suite-held-back.md").read_text("utf-8")
