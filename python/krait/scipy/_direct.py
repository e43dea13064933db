import warnings
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import structural_rank
from scipy.sparse.linalg import MatrixRankWarning
from scipy.sparse.linalg import splu as superlu

from krait._arrays import Array, Scalar, by_rows, dtype_of, from_host_like, kind_of, scalar_for
from krait._matrices import entries_of
from krait._options import default_tolerance
from krait._results import KraitWarning, Result, ZeroPivotError
from krait._solver import common_scalar, entries_dtype
from krait.scipy._shared import (
    ExactlyAsAsked,
    as_matrix,
    as_vector,
    matrix_on_host,
    norm_of,
    on_host,
)

COLUMNS_AT_ONCE = 32  # of a sparse right-hand side, which is solved in dense pieces


class _Flaw(Enum):
    """What is too large."""

    RESIDUAL = 1
    BACKWARD_ERROR = 2


class _Lu:
    """Solves with a small backward error, which is all that SciPy's direct solvers promise.

    Krait's own verdict is stricter: it wants a small residual, and factors no matrix that is
    singular to rounding. SciPy refuses only a pivot that is exactly zero, and whether there is one
    depends on SuperLU's order of pivots. So SuperLU has the last word where Krait has no x.
    """

    def __init__(self, A: Any, dtype: Scalar) -> None:
        if len(A.shape) != 2 or A.shape[0] != A.shape[1]:
            raise ValueError(f"the matrix must be square, but has the shape {A.shape}")
        self._dtype = dtype
        self._entries = entries_of(A).copy()
        try:
            self._solver = ExactlyAsAsked(A, dtype=dtype, ksp_type="preonly", pc_type="lu")
            self._superlu = None
        except ZeroPivotError:
            self._superlu = self._factor_on_host()

    def solve(self, b: Array, transpose: bool) -> Array:
        kind = kind_of(b)
        given = kind.take(b)
        if self._superlu is None:
            x, results = self._solver._solve_unjudged(b, None, transpose)
            flaws = {
                self._flaw_of(result, given, x, k, transpose) for k, result in enumerate(results)
            }
            if _Flaw.BACKWARD_ERROR not in flaws:
                if _Flaw.RESIDUAL in flaws:
                    _warn("is ill-conditioned, so b - A x is not small beside b")
                return x
            self._superlu = self._factor_on_host()
        rows = by_rows(kind, given, self._entries.shape[0], self._dtype, "b")
        x = self._superlu.solve(kind.to_host(rows).T, "T" if transpose else "N")
        _warn("is ill-conditioned or needs other pivots, so SuperLU has solved it on the CPU")
        return from_host_like(x.reshape(given.shape), b)

    def _flaw_of(self, result: Result, b: Array, x: Array, k: int, transpose: bool) -> _Flaw | None:
        """Judges column k of x, and makes it NaN if that of b is not finite."""
        if result.converged and not result.warning:
            return None
        column = (slice(None), k)[: b.ndim]
        size = norm_of(b[column])
        if not np.isfinite(size):
            x[column] = np.nan
            return None
        far = 1000 * default_tolerance(self._dtype) * size  # as in docs/convergence.md
        if result.converged and result.true_residual_norm <= far:
            return None
        magnitudes = abs(self._matrix.T if transpose else self._matrix)
        terms = norm_of(magnitudes @ abs(on_host(x[column])).astype(float)) + size
        rounding = 10 * float(np.finfo(self._dtype).eps) * terms
        is_stable = result.true_residual_norm <= rounding < np.inf
        return _Flaw.RESIDUAL if is_stable else _Flaw.BACKWARD_ERROR

    @cached_property
    def _matrix(self) -> Any:
        matrix = matrix_on_host(self._entries, self._dtype)
        matrix.eliminate_zeros()
        return matrix

    def _factor_on_host(self) -> Any:
        # SuperLU passes bad arguments to BLAS if the pattern itself is singular.
        if structural_rank(self._matrix) < self._matrix.shape[0]:
            raise ZeroPivotError("Factor is exactly singular")
        try:
            return superlu(self._matrix)
        except RuntimeError as error:
            raise ZeroPivotError(str(error)) from None


def _warn(finding: str) -> None:
    warnings.warn(f"the matrix {finding}, and x may be inaccurate", KraitWarning, stacklevel=4)


def _solve_for_sparse(A: Any, b: Any) -> Any:
    """x has A's class if that is CSR or CSC, as in SciPy."""
    factors = _Lu(A, scalar_for(entries_dtype(A), b.dtype))
    columns = sp.csc_array(b)
    pieces = [
        sp.csc_array(factors.solve(columns[:, first : first + COLUMNS_AT_ONCE].toarray(), False))
        for first in range(0, max(b.shape[1], 1), COLUMNS_AT_ONCE)
    ]
    x = sp.hstack(pieces, format="csc")
    return type(A)(x) if sp.issparse(A) and A.format in ("csr", "csc") else x


def spsolve(A: Any, b: Any, permc_spec: str | None = None, use_umfpack: bool = True) -> Any:
    """The x of A x = b, by sparse LU.

    For a singular matrix it warns and returns NaN, or raises a RuntimeError if x would be sparse.
    """
    A = as_matrix(A)
    b = b if hasattr(b, "shape") else np.asarray(b)
    if len(b.shape) not in (1, 2) or b.shape[0] != A.shape[0]:
        raise ValueError(f"b has the shape {b.shape}, which does not suit a matrix of {A.shape}")
    if len(b.shape) == 1 or b.shape[1] == 1:
        b = as_vector(b.toarray() if sp.issparse(b) else b, A.shape[0], "b")
    if sp.issparse(b):
        return _solve_for_sparse(A, b)
    dtype = common_scalar(A, b)
    try:
        return _Lu(A, dtype).solve(b, False)
    except ZeroPivotError:
        warnings.warn("Matrix is exactly singular", MatrixRankWarning, stacklevel=2)
    return from_host_like(np.full(tuple(b.shape), np.nan, dtype), b)


class Factors:
    """What `splu` returns. The factors themselves stay inside the library that found them."""

    def __init__(self, A: Any) -> None:
        A = as_matrix(A)
        self._dtype = scalar_for(entries_dtype(A))
        self._factors = _Lu(A, self._dtype)
        self.shape = tuple(A.shape)

    def solve(self, rhs: Array, trans: str = "N") -> Array:
        """Solves with A if `trans` is "N", its transpose if "T", and its adjoint if "H"."""
        if trans not in ("N", "T", "H"):
            raise ValueError(f"trans must be 'N', 'T' or 'H', but is {trans!r}")
        if dtype_of(rhs).kind == "c" and self._dtype.kind != "c":
            raise TypeError("a complex right-hand side needs a complex matrix")
        if trans != "H":
            return self._factors.solve(rhs, trans == "T")
        kind = kind_of(rhs)
        return self._factors.solve(kind.give(kind.take(rhs).conj(), rhs), True).conj()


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
