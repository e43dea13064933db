"""Set-up and solve of the application systems, by Krait and by each peer that is installed."""

import importlib.util
import itertools
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from krait_bench.applications import APPLICATIONS, GAMG, SCHUR, folder_of
from krait_bench.runner import ROOT, Runner, environment_for
from krait_bench.table import Cell, Table

PATIENCE = 20  # seconds that one run of a program gets
MOST_ROWS_TO_FACTOR = 600_000  # beyond which the analysis alone takes many seconds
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


def by_krait(runner: Runner, folder: Path, options: str, threads: int | None) -> list[Attempt]:
    program = runner.build / "benchmarks/krait_whole"
    device = "cpu" if threads else "cuda"
    words = f"{TRUE_NORM} {options} -device {device}".split()
    return attempts([program, "-system", folder, *words], threads)


def method_for(name: str) -> str:
    return "cg" if GAMG in APPLICATIONS[name].options else "gmres"


def by_hypre(runner: Runner, folder: Path, name: str) -> list[Attempt]:
    """The first of the settings runs twice, so that none pays for first use."""
    settings = list(itertools.product((18, 16), (0, 1), (0.25, 0.5, 0.7)))
    words = " ".join(f"{theta} {levels} {kind}" for kind, levels, theta in settings[:1] + settings)
    program = runner.build / "benchmarks/hypre_whole"
    return attempts([program, "-system", folder, "-method", method_for(name), "-settings", words])


def by_cudss(runner: Runner, folder: Path, name: str) -> list[Attempt]:
    """Through Krait, which the table named direct shows to cost the same."""
    with (folder / "system.bin").open("rb") as file:
        if int.from_bytes(file.read(8)[4:]) > MOST_ROWS_TO_FACTOR:
            return []
    kind = "cholesky" if method_for(name) == "cg" else "lu"
    options = f"-passes 1 -ksp_type preonly -pc_type {kind} -pc_factor_mat_solver_type cudss"
    return by_krait(runner, folder, f"{options} -ksp_norm_type none", None)


def by_cupy(folder: Path, name: str) -> list[Attempt]:
    if not importlib.util.find_spec("cupy"):
        return []
    script = ROOT / "benchmarks/peers/cupy_whole.py"
    return attempts([sys.executable, script, folder, method_for(name)])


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


def on_gpu(runner: Runner) -> Table:
    rows = []
    for name, application in APPLICATIONS.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = folder_of(name, application.large_size, runner.systems or Path(scratch))
            ours = fastest(by_krait(runner, folder, application.fastest_options, None))
            peers = [by_hypre(runner, folder, name), by_cudss(runner, folder, name)]
            rows.append(row_of(name, ours, [*peers, by_cupy(folder, name)]))
    columns = ["System", "Krait, s", "hypre, s", "cuDSS, s", "CuPy, s", "Speed-up"]
    return Table(columns, rows, f"{runner.gpu_name()}; the best time of each.")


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
                for attempt in by_krait(runner, folder, f"{options} -passes 1", 1)
            ]
            rows.append(row_of(name, fastest(ours, 3e-8), [list(by_petsc(runner, folder, name))]))
    device = runner.once("examples/ex19 -device cpu", threads=1).profile["device"]
    columns = ["System", "Krait, s", "PETSc, s", "Speed-up"]
    return Table(columns, rows, f"{device}; the best time of each.")
