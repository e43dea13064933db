"""PETSc's own tutorials on the GPU, with its solvers and with the plug-in; and Krait alone."""

import re
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from krait_bench.runner import Petsc, RunError, Runner, output_of
from krait_bench.table import Cell, Table

RTOL = 1e-8
TOLERANCE = f"-ksp_rtol {RTOL} -ksp_norm_type unpreconditioned"
SOLVER_EVENTS = {"KSPSolve", "KSPSetUp", "PCSetUp", "PCSetUpOnBlocks"}
UPLOAD_EVENTS = {"KraitUpload", "MatCUSPARSCopyTo", "VecCUDACopyTo"}
ON_GRID = "-dm_mat_type aijcusparse -dm_vec_type cuda"
SMOOTHER = "-mg_levels_pc_type jacobi"


@dataclass(frozen=True)
class Tutorial:
    source: str
    size: str
    types: str
    grid: str  # for krait_replay
    petscs: Sequence[str]  # the solvers to try
    kraits: Sequence[str]


TUTORIALS = {
    "ex19": Tutorial(
        "snes/tutorials/ex19.c",
        "-da_refine 8",
        ON_GRID,
        "-axes 2 -points 769 -fields 4",
        [f"-pc_type mg {SMOOTHER}", f"-pc_type mg {SMOOTHER} -pc_mg_galerkin"],
        ["-pc_type mg"],
    ),
    "ex45": Tutorial(
        "ksp/ksp/tutorials/ex45.c",
        "-da_grid_x 257 -da_grid_y 257 -da_grid_z 257",
        ON_GRID,
        "-axes 3 -points 257",
        ["-ksp_type bcgs -pc_type jacobi", f"-pc_type mg -pc_mg_levels 6 {SMOOTHER}"],
        ["-pc_type mg"],
    ),
    "ex56": Tutorial(
        "ksp/ksp/tutorials/ex56.c",
        "-ne 79",
        "-mat_type aijcusparse",
        "-axes 3 -points 80 -fields 3 -rigid_motions",
        ["-ksp_type cg -pc_type jacobi", f"-ksp_type cg -pc_type gamg {SMOOTHER}"],
        [
            "-ksp_type cg -pc_type gamg -pc_precision single -pc_gamg_use_near_null_space false "
            "-pc_mg_cycle_type w -mg_levels_ksp_max_it 1",
            "-ksp_type cg -pc_type gamg -pc_precision single",
            "-ksp_type cg -pc_type jacobi",
        ],
    ),
}


@dataclass(frozen=True)
class Solves:
    """All those of one run."""

    options: str
    seconds: float
    upload_seconds: float  # a part of those
    iterations: int
    residuals: Sequence[float]


@dataclass(frozen=True, order=True)
class Replay:
    """The same solves by Krait on its own."""

    seconds: float
    options: str
    b_norms: Sequence[float]


def compiled(petsc: Petsc, tutorial: Tutorial, folder: Path) -> Path:
    description = petsc.prefix / "lib/pkgconfig/PETSc.pc"
    flags = output_of(["pkg-config", "--cflags", "--libs", description]).split()
    compiler = petsc.prefix / "bin/mpicc"
    source = petsc.source / "src" / tutorial.source
    program = folder / source.stem
    command = [compiler if compiler.exists() else "mpicc", "-O2", source, "-o", program]
    output_of([*command, *flags, f"-Wl,-rpath,{petsc.prefix.absolute() / 'lib'}", "-lm"])
    return program


def seconds_in(flame_graph: str, *kinds: set[str]) -> float:
    """The time of the stacks that have an event of each kind."""
    stacks = (line.rsplit(maxsplit=1) for line in flame_graph.splitlines())
    return 1e-6 * sum(
        int(time) for stack, time in stacks if all(kind & set(stack.split(";")) for kind in kinds)
    )


