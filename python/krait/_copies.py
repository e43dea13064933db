"""Matrix Market copies of the files of NumPy and MATLAB, for the solver to read and write.

tools/files/names.hpp describes what lies beside a copy.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import scipy.io
import scipy.sparse

from krait import _array_files


@dataclass
class Copy:
    """The copy of the array that an option names as FILE, or as FILE:NAME."""

    option: str
    original: Path
    name: str | None
    folder: Path

    @property
    def path(self) -> Path:
        return self.folder / f"{self.option[1:]} from {self.original.name}.mtx"  # for messages

    def link(self) -> str:
        """Lets the solver see the user's file, so that no output replaces an input."""
        Path(f"{self.path}.original").symlink_to(self.original.absolute())
        return str(self.path)

    def read_original(self) -> bool:
        """Makes the copy of an input. False if the solver can read the file as it is."""
        if not _array_files.holds_arrays(self.original):
            return False
        arrays = _array_files.read(self.original)
        self.name = self.name or (next(iter(arrays)) if len(arrays) == 1 else self.option[1:])
        if self.name not in arrays:
            raise ValueError(
                f"it has no array named {self.name}; add :NAME for one of {', '.join(arrays)}"
            )
        array = arrays.pop(self.name)
        is_matrix = self.option in ("-A", "-B", "-P", "-gradient", "-curl")
        _save(self.path, scipy.sparse.coo_array(array) if is_matrix else _as_columns(array))
        if self.option == "-A" and "b" in arrays:
            _save(Path(f"{self.path}.b"), _as_columns(arrays["b"]))
        return True

    def check_output(self, guess: "Copy | None") -> None:
        """Names an output's array, and refuses a file in which it would replace any other."""
        is_matrix = self.option == "-o_matrix"
        if is_matrix and self.original.suffix.lower() == ".npy":
            raise ValueError("a .npy file can't hold a sparse matrix; use .npz or .mat")
        if guess and self.original.exists() and self.original.samefile(guess.original):
            self.name = self.name or guess.name
        self.name = self.name or {"-o_matrix": "A", "-o_values": "values"}.get(self.option, "x")
        if not self.name[0].isalpha():
            raise ValueError("the name of an array must start with a letter")
        if others := _array_files.names_in(self.original) - {self.name}:
            raise ValueError(
                f"writing {self.name} would lose the file's {', '.join(sorted(others))}. "
                "Give it another file"
            )

    def write_original(self) -> None:
        """Converts an output, if the solver got as far as to write it."""
        if self.name and self.path.exists():
            _array_files.write(self.original, self.name, scipy.io.mmread(self.path))


def _as_columns(array: Any) -> Any:
    is_a_row = array.ndim < 2 or array.shape[0] == 1  # as MATLAB often has a vector
    return array.reshape(-1, 1) if is_a_row else array


def _save(path: Path, array: Any) -> None:
    with path.open("wb") as file:
        scalar = complex if array.dtype.kind == "c" else float
        scipy.io.mmwrite(file, array.astype(scalar), symmetry="general")
