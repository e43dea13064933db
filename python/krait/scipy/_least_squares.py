from typing import Any

import numpy as np
from scipy.sparse import coo_array, eye_array, vstack
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from krait._arrays import Array
from krait._operators import is_operator
from krait._solver import common_scalar
from krait.scipy._shared import HUGE, ExactlyAsAsked, as_matrix, as_vector, norm_of

ISTOP = {"CONVERGED_RTOL": 1, "CONVERGED_ATOL": 1, "CONVERGED_RTOL_NORMAL": 2, "DIVERGED_ITS": 7}
TOO_ILL_CONDITIONED = 6


def _over_identity(A: Any, damp: float) -> Any:
    rows, columns = A.shape
    if not is_operator(A):
        return vstack([coo_array(A), damp * eye_array(columns)])
    return LinearOperator(
        (rows + columns, columns),
        matvec=lambda x: np.concatenate([A.matvec(x), damp * x]),
        rmatvec=lambda y: A.rmatvec(y[:rows]) + damp * y[rows:],
        dtype=A.dtype,
    )


def lsqr(
    A: Any,
    b: Array,
    damp: float = 0.0,
    atol: float = 1e-6,
    btol: float = 1e-6,
    conlim: float = 1e8,
    iter_lim: int | None = None,
    show: bool = False,
    calc_var: bool = False,
    x0: Array = None,
) -> tuple[Array, int, int, float, float, float, float, float, float, Array]:
    """Makes |b - A x|^2 + damp^2 |x - x0|^2 least.

    Returns SciPy's x, istop, itn, r1norm, r2norm, anorm, acond, arnorm, xnorm and var. Krait makes
    no estimate of `anorm` and `acond`, so they are NaN.
    """
    if calc_var:
        raise NotImplementedError("Krait's lsqr does not estimate variances")
    A = as_matrix(A)
    columns = A.shape[1]
    b = as_vector(np.atleast_1d(np.asarray(b).squeeze()), A.shape[0], "b")
    start = np.zeros(columns) if x0 is None else as_vector(x0, columns, "x0")
    solver = ExactlyAsAsked(
        _over_identity(A, damp) if damp else A,
        dtype=common_scalar(A, b),
        ksp_type="lsqr",
        pc_type="none",
        ksp_rtol=min(atol, btol, 1.0),
        ksp_divtol=HUGE,
        ksp_max_it=2 * columns if iter_lim is None else iter_lim,
        ksp_monitor=show or None,
    )
    x = solver.solve(np.concatenate([b, damp * start]) if damp else b, x0, check=False)

    result = solver.result
    residual = b - aslinearoperator(A).matvec(x)
    gradient = aslinearoperator(A).rmatvec(residual) - damp**2 * (x - start)
    r1norm, step, arnorm, xnorm = map(norm_of, (residual, x - start, gradient, x))
    is_trivial = result.converged and result.iterations == 0
    istop = 0 if is_trivial else ISTOP.get(result.reason, TOO_ILL_CONDITIONED)
    r2norm = float(np.hypot(r1norm, damp * step))
    return (
        x,
        istop,
        result.iterations,
        r1norm,
        r2norm,
        np.nan,
        np.nan,
        arnorm,
        xnorm,
        np.zeros(columns),
    )
