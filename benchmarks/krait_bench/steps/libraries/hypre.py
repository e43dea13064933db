"""hypre 3.1, built for the GPU and without MPI.

A solver is `jacobi`, `ilu`, or BoomerAMG's smoother, aggressive levels and strength threshold.
For edge and face elements it is `ams` or `ads`, the cycle type, and those last two words.
No status is checked, since a solve that stops short also sets hypre's error flag. The recomputed
residual shows each failure.
"""

import itertools
from collections.abc import Callable, Iterable
from ctypes import byref, c_double, c_int, c_void_p
from dataclasses import dataclass
from pathlib import Path

from krait_bench.steps.arrays import HAS_GPU, Array, address, wait, xp
from krait_bench.steps.libraries.library import Library, Setting, made
from krait_bench.steps.sequences.sequence import Sequence, Sparse, Step

SMOOTHERS = {"l1-jacobi": 18, "chebyshev": 16}
PARCSR, ON_DEVICE = 5555, 1
PMIS, EXTENDED_PLUS_I, TWO_STAGE_EXTENDED = 8, 6, 5
MOST_WEIGHTS = 4  # in a row of the interpolation


def combinations(*choices: Iterable[str]) -> list[str]:
    return list(map(" ".join, itertools.product(*choices)))


SOLVERS = [*combinations(SMOOTHERS, ("1", "0"), ("0.25", "0.5")), "ilu", "jacobi"]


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

    @staticmethod
    def solvers_for(system: Sequence) -> list[str]:
        if system.scalar != "f8":
            return []
        if system.gradient:
            kind = "ads" if system.curl else "ams"
            return combinations([kind], ("13", "1"), ("0", "1"), ("0.25", "0.5"))
        kinds = ["l1-jacobi 1", "chebyshev 0", "chebyshev 1", "l1-jacobi 0"]
        diagonal = system.at(0).values[system.pattern.rows == system.pattern.columns]
        if (diagonal > 0).sum() < system.pattern.size:  # Chebyshev may then hang
            kinds = [kind for kind in kinds if "chebyshev" not in kind]
        return [f"{kind} {threshold}" for threshold in (0.5, 0.25, 0.7) for kind in kinds]

    def assembled(self, kind: str, shape: tuple[int, ...], *arrays: Array | None) -> Assembled:
        size, ranges = shape[0], [end for length in shape for end in (0, length - 1)]
        ij = made(self.call, f"{kind}Create", self.communicator, *ranges)
        self.call(f"{kind}SetObjectType", ij, PARCSR)
        self.call(f"{kind}Initialize", ij)
        wait()
        self.call(f"{kind}SetValues", ij, size, *(a if a is None else address(a) for a in arrays))
        self.call(f"{kind}Assemble", ij)
        wait()
        return Assembled(kind, ij, made(self.call, f"{kind}GetObject", ij))

    def matrix(self, a: Sparse) -> Assembled:
        lengths, numbers = a.offsets[1:] - a.offsets[:-1], xp.arange(a.shape[0], dtype="int32")
        return self.assembled("IJMatrix", a.shape, lengths, numbers, a.columns, a.values)

    def vector(self, values: Array) -> Assembled:
        return self.assembled("IJVector", values.shape, None, xp.ascontiguousarray(values))

    def begin(self, sequence: Sequence, setting: Setting) -> None:
        super().begin(sequence, setting)
        self.method = "ParCSRPCG" if sequence.is_definite else "ParCSRGMRES"
        self.solvers: dict[str, c_void_p] = {}  # by the prefix of their functions
        self.operators = [self.matrix(a) for a in (sequence.gradient, sequence.curl) if a]
        points = sequence.coordinates
        self.axes = [] if points is None else [self.vector(axis) for axis in points.T]
        self.held = self.operators + self.axes
        self.system: list[Assembled] = []  # A, b and x
        self.system_of_set_up: list[Assembled] = []

    def take(self, step: Step) -> None:
        self.destroy_systems(but=self.operators + self.axes + self.system_of_set_up + self.system)
        self.x[:] = 0 if step.guess is None else step.guess
        matrix = self.matrix(self.sequence.pattern.with_values(step.values))
        self.system = [matrix, self.vector(step.b), self.vector(self.x)]
        self.held += self.system

    def create(self, kind: str, *arguments: object, **parameters: object) -> c_void_p:
        """A tuple holds the values of a parameter that has several."""
        solver = self.solvers[kind] = made(self.call, f"{kind}Create", *arguments)
        for name, value in parameters.items():
            self.call(f"{kind}Set{name}", solver, *(value if isinstance(value, tuple) else [value]))
        return solver

    def auxiliary_spaces(self, kind: str, cycle: str, levels: str, threshold: str) -> c_void_p:
        """AMS or ADS, with l1-Jacobi smoothing throughout."""
        smoother, strength = SMOOTHERS["l1-jacobi"], c_double(float(threshold))
        multigrid = (PMIS, int(levels), smoother, strength, EXTENDED_PLUS_I, MOST_WEIGHTS)
        own: dict[str, object] = {"Dimension": len(self.axes)}
        for space in ("Alpha", "Beta"):
            own |= {f"{space}AMGOptions": multigrid, f"{space}AMGCoarseRelaxType": smoother}
        if kind == "ADS":
            curl = self.operators[1].parcsr
            own = {"DiscreteCurl": curl, "AMGOptions": multigrid, "AMSOptions": (14, *multigrid)}
        return self.create(
            kind,
            MaxIter=1,
            Tol=c_double(0),
            PrintLevel=0,
            CycleType=int(cycle),
            DiscreteGradient=self.operators[0].parcsr,
            CoordinateVectors=tuple(axis.parcsr for axis in self.axes),
            SmoothingOptions=(1, 1, c_double(1), c_double(1)),
            **own,
        )

    def preconditioner(self) -> tuple[str, str, c_void_p | None]:
        """The functions that apply it and set it up, and its handle."""
        if self.setting.solver == "jacobi":
            return "ParCSRDiagScale", "ParCSRDiagScaleSetup", None
        if self.setting.solver == "ilu":
            ilu = self.create("ILU", MaxIter=1, Tol=c_double(0), LocalReordering=0)
            return "ILUSolve", "ILUSetup", ilu
        words = self.setting.solver.split()
        if (kind := words[0].upper()) in ("AMS", "ADS"):
            return f"{kind}Solve", f"{kind}Setup", self.auxiliary_spaces(kind, *words[1:])
        smoother, aggressive_levels, threshold = words
        multigrid = self.create(
            "BoomerAMG",
            MaxIter=1,
            Tol=c_double(0),
            CoarsenType=PMIS,
            InterpType=EXTENDED_PLUS_I,
            PMaxElmts=MOST_WEIGHTS,
            KeepTranspose=1,
            NumFunctions=self.sequence.pattern.block_size,
            StrongThreshold=c_double(float(threshold)),
            AggNumLevels=int(aggressive_levels),
            AggInterpType=TWO_STAGE_EXTENDED,
            AggPMaxElmts=MOST_WEIGHTS,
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
