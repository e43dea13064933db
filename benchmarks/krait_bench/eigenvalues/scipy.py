"""SciPy's eigensolvers, or on a GPU their namesakes in CuPy.

A setting is `eigsh`, `eigsh sinvert`, `lobpcg jacobi` or `lobpcg pyamg`.
"""

import importlib
import importlib.util
import warnings
from pathlib import Path
from typing import Any

from krait_bench.eigenvalues.library import EigenLibrary
from krait_bench.eigenvalues.problem import TOLERANCE, Operator, Problem
from krait_bench.steps.arrays import HAS_GPU, Array, xp

PACKAGE = "cupyx.scipy.sparse" if HAS_GPU else "scipy.sparse"
CUPY_SETTINGS = {  # Its eigsh takes no M, and its sparse factors are SciPy's, on the CPU.
    "bracket": ["lobpcg jacobi"],
    "poisson_p2": ["eigsh", "lobpcg jacobi"],
    "graph": ["lobpcg jacobi"],
}
SCIPY_SETTINGS = {
    "bracket": ["eigsh sinvert", "lobpcg pyamg"],
    "poisson_p2": ["lobpcg pyamg", "eigsh", "eigsh sinvert"],
    "graph": ["lobpcg jacobi", "lobpcg pyamg"],
}


class Scipy(EigenLibrary):
    first_use_seconds = 30  # in which CuPy compiles its kernels

    def __init__(self, _: Path):
        self.sparse = importlib.import_module(PACKAGE)
        self.linalg = importlib.import_module(f"{PACKAGE}.linalg")
        self.pyamg = importlib.util.find_spec("pyamg") and importlib.import_module("pyamg")
        warnings.simplefilter("ignore", UserWarning)  # the recomputed residual shows each failure

    def settings_for(self, problem: Problem) -> list[str]:
        settings = (CUPY_SETTINGS if HAS_GPU else SCIPY_SETTINGS)[problem.name]
        return [setting for setting in settings if self.pyamg or "pyamg" not in setting]

    def loosest_tolerance(self) -> float:
        return TOLERANCE if self.setting == "eigsh" else super().loosest_tolerance()

    def matrix(self, operator: Operator) -> Any:
        a = operator.csr
        return self.sparse.csr_matrix((a.values, a.columns, a.offsets), shape=a.shape)

    def begin(self, problem: Problem, setting: str) -> None:
        """Plain eigsh gets I + K / ‖K‖. Its test is absolute in some releases and relative in
        others, and for this matrix both are the benchmark's test."""
        super().begin(problem, setting)
        k, pattern = problem.stiffness, problem.system.pattern
        if setting == "eigsh":
            k = Operator(pattern, k.values / k.norm + (pattern.rows == pattern.columns))
        self.stiffness = self.matrix(k)
        self.mass = self.matrix(problem.mass) if problem.mass else None
        self.start = xp.ascontiguousarray(problem.random_vectors().T)

    def operator(self, apply: Any) -> Any:
        return self.linalg.LinearOperator(self.stiffness.shape, apply, matmat=apply, dtype="f8")

    def inverse(self) -> Any:
        """SuperLU's symmetric mode has far less fill than the default of eigsh."""
        factors = self.linalg.splu(
            self.stiffness.T, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
        )
        return self.operator(factors.solve)

    def preconditioner(self) -> Any:
        system = self.problem.system
        if self.setting == "lobpcg jacobi":
            scale = 1 / self.stiffness.diagonal()[:, None]
            return self.operator(lambda r: scale * r.reshape(len(scale), -1))
        assert self.pyamg
        size, modes = system.pattern.block_size, system.near_null_space
        matrix = self.stiffness.tobsr((size, size)) if size > 1 else self.stiffness
        multigrid = self.pyamg.smoothed_aggregation_solver(
            matrix, None if modes is None else modes.T
        )
        return multigrid.aspreconditioner()

    def solve(self, tolerance: float, most_iterations: int) -> None:
        k, known = self.stiffness, self.problem.system.null_space
        limits = {"tol": tolerance, "maxiter": most_iterations}
        if self.setting.startswith("lobpcg"):
            others = (self.mass, self.preconditioner(), None if known is None else known.T)
            self.answer = self.linalg.lobpcg(k, self.start, *others, largest=False, **limits)
            return
        count, v0 = self.problem.pairs, self.start[:, 0].copy()
        if self.setting == "eigsh sinvert":
            inverse = self.inverse()
            self.answer = self.linalg.eigsh(k, count, self.mass, 0, v0=v0, OPinv=inverse, **limits)
            return
        size = 3 * count
        limits["maxiter"] *= size  # CuPy counts products, where SciPy counts restarts
        values, vectors = self.linalg.eigsh(k, count, which="SA", v0=v0, ncv=size, **limits)
        self.answer = (values - 1) * self.problem.stiffness.norm, vectors

    def pairs(self) -> tuple[list[float], Array]:
        values, vectors = self.answer
        return values.tolist(), xp.ascontiguousarray(vectors.T)

    def end(self) -> None:
        del self.stiffness, self.mass, self.start, self.answer
