"""The application systems of corpus.py, each with the options that suit its kind."""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from krait_bench.runner import ROOT, Runner, output_of
from krait_bench.table import Cell, Table

TOLERANCE = 1e-8
AUTO = "-pc_type auto"
GAMG = "-ksp_type cg -pc_type gamg"
SINGLE = f"{GAMG} -pc_precision single"
WIDER = "-pc_gamg_relative_threshold 0.17"
ELASTIC = f"{GAMG} -pc_mg_cycle_type w -mg_levels_pc_type pbjacobi"
SCHUR = (
    "-ksp_type fgmres -pc_type fieldsplit -pc_fieldsplit_detect_saddle_point "
    "-pc_fieldsplit_schur_fact_type upper -fieldsplit_ksp_type preonly"
)
STOKES = (
    f"{SCHUR} -pc_fieldsplit_schur_precondition selfp "
    "-fieldsplit_0_pc_type gamg -fieldsplit_1_pc_type jacobi"
)


@dataclass(frozen=True)
class Application:
    sizes: tuple[int, int]
    large_size: int
    options: str
    faster_options: str = ""  # if those take less time

    @property
    def fastest_options(self) -> str:
        return self.faster_options or self.options


APPLICATIONS = {
    "poisson_p2": Application((12, 24), 63, GAMG, f"{SINGLE} {WIDER}"),
    "anisotropy": Application(
        (150, 450),
        2000,
        f"{GAMG} -pc_gamg_type classical -pc_gamg_classical_coarsen_type dense",
        f"{SINGLE} -pc_gamg_type classical -mg_levels_ksp_max_it 1",
    ),
    "reservoir": Application((20, 45), 126, GAMG, f"{SINGLE} {WIDER}"),
    "graph": Application((20_000, 100_000), 1_000_000, GAMG),
    "beam": Application(
        (6, 14), 36, f"{ELASTIC} -mg_levels_ksp_max_it 3", f"{SINGLE} -pc_mg_cycle_type w"
    ),
    "rubber": Application(
        (5, 10),
        22,
        f"{ELASTIC} -mg_levels_ksp_max_it 4 -mg_levels_ksp_chebyshev_esteig 0,0.03,0,1.1",
        SINGLE,
    ),
    "supg": Application(
        (150, 450),
        1414,
        "-pc_type air",
        "-pc_type air -pc_air_coarsen_type pmis -pc_air_r_max 8 -pc_air_a_drop 0.01 "
        "-pc_precision single",
    ),
    "stokes": Application((6, 12), 28, STOKES),
    "two_phase": Application(
        (15, 35),
        80,
        "-pc_type cpr",
        "-pc_type cpr -cpr_pressure_pc_gamg_type classical "
        "-cpr_pressure_pc_gamg_classical_coarsen_type pmis",
    ),
}


def folder_of(
    name: str, size: int, parent: Path, generator: str = "corpus.py", seed: int = 0
) -> Path:
    """Writes the system under `parent`, unless it is there."""
    folder = parent / (f"{name}-{size}-seed{seed}" if seed else f"{name}-{size}")
    if not (folder / "system.bin").exists():
        script = ROOT / "benchmarks" / generator
        output_of([sys.executable, script, name, str(size), folder, f"--seed={seed}"], threads=1)
    return folder


def command_on(folder: Path, files: list[str]) -> str:
    """The command line of krait-solve for a system, with each of the files that its folder has."""
    system = folder / "system.bin"
    words = ["tools/krait-solve", f"-A {system} -b {system}"]
    for path in filter(Path.exists, map(folder.joinpath, files)):
        words.append(f"-{'P' if path.stem == 'pmat' else path.stem} {path}")
    return " ".join([*words, f"-ksp_rtol {TOLERANCE} -ksp_view"])


def command_for(name: str, size: int, parent: Path, with_pmat: bool = False) -> str:
    """The command line for a system of corpus.py, without the solver's options."""
    files = ["near_null_space.bin", "null_space.bin", *(["pmat.bin"] if with_pmat else [])]
    return f"{command_on(folder_of(name, size, parent), files)} -ksp_norm_type unpreconditioned"


def iterations(runner: Runner) -> Table:
    rows: list[list[Cell]] = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, application in APPLICATIONS.items():
            runs = [
                runner.once(
                    f"{command_for(name, size, runner.systems or Path(scratch))} "
                    f"{application.options}"
                )
                for size in application.sizes
            ]
            rows.append(
                [
                    f"`{name}`",
                    ", ".join(map(str, application.sizes)),
                    ", ".join(run.counts_text for run in runs),
                    ", ".join(f"{run.complexity:.2f}" for run in runs),
                    f"`{application.options}`",
                ]
            )
    columns = ["System", "Sizes", "Iterations", "Operator complexity", "Options"]
    return Table(columns, rows, "Seed 0, on one rank.")


def times(runner: Runner) -> Table:
    rows: list[list[Cell]] = []
    for name, application in APPLICATIONS.items():
        with tempfile.TemporaryDirectory() as scratch:
            command = command_for(name, application.large_size, runner.systems or Path(scratch))
            run = runner.on_gpu(f"{command} {AUTO} -preload on")
            rows.append(
                [
                    f"`{name}` {application.large_size}",
                    run.counts[-1],
                    run.complexity,
                    run.events("PCSetUp")[0]["seconds"]["max"] + run.seconds("MatSurvey"),
                    run.seconds("KSPSolve"),
                    run.megabytes,
                ]
            )
    columns = ["System", "Iterations", "Complexity", "Set-up, s", "KSPSolve, s", "MB"]
    return Table(columns, rows, runner.method())
