"""Krait's times on the workloads that the manual compares with other libraries."""

from krait_bench.cavity import ex19
from krait_bench.multigrid import HARD_CAVITY, cube
from krait_bench.runner import Run, Runner
from krait_bench.table import Cell, Table


def measure(runner: Runner) -> Table:
    small = runner.on_gpu(ex19(100, 100, "-pc_type none"))
    plain = runner.on_gpu(ex19(400, 400, "-pc_type none"))
    large = runner.on_gpu(ex19(1000, 1000, "-pc_type none -ksp_max_it 1500"))
    ilu = runner.on_gpu(ex19(400, 400, "-pc_type ilu"))
    mg = runner.on_gpu(ex19(400, 400, "-pc_type mg"))
    hard = runner.on_gpu(HARD_CAVITY)
    jacobi = runner.on_gpu(cube("examples/poisson", 256, "-pc_type jacobi"))
    amg = runner.on_gpu(cube("examples/poisson", 256))

    def row(name: str, run: Run, event: str) -> list[Cell]:
        times: list[Cell] = [run.seconds(event), run.seconds("PCSetUp"), run.process_seconds]
        return [name, run.microseconds_an_iteration, event, *times, run.megabytes]

    rows = [
        row("Cavity 100², `none`", small, "SNESSolve"),
        row("Cavity 400², `none`", plain, "SNESSolve"),
        row("Cavity 1000², `none`, 1500 iterations", large, "SNESSolve"),
        row("Cavity 400², `ilu`", ilu, "SNESSolve"),
        row("Cavity 400², `mg`", mg, "SNESSolve"),
        row("Hard cavity, `mg`", hard, "SNESSolve"),
        row("Poisson 256³, `jacobi`", jacobi, "KSPSolve"),
        row("Poisson 256³, `gamg`", amg, "KSPSolve"),
    ]
    columns = ["Workload", "µs an iteration", "Event", "Event's time, s", "PCSetUp, s"]
    return Table([*columns, "Whole process, s", "MB"], rows, runner.method())
