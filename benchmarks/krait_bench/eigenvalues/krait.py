"""Krait's eigensolver, through its C API."""

from ctypes import CDLL, Structure, byref, c_char_p, c_double, c_int, c_void_p
from pathlib import Path

from krait_bench.eigenvalues.library import EigenLibrary
from krait_bench.eigenvalues.problem import TOLERANCE, Problem
from krait_bench.steps.arrays import Array, address, wait, xp
from krait_bench.steps.libraries.krait import AUTO, DEVICE, Krait
from krait_bench.steps.libraries.library import Setting, made


class Result(Structure):
    _fields_ = (
        ("converged", c_int),
        ("reason", c_int),
        ("reason_name", c_char_p),
        ("iterations", c_int),
        ("pairs", c_int),
        ("warning", c_char_p),
    )


class Eigenvalue(Structure):
    _fields_ = tuple((name, c_double) for name in ("real", "imaginary", "error"))


class KraitEigen(EigenLibrary):
    """A setting is its options. It keeps its own limit on the iterations."""

    options = "-eps_smallest_real"

    def __init__(self, path: Path):
        self.krait = Krait(path)
        self.call = self.krait.call

    def settings_for(self, problem: Problem) -> list[str]:
        return [self.options]

    def loosest_tolerance(self) -> float:
        return TOLERANCE

    def begin(self, problem: Problem, setting: str) -> None:
        super().begin(problem, setting)
        self.krait.begin(problem.system, Setting(AUTO))
        self.mass = c_void_p()
        if problem.mass:
            csr = self.krait.csr(problem.mass.csr)
            self.mass = made(self.call, "matrix_wrap", self.krait.context, csr)

    def solve(self, tolerance: float, most_iterations: int) -> int:
        options = f"-eps_nev {self.problem.pairs} {self.setting}"
        if tolerance != TOLERANCE:
            options += f" -eps_tol {tolerance}"
        matrices = (self.krait.matrix, self.mass)
        self.solver = made(self.call, "eigen_solver_create", *matrices, options.encode(), None)
        if (known := self.problem.system.null_space) is not None:
            vectors = (len(known), address(known), DEVICE)
            self.call("eigen_solver_set_deflation_space", self.solver, *vectors)
        self.result = Result()
        self.call("eigen_solver_solve", self.solver, byref(self.result))
        return int(self.result.iterations)

    def pairs(self) -> tuple[list[float], Array]:
        values = [Eigenvalue() for _ in range(self.result.pairs)]
        vectors = xp.empty((len(values), self.problem.rows))
        wait()
        for pair, (value, x) in enumerate(zip(values, vectors, strict=True)):
            self.call("eigen_solver_value", self.solver, pair, byref(value))
            self.call("eigen_solver_vector", self.solver, pair, address(x), None, DEVICE)
        return [value.real for value in values], vectors

    def end(self) -> None:
        self.krait.c.krait_eigen_solver_destroy(self.solver)
        self.krait.c.krait_matrix_destroy(self.mass)
        self.krait.end()


class KraitOnCudss(KraitEigen):
    """Stands for shift-invert on cuDSS among the peers."""

    options = (
        "-eps_smallest_real -eps_type krylovschur -st_type sinvert "
        "-st_pc_factor_mat_solver_type cudss"
    )


def has_cudss() -> bool:
    try:
        CDLL("libcudss.so.1")
    except OSError:
        return False
    return True
