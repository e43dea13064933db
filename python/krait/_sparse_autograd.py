"""The values of a sparse tensor, differentiable to any order.

PyTorch's backward passes of sparse operations are often not differentiable themselves, and autograd
then takes their derivative for zero, in silence.
"""

from typing import Any

import torch
from torch import Tensor

Gradients = tuple[Tensor | None, ...]


def values_and_places(A: Tensor) -> tuple[Tensor, Tensor]:
    """The stored values as autograd follows them, and the row and column of each."""
    if A.layout not in (torch.sparse_coo, torch.sparse_csr):
        A = A.to_sparse_coo()
    _mend(A.grad_fn)
    places = A.detach().to_sparse_coo().coalesce().indices()
    return _Gather.apply(A, places), places


class _Gather(torch.autograd.Function):  # type: ignore[misc]
    """The entries of a matrix of any layout at some places."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, places: Tensor) -> Tensor:
        ctx.save_for_backward(places)
        ctx.shape, ctx.layout = matrix.shape, matrix.layout
        if matrix.layout == torch.strided:
            return matrix[places[0], places[1]]
        stored = matrix.to_sparse_coo().coalesce()
        have, wanted = (at[0] * matrix.shape[1] + at[1] for at in (stored.indices(), places))
        found = torch.searchsorted(have, wanted)
        is_stored = torch.cat([have, have.new_full((1,), -1)])[found] == wanted
        values = torch.cat([stored.values(), stored.values().new_zeros(1)])
        return torch.where(is_stored, values[found], 0)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Gradients:
        return _Scatter.apply(gradient, *ctx.saved_tensors, ctx.shape, ctx.layout), None


class _Scatter(torch.autograd.Function):  # type: ignore[misc]
    """The matrix with those entries, which is the adjoint of _Gather."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, places: Tensor, shape: Any, layout: Any) -> Tensor:
        ctx.save_for_backward(places)
        matrix = torch.sparse_coo_tensor(places, values, shape, check_invariants=False).coalesce()
        return matrix.to_dense() if layout == torch.strided else matrix.to_sparse(layout=layout)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Gradients:
        return _Gather.apply(gradient, *ctx.saved_tensors), None, None, None


class _Refusal(torch.autograd.Function):  # type: ignore[misc]
    """A gradient that depends on `source` in a way that autograd has lost."""

    @staticmethod
    def forward(ctx: Any, gradient: Tensor, source: Tensor, operation: str) -> Tensor:
        ctx.operation = operation
        return gradient.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Gradients:
        raise RuntimeError(
            f"PyTorch can't differentiate {ctx.operation}, which made the sparse matrix, twice; "
            "compute the values first, and give them to torch.sparse_coo_tensor"
        )


def _places_in_constructor(node: Any) -> Tensor | None:
    """Where each value went, if `node` made a COO or CSR tensor from its values."""
    if not node.name().startswith(("SparseCooTensor", "SparseCompressedTensor")):
        return None
    made = node._saved_result
    if made.layout == torch.sparse_coo:
        return made._indices()
    if made.layout != torch.sparse_csr:
        return None
    rows = torch.repeat_interleave(made.crow_indices().diff().long())
    return torch.stack([rows, made.col_indices().long()])


def _mend(node: Any) -> None:
    """Makes the backward pass of a sparse constructor differentiable. Any other operation on the
    way to dense tensors raises an error where it would lose a derivative."""
    if node is None or node.metadata.get("krait"):
        return
    node.metadata["krait"] = True
    # The hook must not hold its own node, or neither would be collected.
    name, places = node.name(), _places_in_constructor(node)
    earlier = [function for function, _ in node.next_functions]

    def hook(of_inputs: Gradients, of_outputs: Gradients) -> Gradients | None:
        source = of_outputs[0]
        if source is None or not source.requires_grad:
            return None
        mended = []
        for gradient, function in zip(of_inputs, earlier, strict=False):
            if gradient is not None and gradient.layout != torch.strided:
                _mend(function)
            if gradient is None or (gradient.requires_grad and places is None):
                mended.append(gradient)
            elif places is not None:
                mended.append(_Gather.apply(source, places))
            else:
                mended.append(_Refusal.apply(gradient, source, name))
        return tuple(mended)

    node.register_hook(hook)
