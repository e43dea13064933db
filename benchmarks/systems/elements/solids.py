"""Linear elasticity in three dimensions, with and without contact."""

import math

import numpy as np
import scipy.sparse as sp
import scipy.spatial
import skfem as fem
from skfem.helpers import grad

from systems.assembly import interleave, rigid_motions
from systems.elements.forms import for_each_axis, form, load, mass
from systems.elements.meshes import box, centres, cube, free_nodes, numbered, part, rows_of
from systems.system import Array, Matrix, Random, System

# Young's modulus, and the weight of a cubic metre, in SI units.
STEEL = 2.1e11, 7.7e4
ALUMINIUM = 7e10, 2.7e4


def stiffness(basis: fem.Basis, young: Array | float, poisson: float = 0.3) -> Matrix:
    shear, lame = 1 / (2 + 2 * poisson), poisson / ((1 + poisson) * (1 - 2 * poisson))

    def derivatives(i: int, j: int) -> Matrix:
        return form(lambda u, v, _: young * grad(v)[i] * grad(u)[j], basis)

    d = for_each_axis(lambda i: [derivatives(i, j) for j in range(3)], 3)
    diagonal = shear * (d[0][0] + d[1][1] + d[2][2])
    return interleave(
        [
            [lame * d[i][j] + shear * d[j][i] + (i == j) * diagonal for j in range(3)]
            for i in range(3)
        ]
    )


def solid(basis: fem.Basis, matrix: Matrix, rhs: Array, clamped: Array, random: Random) -> System:
    """Removes the clamped nodes. Adds the rigid-body modes, and the mass for a density of 1."""
    scalar_mass = mass(basis)
    nodes = free_nodes(scalar_mass, np.flatnonzero(clamped), random)
    rows, points = rows_of(nodes, 3), basis.doflocs.T[nodes]
    return System(
        matrix[rows][:, rows],
        rhs[rows],
        3,
        near_null_space=rigid_motions(points),
        extras={
            "coordinates.mtx": points,
            "mass.bin": sp.kron(scalar_mass[nodes][:, nodes], sp.identity(3), format="csr"),
        },
    )


def under_weight(
    basis: fem.Basis, young: float, weight: float, clamped: Array, random: Random
) -> System:
    rhs = weight * np.outer(load(lambda v, _: v, basis), [0, 0, -1]).ravel()
    return solid(basis, stiffness(basis, young), rhs, clamped, random)


def bracket(n: int, random: Random) -> System:
    """A steel part under its own weight, in quadratic elements."""
    basis = fem.Basis(part(n, random), fem.ElementTetP2(), intorder=4)
    return under_weight(basis, *STEEL, np.isclose(basis.doflocs[2], 3), random)


def bracket_bare(n: int, random: Random) -> System:
    """The bracket, with nothing but A and b."""
    system = bracket(n, random)
    return System(system.matrix, system.rhs)


def bracket_rollers(n: int, random: Random) -> System:
    """The bracket with a plane of symmetry, whose nodes lose an unknown: so no block size."""
    system = bracket(n, random)
    on_plane = np.isclose(system.extras["coordinates.mtx"][:, 1], 0)
    free = ~np.outer(on_plane, [False, True, False]).ravel()
    return System(
        system.matrix[free][:, free],
        system.rhs[free],
        near_null_space=[mode[free] for mode in system.near_null_space],
    )


def simp(n: int, random: Random) -> System:
    """A cantilever late in a topology optimisation: two trusses in a void 10^9 times softer."""
    basis = fem.Basis(box((2 * n, n, n), (2, 1, 1), random), fem.ElementTetP1(), intorder=2)
    x, y, z = centres(basis.mesh)
    chord = 0.45 * (1 - (x / 2) ** 3)
    braces = np.where(abs(z - 0.5) < chord, abs((x + abs(z - 0.5)) % 0.8 - 0.4) / math.sqrt(2), 1)
    distance = np.hypot(
        np.minimum(abs(abs(z - 0.5) - chord), braces), np.maximum(abs(abs(y - 0.5) - 0.25) - 0.1, 0)
    )
    density = np.clip(0.5 + (0.07 - distance) * n / 1.5, 0, 1)
    x, y, z = basis.doflocs
    root = np.asarray(np.isclose(x, 0))
    tip = np.isclose(x, 2) & (abs(z - 0.5) < 0.7 / n) & (abs(abs(y - 0.5) - 0.25) < 0.1)
    rhs = np.outer(tip, [0, 0, -1.0]).ravel()
    return solid(basis, stiffness(basis, 1e-9 + density**3), rhs, root, random)


def two_blocks(n: int, random: Random, tied: bool) -> System:
    """Steel on aluminium. The meshes do not match, and multipliers hold nodes to a surface.

    If the blocks are tied, nothing else holds the upper one. Otherwise its top is pressed down,
    and only a disc is in contact, without friction.
    """
    bases = [fem.Basis(cube(m, random), fem.ElementTetP1(), intorder=2) for m in (n, n + n // 4)]
    floor: Array = np.isclose(bases[0].doflocs[2], 0)
    top: Array = np.isclose(bases[1].doflocs[2], 1)
    lower = under_weight(bases[0], *ALUMINIUM, floor, random)
    upper = under_weight(bases[1], *STEEL, top & (not tied), random)
    below, above = lower.extras["coordinates.mtx"], upper.extras["coordinates.mtx"] + [0, 0, 1]
    radii = np.hypot(above[:, 0] - 0.5, above[:, 1] - 0.5)
    masters = np.flatnonzero(np.isclose(below[:, 2], 1))
    slaves = np.flatnonzero(np.isclose(above[:, 2], 1) & (tied | (radii < 0.35)))
    surface = scipy.spatial.Delaunay(below[masters, :2])
    faces = surface.find_simplex(above[slaves, :2], tol=1e-9)
    shares = np.einsum(
        "fij,fj->fi", surface.transform[faces, :2], above[slaves, :2] - surface.transform[faces, 2]
    )
    gaps = sp.csr_matrix(
        (
            np.c_[shares, 1 - shares.sum(axis=1), -np.ones(len(slaves))].ravel(),
            np.c_[masters[surface.simplices[faces]], len(below) + slaves].ravel(),
            4 * np.arange(len(slaves) + 1),
        ),
        (len(slaves), len(below) + len(above)),
    )
    b = sp.kron(gaps, np.eye(3) if tied else np.eye(3)[2:], format="csr")
    b.eliminate_zeros()
    overlap = np.zeros(b.shape[0]) if tied else -1e-4 * (1 - (radii[slaves] / 0.35) ** 2)
    return System(
        sp.bmat([[sp.block_diag([lower.matrix, upper.matrix]), b.T], [b, None]], format="csr"),
        np.r_[lower.rhs, upper.rhs, overlap],
        fields=numbered(*b.shape[::-1]),
        near_null_space=[
            np.r_[mode, np.zeros(b.shape[0])] for mode in rigid_motions(np.r_[below, above])
        ],
    )
