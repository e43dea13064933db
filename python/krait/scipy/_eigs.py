"""SciPy's two interfaces to ARPACK."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.linalg
from scipy.sparse.linalg import ArpackNoConvergence

from krait._arrays import Array, Scalar, from_host_like, kind_of, scalar_for
from krait._eigen_solver import problem_scalar
from krait._matrices import array_like, entries_of, is_sparse
from krait._operators import is_operator
from krait._options import default_tolerance
from krait._results import EigenResult
from krait.scipy._shared import (
    EigenAsAsked,
    as_matrix,
    as_vector,
    matrix_on_host,
    on_host,
    rearranged,
)
from krait.scipy._transformed import Transformed

OPTION_OF = {
    "LM": "eps_largest_magnitude",
    "SM": "eps_smallest_magnitude",
    "LA": "eps_largest_real",
    "SA": "eps_smallest_real",
    "LR": "eps_largest_real",
    "SR": "eps_smallest_real",
    "LI": "eps_largest_imaginary",
    "SI": "eps_smallest_imaginary",
}
FEW_ROWS = 100  # up to here the library turns to LAPACK too
OF_EIGSH = ("LM", "SM", "LA", "SA", "BE")
OF_EIGS = ("LM", "SM", "LR", "SR", "LI", "SI")


@dataclass
class _Request:
    """The arguments that eigsh and eigs have in common."""

    A: Any
    k: int
    M: Any
    sigma: Any
    which: str
    v0: Array
    ncv: int | None
    maxiter: int | None
    tol: float
    Minv: Any
    OPinv: Any
    is_hermitian: bool
    is_transformed: bool = False  # and so judged by Transformed

    def __post_init__(self) -> None:
        self.A = as_matrix(self.A)
        self.M = None if self.M is None else as_matrix(self.M)
        shape = tuple(self.A.shape)
        if len(shape) != 2:
            raise ValueError(f"expected 2-D A, but its shape is {shape}")
        if shape[0] != shape[1]:
            raise ValueError(f"expected a square matrix, but its shape is {shape}")
        if self.M is not None and tuple(self.M.shape) != shape:
            raise ValueError(f"M must have the shape {shape}, but has {tuple(self.M.shape)}")
        if self.k <= 0:
            raise ValueError(f"k must be greater than 0, but is {self.k}")
        self.dtype: Scalar = problem_scalar(self.A, self.M)
        self.tol = max(self.tol, 0)
        self.least_ncv = self.k + (1 if self.is_hermitian else 2)

    @property
    def wants_all(self) -> bool:
        return bool(self.least_ncv > self.A.shape[0])

    def solve_for_all(self, solve: Callable[..., Any], **settings: bool) -> Any:
        """SciPy then ignores `k`, `which` and `sigma`, and returns what its dense solver does."""
        name = f"scipy.linalg.{solve.__name__}"
        limit = "k >= N" if self.is_hermitian else "k >= N - 1"
        warnings.warn(f"{limit} for a matrix of order N, so {name} is used", RuntimeWarning, 3)
        if is_sparse(self.A) or is_operator(self.A) or is_operator(self.M):
            raise TypeError(f"with {limit}, {name} needs a dense A and a stored M; reduce k")
        M = None if self.M is None else matrix_on_host(self.M, self.dtype).toarray()
        found = solve(on_host(self.A), M, **settings)
        if isinstance(found, tuple):
            return tuple(from_host_like(array, self.A) for array in found)
        return from_host_like(found, self.A)

    def check(self) -> None:
        choices = OF_EIGSH if self.is_hermitian else OF_EIGS
        if self.which not in choices:
            raise ValueError(f"which must be one of {' '.join(choices)}, but is {self.which!r}")
        if self.OPinv is not None and self.sigma is None:
            raise ValueError("OPinv needs a sigma")
        if self.Minv is not None and (self.M is None or self.sigma is not None):
            raise ValueError("Minv needs an M, and no sigma")
        if self.ncv is not None and self.ncv < self.least_ncv:
            raise ValueError(f"ncv must be at least {self.least_ncv}, but is {self.ncv}")
        if self.maxiter is not None and self.maxiter <= 0:
            raise ValueError(f"maxiter must be positive, but is {self.maxiter}")
        if self.v0 is not None:
            self.v0 = self._in_own_field(as_vector(self.v0, self.A.shape[0], "v0"))

    def solve(self, transformation: str) -> EigenResult:
        """`transformation` is a mode of eigsh, or "r" or "i" for a part of a complex operator."""
        if self.sigma is None or (self.which, transformation) == ("LM", "normal"):
            return self._solve_both_ends() if self.which == "BE" else self._solve_one_end()
        problem = Transformed(self.A, self.M, self.sigma, transformation, self.is_hermitian)
        if self.A.shape[0] <= FEW_ROWS:
            result = problem.all_pairs()
        else:
            standard = replace(
                self,
                A=problem.operator(self.OPinv),
                M=None,
                sigma=None,
                v0=None if self.v0 is None else on_host(self.v0),
                OPinv=None,
                is_hermitian=self.is_hermitian and self.M is None,
                is_transformed=True,
            )
            result = problem.original_pairs(standard.solve("normal"))
        result = problem.most_wanted(result, self.which, self.k, self.tol)
        model = self.v0
        if model is None:
            model = array_like(self.A, None if is_operator(self.A) else entries_of(self.A))
        values, vectors = (from_host_like(array, model) for array in result)
        return replace(result, values=values, vectors=vectors)

    def _solve_both_ends(self) -> EigenResult:
        """The ends may meet in a multiple eigenvalue, so the low one is deflated by the high."""
        count = self.k - self.k // 2
        high = replace(self, which="LA", k=count)._solve_one_end()
        if self.k == 1:
            return high
        low = replace(self, which="SA", k=self.k // 2)._solve_one_end(
            high.vectors if self.is_hermitian else None
        )
        kind = kind_of(high.vectors)

        def joined(first: Array, second: Array) -> Array:
            """Either may have a conjugate too many, from a transformed operator."""
            parts = kind.take(first)[..., : self.k // 2], kind.take(second)[..., :count]
            return kind.give(kind.library.concatenate(parts, -1), second)

        values, vectors = map(joined, low, high)
        errors = np.concatenate([low.errors, high.errors])
        return replace(
            low if high.converged else high, values=values, vectors=vectors, errors=errors
        )

    def _solve_one_end(self, deflation_space: Array = None) -> EigenResult:
        options: dict[str, Any] = {"eps_tol": self._tolerance(), "eps_max_it": self.maxiter}
        if self.sigma is None:
            options[OPTION_OF[self.which]] = True
        else:
            options["eps_target"] = self.sigma
        general = "" if self.M is None else "gen_"
        if self.is_hermitian:
            options[f"eps_{general}hermitian"] = True
        elif self.which in ("LI", "SI"):
            options[f"eps_{general}non_hermitian"] = True
        solver = EigenAsAsked(self.A, self.M, self.k, **options, **self._method())
        return solver._solve_unjudged(self.v0, deflation_space, self.is_transformed)

    def _tolerance(self) -> float:
        """ARPACK measures M's inverse times the residual in M's norm, where Krait has the plain
        one. A loose tolerance is squared, lest an ill-conditioned M spoil the eigenvalues."""
        if self.M is None or self.sigma is not None:
            return self.tol
        return max(self.tol**2, min(self.tol, default_tolerance(self.dtype)))

    def _method(self) -> dict[str, Any]:
        """Leaves the choice to Krait, unless an argument only has a meaning for a Krylov method."""
        inverse = self.Minv if self.sigma is None else self.OPinv
        wants_lowest = self.sigma is None and self.which in ("SA", "SM", "SR")
        has_sizes = self.ncv is not None or self.maxiter is not None
        if inverse is None and not self.is_transformed and (wants_lowest or not has_sizes):
            return {}
        ncv = min(self.ncv or max(2 * self.k + 1, 20), self.A.shape[0])
        return {
            "eps_type": "krylovschur",
            "eps_ncv": ncv if has_sizes else None,
            "st_type": "shift" if self.sigma is None else "sinvert",
            "st_ksp_type": None if inverse is None else "preonly",
            "preconditioner": inverse,
        }

    def answer(
        self, result: EigenResult, dtype: Scalar, is_sorted: bool, with_vectors: bool
    ) -> Any:
        """In ARPACK's order: ascending if `is_sorted`, and else by how much each is wanted."""
        values = on_host(result.values)
        if self.is_hermitian and values.dtype.kind == "c":
            result, values = self._as_real(result, values), values.real
        order = np.argsort(values[: self.k]) if is_sorted else np.arange(len(values))[: self.k]
        order = order if is_sorted or with_vectors else order[::-1]
        vectors = rearranged(result, order, dtype).vectors
        values = values[order] if self.is_hermitian else values[order].astype(dtype)
        values = from_host_like(values, vectors)
        if not result.converged:
            raise ArpackNoConvergence(
                f"No convergence ({result.iterations} iterations, {len(order)}/{self.k} "
                f"eigenvectors converged). {result.warning}".strip(),
                values,
                vectors,
            )
        return (values, vectors) if with_vectors else values

    def _as_real(self, result: EigenResult, values: Array) -> EigenResult:
        """With an indefinite M, Krait solves a Hermitian problem as a general one."""
        if np.any(abs(values.imag) > default_tolerance(self.dtype) * abs(values)):
            raise ValueError("M is not semidefinite, and some eigenvalues are complex; use eigs")
        return replace(result, vectors=self._in_own_field(result.vectors))

    def _in_own_field(self, array: Array) -> Array:
        """The real part, for a real problem."""
        kind = kind_of(array)
        return array if self.dtype.kind == "c" else kind.give(kind.take(array).real, array)


