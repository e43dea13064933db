"""Whole solves of an application system from Python, with the line of application.hpp.

The arguments are a folder and a solver.

Each starts from SciPy's matrix on the host, and ends with x there. `overhead` instead prints the
seconds of one small solve from CuPy's arrays, for comparison with krait_many.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import diags_array, linalg

from krait_bench.petsc_binary import read_matrix, read_vector

TOLERANCE = 1e-8


def by_krait(A: Any, b: Any, **options: Any) -> Any:
    import krait

    return krait.solve(A, b, **options)


def by_scipy(A: Any, b: Any) -> Any:
    return linalg.cg(A, b, rtol=TOLERANCE, M=diags_array(1 / A.diagonal()))[0]


def by_pyamg(A: Any, b: Any) -> Any:
    import pyamg

    return pyamg.smoothed_aggregation_solver(A).solve(b, tol=TOLERANCE, accel="cg", maxiter=1000)


def by_cupy(A: Any, b: Any) -> Any:
    import cupy
    from cupyx.scipy import sparse
    from cupyx.scipy.sparse.linalg import cg

    matrix = sparse.csr_matrix(A)
    jacobi = sparse.diags(1 / matrix.diagonal(), format="csr")
    return cg(matrix, cupy.asarray(b), rtol=TOLERANCE, M=jacobi)[0].get()


SOLVERS: dict[str, Callable[[Any, Any], Any]] = {
    "krait": by_krait,
    "krait-cpu": lambda A, b: by_krait(A, b, device="cpu"),
    "scipy": by_scipy,
    "pyamg": by_pyamg,
    "cupy": by_cupy,
}


def seconds_from_cupy(A: Any, b: Any) -> float:
    import cupy

    import krait

    solver = krait.Solver(A, ksp_type="cg", pc_type="jacobi", ksp_norm_type="unpreconditioned")
    on_gpu = cupy.asarray(b)
    times = []
    for _ in range(1000):
        start = time.perf_counter()
        solver.solve(on_gpu)
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def main(folder: Path, name: str) -> None:
    with (folder / "system.bin").open("rb") as file:
        A, b = read_matrix(file, keep_zeros=True), read_vector(file)
    if name == "overhead":
        print(seconds_from_cupy(A, b))
        return
    for _ in range(2):  # the first pays for imports, and for compiling CuPy's kernels
        start = time.perf_counter()
        x = SOLVERS[name](A, b)
        seconds = time.perf_counter() - start
        print(seconds, 0, np.linalg.norm(b - A @ x) / np.linalg.norm(b), name, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
