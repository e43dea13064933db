"""krait.eigenpairs and EigenSolver, against closed forms and LAPACK."""

import pickle

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.linalg import aslinearoperator, splu

import krait
from conftest import poisson

SIDE = 24
LINE = 2 - 2 * np.cos(np.pi * np.arange(1, SIDE + 1) / (SIDE + 1))
SPECTRUM = np.sort(np.add.outer(LINE, LINE).ravel())  # of poisson(SIDE)
ORDER = SIDE**2


def rotations(count):
    """A real matrix with the eigenvalues (1 + 2i) / j and their conjugates, for j from 1."""
    return sp.csr_array(sp.kron(sp.diags_array(1 / np.arange(1, count + 1)), [[1, -2], [2, 1]]))


@pytest.mark.parametrize("dtype", ["f", "d", "F", "D"])
def test_the_lowest_modes_come_in_the_callers_arrays(library, dtype):
    K, M = poisson(SIDE).astype(dtype), 2 * sp.eye_array(ORDER, dtype=dtype, format="csr")
    result = krait.eigenpairs(library.matrix(K), library.matrix(M), 4, eps_smallest_real=True)
    values, vectors = map(library.back, result)
    assert (values.dtype, vectors.dtype) == (dtype.lower(), dtype)
    accuracy = 1e-3 if dtype in "fF" else 1e-6
    np.testing.assert_allclose(values, SPECTRUM[:4] / 2, rtol=accuracy)
    np.testing.assert_allclose(K @ vectors, M @ vectors * values, atol=accuracy)
    np.testing.assert_allclose(vectors.conj().T @ M @ vectors, np.eye(4), atol=accuracy)
    assert result.converged
    assert result.errors.max() <= accuracy / 100


def test_a_real_matrix_has_complex_pairs(library):
    A = rotations(300)
    values, vectors = map(library.back, krait.eigenpairs(library.matrix(A), k=3))
    np.testing.assert_allclose(np.sort(values), [0.5 - 1j, 0.5 + 1j, 1 - 2j, 1 + 2j], rtol=1e-7)
    np.testing.assert_allclose(A @ vectors, vectors * values, atol=1e-7)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=0), 1)


def test_a_complex_target_makes_the_problem_complex():
    values, _ = krait.eigenpairs(rotations(300), eps_target=0.3 - 0.7j)
    np.testing.assert_allclose(values, [(1 - 2j) / 3])


def test_an_operator_gets_the_arrays_of_the_initial_space(library, rng):
    matrix = library.matrix(poisson(SIDE))

    class Operator:
        shape = (ORDER, ORDER)

        def matvec(self, x):
            return matrix @ x

    start = library.array(rng.standard_normal(ORDER))
    values, _ = krait.eigenpairs(Operator(), initial_space=start, eps_hermitian=True)
    np.testing.assert_allclose(library.back(values), SPECTRUM[-1:])


def test_a_solver_goes_on_from_known_pairs():
    solver = krait.EigenSolver(poisson(SIDE), k=3, eps_type="lobpcg", eps_smallest_real=True)
    first = solver.solve()
    np.testing.assert_allclose(solver.solve(deflation_space=first.vectors).values, SPECTRUM[3:6])
    again = solver.solve(first.vectors)
    np.testing.assert_allclose(again.values, SPECTRUM[:3])
    assert again.iterations < first.iterations


@pytest.mark.parametrize(
    "options",
    [
        {"eps_type": "lobpcg", "eps_smallest_real": True},
        {"eps_type": "krylovschur", "eps_target": 0, "st_ksp_type": "preonly"},
    ],
)
def test_a_preconditioner_is_used(options):
    factors, calls = splu(poisson(SIDE).tocsc()), []
    values, _ = krait.eigenpairs(
        aslinearoperator(poisson(SIDE)),
        preconditioner=lambda x: calls.append(1) or factors.solve(x),
        eps_hermitian=True,
        **options,
    )
    np.testing.assert_allclose(values, SPECTRUM[:1])
    assert 0 < len(calls) < 200


def test_one_triangle_of_each_matrix():
    K = poisson(6)
    M = abs(K) + sp.eye_array(36)
    values, _ = krait.eigenpairs(sp.triu(K), sp.triu(M), 2, symmetry="symmetric")
    np.testing.assert_allclose(values, scipy.linalg.eigvalsh(K.toarray(), M.toarray())[:-3:-1])


def test_a_failure_carries_the_pairs_that_converged():
    A = sp.diags_array(np.r_[100, 50, np.linspace(0, 1, 2000)])
    solver = krait.EigenSolver(A, k=4, eps_type="krylovschur", eps_max_it=2)
    with pytest.raises(krait.ConvergenceError, match=r"DIVERGED_ITS.*2 of the pairs") as caught:
        solver.solve()
    for result in (pickle.loads(pickle.dumps(caught.value)).result, solver.solve(check=False)):
        assert not result.converged
        np.testing.assert_allclose(result.values, [100, 50])
        np.testing.assert_allclose(abs(result.vectors), np.eye(2002, 2), atol=1e-6)


def test_the_monitor_the_description_and_the_profile():
    seen = []
    solver = krait.EigenSolver(
        poisson(SIDE),
        k=2,
        near_null_space=np.ones(ORDER),
        monitor=lambda *state: seen.append(state),
        profile=True,
        eps_type="lobpcg",
        eps_smallest_real=True,
        st_pc_type="gamg",
    )
    result = solver.solve()
    iteration, _, values, errors = seen[-1]
    assert iteration == result.iterations
    np.testing.assert_allclose(values[:2], SPECTRUM[:2])
    assert errors[0] < 1e-4 * seen[0][3][0]
    assert solver.describe()["st"]["pc"]["type"] == "gamg"
    assert "lobpcg" in solver.description()
    assert "EPSSolve" in str(solver.profile())


def test_an_option_that_the_solve_does_not_read_costs_no_result():
    with pytest.warns(krait.KraitWarning, match="no option st_pc_typ"):
        values, _ = krait.eigenpairs(poisson(SIDE), eps_target=0, st_pc_typ="lu")
    np.testing.assert_allclose(values, SPECTRUM[:1])


def test_an_exception_in_a_monitor_leaves_the_solver_usable():
    solver = krait.EigenSolver(poisson(SIDE), eps_type="krylovschur", monitor=lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        solver.solve()
    solver.monitor = None
    np.testing.assert_allclose(solver.solve().values, SPECTRUM[-1:])


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"M": np.eye(9)}, TypeError, "mass matrix as B"),
        ({"B": np.eye(8)}, ValueError, "B"),
        ({"k": 10}, ValueError, "10"),
        ({"eps_tool": 1e-3}, ValueError, "did you mean eps_tol"),
        ({"sigma": 0}, ValueError, "did you mean eps_target"),
        ({"ksp_type": "cg"}, ValueError, "did you mean st_ksp_type"),
        ({"initial_space": np.ones(8)}, ValueError, "initial_space must have the shape"),
        ({"deflation_space": 1j * np.ones(9)}, TypeError, "deflation_space is complex"),
    ],
)
def test_bad_input_is_named(settings, error, message):
    with pytest.raises(error, match=message):
        krait.eigenpairs(poisson(3), **settings)
