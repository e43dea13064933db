"""Irregular meshes of simplices, and the numbering of their unknowns."""

import math
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
import skfem as fem
from scipy.sparse.csgraph import reverse_cuthill_mckee

from systems.assembly import kuhn_paths
from systems.system import Array, Matrix, Random


def banded_order(graph: Matrix, random: Random) -> Array:
    shuffle = random.permutation(graph.shape[0])
    order: Array = reverse_cuthill_mckee(graph[shuffle][:, shuffle], symmetric_mode=True)
    return np.take(shuffle, order)


def mesh_of(points: Array, cells: Array, random: Random) -> fem.Mesh:
    """Drops the unused points, and renumbers the others. Both arrays have a row for each item."""
    used, cells = np.unique(cells, return_inverse=True)
    cells = cells.reshape(-1, points.shape[1] + 1)
    incidence = sp.csr_matrix(
        (np.ones(cells.size), cells.ravel(), np.arange(0, cells.size + 1, cells.shape[1]))
    )
    order = banded_order((incidence.T @ incidence).tocsr(), random)
    cells = np.sort(np.argsort(order)[cells], axis=1)
    kind = fem.MeshTet if points.shape[1] == 3 else fem.MeshTri
    return kind(
        points[used][order].T.copy(), cells[np.argsort(cells[:, 0], kind="stable")].T.copy()
    )


def box(
    counts: tuple[int, ...],
    lengths: tuple[float, ...],
    random: Random,
    jitter: float = 0.15,
    grading: float = 0.0,
    keep: Callable[[Array], Array] | None = None,
) -> fem.Mesh:
    """Kuhn simplices, with each slab of cells mirrored at random.

    `grading`, below 1, refines towards the walls. `keep` picks cells by their centres.
    """
    d, shape = len(counts), np.array(counts) + 1
    corners = np.indices(counts).reshape(d, -1).T
    if keep is not None:
        corners = corners[keep(((corners + 0.5) / counts * lengths).T)]
    mirrored = np.stack(
        [random.integers(2, size=counts[k])[corners[:, k]] for k in range(d)], axis=1
    )
    lattice = np.concatenate(
        [corners[:, None] + (path ^ mirrored[:, None]) for path in kuhn_paths(d)]
    )
    grid = np.indices(shape).reshape(d, -1).T
    points = (
        grid + ((grid > 0) & (grid < counts)) * random.uniform(-jitter, jitter, grid.shape)
    ) / counts
    points -= grading * np.sin(2 * math.pi * points) / (2 * math.pi)
    return mesh_of(points * lengths, np.ravel_multi_index(tuple(lattice.T), shape).T, random)


def cube(n: int, random: Random, d: int = 3, grading: float = 0.0) -> fem.Mesh:
    return box((n,) * d, (1,) * d, random, grading=grading)


def part(n: int, random: Random) -> fem.Mesh:
    """An angle bracket, 4 x 2 x 3, whose legs are 0.5 thick, with a hole in the long one."""

    def is_steel(x: Array) -> Array:
        legs = (x[0] < 0.5) | (x[2] < 0.5)
        return np.asarray(legs & (np.hypot(x[0] - 2.75, x[1] - 1) > 0.5))

    return box((4 * n, 2 * n, 3 * n), (4, 2, 3), random, keep=is_steel)


def centres(mesh: fem.Mesh) -> Array:
    """The shape is (axes, cells, 1), so functions of the centres serve as weights in forms."""
    return np.expand_dims(mesh.p[:, mesh.t].mean(axis=1), -1)


def free_nodes(graph: Matrix, fixed: Array, random: Random) -> Array:
    order = banded_order(graph, random)
    return order[~np.isin(order, fixed)]


def rows_of(nodes: Array, block_size: int) -> Array:
    return np.ravel(block_size * nodes[:, None] + np.arange(block_size))


def numbered(*sizes: int) -> Array:
    return np.repeat(np.arange(len(sizes)), sizes)
