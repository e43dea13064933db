"""What one rank's input does to the others."""

import os
import shutil
import subprocess
import sys

import pytest

SCRIPT = """
import numpy as np, scipy.sparse as sp, krait
from mpi4py import MPI

comm = MPI.COMM_WORLD
is_first = comm.rank == 0
A = sp.csr_array(2 * np.eye(4)[2 * comm.rank :][:2])
solver, ones = krait.Solver(A, dtype="f", comm=comm, ksp_type="cg", pc_type="jacobi"), np.ones(2)
assert np.allclose(solver.solve(ones if is_first else 1e-50 * ones), is_first / 2)
assert np.allclose(solver.solve(ones if is_first else 1j * ones), 0.5 if is_first else 0.5j)
for call in [
    lambda: solver.solve(1e-50 * ones),
    lambda: solver.solve(1e50 * ones if is_first else ones),
    lambda: solver.set_values(np.ones(2 + is_first)),
    lambda: solver.set_values(2 * A, pmat=A[: 1 + is_first]),
    lambda: solver.set_matrix(A[: 1 + is_first]),
    lambda: solver.set_residual_scale(2 if is_first else 0),
    lambda: krait.Solver(A, comm=comm, ksp_type="cg", pc_type="jacobi", ksp_rtl=1),
]:
    np.testing.assert_raises(ValueError, call)
assert np.allclose(solver.solve(ones), 0.5)
solver.set_values(2 * A.tocsc())
assert np.allclose(solver.solve(ones), 0.25)
solver.set_values(*([ones] if is_first else [ones[:1], ones[1:]]))
assert np.allclose(solver.solve(ones), 1)
solver.set_matrix(sp.coo_array(A + np.ones((2, 4))))
assert np.allclose(solver.solve(ones), 1 / 6)
upper = sp.coo_array((np.eye(4) + np.triu(np.ones((4, 4))))[2 * comm.rank :][:2])
assert np.allclose(krait.Solver(upper, symmetry="symmetric", comm=comm).solve(ones), 0.2)
# A square's four edges, with one of its vertices on the first rank and three on the second.
gradient = sp.csr_array((np.roll(np.eye(4), 1, axis=1) - np.eye(4))[2 * comm.rank :][:2])
corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])[slice(1) if is_first else slice(1, 4)]
mesh = {"gradient": gradient, "coordinates": corners, "pc_type": "ams"}
assert np.allclose(krait.solve(sp.csr_array(A + np.ones((2, 4))), ones, comm=comm, **mesh), 1 / 6)
# A chain of 400 springs, of which the first rank has 150.
own = slice(150) if is_first else slice(150, 400)
chain = sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(400, 400), format="csr")
mass = 2 * sp.eye_array(400, format="csr")
modes = krait.EigenSolver(chain[own], mass[own], 3, comm=comm, eps_target=0)
values, vectors = modes.solve()
assert np.allclose(values, 1 - np.cos(np.pi * np.arange(1, 4) / 401), rtol=1e-6, atol=0)
whole = np.vstack(comm.allgather(vectors))
assert np.allclose(chain @ whole, 2 * whole * values, atol=1e-7)
np.testing.assert_raises(ValueError, modes.solve, np.ones(150))
"""


@pytest.mark.parametrize("group_size", [1, 2])
def test_all_ranks_refuse_or_none(group_size):
    has_mpi = subprocess.run([sys.executable, "-c", "import mpi4py, krait._mpi"]).returncode == 0
    if not (has_mpi and shutil.which("mpirun")):
        pytest.skip("there is no MPI")
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    command = [*launcher, sys.executable, "-c", SCRIPT]
    # os.environ lacks the variables of an MPI that this process has started, which confuse mpirun.
    environment = os.environ | {"KRAIT_OPTIONS": f"-comm_group_size {group_size}"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
