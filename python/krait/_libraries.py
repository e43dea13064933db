"""The wheel's copies of what MUMPS needs, which MUMPS would not look for beside itself."""

import ctypes
import os
from pathlib import Path

# Each needs only those before it, and those that the module _core has loaded.
NEEDED_BY_MUMPS = ("bz2", "lzma", "scotcherr", "scotch", "esmumps", "lapack", "mumps_common_seq")


def load_for_mumps() -> None:
    for name in NEEDED_BY_MUMPS:
        for path in Path(__file__).with_name("lib").glob(f"lib{name}[-.]*"):
            # This MUMPS has stand-ins for MPI, which it must use even beside a real one.
            ctypes.CDLL(str(path), os.RTLD_DEEPBIND)
