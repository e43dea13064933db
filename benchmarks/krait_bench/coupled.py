"""Coupled and indefinite systems beside PETSc's counts, and direct solves beside bare cuDSS."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from krait_bench.applications import SCHUR, command_for, folder_of
from krait_bench.runner import Runner, output_of
from krait_bench.table import Cell, Table

MASS = f"{SCHUR} -pc_fieldsplit_schur_precondition a11"
EXACT = f"{MASS} -fieldsplit_pc_type lu"


@dataclass(frozen=True)
class Case:
    system: str
    sizes: tuple[int, int]
    solver: str
    options: str
    with_pmat: bool
    reference: tuple[int, int]  # PETSc 3.18's iterations, or for helmholtz SciPy's


CASES = [
    Case("stokes", (6, 12), "Mass matrix, exact blocks", EXACT, True, (29, 27)),
    Case(
        "stokes",
        (6, 12),
        "Mass matrix; `hypre` with three smoothing steps, and `jacobi`",
        f"{MASS} -fieldsplit_0_pc_type hypre -fieldsplit_0_mg_levels_ksp_max_it 3 "
        "-fieldsplit_1_pc_type jacobi",
        True,
        (46, 47),
    ),
    Case(
        "oseen",
        (32, 96),
        "Mass matrix, exact blocks, restart 200",
        f"{EXACT} -ksp_gmres_restart 200",
        True,
        (210, 203),
    ),
    Case(
        "oseen",
        (32, 96),
        "`lsc`, exact blocks, restart 200",
        f"{SCHUR} -ksp_gmres_restart 200 -fieldsplit_0_pc_type lu -fieldsplit_1_pc_type lsc "
        "-fieldsplit_1_lsc_pc_type lu -fieldsplit_1_lsc_pc_factor_shift_type nonzero",
        False,
        (97, 186),
    ),
    Case("helmholtz", (100, 200), "`lu` of the shifted Laplacian", "-pc_type lu", True, (41, 72)),
]


def iterations(runner: Runner) -> Table:
    rows: list[list[Cell]] = []
    with tempfile.TemporaryDirectory() as scratch:
        for case in CASES:
            commands = [
                f"{command_for(case.system, size, runner.systems or Path(scratch), case.with_pmat)}"
                f" {case.options}"
                for size in case.sizes
            ]
            counts = [
                ", ".join(runner.once(command, ranks=ranks).counts_text for command in commands)
                for ranks in (1, 3)
            ]
            sizes, reference = (", ".join(map(str, pair)) for pair in (case.sizes, case.reference))
            rows.append([f"`{case.system}`", sizes, case.solver, *counts, reference])
    return Table(["System", "Sizes", "Solver", "One rank", "Three ranks", "Peer"], rows, "Seed 0.")


def beside_cudss(runner: Runner) -> Table:
    rows: list[list[Cell]] = []
    for name, size, kind in [("supg", 500, "lu"), ("rubber", 14, "cholesky")]:
        with tempfile.TemporaryDirectory() as scratch:
            system = folder_of(name, size, runner.systems or Path(scratch)) / "system.bin"
            line = output_of([runner.build / "benchmarks/direct", "-A", system, "-pc_type", kind])
        rows.append([f"`{name}` {size}", f"`{kind}`", *map(float, line.split())])
    columns = ["System", "Type", "First solve, s", "cuDSS, s", "New values, s", "cuDSS, s"]
    return Table(columns, rows, f"{runner.gpu_name()}; the best of three rounds.")
