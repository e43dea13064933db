"""The wheel's own programs, mpi4py, and other packages."""

import os
import re
import shutil
import subprocess
import sys
from importlib import resources
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import krait
from conftest import poisson, residual

BIN = Path(sys.executable).parent


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("matrix", "right_side"),
    [
        ("A.npz", "b.npz"),
        ("A.npz", "b.npy"),
        ("both.mat", "both.mat"),
        ("problem.mat", "problem.mat"),
        ("A.mtx", "both.mat:other"),
    ],
)
def test_krait_solve_reads_the_files_of_scipy(matrix, right_side, rng):
    A, b = poisson(5, wind=np.pi), rng.standard_normal(25)
    sp.save_npz("A.npz", A)
    np.savez("b.npz", b)
    np.save("b.npy", b)
    scipy.io.mmwrite("A.mtx", A)
    scipy.io.savemat("both.mat", {"A": A, "b": b, "other": b[:, None]})
    scipy.io.savemat("problem.mat", {"Problem": {"A": A, "b": b, "name": "mine"}})
    done = run(BIN / "krait-solve", "-A", matrix, "-b", right_side, "-pc_type", "lu", "-o", "x.mtx")
    assert done.returncode == 0, done.stderr
    assert residual(A, scipy.io.mmread("x.mtx").ravel(), b) < 1e-14


def test_krait_solve_names_what_is_wrong():
    np.savez("two.npz", first=np.eye(2), second=np.eye(2))
    Path("broken.npz").write_text("no archive")
    for name, words in [
        ("two.npz", "first, second"),
        ("broken.npz", "broken.npz"),
        ("absent.mat", "absent.mat"),
    ]:
        done = run(BIN / "krait-solve", "-A", name)
        assert done.returncode == 2
        assert words in done.stderr


def krait_solve(options):
    return run(BIN / "krait-solve", "-pc_type", "lu", *options.split())


@pytest.mark.parametrize("version", ["4", "5"])
def test_krait_solve_takes_the_b_that_comes_with_a_matrix(version, rng):
    A, b = poisson(3, wind=np.pi), rng.standard_normal(9)
    scipy.io.savemat("system.mat", {"A": A, "b": b}, format=version)
    assert krait_solve("-A system.mat -o x.npy").returncode == 0
    assert residual(A, np.load("x.npy"), b) < 1e-14


def test_krait_solve_reads_a_petsc_file_named_mat():
    sizes = np.array([1211216, 1, 1, 1, 1, 0], ">i8")
    Path("A.mat").write_bytes(sizes.tobytes() + np.array(2, ">f8").tobytes())
    assert krait_solve("-A A.mat").returncode == 0


def test_krait_solve_writes_the_format_that_a_name_promises(rng):
    A, b = poisson(3, wind=1 / 3), rng.standard_normal((9, 2)) + 1j
    np.savez("system.npz", A=A.toarray(), b=b)
    assert krait_solve("-A system.npz -o x.mat -o_matrix m.npz").returncode == 0
    assert krait_solve("-A system.npz --o x.npz:u -o_matrix m.mat").returncode == 0
    for x in scipy.io.loadmat("x.mat")["x"], np.load("x.npz")["u"]:
        assert residual(A, x, b) < 1e-14
    for matrix in sp.load_npz("m.npz"), scipy.io.loadmat("m.mat")["A"]:
        np.testing.assert_array_equal(matrix.toarray(), A.toarray())


def test_krait_solve_loses_no_array():
    A, ones = poisson(2), np.ones(4)
    scipy.io.savemat("d.mat", {"A": A, "b": ones})
    scipy.io.savemat("noted.mat", {"x0": ones, "note": "mine"})
    sp.save_npz("A.npz", A)
    np.save("b.npy", ones)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for options, cause in [
        ("-A d.mat -b d.mat -o d.mat", "would lose the file's A, b"),
        ("-A A.npz -x0 noted.mat -o noted.mat", "would lose the file's note"),
        ("-A A.npz -o_matrix ./A.npz", "which -A reads"),
        ("-A A.npz -b b.npy -o b.npy", "which -b reads"),
        ("-A d.mat:A -ksp_monitor :d.mat", "which -A reads"),
        ("-A A.npz -o new.mat -o_matrix new.mat", "also writes"),
        ("-A A.npz -o no/x.npy", "can't write"),
    ]:
        done = krait_solve(options)
        assert done.returncode == 2
        assert cause in done.stderr
        assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_krait_solve_replaces_a_first_guess_under_its_name():
    sp.save_npz("A.npz", poisson(2))
    np.savez("guess.npz", u=np.zeros(4))
    assert krait_solve("-A A.npz -x0 guess.npz:u -o guess.npz").returncode == 0
    np.testing.assert_allclose(np.load("guess.npz")["u"], 1)


