"""SciPy's own tests of its solvers, from the installed SciPy, with krait.scipy in their place."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse.linalg

import krait
from conftest import poisson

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


def test_scipys_own_tests():
    folder = Path(scipy.sparse.linalg.__file__).parent
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-rf",
        "--tb=line",
        "-p",
        "in_place_of_scipy",
        "-p",
        "no:cacheprovider",
        "--noconftest",
    ]
    output = subprocess.run(
        [*command, "-k", f"not ({OF_OTHER_FUNCTIONS})", *(folder / suite for suite in SUITES)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *sys.path])},
        capture_output=True,
        text=True,
    ).stdout
    assert set(re.findall(r"^FAILED \S*?::([\w:]+)", output, re.MULTILINE)) <= DIFFERENCES, output
    assert int(re.findall(r"(\d+) passed", output)[-1]) > 200, output


@pytest.mark.parametrize("name", ["cg", "gmres", "bicgstab", "minres", "lsqr", "spsolve", "splu"])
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
