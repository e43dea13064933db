"""GMRES(30) on the driven cavity."""

import os

from krait_bench.runner import Runner, grid
from krait_bench.table import Cell, Table

FIELDS = 4


def ex19(width: int, height: int, options: str) -> str:
    return f"examples/ex19 {grid(width, height)} {options}".strip()


def sizes(runner: Runner) -> Table:
    """The three sizes that the README quotes, their neighbours, and ten times the middle one."""
    shapes = [(87, 87), (100, 100), (80, 156), (200, 200)]
    shapes += [(300, 300), (347, 347), (400, 400), (283, 566), (447, 447)]
    shapes += [(867, 867), (1000, 1000), (700, 1780), (1265, 1265)]
    rows: list[list[Cell]] = []
    for width, height in shapes:
        run = runner.on_gpu(ex19(width, height, "-pc_type none -ksp_max_it 1500"))
        unknowns = FIELDS * width * height
        time = run.microseconds_an_iteration
        rows.append(
            [
                f"{width} × {height}",
                unknowns,
                time,
                1e6 * time / unknowns,
                run.megabytes,
                1e6 * run.megabytes / unknowns,
            ]
        )
    columns = [
        "Grid",
        "Unknowns",
        "µs an iteration",
        "Picoseconds an unknown",
        "MB",
        "Bytes an unknown",
    ]
    return Table(columns, rows, runner.method())


def methods(runner: Runner) -> Table:
    rows: list[list[Cell]] = []
    for options in [
        "-pc_type none",
        "-pc_type none -ksp_gmres_s_step off",
        "-pc_type none -ksp_gmres_one_pass off",
        "-pc_type none -ksp_gmres_basis_precision single",
        "-pc_type jacobi",
        "-pc_type ilu",
        "-pc_factor_mat_ordering_type multicolor",
        "-pc_factor_solve_type jacobi",
        "-pc_factor_solve_type isai",
        "-pc_type gamg -pc_gamg_type classical",
    ]:
        run = runner.on_gpu(ex19(400, 400, options))
        rows.append(
            [
                f"`{options}`",
                run.counts_text,
                run.microseconds_an_iteration,
                run.seconds("SNESSolve"),
                run.megabytes,
            ]
        )
    columns = ["Options", "Iterations", "µs an iteration", "SNESSolve, s", "MB"]
    return Table(columns, rows, runner.method())


def ranks(runner: Runner) -> Table:
    """Strong scaling, then weak, with one thread a rank."""
    cases = [(count, 400, 400) for count in (1, 2, 4, 8, 16)]
    cases += [(1, 200, 200), (2, 200, 400), (8, 400, 800), (16, 800, 800)]
    rows: list[list[Cell]] = []
    for count, width, height in cases:
        if count > len(os.sched_getaffinity(0)):
            continue
        options = "-device cpu -pc_type none -ksp_gmres_one_pass off -ksp_max_it 300"
        command = ex19(width, height, options)
        run = runner.median(command, threads=1, ranks=count)
        messages, sums = (run.total("KSPSolve", name) for name in ("messages", "reductions"))
        iterations = sum(run.counts)
        rows.append(
            [
                count,
                f"{width} × {height}",
                run.microseconds_an_iteration,
                run.megabytes,
                messages / iterations or 0,
                round(run.total("KSPSolve", "message_bytes") / (messages or 1)),
                sums / iterations or 0,
            ]
        )
    columns = ["Ranks", "Grid", "µs an iteration", "MB a rank", "Messages an iteration"]
    columns += ["Bytes a message", "Reductions an iteration"]
    return Table(columns, rows, runner.method(run.profile["device"]))
