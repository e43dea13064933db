"""SLEPc for real numbers and 32-bit indices, on one rank. A setting is its options."""

from ctypes import CDLL, RTLD_GLOBAL, byref, c_double, c_int, c_void_p
from pathlib import Path

import numpy as np

from krait_bench.eigenvalues.library import EigenLibrary
from krait_bench.eigenvalues.problem import Operator, Problem
from krait_bench.runner import RunError
from krait_bench.steps.arrays import Array, address
from krait_bench.steps.libraries.library import made

SHIFT_INVERT = "-st_type sinvert -st_pc_type cholesky -st_pc_factor_mat_solver_type"
LOBPCG = "-eps_type lobpcg -st_pc_type"
FACTORS = [f"{SHIFT_INVERT} {library}" for library in ("cholmod", "mumps")]
MULTIGRID = f"{LOBPCG} hypre -st_pc_hypre_boomeramg_coarsen_type PMIS"
SETTINGS = {
    "bracket": [*(f"{factors} -eps_ncv 20" for factors in FACTORS), f"{LOBPCG} gamg"],
    "poisson_p2": [*FACTORS, f"{LOBPCG} icc -eps_lobpcg_blocksize 8", MULTIGRID],
    "graph": [f"{LOBPCG} icc", MULTIGRID, f"{LOBPCG} gamg"],
}
MAT_SPD, MAT_SYMMETRIC = 15, 1


class Slepc(EigenLibrary):
    def __init__(self, path: Path):
        self.c = CDLL(str(path), RTLD_GLOBAL)
        self.call("SlepcInitializeNoArguments")
        self.world = c_void_p.in_dll(self.c, "PETSC_COMM_WORLD")

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.c, name)(*arguments):
            raise RunError(f"{name} returned {status}")

    def made(self, kind: str, name: str, *arguments: object) -> c_void_p:
        """An object that end() destroys."""
        handle = made(self.call, kind + name, self.world, *arguments)
        self.held.append((kind, handle))
        return handle

    def vector(self, x: Array) -> c_void_p:
        """Works in the array."""
        return self.made("Vec", "CreateSeqWithArray", 1, len(x), address(x))

    def vectors(self, rows: Array) -> object:
        return (c_void_p * len(rows))(*map(self.vector, rows))

    def matrix(self, operator: Operator) -> c_void_p:
        a = operator.csr
        arrays = map(address, (a.offsets, a.columns, a.values))
        matrix = self.made("Mat", "CreateSeqAIJWithArrays", *a.shape, *arrays)
        self.call("MatSetBlockSize", matrix, self.problem.system.pattern.block_size)
        is_definite = self.problem.system.null_space is None
        self.call("MatSetOption", matrix, MAT_SPD if is_definite else MAT_SYMMETRIC, 1)
        return matrix

    def settings_for(self, problem: Problem) -> list[str]:
        return SETTINGS[problem.name]

    def begin(self, problem: Problem, setting: str) -> None:
        super().begin(problem, setting)
        self.held: list[tuple[str, c_void_p]] = []
        self.stiffness = self.matrix(problem.stiffness)
        self.mass = self.matrix(problem.mass) if problem.mass else None
        if (modes := problem.system.near_null_space) is not None:
            self.modes = np.ascontiguousarray(np.linalg.qr(modes.T)[0].T)
            space = self.made("MatNullSpace", "Create", 0, len(modes), self.vectors(self.modes))
            self.call("MatSetNearNullSpace", self.stiffness, space)

    def solve(self, tolerance: float, most_iterations: int) -> int:
        options = [
            f"-eps_nev {self.problem.pairs} -eps_tol {tolerance} -eps_max_it {most_iterations}",
            "-eps_gen_hermitian" if self.mass else "-eps_hermitian",
            "-eps_target 0" if "sinvert" in self.setting else "-eps_smallest_real -eps_conv_abs",
            self.setting,
        ]
        self.call("PetscOptionsClear", None)
        self.call("PetscOptionsInsertString", None, " ".join(options).encode())
        self.solver = self.made("EPS", "Create")
        self.call("EPSSetOperators", self.solver, self.stiffness, self.mass)
        if (known := self.problem.system.null_space) is not None:
            self.call("EPSSetDeflationSpace", self.solver, len(known), self.vectors(known))
        self.call("EPSSetFromOptions", self.solver)
        self.call("EPSSolve", self.solver)
        if self.count("EPSGetConverged"):  # The first request for a vector computes them all.
            self.call("EPSGetEigenvector", self.solver, 0, None, None)
        return self.count("EPSGetIterationNumber")

    def count(self, function: str) -> int:
        number = c_int()
        self.call(function, self.solver, byref(number))
        return number.value

    def pairs(self) -> tuple[list[float], Array]:
        count = min(self.count("EPSGetConverged"), self.problem.pairs)
        values, vectors = [c_double() for _ in range(count)], np.empty((count, self.problem.rows))
        for pair, (value, x) in enumerate(zip(values, vectors, strict=True)):
            places = (byref(value), None, self.vector(x), None)
            self.call("EPSGetEigenpair", self.solver, pair, *places)
        return [value.value for value in values], vectors

    def end(self) -> None:
        for kind, handle in reversed(self.held):
            self.call(f"{kind}Destroy", byref(handle))
