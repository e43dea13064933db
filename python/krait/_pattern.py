"""The pattern of a solver's matrix, and how new values find their places in it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from krait._arrays import Array, Kind, kind_of, scalar_for
from krait._matrices import Entries, entries_of, is_sparse


class Pattern:
    """The entries of the first matrix, in the order that the library expects values in."""

    def __init__(self, matrix: Any, entries: Entries) -> None:
        self.entries = replace(entries, values=None).copy()
        # SciPy and CuPy sort any other matrix in place, even for `abs(A)` or `A.sum()`.
        self._unsorted = None if getattr(matrix, "has_canonical_format", True) else matrix

    def arrays_from(self, given: Sequence[Any]) -> tuple[Kind, list[Array]]:
        """As values_from(), or for several bare arrays that count as if joined end to end."""
        if len(given) == 1:
            kind, values = self.values_from(given[0])
            return kind, [values]
        kind = kind_of(given[0])
        if any(type(kind_of(array)) is not type(kind) or is_sparse(array) for array in given):
            raise TypeError("several arrays of values must be dense, and of one library and device")
        taken = {id(array): kind.take(array) for array in given}
        arrays = [taken[id(array)] for array in given]
        if any(array.ndim != 1 for array in arrays):
            raise ValueError("each of several arrays of values must have one dimension")
        self._require_own_order()
        self._require_count(sum(map(len, arrays)))
        return kind, arrays

    def values_from(self, given: Any) -> tuple[Kind, Array]:
        """The values of a matrix, or bare ones, in the pattern's order."""
        kind = kind_of(given)
        if not is_sparse(given) and kind.take(given).ndim != 2:
            return kind, self.in_order(kind, kind.take(given).reshape(-1))
        entries = entries_of(given)
        if entries.has_order_of(self.entries):
            return entries.kind, entries.values
        return entries.kind, self._placed(entries, entries.kind, entries.values)

    def in_order(self, kind: Kind, values: Array) -> Array:
        """Bare values, along the last axis, from the first matrix's order to the pattern's."""
        self._require_own_order()
        count = values.shape[-1]
        now = entries_of(self._unsorted) if self._may_have_been_sorted() else None
        if now and now.count == count and not now.has_order_of(self.entries):
            if count == self.entries.count and not _are_multiples(
                kind.to_host(values), now.kind.to_host(now.values)
            ):
                raise ValueError(
                    "the first matrix has been sorted in place, so values without their matrix "
                    "could be in its old order or in its new one; pass a whole matrix, or call "
                    "A.sum_duplicates() before making the Solver"
                )
            return self._placed(now, kind, values)
        self._require_count(count)
        if self._unsorted is not None and self._look_sorted(kind, values):
            raise ValueError(
                "the values fit the first matrix far better in sorted order than in its own, so "
                "they seem to come from a matrix that has been sorted; pass a whole matrix"
            )
        return values

    def _may_have_been_sorted(self) -> bool:
        """To compare the indices takes longer than to upload the values. COO needs no comparison,
        since SciPy and CuPy mark a matrix that they sort, and leave its old arrays alone."""
        first = self._unsorted
        if first is None:
            return False
        is_as_given = first.format == "coo" and first.nnz == self.entries.count
        return not is_as_given or bool(first.has_canonical_format)

    def _require_own_order(self) -> None:
        if not self.entries.in_own_order:
            raise TypeError("values without their matrix need the format CSR, CSC, BSR or COO")

    def _require_count(self, count: int) -> None:
        if count != self.entries.count:
            raise ValueError(f"the matrix has {self.entries.count} values, but {count} were given")

    @cached_property
    def _samples(self) -> tuple[slice, Array, Array] | None:
        """Some places of the first matrix's values, and what they hold now and once sorted."""
        assert self._unsorted is not None
        canonical = self._unsorted.copy()
        canonical.sum_duplicates()
        own, in_order = entries_of(self._unsorted), entries_of(canonical)
        if not own.count == in_order.count == self.entries.count:
            return None
        places = slice(None, None, 1 + 2 * (own.count // 2000))
        to_host = own.kind.to_host
        return places, to_host(own.values[places]).copy(), to_host(in_order.values[places]).copy()

    def _look_sorted(self, kind: Kind, values: Array) -> bool:
        """Whether bare values come from a sorted copy of a matrix like the first."""
        if self._samples is None:
            return False
        places, own, in_order = self._samples
        given = kind.to_host(values[..., places])
        return bool(np.any(_misfit(given, in_order) + 1e-6 < _misfit(given, own) / 10))

    @cached_property
    def _places(self) -> tuple[Array, Array]:
        """The distinct positions in rising order, and the first entry at each."""
        return np.unique(self.entries.positions(), return_index=True)

    def _placed(self, entries: Entries, kind: Kind, values: Array) -> Array:
        """Sums the values of `entries` into the pattern, on the host. What they lack is zero."""
        if entries.shape != self.entries.shape:
            raise ValueError(
                f"the matrix has the shape {entries.shape}, but the first had {self.entries.shape}"
            )
        given, positions = kind.to_host(values), entries.positions()
        known, first_entries = self._places
        found: Array = np.searchsorted(known, positions)
        is_known = np.append(known, -1)[found] == positions
        strays = positions[~is_known][np.nonzero(given[..., ~is_known])[-1]]
        if len(strays):
            row, column = divmod(int(strays[0]), entries.shape[1])
            raise ValueError(
                f"the matrix has an entry at ({row}, {column}), where the first had none; "
                "call set_matrix, or make a new Solver"
            )
        placed = np.zeros((*given.shape[:-1], self.entries.count), np.result_type(given, float))
        np.add.at(placed.T, first_entries[found[is_known]], given.T[is_known])
        return kind.from_host(placed, values)


def _misfit(values: Array, to: Array) -> Array:
    """The squared sine of the angle between each row of `values` and `to`."""
    with np.errstate(all="ignore"):
        lengths = np.linalg.norm(values, axis=-1) * np.linalg.norm(to)
        return 1 - (abs(values @ to.conj()) / lengths) ** 2


def _are_multiples(values: Array, of: Array) -> bool:
    """Whether each row of `values` is `of` times a number, and so must be in the same order."""
    largest = np.argmax(abs(of))
    ratios = of / (of[largest].item() or 1)
    rounding = 8 * max(float(np.finfo(scalar_for(array.dtype)).eps) for array in (values, of))
    return np.allclose(values, values[..., largest, None] * ratios, rtol=rounding, atol=0)
