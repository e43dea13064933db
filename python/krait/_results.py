"""How a solve ended."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from krait import _core


@dataclass(slots=True)
class Result:
    """The end of the solve for one right-hand side."""

    reason: str
    """PETSc's name for it, such as "CONVERGED_RTOL"."""
    iterations: int
    residual_norm: float
    """The last norm that the method tested."""
    true_residual_norm: float
    """The 2-norm of b - A x, computed afresh."""
    warning: str
    history: list[float] = field(repr=False)
    """Each norm that the method tested. Right-hand sides that are solved together have none."""
    first_residual_norm: float
    """The first norm that the method tested, which is that of the first guess. NaN in a batch."""

    @property
    def converged(self) -> bool:
        return self.reason.startswith("CONVERGED")

    @property
    def needs_attention(self) -> bool:
        """Whether the warning is more than notes on the solve's speed, which always come last."""
        notes = ("the solve went on", "the solve would be faster")
        return bool(self.warning) and not self.warning.startswith(notes)

    def _summary(self) -> str:
        return f"|b - A x| = {self.true_residual_norm:.3g}"


def of_whole(real: Result, imaginary: Result) -> Result:
    """The result for a complex b whose real part was solved first, and then its imaginary part."""
    # A part that is zero meets only the absolute tolerance, which says nothing of the whole.
    deciding = max(
        real, imaginary, key=lambda part: (not part.converged, part.reason != "CONVERGED_ATOL")
    )
    history = [math.hypot(norm, first) for first in imaginary.history[:1] for norm in real.history]
    history += [
        math.hypot(last, norm) for last in real.history[-1:] for norm in imaginary.history[1:]
    ]
    return Result(
        reason=deciding.reason,
        iterations=real.iterations + imaginary.iterations,
        residual_norm=math.hypot(real.residual_norm, imaginary.residual_norm),
        true_residual_norm=math.hypot(real.true_residual_norm, imaginary.true_residual_norm),
        warning=deciding.warning or real.warning or imaginary.warning,
        history=history,
        first_residual_norm=math.hypot(real.first_residual_norm, imaginary.first_residual_norm),
    )


@dataclass(slots=True)
class BatchResult:
    """The ends of the solves of a batch. Each array has an entry for each system."""

    codes: NDArray[np.intc]
    """PETSc's numbers for the reasons, which are positive for convergence."""
    iterations: NDArray[np.intc]
    true_residual_norms: NDArray[np.float64]

    @property
    def converged(self) -> NDArray[np.bool_]:
        return self.codes > 0

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, system: int) -> Result:
        norm = float(self.true_residual_norms[system])
        return Result(
            _core.reason_name(int(self.codes[system])),
            int(self.iterations[system]),
            norm,
            norm,
            "",
            [],
            math.nan,
        )


@dataclass(slots=True)
class EigenResult:
    """The eigenpairs that have converged, the most wanted first. Unpacks to values and vectors."""

    values: Any
    """Real in a Hermitian problem, and complex in any other."""
    vectors: Any = field(repr=False)
    """One in each column. Orthonormal in B's inner product if Hermitian, and else of length 1."""
    errors: NDArray[np.float64]
    """The relative residual of each pair, computed afresh."""
    reason: str
    """SLEPc's name for it, such as "CONVERGED_TOL"."""
    iterations: int
    warning: str

    @property
    def converged(self) -> bool:
        return self.reason.startswith("CONVERGED")

    def __iter__(self) -> Iterator[Any]:
        return iter((self.values, self.vectors))

    def __getitem__(self, index: int) -> Any:
        return tuple(self)[index]

    def _summary(self) -> str:
        return f"{len(self.values)} of the pairs found"


class ConvergenceError(RuntimeError):
    """A solve did not converge. `result` is the first to fail, and `x` is what was reached.

    After an eigensolve, `result` is an EigenResult with the pairs that did converge.
    """

    def __init__(self, result: Result | EigenResult, x: Any, which: str = "") -> None:
        super().__init__(result, x, which)
        self.result: Any = result
        self.x = x
        self._which = which

    def __str__(self) -> str:
        result = self.result
        advice = f"; {result.warning}" if result.warning else ""
        return (
            f"the solve{self._which} did not converge: {result.reason} after {result.iterations} "
            f"iterations, with {result._summary()}{advice}"
        )


class ZeroPivotError(np.linalg.LinAlgError, RuntimeError):
    """The matrix is singular, or the preconditioner cannot be built from its values."""


class KraitWarning(UserWarning):
    """Something to know of a solve that converged, or of an option that had no effect."""
