"""The eigensolver, and the shortest way to use one."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from krait import _core, _options
from krait._arrays import Array, Scalar, from_host_like, joined, kind_of, scalar_for
from krait._base import SolverBase
from krait._matrices import Symmetry, array_like
from krait._operators import is_operator
from krait._results import ConvergenceError, EigenResult, KraitWarning
from krait._solver import matrix_dtype

EigenMonitor = Callable[[int, int, NDArray[np.complex128], NDArray[np.float64]], object]

LATE = ("mat_", "st_")  # the options that only a solve reads, once it has chosen its method


class EigenSolver(SolverBase):
    """Finds `k` eigenpairs of A x = value B x. With no B, it is the identity.

    A and B are sparse or dense matrices of SciPy, NumPy, CuPy or PyTorch, or LinearOperators. Each
    other keyword is one of SLEPc's options without its dash, such as `eps_smallest_real=True` or
    `eps_target=2.5`. By default it finds the values of largest magnitude.

    Args:
        preconditioner: An approximate inverse of A for LOBPCG, as a matrix, a LinearOperator or a
            function. With `st_ksp_type="preonly"`, the exact inverse of A - target B, or of B.
        monitor: Is called with the iteration, the number of pairs that have converged, the present
            values and their errors.
        pmat, near_null_space, coordinates, block_size, symmetry, dtype, profile, comm: As for
            `Solver`. A `symmetry` holds for B too.
    """

    _solver: _core.EigenSolver

    def __init__(
        self,
        A: Any,
        B: Any = None,
        k: int = 1,
        *,
        preconditioner: Any = None,
        pmat: Any = None,
        near_null_space: Array = None,
        coordinates: Array = None,
        block_size: int | None = None,
        symmetry: Symmetry = None,
        dtype: DTypeLike | None = None,
        monitor: EigenMonitor | None = None,
        profile: bool = False,
        comm: Any = None,
        **options: _options.Value,
    ) -> None:
        if "M" in options:
            raise TypeError("give a mass matrix as B, or an approximate inverse as preconditioner")
        dtype = dtype or problem_scalar(A, B, options.get("eps_target"))
        entries = self._open(A, symmetry, dtype, profile, comm, options)
        nodes = None if coordinates is None else self._points(coordinates)
        self._import_system(entries or A, block_size, near_null_space, nodes)
        self.monitor = monitor
        self._model = array_like(A, entries)
        self._given = {name: value for name, value in options.items() if value is not None}
        shape = (entries or A).shape
        self._solver = _core.EigenSolver(
            self._matrix,
            None if B is None else self._import(B, shape, None if is_operator(B) else symmetry),
            _options.as_text({"eps_nev": k, **_options.of_solver(self._given)}),
        )
        self._precondition(pmat, preconditioner, shape[1])
        read = {name: value for name, value in self._given.items() if not name.startswith(LATE)}
        _options.require_used(self._session, read, False)

    def solve(
        self, initial_space: Array = None, deflation_space: Array = None, *, check: bool = True
    ) -> EigenResult:
        """Returns the pairs, in the kind of array of `initial_space`, or else of A.

        Each space has a vector in each column. The first approximates eigenvectors, and the second
        is what those of a Hermitian problem must be B-orthogonal to. It raises a ConvergenceError
        with the pairs that have converged if some have not, unless `check` is false.
        """
        result = self._solve_unjudged(initial_space, deflation_space)
        _options.warn_of_unused(self._session, self._given)
        if check and not result.converged:
            raise ConvergenceError(result, result.vectors)
        if result.converged and result.warning:
            warnings.warn(result.warning, KraitWarning, stacklevel=2)
        return result

    def _solve_unjudged(
        self, initial_space: Array, deflation_space: Array, keeps_unconverged: bool = False
    ) -> EigenResult:
        model = self._model if initial_space is None else initial_space
        kind = kind_of(model)
        like = kind.take(model)
        with self._turns.to_work():
            for product in self._products:
                product.follow(kind, model)
            self._set_space(initial_space, "initial_space")
            self._set_space(deflation_space, "deflation_space")
            found, errors, reason, iterations, warning = self._solver.solve(
                self._show if self.monitor else None, keeps_unconverged, kind.stream(like)
            )
            values = np.array(found, scalar_for(self.dtype, np.complex64))
            # A Hermitian pair of matrices has complex values too, if neither is definite.
            is_real = self.describe()["eps"]["is_hermitian"] and not values.imag.any()
            count = 1 if is_real or self.dtype.kind == "c" else 2
            shape = len(found), self.shape[1]
            parts = [kind.empty(shape, self.dtype, like) for _ in range(count)]
            if found:
                self._solver.take_vectors(parts, kind.stream(like))
        return EigenResult(
            from_host_like(values.real.copy() if is_real else values, model),
            kind.give(joined(parts).T, model),
            np.array(errors),
            reason,
            iterations,
            warning,
        )

    def _set_space(self, vectors: Array, name: str) -> None:
        none = np.empty((self.shape[1], 0), self.dtype)
        rows, stream = self._space(none if vectors is None else vectors, 1, name)
        self._solver.set_space(rows, name == "initial_space", stream)

    def _show(
        self, iteration: int, converged: int, values: list[complex], errors: list[float]
    ) -> None:
        if self.monitor:
            self.monitor(iteration, converged, np.array(values, complex), np.array(errors))


def problem_scalar(A: Any, B: Any, target: Any = None) -> Scalar:
    """The scalar that suits both matrices. A function with no dtype has no say."""
    dtypes = [matrix_dtype(A)]
    if B is not None and (hasattr(B, "dtype") or not is_operator(B)):
        dtypes.append(matrix_dtype(B))
    scalar = scalar_for(*dtypes)
    return scalar_for(scalar, np.complex64) if np.any(np.iscomplex(target)) else scalar


def eigenpairs(
    A: Any,
    B: Any = None,
    k: int = 1,
    *,
    initial_space: Array = None,
    deflation_space: Array = None,
    check: bool = True,
    **settings: Any,
) -> EigenResult:
    """Returns `k` eigenpairs of A x = value B x, which unpack to the values and the vectors.

    It takes the keywords of `EigenSolver` and of its `solve`.
    """
    return EigenSolver(A, B, k, **settings).solve(initial_space, deflation_space, check=check)