def eigsh(
    A: Any,
    k: int = 6,
    M: Any = None,
    sigma: float | None = None,
    which: str = "LM",
    v0: Array = None,
    ncv: int | None = None,
    maxiter: int | None = None,
    tol: float = 0,
    return_eigenvectors: bool = True,
    Minv: Any = None,
    OPinv: Any = None,
    mode: str = "normal",
    rng: Any = None,
) -> Any:
    """`k` eigenpairs of the Hermitian problem A x = w M x. Returns w and the vectors, or w alone.

    With `sigma`, `which` refers to 1 / (w - sigma), or to the transformation of another `mode`.
    """
    request = _Request(A, k, M, sigma, which, v0, ncv, maxiter, tol, Minv, OPinv, True)
    is_real = request.dtype.kind != "c"
    if not is_real and (mode != "normal" or which == "BE"):
        raise ValueError("a complex matrix needs mode='normal', and a which other than 'BE'")
    if request.wants_all:
        return request.solve_for_all(scipy.linalg.eigh, eigvals_only=not return_eigenvectors)
    request.check()
    if sigma is not None and mode not in ("normal", "buckling", "cayley"):
        raise ValueError(f"mode must be 'normal', 'buckling' or 'cayley', but is {mode!r}")
    if np.iscomplex(sigma or 0):
        raise ValueError(f"sigma must be real for a Hermitian problem, but is {sigma}")
    is_sorted = is_real and (return_eigenvectors or sigma is not None or which == "BE")
    return request.answer(request.solve(mode), request.dtype, is_sorted, return_eigenvectors)


