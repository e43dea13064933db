"""The wheel's krait-solve, which also reads the .npy, .npz and .mat files that SciPy writes."""

import os
import re
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

from krait import _core

# For each option that names a file, the array to take from a file that has several.
USUAL_NAMES = {
    "-A": "A",
    "-b": "b",
    "-P": "P",
    "-x0": "x0",
    "-null_space": "null_space",
    "-near_null_space": "near_null_space",
    "-coordinates": "coordinates",
}


def _arrays_in(path: Path) -> dict[str, Any]:
    import numpy as np
    import scipy.io
    import scipy.sparse

    if path.suffix == ".npy":
        return {path.stem: np.load(path)}
    if path.suffix == ".npz":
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


def _convert(option: str, word: str, folder: Path) -> str:
    """The name of a Matrix Market file with the same array. `word` is FILE, or FILE:NAME."""
    parts = re.fullmatch(r"(.*\.(?:np[yz]|mat))(?::(\w+))?", word, re.DOTALL)
    if not parts:
        return word
    path = Path(parts[1])
    with path.open("rb") as file:
        if path.suffix == ".mat" and file.read(6) != b"MATLAB":
            return word  # PETSc's users call its binary files so too
    import scipy.io
    import scipy.sparse

    arrays = _arrays_in(path)
    name = parts[2] or (next(iter(arrays)) if len(arrays) == 1 else USUAL_NAMES[option])
    if name not in arrays:
        raise ValueError(f"it has no array named {name}; add :NAME for one of {', '.join(arrays)}")
    array = arrays[name]
    if option in ("-A", "-P"):
        array = scipy.sparse.coo_array(array)
    elif array.ndim == 1 or array.shape[0] == 1:  # MATLAB has vectors as rows
        array = array.reshape(-1, 1)
    converted = folder / f"{option[1:]} from {path.name}.mtx"  # as messages will name it
    scipy.io.mmwrite(
        converted, array.astype(complex if array.dtype.kind == "c" else float), symmetry="general"
    )
    return str(converted)


def main() -> int:
    words = ["krait-solve", *sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder:
        for place in range(1, len(words) - 1):
            if words[place] == "-o" and words[place + 1].endswith((".npy", ".npz")):
                print("error: -o writes Matrix Market or PETSc binary files", file=sys.stderr)
                return 2
            if words[place] not in USUAL_NAMES:
                continue
            try:
                words[place + 1] = _convert(words[place], words[place + 1], Path(folder))
            except Exception as error:  # the readers raise many kinds
                print(f"error: {words[place]} {words[place + 1]}: {error}", file=sys.stderr)
                return 2
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        return _core.run_krait_solve([os.fsencode(word) for word in words])
