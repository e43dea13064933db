"""Poisson's equation and its kin: high orders, waves, heat and optimal control."""

import itertools
import math
from typing import Any

import numpy as np
import scipy.sparse as sp
import skfem as fem
from skfem.helpers import dot, grad, jump

from systems.assembly import from_cells
from systems.elements.forms import laplacian, load, mass, physics, smooth_noise
from systems.elements.meshes import banded_order, box, centres, cube, free_nodes, numbered
from systems.system import Array, Matrix, Random, System


def interior_penalty(n: int, random: Random, degree: int) -> System:
    """Poisson's equation in symmetric interior-penalty DG. Each cell's unknowns are consecutive."""
    mesh = cube(n, random)
    element = fem.ElementDG(fem.ElementTetP1() if degree == 1 else fem.ElementTetP2())
    basis = fem.Basis(mesh, element, intorder=2)
    volumes = basis.dx.sum(axis=1)

    def faces(sides: list[fem.FacetBasis]) -> Matrix:
        areas = sides[0].dx.sum(axis=1)
        height = 3 * np.min([volumes[side.tind] for side in sides], axis=0) / areas
        penalty, share = 8 * degree * (degree + 1) / len(sides) / height[:, None], 1 / len(sides)

        def integrand(u: fem.DiscreteField, v: fem.DiscreteField, w: Any) -> Any:
            du, dv = jump(w, u, v)
            return penalty * du * dv - share * (dot(grad(u), w.n) * dv + dot(grad(v), w.n) * du)

        return fem.asm(fem.BilinearForm(integrand), sides, sides)

    walls = [fem.FacetBasis(mesh, element, intorder=2 * degree)]
    inner = [fem.InteriorFacetBasis(mesh, element, side=k, intorder=2 * degree) for k in (0, 1)]
    matrix = laplacian(basis) + faces(walls) + faces(inner)
    return System(matrix.tocsr(), load(lambda v, _: v, basis))


def high_order(n: int, random: Random, degree: int) -> System:
    """Poisson's equation in Lagrange tetrahedra, which scikit-fem has only up to degree 2."""
    mesh = cube(n, random, grading=0.5)
    linear = fem.Basis(mesh, fem.ElementTetP1(), intorder=1)
    # Each node is the mean of `degree` corners.
    corners = np.array(list(itertools.combinations_with_replacement(range(4), degree)))
    powers = np.array([np.bincount(node, minlength=4) for node in corners])
    at, weights = fem.quadrature.get_quadrature(fem.ElementTetP1(), 2 * degree - 2)
    at = np.vstack([1 - at.sum(axis=0), at])
    factors = [
        np.poly1d(np.atleast_1d(np.poly(np.arange(m) / degree)) * degree**m / math.factorial(m))
        for m in range(degree + 1)
    ]
    values, slopes = (
        np.array(
            [[factors[m].deriv(order)(x) for m, x in zip(node, at, strict=True)] for node in powers]
        )
        for order in (0, 1)
    )
    slopes = np.stack([slopes[:, a] * np.delete(values, a, axis=1).prod(axis=1) for a in range(4)])
    gradients = np.stack([grad(function[0])[:, :, 0].T for function in linear.basis], axis=1)
    metric = 6 * linear.dx.sum(axis=1)[:, None, None] * gradients @ gradients.transpose(0, 2, 1)
    reference = np.einsum("q,aiq,bjq->abij", weights, slopes, slopes)
    keys, nodes = np.unique(
        np.sort(mesh.t.T[:, corners]).reshape(-1, degree), axis=0, return_inverse=True
    )
    nodes = nodes.reshape(-1, len(corners)).astype(np.int32)
    matrix = from_cells(metric.reshape(-1, 16) @ reference.reshape(16, -1), nodes)
    rhs = np.bincount(
        nodes.ravel(), np.outer(6 * linear.dx.sum(axis=1), values.prod(axis=1) @ weights).ravel()
    )
    walls = np.isclose(abs(mesh.p[:, keys].mean(axis=2) - 0.5), 0.5).any(axis=0)
    free = free_nodes(matrix, np.flatnonzero(walls), random)
    return System(matrix[free][:, free], rhs[free])


def helmholtz(n: int, random: Random) -> System:
    """Quadratic elements at ten nodes a wavelength, with absorbing walls.

    pmat.bin is the shifted Laplacian.
    """
    basis, k = fem.Basis(cube(n, random), fem.ElementTetP2(), intorder=4), 2 * math.pi * n / 5
    inertia = k**2 * mass(basis)
    matrix = laplacian(basis) - inertia - 1j * k * mass(basis.boundary(intorder=4))

    def pulse(x: Array) -> Any:
        return np.exp(-(n**2) * ((x[0] - 0.3) ** 2 + (x[1] - 0.4) ** 2 + (x[2] - 0.5) ** 2))

    source = load(lambda v, w: v * pulse(w.x), basis)
    order = banded_order(matrix, random)
    return System(
        matrix[order][:, order], source[order], pmat=(matrix - 0.5j * inertia)[order][:, order]
    )


def heat(n: int, random: Random) -> System:
    """A backward Euler step of 0.1 s, in a 10 cm cube of copper fins and plastic.

    mass.bin is the heat capacity over the step.
    """
    basis = fem.Basis(
        box((n, n, n), (0.1, 0.1, 0.1), random, grading=0.5), fem.ElementTetP1(), intorder=2
    )
    x = 10 * centres(basis.mesh)
    copper = (x[2] < 0.2) | (x[0] % 0.25 < 0.1)
    capacity = mass(basis, np.where(copper, 3.4e6, 1.5e6) / 0.1)
    matrix = (
        capacity
        + laplacian(basis, np.where(copper, 400, 0.3))
        + 50 * mass(basis.boundary(intorder=2))
    )
    chip = (np.hypot(x[0] - 0.5, x[1] - 0.5) < 0.2) & (x[2] < 0.1)
    return System(
        matrix,
        load(lambda v, _: 1e7 * chip * v, basis),
        extras={"mass.bin": capacity, "coordinates.mtx": basis.mesh.p.T},
    )


def kkt(n: int, random: Random) -> System:
    """A late interior-point step in the control of Poisson's equation.

    The fields are states, bounded controls and multipliers.
    """
    target, basis = physics(random), fem.Basis(cube(n, random), fem.ElementTetP1(), intorder=2)
    free = basis.mesh.interior_nodes()
    k, m = laplacian(basis)[free][:, free], mass(basis)[free][:, free]
    wanted = smooth_noise(basis.mesh.p[:, free], 0.5, target)
    # The barrier's weight is a bound's multiplier over its slack.
    barrier = sp.diags(m.diagonal() * 10 ** (8 * np.tanh(5 * (abs(wanted) - 0.8)) - 2))
    return System(
        sp.bmat([[m, None, k], [None, 1e-4 * m + barrier, -m], [k, -m, None]], format="csr"),
        np.r_[m @ wanted, 1e-3 * m @ np.sign(wanted), np.zeros(len(free))],
        fields=numbered(*[len(free)] * 3),
    )
