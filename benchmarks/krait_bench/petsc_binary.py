"""Reads and writes SciPy's and NumPy's arrays in PETSc's binary format."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix


def read_array(file: BinaryIO, kind: str, count: int) -> NDArray[Any]:
    """Swaps the bytes in place, since a copy of a large matrix takes as long as reading it."""
    array = np.fromfile(file, np.dtype(kind).newbyteorder(">"), count)
    return (array if array.dtype.isnative else array.byteswap(inplace=True)).view(kind)


def scalar_of_system(path: Path) -> str:
    """Of a file with A and then b. Only its length tells complex numbers from real ones."""
    _, rows, _, entries = map(int, np.fromfile(path, ">i4", 4))
    return "c16" if path.stat().st_size == 24 + 20 * (rows + entries) else "f8"


def read_matrix(file: BinaryIO, keep_zeros: bool, scalar: str = "f8") -> csr_matrix:
    _, rows, columns, entries = map(int, np.fromfile(file, ">i4", 4))
    offsets = np.concatenate([[0], np.fromfile(file, ">i4", rows).cumsum()])
    indices, values = read_array(file, "i4", entries), read_array(file, scalar, entries)
    matrix = csr_matrix((values, indices, offsets.astype("i4")), shape=(rows, columns))
    if not keep_zeros:
        matrix.eliminate_zeros()
    return matrix


def read_vector(file: BinaryIO, scalar: str = "f8") -> NDArray[Any]:
    _, rows = map(int, np.fromfile(file, ">i4", 2))
    return read_array(file, scalar, rows)


def write(file: BinaryIO, item: csr_matrix | NDArray[Any]) -> None:
    integers: list[Any] = [(1211214, item.shape[0])]
    values = item
    if not isinstance(item, np.ndarray):
        item.sort_indices()
        integers = [(1211216, *item.shape, item.nnz), np.diff(item.indptr), item.indices]
        values = item.data
    for part in integers:
        np.asarray(part, ">i4").tofile(file)
    values.astype(">c16" if np.iscomplexobj(values) else ">f8").tofile(file)
