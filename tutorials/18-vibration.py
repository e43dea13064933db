"""The modes of a tuning fork, by scikit-fem and Krait: 18-vibration.py PICTURE"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import skfem
from scipy.sparse.linalg import eigsh
from skfem.helpers import dot
from skfem.models.elasticity import lame_parameters, linear_elasticity

import krait

young, poisson, density = 210e9, 0.3, 7850  # steel
length, thickness = 0.0846, 0.004  # of a tine
heights = np.r_[np.linspace(-0.048, -0.008, 9), -0.004, -0.002, 0, np.linspace(0.002, length, 18)]
block = skfem.MeshTet.init_tensor(
    np.linspace(-2 * thickness, 2 * thickness, 9), np.linspace(0, 0.006, 3), heights
)
x, _, z = block.p[:, block.t].mean(axis=1)  # of each cell
tines, yoke = (z > 0) & (abs(x) > thickness), (z < 0) & (z > -0.008)
stem = (z < 0) & (abs(x) < thickness / 2)
mesh = block.restrict(np.flatnonzero(tines | yoke | stem))

basis = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementTetP2()))
K = linear_elasticity(*lame_parameters(young, poisson)).assemble(basis)
M = skfem.BilinearForm(lambda u, v, _: density * dot(u, v)).assemble(basis)

nodes = basis.doflocs[:, ::3].T
values, modes = krait.eigenpairs(K, M, k=12, eps_smallest_real=True, coordinates=nodes)
hertz = np.sqrt(abs(values)) / (2 * np.pi)
print(f"{basis.N} unknowns: {sum(hertz < 1)} modes of a rigid body, and then")
print(*(f"{frequency:.1f} Hz" for frequency in hertz[6:]), sep=", ")

by_beam = 1.8751**2 / (2 * np.pi) * thickness / length**2 * np.sqrt(young / density / 12)
print(f"Beam theory gives {by_beam:.1f} Hz for a tine with a rigid root")
by_scipy = np.sort(eigsh(K, 12, M, sigma=-1e6, return_eigenvectors=False))
print(f"The relative difference from SciPy is {abs(values / by_scipy - 1)[6:].max():.0e}")

# An oblique view of the surface. The faces are drawn from the back to the front.
view = np.array([[1, 0.6, 0], [0, 0.35, 1]])
faces = mesh.facets[:, mesh.boundary_facets()].T
figure, panels = plt.subplots(1, 6, figsize=(7.6, 3.6), sharex=True, layout="constrained")
for axes, frequency, mode in zip(panels, hertz[6:], modes.T[6:], strict=True):
    motion = mode[basis.nodal_dofs]
    size = np.linalg.norm(motion, axis=0)
    points = mesh.p + 0.0025 * motion / size.max()
    order = np.argsort((np.cross(*view) @ points)[faces].mean(axis=1))
    across, up = view @ points
    shown = axes.tripcolor(across, up, faces[order], size / size.max(), shading="gouraud", vmin=0)
    axes.set(aspect="equal", title=f"{frequency:.0f} Hz")
    axes.axis("off")
figure.colorbar(shown, ax=panels, label="Displacement, relative to the largest")
figure.savefig(sys.argv[1], dpi=110)
