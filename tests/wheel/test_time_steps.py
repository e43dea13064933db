"""A solver in a running simulation: other patterns, scaled norms, and earlier solutions."""

import weakref

import numpy as np
import pytest
import scipy.sparse as sp

import krait
from conftest import poisson, residual


def slid(A, by):
    """Ties the first ten rows to ten others, as a sliding interface does."""
    rows = np.arange(10)
    ends = sp.eye_array(A.shape[0]).tocsr()
    ties = ends[rows] - ends[A.shape[0] - 10 + (rows + by) % 10]
    return sp.csr_array(A + ties.T @ ties)


@pytest.mark.parametrize("pc_type", ["auto", "ilu", "gamg", "lu"])
def test_other_patterns(library, pc_type, rng):
    A, b = poisson(10, wind=1), rng.standard_normal(100)
    solver = krait.Solver(library.matrix(A), pc_type=pc_type, ksp_rtol=1e-11)
    for by, layout in enumerate(["csr", "coo", "csc"]):
        solver.set_matrix(library.matrix(slid(A, by), layout))
        assert residual(slid(A, by), solver.solve(b), b) < 1e-9
        assert residual(slid(A, by).T, solver.solve(b, transpose=True), b) < 1e-9


def test_values_and_batches_follow_the_new_pattern():
    A, b = poisson(5, wind=1), np.arange(25.0)
    solver, other = krait.Solver(A), slid(A, 1).tocsc()
    solver.set_matrix(other)
    solver.set_values(2 * other.data)
    assert residual(2 * other, solver.solve(b), b) < 1e-7
    x, results = solver.solve_batch(other.data[None], b[None])
    assert residual(other, x[0], b) < 1e-6
    assert np.isnan(results[0].first_residual_norm)


def test_the_old_matrix_is_let_go():
    A = poisson(5).tocoo()
    A.has_canonical_format = False  # a solver holds such a matrix, to see whether SciPy sorts it
    solver, old = krait.Solver(A), weakref.ref(A)
    del A
    assert old() is not None
    solver.set_matrix(slid(poisson(5), 1))
    assert old() is None


def test_the_symmetry_and_pmat_stay():
    A, b = slid(poisson(6), 1), np.ones(36)
    solver = krait.Solver(
        sp.triu(poisson(6)), symmetry="symmetric", pmat=sp.triu(A), pc_type="lu", ksp_type="gmres"
    )
    for matrix, pmat in [(A, None), (slid(A, 2), sp.triu(slid(A, 2)))]:
        solver.set_matrix(sp.triu(matrix), pmat=pmat)
        assert residual(matrix, solver.solve(b), b) < 1e-12
        assert solver.result.iterations == 1


def test_the_near_null_space_stays(rng):
    signs = rng.choice([-1.0, 1.0], 900)
    A, other = (signs[:, None] * M * signs for M in (poisson(30), slid(poisson(30), 1)))
    b, counts = rng.standard_normal(900), []
    for first, modes in [(A, signs), (other, signs), (other, None)]:
        solver = krait.Solver(first, pc_type="gamg", near_null_space=modes)
        if first is A:
            solver.set_matrix(other)
        solver.solve(b, check=modes is not None)
        counts.append(solver.result.iterations)
    assert counts[0] == counts[1] < counts[2]


@pytest.mark.parametrize(
    ("matrix", "pmat", "words"),
    [
        (poisson(3), None, r"shape \(16, 16\), but has \(9, 9\)"),
        (1j * poisson(4), None, "complex"),
        (lambda x: x, None, "operator"),
        (sp.eye_array(16), poisson(3), "pmat must have the shape"),
    ],
)
def test_a_refused_matrix_changes_nothing(matrix, pmat, words):
    A, b = poisson(4), np.ones(16)
    solver = krait.Solver(A)
    with pytest.raises((ValueError, TypeError), match=words):
        solver.set_matrix(matrix, pmat=pmat)
    solver.set_values(2 * A.data)
    assert residual(2 * A, solver.solve(b), b) < 1e-7


def test_a_scaled_norm(rng):
    A, (b, x0) = poisson(10), rng.standard_normal((2, 100))
    solver = krait.Solver(A, pc_type="jacobi", ksp_residual_norm=1, ksp_rtol=0, ksp_atol=1e-6)
    solver.set_residual_scale(1000)
    for bad in (0, -1, np.inf, np.nan):
        with pytest.raises(ValueError, match="positive and finite"):
            solver.set_residual_scale(bad)
    x, result = solver.solve(b, x0), solver.result
    assert result.first_residual_norm == pytest.approx(abs(b - A @ x0).sum() / 1000)
    assert result.residual_norm == pytest.approx(abs(b - A @ x).sum() / 1000, rel=1e-4)
    assert 1e-7 < result.residual_norm < 1e-6


def test_the_first_norms_of_columns_and_of_complex_vectors(rng):
    solver = krait.Solver(poisson(10), ksp_type="cg", pc_type="none")
    b = rng.standard_normal((100, 3))
    for each in (b, b + 1j * b[::-1]):
        solver.solve(each)
        norms = [result.first_residual_norm for result in solver.results]
        assert norms == pytest.approx(np.linalg.norm(each, axis=0))


def test_a_solve_repeats_unless_it_may_start_from_earlier_ones(rng):
    A, b = poisson(120), rng.standard_normal(120**2)
    plain, guessing = krait.Solver(A, ksp_guess_type="none"), krait.Solver(A)
    first = plain.solve(b)
    for _ in range(3):
        np.testing.assert_array_equal(plain.solve(b), first)
        assert residual(A, guessing.solve(b), b) < 2e-8
    assert guessing.result.iterations < plain.result.iterations
