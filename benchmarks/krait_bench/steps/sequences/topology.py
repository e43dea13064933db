"""The topology optimisation of a cantilever of 2n × n × n trilinear cubes, by SIMP."""

import itertools
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
from scipy.ndimage import convolve
from scipy.optimize import brentq

from krait_bench.steps.arrays import Array, moved, to_host, xp
from krait_bench.steps.libraries.krait import Krait
from krait_bench.steps.sequences.assembly import Assembly
from krait_bench.steps.sequences.sequence import Sequence, Step

POISSON = 0.3
VOID_STIFFNESS = 1e-9
PENALTY = 3
VOLUME_FRACTION = 0.2
FILTER_RADIUS = 1.8  # cells
MOVE_LIMIT = 0.2


@dataclass(kw_only=True)
class Topology(Sequence):
    assembly: Assembly
    element: Array  # the stiffness matrix of a solid cube
    load: Array
    densities: Array  # of the cubes, at each step
    guesses: Array  # the displacements of the step before

    def at(self, number: int) -> Step:
        stiffness = VOID_STIFFNESS + self.densities[number] ** PENALTY
        values = self.assembly.values(stiffness[:, None, None] * self.element)
        return Step(values, self.load, self.guesses[number])


def cube_stiffness() -> Array:
    """Of a unit cube with a Young's modulus of 1. The nodes are in C order, with x, y, z each."""
    # ∫ u v, ∫ u v', ∫ u' v and ∫ u' v' on the unit interval, by which factor is differentiated
    line = np.array([[[2, 1, 1, 2], [-3, 3, -3, 3]], [[-3, -3, 3, 3], [6, -6, -6, 6]]]) / 6
    products = np.empty((8, 3, 8, 3))  # ∫ ∂u_a/∂x_i ∂u_b/∂x_j at [a, i, b, j]
    for i, j in itertools.product(range(3), repeat=2):
        factors = [line[int(axis == i), int(axis == j)].reshape(2, 2) for axis in range(3)]
        products[:, i, :, j] = reduce(np.kron, factors)
    shear, lame = 1 / (2 + 2 * POISSON), POISSON / ((1 + POISSON) * (1 - 2 * POISSON))
    laplacian = np.kron(np.einsum("aibi->ab", products), np.eye(3))
    return (lame * products + shear * products.swapaxes(1, 3)).reshape(24, 24) + shear * laplacian


class Design:
    """A density filter, and updates by the optimality criteria."""

    def __init__(self, shape: tuple[int, int, int]):
        distances = np.linalg.norm(np.indices((3, 3, 3)) - 1, axis=0)
        self.weights = np.maximum(0, FILTER_RADIUS - distances)
        self.weight_sums = self.blurred(np.ones(shape))
        self.volume_slopes = self.blurred(1 / self.weight_sums)
        self.variables = np.full(shape, VOLUME_FRACTION)

    def blurred(self, field: Array) -> Array:
        return convolve(field, self.weights, mode="constant")

    def densities(self) -> Array:
        return self.blurred(self.variables) / self.weight_sums

    def improve(self, energies: Array) -> None:
        """`energies` has u' K u of each cube, as if the cube were solid."""
        slopes = (
            PENALTY * self.densities() ** (PENALTY - 1) * energies.reshape(self.variables.shape)
        )
        gains = np.maximum(0, self.blurred(slopes / self.weight_sums) / self.volume_slopes)
        wanted = self.variables * np.sqrt(gains / gains.mean())
        low = np.maximum(0, self.variables - MOVE_LIMIT)
        high = np.minimum(1, self.variables + MOVE_LIMIT)

        def excess_volume(scale: float) -> float:
            volumes = self.volume_slopes * np.clip(scale * wanted, low, high)
            return float(volumes.mean() - VOLUME_FRACTION)

        self.variables = np.clip(brentq(excess_volume, 0, 1e6) * wanted, low, high)


def topology(size: int, steps: int, krait_path: Path) -> Topology:
    """The face x = 0 is clamped, and the lower edge of the far face carries the load."""
    shape, side = (2 * size, size, size), size + 1
    strides = [side * side, side, 1]
    first_nodes, corners = (np.indices(box).reshape(3, -1).T @ strides for box in (shape, (2,) * 3))
    nodes = first_nodes[:, None] + corners - side * side
    unknowns = (3 * nodes[:, :, None] + np.arange(3)).reshape(-1, 24)
    points = np.indices((2 * size, side, side)).reshape(3, -1).T + np.array([1, 0, 0])
    is_loaded = (points[:, 0] == 2 * size) & (points[:, 2] == 0)
    translations = [np.tile(axis, len(points)) for axis in np.eye(3)]
    rotations = [np.cross(axis, points / size).ravel() for axis in np.eye(3)]

    assembly, element, design = Assembly.of(unknowns, 3), cube_stiffness(), Design(shape)
    sequence = Topology(
        pattern=assembly.pattern,
        steps=steps,
        rtol=1e-5,
        has_guesses=True,
        near_null_space=np.array(translations + rotations),
        assembly=assembly,
        element=element,
        load=np.outer(is_loaded, [0, 0, -1.0]).ravel(),
        densities=np.full((steps + 1, len(nodes)), VOLUME_FRACTION),
        guesses=np.zeros((steps + 1, points.size)),
    )
    sequence = moved(sequence, xp.asarray)
    with Krait(krait_path).simulating(sequence) as solve:
        for number in range(steps):
            sequence.guesses[number + 1] = solve(number)
            displacements = to_host(sequence.guesses[number + 1])
            local = np.where(unknowns >= 0, displacements[np.maximum(unknowns, 0)], 0)
            design.improve((local @ element * local).sum(axis=1))
            sequence.densities[number + 1] = xp.asarray(design.densities().ravel())
    return sequence
