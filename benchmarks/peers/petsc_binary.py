"""Reads PETSc's binary files into CuPy's arrays."""

from typing import BinaryIO

import cupy
import numpy as np
from cupyx.scipy.sparse import csr_matrix


def read_matrix(file: BinaryIO, keep_zeros: bool) -> csr_matrix:
    _, rows, columns, entries = map(int, np.fromfile(file, ">i4", 4))
    offsets = np.concatenate([[0], np.fromfile(file, ">i4", rows).cumsum()])
    indices = np.fromfile(file, ">i4", entries).astype("i4")
    values = np.fromfile(file, ">f8", entries).astype("f8")
    kept = np.flatnonzero((values != 0) | keep_zeros)
    arrays = (values[kept], indices[kept], np.searchsorted(kept, offsets).astype("i4"))
    return csr_matrix(tuple(map(cupy.asarray, arrays)), shape=(rows, columns))


def read_vector(file: BinaryIO) -> cupy.ndarray:
    _, rows = map(int, np.fromfile(file, ">i4", 2))
    return cupy.asarray(np.fromfile(file, ">f8", rows).astype("f8"))
