"""A linear system with all that its application knows about it, and the files that hold them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np
import scipy.io
import scipy.sparse as sp

from krait_bench.petsc_binary import write

Array = np.ndarray
Matrix: TypeAlias = sp.csr_matrix
Random = np.random.Generator


@dataclass
class System:
    matrix: Matrix
    rhs: Array
    block_size: int = 1
    pmat: Matrix | None = None
    null_space: list[Array] = field(default_factory=list)
    near_null_space: list[Array] = field(default_factory=list)
    fields: Array | None = None
    extras: dict[str, Matrix | Array] = field(default_factory=dict)  # by file name

    def save(self, folder: Path) -> None:
        """Writes system.bin last, since the tables take a folder with that file for complete."""
        folder.mkdir(parents=True, exist_ok=True)
        if self.block_size > 1:
            (folder / "system.bin.info").write_text(f"-matload_block_size {self.block_size}\n")
        if self.fields is not None:
            np.savetxt(folder / "fields.txt", self.fields, "%d")
        files = {name: [item] for name, item in self.extras.items()} | {
            "pmat.bin": [] if self.pmat is None else [self.pmat],
            "null_space.bin": self.null_space,
            "near_null_space.bin": self.near_null_space,
            "system.bin": [self.matrix, self.rhs.astype(self.matrix.dtype)],
        }
        for name, items in files.items():
            if name.endswith(".mtx"):
                scipy.io.mmwrite(folder / name, items[0])
            elif items:
                with (folder / name).open("wb") as file:
                    for item in items:
                        write(file, item)
