"""Backward Euler steps of heat flow in a cube of copper fins and plastic, with linear elements."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import reverse_cuthill_mckee

from krait_bench.steps.arrays import Array, moved, xp
from krait_bench.steps.libraries.krait import Krait
from krait_bench.steps.sequences.assembly import Assembly
from krait_bench.steps.sequences.sequence import Sequence, Step

SIDE = 0.1  # m
TIME_STEP = 0.1  # s
WALL_LOSS = 50  # W / m² K
SOURCE = 3e8  # W / m³
HALVING_RISE = 150  # K: the conductivity falls as 1 / (1 + rise / HALVING_RISE)


@dataclass(kw_only=True)
class Heat(Sequence):
    assembly: Assembly
    cells: Array
    centres: Array  # x, y and z of each cell, as fractions of the side
    volumes: Array
    cold_conduction: Array  # a matrix for each cell
    capacity: Array  # the values of the heat capacity over the time step
    wall_loss: Array
    rises: Array  # of the temperature, before each step

    def at(self, number: int) -> Step:
        rise = self.rises[number]
        softening = 1 + rise[self.cells].sum(axis=1) / (4 * HALVING_RISE)
        conduction = self.assembly.values(self.cold_conduction / softening[:, None, None])
        stored = self.pattern.row_sums(self.capacity * rise[self.pattern.columns])
        return Step(self.capacity + self.wall_loss + conduction, stored + self.load(number), rise)

    def load(self, number: int) -> Array:
        """A disc in the copper base, which circles the axis once in 100 steps."""
        (x, y, z), angle = self.centres, 2 * math.pi * number / 100
        x, y = x - 0.5 - 0.25 * math.cos(angle), y - 0.5 - 0.25 * math.sin(angle)
        power = SOURCE * self.volumes * ((x * x + y * y < 0.2**2) & (z < 0.1))
        return xp.bincount(self.cells.ravel(), xp.repeat(power / 4, 4), self.pattern.size)


def tetrahedra(n: int, random: np.random.Generator) -> tuple[Array, Array]:
    """The points and cells of an irregular mesh of the unit cube, which is finer at the walls."""
    corners = np.indices((n, n, n)).reshape(3, -1).T
    mirrored = np.stack([random.integers(2, size=n)[axis] for axis in corners.T], axis=1)
    lattice = np.concatenate(
        [
            corners[:, None] + (np.tri(4, 3, -1, dtype=int)[:, order] ^ mirrored[:, None])
            for order in itertools.permutations(range(3))
        ]
    )
    grid = np.indices((n + 1,) * 3).reshape(3, -1).T
    points = (grid + (grid % n > 0) * random.uniform(-0.15, 0.15, grid.shape)) / n
    points -= np.sin(2 * math.pi * points) / (4 * math.pi)
    return points, lattice @ [(n + 1) ** 2, n + 1, 1]


def renumbered(points: Array, cells: Array) -> tuple[Array, Array]:
    """In a banded order, as a mesh generator leaves them."""
    incidence = csr_matrix((np.ones(cells.size), cells.ravel(), np.arange(0, cells.size + 1, 4)))
    order = reverse_cuthill_mckee((incidence.T @ incidence).tocsr(), symmetric_mode=True)
    cells = np.argsort(order)[cells]
    return points[order], cells[np.argsort(cells.min(axis=1), kind="stable")]


def wall_masses(corners: Array, face_areas: Array) -> Array:
    """∫ u v over each cell's faces on the walls. Face k is the face opposite corner k."""
    masses = np.zeros((len(corners), 4, 4))
    for face, on_face in enumerate(~np.eye(4, dtype=bool)):
        on_wall = (np.abs(corners[:, on_face].mean(axis=1) - 0.5) > 0.5 - 1e-9).any(axis=1)
        reference = (np.outer(on_face, on_face) + np.diag(on_face * 1.0)) / 12
        masses[on_wall] += face_areas[on_wall, face, None, None] * reference
    return masses


def heat(size: int, steps: int, krait_path: Path) -> Heat:
    points, cells = renumbered(*tetrahedra(size, np.random.default_rng(0)))
    corners = points[cells]
    edges = SIDE * (corners[:, 1:] - corners[:, :1])
    volumes = np.abs(np.linalg.det(edges)) / 6
    gradients = np.linalg.inv(edges) @ np.c_[-np.ones(3), np.eye(3)]
    face_areas = 3 * volumes[:, None] * np.linalg.norm(gradients, axis=1)
    x, _, z = centres = corners.mean(axis=1).T.copy()
    is_copper = (z < 0.2) | (x % 0.25 < 0.1)
    conductances = (volumes * np.where(is_copper, 400, 0.3))[:, None, None]
    capacities = (volumes * np.where(is_copper, 3.4e6, 1.5e6) / TIME_STEP)[:, None, None]

    assembly = moved(Assembly.of(cells), xp.asarray)
    sequence = Heat(
        pattern=assembly.pattern,
        steps=steps,
        rtol=1e-6,
        has_guesses=True,
        assembly=assembly,
        cells=cells,
        centres=centres,
        volumes=volumes,
        cold_conduction=conductances * (gradients.transpose(0, 2, 1) @ gradients),
        capacity=assembly.values(xp.asarray(capacities * (1 + np.eye(4)) / 20)),
        wall_loss=assembly.values(xp.asarray(WALL_LOSS * wall_masses(corners, face_areas))),
        rises=xp.zeros((steps + 1, len(points))),
    )
    sequence = moved(sequence, xp.asarray)
    with Krait(krait_path).simulating(sequence) as solve:
        for number in range(steps):
            sequence.rises[number + 1] = solve(number)
    return sequence
