"""What -pc_type auto makes of the systems of finite_elements.py, beside a target for each."""

import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from krait_bench.applications import AUTO, TOLERANCE, command_on, folder_of
from krait_bench.runner import Run, RunError, Runner
from krait_bench.table import Cell, Table

# Over three times the most that a good solver needs: 888 of symmetric CG, on maxwell_wave.
MOST_ITERATIONS = 3000
OPTIONS = f"{AUTO} -pc_auto_direct off -ksp_max_it {MOST_ITERATIONS}"
TIMED = "a time"


@dataclass(frozen=True)
class Target:
    sizes: tuple[int, int]
    iterations: int | str  # at the larger size


TARGETS = {
    "maxwell": Target((15, 24), 20),
    "magnetostatic": Target((15, 24), 25),
    "eddy": Target((15, 24), 35),
    "eddy_harmonic": Target((15, 24), 60),
    "maxwell_wave": Target((15, 24), "solved"),
    "grad_div": Target((13, 20), 25),
    "darcy": Target((11, 18), 35),
    "biot": Target((8, 13), 100),
    "taylor_hood_3d": Target((10, 16), 130),
    "taylor_hood_2d": Target((52, 105), TIMED),
    "stabilised_3d": Target((18, 28), 100),
    "stabilised_2d": Target((90, 182), TIMED),
    "bracket": Target((4, 8), 65),
    "bracket_rollers": Target((4, 8), "70, at complexity 2"),
    "bracket_bare": Target((4, 8), 200),
    "simp": Target((16, 25), 41),
    "contact": Target((13, 21), 80),
    "tied": Target((13, 21), 90),
    "kkt": Target((21, 33), 130),
    "helmholtz": Target((14, 23), "solved"),
    "plate": Target((80, 160), TIMED),
    "shell": Target((64, 128), TIMED),
    "dg_p1": Target((10, 16), 39),
    "dg_p2": Target((7, 12), 53),
    "poisson_p3": Target((10, 16), 18),
    "poisson_p4": Target((7, 12), 50),
    "heat": Target((28, 46), 8),
}
CASES = [(name, size) for name, each in TARGETS.items() for size in each.sizes]


def files_to_give(folder: Path) -> list[str]:
    """Without a gradient, the coordinates would only repeat the near-null space."""
    files = ["pmat.bin", "null_space.bin", "near_null_space.bin", "fields.txt"]
    if (folder / "gradient.mtx").exists():
        files += ["gradient.mtx", "curl.mtx", "coordinates.mtx"]
    return files


def command_with_all(folder: Path) -> str:
    return command_on(folder, files_to_give(folder))


def outcome(run: Run) -> list[Cell]:
    """The rows, the iterations, the solver and the complexity, from what krait-solve printed."""

    def first(pattern: str) -> str:
        return str(re.findall(pattern, run.output, re.MULTILINE)[0])

    count, residual = run.counts[-1], float(first(r"^True residual: (\S+)"))
    method, preconditioner = first(r"^  type: (\w+)"), first(r"^    chose (\w+)")
    given_up = run.output.count("\n    gave up ")  # an inner solver's lines are indented further
    return [
        int(first(r"^Matrix: +(\d+)")),
        count if residual <= TOLERANCE else f"not solved: {residual:.2e} after {count}",
        f"`{method}`, `{preconditioner}`" + (f", after giving up {given_up}" if given_up else ""),
        f"{run.complexity:.2f}" if "operator = " in run.output else None,
    ]


def measure(runner: Runner, name: str, size: int) -> list[Cell]:
    with tempfile.TemporaryDirectory() as scratch:
        parent = runner.systems or Path(scratch)
        folder = folder_of(name, size, parent, "finite_elements.py", runner.seed)
        command = f"{command_with_all(folder)} {OPTIONS} -device cpu"
        try:
            return outcome(runner.once(command, threads=1, ranks=runner.ranks))
        except RunError as error:
            print(f"benchmarks/run: {error}", file=sys.stderr)
            return [None, "not solved: an error", None, None]


def iterations(runner: Runner) -> Table:
    rows: list[list[Cell]] = []
    for name, size in runner.chosen(CASES):
        target = TARGETS[name].iterations if size == TARGETS[name].sizes[-1] else None
        rows.append([f"`{name}` {size}", *measure(runner, name, size), target])
    columns = ["System", "Rows", "Iterations", "Solver", "Operator complexity", "Target"]
    ranks = "one CPU rank" if runner.ranks == 1 else f"{runner.ranks} CPU ranks"
    return Table(columns, rows, f"Seed {runner.seed}, on {ranks}.")
