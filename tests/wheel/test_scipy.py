"""SciPy's own tests of its solvers, from the installed SciPy, with krait.scipy in their place."""

import inspect
import os
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg

import krait
from conftest import poisson, residual

SUITES = [
    "_isolve/tests/test_iterative.py",
    "_isolve/tests/test_minres.py",
    "_isolve/tests/test_lsqr.py",
    "_dsolve/tests/test_linsolve.py",
]
OF_OTHER_FUNCTIONS = (
    "cgs or gcrotmk or lgmres or qmr or test_show or Factorized or Triangular or Gstrs or "
    "bandwidth or (bicg and not bicgstab)"
)

# Each is in docs/python.md.
DIFFERENCES = {
    "test_precond_inverse",  # the check of the true residual takes more products
    "TestGMRES::test_callback",  # M is on the right, so it does not scale the norm
    "TestGMRES::test_defective_precond_breakdown",  # it wants an exact 0, and gets 1e-15
    "TestSplu::test_splu_perm",  # these four look at the factors
    "TestSplu::test_natural_permc",
    "TestSplu::test_lu_refcount",
    "TestSplu::test_lu_attr",
}

EIGEN_SUITES = ["_eigen/arpack/tests/test_arpack.py", "_eigen/lobpcg/tests/test_lobpcg.py"]
OF_SCIPYS_INTERNALS = [
    "test_b_orthonormalize",  # calls a private function
    "test_linearoperator_deallocation",  # makes private classes
    "test_inplace_warning",  # wants a note from that private function on its own arrays
    "test_nonhermitian_warning",  # wants a note on SciPy's local variable gramA
]
# Each wants a result where there is none, and docs/python.md says that Krait raises an error.
OF_INVALID_PROBLEMS = {
    "test_reentering",  # its operator returns a constant; test_scipy_eigen.py has a linear one
    "test_failure_to_run_iterations_nonsymmetric",  # it gives lobpcg a nilpotent matrix
}


def run_scipys_tests(suites, left_out):
    """Returns the names of those that fail, the number that pass, and pytest's output."""
    folder = Path(scipy.sparse.linalg.__file__).parent
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-rfE",
        "--tb=line",
        "-p",
        "in_place_of_scipy",
        "-p",
        "no:cacheprovider",
        "--noconftest",
    ]
    output = subprocess.run(
        [*command, "-k", f"not ({left_out})", *(folder / suite for suite in suites)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *sys.path])},
        capture_output=True,
        text=True,
    ).stdout
    failed = set(re.findall(r"^(?:FAILED|ERROR) \S*?::([\w:]+)", output, re.MULTILINE))
    return failed, int(re.findall(r"(\d+) passed", output)[-1]), output


def test_scipys_own_tests():
    failed, passed, output = run_scipys_tests(SUITES, OF_OTHER_FUNCTIONS)
    assert failed <= DIFFERENCES, output
    assert passed > 200, output


def test_scipys_own_tests_of_eigensolvers():
    failed, passed, output = run_scipys_tests(EIGEN_SUITES, " or ".join(OF_SCIPYS_INTERNALS))
    assert failed <= OF_INVALID_PROBLEMS, output
    assert passed > 900, output


@pytest.mark.parametrize("name", sorted(set(krait.scipy.__all__) - {"Factors"}))
def test_the_signatures_are_scipys(name):
    def described(module):
        return [
            (one.name, one.kind, one.default)
            for one in inspect.signature(getattr(module, name)).parameters.values()
        ]

    assert described(krait.scipy) == described(scipy.sparse.linalg)


@pytest.mark.parametrize("name", ["cg", "bicgstab", "minres"])
def test_a_callback_sees_scipys_iterates(name, rng):
    A, b, ours, theirs = poisson(9), rng.standard_normal(81), [], []
    getattr(krait.scipy, name)(A, b, maxiter=5, callback=ours.append)
    getattr(scipy.sparse.linalg, name)(A, b, maxiter=5, callback=lambda x: theirs.append(x.copy()))
    np.testing.assert_allclose(ours, theirs, atol=1e-10)


def test_other_libraries_arrays(library, rng):
    A, b = poisson(9), rng.standard_normal(81)
    for x in (
        krait.scipy.cg(library.matrix(A), library.array(b), rtol=1e-10)[0],
        krait.scipy.spsolve(library.matrix(A), library.array(b)),
    ):
        np.testing.assert_allclose(A @ library.back(x), b, atol=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        "-pc_type ilu",
        "-ksp_rtol 0.1 -ksp_atol 1",
        "-ksp_type richardson -ksp_max_it 1 -ksp_converged_maxits",
        "-ksp_constant_null_space -ksp_check_true_residual off",
    ],
)
def test_the_environment_changes_no_promise(options, monkeypatch, capfd):
    monkeypatch.setenv("KRAIT_OPTIONS", f"{options} -ksp_converged_reason")
    A, b = poisson(30), np.ones(900)
    solutions = [krait.scipy.spsolve(A, b), krait.scipy.splu(A).solve(b)]
    solutions.append(krait.scipy.lsqr(A, b, atol=1e-10, btol=1e-10)[0])
    for name in ("cg", "gmres", "bicgstab", "minres"):
        solutions.append(getattr(krait.scipy, name)(A, b, rtol=1e-10)[0])
    assert max(residual(A, x, b) for x in solutions) < 1e-9
    assert capfd.readouterr().out.count("Linear solve converged") == len(solutions)


