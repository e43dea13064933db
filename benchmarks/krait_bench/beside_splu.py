"""The installed Python package beside SciPy's splu, on small matrices of the kinds that suit it."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from krait_bench.runner import RunError, Runner, output_of
from krait_bench.table import Cell, Table

Random = np.random.Generator


def band(rows: int, reach: int, random: Random) -> Any:
    offsets = range(-reach, reach + 1)
    diagonals = [random.uniform(-1, 1, rows - abs(k)) + (k == 0) * 2 * reach for k in offsets]
    return sparse.diags(diagonals, offsets)


def grid(side: int, axes: int, _: Random) -> Any:
    """Convection and diffusion."""
    matrix = line = sparse.diags([-1.5, 2, -0.5], [-1, 0, 1], (side, side))
    for _axis in range(1, axes):
        matrix = sparse.kronsum(matrix, line)
    return matrix


def picks(columns: Any, width: int) -> Any:
    """Row i has a 1 in columns[i]."""
    return sparse.identity(width, format="csr")[np.clip(columns, 0, width - 1)]


def circuit(nodes: int, random: Random) -> Any:
    """Modified nodal analysis: short resistors, a supply rail at node 0, and voltage sources."""
    starts = np.tile(np.arange(nodes), 2)
    ends = np.where(random.random(2 * nodes) < 0.05, 0, starts + random.geometric(0.2, 2 * nodes))
    branches = picks(starts, nodes) - picks(ends, nodes)
    conductances = branches.T @ sparse.diags(10 ** random.uniform(-4, 1, 2 * nodes)) @ branches
    sources = picks(random.choice(nodes, nodes // 50, replace=False), nodes)
    return sparse.bmat([[conductances + 1e-6 * sparse.identity(nodes), sources.T], [sources, None]])


def interior_point(unknowns: int, random: Random) -> Any:
    """The KKT system of a linear program, each of whose constraints has up to four unknowns."""
    own = np.arange(0, unknowns, 2)
    constraints = picks(own, unknowns)
    for _ in range(3):
        others = picks(own + random.integers(-15, 15, len(own)), unknowns)
        constraints += sparse.diags(random.normal(size=len(own))) @ others
    barrier = sparse.diags(10 ** random.uniform(-4, 4, unknowns))
    return sparse.bmat([[barrier, constraints.T], [constraints, None]])


# Each with its number of right-hand sides.
CASES: list[tuple[str, Callable[[Random], Any], int]] = [
    ("Circuit", partial(circuit, 1500), 1),
    ("Circuit", partial(circuit, 25000), 1),
    ("KKT system", partial(interior_point, 1000), 1),
    ("KKT system", partial(interior_point, 16000), 1),
    ("Tridiagonal", partial(band, 30000, 1), 1),
    ("Band of 61", partial(band, 10000, 30), 1),
    ("2-D grid", partial(grid, 30, 2), 1),
    ("2-D grid", partial(grid, 170, 2), 1),
    ("3-D grid", partial(grid, 20, 3), 1),
    ("Circuit", partial(circuit, 1500), 100),
    ("2-D grid", partial(grid, 40, 2), 100),
    ("3-D grid", partial(grid, 12, 3), 100),
]


def milliseconds(solve: Callable[[], Any], matrix: Any, b: Any, rounds: int) -> float:
    times = []
    for _ in range(rounds):
        start = time.process_time()
        x = solve()
        times.append(1e3 * (time.process_time() - start))
        if not np.linalg.norm(matrix @ x - b) <= 2e-8 * np.linalg.norm(b):
            raise RunError("a residual is too large")
    return min(times)


def row_of(name: str, make: Callable[[Random], Any], sides: int, rounds: int) -> list[Cell]:
    import krait  # the other tables do without the package

    random = np.random.default_rng(0)
    matrix = sparse.csr_matrix(make(random))
    by_columns = matrix.tocsc()
    b = matrix @ random.random((matrix.shape[0], sides))
    solves: list[Callable[[], Any]] = [
        lambda: splu(by_columns).solve(b),
        lambda: krait.solve(matrix, b, device="cpu", pc_type="lu", ksp_type="fgmres"),
        lambda: krait.solve(matrix, b, device="cpu"),
    ]
    library = krait.Solver(matrix, device="cpu", pc_type="lu").describe()["pc"]["library"]
    times = [milliseconds(solve, matrix, b, rounds) for solve in solves]
    return [name, matrix.shape[0], sides, library.split()[0], *times]


def measure(runner: Runner) -> Table:
    """In a process of its own, since the number of threads is fixed when a library is loaded."""
    rows = json.loads(output_of([sys.executable, "-m", __name__, str(runner.rounds)], threads=1))
    columns = [
        "Matrix",
        "Rows",
        "Right-hand sides",
        "Library",
        "`splu`, ms",
        "`lu`, ms",
        "`auto`, ms",
    ]
    return Table(columns, rows, f"One thread; the least CPU time of {runner.rounds} rounds.")


if __name__ == "__main__":
    print(json.dumps([row_of(*case, int(sys.argv[1])) for case in CASES]))
