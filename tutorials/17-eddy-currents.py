"""Eddy currents in a plate with a hole, by scikit-fem and Krait: 17-eddy-currents.py PICTURE"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import scipy.sparse as sp
import skfem
from scipy.stats import binned_statistic_2d
from skfem.helpers import curl, dot

import krait

across = np.linspace(-0.24, 0.24, 25)
heights = np.array([-24, -14, -8, -4, -2, -1, 0, 1, 2, 4, 6, 10, 16, 24]) / 100
mesh = skfem.MeshTet.init_tensor(across, across, heights)
basis = skfem.Basis(mesh, skfem.ElementTetN0(), intorder=2)
x, y, z = mesh.p[:, mesh.t].mean(axis=1)[..., None]  # of each cell
hole = np.maximum(abs(x + 0.06), abs(y + 0.06)) < 0.04
plate = (np.maximum(abs(x), abs(y)) < 0.16) & (abs(z + 0.01) < 0.01) & ~hole
bore = (np.maximum(abs(x - 0.06), abs(y - 0.06)) < 0.06) & (abs(z - 0.04) < 0.02)

omega, mu, sigma = 2 * np.pi * 50, 4e-7 * np.pi, 3.5e7  # aluminium at 50 Hz
stiffness = skfem.BilinearForm(lambda u, v, _: dot(curl(u), curl(v)) / mu).assemble(basis)
conduction = skfem.BilinearForm(lambda u, v, _: sigma * plate * dot(u, v)).assemble(basis)
# A coil of 1000 ampere-turns, 4 cm high, acts as a magnet that fills its bore.
source = skfem.LinearForm(lambda v, _: 1000 / 0.04 * bore * curl(v)[2]).assemble(basis)

free = basis.complement_dofs(basis.get_dofs())
A, b = (stiffness + 1j * omega * conduction)[free][:, free], source[free]
ends = np.sort(mesh.edges.T[free]).ravel()
gradient = sp.csr_array(
    (np.tile([-1, 1], len(free)), ends, 2 * np.arange(len(free) + 1)), (len(free), mesh.nvertices)
)

solver = krait.Solver(A, gradient=gradient, coordinates=mesh.p.T)
potential = np.zeros(basis.N, complex)
potential[free] = solver.solve(b)
chosen, iterations = solver.describe()["pc"]["type"], solver.result.iterations
print(f"{len(b)} unknowns: {chosen} took {iterations} iterations")
heat = omega**2 / 2 * np.vdot(potential, conduction @ potential).real
supplied = omega / 2 * np.vdot(potential, source).imag
print(f"The coil supplies {supplied:.4f} W, and the plate turns {heat:.4f} W into heat")

# The current at the instant when the coil's current peaks, averaged through the plate.
current = omega * sigma * plate * np.asarray(basis.interpolate(potential.imag)) / 1e6
cells = plate[:, 0]
along_x, along_y = binned_statistic_2d(
    y[cells, 0], x[cells, 0], current.mean(axis=2)[:2, cells], bins=[across, across]
).statistic
centres = (across[1:] + across[:-1]) / 2
figure, axes = plt.subplots(figsize=(5.2, 4.2), layout="constrained")
shown = axes.pcolormesh(across, across, np.hypot(along_x, along_y), vmin=0)
axes.quiver(centres, centres, along_x, along_y, color="black", pivot="middle")
axes.plot([0, 0.12, 0.12, 0, 0], [0, 0, 0.12, 0.12, 0], color="tab:red")
axes.set(aspect="equal", xlim=(-0.17, 0.17), ylim=(-0.17, 0.17), xlabel="x, m", ylabel="y, m")
axes.set_title("Eddy currents under a coil (red)")
figure.colorbar(shown, label="Current density, A/mm²")
figure.savefig(sys.argv[1], dpi=110)
