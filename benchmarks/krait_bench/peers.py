"""Krait beside other libraries, in the same run."""

import importlib.util
import re
import statistics
import sys
import tempfile
from pathlib import Path

from krait_bench.cavity import ex19
from krait_bench.runner import ROOT, RunError, Runner, output_of
from krait_bench.table import Cell, Table

CYCLES = 10
RESTART = 30


def products(runner: Runner) -> Table:
    files: list[str | Path] = ["-matrices", runner.matrices] if runner.matrices else []
    rows: list[list[Cell]] = []
    for line in output_of([runner.build / "benchmarks/products", *files]).splitlines():
        order, entries, *figures, name = line.split(maxsplit=5)
        ours, csr, sliced = (1e6 * float(seconds) for seconds in figures)
        best = min(csr, sliced or csr)
        rows.append([name, int(order), int(entries), ours, csr, sliced or None, best / ours])
    columns = [
        "Matrix",
        "Rows",
        "Entries",
        "Krait, µs",
        "CSR, µs",
        "Sliced ELLPACK, µs",
        "Speed-up",
    ]
    return Table(columns, rows, f"{runner.gpu_name()}; the best of three means of many products.")


def solves(runner: Runner) -> Table:
    rows: list[list[Cell]] = []
    for side in (100, 400, 1000):
        with tempfile.TemporaryDirectory() as folder:
            options = ["-side", str(side), "-cycles", str(CYCLES), "-save", folder]
            lines = output_of([runner.build / "benchmarks/plain_gmres", *options])
            if importlib.util.find_spec("cupy"):
                script = ROOT / "benchmarks/peers/cupy_gmres.py"
                lines += output_of([sys.executable, script, folder, str(CYCLES)])
        for line in lines.splitlines():
            seconds, residual, name = line.split(maxsplit=2)
            microseconds = 1e6 * float(seconds) / (CYCLES * RESTART)
            rows.append([f"{side}²", name, microseconds, f"{float(residual):.6e}"])
    columns = ["Cavity", "Solver", "µs an iteration", "Relative residual"]
    return Table(columns, rows, f"{runner.gpu_name()}; the best of three solves.")


def build_petsc_cavity(folder: str) -> Path:
    version = output_of(["pkg-config", "--modversion", "PETSc"]).rsplit(".", 1)[0]
    source = Path(f"/usr/share/petsc/{version}/share/petsc/examples/src/snes/tutorials/ex19.c")
    flags = output_of(["pkg-config", "--cflags", "--libs", "PETSc"]).split()
    program = Path(folder) / "ex19"
    output_of(["mpicc", "-O2", source, "-o", program, *flags, "-lm"])
    return program


def petsc(runner: Runner) -> Table:
    """Debian's PETSc and Krait in turn, on one thread."""
    rows: list[list[Cell]] = []
    with tempfile.TemporaryDirectory() as folder:
        program = build_petsc_cavity(folder)
        for side, preconditioner in [(200, "none"), (100, "none"), (300, "none"), (200, "ilu")]:
            command = ex19(side, side, f"-pc_type {preconditioner} -ksp_max_it 600 -snes_max_it 1")
            ours, theirs = [], []
            for _ in range(runner.rounds):
                run = runner.once(f"{command} -device cpu", threads=1)
                ours.append(run.seconds("KSPSolve"))
                report = output_of([program, *command.split()[1:], "-log_view"], threads=1)
                if not (row := re.search(r"^KSPSolve +\d+ +\S+ +(\S+)", report, re.MULTILINE)):
                    raise RunError("PETSc's profile has no KSPSolve")
                theirs.append(float(row[1]))
            seconds = [statistics.median(ours), statistics.median(theirs)]
            rows.append([f"{side}²", f"`{preconditioner}`", *seconds, seconds[1] / seconds[0]])
    columns = ["Cavity", "`-pc_type`", "Krait, s", "PETSc, s", "Speed-up"]
    return Table(columns, rows, runner.method(run.profile["device"]))
