"""The systems that a simulator has written, as step0.bin, step1.bin and so on."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix

from krait_bench.petsc_binary import read_matrix, read_vector
from krait_bench.runner import RunError
from krait_bench.steps.arrays import Array, norm
from krait_bench.steps.sequences.sequence import Pattern, Sequence, Step


@dataclass(kw_only=True)
class Recorded(Sequence):
    values: Array  # a row for each step
    b: Array

    def at(self, number: int) -> Step:
        return Step(self.values[number], self.b[number])


def read_step(path: Path) -> tuple[csr_matrix, Array]:
    """A and b. A first guess may follow them, and then its residual takes the place of b."""
    with path.open("rb") as file:
        matrix, b = read_matrix(file, keep_zeros=True), read_vector(file)
        return matrix.sorted_indices(), b - matrix @ read_vector(file) if file.peek() else b


def looks_definite(matrix: csr_matrix) -> bool:
    probe = np.cos(np.arange(matrix.shape[0]))
    product = matrix @ probe
    is_symmetric = norm(product - matrix.T @ probe) < 1e-10 * norm(product)
    return is_symmetric and abs(np.sign(matrix.diagonal()).mean()) == 1


def block_size_in(folder: Path) -> int:
    info = next(folder.glob("*.bin.info"), None)
    return int(info.read_text().split()[1]) if info else 1


def recorded(folder: Path, rtol: float) -> Recorded:
    names = (folder / f"step{number}.bin" for number in itertools.count())
    paths = list(itertools.takewhile(Path.exists, names))
    if len(paths) < 2:
        raise RunError(f"{folder} needs at least step0.bin and step1.bin")
    matrices, sides = zip(*map(read_step, paths), strict=True)
    first = matrices[0]
    for path, matrix in zip(paths, matrices, strict=True):
        if not all(
            map(np.array_equal, (matrix.indptr, matrix.indices), (first.indptr, first.indices))
        ):
            raise RunError(f"{path} does not have the pattern of step0.bin")
    return Recorded(
        pattern=Pattern.of(first.indptr, first.indices, block_size_in(folder)),
        steps=len(paths) - 1,
        rtol=rtol,
        is_definite=looks_definite(first),
        values=np.array([matrix.data for matrix in matrices]),
        b=np.array(sides),
    )
