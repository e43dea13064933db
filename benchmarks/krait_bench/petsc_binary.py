"""Reads and writes SciPy's and NumPy's arrays in PETSc's binary format."""

from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix


def read_matrix(file: BinaryIO, keep_zeros: bool) -> csr_matrix:
    _, rows, columns, entries = map(int, np.fromfile(file, ">i4", 4))
    offsets = np.concatenate([[0], np.fromfile(file, ">i4", rows).cumsum()])
    indices = np.fromfile(file, ">i4", entries).astype("i4")
    values = np.fromfile(file, ">f8", entries).astype("f8")
    kept = np.flatnonzero((values != 0) | keep_zeros)
    arrays = (values[kept], indices[kept], np.searchsorted(kept, offsets).astype("i4"))
    return csr_matrix(arrays, shape=(rows, columns))


def read_vector(file: BinaryIO) -> NDArray[np.float64]:
    _, rows = map(int, np.fromfile(file, ">i4", 2))
    return np.fromfile(file, ">f8", rows).astype(np.float64)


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
