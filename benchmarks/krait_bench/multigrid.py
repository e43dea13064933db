"""Multigrid on the cavity, and CG on symmetric problems."""

from krait_bench.cavity import ex19
from krait_bench.runner import Runner, grid
from krait_bench.table import Cell, Table

HARD_CAVITY = "examples/ex19 -da_refine 8 -pc_type mg -lidvelocity 100 -grashof 1000"


def cube(program: str, side: int, options: str = "-pc_type gamg") -> str:
    tolerance = "-ksp_rtol 1e-8 -ksp_norm_type unpreconditioned"
    return f"{program} {grid(side, side, side)} {tolerance} {options}"


def geometric(runner: Runner) -> Table:
    shapes = [(100, 100), (211, 307), (400, 400), (1000, 1000)]
    cases = {f"{x} × {y}": ex19(x, y, "-pc_type mg") for x, y in shapes}
    rows: list[list[Cell]] = []
    for name, command in (cases | {"769 × 769, hard": HARD_CAVITY}).items():
        run = runner.on_gpu(command)
        rows.append(
            [name, run.counts_text, run.seconds("SNESSolve"), run.process_seconds, run.megabytes]
        )
    columns = ["Cavity", "Iterations", "SNESSolve, s", "Whole process, s", "MB"]
    return Table(columns, rows, runner.method())


def algebraic(runner: Runner) -> Table:
    poisson, diffusion, elasticity = (
        "examples/poisson",
        "benchmarks/diffusion",
        "examples/elasticity",
    )
    cases = {f"Poisson, {side}³": cube(poisson, side) for side in (32, 64, 128, 233, 256, 275)}
    cases |= {
        "Poisson by `mg`, 256³": cube(poisson, 256, "-pc_type mg"),
        "Poisson by `jacobi`, 256³": cube(poisson, 256, "-pc_type jacobi"),
        "Poisson by `icc`, 256³": cube(poisson, 256, "-pc_type icc"),
        "Anisotropy 1 : 0.01 : 0.0001, 256³": cube(diffusion, 256, "-anisotropy 0.01"),
        "Jumps of 1e6, 256³": cube(diffusion, 256, "-jump 1e6"),
        "Elasticity, 17³": cube(elasticity, 17),
        "Elasticity, 33³": cube(elasticity, 33),
        "The same, no rigid-body modes": cube(
            elasticity, 33, "-pc_type gamg -rigid_body_modes off"
        ),
    }
    rows: list[list[Cell]] = []
    for name, command in cases.items():
        run = runner.on_gpu(command)
        first_set_up = run.events("PCSetUp")[0]["seconds"]["max"]
        rows.append(
            [
                name,
                run.counts[0],
                first_set_up,
                run.seconds("KSPSolve"),
                run.process_seconds,
                run.megabytes,
            ]
        )
    columns = ["Problem", "Iterations", "PCSetUp, s", "KSPSolve, s", "Whole process, s", "MB"]
    return Table(columns, rows, runner.method())


def new_values(runner: Runner) -> Table:
    rows: list[list[Cell]] = []
    for side in (64, 128, 256):
        run = runner.on_gpu(f"benchmarks/diffusion -side {side} -preload on")
        first, again = (1e3 * event["seconds"]["max"] for event in run.events("PCSetUp")[:2])
        rows.append([f"{side}³", first, again])
    return Table(["Poisson", "First set-up, ms", "For new values, ms"], rows, runner.method())
