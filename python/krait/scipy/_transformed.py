"""ARPACK's spectral transformations that Krait's own shift-invert does not cover.

The eigensolver works on the transformed operator, whose eigenvectors are those of the problem.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import eye_array, issparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from krait._arrays import Array, Scalar
from krait._eigen_solver import problem_scalar
from krait._options import default_tolerance
from krait._results import ConvergenceError, EigenResult
from krait.scipy._shared import EigenAsAsked, ExactlyAsAsked, matrix_on_host, rearranged

GMRES_RESTART = 300  # long, since A - sigma M is indefinite and has no preconditioner

# The transformed eigenvalue for each mode of eigsh, and for each OPpart of eigs.
TRANSFORMATIONS: dict[str, Callable[[Array, complex], Array]] = {
    "normal": lambda w, sigma: 1 / (w - sigma),
    "buckling": lambda w, sigma: w / (w - sigma),
    "cayley": lambda w, sigma: (w + sigma) / (w - sigma),
    "r": lambda w, sigma: (1 / (w - sigma) + 1 / (w - np.conj(sigma))) / 2,
    "i": lambda w, sigma: (1 / (w - sigma) - 1 / (w - np.conj(sigma))) / 2j,
}


class Transformed:
    """A x = w M x on the host, under the transformation with that `name`."""

    def __init__(self, A: Any, M: Any, sigma: Any, name: str, is_hermitian: bool) -> None:
        self.dtype = problem_scalar(A, M)
        self.shifted_dtype = problem_scalar(A, M, sigma)
        self.sigma = sigma if np.iscomplex(sigma) else float(np.real(sigma))
        self.name = name
        self.is_hermitian = is_hermitian
        A = matrix_on_host(A, self.dtype)
        M = eye_array(A.shape[0], dtype=self.dtype) if M is None else matrix_on_host(M, self.dtype)
        self.A, self.M = (A, M) if issparse(A) and issparse(M) else map(aslinearoperator, (A, M))

    def operator(self, inverse: Any) -> LinearOperator:
        """`inverse` is the caller's of A - sigma M, or None."""
        A, M, name = self.A, self.M, self.name
        if inverse is None:
            solve = _inverse_of(A - self.sigma * M, self.shifted_dtype)
        else:
            solve = matrix_on_host(inverse, self.shifted_dtype).dot
        numerator = A + self.sigma * M if name == "cayley" else A if name == "buckling" else M
        part = np.imag if name == "i" else np.real if self.dtype.kind != "c" else np.asarray
        return LinearOperator(A.shape, lambda x: part(solve(numerator @ x)), dtype=self.dtype)

    def all_pairs(self) -> EigenResult:
        return self._pairs_within(np.eye(self.A.shape[0], dtype=self.dtype))

    def original_pairs(self, result: EigenResult) -> EigenResult:
        """From the pairs of the operator."""
        vectors = result.vectors
        if not vectors.size:
            return result
        if self.is_hermitian:
            # Rounding may split a double value of a real operator into conjugates.
            basis = vectors if self.dtype.kind == "c" else vectors.real + vectors.imag
            values, vectors = self._pairs_within(basis)
        else:
            images = self.M @ vectors
            values = np.sum(images.conj() * (self.A @ vectors), 0) / np.sum(abs(images) ** 2, 0)
        return replace(result, values=values, vectors=vectors)

    def most_wanted(self, result: EigenResult, which: str, k: int, tol: float) -> EigenResult:
        """The verdict rests on A x = w M x itself, since the operator's solves are inexact."""
        errors = self._errors(*result) if len(result.values) else np.empty(0)
        order = self._order_of(result.values, which, k)[:k]
        order = order[errors[order] <= max(10 * default_tolerance(self.dtype), tol**0.5)]
        if result.reason != "DIVERGED_ITS":
            reason = "CONVERGED_TOL" if len(order) == k else "DIVERGED_BREAKDOWN"
            result = replace(result, reason=reason, warning="The others do not solve A x = w M x.")
        return rearranged(replace(result, errors=errors), order, result.vectors.dtype)

    def _order_of(self, values: Array, which: str, k: int) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            theta = TRANSFORMATIONS[self.name](values, self.sigma)
        imaginary = theta.imag if self.dtype.kind == "c" else abs(theta.imag)
        key = {"M": abs(theta), "I": imaginary}.get(which[1], theta.real)
        order = np.argsort(-key if which[0] == "L" else key, kind="stable")
        return np.roll(order, k - k // 2) if which == "BE" else order

    def _pairs_within(self, basis: Array) -> EigenResult:
        """Rayleigh-Ritz. In buckling the definite matrix is A, so the two change places."""
        pencil = [basis.conj().T @ (matrix @ basis) for matrix in (self.A, self.M)]
        if self.is_hermitian:
            pencil = [(matrix + matrix.conj().T) / 2 for matrix in pencil]
        a, b = pencil[::-1] if self.name == "buckling" else pencil
        result = EigenAsAsked(a, b, len(a), eps_type="lapack")._solve_unjudged(None, None, True)
        with np.errstate(divide="ignore"):
            values = 1 / result.values if self.name == "buckling" else result.values
        return replace(result, values=values, vectors=basis @ result.vectors)

    def _errors(self, values: Array, vectors: Array) -> Array:
        """The backward errors. A random vector gives the sizes of the matrices."""
        norm = np.linalg.norm
        probe = np.random.default_rng(0).standard_normal(len(vectors)).astype(self.dtype)
        a, m = (norm(matrix @ probe) / norm(probe) for matrix in (self.A, self.M))
        with np.errstate(invalid="ignore"):  # for an infinite value
            residuals = norm(self.A @ vectors - values * (self.M @ vectors), axis=0)
            return residuals / ((a + abs(values) * m) * norm(vectors, axis=0))


def _inverse_of(shifted: Any, dtype: Scalar) -> Callable[[Array], Array]:
    if issparse(shifted):
        solver = ExactlyAsAsked(shifted, dtype=dtype, ksp_type="preonly", pc_type="lu")
        return solver.aslinearoperator().matvec  # type: ignore[no-any-return]
    solver = ExactlyAsAsked(
        shifted,
        dtype=dtype,
        ksp_type="gmres",
        pc_type="none",
        ksp_gmres_restart=GMRES_RESTART,
        ksp_rtol=float(np.finfo(dtype).eps) ** 0.8,
    )

    def solve(b: Array) -> Array:
        x, (result,) = solver._solve_unjudged(b, None, False)
        if not result.converged:
            raise ConvergenceError(result, x, " with A - sigma M")
        return x

    return solve
