"""set_values() gives the solver the matrix that the caller means, or fails and changes nothing."""

import numpy as np
import pytest
import scipy.sparse as sp

import krait
from conftest import library_named, poisson, residual

B = np.arange(1.0, 17)


def unsorted(layout):
    """A product, as SciPy leaves it. The block and the coordinate forms are built alike."""
    if layout == "bsr":
        return poisson(4, wind=3).tobsr((2, 2)) @ poisson(4).tobsr((2, 2))
    if layout == "csc":
        return poisson(4, wind=3).tocsc() @ poisson(4).tocsc()
    return (poisson(4, wind=3) @ poisson(4)).asformat(layout)


def with_repeats(A):
    coo = A.tocoo()
    places = np.tile(coo.row, 2), np.tile(coo.col, 2)
    return sp.coo_array((np.concatenate([3 * coo.data, -2 * coo.data]), places), A.shape)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr"])
def test_a_matrix_that_is_sorted_in_place(layout):
    A = unsorted(layout)
    solver, before = krait.Solver(A), A.data.copy()
    solver.set_values(before + (before > 0))
    assert residual(A + (A.copy() > 0), solver.solve(B), B) < 1e-12
    A.sum_duplicates()
    assert not np.array_equal(A.data, before)
    for values, factor in [(A.data, 1), (0.3 * A.data, 0.3), (A, 1)]:
        solver.set_values(values)
        assert residual(factor * A, solver.solve(B), B) < 1e-12
    x, _ = solver.solve_batch(np.outer([1, 2], A.data), np.array([B, 2 * B]))
    assert residual(A, x.T, B[:, None]) < 1e-6
    with pytest.raises(ValueError, match="sorted in place"):
        solver.set_values(before)


def test_values_of_a_sorted_copy_are_refused():
    A = unsorted("csr")
    solver = krait.Solver(-A)
    A.sum_duplicates()
    with pytest.raises(ValueError, match="has been sorted"):
        solver.set_values(-A.data + 0.01)
    assert residual(-A, solver.solve(B), B) < 1e-12


def test_a_matrix_of_cupy_that_is_sorted_in_place():
    library, A = library_named("cupy"), unsorted("csr")
    on_gpu = library.matrix(A)
    on_gpu = type(on_gpu)(tuple(map(library.array, (A.data, A.indices, A.indptr))), A.shape)
    solver = krait.Solver(on_gpu)
    on_gpu.sort_indices()
    for values in (on_gpu.data, on_gpu):
        solver.set_values(values)
        assert residual(A, solver.solve(B), B) < 1e-12
    x, _ = solver.solve_batch(on_gpu.data[None], library.array(B[None]))
    assert residual(A, library.back(x)[0], B) < 1e-6


def test_repeats_that_are_summed_in_place():
    A = with_repeats(poisson(4, wind=3))
    solver, listed = krait.Solver(A), A.data.copy()
    A.sum_duplicates()
    for values, factor in [(2 * listed, 2), (3 * A.data, 3), (with_repeats(4 * A.tocsc()), 4)]:
        solver.set_values(values)
        assert residual(factor * A, solver.solve(B), B) < 1e-12


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dense"])
def test_the_same_pattern_in_another_format(library, layout):
    A = poisson(4, wind=3)
    for first in (with_repeats(poisson(4)), library.matrix(poisson(4), "csc")):
        solver = krait.Solver(first, pmat=poisson(4))
        new = library.array(A.toarray()) if layout == "dense" else library.matrix(A, layout)
        solver.set_values(new, pmat=new)
        assert residual(A, solver.solve(B), B) < 1e-7


def test_zeros_need_not_be_stored_and_may_be():
    A = poisson(4, wind=3)
    solver = krait.Solver(A)
    for new in (sp.triu(A), A.tobsr((4, 4)), np.tril(A.toarray()), A.todia()):
        solver.set_values(new)
        assert residual(new, solver.solve(B), B) < 1e-12


@pytest.mark.parametrize(
    ("values", "pmat", "words"),
    [
        (2 * poisson(4), poisson(3), "pmat must have the shape"),
        (2 * poisson(4), sp.eye_array(16, 17), "pmat must have the shape"),
        (2 * poisson(4), 1j * poisson(4), "complex"),
        (2 * poisson(4), 1e-50 * poisson(4), "too small"),
        (2 * poisson(4), lambda x: x, "stored"),
        (np.ones(63), sp.eye_array(16), "64 values"),
        (poisson(3), sp.eye_array(16), "shape"),
        (poisson(4) + sp.eye_array(16, k=15), sp.eye_array(16), r"entry at \(0, 15\)"),
        (1e50 * poisson(4), sp.eye_array(16), "too large"),
    ],
)
def test_a_failed_call_changes_nothing(values, pmat, words):
    A = poisson(4, wind=3)
    solver = krait.Solver(A, pmat=A, pc_type="lu", dtype=np.float32)
    with pytest.raises((ValueError, TypeError), match=words):
        solver.set_values(values, pmat=pmat)
    assert residual(A, solver.solve(B), B) < 1e-5
    assert solver.result.iterations == 1


def test_a_monitor_cannot_change_the_solve_under_way():
    A = poisson(4)
    solver = krait.Solver(A, pc_type="none")
    for meddle in (lambda *step: solver.set_values(2 * A), lambda *step: solver.solve(B)):
        solver.monitor = meddle
        with pytest.raises(ValueError, match="during its own solve"):
            solver.solve(B)
    assert residual(A, solver.aslinearoperator() @ B, B) < 1e-7  # with no monitor left behind
