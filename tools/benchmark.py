"""Times mmdg and a tuned baseline for each of its jobs, and prints medians, ratios and peak memory.

    python tools/benchmark.py [--quick] [--device cuda] [--only CASE ...] [--json FILE]

It uses random weights and generated images, and downloads nothing. Run it on an idle machine.
"""

import argparse
import json
import os
import sys
import tempfile
import traceback
from pathlib import Path

from benchmarks.cases import CASES
from benchmarks.children import in_child
from benchmarks.compare import compare
from benchmarks.table import print_results
from benchmarks.work import Setup

FORMAT = 1


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--only", nargs="+", choices=CASES, default=list(CASES), metavar="CASE", help=", ".join(CASES))
    add("--quick", action="store_true", help="fewer runs, and --scale 0.5")
    add("--scale", type=float, help="the long cases' image sides, as a share of the papers'; 0.1 to 1")
    add("--plain", action="store_true", help="time the training steps with fast=False too")
    add("--cpu-time", action="store_true", help="on a busy machine: one thread, and CPU time for wall time")
    add("--json", type=Path, metavar="FILE", help="also write every figure there")
    arguments = parser.parse_args()
    if arguments.scale is None:
        arguments.scale = 0.5 if arguments.quick else 1.0
    if not 0.1 <= arguments.scale <= 1:
        parser.error(f"--scale is {arguments.scale}. Give 0.1 to 1.")
    if arguments.cpu_time and arguments.device == "cuda":
        parser.error("--cpu-time says nothing about a GPU. Leave it out.")
    if arguments.json and (arguments.json.is_dir() or not os.access(arguments.json.parent, os.W_OK)):
        parser.error(f"{arguments.json} cannot be written. Name a file in a folder that exists.")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    if arguments.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # mmengine takes a GPU if it sees one
    rows, failed = {}, []
    with tempfile.TemporaryDirectory() as folder:
        setup = Setup(Path(folder), arguments.device, arguments.scale, arguments.quick, arguments.cpu_time)
        machine = in_child(setup, "machine.describe")
        if machine is None:
            sys.exit("torch sees no GPU. `mmdg doctor` shows the versions; --device cpu runs without one.")
        for name in dict.fromkeys(arguments.only):
            print(f"Timing {name}", file=sys.stderr, flush=True)
            try:
                rows[name] = compare(CASES[name], setup, machine, arguments.plain)
            except Exception:  # the other cases still count
                traceback.print_exc()
                failed.append(name)
    results = dict(format=FORMAT, machine=machine, scale=setup.scale, cpu_time=setup.cpu_time, cases=rows)
    print_results(results)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8")
    sys.exit(f"These cases failed: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
