"""Measures tables, saves them as JSON, and writes them into the manual."""

import argparse
import dataclasses
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from krait_bench import (
    applications,
    auto_targets,
    beside_splu,
    cavity,
    coupled,
    dense,
    from_jax,
    from_python,
    kernels,
    many,
    many_ranks,
    multigrid,
    peers,
    plugin,
    solve_times,
    whole,
    wide,
    workloads,
)
from krait_bench.eigenvalues import tables as eigenvalues
from krait_bench.interfaces import table as interfaces
from krait_bench.runner import ROOT, Petsc, RunError, Runner, names_of
from krait_bench.steps import flow
from krait_bench.steps import tables as steps
from krait_bench.steps.sequences.catalogue import NAMES, STANDARD
from krait_bench.table import Table, write_into

PAGES = [*sorted(ROOT.glob("docs/*.md")), ROOT / "benchmarks/README.md"]

ON_GPU: dict[str, Callable[[Runner], Table]] = {
    "peers": solve_times.corpus,
    "finite-element-times": solve_times.finite_elements,
    "eigenvalues": eigenvalues.on_gpu,
    "time-steps": steps.beside_peers,
    "tiny-solve": steps.tiny_solve,
    "host-steps": steps.from_host,
    "shared-gpu": many_ranks.on_one_gpu,
    "workloads": workloads.measure,
    "sizes": cavity.sizes,
    "methods": cavity.methods,
    "kernels": kernels.on_gpu,
    "products": peers.products,
    "solves": peers.solves,
    "geometric": multigrid.geometric,
    "algebraic": multigrid.algebraic,
    "new-values": multigrid.new_values,
    "application-times": applications.times,
    "direct": coupled.beside_cudss,
    "repeated": many.repeated,
    "batches": many.batches,
    "wide": wide.measure,
    "python": from_python.solves,
    "python-overhead": from_python.overhead,
    "jax": from_jax.topology,
    "mixed": dense.mixed,
    "dense": dense.beside_libraries,
    "routines": dense.routines,
    "interfaces-gpu": interfaces.on_gpu,
    "plug-in": plugin.beside_petsc,
}
ON_CPU: dict[str, Callable[[Runner], Table]] = {
    "applications": applications.iterations,
    "coupled": coupled.iterations,
    "finite-elements": auto_targets.iterations,
    "petsc": peers.petsc,
    "petsc-applications": whole.on_cpu,
    "eigenvalues-cpu": eigenvalues.on_cpu,
    "flow": flow.beside_flow,
    "interfaces": interfaces.on_cpu,
    "splu": beside_splu.measure,
    "threads": kernels.on_cpu,
    "ranks": cavity.ranks,
    "rank-iterations": many_ranks.iterations,
    "traffic": many_ranks.traffic,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    add = parser.add_argument
    add("tables", nargs="*", help=f"of {', '.join(ON_GPU | ON_CPU)}; default: all that can run")
    add("--rounds", type=int, default=3, help="runs of each program, of which the median counts")
    add("--matrices", type=Path, help="a folder of Matrix Market files, for the products")
    add("--systems", type=Path, help="a folder to keep the application systems in")
    add("--only", nargs="+", default=[], help="the systems of a table: NAME or NAME-SIZE")
    add("--seed", type=int, default=0, help="the seed of the tables that take --only")
    add("--ranks", type=int, default=1, help="the ranks that solve the systems of finite-elements")
    add("--hypre", type=Path, help="the folder in which hypre's GPU build is installed")
    add("--amgx", type=Path, help="the folder in which AMGX is installed")
    add("--sequences", nargs="+", default=STANDARD, help=f"the rows of time-steps: {NAMES}")
    add("--recorded", nargs="+", default=[], help="recordings to add to those rows")
    add("--flow", type=Path, default="flow", help="OPM Flow's program")
    add("--deck", type=Path, help="the input of OPM Flow, for the table named flow")
    add("--petsc", type=Path, help="the folder in which a PETSc with CUDA is installed")
    add("--petsc-source", type=Path, help="the source tree of that PETSc, for its tutorials")
    add("--plug-in", type=Path, help="a libkrait_petsc.so for that PETSc")
    add("--json", type=Path, help="default: benchmarks.json in the build folder")
    add("--from-json", type=Path, help="measure nothing, and write the tables of this file")
    add("--build", type=Path, default=ROOT / "build", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(ON_GPU | ON_CPU):
        parser.error(f"there is no table named {min(unknown)}")
    cases = [*auto_targets.CASES, *solve_times.FINITE_ELEMENTS, *solve_times.CORPUS]
    cases += [*eigenvalues.LARGE, *eigenvalues.MIDDLE]
    known = {word for case in cases for word in names_of(*case)}
    if unknown := set(arguments.only) - known:
        parser.error(f"no table has the system {min(unknown)}, only {', '.join(sorted(known))}")
    for name, least in [("rounds", 1), ("ranks", 1), ("seed", 0)]:
        if getattr(arguments, name) < least:
            parser.error(f"--{name} must be at least {least}")
    return arguments


def publish(name: str, table: Table) -> None:
    write_into(PAGES, name, table)
    if name == "peers":
        from krait_bench.picture import draw_peers  # only this table needs Matplotlib

        draw_peers(table, ROOT / "docs/peers.png")


def main() -> int:
    arguments = parse_arguments()
    if arguments.from_json:
        for name, table in json.loads(arguments.from_json.read_text()).items():
            publish(name, Table(**table))
        return 0

    runner = Runner(
        arguments.build.absolute(), arguments.rounds, arguments.matrices, arguments.systems
    )
    runner.peers = {"amgx": arguments.amgx, "hypre": arguments.hypre}
    runner.flow, runner.deck = arguments.flow, arguments.deck
    runner.sequences = arguments.sequences + arguments.recorded
    runner.only, runner.seed, runner.ranks = arguments.only, arguments.seed, arguments.ranks
    if arguments.petsc and arguments.petsc_source and arguments.plug_in:
        runner.petsc = Petsc(arguments.petsc, arguments.petsc_source, arguments.plug_in)
    names = arguments.tables or list(ON_GPU | ON_CPU if runner.has_gpu() else ON_CPU)
    path = arguments.json or arguments.build / "benchmarks.json"
    results, status = {}, 0

    def save(name: str, table: Table) -> None:
        results[name] = dataclasses.asdict(table)
        path.write_text(json.dumps(results, indent=1) + "\n")

    for name in names:
        runner.save = partial(save, name)
        try:
            table = (ON_GPU | ON_CPU)[name](runner)
        except RunError as error:
            print(f"benchmarks/run: left out {name}: {error}", file=sys.stderr)
            status = 1
            continue
        print(table.markdown(), flush=True)
        save(name, table)
        publish(name, table)
    return status


if __name__ == "__main__":
    sys.exit(main())
