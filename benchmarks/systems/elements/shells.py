"""Thin structures: a plate and a shell."""

import math

import numpy as np
import skfem as fem
from skfem.helpers import dd, ddot, trace

from systems.assembly import from_cells
from systems.elements.forms import form, load
from systems.elements.meshes import cube, free_nodes, rows_of
from systems.system import Array, Random, System


def plate(n: int, random: Random) -> System:
    """A clamped Kirchhoff plate in Morley's elements: deflections, and slopes across edges."""
    basis = fem.Basis(cube(n, random, 2), fem.ElementTriMorley(), intorder=2)
    matrix = form(
        lambda u, v, _: 0.7 * ddot(dd(u), dd(v)) + 0.3 * trace(dd(u)) * trace(dd(v)), basis
    )
    free = free_nodes(matrix, basis.get_dofs().all(), random)
    return System(matrix[free][:, free], load(lambda v, _: v, basis)[free])


def shell(n: int, random: Random) -> System:
    """The Scordelis-Lo roof with clamped ends, and six unknowns a node.

    The elements are flat Mindlin triangles with stabilised shear.
    """
    mesh, thickness, young, poisson = cube(n, random, 2), 0.25, 4.32e8, 0.3
    angle = math.radians(80) * (mesh.p[1] - 0.5)
    points = np.c_[50 * mesh.p[0], 25 * np.sin(angle), 25 * np.cos(angle)]
    sides = points[mesh.t.T[:, 1:]] - points[mesh.t.T[:, :1]]
    normal = np.cross(sides[:, 0], sides[:, 1])
    area = np.linalg.norm(normal, axis=1) / 2
    normal /= 2 * area[:, None]
    first = sides[:, 0] / np.linalg.norm(sides[:, 0], axis=1, keepdims=True)
    second = np.cross(normal, first)
    slopes = np.linalg.inv(sides @ np.stack([first, second], axis=2))
    dx, dy = np.concatenate([-slopes.sum(axis=2, keepdims=True), slopes], axis=2).transpose(1, 0, 2)

    def strain(by_node: Array, axis: Array, rotation: bool = False) -> Array:
        direction = np.roll(np.c_[axis, 0 * axis], 3 * rotation, axis=1)
        return np.reshape(by_node[:, :, None] * direction[:, None], (-1, 18))

    def energy(modulus: Array | float, value: Array) -> Array:
        return np.asarray((modulus * area)[:, None, None] * value[:, :, None] * value[:, None, :])

    def plane_stress(modulus: float, u: Array, v: Array, rotation: bool) -> Array:
        xx, yy = strain(dx, u, rotation), strain(dy, v, rotation)
        xy = strain(dy, u, rotation) + strain(dx, v, rotation)
        bulk, shear = modulus / (2 - 2 * poisson), modulus / (2 + 2 * poisson)
        return np.asarray(energy(bulk, xx + yy) + energy(shear, xx - yy) + energy(shear, xy))

    mean, shear = np.full_like(dx, 1 / 3), young * thickness / (2 + 2 * poisson)
    relaxed = 5 / 6 * shear * thickness**2 / (thickness**2 + 0.4 * area)
    local = plane_stress(young * thickness, first, second, False)
    local += plane_stress(young * thickness**3 / 12, second, -first, True)
    local += energy(relaxed, strain(dx, normal) + strain(mean, second, True))
    local += energy(relaxed, strain(dy, normal) - strain(mean, first, True))
    spin = (strain(dx, second) - strain(dy, first)) / 2
    for corner in np.eye(3):
        local += energy(1e-3 * shear, strain(0 * dx + corner, normal, True) - spin)
    matrix = from_cells(local, rows_of(mesh.t.T.ravel(), 6).reshape(-1, 18))
    rhs = np.outer(np.bincount(mesh.t.ravel(), np.tile(area / 3, 3)), [0, 0, -90, 0, 0, 0]).ravel()
    nodes = np.flatnonzero(abs(mesh.p[0] - 0.5) < 0.5 - 1e-9)
    modes = [np.tile(np.r_[axis, 0, 0, 0], len(nodes)) for axis in np.eye(3)]
    for axis in np.eye(3):
        modes.append(np.c_[np.cross(axis, points[nodes]), np.tile(axis, (len(nodes), 1))].ravel())
    rows = rows_of(nodes, 6)
    return System(
        matrix[rows][:, rows],
        rhs[rows],
        6,
        near_null_space=modes,
        extras={"coordinates.mtx": points[nodes]},
    )
