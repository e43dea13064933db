"""The caller's matrices and operators, as Krait's."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from krait import _core
from krait._arrays import CUPY, NUMPY, Array, Kind, Scalar, as_scalar, is_of, kind_of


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

    def indices(self) -> list[Array]:
        kind = self.kind
        return [
            kind.packed(array, np.int32 if kind.dtype(array) == np.int32 else np.int64)
            for array in (self.first, self.columns)
        ]

    def pattern(self) -> "Entries":
        """A copy with no values, which the caller's later changes leave alone."""
        first, columns = map(self.kind.copy, self.indices())
        return replace(self, first=first, columns=columns, values=None)

    def has_pattern_of(self, other: "Entries") -> bool:
        if (self.is_csr, self.shape, len(self.columns)) != (
            other.is_csr,
            other.shape,
            len(other.columns),
        ):
            return False
        pairs = zip(self.indices(), other.indices(), strict=True)
        if self.kind is not other.kind:
            return all(
                np.array_equal(self.kind.to_host(a), other.kind.to_host(b)) for a, b in pairs
            )
        return all(bool((a == b).all()) for a, b in pairs)

    def values_from(self, given: Any) -> tuple[Kind, Array]:
        """Those of a matrix with this pattern, or bare ones."""
        kind = kind_of(given)
        if not is_sparse(given) and kind.take(given).ndim != 2:
            self.require_own_order()
            return kind, kind.take(given).reshape(-1)
        entries = entries_of(given)
        if not entries.has_pattern_of(self):
            raise ValueError(
                "the matrix stores other entries than the first, or in another order; "
                "make a new Solver"
            )
        return entries.kind, entries.values

    def require_own_order(self) -> None:
        if not self.in_own_order:
            raise TypeError("values without their matrix need the format CSR, CSC, BSR or COO")

    def assemble(
        self, session: _core.Session, dtype: Scalar, block_size: int, first_row: int
    ) -> _core.Matrix:
        """`first_row` is the number of this rank's first row among those of all ranks."""
        first, columns = self.indices()
        if first_row and not self.is_csr:
            first = self.kind.packed(first, np.int64) + first_row
        values = as_scalar(self.kind, self.values, dtype, "a matrix")
        stream = self.kind.stream(values)
        return _core.Matrix.from_entries(
            session, self.is_csr, first, columns, values, *self.shape, block_size, stream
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


def is_of_cupy(thing: object) -> bool:
    return any(base.__module__.startswith("cupyx.") for base in type(thing).__mro__)


def is_operator(thing: object) -> bool:
    return hasattr(thing, "matvec") or callable(thing)


class Callback:
    """A function of a vector, as the library calls it. It gets a copy, which it may keep."""

    def __init__(self, function: Callable[..., Any], kind: Kind | None) -> None:
        """With no `kind`, it follows the right-hand side."""
        self.function = function
        self.follows = kind is None
        self.kind = kind or NUMPY
        self.like: Any = None

    @property
    def on_gpu(self) -> bool:
        return self.kind.on_gpu

    def follow(self, kind: Kind, like: Any) -> None:
        if self.follows:
            self.kind, self.like = kind, like

    def __call__(self, view: object, *others: object) -> Any:
        vector = self.kind.copy(self.kind.library.from_dlpack(view))
        return self.function(self.kind.give(vector, self.like), *others)


class Product(Callback):
    def __init__(
        self, function: Callable[..., Any], kind: Kind | None, rows: int, dtype: Scalar
    ) -> None:
        super().__init__(function, kind)
        self.rows = rows
        self.dtype = dtype

    def __call__(self, view: object, *others: object) -> Array:
        given = super().__call__(view)
        kind = kind_of(given)
        image = kind.take(given).reshape(-1)
        if len(image) != self.rows:
            raise ValueError(
                f"an operator must return {self.rows} entries, but returned {len(image)}"
            )
        return as_scalar(kind, image, self.dtype, "an operator's result")


def operator_from(
    session: _core.Session, operator: Any, shape: tuple[int, int], dtype: Scalar
) -> tuple[_core.Matrix, list[Product]]:
    """From a function, or from an object with `matvec` and perhaps `rmatvec`."""
    kind: Kind | None = None
    if is_of_cupy(operator):
        kind = CUPY
    elif is_of("scipy.sparse.linalg", "LinearOperator", operator):
        kind = NUMPY
    products = [Product(getattr(operator, "matvec", operator), kind, shape[0], dtype)]
    if hasattr(operator, "rmatvec"):
        products.append(Product(lambda x: operator.rmatvec(x.conj()).conj(), kind, shape[1], dtype))
    transposed = products[1] if len(products) > 1 else None
    return _core.Matrix.from_functions(
        session, products[0], transposed, np.empty(1, dtype), *shape
    ), products
