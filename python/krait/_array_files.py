"""The .npy, .npz and .mat files that the wheel's krait-solve reads and writes."""

import re
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

# The files of MATLAB 4 have no mark, but start with a type from 0 to 52, or a big-endian one from
# 1000 to 1052. Those of a PETSc with 64-bit indices also start with 0, and then have a class id.
MATLAB_START = re.compile(rb"MATLAB|[\0-\x34]\0\0\0(?!\0\x12\x7b[\x4e\x50])|\0\0[\x03\x04]")


def holds_arrays(path: Path) -> bool:
    """Whether it is what its name says. PETSc's users also call their binary files .mat."""
    if path.suffix.lower() != ".mat":
        return True
    with path.open("rb") as file:
        return MATLAB_START.match(file.read(8)) is not None


def read(path: Path) -> dict[str, Any]:
    """The arrays of numbers in a file, by name."""
    if path.suffix.lower() == ".npy":
        return {path.stem: np.load(path)}
    if path.suffix.lower() == ".npz":
        with np.load(path) as archive:
            return {"A": scipy.sparse.load_npz(path)} if "format" in archive else dict(archive)
    found = scipy.io.loadmat(path)
    if "Problem" in found:  # as the SuiteSparse collection has it
        found = {name: found["Problem"][name][0, 0] for name in found["Problem"].dtype.names}
    return {
        name: array
        for name, array in found.items()
        if getattr(array, "dtype", np.dtype("O")).kind in "biufc"
    }


def names_in(path: Path) -> set[str]:
    """The names of all that a .npz or .mat file holds, whether numbers or not."""
    if path.suffix.lower() == ".npz" and zipfile.is_zipfile(path):
        with np.load(path) as archive:
            return {"A"} if "format" in archive else set(archive)
    if path.suffix.lower() == ".mat" and path.is_file() and holds_arrays(path):
        return {name for name, *_ in scipy.io.whosmat(path)}
    return set()


def write(path: Path, name: str, array: Any) -> None:
    """Writes a sparse matrix, or vectors as columns. The file appears whole or not at all."""
    suffix = path.suffix.lower()
    place = path.resolve()  # keeps a link a link
    with tempfile.TemporaryDirectory(dir=place.parent, prefix=".krait-") as folder:
        draft = Path(folder, f"draft{suffix}")
        if suffix == ".mat":
            scipy.io.savemat(draft, {name: array})
        elif scipy.sparse.issparse(array):
            scipy.sparse.save_npz(draft, scipy.sparse.csr_array(array))
        else:
            vectors = array[:, 0] if array.shape[1] == 1 else array
            if suffix == ".npy":
                np.save(draft, vectors)
            else:
                np.savez(draft, **{name: vectors})
        if place.exists():
            shutil.copymode(place, draft)
        draft.replace(place)
