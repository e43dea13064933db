"""Times the pressure solves of a case, by OpenFOAM's own profiler."""

import re
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from krait_bench.openfoam.case import Case, solves_in
from krait_bench.runner import RunError

PEERS = {
    "GAMG, Gauss-Seidel": "solver GAMG; smoother GaussSeidel;",
    "GAMG, DIC": "solver GAMG; smoother DIC;",
    "GAMG, DIC and Gauss-Seidel": "solver GAMG; smoother DICGaussSeidel;",
    "PCG with GAMG": "solver PCG; preconditioner { preconditioner GAMG; smoother DIC; "
    "nVcycles 1; tolerance 1e-3; relTol 0; }",
}


@dataclass
class Timing:
    cells: int
    iterations: float  # the mean of a solve
    later_solve: float  # the mean seconds of a solve, in the second half of the run
    all_solves: float
    whole_run: float
    log: str

    def __str__(self) -> str:
        return (
            f"{self.iterations:.1f} iterations, {1e3 * self.later_solve:.2f} ms a later solve, "
            f"{self.all_solves:.2f} s for all solves, {self.whole_run:.2f} s for the whole run"
        )


def profiled(file: Path, field: str) -> tuple[int, float]:
    """The calls and the seconds so far, from the making of each solver to its end."""
    entry = (
        rf'\sid\s+(\d+);\s+parentId\s+(\d+);\s+description\s+"lduMatrix::solver\.{field}";'
        r"\s+calls\s+(\d+);\s+totalTime\s+(\S+);"
    )
    found = re.findall(entry, file.read_text())
    numbers = {number for number, *_ in found}
    # As a preconditioner, GAMG has an entry of the same name within its solver's.
    outer = [(calls, seconds) for _, parent, calls, seconds in found if parent not in numbers]
    return sum(int(calls) for calls, _ in outer), sum(float(seconds) for _, seconds in outer)


def solves_of_rank(folder: Path, field: str) -> tuple[float, float]:
    """The seconds of a later solve, and of all solves."""
    profiles = sorted(profiled(file, field) for file in folder.glob("*/uniform/profiling"))
    if len(profiles) != 2:
        raise RunError("the case has converged before its last step")
    (early_calls, early_seconds), (calls, seconds) = profiles
    return (seconds - early_seconds) / (calls - early_calls), seconds


def cells_in(folder: Path) -> int:
    with (folder / "constant/polyMesh/owner").open("rb") as owners:
        return int(re.findall(rb"nCells:\s*(\d+)", owners.read(2000))[0])


def run_for(case: Case, steps: int) -> None:
    """The profile is written with the fields, halfway and at the end."""
    control = (case.folder / "system/controlDict").read_text()
    step = float(re.findall(r"deltaT\s+(\S+);", control)[-1])
    half = max(1, steps // 2)
    case.add(
        "system/controlDict",
        f"endTime {2 * half * step}; writeControl timeStep; writeInterval {half};"
        "writeFormat binary; runTimeModifiable no; profiling { active yes; }",
    )


def time_case(meshed: Case, field: str, solver: str, steps: int, seconds: float | None) -> Timing:
    """Runs a copy of the case, with `solver` among the pressure's entries in fvSolution."""
    with tempfile.TemporaryDirectory() as scratch:
        case = meshed.copy(Path(scratch) / "case")
        case.set_solver(field, solver)
        run_for(case, steps)
        start = time.perf_counter()
        log = case.run_application(seconds)
        whole_run = time.perf_counter() - start

        later, every = zip(*(solves_of_rank(part, field) for part in case.parts), strict=True)
        return Timing(
            cells=sum(map(cells_in, case.parts)),
            iterations=statistics.fmean(solve.iterations for solve in solves_in(log, field)),
            later_solve=statistics.fmean(later),
            all_solves=statistics.fmean(every),
            whole_run=whole_run,
            log=log,
        )
