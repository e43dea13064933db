"""Flow in porous media, in mixed elements."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
import skfem as fem
from skfem.helpers import div, dot, grad

from systems.assembly import rigid_motions
from systems.elements.forms import form, laplacian, load, mass, physics, smooth_noise
from systems.elements.meshes import centres, cube, free_nodes, numbered, rows_of
from systems.elements.solids import stiffness
from systems.system import Array, Matrix, Random, System


def darcy_blocks(
    mesh: fem.Mesh, permeability: Array, open_walls: Callable[[Array], Array], random: Random
) -> tuple[Matrix, Matrix, Array]:
    """The fluxes' mass matrix, minus their divergence, and the load of pressure 1 on top."""
    basis = fem.Basis(mesh, fem.ElementTetRT0(), intorder=2)
    resistance = form(lambda u, v, _: dot(u, v) / permeability, basis)
    divergence = form(lambda u, q, _: -div(u) * q, basis, basis.with_element(fem.ElementTetP0()))
    free = free_nodes(
        resistance, mesh.facets_satisfying(lambda x: ~open_walls(x), boundaries_only=True), random
    )
    inflow = load(lambda v, w: -dot(v, w.n) * np.isclose(w.x[2], 1), basis.boundary(intorder=1))
    return resistance[free][:, free], divergence[:, free], inflow[free]


def darcy(n: int, random: Random) -> System:
    """Raviart-Thomas fluxes, then cell pressures. The permeability spans about six decades."""
    rock, mesh = physics(random), cube(n, random)
    m, b, inflow = darcy_blocks(
        mesh,
        10 ** smooth_noise(centres(mesh), 0.25, rock),
        lambda x: np.isclose(abs(x[2] - 0.5), 0.5),
        random,
    )
    return System(
        sp.bmat([[m, b.T], [b, None]], format="csr"),
        np.r_[inflow, np.zeros(b.shape[0])],
        fields=numbered(*b.shape[::-1]),
    )


def biot(n: int, random: Random) -> System:
    """A step of consolidation under a footing, in MPa, m and s: sand with a layer of clay.

    The fields are quadratic displacements, Raviart-Thomas fluxes and cell pressures. pmat.bin has
    the fixed-stress term in the pressures' block.
    """
    mesh, young, step, storage = cube(n, random), 30.0, 1.0, 1e-4
    basis = fem.Basis(mesh, fem.ElementTetP2(), intorder=2)
    cells = basis.with_element(fem.ElementTetP0())
    footing = load(
        lambda v, w: v * (w.x[2] > 1 - 1e-9) * (w.x[0] < 0.5) * (w.x[1] < 0.5),
        basis.boundary(intorder=2),
    )
    rows = rows_of(
        free_nodes(laplacian(basis), np.flatnonzero(np.isclose(basis.doflocs[2], 0)), random), 3
    )
    k = stiffness(basis, young)[rows][:, rows]

    def compression(i: int) -> Matrix:
        along_axis = form(lambda u, p, _: -grad(u)[i] * p, basis, cells)
        return sp.kron(along_axis, np.eye(3)[i : i + 1], format="csr")

    q = (compression(0) + compression(1) + compression(2))[:, rows]
    mobility = np.where(abs(centres(mesh)[2] - 0.625) < 0.125, 1e-7, 1e-2)
    m, b, _ = darcy_blocks(mesh, mobility, lambda x: np.isclose(x[2], 1), random)

    def coupled(compliance: float) -> Matrix:
        return sp.bmat(
            [
                [k, None, q.T],
                [None, step * m, step * b.T],
                [q, step * b, -compliance * mass(cells)],
            ],
            format="csr",
        )

    rest = np.zeros(sum(b.shape))
    return System(
        coupled(storage),
        np.r_[np.outer(footing, [0, 0, -0.1]).ravel()[rows], rest],
        near_null_space=[np.r_[mode[rows], rest] for mode in rigid_motions(basis.doflocs.T)],
        fields=numbered(len(rows), *b.shape[::-1]),
        pmat=coupled(storage + 1.2 / young),
    )
