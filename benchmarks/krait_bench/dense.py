"""Dense routines, and preconditioners in single precision."""

from krait_bench.cavity import ex19
from krait_bench.multigrid import cube
from krait_bench.runner import Runner, output_of
from krait_bench.table import Cell, Table

ORDER = 8192


def beside_libraries(runner: Runner) -> Table:
    rows: list[list[Cell]] = []
    for line in output_of([runner.build / "benchmarks/dense", "-n", str(ORDER)]).splitlines():
        name, letter, *figures = line.split()
        flops, ours, theirs = map(float, figures)
        rates = [1e-12 * flops / seconds for seconds in (ours, theirs)]
        rows.append([name, letter.lower(), 1e3 * ours, *rates, 100 * theirs / ours])
    columns = [
        "Routine",
        "Precision",
        "Krait, ms",
        "Krait, TFlop/s",
        "Library, TFlop/s",
        "% of library",
    ]
    return Table(columns, rows, f"{runner.gpu_name()}; the best of five calls, in turn.")


def routines(runner: Runner) -> Table:
    names = ["gemm", "gemv", "symv", "lu", "solve", "refinement", "inverse", "cholesky"]
    orders = dict.fromkeys([*names, "qr", "ql", "lq"], 4096)
    orders |= {"least-squares": 2048, "hessenberg": 1024}
    rows: list[list[Cell]] = []
    for name, order in orders.items():
        command = [name, "-n", str(order), "-device", "cuda"]
        _, *rates, error, _ = (
            output_of([runner.build / "tools/krait-dense", *command]).splitlines()[1].split()
        )
        rows.append([f"`{name}`", order, *map(float, rates), error])
    columns = ["Routine", "N", "CPU GFlop/s", "GPU GFlop/s", "With transfers", "Scaled error"]
    cpu = runner.once("examples/ex19 -device cpu").profile["device"]
    return Table(columns, rows, f"{runner.gpu_name()}, and its host's {cpu}.")


def mixed(runner: Runner) -> Table:
    poisson = "examples/poisson"
    multicolor = "-pc_factor_mat_ordering_type multicolor"
    direct = "-ksp_type richardson -pc_type lu -ksp_rtol 1e-12 -preload on"
    direct += " -pc_factor_mat_solver_type dense"
    cases = {
        "Cavity 200², `ilu`": ex19(200, 200, "-pc_type ilu"),
        "Cavity 400², multicolour `ilu`": ex19(400, 400, multicolor),
        "Poisson 256³, multicolour `icc`": cube(poisson, 256, f"-pc_type icc {multicolor}"),
        "Poisson 256³, `gamg`": cube(poisson, 256),
        "Elasticity 33³, `gamg`": cube("examples/elasticity", 33),
        "Cavity 1000², `mg`": ex19(1000, 1000, "-pc_type mg"),
        "Poisson 20³, `lu`": cube(poisson, 20, direct),
        "Poisson 32³, `lu`": cube(poisson, 32, direct),
    }
    rows: list[list[Cell]] = []
    for name, command in cases.items():
        for precision in ("double", "single"):
            run = runner.on_gpu(f"{command} -pc_precision {precision}")
            set_up, solve = run.seconds("PCSetUp"), run.seconds("KSPSolve")
            if "ex19" in command:  # which sets up within its solves
                solve -= set_up
            label = name if precision == "double" else ""
            counts = str(run.counts[-1]) if "-preload" in command else run.counts_text
            rows.append([label, precision, counts, set_up, solve, run.megabytes])
    columns = ["Problem", "`-pc_precision`", "Iterations", "Set-up, s", "Solves, s", "MB"]
    return Table(columns, rows, runner.method())
