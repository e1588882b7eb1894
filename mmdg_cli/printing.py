"""Results as text. Names from users' files are never read as markup."""

from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from mmdg.jobs.adapt.plan import Plan
    from mmdg.jobs.check.findings import Check
    from mmdg.jobs.export import Export

console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)

_SHOWN = 5


def print_check(result: "Check") -> None:
    table = Table("Use", "Domain", "Images", "Published", "Empty", "Boxes")
    for domain in result.data.domains:
        labelled = domain.boxes is not None
        table.add_row(
            domain.role,
            domain.name,
            f"{domain.images:,}",
            f"{domain.published_images:,}" if domain.published_images else "",
            f"{domain.without_objects:,}" if labelled else "",
            ", ".join(f"{name} {count:,}" for name, count in domain.boxes.items())
            if domain.boxes is not None
            else "labels not read",
        )
    if not any(domain.published_images for domain in result.data.domains):
        del table.columns[3]
    if table.rows:
        console.print(table, soft_wrap=False)
    for finding in result.data.findings:
        count = f" ({len(finding.details):,})" if len(finding.details) > 1 else ""
        console.print(f"{'Problem' if finding.fatal else 'Note'}: {finding.title}{count}")
        for detail in finding.details[:_SHOWN]:
            console.print(f"  {detail}")
        if len(finding.details) > _SHOWN:
            console.print(f"  The rest are in {result.findings_file}")
    if not result.data.findings:
        console.print("Every image is readable, and none is in both a training and a test set.")
    if trial := result.trial:
        console.print(f"Training views: {trial.sheet}")
        console.print(
            f"On {trial.device}: {trial.iteration_seconds:.2f} s per iteration in the costliest phase."
        )
        console.print(f"Peak memory: {trial.peak_bytes / 2**30:.1f} GiB.")
        console.print(f"Expect {_duration(trial.run_seconds)} of training.")


def print_plan(plan: "Plan") -> None:
    config = plan.config
    for note in plan.notes:
        console.print(note)
    for warning in plan.warnings:
        console.print(f"Warning: {warning}")
    optimizer = config.optim_wrapper.optimizer
    images = config.train_dataloader.batch_size * config.optim_wrapper.get("accumulative_counts", 1)
    console.print(
        f"Method {plan.method}, {config.model.detector.type}: {plan.steps:,} steps of "
        f"{images} images, {optimizer.type} with a learning rate of {optimizer.lr:g}."
    )
    if plan.steps_done:
        console.print(f"{plan.steps_done:,} steps are done already.")
    print_check(plan.check)


def print_export(result: "Export") -> None:
    classes = f"{len(result.classes)} class{'es' if len(result.classes) > 1 else ''}"
    console.print(f"Wrote {result.config} and {result.weights}: the {result.network}, {classes}.")
    if result.is_hugging_face:
        console.print(
            f'It runs without mmdg, as `pipeline("object-detection", model={str(result.config.parent)!r})`.'
        )
        if result.needs:
            console.print(
                "For the pixels that were scored, decode your images with mmdg.datasets.read_image."
            )
    elif result.needs:
        console.print(f"It needs mmdg installed, for {', '.join(result.needs)}.")
    else:
        console.print("It runs in stock MMDetection, without mmdg.")
    if tiles := result.tiles:
        console.print(
            f"`mmdg predict` runs it on tiles of {tiles.size} px. Anywhere else, cut those yourself: it "
            "would shrink a whole image, and miss the small objects."
        )


def _duration(seconds: float) -> str:
    return f"{seconds / 3600:.1f} hours" if seconds > 7200 else f"{seconds / 60:.1f} minutes"
