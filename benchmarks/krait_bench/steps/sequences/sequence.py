"""What every sequence has: a pattern, a tolerance, and a system for each step."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from krait_bench.steps.arrays import Array, norm, xp


@dataclass
class Step:
    values: Array
    b: Array
    guess: Array | None = None


@dataclass
class Sparse:
    """A matrix of any shape, in CSR with 32-bit indices."""

    offsets: Array
    columns: Array
    values: Array
    shape: tuple[int, int]

    @staticmethod
    def of(matrix: csr_matrix) -> "Sparse":
        offsets, columns = (np.asarray(a, np.int32) for a in (matrix.indptr, matrix.indices))
        return Sparse(offsets, columns, matrix.data, matrix.shape)


@dataclass
class Pattern:
    """CSR with sorted 32-bit indices, and the row of each entry."""

    offsets: Array
    columns: Array
    rows: Array
    block_size: int = 1

    @staticmethod
    def of(offsets: Array, columns: Array, block_size: int = 1) -> "Pattern":
        rows = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
        return Pattern(offsets.astype(np.int32), np.asarray(columns, np.int32), rows, block_size)

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def entries(self) -> int:
        return len(self.columns)

    def with_values(self, values: Array) -> Sparse:
        return Sparse(self.offsets, self.columns, values, (self.size, self.size))

    def row_sums(self, values: Array) -> Array:
        if values.dtype.kind == "c":
            return self.row_sums(values.real) + 1j * self.row_sums(values.imag)
        return xp.bincount(self.rows, values, self.size)

    def relative_residual(self, step: Step, x: Array) -> float:
        return norm(step.b - self.row_sums(step.values * x[self.columns])) / norm(step.b)


@dataclass(kw_only=True)
class Sequence(ABC):
    """Step 0 is the first solve, and `steps` more follow. Each is solved to rtol ‖b‖."""

    pattern: Pattern
    steps: int
    rtol: float
    scalar: str = "f8"  # or "c16"
    is_definite: bool = True
    has_guesses: bool = False
    near_null_space: Array | None = None  # a vector in each row
    null_space: Array | None = None  # likewise
    fields: list[Array] | None = None  # the rows of each, which stay on the host
    pmat: Sparse | None = None
    gradient: Sparse | None = None
    curl: Sparse | None = None
    coordinates: Array | None = None  # a vertex in each row

    @property
    def most_cycles(self) -> int:
        """The multigrid cycles after which a solve counts as failed: at most 0.4 s on an H100."""
        return min(400, 4 * 10**9 // self.pattern.entries)

    @abstractmethod
    def at(self, number: int) -> Step:
        """Needs the sequence's arrays on the device."""
