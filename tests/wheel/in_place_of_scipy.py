"""A plug-in for pytest, under which SciPy's tests import Krait's solvers."""

from importlib import import_module

import pytest

import krait.scipy

for package in ("", "._isolve", "._dsolve", "._eigen.arpack", "._eigen.lobpcg"):
    module = import_module(f"scipy.sparse.linalg{package}")
    for name in krait.scipy.__all__:
        if hasattr(module, name):
            setattr(module, name, getattr(krait.scipy, name))


@pytest.fixture
def num_parallel_threads():
    """SciPy's conftest.py has it, which needs more packages."""
    return 1
