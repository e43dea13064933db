"""The lid-driven cavity, with the lid at the top of the last axis."""

import math
from functools import cache, partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import skfem as fem
from scipy.interpolate import RegularGridInterpolator
from skfem.helpers import dot, grad

from systems.elements.forms import for_each_axis, form, laplacian, with_identity_rows
from systems.elements.meshes import cube, free_nodes
from systems.system import Array, Matrix, Random, System


def lid(points: Array) -> Array:
    """The walls' velocity, with a row for each node. The speed falls to 0 at the lid's rim."""
    speed = np.isclose(points[-1], 1) * np.prod(1 - (2 * points[:-1] - 1) ** 8, axis=0)
    return np.outer(speed, np.eye(len(points))[0])


class Linearisation:
    """At the velocity `state`, with the pressure last. Equal orders get frozen SUPG and PSPG."""

    def __init__(self, velocity: fem.Basis, pressure: fem.Basis, state: Array, viscosity: float):
        self.velocity, self.pressure, self.viscosity = velocity, pressure, viscosity
        self.d, self.stabilised = state.shape[1], velocity.N == pressure.N
        self.components = [velocity.interpolate(component) for component in state.T]
        self.wind = np.array(self.components)
        h = (math.factorial(self.d) * velocity.dx.sum(axis=1, keepdims=True)) ** (1 / self.d)
        rate = np.sqrt(4 * dot(self.wind, self.wind) / h**2 + (12 * viscosity / h**2) ** 2)
        self.tau = self.stabilised / rate
        self.blocks = self.picard_blocks()

    def along(self, u: fem.DiscreteField) -> Any:
        return dot(self.wind, grad(u))

    def upwinded(self, v: fem.DiscreteField) -> Any:
        return v + self.tau * self.along(v) if self.stabilised else v

    def momentum(self, u: fem.DiscreteField, v: fem.DiscreteField, _: Any) -> Any:
        return self.viscosity * dot(grad(u), grad(v)) + self.along(u) * self.upwinded(v)

    def pressure_gradient(self, i: int) -> Matrix:
        return form(
            lambda p, v, _: self.tau * grad(p)[i] * self.along(v) - p * grad(v)[i],
            self.pressure,
            self.velocity,
        )

    def continuity(self, j: int) -> Matrix:
        return form(
            lambda u, q, _: grad(u)[j] * q + self.tau * self.along(u) * grad(q)[j],
            self.velocity,
            self.pressure,
        )

    def picard_blocks(self) -> list[list[Matrix]]:
        d, scalar, size = self.d, form(self.momentum, self.velocity), self.pressure.N
        corner = (
            laplacian(self.pressure, self.tau) if self.stabilised else sp.csr_matrix((size, size))
        )
        gradients, empty = for_each_axis(self.pressure_gradient, d), sp.csr_matrix(scalar.shape)
        blocks = [
            [scalar if i == j else empty for j in range(d)] + [gradients[i]] for i in range(d)
        ]
        return [*blocks, [*for_each_axis(self.continuity, d), corner]]

    def add_newton_term(self, i: int, j: int) -> None:
        slope = grad(self.components[i])[j]
        self.blocks[i][j] = self.blocks[i][j] + form(
            lambda u, v, _: slope * u * self.upwinded(v), self.velocity
        )
        if self.stabilised:
            self.blocks[-1][j] += form(
                lambda u, q, _: self.tau * slope * u * grad(q)[i], self.velocity, self.pressure
            )

    def add_newton_terms(self) -> None:
        for i in range(self.d):
            for_each_axis(partial(self.add_newton_term, i), self.d)

    def matrix(self) -> Matrix:
        return sp.bmat(self.blocks, format="csr")


@cache
def coarse_flow(d: int, viscosity: float) -> RegularGridInterpolator:
    """The velocity after ten Picard steps on a coarse grid."""
    axes = [(1 - np.cos(np.linspace(0, math.pi, 49 if d == 2 else 11))) / 2] * d
    mesh = (fem.MeshTri if d == 2 else fem.MeshTet).init_tensor(*axes)
    basis = fem.Basis(mesh, mesh.elem(), intorder=2)
    fixed = np.r_[(mesh.boundary_nodes() + basis.N * np.arange(d)[:, None]).ravel(), d * basis.N]
    x = np.r_[lid(mesh.p).T.ravel(), np.zeros(basis.N)]
    for _ in range(10):
        matrix = Linearisation(basis, basis, x.reshape(d + 1, -1)[:d].T, viscosity).matrix()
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
    flow = Linearisation(velocity, pressure, state, viscosity)
    rhs = -(flow.matrix() @ np.r_[state.T.ravel(), np.zeros(pressure.N)])
    flow.add_newton_terms()
    matrix, starts = flow.matrix(), velocity.N * np.arange(d + 1)
    if stabilised:
        fixed = (walls[:, None] + starts[:d]).ravel()
        matrix, rhs[fixed] = with_identity_rows(matrix, fixed), 0
        rows = (np.arange(velocity.N)[:, None] + starts).ravel()
    else:
        nodes = free_nodes(flow.blocks[0][0], walls, random)
        rows = np.r_[(nodes[:, None] + starts[:d]).ravel(), starts[d] + np.arange(pressure.N)]
    is_pressure, rhs = rows >= starts[d], rhs[rows]
    rhs[is_pressure] -= rhs[is_pressure].mean()
    return System(
        matrix[rows][:, rows],
        rhs,
        d + 1 if stabilised else 1,
        null_space=[1.0 * is_pressure],
        fields=1 * is_pressure,
    )
