"""CuPy's GMRES(30) on the system that plain_gmres saved, with lines like its: FOLDER CYCLES"""

import sys
import time
from pathlib import Path

import cupy
import numpy as np
from cupyx.scipy.sparse import csr_matrix
from cupyx.scipy.sparse.linalg import gmres

RESTART = 30


def read_matrix(path: Path, keep_zeros: bool) -> csr_matrix:
    with path.open("rb") as file:
        _, rows, columns, entries = map(int, np.fromfile(file, ">i4", 4))
        offsets = np.concatenate([[0], np.fromfile(file, ">i4", rows).cumsum()])
        indices = np.fromfile(file, ">i4", entries).astype("i4")
        values = np.fromfile(file, ">f8", entries).astype("f8")
    kept = np.flatnonzero((values != 0) | keep_zeros)
    arrays = (values[kept], indices[kept], np.searchsorted(kept, offsets).astype("i4"))
    return csr_matrix(tuple(map(cupy.asarray, arrays)), shape=(rows, columns))


def report(name: str, matrix: csr_matrix, b: cupy.ndarray, cycles: int) -> None:
    times = []
    for _ in range(4):  # the first compiles CuPy's kernels
        start = time.perf_counter()
        x, _ = gmres(matrix, b, rtol=0, atol=0, restart=RESTART, maxiter=cycles * RESTART)
        cupy.cuda.Device().synchronize()
        times.append(time.perf_counter() - start)
    print(min(times), cupy.linalg.norm(b - matrix @ x) / cupy.linalg.norm(b), name)


def main(folder: Path, cycles: int) -> None:
    b = cupy.asarray(np.fromfile(folder / "b", ">f8", offset=8).astype("f8"))
    report(f"CuPy {cupy.__version__}", read_matrix(folder / "A", keep_zeros=True), b, cycles)
    report("CuPy, zeros pruned", read_matrix(folder / "A", keep_zeros=False), b, cycles)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
