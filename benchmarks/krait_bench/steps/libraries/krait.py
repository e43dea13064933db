"""Krait, whose settings are its options."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import Structure, byref, c_char_p, c_double, c_int, c_int64, c_void_p
from pathlib import Path

import numpy as np

from krait_bench.runner import RunError
from krait_bench.steps.arrays import HAS_GPU, Array, address, to_host, wait, xp
from krait_bench.steps.libraries.library import NEVER, Library, Setting, made
from krait_bench.steps.sequences.sequence import Sequence, Sparse, Step

AUTO = "-pc_type auto"
HOST, DEVICE = 0, 1
SCALAR_TYPES = {"f8": 0, "c16": 2}


class Csr(Structure):
    _fields_ = (
        *((name, c_int64) for name in ("rows", "entries")),
        *((name, c_void_p) for name in ("offsets", "columns", "values")),
        *((name, c_int) for name in ("index_type", "scalar_type", "memory", "block_size")),
    )


class Field(Structure):
    _fields_ = (("name", c_char_p), ("size", c_int64), ("rows", c_void_p), ("block_size", c_int))


class Result(Structure):
    _fields_ = (
        ("converged", c_int),
        ("reason", c_int),
        ("reason_name", c_char_p),
        ("iterations", c_int),
        ("residual_norm", c_double),
        ("true_residual_norm", c_double),
        ("warning", c_char_p),
        ("first_residual_norm", c_double),
    )


class Krait(Library):
    """Works in the arrays on the device."""

    memory = DEVICE
    matrix_call = "matrix_wrap"

    def __init__(self, path: Path):
        super().__init__(path)
        self.c.krait_error_message.restype = c_char_p
        options = f"-device {'cuda' if HAS_GPU else 'cpu'}".encode()
        self.context = made(self.call, "context_create", options)

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.c, f"krait_{name}")(*arguments):
            raise RunError(self.c.krait_error_message().decode())

    def placed(self, array: Array) -> Array:
        return array

    @staticmethod
    def solvers_for(system: Sequence) -> list[str]:
        return [AUTO]

    def csr(self, a: Sparse, block_size: int = 1) -> object:
        csr = Csr(a.shape[0], len(a.values), *map(address, (a.offsets, a.columns, a.values)))
        csr.scalar_type = SCALAR_TYPES[self.sequence.scalar]
        csr.memory, csr.block_size = self.memory, block_size
        return byref(csr)

    def square_matrix(self, a: Sparse) -> c_void_p:
        """With the system's block size and near-null space."""
        csr = self.csr(a, self.sequence.pattern.block_size)
        matrix = made(self.call, self.matrix_call, self.context, csr)
        if (modes := self.sequence.near_null_space) is not None:
            self.call("matrix_set_near_null_space", matrix, len(modes), address(modes), DEVICE)
        return matrix

    def rectangular_matrix(self, a: Sparse) -> c_void_p:
        arguments = (self.context, self.csr(a), c_int64(a.shape[1]))
        return made(self.call, "matrix_wrap_rectangular", *arguments)

    def begin(self, sequence: Sequence, setting: Setting) -> None:
        super().begin(sequence, setting)
        pattern, first = sequence.pattern, sequence.at(0)
        arrays = (pattern.offsets, pattern.columns, first.values.copy(), first.b.copy(), self.x)
        offsets, columns, self.values, self.b, self.x = map(self.placed, arrays)
        self.addresses = [address(array) for array in (self.values, self.b, self.x)]
        self.result = Result()
        wait()
        self.matrix = self.square_matrix(Sparse(offsets, columns, self.values, (pattern.size,) * 2))
        self.other_matrices = {  # by the solver's name for each
            name: make(a)
            for name, make, a in [
                ("preconditioner_matrix", self.square_matrix, sequence.pmat),
                ("discrete_gradient", self.rectangular_matrix, sequence.gradient),
                ("discrete_curl", self.rectangular_matrix, sequence.curl),
            ]
            if a
        }
        self.solver = c_void_p()

    def create_solver(self) -> None:
        """It gets all that the sequence knows of the system."""
        self.solver = made(self.call, "solver_create", self.matrix, self.options().encode(), None)
        for name, matrix in self.other_matrices.items():
            self.call(f"solver_set_{name}", self.solver, matrix)
        if (vectors := self.sequence.null_space) is not None:
            self.call("solver_set_null_space", self.solver, len(vectors), address(vectors), DEVICE)
        if (points := self.sequence.coordinates) is not None:
            counts = (points.shape[1], c_int64(len(points)))
            self.call("solver_set_coordinates", self.solver, *counts, address(points), DEVICE)
        if fields := [Field(None, len(rows), address(rows)) for rows in self.sequence.fields or []]:
            self.call("solver_set_fields", self.solver, len(fields), (Field * len(fields))(*fields))

    def options(self) -> str:
        words = [f"-ksp_rtol {self.sequence.rtol}"]
        if self.sequence.has_guesses:
            words.append("-ksp_initial_guess_nonzero")
        if AUTO not in self.setting.solver:  # auto tests this norm by itself
            words.append("-ksp_norm_type unpreconditioned")
        if self.setting.interval != NEVER:
            words.append(f"-ksp_update_interval {self.setting.interval}")
        return " ".join([*words, self.setting.solver])

    def take(self, step: Step) -> None:
        self.values[:], self.b[:] = self.placed(step.values), self.placed(step.b)
        self.x[:] = 0 if step.guess is None else self.placed(step.guess)

    def solve(self, number: int) -> int:
        if not self.solver:
            self.create_solver()
        self.call("matrix_set_values", self.matrix, self.addresses[0], self.memory)
        return self.solve_again()

    def solve_again(self) -> int:
        _, b, x = self.addresses
        self.call("solver_solve", self.solver, b, x, self.memory, byref(self.result))
        return int(self.result.iterations)

    def solution(self) -> Array:
        return xp.asarray(self.x)

    def has_given_up(self) -> bool:
        return not self.result.converged

    def fact(self, path: str) -> str:
        """Of the solver's description, or nothing if there is no such fact."""
        fact = c_char_p()
        self.c.krait_solver_describe(self.solver, path.encode(), byref(fact))
        return (fact.value or b"").decode()

    def remark(self) -> str:
        facts = [self.fact(path) for path in ("ksp/type", "pc/type", "ksp/update/last")]
        return " ".join(facts if self.result.converged else [self.result.reason_name.decode()])

    def end(self) -> None:
        self.c.krait_solver_destroy(self.solver)
        for matrix in (self.matrix, *self.other_matrices.values()):
            self.c.krait_matrix_destroy(matrix)

    def close(self) -> None:
        """Prints the profile, if KRAIT_OPTIONS has -log_view."""
        self.call("context_destroy", self.context)

    @contextmanager
    def simulating(self, sequence: Sequence) -> Iterator[Callable[[int], Array]]:
        """Gives a function that solves a step, for a simulation that is making its sequence."""

        def solve(number: int) -> Array:
            self.take(sequence.at(number))
            wait()
            self.solve(number)
            if not self.result.converged:
                raise RunError(f"step {number} of a simulation ended with {self.remark()}")
            return self.solution()

        self.begin(sequence, Setting(AUTO))
        yield solve
        self.end()


class KraitWithCopy(Krait):
    """Copies the values into a matrix of its own."""

    matrix_call = "matrix_from_csr"


class KraitFromHost(KraitWithCopy):
    """Is handed the values, b and x in pageable arrays on the host."""

    memory = HOST

    def placed(self, array: Array) -> Array:
        return np.ascontiguousarray(to_host(array))
