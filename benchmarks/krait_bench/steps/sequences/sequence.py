"""What every sequence has: a pattern, a tolerance, and a system for each step."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from krait_bench.steps.arrays import Array, norm, xp


@dataclass
class Step:
    values: Array
    b: Array
    guess: Array | None = None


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
        return Pattern(offsets.astype(np.int32), columns.astype(np.int32), rows, block_size)

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def entries(self) -> int:
        return len(self.columns)

    def row_sums(self, values: Array) -> Array:
        return xp.bincount(self.rows, values, self.size)

    def relative_residual(self, step: Step, x: Array) -> float:
        return norm(step.b - self.row_sums(step.values * x[self.columns])) / norm(step.b)


@dataclass(kw_only=True)
class Sequence(ABC):
    """Step 0 is the first solve, and `steps` more follow. Each is solved to rtol ‖b‖."""

    pattern: Pattern
    steps: int
    rtol: float
    is_definite: bool = True
    has_guesses: bool = False
    near_null_space: Array | None = None  # a vector in each row

    @property
    def most_cycles(self) -> int:
        """The multigrid cycles after which a solve counts as failed: at most 0.4 s on an H100."""
        return min(400, 4 * 10**9 // self.pattern.entries)

    @abstractmethod
    def at(self, number: int) -> Step:
        """Needs the sequence's arrays on the device."""
