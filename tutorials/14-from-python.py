"""A bracket under a load, by scikit-fem, with Krait as its solver: 14-from-python.py PICTURE"""

import sys
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import skfem
from skfem.helpers import ddot, sym_grad
from skfem.models.elasticity import lame_parameters, linear_elasticity, linear_stress

import krait

mesh = skfem.MeshTri.init_lshaped().refined(6)
basis = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementTriP1()))
steel = lame_parameters(E=210e9, nu=0.3)
stiffness = linear_elasticity(*steel).assemble(basis)

load = basis.zeros()
tip = basis.get_dofs(lambda x: x[0] == 1).nodal["u^2"]
load[tip] = -1e8 / len(tip)
system = skfem.condense(stiffness, load, D=basis.get_dofs(lambda x: x[1] == 1))


def by_krait(A: Any, b: Any) -> Any:
    solver = krait.Solver(A, block_size=2)
    x = solver.solve(b)
    print(f"{len(b)} unknowns: {solver.result.reason} after {solver.result.iterations} iterations")
    return x


u = skfem.solve(*system, solver=by_krait)
by_scipy = skfem.solve(*system)
print(f"The relative difference from SciPy is {np.abs(u - by_scipy).max() / np.abs(u).max():.0e}")

stress = linear_stress(*steel)(sym_grad(basis.interpolate(u)))
x, y = mesh.p + 8 * u[basis.nodal_dofs]
figure, axes = plt.subplots(figsize=(5.2, 4.2), layout="constrained")
size = np.sqrt(ddot(stress, stress)).mean(axis=1) / 1e6
shown = axes.tripcolor(x, y, mesh.t.T, facecolors=size, vmax=np.quantile(size, 0.99))
axes.set(
    aspect="equal", xlabel="x, m", ylabel="y, m", title="The bracket, with 8 times its displacement"
)
figure.colorbar(shown, label="Norm of the stress, MPa", extend="max")
figure.savefig(sys.argv[1], dpi=110)
