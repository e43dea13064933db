"""eigsh, eigs and lobpcg beside SciPy's, on problems that are too large for a dense solver.

test_scipy.py runs SciPy's own tests, most of which have six rows.
"""

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as linalg

import krait
from conftest import poisson

ORDER = 600


def pencil(dtype=float):
    """Its eigenvalues are simple, and thin out towards both ends."""
    diagonal = np.tan(np.linspace(-1.5, 1.54, ORDER))
    K = sp.diags_array([diagonal, 0.01, 0.01], offsets=[0, -1, 1], shape=(ORDER, ORDER))
    M = sp.diags_array([2.0, 0.1, 0.1], offsets=[0, -1, 1], shape=(ORDER, ORDER))
    return sp.csc_array(K, dtype=dtype), sp.csc_array(M, dtype=dtype)


def assert_pairs(A, M, values, vectors):
    np.testing.assert_allclose(A @ vectors, M @ vectors * values, atol=1e-10)


@pytest.mark.parametrize(
    "settings",
    [
        *({"which": which} for which in ("LM", "LA", "SA", "BE")),
        *({"which": which, "sigma": 0.3} for which in ("LM", "LA", "SA", "BE")),
        {"sigma": 0.3, "mode": "cayley"},
    ],
    ids=str,
)
def test_eigsh_gives_scipys_values_in_scipys_order(settings):
    K, M = pencil()
    values, vectors = krait.scipy.eigsh(K, 3, M, **settings)
    np.testing.assert_allclose(values, linalg.eigsh(K, 3, M, **settings)[0], rtol=1e-11)
    assert_pairs(K, M, values, vectors)
    np.testing.assert_allclose(vectors.T @ M @ vectors, np.eye(3), atol=1e-11)
    np.testing.assert_allclose(
        krait.scipy.eigsh(K, 3, M, return_eigenvectors=False, **settings),
        linalg.eigsh(K, 3, M, return_eigenvectors=False, **settings),
    )


def test_buckling_takes_an_indefinite_matrix():
    G, K = pencil()
    values, vectors = krait.scipy.eigsh(K, 3, G, sigma=0.05, mode="buckling")
    np.testing.assert_allclose(values, linalg.eigsh(K, 3, G, sigma=0.05, mode="buckling")[0])
    assert_pairs(K, G, values, vectors)
    np.testing.assert_allclose(vectors.T @ K @ vectors, np.eye(3), atol=1e-11)


def test_multiple_eigenvalues_have_independent_vectors():
    _, vectors = krait.scipy.eigsh(sp.eye_array(8), 5, which="BE")
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(5), atol=1e-12)
    K, M = poisson(24), 2 * sp.eye_array(576)
    values, vectors = krait.scipy.eigsh(K, 2, M, sigma=0.02, which="LA")
    np.testing.assert_allclose(values, 2 - np.cos(np.pi / 25) - np.cos(2 * np.pi / 25))
    np.testing.assert_allclose(vectors.T @ M @ vectors, np.eye(2), atol=1e-12)


@pytest.mark.parametrize(
    "settings", [{}, {"which": "LI"}, {"sigma": 0.01}, {"sigma": 3 + 1j, "OPpart": "i"}], ids=str
)
def test_eigs_gives_scipys_values(settings):
    A = sp.csc_array(sp.kron(pencil()[0], [[1, -0.3], [0.3, 1]]))
    values, vectors = krait.scipy.eigs(A, 4, **settings)
    expected = linalg.eigs(A, 4, **settings)[0]
    assert abs(values[:, None] - expected).min(axis=0).max() < 1e-9
    assert_pairs(A, sp.eye_array(2 * ORDER), values, vectors)


@pytest.mark.parametrize(("name", "sigma"), [("OPinv", 0.3), ("Minv", None)])
def test_the_callers_inverse_is_used(name, sigma):
    K, M = pencil()
    factors, calls = linalg.splu(K - sigma * M if sigma else M), []
    inverse = linalg.LinearOperator(
        K.shape, lambda x: calls.append(1) or factors.solve(x), dtype="d"
    )
    values, _ = krait.scipy.eigsh(K, 3, M, sigma, **{name: inverse})
    np.testing.assert_allclose(values, linalg.eigsh(K, 3, M, sigma)[0])
    assert len(calls) > 3


