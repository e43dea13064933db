#!/usr/bin/env python3
"""Writes one of the sparse systems that applications bring to a solver, as PETSc binary files.

    corpus.py NAME SIZE FOLDER [--seed N]

FOLDER gets system.bin (A, then b) and, where the problem has them, system.bin.info (the block
size), pmat.bin (a matrix to build the preconditioner from), null_space.bin and near_null_space.bin
(one vector after another). docs/performance.md describes some. It needs NumPy and SciPy.
"""

import math

import numpy as np
import scipy.ndimage
import scipy.sparse as sp
import scipy.special

from systems.assembly import from_cells, interleave, kuhn_paths, rigid_motions
from systems.command_line import Catalogue, main
from systems.system import Array, Matrix, Random, System

# Lagrange elements on simplices


def quadrature(dimension: int) -> tuple[Array, Array]:
    """Barycentric points and weights that sum to 1, exact to degree 5."""
    points, weights = np.ones((1, 1)), np.ones(1)
    for k in range(dimension):
        t, w = scipy.special.roots_jacobi(3, k, 0)
        t = (t + 1) / 2
        points = np.vstack([np.c_[points * (1 - s), np.full(len(points), s)] for s in t])
        weights = np.concatenate([weights * v for v in w])
    return points, weights / weights.sum()


class Mesh:
    """A box cut into Kuhn simplices. Inner vertices move at random by up to `jitter` of a cell."""

    def __init__(
        self,
        cells: tuple[int, ...],
        lengths: tuple[float, ...],
        random: Random,
        jitter: float = 0.1,
        grading: float = 1.0,
    ):
        self.cells, self.dimension = np.array(cells), len(cells)
        corners = np.indices(cells, dtype=np.int32).reshape(self.dimension, -1).T
        self.lattice = np.concatenate([corners[:, None] + path for path in kuhn_paths(len(cells))])
        grid = np.indices(self.cells + 1).reshape(self.dimension, -1).T
        inner = ((grid > 0) & (grid < self.cells)).all(axis=1, keepdims=True)
        points = (
            (grid + inner * random.uniform(-jitter, jitter, grid.shape)) / self.cells
        ) ** grading
        self.corners = (points * lengths)[
            np.ravel_multi_index(tuple(self.lattice.T), self.cells + 1).T
        ]
        edges = self.corners[:, 1:] - self.corners[:, :1]
        self.volumes = np.abs(np.linalg.det(edges)) / math.factorial(self.dimension)
        inverse = np.linalg.inv(edges).transpose(0, 2, 1)
        self.gradients = np.concatenate([-inverse.sum(axis=1, keepdims=True), inverse], axis=1)