def test_krait_plot_keeps_its_input():
    log = "  0 KSP Residual norm 1.000000000000e+00\n"
    Path("log.svg").write_text(log)
    assert run(BIN / "krait-plot", "history", "log.svg", "-o", "./log.svg").returncode == 2
    assert Path("log.svg").read_text() == log


def test_krait_plot_draws_a_history():
    sp.save_npz("A.npz", poisson(9))
    Path("log").write_text(run(BIN / "krait-solve", "-A", "A.npz", "-ksp_monitor").stdout)
    assert run(BIN / "krait-plot", "history", "log", "-o", "history.png").returncode == 0
    assert Path("history.png").stat().st_size > 1000


def test_the_package_needs_only_what_it_brings():
    assert resources.files("krait").joinpath("py.typed").is_file()
    program = (
        "import krait, scipy.sparse; A = scipy.sparse.eye_array(300);"
        "krait.solve(A, [1] * 300, device='cpu', pc_type='lu', pc_factor_mat_solver_type='mumps');"
        "print(open('/proc/self/maps').read())"
    )
    loaded = {
        Path(word) for word in run(sys.executable, "-c", program).stdout.split() if ".so" in word
    }
    assert any("mumps" in path.name for path in loaded)
    for path in loaded:
        assert "libmpi." not in path.name
        bundled = ("blas", "fmt", "gomp", "gfortran", "klu", "btf", "mumps", "metis")
        if any(name in path.name for name in bundled):
            assert "site-packages" in path.parts, path


ON_RANKS = """
import numpy as np, scipy.sparse as sp, krait
from mpi4py import MPI
comm = MPI.COMM_WORLD
A = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(3000, 3000)).tocsr()
own = np.array_split(np.arange(3000), comm.size)[comm.rank]
for rows in (A[own], A[own].tocoo(), A[own].tocsc()):
    x = krait.solve(rows, (A @ np.arange(3000))[own], comm=comm, ksp_rtol=1e-13)
    assert np.allclose(x, own, atol=1e-3)
with np.testing.assert_raises_regex(ValueError, "must have the shape"):
    krait.solve(A[own], np.ones(len(own) + (comm.rank == 1)), comm=comm)
assert krait.solve([[2]], [2 * comm.rank]) == comm.rank
"""


def test_ranks_of_mpi4py(monkeypatch):
    if (
        not shutil.which("mpirun")
        or run(sys.executable, "-c", "import mpi4py, krait._mpi").returncode
    ):
        pytest.skip("there is no MPI")
    done = run(
        "mpirun",
        "--allow-run-as-root",
        "--oversubscribe",
        "-n",
        "3",
        sys.executable,
        "-c",
        ON_RANKS,
    )
    assert done.returncode == 0, done.stderr


def tutorial(name):
    return Path(os.environ.get("KRAIT_TUTORIALS", Path(__file__).parents[2] / "tutorials")) / name


def test_inside_scikit_fem():
    pytest.importorskip("skfem")
    done = run(sys.executable, tutorial("14-from-python.py"), "bracket.png")
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.split()[-1]) < 1e-6
    assert Path("bracket.png").exists()


def test_the_eddy_currents_take_the_power_that_the_coil_supplies():
    pytest.importorskip("skfem")
    done = run(sys.executable, tutorial("17-eddy-currents.py"), "plate.png")
    assert done.returncode == 0, done.stderr
    assert "ams took" in done.stdout
    supplied, heat = map(float, re.findall(r"(\S+) W", done.stdout))
    assert supplied == pytest.approx(heat, rel=1e-4)
    assert heat > 0
    assert Path("plate.png").exists()


def test_inside_fipy():
    fipy = pytest.importorskip("fipy")
    from fipy.solvers.scipy import LinearGMRESSolver

    class KraitSolver(LinearGMRESSolver):
        solveFnc = staticmethod(krait.scipy.gmres)

    mesh = fipy.Grid2D(nx=30, ny=30, dx=1 / 30, dy=1 / 30)
    heat = fipy.CellVariable(mesh=mesh)
    heat.constrain(0, mesh.facesLeft)
    heat.constrain(1, mesh.facesRight)
    fipy.DiffusionTerm().solve(var=heat, solver=KraitSolver(tolerance=1e-10))
    np.testing.assert_allclose(heat.value, mesh.x.value, atol=1e-7)
