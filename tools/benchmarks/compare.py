"""Runs the sides of a case in turn."""

from typing import Any

from .cases import Case
from .children import in_child
from .work import Setup


def compare(case: Case, setup: Setup, machine: dict[str, Any], plain: bool) -> dict[str, Any]:
    """Each side's figures, and how many times as fast as the baseline each of mmdg's is."""

    def run(side: str, **options: Any) -> dict[str, Any]:
        return in_child(setup, "measure.measure", case, side, options)

    sides = {"mmdg": run("ours")}
    same = {"precision": sides["mmdg"]["precision"]} if case.trains else {}
    baseline = run("baseline", **same) if case.baseline else None
    if case.trains and plain:
        sides["plain"] = run("ours", fast=False, **same)
    row: dict[str, Any] = dict(title=case.title, against=case.baseline, target=case.target, ratios={})
    if baseline:
        row["ratios"] = {name: baseline["median"] / side["median"] for name, side in sides.items()}
        sides["baseline"] = baseline
        if flops := baseline["flops"]:
            rate = machine["flops_a_second"][sides["mmdg"]["precision"]]
            row["share_of_product_rate"] = flops / sides["mmdg"]["median"] / rate
    return row | {"sides": sides}
