"""A linear solve that PyTorch can differentiate."""

from typing import Any

import torch
from torch import Tensor

from krait._arrays import dtype_of
from krait._solver import Solver

__all__ = ["solve"]


class _Solve(torch.autograd.Function):  # type: ignore[misc]
    """With A' l = g, where A' is the adjoint, the gradients are l for b and -l x' for A."""

    @staticmethod
    def forward(
        ctx: Any, values: Tensor, b: Tensor, places: Tensor | None, solver: Solver
    ) -> Tensor:
        x = solver.solve(b).contiguous().clone()  # an output must be no view
        ctx.save_for_backward(x, places)
        ctx.solver = solver
        return x

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None, None]:
        x, places = ctx.saved_tensors
        adjoint = ctx.solver.solve(gradient.conj(), transpose=True).conj()
        if not ctx.needs_input_grad[0]:
            return None, adjoint, None, None
        left, right = adjoint.reshape(len(x), -1), x.conj().reshape(len(x), -1)
        if places is None:
            return -left @ right.T, adjoint, None, None
        return -(left[places[0]] * right[places[1]]).sum(dim=1), adjoint, None, None


def _values_and_places(A: Tensor) -> tuple[Tensor, Tensor | None]:
    """The values as autograd follows them, with the row and column of each unless A is dense."""
    if A.layout == torch.strided:
        return A, None
    if A.layout == torch.sparse_csr:
        rows = torch.repeat_interleave(A.crow_indices().diff().long())
        return A.values(), torch.stack([rows, A.col_indices().long()])
    coo = (A if A.layout == torch.sparse_coo else A.to_sparse_coo()).coalesce()
    return coo.values(), coo.indices()


def solve(A: Tensor, b: Tensor, **settings: Any) -> Tensor:
    """The x of A x = b, differentiable once in `b` and in the stored values of `A`.

    `A` is a square tensor, sparse or dense, and `b` is a vector or has one in each column. It takes
    the keywords of `krait.Solver`. In double precision the default `ksp_rtol` is 1e-11.
    """
    if A.ndim != 2 or A.shape[0] != A.shape[1]:
        raise ValueError(f"A must be square, but has the shape {tuple(A.shape)}")
    values, places = _values_and_places(A)
    scalar = torch.promote_types(values.dtype, b.dtype)
    if scalar not in (torch.float32, torch.complex64, torch.complex128):
        scalar = torch.float64
    b = b.to(scalar)
    tolerance = 1e-11 if scalar in (torch.float64, torch.complex128) else None
    solver = Solver(A, **{"dtype": dtype_of(b), "ksp_rtol": tolerance, **settings})
    return _Solve.apply(values.to(scalar), b, places, solver)
