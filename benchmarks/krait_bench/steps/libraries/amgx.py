"""AMGX 2.5.

A solver is `jacobi`, `dilu`, or multigrid's selector, aggressive levels, sweeps and cycle.
"""

import json
from ctypes import byref, c_int, c_void_p
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix

from krait_bench.runner import RunError
from krait_bench.steps.arrays import Array, address, norm, to_host, wait, xp
from krait_bench.steps.libraries.library import ONE_LEVEL, Library, Setting
from krait_bench.steps.sequences.sequence import Pattern, Sequence, Step

MULTIGRIDS = [
    *("classical 1 1 V", "SIZE_4 0 2 V", "classical 0 1 V", "classical 1 2 V"),
    *("SIZE_2 0 2 V", "SIZE_8 0 2 V", "SIZE_8 0 2 W"),
]
SOLVERS = [*MULTIGRIDS, "dilu", "jacobi"]
MODE = 8193  # on the device, with double vectors, a double matrix and int indices


def preconditioner(solver: str) -> dict[str, object]:
    if solver in ONE_LEVEL:
        name = "BLOCK_JACOBI" if solver == "jacobi" else "MULTICOLOR_DILU"
        return {"solver": name, "scope": "single", "max_iters": 1, "relaxation_factor": 1}
    selector, aggressive_levels, sweeps, cycle = solver.split()
    classical = {
        "algorithm": "CLASSICAL",
        "selector": "PMIS",
        "interpolator": "D2",
        "interp_max_elements": 4,
        "max_row_sum": 0.9,
        "strength_threshold": 0.25,
        "aggressive_levels": int(aggressive_levels),
    }
    return {
        "solver": "AMG",
        "scope": "amg",
        "max_iters": 1,
        "presweeps": int(sweeps),
        "postsweeps": int(sweeps),
        "cycle": cycle,
        "max_levels": 50,
        "coarse_solver": "DENSE_LU_SOLVER",
        "min_coarse_rows": 32,
        "structure_reuse_levels": -1,
        "smoother": {"solver": "JACOBI_L1", "scope": "jacobi", "relaxation_factor": 1},
        **(
            classical
            if selector == "classical"
            else {"algorithm": "AGGREGATION", "selector": selector}
        ),
    }


def configuration(solver: str, is_definite: bool, rtol: float, most_iterations: int) -> bytes:
    """AMGX has no test against ‖b‖, so it gets a b of norm 1 and an absolute tolerance."""
    method = {
        "solver": "PCG" if is_definite else "FGMRES",
        "scope": "main",
        "gmres_n_restart": 30,
        "max_iters": most_iterations,
        "monitor_residual": 1,
        "convergence": "ABSOLUTE",
        "tolerance": rtol,
        "norm": "L2",
        "use_scalar_norm": 1,
        "preconditioner": preconditioner(solver),
    }
    return json.dumps({"config_version": 2, "solver": method}).encode()


class Blocks:
    """A pattern in AMGX's block CSR, which with blocks of 1 is CSR."""

    def __init__(self, pattern: Pattern, side: int):
        self.side, self.offsets, self.columns = side, pattern.offsets, pattern.columns
        if side > 1:
            numbers = np.arange(1, pattern.entries + 1)
            matrix = csr_matrix((numbers, to_host(pattern.columns), to_host(pattern.offsets)))
            blocks = matrix.tobsr((side, side)).sorted_indices()
            self.offsets, self.columns = xp.array(blocks.indptr), xp.array(blocks.indices)
            self.numbers = xp.array(blocks.data.ravel())  # 0 where the pattern has no entry
        self.counts = (len(self.offsets) - 1, len(self.columns))

    def arranged(self, values: Array) -> Array:
        return xp.concatenate([xp.zeros(1), values])[self.numbers] if self.side > 1 else values


class Amgx(Library):
    def __init__(self, path: Path):
        super().__init__(path)
        self.call("initialize")
        config = self.create("config_create", configuration(SOLVERS[0], True, 1e-2, 1))
        self.resources = self.create("resources_create_simple", config)

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.c, f"AMGX_{name}")(*arguments):
            raise RunError(f"AMGX_{name} returned {status}")

    def create(self, name: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        self.call(name, byref(handle), *arguments)
        return handle

    @staticmethod
    def solvers_for(system: Sequence) -> list[str]:
        if system.scalar != "f8":
            return []
        is_coupled = system.pattern.block_size > 1 and not system.is_definite
        return ["dilu", *MULTIGRIDS] if is_coupled else MULTIGRIDS

    def begin(self, sequence: Sequence, setting: Setting) -> None:
        """A matrix serves one solver only. Only `dilu` takes the matrix in blocks."""
        super().begin(sequence, setting)
        side = sequence.pattern.block_size if setting.solver == "dilu" else 1
        self.blocks = blocks = Blocks(sequence.pattern, side)
        self.matrix, self.rhs, self.unknowns = (
            self.create(f"{kind}_create", self.resources, MODE)
            for kind in ("matrix", "vector", "vector")
        )
        arrays = (blocks.offsets, blocks.columns, blocks.arranged(sequence.at(0).values))
        wait()
        self.call(
            "matrix_upload_all",
            self.matrix,
            *blocks.counts,
            side,
            side,
            *map(address, arrays),
            None,
        )
        text = configuration(
            setting.solver, sequence.is_definite, sequence.rtol, self.most_iterations
        )
        config = self.create("config_create", text)
        self.solver = self.create("solver_create", self.resources, MODE, config)

    def take(self, step: Step) -> None:
        self.scale, values = norm(step.b), self.blocks.arranged(step.values)
        b = step.b / self.scale
        self.x[:] = 0 if step.guess is None else step.guess / self.scale
        wait()
        self.call(
            "matrix_replace_coefficients", self.matrix, *self.blocks.counts, address(values), None
        )
        for vector, array in ((self.rhs, b), (self.unknowns, self.x)):
            self.call(
                "vector_upload", vector, self.blocks.counts[0], self.blocks.side, address(array)
            )
        wait()

    def solve(self, number: int) -> int:
        if self.setting.sets_up_at(number):
            self.call("solver_resetup" if number else "solver_setup", self.solver, self.matrix)
        solve = "solver_solve" if self.sequence.has_guesses else "solver_solve_with_0_initial_guess"
        self.call(solve, self.solver, self.rhs, self.unknowns)
        self.call("vector_download", self.unknowns, address(self.x))
        iterations = c_int()
        self.call("solver_get_iterations_number", self.solver, byref(iterations))
        return iterations.value

    def solution(self) -> Array:
        return self.scale * self.x

    def end(self) -> None:
        self.call("solver_destroy", self.solver)
        self.call("matrix_destroy", self.matrix)
        self.call("vector_destroy", self.rhs)
        self.call("vector_destroy", self.unknowns)
