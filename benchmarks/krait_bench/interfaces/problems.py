"""Problems of kinds that no rule of Krait's was tuned on, and the file that the drivers read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[Any]
Random = np.random.Generator
TOLERANCE = 1e-8

# The steps to half of a cell's neighbours, in the coordinates of its lattice.
SQUARES = [(1, 0), (0, 1)]
HEXAGONS = [*SQUARES, (1, 1)]
POLYHEDRA = [step for step in np.ndindex(2, 2, 2) if any(step)]  # truncated octahedra


@dataclass
class Problem:
    matrices: list[Any]
    """In CSR, with one pattern. All but the first are new values."""
    b: Array
    """A right-hand side in each row."""

    def write(self, path: Path) -> None:
        """Five sizes, the pattern, each set of values and each b, as int32 and float64."""
        first = self.matrices[0]
        sizes = *first.shape, first.nnz, len(self.b), len(self.matrices)
        with path.open("wb") as file:
            for integers in (sizes, first.indptr, first.indices):
                np.asarray(integers, "i4").tofile(file)
            for numbers in (*(matrix.data for matrix in self.matrices), self.b):
                numbers.tofile(file)

    @staticmethod
    def read(path: Path) -> "Problem":
        with path.open("rb") as file:
            rows, columns, entries, sides, value_sets = map(int, np.fromfile(file, "i4", 5))
            offsets, indices = np.fromfile(file, "i4", rows + 1), np.fromfile(file, "i4", entries)
            values = [np.fromfile(file, "f8", entries) for _ in range(value_sets)]
            b = np.fromfile(file, "f8").reshape(sides, rows)
        return Problem(
            [sparse.csr_matrix((v, indices, offsets), (rows, columns)) for v in values], b
        )

    def is_solved_by(self, x: Array, value_set: int) -> bool:
        """A fit's Aᵀr gets more room, since lsqr's test is relative to the norms of A and r."""
        matrix = self.matrices[value_set]
        for solution, b in zip(x, self.b, strict=True):
            residual, limit = b - matrix @ solution, 3 * TOLERANCE * np.linalg.norm(b)
            if matrix.shape[0] > matrix.shape[1]:
                residual, limit = residual @ matrix, 100 * TOLERANCE * np.linalg.norm(b @ matrix)
            if not np.linalg.norm(residual) <= limit:
                return False
        return True


def lattice(cells: float, axes: int, random: Random | None = None) -> Array:
    """The number of each cell, in order or at random."""
    side = round(cells ** (1 / axes))
    numbers = random.permutation(side**axes) if random else np.arange(side**axes)
    return numbers.astype("i4").reshape((side,) * axes)


def neighbours(cells: Array, steps: Sequence[Sequence[int]]) -> tuple[Array, Array]:
    """The cells on the two sides of each face."""
    before = [cells[tuple(slice(-k or None) for k in step)].ravel() for step in steps]
    after = [cells[tuple(slice(k, None) for k in step)].ravel() for step in steps]
    return np.concatenate(before), np.concatenate(after)


def differences(before: Array, after: Array, cells: int) -> Any:
    one = sparse.identity(cells, format="csr")
    return one[after] - one[before]


def links(before: Array, after: Array, forth: Array, back: Array, cells: int) -> Any:
    places = np.concatenate([after, before]), np.concatenate([before, after])
    return sparse.csr_matrix((np.concatenate([forth, back]), places), (cells, cells))


def balance(weights: Any, leaks: Array) -> Any:
    """Each cell loses what its links bring to the others, and what leaks from it."""
    return sparse.diags(np.ravel(weights.sum(axis=0)) + leaks, format="csr") - weights


def pressure(rows: int, random: Random) -> Problem:
    """Finite volumes on shuffled cells of 14 faces. The cells' mobilities change twice."""
    cells = lattice(rows, 3, random)
    before, after = neighbours(cells, POLYHEDRA)
    faces = random.lognormal(size=len(before))
    weights = links(before, after, faces, faces, cells.size)
    outlet = np.bincount(cells[0].ravel(), minlength=cells.size)
    matrices = [balance(weights, outlet)]
    for mobility in random.uniform(0.9, 1.1, (2, cells.size)):
        weights.data *= np.repeat(mobility, np.diff(weights.indptr)) * mobility[weights.indices]
        matrices.append(balance(weights, outlet))
    return Problem(matrices, random.normal(size=(1, cells.size)))


