"""The Python that the release's manual shows. It must pass with every later release, so it is never
edited to suit one. Give it the argument `mpi` if Krait was built with MPI."""

import sys
import warnings

import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg as spla
import torch

import krait

A = sp.csr_array([[4.0, -1, 0], [-2, 4, -1], [0, -2, 4]])
SYMMETRIC = sp.csr_array(A + A.T)
X = np.array([1.0, 2, 3])
B = A @ X


def expect(x, expected=X):
    np.testing.assert_allclose(x, expected, atol=1e-4)


def raised(kind, function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__} was raised")


def use_arrays():
    for matrix in A, A.tocoo(), A.tobsr(), A.toarray().astype(int), spla.aslinearoperator(A):
        expect(krait.solve(matrix, B))
    expect(krait.solve(A, [2, 3, 8], device="cpu"))
    expect(krait.solve(A, np.c_[B, 2 * B]), np.c_[X, 2 * X])
    expect(krait.solve(1j * A, B), -1j * X)
    assert krait.solve(A.astype("float32"), B.astype("float32")).dtype == np.float32


def use_keywords():
    for keywords in (
        {"M": sp.eye_array(3)},
        {"M": spla.aslinearoperator(A)},
        {"M": lambda r: r / 4},
        {"pmat": SYMMETRIC, "pc_type": "icc"},
        {"near_null_space": np.ones((3, 1)), "pc_type": "gamg"},
        {"block_size": 3, "pc_type": "pbjacobi"},
        {"fields": {"ends": [0, 2], "middle": [1]}, "pc_type": "fieldsplit"},
        {"dtype": np.float32},
        {"pc_type": "sor", "pc_sor_forward": True},
    ):
        expect(krait.solve(A, B, **keywords))
    singular = sp.csr_array([[1.0, -1], [-1, 1]])
    spaces = {"null_space": np.ones((2, 1)), "transpose_null_space": np.ones((2, 1))}
    expect(krait.solve(singular, [2, -2], pc_type="none", **spaces), [1, -1])


def keep_a_solver():
    norms = []
    solver = krait.Solver(
        A, pc_type="jacobi", ksp_rtol=1e-10, profile=True, monitor=lambda _, r: norms.append(r)
    )
    expect(solver.solve(B))
    result = solver.result
    assert (result.reason, result.iterations, result.history) == ("CONVERGED_RTOL", 3, norms)
    assert max(result.residual_norm, result.true_residual_norm) < 1e-9
    assert "jacobi" in solver.description()
    assert solver.profile()["format"] == "krait-profile"
    expect(solver.solve(A.T @ X, transpose=True))
    expect(solver.aslinearoperator() @ B)
    solver.set_values(2 * A)
    expect(solver.solve(np.c_[2 * B, 2 * B]), np.c_[X, X])
    assert len(solver.results) == 2
    solver.set_values(A.data)
    expect(solver.solve(B, x0=X))
    assert solver.result.iterations == 0

    solver = krait.Solver(2 * A, pmat=SYMMETRIC)
    solver.set_values(A, pmat=2 * SYMMETRIC)
    expect(solver.solve(B))
    x, results = krait.Solver(A).solve_batch(np.array([A.data, 2 * A.data]), np.array([B, B]))
    expect(x, [X, X / 2])
    assert list(results.converged) == [True, True]
    krait.free_memory()


def meet_errors():
    hasty = krait.Solver(A, pc_type="none", ksp_max_it=1)
    error = raised(krait.ConvergenceError, hasty.solve, B)
    assert error.result.reason == "DIVERGED_ITS"
    expect(hasty.solve(B, check=False), error.x)
    error = raised(krait.ZeroPivotError, krait.solve, np.ones((3, 3)), B, pc_type="lu")
    assert isinstance(error, np.linalg.LinAlgError)
    assert "ksp_rtol" in str(raised(ValueError, krait.solve, A, B, pc_type="none", ksp_rtoll=1))
    raised(ValueError, krait.solve, A, B[:2])
    raised(ZeroDivisionError, krait.solve, A, B, M=lambda r: 1 // 0)


def stand_in_for_scipy():
    b = SYMMETRIC @ X
    for method in krait.scipy.cg, krait.scipy.gmres, krait.scipy.bicgstab, krait.scipy.minres:
        x, info = method(SYMMETRIC, b, rtol=1e-10, maxiter=50)
        assert info == 0
        expect(x)
    expect(krait.scipy.lsqr(A, B, atol=1e-10, btol=1e-10)[0])
    expect(krait.scipy.spsolve(A, B))
    factors = krait.scipy.splu(A.tocsc())
    assert factors.shape == (3, 3)
    expect(factors.solve(B))
    expect(spla.cg(SYMMETRIC, b, M=krait.preconditioner(SYMMETRIC, "gamg"))[0])


def differentiate():
    matrix = torch.tensor(A.toarray(), requires_grad=True)
    b = torch.tensor(B, requires_grad=True)
    krait.torch.solve(matrix, b, pc_type="ilu").backward(torch.tensor(A.T @ X))
    expect(b.grad)
    expect(matrix.grad, -np.outer(X, X))


def use_mpi():
    from mpi4py import MPI

    expect(krait.solve(A, B, comm=MPI.COMM_WORLD))


warnings.simplefilter("error", krait.KraitWarning)
use_arrays()
use_keywords()
keep_a_solver()
meet_errors()
stand_in_for_scipy()
differentiate()
if "mpi" in sys.argv:
    use_mpi()
print("All is as it was")
