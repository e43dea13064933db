"""The solvers of `scipy.sparse.linalg`, with its signatures and return values.

Krait's manual lists what differs, in docs/python.md.
"""

from krait.scipy._direct import Factors, splu, spsolve
from krait.scipy._eigs import eigs, eigsh
from krait.scipy._iterative import bicgstab, cg, gmres, minres
from krait.scipy._least_squares import lsqr
from krait.scipy._lobpcg import lobpcg

__all__ = [
    "Factors",
    "bicgstab",
    "cg",
    "eigs",
    "eigsh",
    "gmres",
    "lobpcg",
    "lsqr",
    "minres",
    "splu",
    "spsolve",
]
