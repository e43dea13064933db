"""Times OpenFOAM's pressure solves with Krait and with GAMG.

`benchmarks/run --from-json FILE` then writes the table into docs/openfoam.md.
"""

import argparse
import dataclasses
import json
import os
import sys
import time
from pathlib import Path

from krait_bench.openfoam.case import Case, OpenFoam
from krait_bench.openfoam.catalogue import RECIPES
from krait_bench.openfoam.table import TABLES, table_of
from krait_bench.openfoam.timing import PEERS, Timing, time_case
from krait_bench.runner import RunError


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m krait_bench.openfoam", description=__doc__)
    add = parser.add_argument
    add("names", nargs="+", choices=RECIPES, help="the cases")
    add("--openfoam", type=Path, required=True, help="the conda environment of OpenFOAM v2412")
    add("--adapter", type=Path, help="default: lib/libkraitFoam.so in that environment")
    add("--cases", type=Path, required=True, help="a folder to keep the meshed cases in")
    add("--ranks", type=int, default=1)
    add("--cpu", action="store_true", help="keep Krait to one CPU thread for each rank")
    add("--options", action="append", default=[], help="a further run of Krait, with these")
    add("--steps", type=int, help="in place of each case's own number")
    add("--seconds", type=float, default=3600, help="the limit for all the runs of a case")
    add("--out", type=Path, default=Path(), help="the folder for the logs and openfoam.json")
    return parser.parse_args()


def meshed(name: str, arguments: argparse.Namespace) -> Case:
    prefix = arguments.openfoam.absolute()
    foam = OpenFoam(prefix, (arguments.adapter or prefix / "lib/libkraitFoam.so").absolute())
    folder = arguments.cases.absolute() / f"{name}-{arguments.ranks}"
    if not folder.exists():
        unfinished = folder.with_suffix(f".{os.getpid()}")
        RECIPES[name].make(foam, unfinished, arguments.ranks)
        unfinished.rename(folder)
    return Case(foam, folder)


def time_solvers(name: str, arguments: argparse.Namespace) -> dict[str, Timing]:
    """A run that fails, or that the limit ends, is reported and left out."""
    case, recipe = meshed(name, arguments), RECIPES[name]
    variants = {f"Krait {text}": f'solver krait; options "{text}";' for text in arguments.options}
    deadline = time.monotonic() + arguments.seconds
    timings = {}
    for number, (solver, entries) in enumerate(
        ({"Krait": "solver krait;"} | PEERS | variants).items()
    ):
        seconds = max(0.1, deadline - time.monotonic())
        try:
            timing = time_case(
                case, recipe.pressure, entries, arguments.steps or recipe.steps, seconds
            )
        except RunError as error:
            print(f"{name}: left out {solver}: {error}", file=sys.stderr, flush=True)
            continue
        (arguments.out / f"{name}.{number}.log").write_text(timing.log)
        print(f"{name}, {solver}: {timing}", flush=True)
        timings[solver] = timing
    return timings


def main() -> int:
    arguments = parse_arguments()
    if arguments.cpu:
        os.environ.update(
            OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", KRAIT_OPTIONS="-device cpu"
        )
    arguments.out.mkdir(parents=True, exist_ok=True)
    usual_table, cpu_table = TABLES
    results = {}
    for name in arguments.names:
        results[name] = time_solvers(name, arguments)
        table = table_of(results, arguments.ranks)
        saved = {cpu_table if arguments.cpu else usual_table: dataclasses.asdict(table)}
        (arguments.out / "openfoam.json").write_text(json.dumps(saved, indent=1) + "\n")
    print(table.markdown())
    return 0 if all({"Krait", *PEERS} <= set(timings) for timings in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
