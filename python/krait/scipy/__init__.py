"""The solvers of `scipy.sparse.linalg`, with its signatures and return values.

Krait's manual lists what differs, in docs/python.md.
"""

from krait.scipy._direct import Factors, splu, spsolve
from krait.scipy._iterative import bicgstab, cg, gmres, minres
from krait.scipy._least_squares import lsqr

__all__ = ["Factors", "bicgstab", "cg", "gmres", "lsqr", "minres", "splu", "spsolve"]
