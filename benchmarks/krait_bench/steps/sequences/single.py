"""A system of corpus.py or finite_elements.py, as a sequence of one solve."""

from pathlib import Path

import numpy as np
import scipy.io
from scipy.sparse import csr_matrix

from krait_bench.applications import TOLERANCE
from krait_bench.auto_targets import files_to_give
from krait_bench.petsc_binary import read_matrix, read_vector, scalar_of_system
from krait_bench.steps.arrays import Array, moved, xp
from krait_bench.steps.sequences.recorded import Recorded, block_size_in, looks_definite
from krait_bench.steps.sequences.sequence import Pattern, Sequence, Sparse


def read_extra(path: Path, scalar: str) -> Sparse | Array | list[Array]:
    """As the member of Sequence that has the file's name."""
    if path.name == "fields.txt":
        numbers = np.loadtxt(path, int)
        return [np.flatnonzero(numbers == number) for number in range(numbers.max() + 1)]
    if path.name == "coordinates.mtx":
        return np.ascontiguousarray(scipy.io.mmread(path), scalar)
    if path.suffix == ".mtx":
        return Sparse.of(csr_matrix(scipy.io.mmread(path), dtype=scalar))
    with path.open("rb") as file:
        if path.name == "pmat.bin":
            return Sparse.of(read_matrix(file, keep_zeros=True, scalar=scalar))
        return np.array([read_vector(file) for _ in iter(file.peek, b"")], scalar)


def load_system(name: str, parent: Path) -> Sequence:
    """With its arrays on the device."""
    folder = parent / name
    scalar = scalar_of_system(folder / "system.bin")
    with (folder / "system.bin").open("rb") as file:
        matrix, b = read_matrix(file, keep_zeros=True, scalar=scalar), read_vector(file, scalar)
    system = Recorded(
        pattern=Pattern.of(matrix.indptr, matrix.indices, block_size_in(folder)),
        steps=0,
        rtol=TOLERANCE,
        scalar=scalar,
        is_definite=np.isrealobj(b) and looks_definite(matrix),
        values=matrix.data[None],
        b=b[None],
    )
    for path in filter(Path.exists, map(folder.joinpath, files_to_give(folder))):
        setattr(system, path.stem, read_extra(path, scalar))
    return moved(system, xp.asarray)
