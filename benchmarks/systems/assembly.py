"""The steps of assembly that both generators take."""

import itertools

import numpy as np
import scipy.sparse as sp

from systems.system import Array, Matrix


def kuhn_paths(dimension: int) -> list[Array]:
    """The corners of each of the simplices that fill the unit cube, from (0, …) to (1, …)."""
    steps = np.eye(dimension, dtype=np.int32)
    return [
        np.cumsum(np.vstack([0 * steps[0], steps[list(order)]]), axis=0, dtype=np.int32)
        for order in itertools.permutations(range(dimension))
    ]


def from_cells(local: Array, rows: Array, columns: Array | None = None) -> Matrix:
    """Sums the matrices local[c] into rows[c] and columns[c], which are rows[c] by default."""
    columns = rows if columns is None else columns
    places = np.repeat(rows, columns.shape[1], axis=1), np.tile(columns, rows.shape[1])
    return sp.csr_matrix((local.ravel(), (places[0].ravel(), places[1].ravel())))


def interleave(blocks: list[list[Matrix]]) -> Matrix:
    order = np.arange(len(blocks) * blocks[0][0].shape[0]).reshape(len(blocks), -1).T.ravel()
    return sp.bmat(blocks, format="csr")[order][:, order]


def rigid_motions(points: Array) -> list[Array]:
    translations = [np.tile(axis, len(points)) for axis in np.eye(3)]
    return translations + [np.cross(axis, points).ravel() for axis in np.eye(3)]
