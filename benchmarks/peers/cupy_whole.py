"""CuPy's solve of an application system, with the line of application.hpp: FOLDER METHOD

Jacobi is the one preconditioner that CuPy can both set up and apply on the GPU.
"""

import sys
import time
from pathlib import Path

import cupy
from cupyx.scipy.sparse import csr_matrix, diags, linalg

from krait_bench.petsc_binary import read_matrix, read_vector

MOST_ITERATIONS = 6000


def main(folder: Path, method: str) -> None:
    with (folder / "system.bin").open("rb") as file:
        matrix = csr_matrix(read_matrix(file, keep_zeros=False))
        b = cupy.asarray(read_vector(file))
    solve = getattr(linalg, method)
    for limit in (2, MOST_ITERATIONS):  # the first compiles CuPy's kernels
        start = time.perf_counter()
        diagonal = matrix.diagonal()
        jacobi = diags(1 / cupy.where(diagonal == 0, 1, diagonal), format="csr")
        x, _ = solve(matrix, b, rtol=1e-8, maxiter=limit, M=jacobi)
        cupy.cuda.Device().synchronize()
        seconds = time.perf_counter() - start
    residual = cupy.linalg.norm(b - matrix @ x) / cupy.linalg.norm(b)
    print(seconds, 0, residual, f"CuPy {cupy.__version__}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