def transport(rows: int, random: Random) -> Problem:
    """Upwind finite volumes on shuffled hexagons, in a meandering stream."""
    cells = lattice(rows, 2, random)
    before, after = neighbours(cells, HEXAGONS)
    x, y = np.indices(cells.shape).reshape(2, -1)[:, np.argsort(cells.ravel())]
    turns = 4 * math.pi / len(cells)
    flux = (x[after] - x[before]) * (2 + np.sin(turns * y[before]))
    flux += (y[after] - y[before]) * 2 * np.cos(turns * x[before])
    weights = links(before, after, 0.3 + flux.clip(0), 0.3 - flux.clip(None, 0), cells.size)
    return Problem([balance(weights, 5.0 * (x == x.max()))], random.normal(size=(1, cells.size)))


def flow(rows: int, random: Random) -> Problem:
    """Stokes flow on a staggered grid, past 16 discs, through a square with one open side."""
    cells = lattice(rows / 2.6, 2)
    x, y = 4 * (np.indices(cells.shape) + 0.5) / len(cells)
    radii = random.uniform(0.1, 0.3, (4, 4))[x.astype(int), y.astype(int)]
    is_fluid = (np.hypot(x % 1 - 0.5, y % 1 - 0.5) > radii).ravel()
    has_pressure = is_fluid & (cells < cells[-1, 0]).ravel()
    viscous, gradients = [], []
    for step in SQUARES:
        before, after = neighbours(cells, [step])
        faces = np.arange(len(before)).reshape(np.subtract(cells.shape, step))
        first, second = neighbours(faces, SQUARES)
        ones, is_open = np.ones(len(first)), is_fluid[before] & is_fluid[after]
        laplacian = 4 * sparse.identity(faces.size) - links(first, second, ones, ones, faces.size)
        viscous.append(laplacian.tocsr()[is_open][:, is_open])
        gradients.append(differences(before[is_open], after[is_open], cells.size)[:, has_pressure])
    gradient = sparse.vstack(gradients)
    matrix = sparse.bmat([[sparse.block_diag(viscous), gradient], [gradient.T, None]], "csr")
    forces = random.normal(size=gradient.shape[0])
    return Problem([matrix.sorted_indices()], np.append(forces, np.zeros(gradient.shape[1]))[None])


def resistors(rows: int, random: Random, sides: int = 1) -> Problem:
    """A plane network over three decades of conductance, with one node in 500 on a pad."""
    cells = lattice(rows, 2)
    before, after = neighbours(cells, SQUARES)
    conductances = 10 ** random.uniform(-3, 0, len(before))
    weights = links(before, after, conductances, conductances, cells.size)
    pads = 1.0 * (random.permutation(cells.size) % 500 == 0)
    return Problem([balance(weights, pads)], random.normal(size=(sides, cells.size)))


def levelling(rows: int, random: Random) -> Problem:
    """A survey's weighted differences in height, with one height in 50 measured itself."""
    points = lattice(rows / 3, 2, random)
    known = sparse.identity(points.size, format="csr")[::50]
    measured = sparse.vstack([differences(*neighbours(points, HEXAGONS), points.size), known])
    matrix = (sparse.diags(random.uniform(0.5, 2, measured.shape[0])) @ measured).tocsr()
    noise = 0.01 * random.normal(size=matrix.shape[0])
    return Problem(
        [matrix.sorted_indices()], (matrix @ random.normal(size=points.size) + noise)[None]
    )
