"""Edge and face elements. Fixed edges are identity rows, so the discrete gradient stays whole."""

import math

import numpy as np
import scipy.sparse as sp
import skfem as fem
from skfem.helpers import cross, curl, div, dot

from systems.elements.forms import form, load, with_identity_rows
from systems.elements.meshes import banded_order, centres, cube
from systems.system import Array, Matrix, Random, System


def discrete_gradient(mesh: fem.Mesh) -> Matrix:
    count = mesh.edges.shape[1]
    return sp.csr_matrix(
        (np.tile([-1.0, 1.0], count), np.sort(mesh.edges.T).ravel(), 2 * np.arange(count + 1))
    )


def edge_system(basis: fem.Basis, matrix: Matrix, fixed: Array, random: Random) -> System:
    """The source is the curl of a field in a coil's bore, and so has no discrete divergence."""
    x = centres(basis.mesh)
    bore = (np.hypot(x[0] - 0.5, x[1] - 0.5) < 0.25) & (abs(x[2] - 0.6) < 0.15)
    rhs = load(lambda v, _: bore * curl(v)[2], basis)
    rhs[fixed] = 0
    order = banded_order(matrix, random)
    return System(
        with_identity_rows(matrix, fixed)[order][:, order],
        rhs[order],
        extras={
            "gradient.mtx": discrete_gradient(basis.mesh)[order],
            "coordinates.mtx": basis.mesh.p.T,
        },
    )


def curl_curl(n: int, random: Random, permeability: float, metal: complex, air: float) -> System:
    """A coil round an iron core, above a metal plate. `metal` and `air` weigh the mass matrix."""
    basis = fem.Basis(cube(n, random), fem.ElementTetN0(), intorder=2)
    x = centres(basis.mesh)
    radius = np.maximum(abs(x[0] - 0.5), abs(x[1] - 0.5))
    core, plate = (
        (radius < 0.125) & (abs(x[2] - 0.6) < 0.22),
        (radius < 0.375) & (abs(x[2] - 0.22) < 0.08),
    )
    reluctivity = np.where(core, 1 / permeability, 1)
    matrix = (
        form(lambda u, v, _: reluctivity * dot(curl(u), curl(v)), basis)
        + metal * form(lambda u, v, _: plate * dot(u, v), basis)
        + air * form(lambda u, v, _: ~plate * dot(u, v), basis)
    )
    return edge_system(basis, matrix, basis.get_dofs().all(), random)


def maxwell_wave(n: int, random: Random) -> System:
    """Two wavelengths across a cube with impedance walls."""
    basis, k = fem.Basis(cube(n, random), fem.ElementTetN0(), intorder=2), 4 * math.pi
    walls = form(lambda u, v, w: dot(cross(w.n, u), cross(w.n, v)), basis.boundary(intorder=2))
    matrix = form(lambda u, v, _: dot(curl(u), curl(v)) - k**2 * dot(u, v), basis) - 1j * k * walls
    return edge_system(basis, matrix, np.empty(0, int), random)


def grad_div(n: int, random: Random) -> System:
    """(div u, div v) + (u, v) in Raviart-Thomas elements, whose unknowns are scaled to fluxes."""
    mesh = cube(n, random)
    basis = fem.Basis(mesh, fem.ElementTetRT0(), intorder=2)
    a, b, c = np.sort(mesh.facets, axis=0).astype(np.int64)
    normals = np.cross((mesh.p[:, b] - mesh.p[:, a]).T, (mesh.p[:, c] - mesh.p[:, a]).T).T
    outward = np.sign(dot(normals, mesh.p[:, a] - centres(mesh)[:, mesh.f2t[0], 0]))
    fluxes = form(lambda u, q, _: div(u) * q, basis, basis.with_element(fem.ElementTetP0()))
    scale = sp.diags(outward / np.asarray(fluxes[mesh.f2t[0], np.arange(basis.N)]).ravel())
    low, high = np.sort(mesh.edges, axis=0)
    edges = sp.csr_matrix((np.arange(len(low)), (low, high)))
    sides = np.hstack([np.asarray(edges[p, q]).T for p, q in ((a, b), (b, c), (a, c))])
    circulation = sp.csr_matrix(
        (np.tile([1.0, 1.0, -1.0], len(a)), sides.ravel(), 3 * np.arange(len(a) + 1))
    )
    matrix = (scale @ form(lambda u, v, _: div(u) * div(v) + dot(u, v), basis) @ scale).tocsr()
    rhs = scale @ load(lambda v, w: np.sin(3 * w.x[1]) * v[0] + w.x[2] * v[2], basis)
    order = banded_order(matrix, random)
    return System(
        matrix[order][:, order],
        rhs[order],
        extras={
            "gradient.mtx": discrete_gradient(mesh),
            "curl.mtx": circulation[order],
            "coordinates.mtx": mesh.p.T,
        },
    )
