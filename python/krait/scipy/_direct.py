import warnings
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csc_matrix, issparse, sparray
from scipy.sparse.linalg import MatrixRankWarning

from krait._arrays import Array, dtype_of, kind_of
from krait._results import ConvergenceError, ZeroPivotError
from krait._solver import Solver, common_scalar
from krait.scipy._iterative import as_matrix


def _factor(A: Any, dtype: Any = None) -> Solver:
    if len(A.shape) != 2 or A.shape[0] != A.shape[1]:
        raise ValueError(f"the matrix must be square, but has the shape {A.shape}")
    return Solver(A, dtype=dtype, ksp_type="preonly", pc_type="lu")


def _solve(factors: Solver, b: Array, transpose: bool = False) -> Array:
    """A right-hand side that is not finite gives NaN, and leaves the others alone."""
    try:
        return factors.solve(b, transpose=transpose)
    except ConvergenceError as error:
        kind = kind_of(b)
        given = kind.to_host(kind.take(b)).reshape(len(b), -1)
        is_finite = np.isfinite(given).all(axis=0)
        failed = np.array([not result.converged for result in factors.results])
        if (failed.reshape(-1, len(is_finite)) & is_finite).any():
            raise
        error.x[... if error.x.ndim == 1 else (..., np.flatnonzero(~is_finite))] = np.nan
        return error.x


def spsolve(A: Any, b: Any, permc_spec: str | None = None, use_umfpack: bool = True) -> Any:
    """The x of A x = b, by sparse LU. For a singular matrix it warns, and returns NaN."""
    A = as_matrix(A)
    dense = b.toarray() if issparse(b) else b if hasattr(b, "shape") else np.asarray(b)
    if dense.ndim not in (1, 2) or dense.shape[0] != A.shape[0]:
        raise ValueError(
            f"b has the shape {dense.shape}, which does not suit a matrix of {A.shape}"
        )
    is_vector = dense.ndim == 1 or dense.shape[1] == 1
    dense = dense.reshape(-1) if is_vector else dense
    try:
        x = _solve(_factor(A, common_scalar(A, dense)), dense)
    except (ZeroPivotError, ConvergenceError):
        warnings.warn("Matrix is exactly singular", MatrixRankWarning, stacklevel=2)
        x = dense * np.nan
    if is_vector or not issparse(b):
        return x
    return (csc_array if isinstance(b, sparray) else csc_matrix)(x)


class Factors:
    """What `splu` returns. The factors themselves stay inside the library that found them."""

    def __init__(self, A: Any) -> None:
        self._solver = _factor(as_matrix(A))
        self.shape = self._solver.shape

    def solve(self, rhs: Array, trans: str = "N") -> Array:
        """Solves with A if `trans` is "N", its transpose if "T", and its adjoint if "H"."""
        if trans not in ("N", "T", "H"):
            raise ValueError(f"trans must be 'N', 'T' or 'H', but is {trans!r}")
        if dtype_of(rhs).kind == "c" and self._solver.dtype.kind != "c":
            raise TypeError("a complex right-hand side needs a complex matrix")
        if trans != "H":
            return _solve(self._solver, rhs, trans == "T")
        kind = kind_of(rhs)
        return _solve(self._solver, kind.give(kind.take(rhs).conj(), rhs), True).conj()


def splu(
    A: Any,
    permc_spec: str | None = None,
    diag_pivot_thresh: float | None = None,
    relax: int | None = None,
    panel_size: int | None = None,
    options: dict[str, Any] | None = None,
) -> Factors:
    """Factors A, or raises a RuntimeError if it is singular. SuperLU's settings have no effect."""
    return Factors(A)
