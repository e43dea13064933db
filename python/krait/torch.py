"""A linear solve that PyTorch can differentiate."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from krait._arrays import dtype_of
from krait._options import Options
from krait._solver import Solver
from krait._sparse_autograd import values_and_places

__all__ = ["solve"]


class _RepeatableSolver(Solver):
    """Carries nothing from solve to solve, so that a backward pass gives the same bits again."""

    _defaults: ClassVar[Options] = {"ksp_guess_type": "none", "ksp_recycle": 0}


class _Solve(torch.autograd.Function):  # type: ignore[misc]
    """Solves with A, or with its adjoint A'. Each is the other's backward pass, to any order.

    For A x = b and A' l = g, the gradients are l for b and -l x' for A.
    For A' x = b and A l = g, they are l for b and -x l' for A.
    """

    @staticmethod
    def forward(
        ctx: Any, values: Tensor, b: Tensor, places: Tensor | None, solver: Solver, is_adjoint: bool
    ) -> Tensor:
        x = solver.solve(b.conj(), transpose=True).conj() if is_adjoint else solver.solve(b)
        x = x.clone(memory_format=torch.contiguous_format)  # an output must be no view
        ctx.save_for_backward(values, x, places)
        ctx.solver, ctx.is_adjoint = solver, is_adjoint
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None, None, None]:
        values, x, places = ctx.saved_tensors
        of_b = _Solve.apply(values, gradient, places, ctx.solver, not ctx.is_adjoint)
        if not ctx.needs_input_grad[0]:
            return None, of_b, None, None, None
        left, right = (x, of_b) if ctx.is_adjoint else (of_b, x)
        left, right = left.reshape(len(x), -1), right.conj().reshape(len(x), -1)
        outer = left @ right.T if places is None else (left[places[0]] * right[places[1]]).sum(1)
        return -outer, of_b, None, None, None


def solve(A: Tensor, b: Tensor, **settings: Any) -> Tensor:
    """The x of A x = b, differentiable to any order in `b` and in the stored values of `A`.

    `A` is a square tensor, sparse or dense, and `b` is a vector or has one in each column. It takes
    the keywords of `krait.Solver`. In double precision the default `ksp_rtol` is 1e-11.
    """
    if A.ndim != 2 or A.shape[0] != A.shape[1]:
        raise ValueError(f"A must be square, but has the shape {tuple(A.shape)}")
    if settings.get("symmetry"):
        raise TypeError("the gradient needs both triangles of A, so this takes no symmetry")
    values, places = (A, None) if A.layout == torch.strided else values_and_places(A)
    scalar = torch.promote_types(values.dtype, b.dtype)
    if scalar not in (torch.float32, torch.complex64, torch.complex128):
        scalar = torch.float64
    b = b.to(scalar)
    tolerance = 1e-11 if scalar in (torch.float64, torch.complex128) else None
    solver = _RepeatableSolver(A, **{"dtype": dtype_of(b), "ksp_rtol": tolerance, **settings})
    # The values are copied, so that A may change in place before the backward pass.
    return _Solve.apply(values.to(scalar, copy=True), b, places, solver, False)
