"""Set-up and solve of the application systems, by Krait and by PETSc, on one CPU thread."""

import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from krait_bench.applications import APPLICATIONS, GAMG, SCHUR, folder_of
from krait_bench.runner import Runner, environment_for
from krait_bench.table import Cell, Table

PATIENCE = 20  # seconds that one run of a program gets
TRUE_NORM = "-ksp_rtol 1e-8 -ksp_norm_type unpreconditioned"

BOOMER = "-pc_type hypre"
PMIS = (
    f"{BOOMER} -pc_hypre_boomeramg_coarsen_type PMIS -pc_hypre_boomeramg_interp_type ext+i "
    "-pc_hypre_boomeramg_P_max 4"
)
PETSC_AMG = [BOOMER, PMIS, f"{PMIS} -pc_hypre_boomeramg_agg_nl 1", "-pc_type gamg"]
LIGHTER = {  # as PETSc has its own, for the CPU
    "cg": [f"{GAMG} -mg_levels_ksp_max_it 1", "-ksp_type cg -pc_type icc"],
    "gmres": [
        "-pc_type air -pc_air_coarsen_type pmis -pc_air_lair_distance 1 "
        "-pc_air_strong_threshold 0.5 -pc_air_a_drop 0.01"
    ],
}
PETSC_SPLIT = (
    SCHUR.replace("-pc_fieldsplit_detect_saddle_point", "-pc_fieldsplit_type schur")
    + " -pc_fieldsplit_schur_precondition a11 -fieldsplit_0_ksp_type preonly"
    + " -fieldsplit_1_ksp_type preonly -fieldsplit_1_pc_type jacobi "
    + PMIS.replace("-pc_", "-fieldsplit_0_pc_")
)


@dataclass(frozen=True)
class Attempt:
    """A line that one of the programs in peers/ has printed."""

    seconds: float
    iterations: int
    residual: float
    label: str


def attempts(command: Sequence[str | Path], threads: int | None = None) -> list[Attempt]:
    """Those that it finishes in time. A peer may also fail, which it says, or not be installed."""
    try:
        output = subprocess.run(
            command, stdout=subprocess.PIPE, env=environment_for(threads), timeout=PATIENCE
        ).stdout
    except subprocess.TimeoutExpired as cut_short:
        output = cut_short.stdout or b""
    except FileNotFoundError:
        return []
    lines = (line.split(maxsplit=3) for line in output.decode().splitlines() if line[:1].isdigit())
    return [Attempt(float(s), int(n), float(r), label) for s, n, r, label in lines]


def fastest(tried: Sequence[Attempt], accuracy: float = float("inf")) -> Attempt | None:
    solved = [attempt for attempt in tried if attempt.residual <= accuracy]
    return min(solved, key=lambda attempt: attempt.seconds, default=None)


def by_krait(runner: Runner, folder: Path, options: str) -> list[Attempt]:
    program = runner.build / "benchmarks/krait_whole"
    words = f"{TRUE_NORM} {options} -device cpu".split()
    return attempts([program, "-system", folder, *words], 1)


def method_for(name: str) -> str:
    return "cg" if GAMG in APPLICATIONS[name].options else "gmres"


def by_petsc(runner: Runner, folder: Path, name: str) -> Iterator[Attempt]:
    method = f"-ksp_type {method_for(name)} {TRUE_NORM}"
    for options in [PETSC_SPLIT] if name == "stokes" else [*PETSC_AMG, "-pc_type ilu"]:
        words = f"{method} {options}".split()
        yield from attempts([runner.build / "benchmarks/petsc_whole", "-system", folder, *words], 1)


def accuracy_beside(ours: Attempt | None) -> float:
    """A peer must reach the tolerance, or Krait's residual where rounding forbids that."""
    return 3 * max(1e-8, ours.residual if ours else 0)


def row_of(name: str, ours: Attempt | None, peers: Sequence[Sequence[Attempt]]) -> list[Cell]:
    theirs = [fastest(tried, accuracy_beside(ours)) for tried in peers]
    best = fastest([attempt for attempt in theirs if attempt])
    cells: list[Cell] = [f"`{name}`"]
    for attempt in [ours, *theirs]:
        cells.append(attempt.seconds if attempt else None)
    return [*cells, best.seconds / ours.seconds if best and ours else None]


def on_cpu(runner: Runner) -> Table:
    rows = []
    for name, application in APPLICATIONS.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = folder_of(name, application.sizes[1], runner.systems or Path(scratch))
            ours = [
                attempt
                for options in {
                    application.options,
                    application.fastest_options,
                    *LIGHTER[method_for(name)],
                }
                for attempt in by_krait(runner, folder, f"{options} -passes 1")
            ]
            rows.append(row_of(name, fastest(ours, 3e-8), [list(by_petsc(runner, folder, name))]))
    device = runner.once("examples/ex19 -device cpu", threads=1).profile["device"]
    columns = ["System", "Krait, s", "PETSc, s", "Speed-up"]
    return Table(columns, rows, f"{device}; the best time of each.")