def line(order, dtype=float):
    return sp.diags_array([-1, 2, -1], offsets=[-1, 0, 1], shape=(order, order), dtype=dtype)


ILL_CONDITIONED = {
    "single": lambda: line(1500, np.float32) * np.float32(0.3),  # or x is exact in single
    "complex single": lambda: (1j * line(6000)).astype(np.complex64),
    "biharmonic": lambda: line(8000) @ line(8000),
    "bidiagonal": lambda: sp.eye_array(60) - 2 * sp.eye_array(60, k=-1),
    "Hilbert": lambda: 1 / (np.add.outer(np.arange(14), np.arange(14)) + 1),
}


@pytest.mark.parametrize("name", ILL_CONDITIONED)
def test_an_ill_conditioned_matrix_is_solved_with_a_small_backward_error(library, name):
    A = sp.csc_array(ILL_CONDITIONED[name]())
    b = np.ones(A.shape[0], A.dtype)
    for matrix, solve in [
        (A, lambda b: krait.scipy.spsolve(A, b)),
        (A.T.conj(), lambda b: krait.scipy.splu(A).solve(b, "H")),
    ]:
        with pytest.warns(krait.KraitWarning, match="ill-conditioned"):
            x = library.back(solve(library.array(b)))
        assert x.dtype == A.dtype
        terms = abs(matrix) @ abs(x) + 1
        assert abs(b - matrix @ x.astype(complex)).max() < 10 * np.finfo(A.dtype).eps * terms.max()


def test_an_x_that_overflows_is_scipys_even_after_the_matrix_has_changed():
    A = sp.diags_array([1e-200, 2], format="csc")
    factors = krait.scipy.splu(A)
    A.data[:] = 0
    with pytest.warns(krait.KraitWarning, match="ill-conditioned"):
        assert factors.solve(np.array([1e200, 2])).tolist() == [np.inf, 1]


def test_a_singular_matrix_stays_singular():
    A = sp.block_diag([poisson(20), np.ones((2, 2))], format="csc")
    with pytest.warns(scipy.sparse.linalg.MatrixRankWarning):
        assert np.isnan(krait.scipy.spsolve(A, np.ones(402, int))).all()
    with pytest.raises(RuntimeError, match="singular"):
        krait.scipy.splu(A)


def test_a_sparse_right_hand_side_is_never_dense():
    A = sp.csr_matrix(sp.kron(sp.eye_array(1000), [[2.0, 1], [1, 1]]))
    tracemalloc.start()
    x = krait.scipy.spsolve(A, sp.eye_array(2000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 2000  # a byte for each entry
    assert type(x) is sp.csr_matrix
    assert abs(x - sp.kron(sp.eye_array(1000), [[1, -1], [-1, 2]])).max() < 1e-14


def test_the_shapes_that_scipy_takes():
    A = sp.csr_matrix(poisson(4))
    x = krait.scipy.spsolve(A, A.sum(axis=1))
    assert (type(x), x.shape) == (np.ndarray, (16,))
    np.testing.assert_allclose(x, 1)
    np.testing.assert_allclose(krait.scipy.lsqr(np.array([3.0, 4]), 25)[0], [3, 4])
    np.testing.assert_allclose(krait.scipy.lsqr(A, A.sum(axis=0))[0], 1, rtol=1e-5)


def test_minres_checks_for_a_hermitian_matrix():
    A, b = np.array([[2, 1j], [-1j, -3]]), np.ones(2)
    x, info = krait.scipy.minres(A, b, M=A @ A, check=True)
    assert (info, residual(A, x, b) < 1e-5) == (0, True)
    with pytest.raises(ValueError, match="not symmetric"):
        krait.scipy.minres(np.triu(A), b, check=True)


@pytest.mark.parametrize("name", ["cg", "gmres", "bicgstab", "minres"])
@pytest.mark.parametrize("dtype", ["f", "d"])
@pytest.mark.filterwarnings("ignore:.*as small as rounding allows")
def test_a_tolerance_of_zero_is_no_breakdown(name, dtype, rng):
    A, b = poisson(6).astype(dtype), rng.standard_normal(36).astype(dtype)
    x, info = getattr(krait.scipy, name)(A, b, rtol=0, maxiter=1000)
    assert info >= 0
    assert residual(A, x, b) < 100 * np.finfo(dtype).eps
