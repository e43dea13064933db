"""Finite-element assembly into a fixed pattern."""

from dataclasses import dataclass

import numpy as np

from krait_bench.steps.arrays import Array, xp
from krait_bench.steps.sequences.sequence import Pattern


@dataclass
class Assembly:
    pattern: Pattern
    places: Array  # of each entry of each element's matrix; past the end for a clamped unknown

    @staticmethod
    def of(unknowns: Array, block_size: int = 1) -> "Assembly":
        """`unknowns` has a row for each element. A negative unknown is clamped."""
        size = int(unknowns.max()) + 1
        rows, columns = unknowns[:, :, None].astype(np.int64), unknowns[:, None, :]
        keys = np.where((rows < 0) | (columns < 0), size * size, rows * size + columns)
        keys, places = np.unique(keys.ravel(), return_inverse=True)
        offsets = np.searchsorted(keys, size * np.arange(size + 1))
        pattern = Pattern.of(offsets, keys[: offsets[-1]] % size, block_size)
        return Assembly(pattern, places.astype(np.int32))

    def values(self, element_matrices: Array) -> Array:
        entries = self.pattern.entries
        return xp.bincount(self.places, element_matrices.ravel(), entries)[:entries]
