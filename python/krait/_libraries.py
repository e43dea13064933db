"""The wheel's copies of what MUMPS needs, which MUMPS would not look for beside itself."""

import ctypes
from pathlib import Path

# Each needs only those before it, and those that the module _core has loaded.
NEEDED_BY_MUMPS = ("bz2", "lzma", "scotcherr", "scotch", "esmumps", "lapack", "mumps_common_seq")


def load_for_mumps() -> None:
    for name in NEEDED_BY_MUMPS:
        for path in Path(__file__).with_name("lib").glob(f"lib{name}[-.]*"):
            ctypes.CDLL(str(path))
