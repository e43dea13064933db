"""Many right-hand sides, new values, and batches."""

import tempfile
from pathlib import Path

from krait_bench.applications import GAMG, folder_of
from krait_bench.runner import Runner, output_of
from krait_bench.table import Cell, Table

JACOBI = "-ksp_type cg -pc_type jacobi"
REPEATED = [
    ("poisson_p2", 24, JACOBI),
    ("poisson_p2", 24, GAMG),
    ("poisson_p2", 24, "-pc_type ilu"),
    ("poisson_p2", 63, JACOBI),
    ("poisson_p2", 63, GAMG),
    ("reservoir", 45, GAMG),
    ("reservoir", 126, GAMG),
    ("rubber", 10, GAMG),
]
BATCHES = [(4, 100_000), (8, 100_000), (30, 10_000)]


def pairs(runner: Runner, name: str, size: int, options: str) -> list[list[float]]:
    """The two times of each line that the program prints."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = folder_of(name, size, runner.systems or Path(scratch))
        words = f"-device cuda -ksp_norm_type unpreconditioned {options}".split()
        output = output_of([runner.build / "benchmarks/krait_many", "-system", folder, *words])
    return [[float(word) for word in line.split()[:2]] for line in output.splitlines()]


def repeated(runner: Runner) -> Table:
    rows: list[list[Cell]] = []
    for name, size, options in REPEATED:
        (together, apart), (renewed, alone) = pairs(runner, name, size, options)
        times = [together, apart, together / apart, renewed, alone]
        rows.append([f"`{name}` {size}", f"`{options}`", *times])
    columns = ["System", "Options", "16 together, s", "16 apart, s", "Ratio"]
    columns += ["New values and a solve, s", "A solve, s"]
    return Table(columns, rows, f"{runner.gpu_name()}; the better of two passes.")


def batches(runner: Runner) -> Table:
    rows: list[list[Cell]] = []
    for size, count in BATCHES:
        for method in ("cg", "bcgs", "gmres"):
            options = f"-batch {count} -ksp_type {method} -pc_type jacobi"
            [(together, apart)] = pairs(runner, "anisotropy", size, options)
            microseconds = [1e6 * together / count, 1e6 * apart / count]
            rows.append([(size - 1) ** 2, count, f"`{method}`", *microseconds])
    columns = ["Rows", "Systems", "Method", "µs a system", "µs by `LinearSolver`"]
    return Table(columns, rows, f"{runner.gpu_name()}; the better of two passes.")
