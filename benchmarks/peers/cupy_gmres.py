"""CuPy's GMRES(30) on the system that plain_gmres saved, with lines like its: FOLDER CYCLES"""

import sys
import time
from pathlib import Path

import cupy
from cupyx.scipy.sparse import csr_matrix
from cupyx.scipy.sparse.linalg import gmres

from krait_bench.petsc_binary import read_matrix, read_vector

RESTART = 30


def report(name: str, matrix: csr_matrix, b: cupy.ndarray, cycles: int) -> None:
    times = []
    for _ in range(4):  # the first compiles CuPy's kernels
        start = time.perf_counter()
        x, _ = gmres(matrix, b, rtol=0, atol=0, restart=RESTART, maxiter=cycles * RESTART)
        cupy.cuda.Device().synchronize()
        times.append(time.perf_counter() - start)
    print(min(times), cupy.linalg.norm(b - matrix @ x) / cupy.linalg.norm(b), name)


def main(folder: Path, cycles: int) -> None:
    with (folder / "b").open("rb") as file:
        b = cupy.asarray(read_vector(file))
    for name, keep_zeros in [(f"CuPy {cupy.__version__}", True), ("CuPy, zeros pruned", False)]:
        with (folder / "A").open("rb") as file:
            report(name, csr_matrix(read_matrix(file, keep_zeros)), b, cycles)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
