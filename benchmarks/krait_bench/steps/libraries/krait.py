"""Krait, whose settings are its options."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import Structure, byref, c_char_p, c_double, c_int, c_int64, c_void_p
from pathlib import Path

import numpy as np

from krait_bench.runner import RunError
from krait_bench.steps.arrays import HAS_GPU, Array, address, to_host, wait, xp
from krait_bench.steps.libraries.library import NEVER, Library, Setting, made
from krait_bench.steps.sequences.sequence import Sequence, Step

AUTO = "-pc_type auto"
HOST, DEVICE = 0, 1


class Csr(Structure):
    _fields_ = (
        *((name, c_int64) for name in ("rows", "entries")),
        *((name, c_void_p) for name in ("offsets", "columns", "values")),
        *((name, c_int) for name in ("index_type", "scalar_type", "memory", "block_size")),
    )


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

    def begin(self, sequence: Sequence, setting: Setting) -> None:
        super().begin(sequence, setting)
        pattern, first = sequence.pattern, sequence.at(0)
        arrays = (pattern.offsets, pattern.columns, first.values.copy(), first.b.copy(), self.x)
        offsets, columns, self.values, self.b, self.x = map(self.placed, arrays)
        self.addresses = [address(array) for array in (self.values, self.b, self.x)]
        self.result = Result()
        wait()
        csr = Csr(pattern.size, pattern.entries, *map(address, (offsets, columns, self.values)))
        csr.memory, csr.block_size = self.memory, pattern.block_size
        self.matrix = made(self.call, self.matrix_call, self.context, byref(csr))
        if (modes := sequence.near_null_space) is not None:
            self.call("matrix_set_near_null_space", self.matrix, len(modes), address(modes), DEVICE)
        self.solver = made(self.call, "solver_create", self.matrix, self.options().encode(), None)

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
        self.call("matrix_set_values", self.matrix, self.addresses[0], self.memory)
        return self.solve_again()

    def solve_again(self) -> int:
        _, b, x = self.addresses
        self.call("solver_solve", self.solver, b, x, self.memory, byref(self.result))
        return int(self.result.iterations)

    def solution(self) -> Array:
        return xp.asarray(self.x)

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
        self.c.krait_matrix_destroy(self.matrix)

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
