"""Coordinate entries, one triangle, and values in several arrays."""

import numpy as np
import pytest
import scipy.sparse as sp

import krait
from conftest import poisson, residual

B = np.arange(1.0, 17)


def shuffled(A, rng):
    """As COO in no order, with each entry in two parts."""
    coo = A.tocoo()
    order = rng.permutation(2 * coo.nnz)
    rows, columns = np.tile(coo.row, 2)[order], np.tile(coo.col, 2)[order]
    return sp.coo_array((np.concatenate([3 * coo.data, -2 * coo.data])[order], (rows, columns)))


def coo_of(library, A):
    """With the entries in their order, and the repeats not summed."""
    values, places = library.array(A.data), library.array(np.array([A.row, A.col], np.int64))
    if library.name.startswith("torch"):
        torch = pytest.importorskip("torch")
        return torch.sparse_coo_tensor(places, values, A.shape, check_invariants=True)
    return type(library.matrix(A, "coo"))((values, tuple(places)), shape=A.shape)


def test_bare_values_follow_the_order_of_the_coordinates(library, rng, monkeypatch):
    A = shuffled(poisson(4, wind=3), rng)
    solver = krait.Solver(coo_of(library, A), ksp_rtol=1e-12)
    for step in range(3):
        new = sp.coo_array((A.data * rng.uniform(0.99, 1.01, A.nnz), (A.row, A.col)))
        solver.set_values(library.array(new.data))
        assert residual(new, solver.solve(B), B) < 1e-10
        if step == 0:  # from now on, no step may look at the indices
            monkeypatch.setattr("krait._pattern.entries_of", None)


@pytest.mark.parametrize("triangle", [sp.triu, sp.tril])
@pytest.mark.parametrize("layout", ["coo", "csr"])
@pytest.mark.parametrize("symmetry", ["symmetric", "hermitian"])
def test_one_triangle(library, triangle, layout, symmetry):
    twist = 0.3j * sp.triu(poisson(4), 1)
    A = poisson(4) + twist + (twist.T if symmetry == "symmetric" else twist.conj().T)
    half = triangle(A).asformat(layout)
    solver = krait.Solver(library.matrix(half, layout), symmetry=symmetry, ksp_rtol=1e-12)
    assert residual(A, solver.solve(B), B) < 1e-10
    solver.set_values(library.matrix(2 * half, layout), pmat=library.matrix(half, layout))
    assert residual(2 * A, solver.solve(B), B) < 1e-10
    solver.set_values(library.array(3 * sp.csr_array(half).sorted_indices().data))
    assert residual(3 * A, solver.solve(B), B) < 1e-10


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_several_arrays(library, rng, dtype):
    faces, cells = sp.triu(poisson(4), 1).tocoo(), np.arange(16)
    places = np.r_[cells, faces.row, faces.col, 5], np.r_[cells, faces.col, faces.row, 5]
    first = sp.coo_array((np.r_[np.full(16, 4.0), faces.data, faces.data, 1], places))
    solver = krait.Solver(first, dtype=dtype)
    diagonal, upper, patch = rng.uniform(5, 6, 16), rng.uniform(-1, 0, faces.nnz), [1e-60]
    shared = library.array(upper)
    solver.set_values(library.array(diagonal), shared, shared, library.array(patch))
    A = sp.coo_array((np.r_[diagonal, upper, upper, patch], places))
    assert residual(A, solver.solve(B), B) < 1e-4


def test_bad_arrays_change_nothing():
    A = poisson(4)
    solver = krait.Solver(A)
    for arrays, words in [
        ((A.data, A.data[:1]), "64 values, but 65"),
        ((A.data[:60], 1j * A.data[60:]), "complex"),
        ((A.data[:60], np.ones((2, 2))), "one dimension"),
        ((A, A.data), "dense"),
    ]:
        with pytest.raises((ValueError, TypeError), match=words):
            solver.set_values(*arrays)
    assert residual(A, solver.solve(B), B) < 1e-7


@pytest.mark.parametrize(
    ("A", "symmetry", "words"),
    [
        (poisson(4), "symmetric", r"\(0, 1\) is above the diagonal and \(1, 0\) below"),
        (sp.triu(poisson(4)), "upper", "symmetry must be one of"),
        (1j * sp.triu(poisson(4)), "hermitian", "real diagonal"),
        (sp.eye_array(4, 3), "symmetric", "square"),
        (sp.linalg.aslinearoperator(poisson(4)), "symmetric", "operator"),
    ],
)
def test_a_bad_triangle(A, symmetry, words):
    with pytest.raises((ValueError, TypeError), match=words):
        krait.Solver(A, symmetry=symmetry)


def test_what_would_take_a_triangle_for_the_whole_refuses_it():
    half = sp.triu(poisson(4)).tocsr()
    with pytest.raises(TypeError, match="symmetry"):
        krait.Solver(half, symmetry="symmetric").solve_batch(half.data[None], B[None])
    torch = pytest.importorskip("torch")
    with pytest.raises(TypeError, match="symmetry"):
        krait.torch.solve(torch.tensor(half.toarray()), torch.tensor(B), symmetry="symmetric")
