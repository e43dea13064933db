"""What scripts/wheel makes of the package, and how it gets on with the system's libraries."""

import ctypes.util
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse as sp

import krait
from conftest import poisson

PACKAGE = metadata.distribution("krait-solver")
FILES = [Path(file.locate()) for file in PACKAGE.files]
LIBRARIES = [file for file in FILES if ".so" in file.suffixes]
BUNDLED = [file for file in LIBRARIES if file.parent.name == "krait_solver.libs"]

repaired = pytest.mark.skipif(
    "manylinux" not in PACKAGE.read_text("WHEEL"), reason="scripts/wheel did not build this"
)


def output_of(*command, **settings):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **settings)
    assert done.returncode == 0, done.stderr
    return done.stdout


def dynamic_entries(library, *tags):
    listing = output_of("readelf", "--dynamic", library)
    return re.findall(rf"\((?:{'|'.join(tags)})\).*\[(.*)\]", listing)


def test_no_library_has_a_name_of_the_systems():
    of_system = set(re.findall(r"^\s+(\S+)", output_of("/sbin/ldconfig", "-p"), re.MULTILINE))
    assert "libc.so.6" in of_system
    for library in LIBRARIES:
        for name in [library.name, *dynamic_entries(library, "SONAME")]:
            assert name not in of_system
            assert re.search(r"^_(core|mpi)\.|_for_krait\.so$|-[0-9a-f]{8}\.", name)


@repaired
def test_no_library_looks_in_a_folder_of_the_build_machine():
    for library in LIBRARIES:
        for folders in dynamic_entries(library, "RPATH", "RUNPATH"):
            assert all(folder.startswith("$ORIGIN") for folder in folders.split(":")), library


@repaired
def test_mpi_is_not_bundled():
    assert not [file for file in BUNDLED if re.match(r"lib(mpi|open-|pmix|hwloc)", file.name)]


@repaired
def test_licences_are_included():
    notices = {file.parent.name: file for file in FILES if "bundled" in file.parts}
    for name in ("openblas", "mumps", "klu", "btf", "gfortran", "fmt", "json", "pugi", "nanobind"):
        assert any(name in package for package in notices), name
    assert any(file.name == "LGPL-2.1" for file in FILES)


@repaired
def test_the_cuda_libraries_are_those_that_it_loads():
    needs = [need for need in PACKAGE.requires if re.match(r"nvidia-cu(blas|solver)", need)]
    module = Path(krait._core.__file__)
    has_cuda = ".nv_fatbin" in output_of("readelf", "--sections", "--wide", module)
    assert len(needs) == (2 if has_cuda else 0)
    assert has_cuda == any(file.parent.name == "cuda" for file in FILES)
    (folders,) = dynamic_entries(module, "RPATH")
    for need in needs:
        name, library, major = re.match(r"(nvidia-([a-z]+).*)>=(\d+)", need).groups()
        (file,) = (file for file in metadata.files(name) if file.name == f"lib{library}.so.{major}")
        assert f"$ORIGIN/../{file.parent}" in folders.split(":")


BESIDE_THE_SYSTEM = """
import ctypes, sys

def load_the_systems():
    global blas
    blas = ctypes.CDLL(sys.argv[2], getattr(ctypes, sys.argv[3]))

if sys.argv[1] == "before":
    load_the_systems()
import numpy as np, krait
from conftest import poisson, residual

def solve():
    A, b = poisson(30, wind=0.5), np.ones(900)
    for library in ("klu", "mumps"):
        solver = krait.Solver(A, device="cpu", pc_type="lu", pc_factor_mat_solver_type=library)
        assert residual(A, solver.solve(b), b) < 1e-12
        assert f"by {library}" in solver.description().lower()

solve()
if sys.argv[1] == "after":
    load_the_systems()
    solve()

blas.cblas_dasum.restype = ctypes.c_double
assert blas.cblas_dasum(2, (ctypes.c_double * 2)(3, -4), 1) == 7
# The loader would have given it the wheel's OpenBLAS, if that had the same name.
assert any("libopenblas" in row and "site-packages" not in row for row in open("/proc/self/maps"))
"""


@pytest.mark.parametrize("order", ["before", "after"])
@pytest.mark.parametrize(("name", "mode"), [("blas", "RTLD_LOCAL"), ("petsc_real", "RTLD_GLOBAL")])
def test_beside_the_systems_libraries(order, name, mode):
    file = ctypes.util.find_library(name)
    if not file or not ctypes.util.find_library("openblas"):
        pytest.skip(f"the system has no lib{name} with OpenBLAS")
    script = [sys.executable, "-W", "error", "-c", BESIDE_THE_SYSTEM]
    output_of(*script, order, file, mode, cwd=Path(__file__).parent)


def test_krait_eigen_reads_and_writes_the_files_of_scipy(tmp_path):
    K, M = poisson(12), sp.diags_array(np.linspace(1, 2, 144)).tocsr()
    scipy.io.savemat(tmp_path / "both.mat", {"A": K, "B": M.toarray()})
    options = "-A both.mat -B both.mat -eps_nev 3 -eps_smallest_real -o x.npy -o_values values.npz"
    output_of(Path(sys.executable).with_name("krait-eigen"), *options.split(), cwd=tmp_path)
    x, values = np.load(tmp_path / "x.npy"), np.load(tmp_path / "values.npz")["values"]
    expected = scipy.linalg.eigh(K.toarray(), M.toarray(), eigvals_only=True)
    np.testing.assert_allclose(values[:3], expected[:3], rtol=1e-7)
    np.testing.assert_allclose(K @ x, M @ x * values, atol=1e-6)
