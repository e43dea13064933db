"""The installed Python package, beside SciPy, PyAMG and CuPy, and beside C++."""

import sys
import tempfile
from pathlib import Path

from krait_bench.applications import folder_of
from krait_bench.runner import ROOT, Runner, output_of
from krait_bench.table import Cell, Table
from krait_bench.whole import TRUE_NORM, attempts, fastest

SCRIPT = ROOT / "benchmarks/peers/python_whole.py"
SOLVERS = {
    "krait": "Krait",
    "krait-cpu": "Krait on the CPU",
    "scipy": "SciPy",
    "pyamg": "PyAMG",
    "cupy": "CuPy",
}


def solves(runner: Runner) -> Table:
    rows: list[list[Cell]] = []
    for name, size in [("poisson_p2", 24), ("anisotropy", 450), ("reservoir", 45)]:
        with tempfile.TemporaryDirectory() as scratch:
            folder = folder_of(name, size, runner.systems or Path(scratch))
            best = [
                fastest(attempts([sys.executable, SCRIPT, folder, one]), 3e-8) for one in SOLVERS
            ]
        rows.append(
            [f"`{name}` {size}", *(attempt.seconds if attempt else None for attempt in best)]
        )
    columns = ["System", *(f"{label}, s" for label in SOLVERS.values())]
    return Table(columns, rows, f"{runner.gpu_name()}, and its host; the better of two passes.")


def overhead(runner: Runner) -> Table:
    with tempfile.TemporaryDirectory() as scratch:
        folder = folder_of("anisotropy", 4, runner.systems or Path(scratch))
        words = f"-solves 1000 -device cuda -ksp_type cg -pc_type jacobi {TRUE_NORM}".split()
        in_cpp = 1e6 * float(
            output_of([runner.build / "benchmarks/krait_many", "-system", folder, *words])
        )
        from_cupy = 1e6 * float(output_of([sys.executable, SCRIPT, folder, "overhead"]))
    columns = ["From C++, µs", "From CuPy, µs", "Difference, µs"]
    return Table(
        columns,
        [[in_cpp, from_cupy, from_cupy - in_cpp]],
        f"{runner.gpu_name()}; the median of 1000 solves.",
    )
