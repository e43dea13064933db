"""What the functions of krait.scipy have in common."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator

from krait._arrays import Array, Scalar, from_host_like, kind_of
from krait._eigen_solver import EigenSolver
from krait._matrices import Entries, array_like, entries_of
from krait._operators import is_operator
from krait._results import EigenResult
from krait._solver import Solver

HUGE = 1e300


class ExactlyAsAsked(Solver):
    """A solver whose method, preconditioner and tolerances KRAIT_OPTIONS does not override."""

    _is_tunable = False


class EigenAsAsked(EigenSolver):
    """The same for an eigensolver."""

    _is_tunable = False


def as_vector(given: Any, length: int, name: str) -> Array:
    """SciPy takes a column too."""
    kind = kind_of(given)
    array = kind.take(given)
    if tuple(array.shape) not in ((length,), (length, 1)):
        raise ValueError(
            f"{name} has the shape {tuple(array.shape)}, which does not suit a matrix of {length}"
        )
    return kind.give(array.reshape(length), given)


def as_matrix(given: Any) -> Any:
    """SciPy takes a list, a number or a vector too."""
    is_shaped = hasattr(given, "shape") and not isinstance(given, np.ndarray | np.generic)
    return given if is_shaped else np.atleast_2d(np.asarray(given))


def on_host(given: Array) -> Array:
    kind = kind_of(given)
    return kind.to_host(kind.take(given))


def matrix_on_host(given: Any, dtype: Scalar) -> Any:
    """Any library's matrix, or its Entries, as SciPy's sparse array or LinearOperator."""
    if is_operator(given):
        model = array_like(given, None)
        return LinearOperator(
            given.shape, lambda x: on_host(given.matvec(from_host_like(x, model))), dtype=dtype
        )
    entries = given if isinstance(given, Entries) else entries_of(given)
    values = entries.kind.to_host(entries.values).astype(dtype)
    return sp.csc_array((values, entries.coordinates()), entries.shape)


def rearranged(result: EigenResult, order: Array, dtype: Scalar) -> EigenResult:
    """The pairs that `order` lists, with vectors of `dtype` in C order."""
    kind = kind_of(result.vectors)
    values, vectors = map(kind.take, result)
    places = kind.from_host(order.copy(), vectors)
    return replace(
        result,
        values=kind.give(values[places], result.values),
        vectors=kind.give(kind.packed(vectors[:, places], dtype), result.vectors),
        errors=result.errors[order],
    )


def norm_of(vector: Array) -> float:
    """The 2-norm by BLAS, which neither overflows nor underflows."""
    return float(scipy.linalg.norm(on_host(vector), check_finite=False))