def in_petsc(program: Path, tutorial: Tutorial, options: str) -> Solves | None:
    """None if a solve fails."""
    log = program.with_suffix(".log")
    words = (
        f"{tutorial.size} {tutorial.types} {TOLERANCE} {options} -ksp_converged_reason "
        f"-ksp_view_final_residual -log_view :{log}:ascii_flamegraph -use_gpu_aware_mpi 0 "
        "-device_enable eager"
    )
    try:
        output = output_of([program, *words.split()])
    except RunError as error:
        print(error, file=sys.stderr)
        return None
    solves = Solves(
        options,
        seconds_in(log.read_text(), SOLVER_EVENTS),
        seconds_in(log.read_text(), SOLVER_EVENTS, UPLOAD_EVENTS),
        sum(map(int, re.findall(r"Linear solve .* iterations (\d+)", output))),
        [*map(float, re.findall(r"final norm of residual (\S+)", output))],
    )
    print(program.name, solves, file=sys.stderr)
    return None if "did not converge" in output else solves


def alone(runner: Runner, tutorial: Tutorial, folder: Path, options: str) -> Replay:
    files = f"-matrices {folder}/A -vectors {folder}/b"
    words = f"{files} {tutorial.grid} {TOLERANCE} {options} -device cuda"
    output = output_of([runner.build / "benchmarks/krait_replay", *words.split()])
    solves = [[*map(float, line.split())] for line in output.splitlines()]
    replay = Replay(sum(solve[0] for solve in solves), options, [solve[3] for solve in solves])
    print(replay, file=sys.stderr)
    return replay


def plugged_in(petsc: Petsc, options: str) -> str:
    own = f" {options}".replace(" -", " -krait_")
    return f"-dll_append {petsc.plug_in.absolute()} -ksp_type krait{own}"


def best(runs: Sequence[Solves | None], b_norms: Sequence[float]) -> Solves:
    """The fastest of those that leave true residuals within twice the tolerance."""
    solved = [
        run
        for run in runs
        if run and all(r <= 2 * RTOL * b for r, b in zip(run.residuals, b_norms, strict=False))
    ]
    if not solved:
        raise RunError("no solver reached the tolerance")
    return min(solved, key=lambda run: run.seconds)


def row_of(runner: Runner, petsc: Petsc, name: str, folder: Path) -> list[Cell]:
    tutorial = TUTORIALS[name]
    program = compiled(petsc, tutorial, folder)
    again = range(runner.rounds - 1)
    views = f"-ksp_view_mat binary:{folder}/A -ksp_view_rhs binary:{folder}/b"
    writing = in_petsc(program, tutorial, f"{plugged_in(petsc, tutorial.kraits[0])} {views}")

    own = min(alone(runner, tutorial, folder, options) for options in tutorial.kraits)
    own = min([own, *(alone(runner, tutorial, folder, own.options) for _ in again)])

    plugged = plugged_in(petsc, own.options)
    runs = [writing if own.options == tutorial.kraits[0] else in_petsc(program, tutorial, plugged)]
    ours = best([*runs, *(in_petsc(program, tutorial, plugged) for _ in again)], own.b_norms)

    first = best([in_petsc(program, tutorial, options) for options in tutorial.petscs], own.b_norms)
    theirs = best(
        [first, *(in_petsc(program, tutorial, first.options) for _ in again)], own.b_norms
    )
    our_rest, their_rest = (run.seconds - run.upload_seconds for run in (ours, theirs))
    return [
        f"`{name}`",
        f"`{theirs.options}`",
        f"`{own.options}`",
        theirs.seconds,
        ours.seconds,
        theirs.seconds / ours.seconds,
        their_rest,
        our_rest,
        their_rest / our_rest,
        own.seconds,
    ]


def beside_petsc(runner: Runner) -> Table:
    if runner.petsc is None:
        raise RunError("it needs --petsc, --petsc-source and --plug-in")
    rows = []
    for name in TUTORIALS:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(row_of(runner, runner.petsc, name, Path(folder)))
    columns = ["Program", "PETSc's solver", "Krait's solver", "PETSc, s", "Plug-in, s", "Speed-up"]
    columns += ["PETSc without upload, s", "Plug-in without upload, s"]
    columns += ["Speed-up", "Krait alone, s"]
    description = runner.petsc.prefix / "lib/pkgconfig/PETSc.pc"
    version = output_of(["pkg-config", "--modversion", description]).strip()
    method = f"{runner.gpu_name()}, PETSc {version}; the best of {runner.rounds} runs of each."
    return Table(columns, rows, method)