class Space:
    """Continuous polynomials of degree 1 or 2. The nodes form a grid, and are numbered as one."""

    def __init__(self, mesh: Mesh, degree: int):
        self.mesh, count = mesh, mesh.dimension + 1
        pairs = [(a, b) for a in range(count) for b in range(a, count) if degree == 2 or a == b]
        first, second = (list(side) for side in zip(*pairs, strict=True))
        shape = degree * mesh.cells + 1
        lattice = (mesh.lattice[:, first] + mesh.lattice[:, second]) * degree // 2
        self.nodes = np.ravel_multi_index(tuple(lattice.T), shape).T.astype(np.int32)
        self.size = int(shape.prod())
        self.points = np.empty((self.size, mesh.dimension))
        self.points[self.nodes] = (mesh.corners[:, first] + mesh.corners[:, second]) / 2
        grid = np.indices(shape).reshape(mesh.dimension, -1)
        self.low, self.high = grid == 0, grid == shape[:, None] - 1
        self.wall = (self.low | self.high).any(axis=0)

        at, self.weights = quadrature(mesh.dimension)
        self.values = np.empty((len(at), len(pairs)))
        self.slopes = np.zeros((len(at), len(pairs), count))  # by barycentric coordinate
        for i, (a, b) in enumerate(pairs):
            if degree == 1:
                self.values[:, i], self.slopes[:, i, a] = at[:, a], 1
            elif a == b:
                self.values[:, i], self.slopes[:, i, a] = (
                    at[:, a] * (2 * at[:, a] - 1),
                    4 * at[:, a] - 1,
                )
            else:
                self.values[:, i] = 4 * at[:, a] * at[:, b]
                self.slopes[:, i, a], self.slopes[:, i, b] = 4 * at[:, b], 4 * at[:, a]

    def assemble(self, by_cell: Array, reference: Array, tests: "Space | None" = None) -> Matrix:
        """Sums volume × by_cell[c, …] × reference[…, i, j] over the cells."""
        scaled = by_cell.reshape(len(self.nodes), -1) * self.mesh.volumes[:, None]
        values = scaled @ reference.reshape(scaled.shape[1], -1)
        return from_cells(values, (tests or self).nodes, self.nodes)

    def diffusion(self, tensor: Array) -> Matrix:
        """∫ ∇v · tensor ∇u, for one tensor or one a cell."""
        g = self.mesh.gradients
        reference = np.einsum("q,qia,qjb->abij", self.weights, self.slopes, self.slopes)
        return self.assemble(g @ tensor @ g.transpose(0, 2, 1), reference)

    def derivative(self, direction: Array, tests: "Space | None" = None) -> Matrix:
        """∫ v direction · ∇u, for one direction or one a cell."""
        reference = np.einsum("q,qi,qjb->bij", self.weights, (tests or self).values, self.slopes)
        return self.assemble(self.mesh.gradients @ direction[..., None], reference, tests)

    def mass(self) -> Matrix:
        reference = np.einsum("q,qi,qj->ij", self.weights, self.values, self.values)
        return self.assemble(np.ones(len(self.nodes)), reference)

    def load(self) -> Array:
        by_node = self.mesh.volumes[:, None] * (self.weights @ self.values)
        return np.bincount(self.nodes.ravel(), by_node.ravel(), self.size)


def vortex(mesh: Mesh) -> Array:
    """The recirculating wind of the double-glazing problem, at each cell's centre."""
    x, y = 2 * mesh.corners.mean(axis=1).T - 1
    return np.column_stack([2 * y * (1 - x**2), -2 * x * (1 - y**2)])


def clamped_at_walls(space: Space, matrix: Matrix) -> System:
    free = ~space.wall
    return System(matrix[free][:, free], space.load()[free])


def poisson_p2(n: int, random: Random) -> System:
    space = Space(Mesh((n, n, n), (1, 1, 1), random, grading=1.5), 2)
    return clamped_at_walls(space, space.diffusion(np.eye(3)))


def anisotropy(n: int, random: Random) -> System:
    space = Space(Mesh((n, n), (1, 1), random), 1)
    strong = np.array([math.cos(math.pi / 6), -math.sin(math.pi / 6)])
    return clamped_at_walls(space, space.diffusion(np.outer(strong, strong) + 1e-4 * np.eye(2)))


def elasticity(space: Space, young: float, poisson: float) -> System:
    """A solid under its own weight, clamped at x = 0."""
    shear, lame = young / (2 + 2 * poisson), young * poisson / ((1 + poisson) * (1 - 2 * poisson))
    axes = np.eye(3)
    blocks = [
        [
            space.diffusion(lame * np.outer(p, q) + shear * (np.outer(q, p) + (p @ q) * axes))
            for q in axes
        ]
        for p in axes
    ]
    free = np.repeat(~space.low[0], 3)
    return System(
        interleave(blocks)[free][:, free],
        np.outer(space.load(), -axes[2]).ravel()[free],
        3,
        near_null_space=[mode[free] for mode in rigid_motions(space.points)],
    )


def beam(n: int, random: Random) -> System:
    return elasticity(Space(Mesh((10 * n, n, n), (10, 1, 1), random), 1), 2.1e11, 0.3)


def rubber(n: int, random: Random) -> System:
    return elasticity(Space(Mesh((n, n, n), (1, 1, 1), random), 2), 1e7, 0.499)


