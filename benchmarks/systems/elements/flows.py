"""The lid-driven cavity, with the lid at the top of the last axis."""

import itertools
import math
from functools import cache
from typing import Any

import numpy as np
import scipy.sparse as sp
import skfem as fem
from scipy.interpolate import RegularGridInterpolator
from skfem.helpers import dot, grad

from systems.elements.forms import form, laplacian, mass, with_identity_rows
from systems.elements.meshes import cube, free_nodes
from systems.system import Array, Matrix, Random, System


def lid(points: Array) -> Array:
    """The walls' velocity, with a row for each node. The speed falls to 0 at the lid's rim."""
    speed = np.isclose(points[-1], 1) * np.prod(1 - (2 * points[:-1] - 1) ** 8, axis=0)
    return np.outer(speed, np.eye(len(points))[0])


def flow_blocks(
    velocity: fem.Basis, pressure: fem.Basis, state: Array, viscosity: float, newton: bool
) -> list[list[Matrix]]:
    """Linearised at `state`, with the pressure last. Equal orders get frozen SUPG and PSPG."""
    d, stabilised = state.shape[1], velocity.N == pressure.N
    components = [velocity.interpolate(component) for component in state.T]
    wind = np.array(components)
    h = (math.factorial(d) * velocity.dx.sum(axis=1, keepdims=True)) ** (1 / d)
    tau = stabilised / np.sqrt(4 * dot(wind, wind) / h**2 + (12 * viscosity / h**2) ** 2)

    def along(u: fem.DiscreteField) -> Any:
        return dot(wind, grad(u))

    def upwinded(v: fem.DiscreteField) -> Any:
        return v + tau * along(v) if stabilised else v

    def pressure_gradient(i: int) -> Matrix:
        return form(
            lambda p, v, _: tau * grad(p)[i] * along(v) - p * grad(v)[i], pressure, velocity
        )

    def continuity(j: int) -> Matrix:
        return form(
            lambda u, q, _: grad(u)[j] * q + tau * along(u) * grad(q)[j], velocity, pressure
        )

    def add_newton_terms(i: int, j: int) -> None:
        slope = grad(components[i])[j]
        blocks[i][j] += form(lambda u, v, _: slope * u * upwinded(v), velocity)
        if stabilised:
            blocks[d][j] += form(lambda u, q, _: tau * slope * u * grad(q)[i], velocity, pressure)

    scalar = form(
        lambda u, v, _: viscosity * dot(grad(u), grad(v)) + along(u) * upwinded(v), velocity
    )
    corner = laplacian(pressure, tau) if stabilised else sp.csr_matrix((pressure.N, pressure.N))
    blocks = [[(i == j) * scalar for j in range(d)] + [pressure_gradient(i)] for i in range(d)]
    blocks.append([*map(continuity, range(d)), corner])
    if newton:
        for i, j in itertools.product(range(d), repeat=2):
            add_newton_terms(i, j)
    return blocks


@cache
def coarse_flow(d: int, viscosity: float) -> RegularGridInterpolator:
    """The velocity after ten Picard steps on a coarse grid."""
    axes = [(1 - np.cos(np.linspace(0, math.pi, 49 if d == 2 else 11))) / 2] * d
    mesh = (fem.MeshTri if d == 2 else fem.MeshTet).init_tensor(*axes)
    basis = fem.Basis(mesh, mesh.elem(), intorder=2)
    fixed = np.r_[(mesh.boundary_nodes() + basis.N * np.arange(d)[:, None]).ravel(), d * basis.N]
    x = np.r_[lid(mesh.p).T.ravel(), np.zeros(basis.N)]
    for _ in range(10):
        matrix = sp.bmat(
            flow_blocks(basis, basis, x.reshape(d + 1, -1)[:d].T, viscosity, False), format="csr"
        )
        x = fem.solve(*fem.condense(matrix, 0 * x, x=x, D=fixed))
    values = x.reshape(d + 1, -1)[:d].T[np.lexsort(mesh.p[::-1])].reshape(*map(len, axes), d)
    return RegularGridInterpolator(axes, values, bounds_error=False, fill_value=None)


def cavity(n: int, random: Random, d: int, reynolds: float, stabilised: bool) -> System:
    """A Newton step from the solution on a coarse grid.

    Taylor-Hood has the free velocities, interleaved, then the pressures. Equal orders have
    each node's velocity and pressure together, and identity rows at the walls.
    """
    mesh, viscosity = cube(n, random, d, grading=0.5), 1 / reynolds
    quadratic = fem.ElementTriP2() if d == 2 else fem.ElementTetP2()
    velocity = fem.Basis(
        mesh, mesh.elem() if stabilised else quadratic, intorder=2 if stabilised else 4
    )
    pressure, walls = velocity.with_element(mesh.elem()), velocity.get_dofs().all()
    state = coarse_flow(d, viscosity)(velocity.doflocs.T)
    state[walls] = lid(velocity.doflocs)[walls]
    picard = sp.bmat(flow_blocks(velocity, pressure, state, viscosity, False), format="csr")
    rhs = -picard @ np.r_[state.T.ravel(), np.zeros(pressure.N)]
    blocks = flow_blocks(velocity, pressure, state, viscosity, True)
    matrix, starts, extras = sp.bmat(blocks, format="csr"), velocity.N * np.arange(d + 1), {}
    if stabilised:
        fixed = (walls[:, None] + starts[:d]).ravel()
        matrix, rhs[fixed] = with_identity_rows(matrix, fixed), 0
        rows = (np.arange(velocity.N)[:, None] + starts).ravel()
    else:
        nodes = free_nodes(blocks[0][0], walls, random)
        rows = np.r_[(nodes[:, None] + starts[:d]).ravel(), starts[d] + np.arange(pressure.N)]
        wind = np.array([velocity.interpolate(component) for component in state.T])
        extras = {
            "pressure_mass.bin": mass(pressure),
            "pressure_laplacian.bin": laplacian(pressure),
            "pressure_convection.bin": laplacian(pressure, viscosity)
            + form(lambda p, q, _: dot(wind, grad(p)) * q, pressure),
        }
    is_pressure, rhs = rows >= starts[d], rhs[rows]
    rhs[is_pressure] -= rhs[is_pressure].mean()
    return System(
        matrix[rows][:, rows],
        rhs,
        d + 1 if stabilised else 1,
        null_space=[1.0 * is_pressure],
        fields=1 * is_pressure,
        extras=extras,
    )
