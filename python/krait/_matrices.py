"""The caller's stored matrices, as Krait's."""

import sys
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from krait import _core
from krait._arrays import CUPY, NUMPY, Array, Kind, Scalar, as_scalar, is_of, kind_of
from krait._ranks import Ranks

Symmetry = Literal["symmetric", "hermitian"] | None
SYMMETRIES = (None, "symmetric", "hermitian")  # in the order of the library's enum


@dataclass(frozen=True)
class Entries:
    """A stored matrix. `first` has CSR's offsets, or else the row of each entry."""

    kind: Kind
    is_csr: bool
    first: Array
    columns: Array
    values: Array
    shape: tuple[int, int]
    block_size: int = 1
    in_own_order: bool = True
    """Whether `values` are in the order in which the caller's matrix has them."""

    @property
    def dtype(self) -> Scalar:
        return self.kind.dtype(self.values)

    @property
    def count(self) -> int:
        return len(self.columns)

    def indices(self) -> list[Array]:
        kind = self.kind
        return [
            kind.packed(array, np.int32 if kind.dtype(array) == np.int32 else np.int64)
            for array in (self.first, self.columns)
        ]

    def coordinates(self) -> tuple[Array, Array]:
        """On the host, the row and the column of each entry."""
        first, columns = map(self.kind.to_host, self.indices())
        return np.repeat(
            np.arange(self.shape[0]), np.diff(first)
        ) if self.is_csr else first, columns

    def positions(self) -> Array:
        """On the host, the place of each entry in the flattened dense matrix."""
        return np.ravel_multi_index(self.coordinates(), self.shape)

    def copy(self) -> "Entries":
        """The caller's later changes leave the copy alone."""
        first, columns = map(self.kind.copy, self.indices())
        values = None if self.values is None else self.kind.copy(self.values)
        self.kind.wait_for(columns)  # a later call may come on another stream
        return replace(self, first=first, columns=columns, values=values)

    def has_order_of(self, other: "Entries") -> bool:
        if (self.is_csr, self.shape, self.count) != (other.is_csr, other.shape, other.count):
            return False
        pairs = zip(self.indices(), other.indices(), strict=True)
        if self.kind is not other.kind:
            return all(
                np.array_equal(self.kind.to_host(a), other.kind.to_host(b)) for a, b in pairs
            )
        return all(bool((a == b).all()) for a, b in pairs)

    def assemble(
        self,
        session: _core.Session,
        dtype: Scalar,
        block_size: int,
        symmetry: Symmetry,
        ranks: Ranks,
        own_width: int = -1,
    ) -> _core.Matrix:
        """This rank holds `own_width` of the columns; by default, as many as others do."""
        first_row = ranks.sum_before(self.shape[0])
        first, columns = self.indices()
        if first_row and not self.is_csr:
            first = self.kind.packed(first, np.int64) + first_row
        values = as_scalar(self.kind, self.values, dtype, "the matrix", ranks)
        form = *self.shape, block_size, SYMMETRIES.index(symmetry), own_width
        stream = self.kind.stream(values)
        return _core.Matrix.from_entries(
            session, self.is_csr, first, columns, values, *form, stream
        )


def _entries_of_sparse(kind: Kind, matrix: Any) -> Entries:
    height, width = getattr(matrix, "blocksize", (1, 1))
    block_size = height if height == width else 1
    if matrix.format in ("coo", "csc", "bsr"):
        coo = matrix.tocoo()  # which keeps the order of the values
        return Entries(kind, False, coo.row, coo.col, coo.data, matrix.shape, block_size)
    csr = matrix.tocsr()
    arrays = csr.indptr, csr.indices[: csr.nnz], csr.data[: csr.nnz]
    return Entries(kind, True, *arrays, csr.shape, block_size, matrix.format == "csr")


def _entries_of_tensor(matrix: Any) -> Entries:
    kind, shape = kind_of(matrix), (matrix.shape[0], matrix.shape[1])
    matrix = matrix.detach()
    if matrix.layout == sys.modules["torch"].sparse_csr:
        csr = matrix.to_sparse_csr()
        return Entries(
            kind,
            True,
            kind.take(csr.crow_indices()),
            kind.take(csr.col_indices()),
            kind.take(csr.values()),
            shape,
        )
    coo = matrix.to_sparse_coo()
    rows, columns = kind.take(coo._indices())
    is_coo = matrix.layout == coo.layout
    return Entries(kind, False, rows, columns, kind.take(coo._values()), shape, 1, is_coo)


def is_sparse(matrix: Any) -> bool:
    if is_of("torch", "Tensor", matrix):
        return bool(matrix.layout != sys.modules["torch"].strided)
    return hasattr(matrix, "tocsr")


def entries_of(matrix: Any) -> Entries:
    """The entries stay in their order where the format has one."""
    if isinstance(matrix, Entries):
        return matrix
    kind = kind_of(matrix)
    if not is_sparse(matrix):
        matrix = kind.take(matrix)
    if matrix.ndim != 2:
        raise ValueError(f"a matrix must have two dimensions, but this has {matrix.ndim}")
    if hasattr(matrix, "tocsr"):
        return _entries_of_sparse(CUPY if is_of_cupy(matrix) else NUMPY, matrix)
    if is_sparse(matrix):
        return _entries_of_tensor(matrix)
    rows, columns = kind.nonzero(matrix)
    return Entries(
        kind, False, rows, columns, matrix[rows, columns], (matrix.shape[0], matrix.shape[1])
    )


def array_like(matrix: Any, entries: Entries | None) -> Array:
    """A small array of a matrix's library, on its device. An operator has no `entries`."""
    if entries is None:
        return (CUPY if is_of_cupy(matrix) else NUMPY).library.empty(1)
    return entries.kind.give(entries.kind.empty((1,), np.dtype("f"), entries.values), matrix)


def is_of_cupy(thing: object) -> bool:
    return any(base.__module__.startswith("cupyx.") for base in type(thing).__mro__)
