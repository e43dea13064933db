"""The driver of interfaces/problem.h for Python.

Its OPTIONS are Krait's, or a rival's library and function, such as `scipy splu`.
"""

import importlib
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse.linalg import splu

from krait_bench.interfaces.problems import TOLERANCE, Array, Problem

PATIENCE = 3  # seconds for a rival's call. Small problems get more, as CuPy compiles kernels there


class Krait:
    def __init__(self, *words: str) -> None:
        import krait

        krait._core.Session("", None, True)  # leaves its open GPU to the first solver
        options: Any = {
            name[1:]: value for name, value in zip(words[::2], words[1::2], strict=True)
        }
        self.make: Callable[[Any], Any] = partial(krait.Solver, **options)
        self.solver: Any = None

    def forget(self) -> None:
        self.solver = None

    def solve(self, matrix: Any, b: Array) -> Any:
        if self.solver:
            self.solver.set_values(matrix.data)
        else:
            self.solver = self.make(matrix)
        return self.solver.solve(b[0] if len(b) == 1 else b.T).T


class Rival:
    """A square system's Krylov method gets Jacobi, and `splu` fits by the normal equations."""

    def __init__(self, library: str, method: str) -> None:
        package = "cupyx.scipy.sparse" if library == "cupy" else "scipy.sparse"
        self.arrays = importlib.import_module("cupy" if library == "cupy" else "numpy")
        self.sparse = importlib.import_module(package)
        self.method = getattr(importlib.import_module(f"{package}.linalg"), method)
        self.to_host = getattr(self.arrays, "asnumpy", np.asarray)
        self.to_host(self.arrays.asarray([0.0]))  # opens the GPU

    def forget(self) -> None:
        """Neither library keeps anything."""

    def solve(self, matrix: Any, b: Array) -> Any:
        signal.alarm(PATIENCE * (1 if matrix.shape[0] > 10_000 else 5))
        x = self.to_host(self._solve(self.sparse.csr_matrix(matrix), self.arrays.asarray(b)))
        signal.alarm(0)
        return x

    def _solve(self, matrix: Any, b: Any) -> Any:
        is_square = matrix.shape[0] == matrix.shape[1]
        if self.method is splu:
            matrix, b = (matrix, b) if is_square else (matrix.T @ matrix, b @ matrix)
            return splu(matrix.tocsc()).solve(b.T).T
        settings = {"atol": TOLERANCE, "btol": TOLERANCE}
        if is_square:
            jacobi = self.sparse.diags(1 / matrix.diagonal(), format="csr")
            settings = {"rtol": TOLERANCE, "M": jacobi}
        return self.arrays.stack([self.method(matrix, side, **settings)[0] for side in b])


def main(path: str, records: str, options: str) -> None:
    problem = Problem.read(Path(path))
    first, *others = problem.matrices
    library = (Krait if options.startswith("-") else Rival)(*options.split())
    with Path(records).open("wb") as file:
        for matrix in [first, first, *others]:
            if matrix is first:
                library.forget()
            start = time.perf_counter()
            x = library.solve(matrix, problem.b)
            np.append(time.perf_counter() - start, x).tofile(file)


if __name__ == "__main__":
    main(*sys.argv[1:])