def eigs(
    A: Any,
    k: int = 6,
    M: Any = None,
    sigma: complex | None = None,
    which: str = "LM",
    v0: Array = None,
    ncv: int | None = None,
    maxiter: int | None = None,
    tol: float = 0,
    return_eigenvectors: bool = True,
    Minv: Any = None,
    OPinv: Any = None,
    OPpart: str | None = None,
    rng: Any = None,
) -> Any:
    """`k` eigenpairs of A x = w M x. Returns the complex w and vectors, or w alone.

    With `sigma`, `which` refers to 1 / (w - sigma). For a real A, `OPpart` chooses the real or the
    imaginary part of the operator with those eigenvalues.
    """
    request = _Request(A, k, M, sigma, which, v0, ncv, maxiter, tol, Minv, OPinv, False)
    if request.wants_all:
        return request.solve_for_all(scipy.linalg.eig, right=return_eigenvectors)
    request.check()
    is_real = request.dtype.kind != "c"
    if OPpart is not None and (sigma is None or not is_real):
        raise ValueError("OPpart needs a sigma and a real A")
    part = (OPpart or "r").lower()
    if part not in ("r", "i"):
        raise ValueError(f"OPpart must be 'r' or 'i', but is {OPpart!r}")
    if part == "i" and not np.iscomplex(sigma or 0):
        raise ValueError("OPpart cannot be 'i' if sigma is real")
    result = request.solve(part if is_real and np.iscomplex(sigma or 0) else "normal")
    dtype = scalar_for(request.dtype, np.complex64)
    return request.answer(result, dtype, False, return_eigenvectors)
