"""The hot kernels' rates, beside that of a plain copy."""

from krait_bench.cavity import ex19
from krait_bench.multigrid import cube
from krait_bench.runner import Runner, output_of
from krait_bench.table import Cell, Table


def rates(runner: Runner, device: str, side: int, edge: int, copy_rate: float) -> list[list[Cell]]:
    # On the CPU, the first kernel to touch an array pays for its pages. More iterations hide that.
    scale = 5 if device == "cpu" else 1
    gmres = ex19(side, side, f"-pc_type none -ksp_max_it {90 * scale}")
    blocks = ex19(side, side, f"-pc_type none -ksp_max_it {300 * scale}")
    two_passes = f"{gmres} -ksp_gmres_one_pass off"
    cg = cube("examples/poisson", edge, f"-pc_type jacobi -ksp_max_it {60 * scale}")
    rows: list[list[Cell]] = []
    for name, command, event in [
        (f"GMRES's dot products for a block, cavity {side}²", blocks, "VecMDot"),
        ("GMRES's whole step in one pass", f"{gmres} -ksp_gmres_s_step off", "VecMAXPY"),
        ("GMRES's product alone", two_passes, "MatMult"),
        ("GMRES's dot products alone", two_passes, "VecMDot"),
        ("GMRES's update and norm alone", two_passes, "VecMAXPY"),
        (f"CG's product and dot product, Poisson {edge}³", cg, "MatMult"),
        ("CG's step with Jacobi", cg, "VecAXPY"),
        ("CG's new direction", cg, "VecAYPX"),
    ]:
        run = runner.median(f"{command} -device {device}")
        rate = 1e-9 * run.total(event, "bytes") / run.seconds(event)
        rows.append([name, f"`{event}`", rate, round(100 * rate / copy_rate)])
    return rows


COLUMNS = ["Kernel", "Event", "GB/s", "% of the copy"]


def on_gpu(runner: Runner) -> Table:
    copy_rate = float(output_of([runner.build / "benchmarks/plain_copy"]))
    rows = rates(runner, "cuda", 1000, 256, copy_rate)
    return Table(COLUMNS, [["`cudaMemcpy` of 1 GB", "", copy_rate, 100], *rows], runner.method())


def on_cpu(runner: Runner) -> Table:
    profile = runner.median("examples/ex19 -device cpu").profile
    copy_rate = 1e-9 * profile["bandwidth_bytes_per_second"]
    rows = rates(runner, "cpu", 700, 200, copy_rate)
    copy: list[Cell] = ["`std::copy` of 134 MB", "", copy_rate, 100]
    return Table(COLUMNS, [copy, *rows], runner.method(profile["device"]))
