import warnings
from types import SimpleNamespace
from typing import Any

import numpy as np

from krait._arrays import Array, Scalar, dtype_of, scalar_for
from krait._solver import matrix_dtype
from krait.scipy._shared import EigenAsAsked, on_host, rearranged

ROWS_FOR_EACH_VECTOR = 5  # with fewer, SciPy turns to a dense solver


def _is_function(given: Any) -> bool:
    return callable(given) and not hasattr(given, "matvec")


def _as_operator(given: Any, order: int, dtype: Scalar) -> Any:
    """SciPy calls a plain function with an array of two dimensions."""
    if not _is_function(given):
        return given
    return SimpleNamespace(shape=(order, order), dtype=dtype, matvec=lambda x: given(x[:, None]))


def _warn(message: str) -> None:
    warnings.warn(message, UserWarning, stacklevel=3)


def lobpcg(
    A: Any,
    X: Array,
    B: Any = None,
    M: Any = None,
    Y: Array = None,
    tol: float | None = None,
    maxiter: int | None = None,
    largest: bool = True,
    verbosityLevel: int = 0,
    retLambdaHistory: bool = False,
    retResidualNormsHistory: bool = False,
    restartControl: int = 20,
) -> tuple[Any, ...]:
    """An eigenpair of the Hermitian problem A x = w B x for each column of the first guess X.

    M is the preconditioner, and the vectors stay B-orthogonal to the columns of Y. It returns w,
    the vectors and the histories that are asked for, and warns if a residual is above `tol`.
    """
    if X is None or len(X.shape) != 2:
        raise ValueError("X must be an array with a vector in each column")
    if Y is not None and len(Y.shape) != 2:
        _warn("Expected rank-2 array for argument Y, so it is ignored")
        Y = None
    order, count = X.shape
    of_x = dtype_of(X)
    if of_x.kind not in "fc":
        _warn(f"Data type for argument X is {of_x}, so it counts as float32")
        of_x = np.dtype(np.float32)
    typed = [matrix for matrix in (A, B) if matrix is not None and not _is_function(matrix)]
    dtype = scalar_for(of_x, *map(matrix_dtype, typed))
    A, B, M = (_as_operator(given, order, dtype) for given in (A, B, M))
    if tol is None or tol <= 0:
        tol = order * float(np.finfo(of_x).eps) ** 0.5

    options: dict[str, Any] = {
        "dtype": dtype,
        "eps_hermitian" if B is None else "eps_gen_hermitian": True,
        "eps_largest_real" if largest else "eps_smallest_real": True,
    }
    freedom = order - (0 if Y is None else Y.shape[1])
    if freedom < ROWS_FOR_EACH_VECTOR * count:
        _warn(
            f"The problem size {freedom} is too small for {count} vectors, so a dense solver is "
            "used, which keeps no history"
        )
        solver = EigenAsAsked(A, B, min(count, freedom), eps_type="lapack", **options)
        return tuple(solver.solve(X, Y))

    steps: list[tuple[Array, Array]] = []
    result = EigenAsAsked(
        A,
        B,
        count,
        preconditioner=M,
        monitor=lambda iteration, converged, values, errors: steps.append((values.real, errors)),
        eps_type="lobpcg",
        eps_lobpcg_blocksize=count,
        eps_conv_abs=True,
        eps_tol=min(tol, 1),
        eps_max_it=(20 if maxiter is None else maxiter) + 2,  # SciPy counts steps, from 0
        eps_monitor=verbosityLevel > 0 or None,
        st_ksp_type="preonly",
        st_pc_type="none" if M is None else None,
        **options,
    )._solve_unjudged(X, Y, keeps_unconverged=True)
    result = rearranged(result, np.argsort(on_host(result.values) * (-1 if largest else 1)), dtype)
    if len(result.errors) < count:
        raise ValueError(result.warning)
    if not result.errors.max() <= tol:
        _warn(
            f"Exited postprocessing with accuracies {result.errors} after {result.iterations} "
            f"iterations, not reaching the requested tolerance {tol}"
        )
    steps.append((on_host(result.values), result.errors))
    histories = ([np.squeeze(row[:count]) for row in rows] for rows in zip(*steps, strict=True))
    wishes = retLambdaHistory, retResidualNormsHistory
    return *result, *(history for history, wish in zip(histories, wishes, strict=True) if wish)
