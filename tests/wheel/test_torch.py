import numpy as np
import pytest

import krait
from conftest import library_named, poisson

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("name", ["torch-cpu", "torch-cuda"])
@pytest.mark.parametrize("layout", ["csr", "coo", "dense"])
@pytest.mark.parametrize(("factor", "shape"), [(1.0, (9,)), (1 + 0.5j, (9, 2))])
def test_gradcheck(name, layout, factor, shape, rng):
    if layout == "csr" and factor.imag:
        pytest.skip("PyTorch does not differentiate the making of a complex CSR tensor")
    library, A = library_named(name), poisson(3, wind=1)
    offsets, columns = library.array(A.indptr), library.array(A.indices)
    places = library.array(np.stack(A.tocoo().coords).astype(np.int64))

    def solve(values, b):
        if layout == "csr":
            return krait.torch.solve(torch.sparse_csr_tensor(offsets, columns, values, A.shape), b)
        matrix = torch.sparse_coo_tensor(places, values, A.shape)
        return krait.torch.solve(matrix.to_dense() if layout == "dense" else matrix, b)

    inputs = [
        library.array(factor * array).requires_grad_()
        for array in (A.data, rng.standard_normal(shape))
    ]
    assert torch.autograd.gradcheck(solve, inputs, nondet_tol=1e-12)


def test_an_iterative_solve_has_the_gradient_of_a_dense_one(rng):
    A = torch.tensor(poisson(8, wind=1).toarray(), requires_grad=True)
    sparse = A.detach().to_sparse_csr().requires_grad_()
    b = torch.tensor(rng.standard_normal(64), requires_grad=True)
    wanted = torch.autograd.grad(torch.linalg.solve(A, b).square().sum(), [A, b])
    found = torch.autograd.grad(
        krait.torch.solve(sparse, b, pc_type="ilu").square().sum(), [sparse, b]
    )
    torch.testing.assert_close(found[0].to_dense(), wanted[0] * (A != 0))
    torch.testing.assert_close(found[1], wanted[1])
