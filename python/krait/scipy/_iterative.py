import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import eye_array, issparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from krait._arrays import Array, dtype_of, scalar_for
from krait._operators import Callback, is_operator
from krait._solver import common_scalar
from krait.scipy._shared import HUGE, ExactlyAsAsked, as_matrix, as_vector, norm_of

Listener = Callable[[Array], object]

MOST_ITERATIONS = 2**31 - 1
BREAKDOWN = -10


class _Problem:
    """One call of a method."""

    def __init__(
        self,
        method: str,
        A: Any,
        b: Array,
        x0: Any,
        M: Any,
        rtol: float,
        atol: Any,
        limit: int,
        **options: Any,
    ) -> None:
        if isinstance(atol, str) or atol is None or atol < 0:
            raise ValueError(f"atol must be a number from 0, but is {atol!r}")
        if A.shape[0] != A.shape[1]:
            raise ValueError(f"expected a square matrix, but its shape is {A.shape}")
        self.method = method
        self.b = as_vector(b, A.shape[0], "b")
        if M is None:
            M = getattr(A, "psolve", None)
        if isinstance(x0, str):
            if x0 != "Mb":
                raise ValueError(f"x0 must be an array or 'Mb', but is {x0!r}")
            x0 = self.b if M is None else M(self.b) if is_operator(M) else M @ self.b
        self.x0 = None if x0 is None or not self.b.any() else as_vector(x0, A.shape[0], "x0")
        others = [] if self.x0 is None else [dtype_of(self.x0)]
        self.solver = ExactlyAsAsked(
            A,
            M=M,
            dtype=scalar_for(
                common_scalar(A, self.b), *(other for other in others if other.kind == "c")
            ),
            ksp_type=method,
            pc_type="none" if M is None else None,
            ksp_rtol=min(rtol, 1.0),
            ksp_atol=min(atol, HUGE),
            ksp_divtol=HUGE,
            ksp_max_it=min(limit, MOST_ITERATIONS),
            ksp_norm_type=None if method == "minres" else "unpreconditioned",
            **options,
        )

    def show_iterates(self, callback: Listener | None, every: int = 1) -> None:
        def show(x: Array, iteration: int) -> None:
            if callback and iteration > 0 and iteration % every == 0:
                callback(x)

        self.solver._listener = Callback(show, None) if callback else None

    def solve(self, maxiter: int) -> tuple[Array, int]:
        x = self.solver.solve(self.b, self.x0, check=False)
        result = self.solver.result
        if result.converged:
            return x, 0
        return x, BREAKDOWN if self._has_broken_down() else max(maxiter, 1)

    def _has_broken_down(self) -> bool:
        """A method that has nothing left but rounding has only missed its tolerance."""
        result = self.solver.result
        if self.method == "gmres" or result.reason in ("DIVERGED_ITS", "DIVERGED_TRUE_RESIDUAL"):
            return False  # SciPy's gmres reports no breakdown
        start = max([norm_of(self.b), *result.history[:1]])
        return not result.residual_norm <= float(np.finfo(self.solver.dtype).eps) * start


def _iterate(
    method: str,
    A: Any,
    b: Array,
    x0: Any,
    rtol: float,
    atol: float,
    maxiter: int | None,
    M: Any,
    callback: Listener | None,
) -> tuple[Array, int]:
    A = as_matrix(A)
    limit = 10 * A.shape[0] if maxiter is None else maxiter
    problem = _Problem(method, A, b, x0, M, rtol, atol, limit)
    problem.show_iterates(callback)
    return problem.solve(limit)


def cg(
    A: Any,
    b: Array,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Listener | None = None,
) -> tuple[Array, int]:
    """Conjugate gradients, for a Hermitian, definite matrix. Returns x and SciPy's `info`."""
    return _iterate("cg", A, b, x0, rtol, atol, maxiter, M, callback)


def bicgstab(
    A: Any,
    b: Array,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Listener | None = None,
) -> tuple[Array, int]:
    """BiCGStab. Returns x and SciPy's `info`."""
    return _iterate("bcgs", A, b, x0, rtol, atol, maxiter, M, callback)


def gmres(
    A: Any,
    b: Array,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: Any = None,
    callback: Listener | None = None,
    callback_type: str | None = None,
) -> tuple[Array, int]:
    """Restarted GMRES. Returns x and SciPy's `info`.

    `maxiter` counts restart cycles, or single iterations with a callback of the type "legacy".
    """
    if callback and callback_type is None:
        message = "gmres called without specifying `callback_type`, which counts as 'legacy'"
        warnings.warn(message, DeprecationWarning, stacklevel=2)
    if callback_type not in (None, "legacy", "pr_norm", "x"):
        raise ValueError(
            f"callback_type must be 'x', 'pr_norm' or 'legacy', but is {callback_type!r}"
        )
    A = as_matrix(A)
    cycle = max(1, min(restart or 20, A.shape[0]))
    maxiter = 10 * A.shape[0] if maxiter is None else maxiter
    is_legacy = callback is not None and callback_type in (None, "legacy")
    problem = _Problem(
        "gmres",
        A,
        b,
        x0,
        M,
        rtol,
        atol,
        maxiter * (1 if is_legacy else cycle),
        ksp_gmres_restart=cycle,
    )
    if callback_type == "x":
        problem.show_iterates(callback, cycle)
    elif callback:
        size = norm_of(problem.b)
        problem.solver.monitor = lambda iteration, norm: (
            iteration and callback(np.float64(norm / size))
        )
    x, info = problem.solve(maxiter)
    if callback and callback_type == "x" and problem.solver.result.iterations % cycle != 0:
        callback(x)
    return x, info


def _require_hermitian(matrix: Any, name: str) -> None:
    operator = aslinearoperator(matrix)
    u, v = np.random.default_rng(0).standard_normal((2, operator.shape[0]))
    image = operator @ u
    if abs(v @ image - np.conj(u @ (operator @ v))) > 1e-5 * norm_of(image) * norm_of(v):
        raise ValueError(f"the {name} is not symmetric, or Hermitian")


def _shifted(A: Any, shift: float) -> Any:
    if issparse(A) or isinstance(A, np.ndarray):
        return A - shift * eye_array(A.shape[0], dtype=scalar_for(A.dtype))
    return LinearOperator(A.shape, lambda x: A @ x - shift * x, dtype=A.dtype)


def minres(
    A: Any,
    b: Array,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    shift: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Listener | None = None,
    show: bool = False,
    check: bool = False,
) -> tuple[Array, int]:
    """MINRES, for (A - shift I) x = b with a Hermitian A. Returns x and SciPy's `info`."""
    A = as_matrix(A)
    for name, matrix in {"matrix": A, "preconditioner": M}.items():
        if check and matrix is not None:
            _require_hermitian(matrix, name)
    limit = 5 * A.shape[0] if maxiter is None else maxiter
    problem = _Problem(
        "minres",
        _shifted(A, shift) if shift else A,
        b,
        x0,
        M,
        rtol,
        0,
        limit,
        ksp_monitor=show or None,
    )
    problem.show_iterates(callback)
    return problem.solve(limit)
