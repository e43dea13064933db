"""A plug-in for pytest, under which SciPy's tests import Krait's solvers."""

from scipy.sparse import linalg

import krait.scipy

for name in ("cg", "gmres", "bicgstab", "minres", "lsqr", "spsolve", "splu"):
    for module in (linalg, linalg._isolve, linalg._dsolve):
        if hasattr(module, name):
            setattr(module, name, getattr(krait.scipy, name))
