"""The `reservoir` system of corpus.py, with couplings that change from step to step."""

from dataclasses import dataclass

import numpy as np

import corpus
from krait_bench.steps.arrays import Array, xp
from krait_bench.steps.sequences.sequence import Pattern, Sequence, Step

SEED = 7


@dataclass(kw_only=True)
class Reservoir(Sequence):
    values: Array
    diagonal: Array  # the places of the diagonal entries
    b: Array
    has_front: bool

    def at(self, number: int) -> Step:
        """Scales each coupling and keeps the row sums, as a changing coefficient does."""
        rows, columns, size = self.pattern.rows, self.pattern.columns, self.pattern.size
        place = xp.arange(size) / size
        if self.has_front:
            node = xp.where((place - 0.01 * number) % 1 < 0.2, 1e-3, 1.0)
            values = self.values * xp.minimum(node[rows], node[columns])
        else:
            node = xp.exp(0.01 * number * xp.sin(40 * place))
            values = self.values * node[rows] * node[columns]
        values[self.diagonal] -= self.pattern.row_sums(values - self.values)
        return Step(values, self.b)


def reservoir(size: int, has_front: bool) -> Reservoir:
    system = corpus.reservoir(size, np.random.default_rng(SEED))
    system.matrix.sort_indices()
    pattern = Pattern.of(system.matrix.indptr, system.matrix.indices)
    return Reservoir(
        pattern=pattern,
        steps=20 if size < 100 else 10,
        rtol=1e-4 if has_front else 1e-2,
        values=system.matrix.data,
        diagonal=np.flatnonzero(pattern.rows == pattern.columns),
        b=system.rhs,
        has_front=has_front,
    )
