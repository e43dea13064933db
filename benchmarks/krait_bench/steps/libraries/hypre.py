"""hypre 3.1, built for the GPU and without MPI.

A solver is `jacobi`, `ilu`, or BoomerAMG's smoother, aggressive levels and strength threshold.
No status is checked, since a solve that stops short also sets hypre's error flag. The recomputed
residual shows each failure.
"""

import itertools
from collections.abc import Callable
from ctypes import byref, c_double, c_int, c_void_p
from dataclasses import dataclass
from pathlib import Path

from krait_bench.steps.arrays import HAS_GPU, Array, address, wait, xp
from krait_bench.steps.libraries.library import Library, Setting, made
from krait_bench.steps.sequences.sequence import Sequence, Step

SMOOTHERS = {"l1-jacobi": 18, "chebyshev": 16}
SOLVERS = [
    *map(" ".join, itertools.product(SMOOTHERS, ("1", "0"), ("0.25", "0.5"))),
    *("ilu", "jacobi"),
]
PARCSR, ON_DEVICE = 5555, 1
PMIS, EXTENDED_PLUS_I, TWO_STAGE_EXTENDED = 8, 6, 5


@dataclass(eq=False)
class Assembled:
    """A matrix or a vector, through hypre's IJ interface and as the solvers take it."""

    kind: str
    ij: c_void_p
    parcsr: c_void_p


class Hypre(Library):
    """Each step gets a new matrix. A kept BoomerAMG takes that matrix as its finest level."""

    communicator: object = 0

    def __init__(self, path: Path):
        super().__init__(path)
        self.call("Initialize")
        if HAS_GPU:
            self.call("SetMemoryLocation", ON_DEVICE)
            self.call("SetExecutionPolicy", ON_DEVICE)
            self.call("SetSpGemmUseVendor", 0)

    def function(self, name: str) -> Callable[..., int]:
        function: Callable[..., int] = getattr(self.c, f"HYPRE_{name}")
        return function

    def call(self, name: str, *arguments: object) -> None:
        self.function(name)(*arguments)

    def assembled(self, kind: str, *arrays: Array | None) -> Assembled:
        size = self.sequence.pattern.size
        ranges = (0, size - 1) * (2 if kind == "IJMatrix" else 1)
        ij = made(self.call, f"{kind}Create", self.communicator, *ranges)
        self.call(f"{kind}SetObjectType", ij, PARCSR)
        self.call(f"{kind}Initialize", ij)
        wait()
        self.call(f"{kind}SetValues", ij, size, *(a if a is None else address(a) for a in arrays))
        self.call(f"{kind}Assemble", ij)
        wait()
        return Assembled(kind, ij, made(self.call, f"{kind}GetObject", ij))

    def begin(self, sequence: Sequence, setting: Setting) -> None:
        super().begin(sequence, setting)
        offsets = sequence.pattern.offsets
        self.lengths = offsets[1:] - offsets[:-1]
        self.numbers = xp.arange(sequence.pattern.size, dtype="int32")
        self.method = "ParCSRPCG" if sequence.is_definite else "ParCSRGMRES"
        self.solvers: dict[str, c_void_p] = {}  # by the prefix of their functions
        self.held: list[Assembled] = []
        self.system: list[Assembled] = []  # A, b and x
        self.system_of_set_up: list[Assembled] = []

    def take(self, step: Step) -> None:
        self.destroy_systems(but=self.system_of_set_up + self.system)
        self.x[:] = 0 if step.guess is None else step.guess
        columns = self.sequence.pattern.columns
        self.system = [
            self.assembled("IJMatrix", self.lengths, self.numbers, columns, step.values),
            self.assembled("IJVector", None, step.b),
            self.assembled("IJVector", None, self.x),
        ]
        self.held += self.system

    def create(self, kind: str, *arguments: object, **parameters: int | c_double) -> c_void_p:
        solver = self.solvers[kind] = made(self.call, f"{kind}Create", *arguments)
        for name, value in parameters.items():
            self.call(f"{kind}Set{name}", solver, value)
        return solver

    def preconditioner(self) -> tuple[str, str, c_void_p | None]:
        """The functions that apply it and set it up, and its handle."""
        if self.setting.solver == "jacobi":
            return "ParCSRDiagScale", "ParCSRDiagScaleSetup", None
        if self.setting.solver == "ilu":
            ilu = self.create("ILU", MaxIter=1, Tol=c_double(0), LocalReordering=0)
            return "ILUSolve", "ILUSetup", ilu
        smoother, aggressive_levels, threshold = self.setting.solver.split()
        multigrid = self.create(
            "BoomerAMG",
            MaxIter=1,
            Tol=c_double(0),
            CoarsenType=PMIS,
            InterpType=EXTENDED_PLUS_I,
            PMaxElmts=4,
            KeepTranspose=1,
            NumFunctions=self.sequence.pattern.block_size,
            StrongThreshold=c_double(float(threshold)),
            AggNumLevels=int(aggressive_levels),
            AggInterpType=TWO_STAGE_EXTENDED,
            AggPMaxElmts=4,
            RelaxType=SMOOTHERS[smoother],
        )
        return "BoomerAMGSolve", "BoomerAMGSetup", multigrid

    def set_up(self) -> None:
        self.destroy_solvers()
        own = {"TwoNorm": 1} if self.sequence.is_definite else {"KDim": 30}
        rtol = c_double(self.sequence.rtol)
        method = self.create(
            self.method, self.communicator, Tol=rtol, MaxIter=self.most_iterations, **own
        )
        apply, set_up, handle = self.preconditioner()
        self.call(f"{self.method}SetPrecond", method, *map(self.function, (apply, set_up)), handle)
        self.call(f"{self.method}Setup", method, *(part.parcsr for part in self.system))
        self.system_of_set_up = self.system

    def solve(self, number: int) -> int:
        if self.setting.sets_up_at(number):
            self.set_up()
        method, iterations = self.solvers[self.method], c_int()
        self.call(f"{self.method}Solve", method, *(part.parcsr for part in self.system))
        self.call(f"{self.method}GetNumIterations", method, byref(iterations))
        self.call("ClearAllErrors")
        self.call("IJVectorGetValues", self.system[2].ij, len(self.x), None, address(self.x))
        return iterations.value

    def destroy_solvers(self) -> None:
        for kind, solver in self.solvers.items():
            self.call(f"{kind}Destroy", solver)
        self.solvers.clear()

    def destroy_systems(self, but: list[Assembled]) -> None:
        for part in self.held:
            if part not in but:
                self.call(f"{part.kind}Destroy", part.ij)
        self.held = [part for part in self.held if part in but]

    def end(self) -> None:
        self.destroy_solvers()
        self.destroy_systems(but=[])
