"""What the functions of krait.scipy have in common."""

from typing import Any

import numpy as np
import scipy.linalg

from krait._arrays import Array, kind_of
from krait._solver import Solver

HUGE = 1e300


class ExactlyAsAsked(Solver):
    """A solver whose method, preconditioner and tolerances KRAIT_OPTIONS does not override."""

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


def norm_of(vector: Array) -> float:
    """The 2-norm by BLAS, which neither overflows nor underflows."""
    return float(scipy.linalg.norm(on_host(vector), check_finite=False))
