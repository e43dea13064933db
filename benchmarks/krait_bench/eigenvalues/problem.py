"""K x = λ M x for a system of the generators, and the test of an answer."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from krait_bench.petsc_binary import read_matrix
from krait_bench.steps.arrays import Array, moved, norm, xp
from krait_bench.steps.sequences.sequence import Pattern, Sequence, Sparse
from krait_bench.steps.sequences.single import load_system

PAIRS = {"bracket": 10, "poisson_p2": 20, "graph": 1}
TOLERANCE = 1e-8
ORTHOGONALITY = 1e-4  # whose square bounds the effect on an eigenvalue


@dataclass
class Operator:
    pattern: Pattern
    values: Array

    @property
    def csr(self) -> Sparse:
        return self.pattern.with_values(self.values)

    @cached_property
    def norm(self) -> float:
        """The largest sum of a row's magnitudes, which is also SLEPc's choice."""
        return float(self.pattern.row_sums(abs(self.values)).max())

    def times(self, x: Array) -> Array:
        return self.pattern.row_sums(self.values * x[self.pattern.columns])


@dataclass
class Problem:
    """The lowest modes that are orthogonal to K's null space. Each row of an array is a vector."""

    name: str
    system: Sequence
    stiffness: Operator
    mass: Operator | None

    @property
    def pairs(self) -> int:
        return PAIRS[self.name]

    @property
    def rows(self) -> int:
        return self.system.pattern.size

    @cached_property
    def allowed_residual(self) -> float:
        """What the test allows a smooth x with xᵀ M x = 1, as the peers' LOBPCG scales x."""
        mass_of_a_row = float(self.mass.values.sum()) / self.rows if self.mass else 1
        return TOLERANCE * self.stiffness.norm / math.sqrt(mass_of_a_row)

    def random_vectors(self) -> Array:
        return xp.random.RandomState(0).standard_normal((self.pairs, self.rows))

    def mass_times(self, x: Array) -> Array:
        return self.mass.times(x) if self.mass else x

    def are_orthogonal(self, vectors: Array) -> bool:
        """To each other and to the null space, so that no mode is there twice."""
        if self.system.null_space is not None:
            vectors = xp.vstack([self.system.null_space, vectors])
        gram = xp.stack([vectors @ self.mass_times(x) for x in vectors])
        lengths = xp.sqrt(gram.diagonal())
        cosines = gram / lengths / lengths[:, None]
        return float(abs(cosines - xp.eye(len(gram))).max()) <= ORTHOGONALITY

    def error(self, values: list[float], vectors: Array) -> float:
        """The largest ‖K x - λ M x‖ / ((‖K‖ + |λ| ‖M‖) ‖x‖), or infinity if a mode is missing."""
        if len(values) != self.pairs or not all(map(math.isfinite, values)):
            return math.inf
        if not self.are_orthogonal(vectors):
            return math.inf
        mass_norm = self.mass.norm if self.mass else 1
        return max(
            norm(self.stiffness.times(x) - value * self.mass_times(x))
            / ((self.stiffness.norm + abs(value) * mass_norm) * norm(x))
            for value, x in zip(values, vectors, strict=True)
        )


def load_mass(path: Path) -> Operator:
    with path.open("rb") as file:
        matrix = read_matrix(file, keep_zeros=True)
    return moved(Operator(Pattern.of(matrix.indptr, matrix.indices), matrix.data), xp.asarray)


def load_problem(folder: str, parent: Path) -> Problem:
    """From a folder NAME-SIZE, with its arrays on the device. Without mass.bin, M = I."""
    system, mass = load_system(folder, parent), parent / folder / "mass.bin"
    stiffness = Operator(system.pattern, system.at(0).values)
    return Problem(
        folder.split("-")[0], system, stiffness, load_mass(mass) if mass.exists() else None
    )
