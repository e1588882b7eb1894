"""Prints the results as Markdown."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

_COLUMNS = ("Work", "Baseline", "Its time", "mmdg", "Ratio", "fast=False", "Target", "Peak MiB")


def print_results(results: dict[str, Any]) -> None:
    machine, rows = results["machine"], results["cases"].values()
    print(_hardware(machine))
    if results["scale"] < 1:
        print(f"The long cases ran at scale {results['scale']}, below the papers' sizes.")
    table = Table(*_COLUMNS, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*_cells(row))
    Console(width=250, markup=False).print(table)
    memory = "allocated on the GPU, for the cases that run there" if machine["gpu"] else "resident"
    clock = "CPU" if results["cpu_time"] else "wall"
    print(f"Medians of {clock} time. A baseline trains in mmdg's precision, with a fused optimizer.")
    print(f"Peak memory is {memory}: the baseline's / mmdg's.")
    for row in (row for row in rows if "share_of_product_rate" in row):
        print(
            f"{row['title']}: {row['sides']['baseline']['flops'] / 1e9:,.0f} GFLOP, at "
            f"{row['share_of_product_rate']:.0%} of the {row['sides']['mmdg']['precision']} matrix-product "
            "rate. FLOPs are those of plain layers, so Winograd convolutions can take this past 100%."
        )


def _hardware(machine: dict[str, Any]) -> str:
    rates = ", ".join(
        f"{rate / 1e9:,.0f} GFLOP/s in {name}" for name, rate in machine["flops_a_second"].items()
    )
    gpu = f"{machine['gpu']}; " if machine["gpu"] else ""
    return (
        f"{gpu}{machine['cpu']}, threads: {machine['threads']}; torch {machine['torch']}, "
        f"Python {machine['python']}. Matrix product: {rates}."
    )


def _cells(row: dict[str, Any]) -> list[str]:
    baseline, ours = row["sides"].get("baseline"), row["sides"]["mmdg"]
    ratios = [row["ratios"].get(name) for name in ("mmdg", "plain")]
    return [
        ", ".join(filter(None, [row["title"], ours["size"]])),
        ", ".join(filter(None, [row["against"], baseline["layout"]])) if baseline else "",
        _time(baseline) if baseline else "",
        _time(ours) + ("" if ours["precision"] == "fp32" else f" in {ours['precision']}"),
        *(f"{ratio:.2f}x" if ratio else "" for ratio in ratios),
        row["target"],
        " / ".join(f"{side['peak_bytes'] / 2**20:,.0f}" for side in (baseline, ours)) if baseline else "",
    ]


def _time(side: dict[str, Any]) -> str:
    seconds = side["median"]
    if side["images"]:
        return f"{side['images'] / seconds:.3g} images/s"
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.1f} ms"
