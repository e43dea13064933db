"""The caller's functions and LinearOperators, as Krait's operators."""

from collections.abc import Callable
from typing import Any

import numpy as np

from krait import _core
from krait._arrays import CUPY, NUMPY, Array, Kind, Scalar, is_of, kind_of, require_castable
from krait._matrices import is_of_cupy


def is_operator(thing: object) -> bool:
    return hasattr(thing, "matvec") or callable(thing)


class Callback:
    """A function of a vector, as the library calls it. It gets a copy, which it may keep.

    The library and the function may work on different CUDA streams, so each side finishes its work
    on an array before it hands the array over.
    """

    def __init__(self, function: Callable[..., Any], kind: Kind | None) -> None:
        """With no `kind`, it follows the right-hand side."""
        self.function = function
        self.follows = kind is None
        self.kind = kind or NUMPY
        self.on_gpu = self.kind.on_gpu
        self.like: Any = None

    def follow(self, kind: Kind, like: Any) -> None:
        if self.follows:
            self.kind, self.on_gpu, self.like = kind, kind.on_gpu, like

    def __call__(self, view: object, *others: object) -> Any:
        vector = self.kind.copy(self.kind.library.from_dlpack(view))
        self.kind.wait_for(vector)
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
        require_castable(kind.dtype(image), self.dtype, "an operator's result")
        image = kind.packed(image, self.dtype)
        kind.wait_for(image)
        return image


def operator_from(
    session: _core.Session, operator: Any, shape: tuple[int, int], dtype: Scalar
) -> tuple[_core.Matrix, list[Product]]:
    """From a function, or from an object with `matvec` and perhaps `rmatvec`.

    The matrix only borrows the products, so the caller must keep them for as long as the matrix.
    """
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
