"""The workloads that Krait is tuned for, beside their targets."""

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

    def row(name: str, run: Run, value: float, target: float, others: str = "") -> list[Cell]:
        is_met = "yes" if value <= target else "**no**"
        return [name, value, f"{target:g}", is_met, run.process_seconds, others]

    def iteration(name: str, run: Run, target: float, others: str) -> list[Cell]:
        return row(f"{name}: µs an iteration", run, run.microseconds_an_iteration, target, others)

    def event(name: str, run: Run, events: str, target: float, others: str) -> list[Cell]:
        seconds = sum(map(run.seconds, events.split(" + ")))
        return row(f"{name}: {events}, s", run, seconds, target, others)

    rows = [
        iteration("Cavity 400², no preconditioner", plain, 75, "PETSc 296"),
        event("The same", plain, "SNESSolve", 0.85, "PETSc 3.99"),
        row("The same: MB", plain, plain.megabytes, 600),
        iteration("Cavity 100²", small, 20, "PETSc 149"),
        iteration("Cavity 1000², 1500 iterations", large, 520, "PETSc 1439"),
        iteration("Cavity 400², ILU(0)", ilu, 2500, "PETSc 12600"),
        event("Cavity 400², `mg`", mg, "SNESSolve", 0.1, "PETSc refuses"),
        event("Hard cavity 769², `mg`", hard, "SNESSolve", 0.4, "PETSc 12.9"),
        event("Poisson 256³, `jacobi`", jacobi, "KSPSolve", 0.6, "AMGX 0.96, PETSc 1.02"),
        event("Poisson 256³, `gamg`", amg, "PCSetUp + KSPSolve", 0.3, "hypre 0.39, AMGX 0.51"),
        event("The same", amg, "KSPSolve", 0.12, "hypre 0.149, AMGX 0.463"),
        row("The same: GB", amg, amg.megabytes / 1e3, 12),
    ]
    columns = ["Workload", "Krait", "Target", "Met", "Whole process, s"]
    return Table([*columns, "Others, in a separate run"], rows, runner.method())