def supg(n: int, random: Random) -> System:
    space, diffusivity = Space(Mesh((n, n), (1, 1), random), 1), 1e-4
    wind = vortex(space.mesh)
    speed = np.linalg.norm(wind, axis=1) + 1e-30
    tau = np.maximum(0, 1 / (2 * n * speed) - diffusivity / speed**2)
    streamline = tau[:, None, None] * wind[:, :, None] * wind[:, None, :]
    matrix = space.diffusion(diffusivity * np.eye(2) + streamline) + space.derivative(wind)
    return System(
        (sp.diags(1.0 * ~space.wall) @ matrix + sp.diags(1.0 * space.wall)).tocsr(),
        1.0 * space.high[0],
    )


def lid_driven(mesh: Mesh, viscosity: float, wind: Array | None) -> System:
    """Taylor-Hood: the velocities, interleaved, then the pressures, whose block is empty."""
    velocity, pressure, d = Space(mesh, 2), Space(mesh, 1), mesh.dimension
    scalar = velocity.diffusion(viscosity * np.eye(d))
    if wind is not None:
        scalar += velocity.derivative(wind)
    momentum = sp.kron(scalar, sp.identity(d), format="csr")
    divergence: Matrix = -sum(
        sp.kron(velocity.derivative(axis, pressure), axis[None], format="csr") for axis in np.eye(d)
    )
    lid = velocity.high[-1] & ~(velocity.low[:-1] | velocity.high[:-1]).any(axis=0)
    moving, free = np.outer(lid, np.eye(d)[0]).ravel(), np.repeat(~velocity.wall, d)
    f, b = momentum[free][:, free], divergence[:, free]
    continuity = -divergence @ moving
    return System(
        sp.bmat([[f, b.T], [b, None]], format="csr"),
        np.r_[-(momentum @ moving)[free], continuity - continuity.mean()],
        pmat=sp.bmat([[f, b.T], [b, -pressure.mass() / viscosity]], format="csr"),
        null_space=[np.r_[np.zeros(f.shape[0]), np.ones(pressure.size)]],
    )


def stokes(n: int, random: Random) -> System:
    return lid_driven(Mesh((n, n, n), (1, 1, 1), random), 1.0, None)


def oseen(n: int, random: Random) -> System:
    mesh = Mesh((n, n), (1, 1), random)
    return lid_driven(mesh, 1 / 100, vortex(mesh))


def helmholtz(n: int, random: Random) -> System:
    space, k = Space(Mesh((n, n), (1, 1), random), 1), 2 * math.pi * n / 15
    mass = space.mass()
    matrix = space.diffusion(np.eye(2)) - k**2 * mass - 1j * k / n * sp.diags(1.0 * space.wall)
    source = np.zeros(space.size, complex)
    source[np.linalg.norm(space.points - (0.5, 0.25), axis=1).argmin()] = 1
    return System(matrix.tocsr(), source, pmat=(matrix - 0.5j * k**2 * mass).tocsr())


# Finite volumes and graphs


def laplacian(first: Array, second: Array, weights: Array, size: int) -> Matrix:
    links = sp.csr_matrix((weights, (first, second)), (size, size))
    links += links.T
    return (sp.diags(np.asarray(links.sum(axis=1)).ravel()) - links).tocsr()


