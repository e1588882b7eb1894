"""`mmdg adapt` on two ranks, and on a device with little memory."""

import json
import multiprocessing
import os
import signal
import sys

import pytest
import torch
from mmengine.dist import get_rank, get_world_size

from mmdg import MmdgError
from mmdg.apis.adapt import adapt
from mmdg.compat import read_checkpoint
from mmdg.config import load_config
from mmdg.engine import DomainTrainLoop
from mmdg.jobs.adapt.memory import fit_memory
from mmdg.jobs.check.trial import Trial
from mmdg_cli import main

TORCHRUN, SLURM = ("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")
SPY = """
import os, pathlib
from mmengine.dist import get_rank, get_world_size
from mmdg.engine import DomainTrainLoop

def run_iter(self, batch, real=DomainTrainLoop.run_iter):
    real(self, batch)
    total = sum(weight.double().sum().item() for weight in self.runner.model.parameters())
    images = [sample.img_path for sample in batch["data_samples"]]
    with pathlib.Path(self.runner.work_dir, f"rank{get_rank()}of{get_world_size()}").open("a") as file:
        print(total, *images, file=file)

DomainTrainLoop.run_iter = run_iter
"""


@pytest.fixture(autouse=True)
def short_trial(monkeypatch):
    monkeypatch.setattr("mmdg.jobs.adapt.plan.TRIAL_STEPS", 1)
    monkeypatch.setattr("mmdg.jobs.adapt.control._TRIAL_STEPS", 1)


@pytest.fixture
def command(released, tmp_path, monkeypatch):
    def run(more):
        start = f"--config {released}/detector.py --checkpoint {released}/start.pth --steps 2"
        words = f"mmdg adapt --source {released}/day.json {start} --out {tmp_path}/run {more}"
        monkeypatch.setattr(sys, "argv", words.split())
        try:
            main()
        except SystemExit as stop:
            return stop.code

    return run


def test_two_ranks_train_the_method_and_the_control_on_other_images_to_one_result(
    command, released, tmp_path, monkeypatch, capfd
):
    (tmp_path / "rank_spy.py").write_text(SPY)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(DomainTrainLoop, "run_iter", DomainTrainLoop.run_iter)  # to undo the spy
    data = f"--target {released}/night --test target={released}/test.json"
    assert not command(f"{data} --gpus 2 --batch-size 4 --imports rank_spy")
    run, output = tmp_path / "run", capfd.readouterr().out
    assert output.count("The report:") == 1 and "so a step has 4." in output
    for folder, steps in [(run, 2), (run / "control", 6)]:
        ranks = [(folder / f"rank{rank}of2").read_text().splitlines() for rank in (0, 1)]
        assert len(ranks[0]) == steps
        for (weights, *images), (same, *others) in zip(
            *(map(str.split, each) for each in ranks), strict=True
        ):
            assert weights == same and images != others
    assert json.loads((run / "scores.json").read_text())["control"]
    assert "differs in --gpus" in command(f"{data} --batch-size 4 --imports rank_spy")


def launched(names, job):
    """What ``job`` gives on each of two forked ranks. None for one that exits with status 0 before that."""
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()

    def start(rank):
        os.environ.update(zip(names, (str(rank), "2"), strict=True))
        results.put((rank, job()))

    processes = [context.Process(target=start, args=(rank,), daemon=True) for rank in (0, 1)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(300)
    found = {rank: process.exitcode or None for rank, process in enumerate(processes)}
    while not results.empty():
        found.update([results.get()])
    return list(found.values())


@pytest.mark.parametrize(
    ("names", "rank", "fault", "message", "status"),
    [
        (TORCHRUN, 1, lambda: torch.empty(2**60), "too little memory for a batch", None),
        (TORCHRUN, 0, lambda: open("/no/such/file"), "/no/such/file: No such file", None),  # noqa: PTH123, SIM115
        (SLURM, 1, lambda: os.kill(os.getpid(), signal.SIGKILL), "Rank 1 was killed", -signal.SIGKILL),
    ],
)
def test_a_fault_on_one_rank_ends_both_with_one_message(
    command, monkeypatch, names, rank, fault, message, status
):
    def backward(self, batch, real=DomainTrainLoop._backward):
        return fault() if (get_rank(), get_world_size()) == (rank, 2) else real(self, batch)

    monkeypatch.setattr(DomainTrainLoop, "_backward", backward)
    first, second = launched(names, lambda: command("--method source --batch-size 2"))
    assert message in first and second == status


def test_a_mistake_is_told_once(command, monkeypatch):
    for words, message in [
        ("--batch-size 3", "multiple of 2"),
        ("--gpus 4", "started 2"),
        ("--target no", "no such"),
    ]:
        first, second = launched(TORCHRUN, lambda words=words: command(words))
        assert message in first and not second
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "1")
    first, second = launched(TORCHRUN, lambda: command(""))
    assert "several machines" in first and not second


def test_a_batch_that_does_not_fit_is_accumulated_and_a_resumed_run_keeps_it(released, tmp_path, monkeypatch):
    def backward(self, batch, real=DomainTrainLoop._backward):
        if len(batch["inputs"]) > room:
            raise torch.cuda.OutOfMemoryError
        return real(self, batch)

    def call():
        files = dict(config=released / "detector.py", checkpoint=released / "start.pth")
        return adapt(released / "day.json", run, test=dict(target=released / "test.json"), steps=2, **files)

    monkeypatch.setattr(DomainTrainLoop, "_backward", backward)
    monkeypatch.setattr("mmdg.apis.adapt.report", lambda *args, **options: None)
    run, room = tmp_path / "run", 0
    with pytest.raises(
        MmdgError, match=r"GPU has too little memory for a batch of 1\..*Lower --image-size\.$"
    ):
        call()
    room = 3
    assert "accumulates 2 batches of 2" in " ".join(call().plan.notes)
    for folder, batches in [(run, 4), (run / "control", 12)]:
        config = load_config(folder / "config.py")
        assert (config.train_dataloader.batch_size, config.train_cfg.max_iters) == (2, batches)
    whole, room = read_checkpoint(run / "iter_4.pth")["state_dict"], 99
    (run / "iter_4.pth").unlink()
    assert call().plan.steps_done == 1
    torch.testing.assert_close(read_checkpoint(run / "iter_4.pth")["state_dict"], whole, rtol=0, atol=0)


def test_a_batch_must_leave_a_quarter_of_the_gpu_free(released, monkeypatch):
    def composed(batches):
        config = load_config(released / "detector.py")
        domains, sampler = dict(source={}, target={}), dict(shares=dict(source=2, target=1))
        config.train_dataloader = dict(batch_size=9, batch_sampler=sampler, dataset=dict(domains=domains))
        config.batches = batches
        return config

    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.mem_get_info", lambda: (100, 500))  # others use the rest
    for needed, batches in [(70, 1), (80, 2), (200, 3), (240, 6), (590, 6)]:
        tried = lambda config: Trial("GPU", needed // config.batches, 1, 1, released)  # noqa: B023, E731
        assert fit_memory(composed, tried)[0] == batches
