"""From a user's data and detector to a deployable model and a report."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import DiskFull, OutOfMemory
from ..jobs.adapt.control import train_control
from ..jobs.adapt.domains import Sets
from ..jobs.adapt.folder import RunFolder
from ..jobs.adapt.formats import absolute
from ..jobs.adapt.job import Job
from ..jobs.adapt.memory import SmallestBatch
from ..jobs.adapt.plan import Plan, keep_findings, make_plan, train_plan
from ..jobs.adapt.request import Request
from ..jobs.export import Export
from ..jobs.node import Node, on_node
from ..jobs.training import quick_collections
from ..runs import START
from .export import export
from .report import Report, report


@dataclass(frozen=True)
class Adaptation:
    plan: Plan
    checkpoint: Path
    """The one that was exported."""
    export: Export
    report: Report

    @property
    def kept_start(self) -> bool:
        """Whether no later model scored better, without labels, than the one that adaptation began with."""
        return self.checkpoint.name == START


def adapt(
    source: Sets,
    out: str | Path,
    *,
    target: Sets = None,
    target_labels: Sets = None,
    test: Mapping[str, str | Path] | None = None,
    roles: Mapping[str, str] | None = None,
    control: bool = True,
    config: str | Path | None = None,
    checkpoint: str | Path | None = None,
    model: str | Path | None = None,
    labeller: str | Path | None = None,
    classes: Sequence[str] = (),
    method: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    batch_size: int | None = None,
    lr: float | None = None,
    image_size: int | None = None,
    seed: int = 0,
    gpus: int | None = None,
    aliases: Mapping[str, str] | None = None,
    ignore_classes: Sequence[str] = (),
    wrong_size: str | None = None,
    box_frame: str | None = None,
    imports: Sequence[str] = (),
    announce: Callable[[Plan], object] | None = None,
) -> Adaptation:
    """``mmdg adapt``, with the same arguments. ``announce`` is called before training.

    ``source``, ``target`` and ``target_labels`` are each a path, a list of paths, or None.
    Nothing is written until every check has passed. The same call on the same ``out`` goes on with the run.
    Under torchrun or ``srun``, every rank calls it, and each gets the result.
    """
    arguments: dict[str, Any] = dict(locals(), test=test or {}, roles=roles or {}, aliases=aliases or {})
    del arguments["out"], arguments["announce"]

    def work(node: Node) -> Adaptation:
        arguments["gpus"] = node.ranks
        return _adapt(Request(**arguments), RunFolder(absolute(out)), node, announce)

    return on_node(work, gpus, absolute(out))


def _adapt(
    request: Request, folder: RunFolder, node: Node, announce: Callable[[Plan], object] | None
) -> Adaptation:
    try:
        job = Job(request, folder)
        with tempfile.TemporaryDirectory() as scratch:
            plan = make_plan(job, folder, Path(scratch))
            with folder.claimed(job.command, plan.text, job.unchanged, job.default):
                plan = keep_findings(plan, folder)
                if announce:
                    announce(plan)
                train_plan(plan, folder, job.detector, node)
                chosen = folder.result_checkpoint()
                with quick_collections():
                    exported = export(folder.config, chosen, folder.path / "export", overwrite=True)
                if job.request.has_control:
                    train_control(job, folder, plan.steps, Path(scratch), node)
                reported = report(folder.path, job.detector.start, chosen, roles=job.request.stated_roles)
                return Adaptation(plan, chosen, exported, reported)
    except DiskFull as error:
        raise DiskFull(error.fact, "Make room, then run the same command again.") from error
    except OutOfMemory as error:
        remedy = (
            "Lower --image-size" if isinstance(error, SmallestBatch) else "Lower --batch-size or --image-size"
        )
        again = ", and choose another --out." if folder.config.is_file() else "."
        raise OutOfMemory(error.fact, remedy + again) from error