@pytest.mark.parametrize("which", ["LM", "LA"])
def test_a_wrong_inverse_gives_no_pairs(which):
    K, M = pencil()
    wrong = linalg.LinearOperator(
        K.shape, linalg.splu(K - 0.3 * sp.eye_array(ORDER, format="csc")).solve, dtype="d"
    )
    with pytest.raises(linalg.ArpackNoConvergence) as caught:
        krait.scipy.eigsh(K, 2, M, 0.3, which, maxiter=20, OPinv=wrong)
    assert caught.value.eigenvectors.shape == (ORDER, 0)


@pytest.mark.parametrize("settings", [{"sigma": 0}, {"which": "SA"}], ids=str)
def test_the_lowest_modes_need_no_python_operator(library, settings, monkeypatch):
    monkeypatch.delattr("krait._base.operator_from")
    K, M = poisson(24), 2 * sp.eye_array(576, format="csr")
    found = krait.scipy.eigsh(library.matrix(K), 3, library.matrix(M), **settings)
    values, vectors = map(library.back, found)
    first, second = 1 - np.cos(np.pi * np.array([1, 2]) / 25)
    np.testing.assert_allclose(values, [2 * first, first + second, first + second], rtol=1e-12)
    assert_pairs(K, M, values, vectors)


def test_other_libraries_arrays(library, rng):
    K, M = pencil()
    A, B, X = library.matrix(K), library.matrix(M), library.array(rng.random((ORDER, 2)))
    for found in (
        krait.scipy.eigsh(A, 3, B, which="BE"),
        krait.scipy.eigsh(A, 2, B, sigma=0.3, which="LA", v0=X[:, 0]),
        krait.scipy.eigs(A, 2, B),
        krait.scipy.lobpcg(A, X, B, tol=1e-10, maxiter=500),
    ):
        assert_pairs(K, M, *map(library.back, found))


def test_an_operator_may_call_the_eigensolver():
    K = poisson(11)
    scaled = linalg.LinearOperator(
        K.shape, lambda x: K @ x / krait.scipy.eigsh(poisson(2), 1)[0], dtype="d"
    )
    for solve in (krait.scipy.eigs, krait.scipy.eigsh):
        np.testing.assert_allclose(solve(scaled, 1)[0], (4 + 4 * np.cos(np.pi / 12)) / 6)


def test_a_shift_on_an_eigenvalue():
    A = sp.diags_array(np.arange(200.0) ** 2)
    np.testing.assert_allclose(krait.scipy.eigsh(A, 2, sigma=0)[0], [0, 1], atol=1e-10)
    with pytest.raises(RuntimeError, match="singular"):  # 1 / 0 has no sign
        krait.scipy.eigsh(A, 2, sigma=0, which="LA")


def test_no_imaginary_part_is_dropped():
    A = sp.block_diag([[[1, 0], [0, -1]], sp.eye_array(4) / 10])
    M = sp.block_diag([[[1, 2], [2, 1]], sp.eye_array(4)])
    np.testing.assert_allclose(abs(krait.eigenpairs(A, M).values.imag), 3**-0.5)
    with pytest.raises(ValueError, match="M is not semidefinite"):
        krait.scipy.eigsh(A, 2, M)


def test_lobpcg_returns_its_last_iterates(rng):
    K, X = poisson(24), rng.standard_normal((576, 3))
    with pytest.warns(UserWarning, match="not reaching the requested tolerance"):
        values, vectors, norms = krait.scipy.lobpcg(
            lambda block: K @ block[:, :], X, maxiter=5, retResidualNormsHistory=True
        )
    np.testing.assert_allclose(vectors.T @ K @ vectors, np.diag(values), atol=1e-12)
    np.testing.assert_allclose(np.linalg.norm(K @ vectors - vectors * values, axis=0), norms[-1])
    assert 7 < values[2] <= values[1] <= values[0] < 8
