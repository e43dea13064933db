"""The wheel's copies of what KLU and MUMPS need, which neither would look for beside itself."""

import ctypes
from pathlib import Path

# Each needs only those before it, and those that the module _core has loaded.
NEEDED_BY_KLU = ("suitesparseconfig", "amd", "colamd", "btf")
NEEDED_BY_MUMPS = ("bz2", "lzma", "scotcherr", "scotch", "esmumps", "lapack", "mumps_common_seq")


def load_for_direct_solves() -> None:
    for name in NEEDED_BY_KLU + NEEDED_BY_MUMPS:
        for path in Path(__file__).with_name("lib").glob(f"lib{name}[-.]*"):
            ctypes.CDLL(str(path))