class Rock:
    """n × 2n × n cells of 20 × 10 × 2, layered permeability over eight decades, five wells."""

    def __init__(self, n: int, random: Random):
        shape, widths = (n, 2 * n, n), np.array([2.0, 10.0, 20.0])  # z, y, x
        noise = scipy.ndimage.gaussian_filter(random.standard_normal(shape), (0.6, 4, 2))
        permeability = 10 ** np.clip(1.5 * noise / noise.std(), -4, 4).ravel()
        cells = np.arange(permeability.size).reshape(shape)
        sides = [
            (np.delete(cells, -1, axis).ravel(), np.delete(cells, 0, axis).ravel())
            for axis in range(3)
        ]
        self.size, self.distance = (
            cells.size,
            np.hypot(*(np.indices(shape)[1:].reshape(2, -1).T / (2 * n, n) - 0.5).T),
        )
        self.first, self.second = (np.concatenate(side) for side in zip(*sides, strict=True))
        self.transmissibility = np.concatenate(
            [
                ratio * widths.prod() / width**2 * 2 / (1 / permeability[a] + 1 / permeability[b])
                for (a, b), width, ratio in zip(sides, widths, (0.1, 1, 1), strict=True)
            ]
        )
        self.well_index, self.well_pressure = np.zeros(self.size), np.zeros(self.size)
        for y, x, pressure in (
            (0, 0, 270),
            (0, -1, 270),
            (-1, 0, 270),
            (-1, -1, 270),
            (n, n // 2, 690),
        ):
            self.well_index[cells[:, y, x]] = 4 * permeability[cells[:, y, x]]
            self.well_pressure[cells[:, y, x]] = pressure


def reservoir(n: int, random: Random) -> System:
    rock = Rock(n, random)
    matrix = laplacian(rock.first, rock.second, rock.transmissibility, rock.size) + sp.diags(
        rock.well_index
    )
    return System(matrix.tocsr(), rock.well_index * rock.well_pressure)


def two_phase(n: int, random: Random) -> System:
    """An implicit oil-water Jacobian. Rows: oil, water. Columns: pressure, water saturation."""
    rock, storage, compressibility = Rock(n, random), 80 / 10, 1e-4  # pore volume over time step
    pressure = 690 - 600 * rock.distance + 0.01 * random.standard_normal(rock.size)
    water = 0.05 + 0.85 / (1 + np.exp((rock.distance - 0.3) * 30))
    drop = pressure[rock.first] - pressure[rock.second]
    upwind = np.where(drop > 0, rock.first, rock.second)
    faces = np.arange(len(drop))
    leaving = sp.csr_matrix(
        (np.repeat([1.0, -1.0], len(drop)), (np.r_[rock.first, rock.second], np.r_[faces, faces]))
    )
    blocks, residuals = [], []
    for saturation, sign, viscosity in ((1 - water, -1, 3.0), (water, 1, 0.3)):
        mobility, slope = saturation**2 / viscosity, sign * 2 * saturation / viscosity
        conductance = rock.transmissibility * mobility[upwind]
        by_pressure = laplacian(rock.first, rock.second, conductance, rock.size) + sp.diags(
            storage * compressibility * saturation + rock.well_index * mobility
        )
        by_water = leaving @ sp.csr_matrix(
            (rock.transmissibility * drop * slope[upwind], (faces, upwind)), (len(drop), rock.size)
        ) + sign * storage * sp.identity(rock.size)
        blocks.append([by_pressure, by_water])
        residuals.append(
            leaving @ (conductance * drop)
            + rock.well_index * mobility * (pressure - rock.well_pressure)
        )
    return System(
        sp.bsr_matrix(interleave(blocks), blocksize=(2, 2)).tocsr(),
        -np.array(residuals).T.ravel(),
        2,
    )


def graph(n: int, random: Random) -> System:
    """A random tree, which connects it, and 4n links whose ends follow a power law."""
    tree = np.arange(1, n)
    first = np.r_[tree, (n * random.random(4 * n) ** 3).astype(int)]
    second = np.r_[
        (tree * random.random(n - 1)).astype(int), (n * random.random(4 * n) ** 3).astype(int)
    ]
    apart, rhs = first != second, random.standard_normal(n)
    weights = 10 ** random.uniform(-3, 3, apart.sum())
    return System(
        laplacian(first[apart], second[apart], weights, n),
        rhs - rhs.mean(),
        null_space=[np.ones(n)],
    )


SYSTEMS: Catalogue = {
    make.__name__: make
    for make in (
        poisson_p2,
        anisotropy,
        reservoir,
        graph,
        beam,
        rubber,
        supg,
        stokes,
        oseen,
        two_phase,
        helmholtz,
    )
}

if __name__ == "__main__":
    main(SYSTEMS, __doc__, "cells along the shortest side; for the graph, its nodes")
